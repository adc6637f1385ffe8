"""Signing in, by password or by a link that works once."""

from typing import Any

from django.contrib.auth import login, logout
from django.contrib.auth.forms import AuthenticationForm, UsernameField
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods

from cockpit.access import home_of, welcome_here
from cockpit.accounts import attempts
from cockpit.errors import dead_link
from kanban.transaction import write
from profiles.people import redeem_sign_in_link


class _SignInForm(AuthenticationForm):
    def confirm_login_allowed(self, user: Any) -> None:
        # The same answer as for a wrong password, or a Tenant Instance would confirm guesses at a founder's.
        if not welcome_here().filter(pk=user.pk).exists():
            raise self.get_invalid_login_error()


class _ByPassword(LoginView):
    template_name = "login.html"
    form_class = _SignInForm

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        # As the form reads it, so that another spelling of one name gets no more attempts.
        name = UsernameField(max_length=150).to_python(request.POST.get("username")) or ""
        if wait := attempts.minutes_to_wait(request, name):
            context = {"wait": wait, "next": self.get_redirect_url()}
            response = render(request, "login.html", context, status=429)
            response["Retry-After"] = str(wait * 60)
            return response
        return super().post(request, *args, **kwargs)

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        attempts.forgive(self.request, form.cleaned_data["username"])
        return super().form_valid(form)

    def get_default_redirect_url(self) -> str:
        return home_of(self.request.user)


by_password = _ByPassword.as_view()


@require_http_methods(["GET", "POST"])
def sign_out(request: HttpRequest) -> HttpResponse:
    if request.method == "GET":
        return render(request, "logout.html")
    logout(request)
    return redirect("/login/")


@require_GET
def by_link(request: HttpRequest, secret: str) -> HttpResponse:
    user = redeem_sign_in_link(secret, welcome_here())
    if user is None:
        return dead_link("A link works once, within 24 hours.")
    with write(quietly=True):
        login(request, user)
    return redirect(home_of(user))
