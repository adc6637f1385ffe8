"""Error pages. They read nothing from the database, which may be what has failed."""

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from kanban.dispatch import health
from kanban.errors import RefusalError


def error_page(status: int, heading: str, advice: str) -> HttpResponse:
    return HttpResponse(render_to_string("error.html", {"heading": heading, "advice": advice}), status=status)


def page_for(request: HttpRequest, error: Exception) -> HttpResponse | None:
    """None for an error that is a bug."""
    if isinstance(error, RefusalError):
        return error_page(error.http_status, "Not found" if error.http_status == 404 else "Refused", str(error))
    if isinstance(error, DatabaseError | OSError) and health.note_storage_fault(error):
        for_tenants = request.path_info.startswith("/t/")
        return error_page(503, "Not available", "Please try again later." if for_tenants else health.trouble())
    return None


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(400, "Bad request", "It is too large, or it names a host other than the one in COCKPIT_URL.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(403, "Not allowed", "Your account cannot open this page.")


def forged(request: HttpRequest, reason: str = "") -> HttpResponse:
    return error_page(403, "This form has expired", "Reload the page, and send it again. Cookies must be allowed.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(404, "Not found", "There is no page at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    return error_page(500, "Something went wrong", "The fault is ours, and is in the server's log. Try again.")
