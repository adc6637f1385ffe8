"""A founder's own account, and the page of everyone's. Their forms run the commands of `cockpit user`."""

import base64
import shlex
from typing import Any

from django.contrib import messages
from django.contrib.sessions.models import Session
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from cockpit.access import actor_of
from kanban.errors import RefusalError, UsageError
from kanban.flow.command import Command, Reply
from kanban.flow.execute import execute
from kanban.flow.registry import commands
from kanban.flow.sharing import MAX_LOGO_BYTES, SetPortal
from kanban.folders import public_url
from kanban.models import PortalBrand
from kanban.queries import people as listed
from profiles.models import Tenant, Token

_ON_PEOPLE = ("invite", "sign-out", "deactivate", "activate", "make-owner", "share-link", "revoke-link", "revoke")
_ON_ACCOUNT = ("token", "revoke", "sign-out")
# These cannot be taken back with one click, so they are shown before they run.
_CONFIRMED = ("deactivate", "make-owner")


@require_http_methods(["GET", "POST"])
def people(request: HttpRequest) -> HttpResponse:
    outcome = _act(request, _ON_PEOPLE, {})
    if isinstance(outcome, HttpResponse):
        return outcome
    context = {
        "people": listed.everyone(),
        "tenants": Tenant.objects.all(),
        "links": listed.share_links(),
        "tokens": Token.objects.order_by("id"),
        "brands": PortalBrand.objects.exclude(name="", logo_version="").defer("logo").order_by("tenant"),
    }
    return render(request, "accounts/people.html", context | outcome, status=outcome.get("status", 200))


@require_http_methods(["GET", "POST"])
def account(request: HttpRequest) -> HttpResponse:
    name = actor_of(request).name
    outcome = _act(request, _ON_ACCOUNT, {"name": name})
    if isinstance(outcome, HttpResponse):
        return outcome
    context = {
        "tokens": Token.objects.filter(profile=name).order_by("id"),
        "browsers": Session.objects.filter(sign_in__user__username=name, expire_date__gt=timezone.now()).count(),
        "address": shlex.quote(public_url()),
    }
    return render(request, "accounts/account.html", context | outcome, status=outcome.get("status", 200))


def _act(request: HttpRequest, offered: tuple[str, ...], fixed: dict[str, str]) -> HttpResponse | dict[str, Any]:
    """A response, or what to add to the page. A secret is only ever in this one reply: never in a cookie or a row."""
    if request.method != "POST":
        return {}
    verb = request.POST.get("verb", "")
    if verb not in offered and (verb, request.path_info) != ("set-portal", "/people/"):
        raise Http404
    try:
        command = _portal_change(request) if verb == "set-portal" else _command(request, verb, fixed)
        if verb in _CONFIRMED and "confirmed" not in request.POST:
            return render(request, "accounts/confirm.html", {"command": command})
        reply = execute(command, actor_of(request))
    except RefusalError as refusal:
        return {"refusal": str(refusal), "status": refusal.http_status, "typed": {verb.replace("-", "_"): request.POST}}
    if _has_secret(reply):
        return {"made": reply.data, "verb": verb}
    messages.success(request, reply.text)
    return redirect(request.path_info)


def _command(request: HttpRequest, verb: str, fixed: dict[str, str]) -> Command:
    # With neither, the link would open the account of whoever has that name already, perhaps a founder.
    if "new" in request.POST and not (request.POST.get("tenant") or request.POST.get("founder")):
        raise UsageError("Name their tenant, or tick the box for a co-founder.")
    kind = commands("user")[verb]
    given = {each.name: fixed.get(each.name) or request.POST.get(each.flag) or None for each in kind.parameters()}
    return kind.from_values(given)


def _portal_change(request: HttpRequest) -> Command:
    upload = request.FILES.get("logo")
    return SetPortal.from_values(
        {
            "name": request.POST.get("name") or None,
            "tenant": request.POST.get("tenant") or None,
            "logo_base64": upload and base64.b64encode(upload.read(MAX_LOGO_BYTES + 1)).decode(),
        }
        | ({"name": "", "no_logo": True} if "clear" in request.POST else {})
    )


def _has_secret(reply: Reply) -> bool:
    return "url" in reply.data or "token" in reply.data
