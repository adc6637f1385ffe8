"""What the admin pages share: the write lock, events, and deleting only by the cockpit's rules."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.http import HttpRequest, HttpResponse

from cockpit.access import actor_of
from kanban.lifecycle.events import record_general
from kanban.transaction import write

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
    TabularInline = admin.TabularInline[Any, Any]
else:
    ModelAdmin, TabularInline = admin.ModelAdmin, admin.TabularInline


class CockpitAdmin(ModelAdmin):
    delete_confirmation_template = delete_selected_confirmation_template = "admin/confirm_deletion.html"
    name_field = ""  # Cards, history and scripts refer to a row by this, so it is set once.

    def objection_to_deleting(self, request: HttpRequest, row: Any) -> str | None:
        raise NotImplementedError

    def effect_of_deleting(self, row: Any) -> str:
        raise NotImplementedError

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [*self.readonly_fields, self.name_field] if obj else []

    def get_deleted_objects(
        self, objs: Iterable[Any], request: HttpRequest
    ) -> tuple[list[str], dict[str, int], set[str], list[str]]:
        """Django deletes nothing while the last of these, its list of protected rows, has an entry."""
        objections = [objection for row in objs if (objection := self.objection_to_deleting(request, row))]
        return [self.effect_of_deleting(row) for row in objs], {}, set(), objections

    def delete_queryset(self, request: HttpRequest, queryset: Iterable[Any]) -> None:
        for row in queryset:
            self.delete_model(request, row)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.save()
        if not change:
            self.record(request, obj, "created")

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> LogEntry:
        self.record(request, obj, "changed")
        return super().log_change(request, obj, message)

    def record(self, request: HttpRequest, row: Any, what: str) -> None:
        with write():
            record_general(
                None, actor_of(request), f"{self.opts.model_name}_{what}", name=getattr(row, self.name_field)
            )

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return _locked(super().changeform_view, request, *args, **kwargs)

    def changelist_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return _locked(super().changelist_view, request, *args, **kwargs)

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return _locked(super().delete_view, request, *args, **kwargs)


def _locked(view: Callable[..., HttpResponse], request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
    """The checks and the change share one lock. The page is rendered later, outside it."""
    with write() if request.method == "POST" else nullcontext():
        return view(request, *args, **kwargs)
