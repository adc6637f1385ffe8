from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from cockpit.access import actor_of
from cockpit.admin.base import CockpitAdmin, TabularInline
from cockpit.admin.fields import LinesField, NamesField, SecondsField, TextField, TimeZoneField
from kanban.flow.execute import execute
from kanban.flow.people import DeleteProfile
from kanban.models.card import UNFINISHED
from profiles.models import Fallback, Profile, Skill, Variable


class VariableForm(forms.ModelForm):  # type: ignore[type-arg]
    """A stored secret never returns to the browser."""

    value = TextField(rows=1)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.holds_secret = self.instance.pk is not None and self.instance.secret
        if self.holds_secret:
            self.initial["value"] = ""
            self.fields["value"].widget.attrs["placeholder"] = "Stored. Type a new value to replace it."

    def clean(self) -> dict[str, Any]:
        super().clean()
        if self.holds_secret and self.cleaned_data.get("value") == "":
            if not self.cleaned_data["secret"]:
                raise forms.ValidationError({"value": "A secret is never shown. To make it plain, type its value."})
            self.cleaned_data["value"] = self.instance.value
        return self.cleaned_data


class Variables(TabularInline):
    model = Variable
    form = VariableForm
    fields = ["name", "value", "secret"]
    verbose_name_plural = "Environment variables"
    extra = 1


class WrittenSkills(admin.StackedInline):  # type: ignore[type-arg]
    model = Skill
    fields = ["name", "description", "content"]
    verbose_name_plural = "Written skills: every run is told these"
    extra = 0


class Fallbacks(TabularInline):
    model = Fallback
    fk_name = "profile"
    fields = ["lender", "position"]
    verbose_name_plural = "Fallbacks: profiles that lend their engine when this one is out, lowest position first"
    extra = 1

    def get_formset(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> Any:
        formset = super().get_formset(request, obj, **kwargs)
        lenders = Profile.objects.exclude(engine="").exclude(name=obj.name if obj else "")
        formset.form.base_fields["lender"] = forms.ModelChoiceField(lenders)
        return formset


class ProfileForm(forms.ModelForm):  # type: ignore[type-arg]
    command = TextField(rows=2, help_text=Profile._meta.get_field("command").help_text)
    instructions = TextField(rows=5, help_text=Profile._meta.get_field("instructions").help_text)
    skills = LinesField(rows=3, help_text="One a line. Every run loads them.")
    capabilities = LinesField(rows=2, help_text="One a line: browser, debugger.")
    labels = NamesField(rows=2, help_text="One a line. Its cards run only on workers that have them all.")
    allowed_tools = LinesField(rows=3, label="Permission rules", help_text="One a line, such as Bash(npm test:*).")
    max_runtime = SecondsField(label="Longest run", help_text="Such as 90m or 4h. A card may set its own.")
    max_silence = SecondsField(label="Longest silence", help_text="A run with no output or heartbeat then ends.")
    time_zone = TimeZoneField(required=False, help_text=Profile._meta.get_field("time_zone").help_text)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # A new profile starts from the model's defaults.
        self.initial.update(max_runtime=self.instance.max_runtime, max_silence=self.instance.max_silence)

    def clean_tools(self) -> object:
        return self.cleaned_data["tools"] or {}

    def clean_engine(self) -> str:
        engine: str = self.cleaned_data["engine"]
        if not engine and self.instance.user_id is None:
            raise forms.ValidationError("An agent needs an engine. To add a person, add a user.")
        return engine


@admin.register(Profile)
class ProfileAdmin(CockpitAdmin):
    form = ProfileForm
    inlines = [Variables, Fallbacks, WrittenSkills]
    name_field = "name"
    readonly_fields = ["role"]
    list_display = ["name", "role", "engine", "model", "description"]
    search_fields = ["name", "description"]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        who = ["name", *(["role"] if obj else []), "description", *(["time_zone"] if obj and obj.user_id else [])]
        equipment = ["skills", "allowed_tools", "capabilities", "labels", "tools"]
        return [
            (None, {"fields": who}),
            ("Engine", {"fields": ["engine", "model", "command", "instructions", *equipment]}),
            ("Review", {"fields": ["is_reviewer", "requires_review"]}),
            ("Limits", {"fields": ["max_running", "max_runtime", "max_silence", "confined", "changes_code"]}),
        ]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if not (obj and obj.user_id):
            del form.base_fields["time_zone"]
        return form

    @admin.display
    def role(self, profile: Profile) -> str:
        if profile.user_id:
            return "Founder (owner)" if profile.is_owner else "Founder"
        return "Reviewer" if profile.is_reviewer else "Agent"

    def objection_to_deleting(self, request: HttpRequest, row: Profile) -> str | None:
        return DeleteProfile.objection(row, actor_of(request))

    def effect_of_deleting(self, row: Profile) -> str:
        return describe_deletion(row)

    def delete_model(self, request: HttpRequest, obj: Profile) -> None:
        execute(DeleteProfile(name=obj.name), actor_of(request))


def describe_deletion(profile: Profile) -> str:
    sign_in = " They can no longer sign in." if profile.user_id else ""
    unfinished = profile.cards.filter(status__in=UNFINISHED).count()
    return f"{profile.name}: its runs are stopped, and its unfinished cards ({unfinished}) return to the pool.{sign_in}"
