"""Geometry for the plots. Widths are percentages and heights are pixels, so text keeps its size on any screen."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from html import escape

from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe

from kanban.durations import format_duration
from kanban.models import Outcome
from kanban.queries.insights import FAILURES, Period, Span

_HEIGHT = 120
_ROW, _MAX_ROWS = 14, 8
_NARROWEST = 0.3
_ROUND_SECONDS = (10, 30, 60, 120, 240, 600, 1200, 1800, 3600, 7200, 14400, 28800, 43200, 86400)
_OUTCOMES = {"": "Running", **dict(Outcome.choices)}


@dataclass(frozen=True)
class Columns:
    marks: SafeString
    scale: list[str]  # Top, middle and bottom.
    dates: list[str]
    rows: SafeString  # Of a table, for the steps that have a value.


@dataclass(frozen=True)
class Track:
    profile: str
    marks: SafeString
    height: int
    completed: int
    failed: int
    other: int


def step_labels(period: Period) -> list[str]:
    return [_moment(start, day=not period.hourly, time=period.hourly) for start in period.starts]


def columns(
    labels: list[str], values: Sequence[float | None], words: Callable[[float], str], ceiling: Callable[[float], float]
) -> Columns:
    top, slot = ceiling(max((value or 0 for value in values), default=0)), 100 / len(values)
    marks, rows = [], []
    for index, (label, value) in enumerate(zip(labels, values, strict=True)):
        if value is not None:
            # A zero keeps a sliver, to tell it from a step with no value.
            height = max(1.5, _HEIGHT * value / top)
            when, amount = escape(label), escape(words(value))
            rows.append(f'<tr><td>{when}</td><td class="number">{amount}</td></tr>')
            marks.append(
                f'<rect x="{slot * (index + 0.15):.2f}%" width="{slot * 0.7:.2f}%" y="{_HEIGHT - height:.1f}" '
                f'height="{height:.1f}" rx="1.5"><title>{when}: {amount}</title></rect>'
            )
    dates = [labels[0], labels[len(labels) // 2], labels[-1]]
    return Columns(mark_safe("".join(marks)), [words(top), words(top / 2), words(0)], dates, mark_safe("".join(rows)))


def round_count(value: float) -> float:
    """The next round number whose half is whole."""
    power = 10 ** math.floor(math.log10(max(value, 1)))
    return float(next(power * step for step in (1, 2, 4, 6, 8, 10) if power * step >= max(value, 2)))


def round_time(seconds: float) -> float:
    return next((each for each in _ROUND_SECONDS if each >= seconds), 0) or 86400 * round_count(seconds / 86400)


def shares(amounts: Sequence[float | None]) -> list[str]:
    """Each as a percentage of the largest. An unknown amount has no bar."""
    largest = max((amount or 0 for amount in amounts), default=0)
    return [f"{max(0.5, 100 * amount / largest):.1f}" if amount else "" for amount in amounts]


def tracks(spans: list[Span], period: Period) -> tuple[list[Track], list[str]]:
    """A track for each profile, from the first of these runs until now; and the times along them."""
    if not spans:
        return [], []
    start = min(max(period.start, spans[0].started_at), period.end - timedelta(minutes=1))
    length = period.end - start
    by_profile: dict[str, list[Span]] = {}
    for span in spans:
        by_profile.setdefault(span.profile, []).append(span)
    times = [_moment(start + length * part, day=length > timedelta(hours=20), time=True) for part in (0, 0.5)]
    return [_track(name, by_profile[name], start, period.end) for name in sorted(by_profile)], [*times, "now"]


def _track(profile: str, spans: list[Span], start: datetime, end: datetime) -> Track:
    """Runs that overlap go on rows of their own."""
    busy_until: list[datetime] = []
    marks, tones, zone = [], [], timezone.get_current_timezone()
    for span in spans:
        until = span.ended_at or end
        row = next((index for index, busy in enumerate(busy_until) if busy <= span.started_at), len(busy_until))
        row = min(row, _MAX_ROWS - 1)
        busy_until[row : row + 1] = [until]
        left = min(100 - _NARROWEST, max(0, 100 * (span.started_at - start) / (end - start)))
        width = max(_NARROWEST, min(100, 100 * (until - start) / (end - start)) - left)
        tones.append(_tone(span.outcome))
        took = format_duration((until - span.started_at).total_seconds())
        about = (
            f"{span.title[:80]}\n{_OUTCOMES[span.outcome]}, {took}, from {span.started_at.astimezone(zone):%d %b %H:%M}"
        )
        page = "chat" if span.card_id.startswith("c_") else "c"
        marks.append(
            f'<a href="/{page}/{escape(span.card_id)}/" tabindex="-1"><rect class="{tones[-1]}" x="{left:.2f}%" '
            f'width="{width:.2f}%" y="{row * _ROW + 2}" height="{_ROW - 4}" rx="2">'
            f"<title>{escape(about)}</title></rect></a>"
        )
    completed, failed = tones.count("completed"), tones.count("failed")
    height = _ROW * len(busy_until)
    return Track(profile, mark_safe("".join(marks)), height, completed, failed, len(spans) - completed - failed)


def _tone(outcome: str) -> str:
    if outcome in FAILURES:
        return "failed"
    return {"": "live", Outcome.COMPLETED: "completed"}.get(outcome, "other")


def _moment(moment: datetime, *, day: bool, time: bool) -> str:
    local = timezone.localtime(moment)
    return ", ".join([f"{local.day} {local:%b}"] * day + [f"{local:%H:%M}"] * time)
