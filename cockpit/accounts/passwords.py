"""Choosing and changing a password. Founders and tenants' users share these pages."""

from django.contrib.auth import login, logout
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from cockpit.access import home_of, identify, welcome_here
from cockpit.accounts import attempts
from cockpit.errors import dead_link
from kanban.lifecycle.sign_ins import store_password
from kanban.queries.people import invites
from kanban.queries.portal import brand
from kanban.transaction import write
from profiles.secrets import digest

_SPENT = "An invite works once, within 7 days."


@require_http_methods(["GET", "HEAD", "POST"])
def accept_invite(request: HttpRequest, secret: str) -> HttpResponse:
    """Only sending the form spends it, so a mail scanner that opens the link does not."""
    invite = invites().filter(digest=digest(secret), user__in=welcome_here())
    user = User.objects.filter(invite__in=invite).first()
    if user is None:
        return dead_link(_SPENT)
    form = SetPasswordForm(user, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        context = {"form": form, "name": user.username, "site": brand(identify(user).tenant).name}
        return render(request, "accounts/invite.html", context, status=400 if form.errors else 200)
    form.save(commit=False)
    with write(quietly=True):
        # The count of deleted rows decides between two requests that race for one invite.
        if not invite.delete()[0]:
            return dead_link(_SPENT)
        _store_and_stay(request, user)
    return redirect(home_of(user))


@require_http_methods(["GET", "POST"])
def change(request: HttpRequest) -> HttpResponse:
    user = User.objects.get(pk=str(request.user.pk))
    # Someone who has only ever signed in by link has none to give.
    kind = PasswordChangeForm if user.has_usable_password() else SetPasswordForm
    wait = attempts.minutes_to_wait(request, user.username) if request.method == "POST" else 0
    form = kind(user, request.POST if request.method == "POST" and not wait else None)
    if form.is_bound and "old_password" not in form.errors:
        attempts.forgive(request, user.username)
    if not form.is_valid():
        context = {"form": form, "name": user.username, "wait": wait, "home": home_of(user)}
        return render(request, "accounts/password.html", context, status=429 if wait else 400 if form.errors else 200)
    form.save(commit=False)
    with write(quietly=True):
        _store_and_stay(request, user)
    return redirect("/password/?changed")


def _store_and_stay(request: HttpRequest, user: User) -> None:
    """This browser gets a new session, and every other is signed out."""
    logout(request)
    store_password(user)
    login(request, user)
