"""How many apps a machine runs at once. An app holds a slot while it is wanted and has an address."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from kanban.actor import DISPATCHER
from kanban.hosting import control
from kanban.lifecycle.events import update
from kanban.models import AppStatus, HostedApp
from kanban.models.hosting import WANTED
from kanban.transaction import announce

# One that was used more recently than this keeps its slot.
IN_USE = timedelta(minutes=2)


def take(app: HostedApp, address: str) -> bool:
    """Under the write lock. If it must wait, its row says why."""
    holders = HostedApp.objects.filter(machine=app.machine_id, status__in=WANTED).exclude(address="").exclude(pk=app.pk)
    if (lacking := holders.count() + 1 - settings.COCKPIT_MAX_APPS) > 0:
        unused = holders.filter(status=AppStatus.RUNNING, active_at__lt=timezone.now() - IN_USE)
        for other in unused.order_by("active_at")[:lacking]:
            control.stop(other, DISPATCHER, f"It was not in use, and made room for {app.pk}.", AppStatus.ASLEEP)
            announce()
    in_use = list(holders.order_by("pk").values_list("pk", flat=True))
    if len(in_use) < settings.COCKPIT_MAX_APPS:
        update(app, address=address, stop_reason="")
        return True
    reason = f"This machine is at its limit of apps, with {', '.join(in_use)} in use."
    update(app, stop_reason=f"{reason} Wait, stop one, or raise `COCKPIT_MAX_APPS`.")
    return False
