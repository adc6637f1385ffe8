"""A verb's usual form, opened on a plan or on a chat's draft."""

from collections.abc import Mapping

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from cockpit.founder.forms import VerbForm


def start_from(form: VerbForm, values: Mapping[str, object]) -> None:
    """By flag. Only what the founder then changes is in the command."""
    for flag, value in values.items():
        # A browser turns a lone CR into a line end, which must not count as an edit.
        was = value if isinstance(value, list) else "" if value is None else str(value).replace("\r", "\n")
        form.was[flag] = was
        form.typed.setlist(flag, was if isinstance(was, list) else [was])


def show(request: HttpRequest, form: VerbForm) -> HttpResponse:
    return render(request, "verbs/form.html" if "HX-Request" in request.headers else "verbs/page.html", {"form": form})
