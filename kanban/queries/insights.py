"""How the work has gone over a period. docs/insights.md gives the method of each figure."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from statistics import median
from typing import Any, NamedTuple

from django.db.models import Exists, FloatField, Func, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from kanban.models import Card, Event, Lane, Outcome, Run, Status, Wormhole
from kanban.queries.unindexed import unindexed
from kanban.queries.usage import Totals, runs_since, totals, totals_by
from profiles.models import Profile

PERIODS = {"24h": "24 hours", "7d": "7 days", "30d": "30 days", "90d": "90 days"}
RUNS_DRAWN = 300

# The work's own failures. A quota, a question, a founder's stop and a fault of the machine are none.
FAILURES = (
    *(Outcome.VERIFY_FAILED, Outcome.CRASHED, Outcome.TIMED_OUT),
    *(Outcome.SILENT, Outcome.NO_RESULT, Outcome.DENIED),
)
_SENT_BACK = ("changes_requested", "reopened", "sent_back")


class _Epoch(Func):
    """A moment as seconds, which are several times cheaper to read than a datetime."""

    template = "EXTRACT(EPOCH FROM %(expressions)s)::float8"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> Any:
        return self.as_sql(compiler, connection, template="round((julianday(%(expressions)s) - 2440587.5) * 86400, 3)")


@dataclass(frozen=True)
class Period:
    starts: tuple[datetime, ...]  # Of its steps, which are hours or days. The last one is still going.
    end: datetime
    hourly: bool

    @property
    def start(self) -> datetime:
        return self.starts[0]


def period_named(name: str, zone: tzinfo, now: datetime | None = None) -> Period:
    now = now or timezone.now()
    count, hourly = int(name[:-1]), name.endswith("h")
    hour = now.astimezone(zone).replace(minute=0, second=0, microsecond=0)
    # Days are counted on the wall clock and hours are not, so both are right when the clocks change.
    last, step = (hour.astimezone(UTC), timedelta(hours=1)) if hourly else (hour.replace(hour=0), timedelta(days=1))
    return Period(tuple((last - step * back).astimezone(UTC) for back in reversed(range(count))), now, hourly)


@dataclass(frozen=True)
class Durations:
    seconds: list[float]

    @property
    def median(self) -> float | None:
        return median(self.seconds) if self.seconds else None

    @property
    def ninetieth(self) -> float | None:
        return sorted(self.seconds)[math.ceil(len(self.seconds) * 0.9) - 1] if self.seconds else None

    @property
    def total(self) -> float:
        return sum(self.seconds)


@dataclass
class Step:
    """The cards that were finished in an hour, a day or a whole period."""

    start: datetime
    cycle: Durations
    finished: int = 0
    by_agents: int = 0
    first_pass: int = 0

    @property
    def first_pass_rate(self) -> float | None:
        return 100 * self.first_pass / self.by_agents if self.by_agents else None


class Span(NamedTuple):
    card_id: str  # For a turn, its conversation's id.
    title: str
    profile: str
    started_at: datetime
    ended_at: datetime | None
    outcome: str


def finished_work(period: Period, board: str | None) -> tuple[Step, list[Step]]:
    """The whole period, and each of its steps."""
    runs = Run.objects.filter(card=OuterRef("id")).exclude(Q(engine="") | Q(plan__isnull=False))
    failed = Run.objects.filter(card=OuterRef("id"), outcome__in=FAILURES).exclude(plan__isnull=False)
    sent_back = Event.objects.filter(card=OuterRef("id"), kind__in=_SENT_BACK)
    cards = _work(board).filter(completed_at__range=(period.start, period.end))
    rows = cards.annotate(ran=Exists(runs), set_back=Exists(failed) | Exists(sent_back))
    whole, steps = Step(period.start, Durations([])), [Step(start, Durations([])) for start in period.starts]
    later_starts = [start.timestamp() for start in period.starts[1:]]
    for began, ended, ran, set_back in rows.values_list(
        _Epoch("started_at"), _Epoch("completed_at"), "ran", "set_back"
    ):
        for step in (whole, steps[bisect_right(later_starts, ended)]):
            step.finished += 1
            step.by_agents += ran
            step.first_pass += ran and not set_back
            if began:
                step.cycle.seconds.append(max(0, ended - began))
    return whole, steps


def waits_on_people(period: Period, board: str | None) -> dict[str, Durations]:
    """The waits that ended in the period, each at its full length."""
    within = (period.start, period.end)
    answered = Wormhole.objects.filter(_on(board, "card__board"), closed_at__range=within).order_by()
    founders = list(Profile.objects.exclude(user=None).values_list("name", flat=True))
    events = Event.objects.filter(_on(board), created_at__range=within).order_by()
    verdicts = events.filter(kind__in=("approved", "changes_requested"), actor__in=founders, run=None)
    asked = Event.objects.filter(card=OuterRef("card"), id__lt=OuterRef("id"), kind="review_requested")
    reviewed = verdicts.annotate(asked_at=Subquery(asked.order_by("-id").values("created_at")[:1]))
    archived = _work(board).filter(id__in=events.filter(kind="archived").values("card"))
    finalized = archived.filter(unindexed(status=Status.ARCHIVED, lane=Lane.FOUNDERS))
    pairs: dict[str, Any] = {
        "Answers": answered.values_list(_Epoch("opened_at"), _Epoch("closed_at")),
        "Reviews": reviewed.values_list(_Epoch("asked_at"), _Epoch("created_at")),
        "Finalizing": finalized.values_list(_Epoch("completed_at"), _Epoch("moved_at")),
    }
    return {name: Durations([max(0, end - start) for start, end in rows if start]) for name, rows in pairs.items()}


def costs(period: Period, board: str | None) -> tuple[Totals, dict[str, dict[str, Totals]]]:
    """The whole; and its parts by "profile" and by "engine", dearest first."""
    runs = runs_since(period.start).filter(_on(board))

    def parts(column: str) -> dict[str, Totals]:
        return dict(sorted(totals_by(column, runs).items(), key=lambda item: (-(item[1].cost or 0), item[0])))

    return totals(runs), {column: parts(column) for column in ("profile", "engine")}


def timeline(period: Period, board: str | None) -> tuple[list[Span], bool]:
    """The live runs and those that ended last in the period, by their start; and whether older ones are left out."""
    subject = (Coalesce("card__id", "conversation__id"), Coalesce("card__title", "conversation__title"))
    columns = (*subject, "profile", "started_at", "ended_at", "outcome")
    runs = Run.objects.filter(_on(board))
    ended = list(runs.filter(ended_at__gte=period.start).order_by("-ended_at").values_list(*columns)[: RUNS_DRAWN + 1])
    spans = map(Span._make, [*ended[:RUNS_DRAWN], *runs.filter(ended_at=None).values_list(*columns)])
    return sorted(spans, key=lambda span: span.started_at), len(ended) > RUNS_DRAWN


def _work(board: str | None) -> QuerySet[Card]:
    """A review or a follow-up is a step of another card, and no work of its own."""
    steps = Q(reviews__isnull=False) | Q(reworks__isnull=False)
    return Card.objects.filter(_on(board), cancelled=False).exclude(steps)


def _on(board: str | None, field: str = "board") -> Q:
    return unindexed(**{field: board}) if board else Q()
