"""What a routine does when it fires. All of it is under the write lock."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from kanban.actor import ROUTINE_PREFIX, Actor
from kanban.jobs import enqueue
from kanban.lifecycle.creation import create_card
from kanban.lifecycle.events import record_general, update
from kanban.models import Event, Firing, Routine, Team
from kanban.models.card import UNFINISHED, in_words, split_workspace
from kanban.organization import contracts
from kanban.routines import standup
from kanban.teams import handoffs, loop
from profiles.models import Profile

KEPT_FIRINGS = 60

Result = tuple[Firing.Outcome, str]
_NOTHING_CHANGED = Firing.Outcome.QUIET, "Nothing has changed."


def fire(routine: Routine, by: Actor | None = None) -> Firing:
    """A founder who runs it wants it done, whether or not anything has changed."""
    actor = Actor("system", f"{ROUTINE_PREFIX}{routine.name}"[:64])
    if routine.board.archived:
        outcome, text = Firing.Outcome.SKIPPED, "The board is archived."
    else:
        outcome, text = _ACTIONS[routine.action](routine, actor, routine.always or by is not None)
    if outcome == Firing.Outcome.ACTED:
        update(routine, acted_at=timezone.now())
    if outcome == Firing.Outcome.ACTED or by:
        record_general(routine.board, by or actor, "routine_fired", name=routine.name, outcome=outcome)
    firing = routine.firings.create(at=timezone.now(), by=(by or actor).name, outcome=outcome, text=text)
    _forget_old_firings(routine, outcome)
    return firing


def _forget_old_firings(routine: Routine, outcome: Firing.Outcome) -> None:
    """Each outcome has its own allowance, so that quiet turns never push out the last that did something."""
    old = routine.firings.filter(outcome=outcome).values_list("id", flat=True)[KEPT_FIRINGS:]
    routine.firings.filter(id__in=list(old)).delete()


def _news(routine: Routine) -> QuerySet[Event]:
    """What happened to cards since it last acted."""
    events = Event.objects.filter(board=routine.board_id, card__isnull=False)
    if routine.acted_at:
        # By id, or a quiet board's whole history would be read to find nothing.
        known = Event.objects.filter(board=routine.board_id, created_at__lte=routine.acted_at)
        events = events.filter(id__gt=known.values_list("id", flat=True).last() or 0)
    if routine.action != Routine.Action.CARD:
        return events
    # Otherwise it would wake itself, or two would wake each other.
    return events.exclude(card__created_by__startswith=ROUTINE_PREFIX).exclude(
        card__root__created_by__startswith=ROUTINE_PREFIX
    )


def _make_card(routine: Routine, actor: Actor, regardless: bool) -> Result:
    if last := routine.last_card:
        under_it = last.descendants.filter(status__in=UNFINISHED, assignee__isnull=False)
        if busy := (last if last.status in UNFINISHED else under_it.first()):
            return Firing.Outcome.SKIPPED, f"{busy.id}, from its last turn, is still {in_words(busy.status)}."
    if not (regardless or routine.acted_at is None or _news(routine).exists()):
        return _NOTHING_CHANGED
    owner = Profile.objects.filter(name=routine.assignee).exclude(user__is_active=False).first()
    if contracts.needs_input(routine.board, routine.assignee):
        owner = None
    workspace: dict[str, Any] = split_workspace(routine.board.default_workspace)
    card = create_card(actor, board=routine.board, title=routine.title, body=routine.body, assignee=owner, **workspace)
    handoffs.place(card, actor)
    update(routine, last_card=card)
    gone = f" It is in the pool, as {routine.assignee} can no longer own its cards." * bool(
        routine.assignee and not owner
    )
    return Firing.Outcome.ACTED, f"Made {card.id}.{gone}"


def _sum_up(routine: Routine, actor: Actor, regardless: bool) -> Result:
    if not (regardless or _news(routine).exists()):
        return _NOTHING_CHANGED
    return Firing.Outcome.ACTED, standup.summary(routine.board, routine.acted_at)


def _sweep(routine: Routine, actor: Actor, regardless: bool) -> Result:
    team = Team.objects.filter(board=routine.board_id).first()
    if team is None:
        return Firing.Outcome.SKIPPED, "The board has no team."
    if made := loop.make_missing_cards(team):
        return Firing.Outcome.ACTED, f"Made the missing {', '.join(card.id for card in made)}."
    return Firing.Outcome.QUIET, "No card is missing."


def _harvest(routine: Routine, actor: Actor, regardless: bool) -> Result:
    outcome, text = _sweep(routine, actor, regardless)
    if outcome == Firing.Outcome.SKIPPED or not (regardless or _news(routine).exists()):
        return outcome, text
    team = Team.objects.get(board=routine.board_id)
    shipped = loop.shipped(team)
    enqueue("mirror_work", key=team.slug, team=team.slug)
    return Firing.Outcome.ACTED, f"{text} WORK.md lists the shipped work: {shipped.count():,} in all."


_ACTIONS: dict[str, Callable[[Routine, Actor, bool], Result]] = {
    Routine.Action.CARD: _make_card,
    Routine.Action.STANDUP: _sum_up,
    Routine.Action.QA_SWEEP: _sweep,
    Routine.Action.HARVEST: _harvest,
}
