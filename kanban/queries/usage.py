"""What runs have used. An engine that reports no figure leaves it unknown, which is never shown as zero."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from django.db.models import Count, ExpressionWrapper, Max, Q, QuerySet, Sum, TextField, Value
from django.utils import timezone

from kanban.durations import format_duration
from kanban.models import Board, Budget, Card, Conversation, Run
from kanban.prepared import prepared


@dataclass(frozen=True)
class Totals:
    runs: int
    seconds: float
    tokens: int | None
    cost: Decimal | None
    runs_of_unknown_cost: int

    def of(self, measure: str) -> int | float | Decimal:
        amounts: dict[str, int | float | Decimal | None] = {
            Budget.Measure.RUNS: self.runs,
            Budget.Measure.SECONDS: self.seconds,
            Budget.Measure.TOKENS: self.tokens,
            Budget.Measure.DOLLARS: self.cost,
        }
        return amounts[measure] or 0

    @property
    def cost_in_words(self) -> str:
        if self.cost is None:
            return "unknown" if self.runs else "—"
        dollars = describe_amount(Budget.Measure.DOLLARS, self.cost)
        return f"at least {dollars}" if self.runs_of_unknown_cost else dollars


NOTHING_USED = Totals(0, 0, None, None, 0)

_TOKENS = ("input", "cached", "output")
_SUMS = {
    "runs": Count("id"),
    "time": Sum("seconds", default=0),
    "dollars": Sum("cost"),
    "unknown": Count("id", filter=Q(cost=None)),
    **{kind: Sum(f"{kind}_tokens") for kind in _TOKENS},
}
# Runs with no agent use nothing, and are left out.
_WITH_AN_AGENT = ~Q(engine="")


def _runs_under(card: Any, root: Any, path: Any) -> QuerySet[Run]:
    cards = Card.objects.filter(Q(id=card) | Q(root=root, ancestry__startswith=path))
    return Run.objects.filter(Q(card__in=cards) | Q(conversation__in=Conversation.objects.filter(card__in=cards)))


@prepared
def _sums_under(card: Any, root: Any, path: Any) -> QuerySet[Run, Any]:
    runs = _runs_under(card, root, ExpressionWrapper(path, TextField())).filter(_WITH_AN_AGENT)
    return runs.order_by().values(all=Value(1)).annotate(**_SUMS)


def _place_of(card: Card) -> tuple[str, str, str]:
    return card.id, card.root_id or card.id, f"{card.ancestry}{card.id}/"


def runs_of(card: Card) -> QuerySet[Run]:
    """Its own, those of the cards under it, and the turns of their chats."""
    return _runs_under(*_place_of(card))


def runs_since(start: datetime) -> QuerySet[Run]:
    """Naming every board lets their index pass over the runs before."""
    return Run.objects.filter(board__in=Board.objects.values("slug"), started_at__gte=start)


def totals(runs: QuerySet[Run]) -> Totals:
    return _from_sums(runs.filter(_WITH_AN_AGENT).aggregate(**_SUMS))


def totals_of(card: Card) -> Totals:
    """The totals of `runs_of`."""
    return _from_sums(_sums_under(*_place_of(card))[0])


def totals_by(column: str, runs: QuerySet[Run], most: int | None = None) -> dict[Any, Totals]:
    """For each value of the column, the one that ran last first."""
    rows = runs.filter(_WITH_AN_AGENT).values(column).annotate(latest=Max("id"), **_SUMS).order_by("-latest")
    return {row[column]: _from_sums(row) for row in rows[:most]}


def _from_sums(sums: Mapping[str, Any]) -> Totals:
    known = [sums[kind] for kind in _TOKENS if sums[kind] is not None]
    return Totals(sums["runs"], sums["time"], int(sum(known)) if known else None, sums["dollars"], sums["unknown"])


def describe_amount(measure: str, amount: int | float | Decimal) -> str:
    if measure == Budget.Measure.DOLLARS:
        return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"
    if measure == Budget.Measure.SECONDS:
        return format_duration(float(amount))
    return f"{amount:,.0f} {measure.removesuffix('s') if amount == 1 else measure}"


def period_start(period: str) -> datetime:
    """Days and months are UTC's."""
    midnight = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    starts = {Budget.Period.DAY.value: midnight, Budget.Period.MONTH.value: midnight.replace(day=1)}
    return starts.get(period, datetime(1970, 1, 1, tzinfo=UTC))
