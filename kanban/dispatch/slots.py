"""Every limit on what runs at once. One list of holds both picks the next card and says why the others wait."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Value, When
from django.utils import timezone

from kanban.models import Board, Card, CardLock, Installation, Plan, Question, Resume, Run, Scope, Status, WorkspaceKind
from profiles.models import Cooldown, Profile

_EVERY_CARD = Q(status=Status.READY)
_NEEDS_AN_AGENT = Q(resume=Resume.WORK)
_EVERY_PLAN = ("", "")


@dataclass(frozen=True)
class Hold:
    cards: Q
    reason: str
    until: datetime | None = None
    endless: bool = False  # Only a founder can end it.
    plans: tuple[str, str] | None = None  # The planning runs that it holds too: a scope, and its subject.


class _LiveRun(NamedTuple):
    """Far cheaper to read than a run and its card as models."""

    id: int
    card_id: str
    board_id: str
    machine_id: str
    profile: str
    stopped_by: str
    plan_id: str | None
    card__reviews: str | None
    card__reworks: str | None
    card__rounds: int
    card__workspace_kind: str
    card__workspace_path: str


class Slots:
    """The state of the slots at one moment. To grant one, read it and make the run under the same write lock."""

    def __init__(self, machine_id: str, max_runs: int) -> None:
        self.now = timezone.now()
        self.live = [_LiveRun(*row) for row in Run.objects.filter(ended_at=None).values_list(*_LiveRun._fields)]
        self.max_runs = max_runs
        self.machine_is_full = sum(run.machine_id == machine_id for run in self.live) >= max_runs

    def next_card(self) -> Card | None:
        """The highest priority. Within it boards take turns, then profiles, and then the older card goes first."""
        if self.machine_is_full:
            return None
        if any(hold.cards is _EVERY_CARD for hold in self.holds):
            return None
        free = Card.objects.filter(_EVERY_CARD, *(~hold.cards for hold in self.holds))
        best = list(free.order_by("-priority").values_list("priority", flat=True)[:2])
        if not best:
            return None
        free = free.filter(priority=best[0])
        if best.count(best[0]) > 1:
            free = free.filter(board=_next_in_turn(Board.objects.all(), free, "board"))
            free = free.filter(assignee=_next_in_turn(Profile.objects.all(), free, "assignee"))
        return free.select_related("board", "assignee").order_by("created_at")[0]

    def explain(self, card_ids: Iterable[str]) -> dict[str, Hold]:
        """The first hold on each of these cards that is `ready` and has one."""
        matches = Case(*(When(hold.cards, then=Value(index)) for index, hold in enumerate(self.holds)), default=-1)
        cards = Card.objects.filter(id__in=list(card_ids), status=Status.READY).annotate(hold=matches)
        return {card_id: self.holds[index] for card_id, index in cards.values_list("id", "hold") if index >= 0}

    def hold_on_plan(self, plan: Plan) -> Hold | None:
        """The first hold on its planning run, which is the planner's and not that of the card's owner."""
        card = plan.card
        assert card is not None  # Only a card is planned by an agent.
        if card.wormholes.filter(closed_at=None, blocking=True).exists():
            return Hold(Q(id=card.id), f"The wormhole on {card.id} is waiting for an answer.")
        if any(run.card_id == card.id for run in self.live):
            return Hold(Q(id=card.id), f"The last run of {card.id} is still being stopped.")
        lineage = [(Scope.CARD, card_id) for card_id in (*card.ancestry.split("/")[:-1], card.id)]
        within = [_EVERY_PLAN, (Scope.BOARD, plan.board_id), (Scope.PROFILE, plan.planner), *lineage]
        return next((hold for hold in self.holds if hold.plans in within), None)

    @cached_property
    def holds(self) -> list[Hold]:
        """The most telling first."""
        return [
            *self._pauses(),
            *self._questions(),
            *self._engines(),
            *self._own_state(),
            *self._shared_things(),
            *self._counts(),
        ]

    def usable_chain(self, profile: Profile) -> list[Profile]:
        """The profiles of its chain whose accounts can run now."""
        return [step for step in profile.chain if not self._accounts_out or step.account not in self._accounts_out]

    @cached_property
    def _open_questions(self) -> list[Question]:
        questions = Question.objects.filter(wormhole__closed_at=None, wormhole__blocking=True)
        holding = Q(wormhole__card__status__in=(Status.READY, Status.REVIEW)) | ~Q(subject="")
        return list(questions.filter(holding).select_related("wormhole"))

    @cached_property
    def _accounts_out(self) -> dict[str, Cooldown | Question]:
        cooling = {each.account: each for each in Cooldown.objects.filter(until__gt=self.now)}
        return cooling | {each.subject: each for each in self._open_questions if each.scope == Scope.ACCOUNT}

    @cached_property
    def _limited_boards(self) -> list[Board]:
        return list(Board.objects.filter(Q(paused=True) | Q(max_running__isnull=False)))

    @cached_property
    def _limited_profiles(self) -> list[Profile]:
        return list(Profile.objects.filter(Q(engine="") | Q(max_running__isnull=False)))

    def _pauses(self) -> Iterator[Hold]:
        if Installation.objects.filter(paused=True).exists():
            yield Hold(_EVERY_CARD, "Everything is paused. `cockpit flow resume` ends that.", plans=_EVERY_PLAN)
        for board in self._limited_boards:
            if board.paused:
                reason = f"Board {board.slug} is paused. `cockpit flow resume --board {board.slug}` ends that."
                yield Hold(Q(board=board.slug), reason, plans=(Scope.BOARD, board.slug))

    def _questions(self) -> Iterator[Hold]:
        for question in self._open_questions:
            card_id, subject = question.wormhole.card_id, question.subject
            yield Hold(Q(id=card_id), "Its wormhole is waiting for an answer.")
            yield Hold(Q(reviews=card_id), f"{card_id}, which it reviews, has an open wormhole.")
            scopes: dict[str, Q] = {
                Scope.CARD: Q(id=subject) | Q(ancestry__contains=f"{subject}/"),
                Scope.BOARD: Q(board=subject),
                Scope.WORKTREES: Q(board=subject, workspace_kind=WorkspaceKind.WORKTREE),
                Scope.PROFILE: Q(assignee=subject),
            }
            if subject and question.scope in scopes:
                cards = scopes[question.scope] & (_NEEDS_AN_AGENT if question.kind == Question.Kind.LIMIT else Q())
                reason = f"Held by the wormhole on {card_id}: {question.text.splitlines()[0]}"
                yield Hold(cards, reason, plans=(question.scope, subject))

    def _engines(self) -> Iterator[Hold]:
        for profile in self._limited_profiles:
            if not profile.engine:
                reason = f"{profile.name} has no engine. Give it one in the admin site, or hand the card off."
                yield Hold(Q(assignee=profile.name) & _NEEDS_AN_AGENT, reason, endless=True)
        if not self._accounts_out:
            return
        for profile in Profile.objects.exclude(engine="").prefetch_related("variables", "fallbacks__lender__variables"):
            if self.usable_chain(profile):
                continue
            cards, plans = Q(assignee=profile.name) & _NEEDS_AN_AGENT, (Scope.PROFILE, profile.name)
            causes = [self._accounts_out[step.account] for step in profile.chain]
            if resets := [cause.until for cause in causes if isinstance(cause, Cooldown)]:
                yield Hold(cards, f"Every engine of {profile.name} is out of quota.", min(resets), plans=plans)
            elif isinstance(cause := causes[0], Question):
                reason = f"Held by the wormhole on {cause.wormhole.card_id}: {cause.text.splitlines()[0]}"
                yield Hold(cards, reason, plans=plans)

    def _own_state(self) -> Iterator[Hold]:
        if stopping := [run.card_id for run in self.live if run.stopped_by]:
            yield Hold(Q(id__in=stopping), "Its last run is still being stopped.")
        yield Hold(Q(not_before__gt=self.now), "Its last attempt failed, and it is backing off.")
        for card_id in Card.objects.filter(halts_subcards=True).values_list("id", flat=True):
            yield Hold(
                Q(ancestry__contains=f"{card_id}/"), f"{card_id}, above it, was stopped. It goes on with that card."
            )
        for run in self.live:
            if run.card__reviews:
                yield Hold(Q(made_by=run.id), f"It may become the rework that review {run.card_id} asks for.")

    def _shared_things(self) -> Iterator[Hold]:
        # A planning run is in a folder of its own, and takes none of its card's locks.
        working = [run for run in self.live if not run.plan_id]
        for run in working:
            if run.card__reworks or run.card__rounds:
                original = run.card__reworks or run.card_id
                yield Hold(Q(id=original) | Q(reworks=original), f"{run.card_id} is still running in its workspace.")
            if run.card__workspace_kind == WorkspaceKind.DIR:
                folder = Path(run.card__workspace_path)
                around = Q(workspace_path__in=[str(each) for each in (folder, *folder.parents)])
                overlap = around | Q(workspace_path__startswith=f"{folder}/")
                yield Hold(Q(workspace_kind=WorkspaceKind.DIR) & overlap, f"{run.card_id} is working in {folder}.")
        for lock in CardLock.objects.filter(card__in=[run.card_id for run in working]) if working else []:
            wanted = Exists(CardLock.objects.filter(card=OuterRef("id"), name=lock.name))
            yield Hold(Q(wanted), f"{lock.card_id} holds the lock {lock.name}.")

    def _counts(self) -> Iterator[Hold]:
        by_profile = Counter(run.profile for run in self.live)
        for profile in self._limited_profiles:
            if profile.max_running and by_profile[profile.name] >= profile.max_running:
                reason = f"{profile.name} is at its limit of {_runs(profile.max_running)}."
                yield Hold(Q(assignee=profile.name), reason, plans=(Scope.PROFILE, profile.name))
        by_board = Counter(run.board_id for run in self.live)
        for board in self._limited_boards:
            if board.max_running and by_board[board.slug] >= board.max_running:
                reason = f"Board {board.slug} is at its limit of {_runs(board.max_running)}."
                yield Hold(Q(board=board.slug), reason, plans=(Scope.BOARD, board.slug))
        if self.machine_is_full:
            reason = f"This machine is at its limit of {_runs(self.max_runs)} (COCKPIT_MAX_RUNS)."
            yield Hold(_EVERY_CARD, reason, plans=_EVERY_PLAN)


def _next_in_turn(groups: QuerySet[Board] | QuerySet[Profile], cards: QuerySet[Card], field: str) -> str:
    """Of the boards or profiles with one of these cards, the one that has waited longest for a slot."""
    with_work = groups.filter(Exists(cards.filter(**{field: OuterRef("pk")})))
    turns: dict[str, int] = dict(with_work.values_list("pk", "last_turn"))
    never_served = [name for name, turn in turns.items() if not turn]
    if len(never_served) > 1:
        return str(cards.filter(**{f"{field}__in": never_served}).order_by("created_at").values_list(field)[0][0])
    return min(turns, key=turns.__getitem__)


def _runs(count: int) -> str:
    return f"{count} run{'s' * (count != 1)} at once"
