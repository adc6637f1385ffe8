from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from cockpit.doctor.examination import TOPICS, examine
from kanban.errors import UsageError
from kanban.flow.execute import execute
from kanban.flow.report import ShowReport
from kanban.models import Board

_PERIODS = {"": "Since the last report", "24h": "24 hours", "7d": "7 days"}


@require_safe
def report(request: HttpRequest, slug: str) -> HttpResponse:
    board, since = get_object_or_404(Board, slug=slug), request.GET.get("since", "")
    context = {"board": board, "since": since, "periods": _PERIODS}
    try:
        reply = execute(ShowReport.from_values({"board": slug, "since": since}), actor_of(request))
    except UsageError as refusal:
        return render(request, "reports/report.html", context | {"refusal": refusal}, status=refusal.http_status)
    if "markdown" in request.GET:
        headers = {"Content-Disposition": content_disposition_header(True, f"{slug}-status.md")}
        return HttpResponse(f"{reply.text}\n", content_type="text/markdown; charset=utf-8", headers=headers)
    return render(request, "reports/report.html", context | {"report": reply.data})


@require_safe
def doctor(request: HttpRequest) -> HttpResponse:
    """The page checks nothing itself. Each topic is fetched apart, so a slow program holds up only its own."""
    return render(request, "reports/doctor.html", {"topics": TOPICS})


@require_safe
def findings(request: HttpRequest, topic: str) -> HttpResponse:
    if topic not in TOPICS:
        raise Http404
    return render(request, "reports/findings.html", {"findings": examine([topic])[topic]})
