"""Signing in, by password or by a link that works once."""

from django.contrib.auth import login, logout
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods

from cockpit.access import identify
from cockpit.errors import error_page
from kanban.transaction import write
from profiles.people import redeem_sign_in_link

by_password = LoginView.as_view(template_name="login.html", next_page="/")


@require_http_methods(["GET", "POST"])
def sign_out(request: HttpRequest) -> HttpResponse:
    if request.method == "GET":
        return render(request, "logout.html")
    logout(request)
    return redirect("/login/")


@require_GET
def by_link(request: HttpRequest, secret: str) -> HttpResponse:
    with write(quietly=True):
        user = redeem_sign_in_link(secret)
    if user is None:
        return error_page(403, "This link no longer works", "A link works once, within 24 hours. Ask for a new one.")
    login(request, user)
    return redirect("/t/" if identify(user).tenant else "/")
