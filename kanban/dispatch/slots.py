"""Every limit on what runs at once. One list of holds both picks the next card and says why the others wait."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Value, When

from kanban.dispatch.holds import Hold, LiveRun, wanting_lock
from kanban.models import Board, Card, CardLock, Installation, Plan, Question, Resume, Run, Scope, Status, WorkspaceKind
from kanban.organization.holds import of_organizations
from kanban.prepared import NOW, prepared
from kanban.queries.lookup import whole_card
from kanban.teams.packs import readiness
from kanban.workspaces.location import overlapping
from profiles.models import Cooldown, Profile

_ANY = Q()
_EVERY_CARD = Q(status=Status.READY)
_NEEDS_AN_AGENT = Q(resume=Resume.WORK)
_EVERY_PLAN = ("", "")


_live_runs = prepared(lambda: Run.objects.filter(ended_at=None).values_list(*LiveRun._fields))
_holding_questions = prepared(
    lambda: Question.objects.filter(
        Q(wormhole__card__status__in=(Status.READY, Status.REVIEW)) | ~Q(subject=""),
        wormhole__closed_at=None,
        wormhole__blocking=True,
    ).select_related("wormhole")
)
_cooldowns = prepared(lambda: Cooldown.objects.filter(until__gt=NOW))
_limited_boards = prepared(
    lambda: Board.objects.filter(
        Q(paused=True) | Q(archived=True) | Q(organized=True) | Q(max_running__isnull=False)
    ).select_related("organization")
)
_limited_profiles = prepared(
    lambda: Profile.objects.filter(readiness.HERMES_MEMBERS | Q(engine="") | Q(max_running__isnull=False))
)
_paused_installation = prepared(lambda: Installation.objects.filter(paused=True))
_halting_cards = prepared(lambda: Card.objects.filter(halts_subcards=True).values_list("id", flat=True))
_held_locks = prepared(
    lambda: CardLock.objects.filter(card__in=Run.objects.filter(ended_at=None, plan=None).values("card"))
)


class Slots:
    """The state of the slots at one moment. To grant one, read it and make the run under the same write lock."""

    def __init__(self, machine_id: str, max_runs: int) -> None:
        self.live = [LiveRun(*row) for row in _live_runs()]
        self.max_runs = max_runs
        self.machine_is_full = sum(run.machine_id == machine_id for run in self.live) >= max_runs

    def has_a_card(self) -> bool:
        """Unlike `next_card`, it may be asked without the write lock."""
        return bool(self._first_free("priority"))

    def next_card(self) -> Card | None:
        """The highest priority. Within it boards take turns, then profiles, and then the older card goes first."""
        if self.machine_is_full:
            return None
        if any(hold.cards is _EVERY_CARD for hold in self.holds):
            return None
        best = _unheld(held=self._held, where=_ANY, order=("-priority",), fields=("priority", "id"), count=2)
        if not best:
            return None
        priority, card_id = best[0]
        if best[1:] and best[1][0] == priority:
            tied = Q(priority=priority)
            tied &= Q(board=self._next_in_turn(_boards_with_work(priority), tied, "board"))
            tied &= Q(assignee=self._next_in_turn(_profiles_with_work(priority), tied, "assignee"))
            (card_id,) = self._first_free("id", tied, "created_at")
        return whole_card(card_id)[0]

    def explain(self, card_ids: Iterable[str]) -> dict[str, Hold]:
        """The first hold on each of these cards that is `ready` and has one."""
        cards = _first_holds(list(card_ids), held=self._held)
        return {key: self.holds[index] for key, status, index in cards if status == Status.READY and index >= 0}

    def hold_on_plan(self, plan: Plan) -> Hold | None:
        """The first hold on its planning run, which is the planner's and not that of the card's owner."""
        card = plan.card
        assert card is not None  # Only a card is planned by an agent.
        if card.wormholes.filter(closed_at=None, blocking=True).exists():
            return Hold(Q(id=card.id), f"The wormhole on {card.id} is waiting for an answer.")
        if any(run.card_id == card.id for run in self.live):
            return Hold(Q(id=card.id), f"The last run of {card.id} is still being stopped.")
        lineage = [(Scope.CARD, card_id) for card_id in (*card.ancestry.split("/")[:-1], card.id)]
        return self.hold_on_planner(plan.planner, plan.board_id, lineage)

    def hold_on_planner(self, planner: str, board: str, lineage: Iterable[tuple[str, str]] = ()) -> Hold | None:
        within = [_EVERY_PLAN, (Scope.BOARD, board), (Scope.PROFILE, planner), *lineage]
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
        return _holding_questions()

    @cached_property
    def _accounts_out(self) -> dict[str, Cooldown | Question]:
        cooling = {each.account: each for each in _cooldowns()}
        return cooling | {each.subject: each for each in self._open_questions if each.scope == Scope.ACCOUNT}

    @cached_property
    def _limited_boards(self) -> list[Board]:
        return _limited_boards()

    @cached_property
    def _limited_profiles(self) -> list[Profile]:
        return _limited_profiles()

    @cached_property
    def _held(self) -> tuple[Q, ...]:
        return tuple(hold.cards for hold in self.holds)

    def _first_free(self, field: str, where: Q = _ANY, *order: str) -> tuple[Any, ...]:
        """That field of the first card which nothing holds. Empty if there is no such card."""
        return next(iter(_unheld(held=self._held, where=where, order=order, fields=(field,), count=1)), ())

    def _next_in_turn(self, turns: list[tuple[str, int]], tied: Q, field: str) -> str:
        """Of the boards or profiles with a free card, of which there is one, that which has waited longest."""
        never_served = [name for name, turn in turns if not turn]
        if len(never_served) > 1:
            for name in self._first_free(field, tied & Q(**{f"{field}__in": never_served}), "created_at"):
                return str(name)
        *others, last = (name for name, _ in turns)
        return next((name for name in others if self._first_free(field, tied & Q(**{field: name}))), last)

    def _pauses(self) -> Iterator[Hold]:
        if _paused_installation():
            yield Hold(_EVERY_CARD, "Everything is paused. `cockpit flow resume` ends that.", plans=_EVERY_PLAN)
        for board in self._limited_boards:
            if board.archived:
                reason = f"Board {board.slug} is archived. `cockpit flow restore-board {board.slug}` brings it back."
                yield Hold(Q(board=board.slug), reason, plans=(Scope.BOARD, board.slug))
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
        yield from self._not_set_up()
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

    def _not_set_up(self) -> Iterator[Hold]:
        return readiness.holds(self._limited_profiles)

    def _own_state(self) -> Iterator[Hold]:
        if stopping := [run.card_id for run in self.live if run.stopped_by and run.card_id]:
            yield Hold(Q(id__in=stopping), "Its last run is still being stopped.")
        yield Hold(Q(not_before__gt=NOW), "Its last attempt failed, and it is backing off.")
        for card_id in _halting_cards():
            yield Hold(
                Q(ancestry__contains=f"{card_id}/"), f"{card_id}, above it, was stopped. It goes on with that card."
            )
        for run in self.live:
            if run.card__reviews:
                yield Hold(Q(made_by=run.id), f"It may become the rework that review {run.card_id} asks for.")

    def _shared_things(self) -> Iterator[Hold]:
        # A planning run is in a folder of its own, and takes none of its card's locks.
        working = [run for run in self.live if run.card_id and not run.plan_id]
        for run in working:
            if run.card__reworks or run.card__rounds:
                original = run.card__reworks or run.card_id
                yield Hold(Q(id=original) | Q(reworks=original), f"{run.card_id} is still running in its workspace.")
            if run.card__workspace_kind == WorkspaceKind.DIR:
                folder = Path(run.card__workspace_path)
                overlap = overlapping(folder)
                yield Hold(Q(workspace_kind=WorkspaceKind.DIR) & overlap, f"{run.card_id} is working in {folder}.")
        card_locks = _held_locks()
        yield from of_organizations(self._limited_boards, self.live, card_locks)
        for lock in card_locks:
            yield Hold(wanting_lock(lock.name), f"{lock.card_id} holds the lock {lock.name}.")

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


@prepared
def _boards_with_work(priority: int) -> QuerySet[Board, Any]:
    ready = Card.objects.filter(_EVERY_CARD, priority=priority, board=OuterRef("pk"))
    return Board.objects.filter(Exists(ready)).order_by("last_turn").values_list("pk", "last_turn")


@prepared
def _profiles_with_work(priority: int) -> QuerySet[Profile, Any]:
    ready = Card.objects.filter(_EVERY_CARD, priority=priority, assignee=OuterRef("pk"))
    return Profile.objects.filter(Exists(ready)).order_by("last_turn").values_list("pk", "last_turn")


@prepared
def _unheld(
    *, held: tuple[Q, ...], where: Q, order: tuple[str, ...], fields: tuple[str, ...], count: int
) -> QuerySet[Card, Any]:
    cards = Card.objects.filter(_EVERY_CARD, where, *(~cards for cards in held))
    return cards.order_by(*order).values_list(*fields)[:count]


@prepared
def _first_holds(card_ids: list[str], *, held: tuple[Q, ...]) -> QuerySet[Card, Any]:
    first = Case(*(When(cards, then=Value(index)) for index, cards in enumerate(held)), default=-1)
    # By id alone: given a status too, SQLite would walk every card in that status.
    return Card.objects.filter(id__in=card_ids).annotate(hold=first).values_list("id", "status", "hold")


def _runs(count: int) -> str:
    return f"{count} run{'s' * (count != 1)} at once"
