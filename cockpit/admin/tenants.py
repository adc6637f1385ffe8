from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from cockpit.admin.base import CockpitAdmin
from profiles.models import Tenant


@admin.register(Tenant)
class TenantAdmin(CockpitAdmin):
    name_field = "slug"
    readonly_fields = ["its_users"]
    list_display = ["slug", "name", "its_users"]
    search_fields = ["slug", "name"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["slug", "name", *(self.readonly_fields if obj else [])]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Tenant]:
        return Tenant.objects.prefetch_related("users__user")

    @admin.display(description="Users")
    def its_users(self, tenant: Tenant) -> str:
        return ", ".join(sorted(member.user.username for member in tenant.users.all())) or "None"

    def objection_to_deleting(self, request: HttpRequest, row: Tenant) -> str | None:
        if count := row.cards.count():
            return f"{row.slug} has cards ({count}), which are kept for good. To end its access, delete its users."
        if row.users.all():
            return f"{row.slug} has users: {self.its_users(row)}. Delete them, or move them to another tenant."
        return None

    def effect_of_deleting(self, row: Tenant) -> str:
        return f"{row.slug} has no cards and no users."

    def delete_model(self, request: HttpRequest, obj: Tenant) -> None:
        self.record(request, obj, "deleted")
        obj.delete()
