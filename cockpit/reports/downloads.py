"""An attachment is an agent's or a stranger's bytes, so it must never run on our origin."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from kanban.attachments import safe_name
from kanban.models import Attachment
from kanban.storage.files import open_file

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_POLICY = "sandbox; default-src 'none'; frame-ancestors 'none'"


def shown_as(attachment: Attachment) -> str:
    """The type under which a browser may show it, if any. Text of every kind, HTML too, is only plain text."""
    if attachment.content_type in _IMAGES:
        return attachment.content_type
    is_text = attachment.content_type.startswith(("text/", "application/json"))
    return "text/plain; charset=utf-8" if is_text else ""


def download(attachment: Attachment, *, inline: bool = False) -> HttpResponse:
    try:
        with open_file(attachment.path) as source:
            content = source.read()
    except FileNotFoundError:
        raise Http404 from None
    shown = shown_as(attachment) if inline else ""
    headers = {
        "Content-Disposition": content_disposition_header(not shown, safe_name(attachment.filename)),
        "Content-Security-Policy": _POLICY,
        "X-Content-Type-Options": "nosniff",
    }
    return HttpResponse(content, content_type=shown or "application/octet-stream", headers=headers)


@require_safe
def file(request: HttpRequest, attachment_id: str) -> HttpResponse:
    return download(get_object_or_404(Attachment, id=attachment_id), inline="open" in request.GET)
