"""What runs have used. An engine that reports no figure leaves it unknown, which is never shown as zero."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from django.db.models import Count, Q, QuerySet, Sum
from django.utils import timezone

from kanban.durations import format_duration
from kanban.models import Budget, Run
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
            return "unknown"
        dollars = describe_amount(Budget.Measure.DOLLARS, self.cost)
        return f"at least {dollars}" if self.runs_of_unknown_cost else dollars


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
_of_card = prepared(
    lambda card: Run.objects.filter(_WITH_AN_AGENT, card=card).order_by().values("card").annotate(**_SUMS)
)


def totals(runs: QuerySet[Run]) -> Totals:
    return _from_sums(runs.filter(_WITH_AN_AGENT).aggregate(**_SUMS))


def totals_of(card_id: str) -> Totals | None:
    return next(map(_from_sums, _of_card(card_id)), None)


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
