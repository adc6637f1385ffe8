from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import trigger_client_event

from cockpit.access import actor_of
from cockpit.founder.forms import VerbForm
from kanban.errors import RefusalError
from kanban.flow import argv
from kanban.flow.execute import execute
from kanban.flow.notifying import AddDestination, SetNotifications
from kanban.models import Destination, Job
from kanban.notifications import messages, needs
from kanban.visits import newest_event


class DestinationForm(VerbForm):
    """Its preview names a shell variable where the secret would stand."""

    _SECRET = ' --url "$APPRISE_URL"'

    @property
    def line(self) -> str:
        return super().line + self._SECRET

    @property
    def line_to_copy(self) -> str:
        return super().line_to_copy + self._SECRET


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    founder = actor_of(request).name
    chosen = needs.kinds_of(founder)
    context = {
        "kinds": [(kind, *words, kind in chosen) for kind, words in needs.KINDS.items()],
        "destinations": Destination.objects.filter(profile=founder).defer("url"),
        "testing": [job.payload["destination"] for job in Job.objects.filter(kind="notify_test")],
    }
    return render(request, "insights/notifications.html", context)


@require_safe
def news(request: HttpRequest) -> HttpResponse:
    """For the tab's title and the browser's own notifications. `after` is the `cursor` of the last answer."""
    founder, after, newest = actor_of(request).name, request.GET.get("after", ""), newest_event()
    found = needs.begun_between(founder, int(after), newest) if after.isdecimal() and len(after) < 18 else []
    message = messages.for_a_browser(found) if found else None
    return JsonResponse({"count": needs.count_for(founder), "cursor": newest, "message": message})


@require_safe
def choose_kinds(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    chosen = needs.kinds_of(actor.name)
    form = VerbForm(SetNotifications, actor, QueryDict(mutable=True))
    switches = {kind: "on" if kind in chosen else "off" for kind in needs.KINDS}
    form.was = {**switches}
    form.typed.update(switches)
    return render(request, "verbs/form.html", {"form": form})


@require_http_methods(["GET", "POST"])
def add(request: HttpRequest) -> HttpResponse:
    form = DestinationForm(AddDestination, actor_of(request), request.POST or request.GET)
    if request.method == "GET":
        return render(request, "insights/destination.html", {"form": form})
    try:
        reply = execute(argv.parse(AddDestination, form.words[1:], url=request.POST.get("url") or None), form.actor)
    except RefusalError as refusal:
        context = {"form": form, "refusal": refusal}
        return render(request, "insights/destination.html", context, status=refusal.http_status)
    return trigger_client_event(HttpResponse(), "verb-done", {"text": reply.text, "card": ""})


@require_POST
def preview(request: HttpRequest) -> HttpResponse:
    form = DestinationForm(AddDestination, actor_of(request), request.POST)
    return render(request, "verbs/preview.html", {"form": form})
