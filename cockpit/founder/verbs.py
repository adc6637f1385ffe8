"""Opening, previewing and submitting a command's form."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from cockpit.access import actor_of
from cockpit.founder.forms import VerbForm
from kanban.errors import RefusalError
from kanban.flow.command import Reply

# These end on the board that they are about.
_OPEN_A_BOARD = ("create-board", "set-board", "demo")


@require_http_methods(["GET", "POST"])
def form(request: HttpRequest, verb: str) -> HttpResponse:
    in_place = "HX-Request" in request.headers
    template = "verbs/form.html" if in_place else "verbs/page.html"
    if request.method == "GET":
        return render(request, template, {"form": VerbForm.opened(verb, actor_of(request), request.GET)})

    posted = VerbForm.posted(verb, actor_of(request), request.POST)
    try:
        reply = posted.submit()
    except RefusalError as refusal:
        posted.look_again()
        return render(request, template, {"form": posted, "refusal": refusal}, status=refusal.http_status)

    if in_place and verb not in _OPEN_A_BOARD and "_page" not in request.POST:
        made = reply.data["id"] if verb == "create" else ""
        return trigger_client_event(HttpResponse(), "verb-done", {"text": reply.text, "card": made})
    messages.success(request, reply.text)
    return (HttpResponseClientRedirect if in_place else redirect)(_destination(posted, reply))


@require_POST
def preview(request: HttpRequest, verb: str) -> HttpResponse:
    return render(request, "verbs/preview.html", {"form": VerbForm.posted(verb, actor_of(request), request.POST)})


def _destination(form: VerbForm, reply: Reply) -> str:
    data = reply.data if isinstance(reply.data, dict) else {}
    if form.verb not in _OPEN_A_BOARD and (card_id := data.get("task_id")):
        return f"/c/{card_id}/"
    slug = data.get("slug") or data.get("board")
    return f"/b/{slug}/" if slug else "/"
