from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from cockpit.access import visitor_of
from kanban.queries.portal import portal
from profiles.models import Tenant


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    visitor = visitor_of(request)
    if visitor.tenant:
        return render(request, "tenant/home.html", {"portal": portal(visitor.tenant)})
    tenants = list(Tenant.objects.all())
    chosen = request.GET.get("tenant") or (tenants[0].slug if tenants else "")
    if chosen and all(tenant.slug != chosen for tenant in tenants):
        raise Http404
    viewing = {"tenants": tenants, "chosen": chosen}
    return render(request, "tenant/home.html", {"portal": chosen and portal(chosen), "viewing": viewing})
