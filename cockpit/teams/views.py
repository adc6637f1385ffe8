import json
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect, trigger_client_event

from cockpit.access import actor_of
from cockpit.teams import uploads
from cockpit.teams.forms import TeamForm
from cockpit.teams.installing import install
from cockpit.teams.proposal import propose
from kanban.errors import RefusalError
from kanban.flow.execute import execute
from kanban.flow.registry import command_named
from kanban.flow.teams import EngineChoice, InstallTeam, document, find_team
from kanban.models import Team
from kanban.teams.packs.exporting import pack_of


@require_http_methods(["GET", "POST"])
def index(request: HttpRequest) -> HttpResponse:
    refusal = None
    if request.method == "POST":
        try:
            return redirect(f"/team-uploads/{uploads.keep(request.FILES.getlist('file'))}/")
        except RefusalError as error:
            refusal = error
    context = {"teams": [document(team) for team in Team.objects.all()], "refusal": refusal}
    return render(request, "teams/index.html", context, status=refusal.http_status if refusal else 200)


@require_safe
def team(request: HttpRequest, slug: str) -> HttpResponse:
    found = find_team(slug)
    return render(request, "teams/team.html", {"team": found, "board": found.board, "facts": document(found)})


@require_safe
def export(request: HttpRequest, slug: str) -> HttpResponse:
    text = json.dumps(pack_of(find_team(slug)), indent=2, ensure_ascii=False)
    download = {"Content-Disposition": content_disposition_header(as_attachment=True, filename=f"{slug}.json") or ""}
    return HttpResponse(f"{text}\n", content_type="application/json", headers=download)


@require_http_methods(["GET", "POST"])
def change(request: HttpRequest, slug: str, verb: str) -> HttpResponse:
    form = _team_form(request, slug, verb)
    context = {"form": form, "team": find_team(slug), "address": request.path}
    if request.method == "GET":
        return render(request, "teams/change.html", context)
    try:
        if isinstance(command := form.parsed, EngineChoice):
            reply = install(command, form.actor, key=form.secret)
            return trigger_client_event(HttpResponse(), "verb-done", {"text": reply.text.split("\n")[0], "card": ""})
        return _leave(request, execute(command, form.actor).text, "/teams/")
    except RefusalError as refusal:
        return render(request, "teams/change.html", context | {"refusal": refusal}, status=refusal.http_status)


@require_POST
def change_line(request: HttpRequest, slug: str, verb: str) -> HttpResponse:
    return render(request, "verbs/preview.html", {"form": _team_form(request, slug, verb)})


@require_http_methods(["GET", "POST"])
def upload(request: HttpRequest, upload_id: str) -> HttpResponse:
    form, refusal = _install_form(request, upload_id), None
    if request.method == "POST":
        try:
            reply = install(_choice(form), form.actor, key=form.secret, seen=request.POST.get("_seen", ""))
        except RefusalError as error:
            refusal = error
        else:
            uploads.drop(upload_id)
            return _leave(request, reply.text.split("\n")[0], f"/teams/{reply.data['slug']}/")
    template = "teams/install_form.html" if "HX-Request" in request.headers else "teams/install.html"
    context = _proposed(form) | {"refusal": refusal, "address": request.path}
    return render(request, template, context, status=refusal.http_status if refusal else 200)


@require_POST
def upload_line(request: HttpRequest, upload_id: str) -> HttpResponse:
    return render(request, "verbs/preview.html", {"form": _install_form(request, upload_id)})


@require_POST
def upload_proposal(request: HttpRequest, upload_id: str) -> HttpResponse:
    return render(request, "teams/proposal.html", _proposed(_install_form(request, upload_id)))


def _team_form(request: HttpRequest, slug: str, verb: str) -> TeamForm:
    typed = (request.POST or request.GET).copy()
    typed["slug"] = slug
    return TeamForm(command_named(verb, "team"), actor_of(request), typed, fixed=["slug"])


def _install_form(request: HttpRequest, upload_id: str) -> TeamForm:
    """Nothing is taken from the address, so that following a link cannot start a download."""
    return TeamForm(InstallTeam, actor_of(request), request.POST, file=uploads.pack_in(upload_id))


def _choice(form: TeamForm) -> EngineChoice:
    assert isinstance(form.parsed, EngineChoice)
    return form.parsed


def _proposed(form: TeamForm) -> dict[str, Any]:
    try:
        return {"form": form, "proposal": propose(_choice(form), form.secret)}
    except RefusalError as objection:
        return {"form": form, "objection": objection}


def _leave(request: HttpRequest, text: str, address: str) -> HttpResponse:
    messages.success(request, text)
    return (HttpResponseClientRedirect if "HX-Request" in request.headers else redirect)(address)
