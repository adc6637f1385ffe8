from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe
from pydantic_core import to_jsonable_python

from cockpit.access import actor_of
from cockpit.doctor.examination import TOPICS, examine
from kanban.errors import UsageError
from kanban.flow.report import ShowReport
from kanban.models import Board
from kanban.queries.report_text import markdown_of

_PERIODS = {"": "Since the last report", "24h": "24 hours", "7d": "7 days"}


@require_safe
def report(request: HttpRequest, slug: str) -> HttpResponse:
    board, since = get_object_or_404(Board, slug=slug), request.GET.get("since", "")
    context = {"board": board, "since": since, "periods": _PERIODS}
    try:
        made = ShowReport.from_values({"board": slug, "since": since}).report(actor_of(request))
    except UsageError as refusal:
        return render(request, "reports/report.html", context | {"refusal": refusal}, status=refusal.http_status)
    if "markdown" in request.GET:
        headers = {"Content-Disposition": content_disposition_header(True, f"{slug}-status.md")}
        return HttpResponse(f"{markdown_of(made)}\n", content_type="text/markdown; charset=utf-8", headers=headers)
    # A template finds a key far sooner than an attribute.
    return render(request, "reports/report.html", context | {"report": to_jsonable_python(made)})


@require_safe
def doctor(request: HttpRequest) -> HttpResponse:
    """The page checks nothing itself. Each topic is fetched apart, so a slow program holds up only its own."""
    return render(request, "reports/doctor.html", {"topics": TOPICS})


@require_safe
def findings(request: HttpRequest, topic: str) -> HttpResponse:
    if topic not in TOPICS:
        raise Http404
    return render(request, "reports/findings.html", {"findings": examine([topic])[topic]})
