from datetime import UTC, datetime

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from kanban.flow.cooldowns import ListCooldowns
from kanban.flow.execute import execute
from kanban.flow.spending import ShowUsage
from kanban.queries.usage import period_start, runs_since, totals, totals_by

_PERIODS = {"day": "Today", "month": "This month", "total": "All time"}


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    period = request.GET.get("period", "")
    period = period if period in _PERIODS else "month"
    runs = runs_since(period_start(period))
    tables = {column: sorted(totals_by(column, runs).items()) for column in ("board", "profile")}
    budgets = execute(ShowUsage(period="day", limit=1), actor).data["budgets"]
    cooldowns = execute(ListCooldowns(), actor).data
    context = {
        "periods": _PERIODS,
        "period": period,
        "whole": totals(runs),
        "tables": tables,
        "budgets": [budget | {"of": dict([budget["subject"].split()])} for budget in budgets],
        "cooldowns": [each | {"until": datetime.fromtimestamp(each["until"], UTC)} for each in cooldowns],
    }
    return render(request, "founder/usage.html", context)
