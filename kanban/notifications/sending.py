"""Apprise, which is slow to import and so is loaded on first use. A URL is a secret: nothing here repeats it."""

import logging
import re
from typing import Any
from urllib.parse import unquote

from django.utils import timezone

from kanban.actor import DISPATCHER
from kanban.errors import UsageError
from kanban.lifecycle.events import record_general
from kanban.models import Destination
from kanban.notifications.messages import Message
from kanban.redaction import masker
from kanban.transaction import write

TIMEOUT_SECONDS = 60
_SHORTEST_SECRET = 4

# Its warnings may quote a URL. They reach the founder through `deliver`, masked.
logging.getLogger("apprise").propagate = False


def service_of(url: str) -> str:
    if (service := _service(url)) is None:
        raise UsageError(
            "--url: Apprise cannot use this URL. Write it like mailtos://USER:PASSWORD@HOST, "
            "slack://TOKEN_A/TOKEN_B/TOKEN_C or tgram://BOT_TOKEN/CHAT_ID."
        )
    return str(service.service_name)[:100]


def deliver(destination: Destination, message: Message, **if_sent: Any) -> str:
    """Returns the error, if there is one, and stores it. `if_sent` are further fields of the destination."""
    mask = masker().text
    error = _send(destination.url, Message(mask(message.title), mask(message.body)))
    changes = {} if error else {"sent_at": timezone.now(), **if_sent}
    with write():
        Destination.objects.filter(id=destination.id).update(error=error, **changes)
        if error != destination.error:
            kind = "notifications_failed" if error else "notifications_recovered"
            record_general(None, DISPATCHER, kind, founder=destination.profile_id, name=destination.name)
    return error


def _send(url: str, message: Message) -> str:
    from apprise import Apprise, NotifyFormat

    if (service := _service(url)) is None:
        return "Apprise can no longer use this URL. Add the destination again."
    sender = Apprise(service)
    with sender.notify(message.body, message.title, body_format=NotifyFormat.TEXT, timeout=TIMEOUT_SECONDS) as result:
        if result:
            return ""
        said = dict.fromkeys(entry.message for entry in result.logs() if entry.level in ("WARNING", "ERROR"))
    return _masked(" ".join(said), url)[:500] or "The service did not accept the message."


def _service(url: str) -> Any:
    from apprise import Apprise, AppriseAsset

    return Apprise.instantiate(url, asset=AppriseAsset(app_id="Hermes Cockpit", app_desc="Hermes Cockpit"))


def _masked(text: str, url: str) -> str:
    """Any part of a URL may be its secret, even the host."""
    rest = url.partition("://")[2]
    parts = {part for form in (rest, unquote(rest)) for part in re.split(r"[/:@?&=,#]", form)}
    for part in sorted(parts, key=len, reverse=True):
        if len(part) >= _SHORTEST_SECRET:
            text = re.sub(re.escape(part), "…", text, flags=re.IGNORECASE)
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())
