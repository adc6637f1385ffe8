from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.html import format_html

from cockpit.access import actor_of
from cockpit.admin.base import CockpitAdmin, ModelAdmin
from cockpit.admin.profiles import describe_deletion
from kanban.flow.access import ActivateUser, DeactivateUser
from kanban.flow.execute import execute
from kanban.flow.people import CreateUser, DeleteProfile, DeleteUser, LinkUser
from profiles.models import Tenant, TenantUser, validate_name

if TYPE_CHECKING:
    DjangoUserAdmin = auth_admin.UserAdmin[User]
else:
    DjangoUserAdmin = auth_admin.UserAdmin

# A user's role is all that decides what they may do.
admin.site.unregister([User, Group])


class NewUserForm(forms.ModelForm):  # type: ignore[type-arg]
    username = forms.CharField(label="Name", validators=[validate_name], help_text="They sign in with it.")
    kind = forms.ChoiceField(
        label="Role",
        choices=[("tenant", "A tenant's user, who only watches"), ("founder", "A founder, who can do everything")],
    )
    tenant = forms.ModelChoiceField(Tenant.objects.all(), required=False, help_text="For a tenant's user.")

    def clean(self) -> dict[str, Any]:
        super().clean()
        if (self.cleaned_data.get("kind") == "tenant") != bool(self.cleaned_data.get("tenant")):
            self.add_error("tenant", "Choose a tenant for a tenant's user, and none for a founder.")
        return self.cleaned_data


class UserForm(forms.ModelForm):  # type: ignore[type-arg]
    tenant = forms.ModelChoiceField(Tenant.objects.all(), help_text="They watch this tenant's work.")

    class Meta:
        help_texts = {
            "username": "",
            "is_active": "Clear this to end their sign-ins and tokens. A founder's cards return to the pool.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if hasattr(self.instance, "tenant_user"):
            self.initial["tenant"] = self.instance.tenant_user.tenant_id
        else:
            del self.fields["tenant"]


@admin.register(User)
class UserAdmin(CockpitAdmin, DjangoUserAdmin):
    """Django's own gives the page that sets a password."""

    form = UserForm
    add_form = NewUserForm
    add_form_template = None
    name_field = "username"
    readonly_fields = ["role", "password_state", "last_login"]
    list_display = ["username", "role", "is_active", "last_login"]
    list_filter = ["is_active", "tenant_user__tenant"]
    list_select_related = ["profile", "tenant_user__tenant"]
    search_fields = ["username"]
    filter_horizontal = ()
    actions = ["make_sign_in_links"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        if obj is None:
            return [(None, {"fields": ["username", "kind", "tenant"]})]
        tenant = ["tenant"] if hasattr(obj, "tenant_user") else []
        return [(None, {"fields": ["username", "role", *tenant, "is_active", "password_state", "last_login"]})]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        # Who cannot be deleted cannot be locked out either.
        fixed = ["is_active"] if obj and self.objection_to_deleting(request, obj) else []
        return [*super().get_readonly_fields(request, obj), *fixed]

    @admin.display
    def role(self, user: User) -> str:
        if hasattr(user, "profile"):
            page = reverse("admin:profiles_profile_change", args=[user.profile.name])
            return format_html('Founder, with the profile <a href="{}">{}</a>', page, user.profile.name)
        return f"User of tenant {user.tenant_user.tenant}" if hasattr(user, "tenant_user") else "None"

    @admin.display(description="Password")
    def password_state(self, user: User) -> str:
        state = "Set." if user.has_usable_password() else "None: they sign in by link."
        page = reverse("admin:auth_user_password_change", args=[user.pk])
        return format_html('{} <a href="{}">Set a new password</a>', state, page)

    @admin.action(description="Make one-time sign-in links for selected users")
    def make_sign_in_links(self, request: HttpRequest, users: QuerySet[User]) -> HttpResponse:
        """On a page of their own: a message would pass through a cookie or the session's row."""
        links = [
            execute(LinkUser.from_values({"name": user.username}), actor_of(request)).data
            if user.is_active
            else {"name": user.username}
            for user in users
        ]
        return render(request, "accounts/links.html", {"links": links})

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        tenant = form.cleaned_data.get("tenant")
        if change:
            if "is_active" in form.changed_data:
                execute((ActivateUser if obj.is_active else DeactivateUser)(name=obj.username), actor_of(request))
            if tenant:
                TenantUser.objects.filter(user=obj).update(tenant=tenant)
        else:
            execute(CreateUser(name=obj.username, founder=not tenant, tenant=tenant and tenant.slug), actor_of(request))
            obj.pk = User.objects.get(username=obj.username).pk

    def response_add(self, request: HttpRequest, obj: User, post_url_continue: str | None = None) -> HttpResponse:
        return self.make_sign_in_links(request, User.objects.filter(pk=obj.pk))

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        # Django's would open a transaction before our lock is taken.
        return ModelAdmin.add_view(self, request, *args, **kwargs)

    def objection_to_deleting(self, request: HttpRequest, row: User) -> str | None:
        return DeleteProfile.objection(row.profile, actor_of(request)) if hasattr(row, "profile") else None

    def effect_of_deleting(self, row: User) -> str:
        return describe_deletion(row.profile) if hasattr(row, "profile") else f"{row.username} can no longer sign in."

    def delete_model(self, request: HttpRequest, obj: User) -> None:
        execute(DeleteUser(name=obj.username), actor_of(request))
