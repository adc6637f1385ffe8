from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from cockpit.founder.values import name_in
from cockpit.insights import plots
from kanban.durations import format_duration
from kanban.models import Board
from kanban.queries import insights as figures
from kanban.queries.agents import agents as every_agent
from kanban.queries.lookup import find_board
from kanban.queries.usage import Totals

DEFAULT_PERIOD = "7d"


@require_safe
def agents(request: HttpRequest) -> HttpResponse:
    return render(request, "insights/agents.html", {"agents": every_agent()})


@require_safe
def insights(request: HttpRequest) -> HttpResponse:
    slug, name = name_in(request.GET, "board"), name_in(request.GET, "period")
    board = find_board(slug, actor_of(request)).slug if slug else None
    name = name if name in figures.PERIODS else DEFAULT_PERIOD
    period = figures.period_named(name, timezone.get_current_timezone())
    whole, steps = figures.finished_work(period, board)
    waits = figures.waits_on_people(period, board)
    spent, costs = figures.costs(period, board)
    spans, clipped = figures.timeline(period, board)
    tracks, times = plots.tracks(spans, period)
    labels = plots.step_labels(period)
    context = {
        "boards": Board.objects.order_by("archived", "slug"),
        "slug": slug,
        "periods": figures.PERIODS,
        "period": name,
        "step": "hour" if period.hourly else "day",
        "whole": whole,
        "waited": figures.Durations([seconds for each in waits.values() for seconds in each.seconds]),
        "spent": spent,
        "tracks": tracks,
        "times": times,
        "clipped": figures.RUNS_DRAWN if clipped else 0,
        "throughput": plots.columns(
            labels, [step.finished or None for step in steps], "{:,.0f}".format, plots.round_count
        ),
        "cycle": plots.columns(labels, [step.cycle.median for step in steps], format_duration, plots.round_time),
        "first_pass": plots.columns(labels, [step.first_pass_rate for step in steps], "{:.0f}%".format, lambda _: 100),
        "waits": list(zip(waits, waits.values(), plots.shares([each.total for each in waits.values()]), strict=True)),
        "costs": {column: _with_bars(parts) for column, parts in costs.items()},
    }
    return render(request, "insights/insights.html", context)


def _with_bars(spent: dict[str, Totals]) -> list[tuple[str, Totals, str]]:
    bars = plots.shares([float(each.cost or 0) for each in spent.values()])
    return list(zip(spent, spent.values(), bars, strict=True))
