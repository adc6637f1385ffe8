"""Caps and budgets. Each is a `Limit`: spending one opens a wormhole, and collapsing that grants as much again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.db.models import Count, ExpressionWrapper, F, Q, TextField

from kanban.actor import DISPATCHER
from kanban.errors import RefusalError
from kanban.jobs import enqueue
from kanban.lifecycle import wormholes
from kanban.models import Allowance, Budget, Card, Outcome, Question, Run, Scope
from kanban.prepared import prepared
from kanban.queries.usage import Totals, describe_amount, period_start, runs_of, totals

REWORK_ROUNDS = 3


_budgets = prepared(
    lambda board, profile, lineage: Budget.objects.alias(lineage=ExpressionWrapper(lineage, TextField())).filter(
        Q(board=board) | Q(profile=profile) | Q(card__isnull=False, lineage__contains=F("card"))
    )
)


def _runs_since(field: str) -> Callable[..., list[int]]:
    """Waiting out a quota takes many short runs, and is no runaway."""

    @prepared
    def count(subject: str, since: datetime) -> Any:
        runs = Run.objects.filter(**{field: subject}, started_at__gte=since).exclude(outcome=Outcome.QUOTA)
        return runs.values(field).annotate(runs=Count("*")).values_list("runs", flat=True).order_by()

    return count


_card_runs, _board_runs = _runs_since("card"), _runs_since("board")


@dataclass(frozen=True)
class Limit:
    key: str
    size: int | Decimal
    used: int | float | Decimal
    cause: str
    more: str
    scope: Scope = Scope.CARD
    subject: str = ""
    renews_at: datetime | None = None  # Its wormhole then closes by itself.

    @property
    def spent(self) -> bool:
        return self.used >= self.size and float(self.used) >= self.allowed

    @property
    def allowed(self) -> float:
        granted = Allowance.objects.filter(key=self.key).values_list("ceiling", flat=True).first()
        return max(float(self.size), granted or 0)

    @property
    def question(self) -> str:
        by_itself = f" Otherwise work goes on at {self.renews_at:%F %R} UTC." if self.renews_at else ""
        return f"{self.cause} Collapsing this wormhole allows {self.more}.{by_itself}"

    @property
    def details(self) -> dict[str, Any]:
        # Counted from what has been used, which may be well past the limit.
        grant = {"allowance": self.key, "ceiling": float(self.used) + float(self.size)}
        return {"kind": Question.Kind.LIMIT, "scope": self.scope, "subject": self.subject, **grant}

    def stop(self, card: Card, detail: str = "") -> None:
        text = f"{self.question}\n\n{detail}".strip()
        wormholes.ask_and_block(card, DISPATCHER, text, event="limit_reached", **self.details)
        if self.renews_at:
            enqueue("renew_budget", key=self.key, due=self.renews_at, allowance=self.key)


class LimitError(RefusalError):
    """Refuses a command. Once that is rolled back, `execute` opens the limit's wormhole."""

    def __init__(self, limit: Limit, card: Card) -> None:
        super().__init__(f"{limit.cause} A wormhole on {card.id} now asks the founders to allow {limit.more}.")
        self.limit = limit
        self.card_id = card.id


def require(limit: Limit, card: Card) -> None:
    if limit.spent:
        raise LimitError(limit, card)


def on_new_subcard(above: Card) -> Iterator[Limit]:
    board, root_id = above.board, above.root_id or above.id
    made = Card.objects.filter(root_id=root_id).count()
    cause = f"Agents have made {made} cards under {root_id}."
    yield Limit(f"subcards:{root_id}", board.max_subcards, made, cause, f"{board.max_subcards} more")
    depth = above.ancestry.count("/")
    cause = f"Agents' cards under {root_id} are nested {depth} deep."
    yield Limit(f"depth:{root_id}", board.max_depth, depth, cause, f"{board.max_depth} more levels")


def on_handoff(card: Card) -> Limit:
    size = card.board.max_handoffs
    cause = f"{card.id} has been handed off {card.handoffs} times."
    return Limit(f"handoffs:{card.id}", size, card.handoffs, cause, f"{size} more handoffs")


def on_rework(card: Card) -> Limit:
    cause = f"{card.id} has been reworked {card.rounds} times, and has still not passed its gates."
    return Limit(f"rounds:{card.id}", REWORK_ROUNDS, card.rounds, cause, f"{REWORK_ROUNDS} more rounds")


def on_new_run(card: Card) -> Iterator[Limit]:
    board, midnight = card.board, period_start(Budget.Period.DAY)
    runs = sum(_card_runs(card.id, midnight))
    cause = f"{card.id} has run {runs} times today."
    key = f"card-runs:{card.id}:{midnight:%F}"
    yield Limit(key, board.max_card_runs, runs, cause, f"{board.max_card_runs} more runs")
    yield from on_new_turn(card, card.assignee_id or "")


def on_new_turn(card: Card, profile: str) -> Iterator[Limit]:
    """A founder asks for each turn of a conversation, so the cap on one card's runs is not among these."""
    board, midnight = card.board, period_start(Budget.Period.DAY)
    runs = sum(_board_runs(board.slug, midnight))
    cause = f"Board {board.slug} has had {runs} runs today."
    key = f"board-runs:{board.slug}:{midnight:%F}"
    yield Limit(key, board.max_board_runs, runs, cause, f"{board.max_board_runs} more runs", Scope.BOARD, board.slug)
    yield from budgets(card, profile)


def budgets(card: Card, profile: str, live: Run | None = None, *, measure: str = "") -> Iterator[Limit]:
    """With `live`, those that can stop that run midway: a budget of runs only keeps the next from starting."""
    for budget in _budgets(card.board_id, profile, f"{card.ancestry}{card.id}"):
        if (live and budget.measure == Budget.Measure.RUNS) or measure not in ("", budget.measure):
            continue
        if budget.period != Budget.Period.RUN:
            yield standing_budget(budget)
        elif live:
            used = totals(Run.objects.filter(id=live.id)).of(budget.measure)
            amount = describe_amount(budget.measure, budget.amount)
            cause = f"A run of {live.card_id or 'the chat'} went past its budget of {amount}."
            yield Limit(f"{budget.key_prefix}{card.id}", budget.amount, used, cause, f"each run {amount} more")


def spending(budget: Budget) -> Totals:
    if budget.card:
        runs = runs_of(budget.card)
    elif budget.profile_id:
        runs = Run.objects.filter(profile=budget.profile_id)
    else:
        runs = Run.objects.filter(board=budget.board_id)
    return totals(runs.filter(started_at__gte=period_start(budget.period)))


def standing_budget(budget: Budget) -> Limit:
    scope = Scope.CARD if budget.card_id else Scope.PROFILE if budget.profile_id else Scope.BOARD
    subject = budget.card_id or budget.profile_id or budget.board_id or ""
    amount = describe_amount(budget.measure, budget.amount)
    start = period_start(budget.period)
    periods = {
        "day": (" for today", start + timedelta(days=1)),
        "month": (f" for {start:%B}", (start + timedelta(days=31)).replace(day=1)),
    }
    when, end = periods.get(budget.period, ("", None))
    cause = f"{scope.label} {subject} has spent its budget of {amount}{when}."
    used = spending(budget).of(budget.measure)
    return Limit(f"{budget.key_prefix}{start:%F}", budget.amount, used, cause, f"{amount} more", scope, subject, end)
