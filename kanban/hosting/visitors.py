"""What a request to an app does to it: keeps it awake, or starts it."""

import socket
from datetime import timedelta
from ipaddress import ip_address

from django.conf import settings
from django.utils import timezone

from kanban.actor import Actor
from kanban.hosting import control
from kanban.hosting.state import why_retired
from kanban.lifecycle.events import update
from kanban.models import AppStatus, Card, HostedApp
from kanban.prepared import prepared
from kanban.transaction import write

VISITOR = Actor("system", "a visitor")
# A page's many requests cost one write between them.
_NOTED_EVERY = timedelta(seconds=1)

_app = prepared(lambda card: HostedApp.objects.filter(card=card).select_related("card__board", "machine"))


def look(card_id: str) -> HostedApp | None:
    return next((app for app in _app(card_id) if not why_retired(app.card)), None)


def arrive(card_id: str, opens: bool, wakes: bool = True) -> HostedApp | None:
    """None if the card can have no app. `opens` starts it however it stopped, and `wakes` only if it is asleep."""
    app = look(card_id)
    if app and app.is_wanted and not (opens and _is_behind(app)):
        if timezone.now() - app.active_at > _NOTED_EVERY:
            with write(quietly=True):
                update(app, active_at=timezone.now())
        return app
    if not (opens or (wakes and app and app.status == AppStatus.ASLEEP)):
        return app
    with write():
        ticket = Card.objects.select_related("board").filter(id=card_id).first()
        if ticket and not why_retired(ticket):
            control.want(ticket, VISITOR)
    return look(card_id)


def why_unreachable(app: HostedApp) -> str:
    """This machine's own port of that number would be some other program's."""
    elsewhere = settings.COCKPIT_CLUSTER and app.machine and app.machine.host != socket.gethostname()
    if elsewhere and app.machine and ip_address(app.address).is_loopback:
        return (
            f"It runs on the worker {app.machine.name}, where only that machine can reach it. "
            "Set COCKPIT_APPS_HOST there to an address on your private network, and restart the app."
        )
    return ""


def _is_behind(app: HostedApp) -> bool:
    return app.is_ready and (app.card.commit not in ("", app.commit) or control.has_lost_its_worker(app))
