"""`attach` for files that are in the browser. The preview is the line that does the same in the files' folder."""

import base64
import secrets
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_POST
from django_htmx.http import trigger_client_event

from cockpit.access import actor_of
from cockpit.founder.forms import line_to_copy
from cockpit.founder.lanes import check_lane
from kanban import attachments
from kanban.errors import UsageError
from kanban.flow import argv
from kanban.flow.attachments import Attach
from kanban.flow.execute import execute
from kanban.queries.lookup import find_card

MAX_FILES = 20


@require_http_methods(["GET", "POST"])
def form(request: HttpRequest, card_id: str) -> HttpResponse:
    actor = actor_of(request)
    card = find_card(card_id, actor)
    check_lane(Attach, {"id": [card.id]})
    if request.method == "GET":
        facts = {"max_bytes": attachments.MAX_BYTES, "max_files": MAX_FILES, "key": secrets.token_urlsafe()}
        return render(request, "verbs/attach.html", {"card": card, "form": _lines(card.id, actor.name, [])} | facts)

    files = request.FILES.getlist("file")
    if not 0 < len(files) <= MAX_FILES:
        raise UsageError(f"Choose from 1 to {MAX_FILES} files.")
    # All are checked before any is kept.
    for file in files:
        attachments.check_size(file.name or "", file.size or 0)
    replies = []
    for file in files:
        name, content = attachments.safe_name(file.name or ""), base64.b64encode(file.read()).decode()
        command = Attach.from_values({"task_id": card.id, "filename": name, "content_base64": content})
        replies.append(execute(command, actor, request_key=request.POST.get("_key", "")).text)
    return trigger_client_event(HttpResponse(), "verb-done", {"text": " ".join(replies), "card": ""})


@require_POST
def preview(request: HttpRequest, card_id: str) -> HttpResponse:
    names = request.POST.getlist("name")[:MAX_FILES]
    return render(request, "verbs/preview.html", {"form": _lines(card_id, actor_of(request).name, names)})


def _lines(card_id: str, founder: str, names: list[str]) -> dict[str, Any]:
    paths: list[str | None] = [f"./{name}" for name in names] or [None]
    commands = [argv.compose(Attach, {"task_id": card_id, "path": path, "by": founder}) for path in paths]
    return {"line": "\n".join(map(argv.shell_line, commands)), "line_to_copy": "\n".join(map(line_to_copy, commands))}
