"""A run's transcript. Output makes no events, so the page of a live run asks for what follows its last line."""

from collections.abc import AsyncIterator, Generator
from contextlib import closing

from asgiref.sync import sync_to_async
from django.conf import settings
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from kanban.errors import NotFoundError
from kanban.folders import machine_id
from kanban.models import Run
from kanban.queries.transcript import Log, logs_of, plain, raw_chunks, read_page


@require_safe
def page(request: HttpRequest, card_id: str, run_id: str) -> HttpResponse:
    run, logs, log = _find(request, card_id, run_id)
    before, after = request.GET.get("before", ""), request.GET.get("after")
    context: dict[str, object] = {"run": run, "card": run.card, "logs": logs, "log": log, "error": plain(run.error)}
    context["elsewhere"] = run.machine_id != machine_id() and not settings.COCKPIT_CLUSTER
    context["at_the_end"] = not before and after is None
    if log and "X-Refresh" not in request.headers:
        context["page"] = read_page(log, before=before, after=after)
    return render(request, "review/transcript.html", context)


@require_safe
def follow(request: HttpRequest, card_id: str, run_id: str) -> HttpResponse:
    """A reader who is more than a page behind gets the end of the log instead."""
    run, logs, log = _find(request, card_id, run_id)
    shown = read_page(log, after=request.GET.get("after", "")) if log else None
    skipped = bool(shown and shown.has_later)
    context = {"run": run, "logs": logs, "log": log, "page": read_page(log) if log and skipped else shown}
    return render(request, "review/items.html", {**context, "skipped": skipped})


@require_safe
def raw(request: HttpRequest, card_id: str, run_id: str) -> StreamingHttpResponse:
    log = _find(request, card_id, run_id)[2]
    if log is None:
        raise NotFoundError("This run has no log here. It has expired, or is on the machine that ran it.")
    response = StreamingHttpResponse(_streamed(raw_chunks(log)), content_type="text/plain; charset=utf-8")
    # A browser hangs on showing a large one.
    disposition = "attachment" if log.size > 2 * 1024 * 1024 else "inline"
    response["Content-Disposition"] = f'{disposition}; filename="run-{int(run_id)}-{log.name}.log"'
    return response


def _find(request: HttpRequest, card_id: str, run_id: str) -> tuple[Run, list[Log], Log | None]:
    """With no log named: the agent's, or while there is none, the latest."""
    run = get_object_or_404(Run.objects.select_related("card__board", "machine"), id=run_id, card=card_id)
    logs = logs_of(run)
    named = {log.name: log for log in logs}
    return run, logs, named.get(request.GET.get("log", "")) or named.get("agent") or (logs[-1] if logs else None)


async def _streamed(chunks: Generator[bytes, None, None]) -> AsyncIterator[bytes]:
    """Given an ordinary iterator, Django would first read all of it."""
    with closing(chunks):
        while chunk := await sync_to_async(lambda: next(chunks, b""))():
            yield chunk
