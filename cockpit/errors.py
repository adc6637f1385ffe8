"""Error pages. They read nothing from the database, which may be what has failed."""

from django.conf import settings
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from kanban.dispatch import health
from kanban.errors import RefusalError

_OUTSIDERS_PAGES = ("/t/", "/s/", "/login/", "/logout/", "/invite/", "/password/")


def error_page(status: int, heading: str, advice: str) -> HttpResponse:
    return HttpResponse(render_to_string("error.html", {"heading": heading, "advice": advice}), status=status)


def dead_link(cause: str) -> HttpResponse:
    return error_page(403, "This link no longer works", f"{cause} Ask whoever sent it for a new one.")


def page_for(request: HttpRequest, error: Exception) -> HttpResponse | None:
    """None for an error that is a bug."""
    if isinstance(error, RefusalError):
        return error_page(error.http_status, "Not found" if error.http_status == 404 else "Refused", str(error))
    if isinstance(error, DatabaseError | OSError) and health.note_storage_fault(error):
        return error_page(503, "Not available", "Please try again later." if _outside(request) else health.trouble())
    return None


def _outside(request: HttpRequest) -> bool:
    """Whether it may be a tenant who asks. With a damaged database, only the address can tell."""
    return settings.COCKPIT_MODE == "tenant" or request.path_info.startswith(_OUTSIDERS_PAGES)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(400, "Bad request", "It is too large, or it is malformed.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(403, "Not allowed", "Your account cannot open this page.")


def forged(request: HttpRequest, reason: str = "") -> HttpResponse:
    return error_page(403, "This form has expired", "Reload the page, and send it again. Cookies must be allowed.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(404, "Not found", "There is no page at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    return error_page(500, "Something went wrong", "The fault is ours, and is in the server's log. Try again.")
