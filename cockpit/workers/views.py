import hmac

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from cockpit import __version__
from cockpit.api.views import endpoint
from cockpit.server.joining import proof_of
from kanban.actor import Actor
from kanban.machines.overview import overview

_VERSION = {"version": __version__}


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    workers = overview()
    context = {
        "workers": workers,
        "cluster": settings.COCKPIT_CLUSTER,
        "running": sum(len(each.runs) for each in workers),
        "free": sum(each.free for each in workers),
    }
    return render(request, "workers/workers.html", context)


@csrf_exempt
def greet_worker(request: HttpRequest) -> HttpResponse:
    """A worker that is starting checks here that its runs will reach its own cockpit."""
    given, wanted = request.headers.get("Authorization", ""), f"Bearer {proof_of(settings.SECRET_KEY)}"
    return JsonResponse(_VERSION) if hmac.compare_digest(given.encode(), wanted.encode()) else _for_a_token(request)


@endpoint("GET")
def _for_a_token(request: HttpRequest, actor: Actor) -> dict[str, str]:
    return _VERSION
