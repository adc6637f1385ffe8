"""What can be wished of an app. Each runs under the write lock, and leaves the work to the job `host`."""

from django.conf import settings
from django.utils import timezone

from kanban.actor import Actor
from kanban.jobs import enqueue
from kanban.lifecycle.events import record, update
from kanban.machines import fleet
from kanban.models import AppStatus, Board, Card, HostedApp, Job
from kanban.transaction import write

JOB = "host"


def want(ticket: Card, actor: Actor, *, restart: bool = False) -> HostedApp:
    app, _ = HostedApp.objects.get_or_create(card=ticket)
    if has_lost_its_worker(app):
        update(app, machine=None, status=AppStatus.STOPPED)
    if not app.is_wanted:
        update(app, status=AppStatus.STARTING, stop_reason="", address="", starts=app.starts + 1)
        record(ticket, actor, "app_requested")
    elif restart:
        update(app, status=AppStatus.STARTING, restarts=app.restarts + 1)
        record(ticket, actor, "app_restarted")
    update(app, asked=app.asked + 1, active_at=timezone.now())
    attend_to(app)
    return app


def stop(app: HostedApp, actor: Actor, reason: str, status: AppStatus = AppStatus.STOPPED) -> None:
    update(app, status=status, stop_reason=reason)
    record(app.card, actor, "app_failed" if status == AppStatus.FAILED else "app_stopped", reason=reason)
    attend_to(app)


def notice_archived(card: Card) -> None:
    """A stopped app has no job that would see it, and still has files."""
    if app := HostedApp.objects.filter(card=card).first():
        attend_to(app)


def clear_board(board: Board) -> bool:
    """For an archived board. True once its apps have neither processes nor files. It takes the lock itself."""
    with write(quietly=True):
        placed = HostedApp.objects.filter(card__board=board).exclude(machine=None)
        left = [app for app in placed if not has_lost_its_worker(app)]
        for app in left:
            if not Job.objects.filter(kind=JOB, card=app.pk).exists():
                attend_to(app)
    return not left


def attend_to(app: HostedApp) -> None:
    enqueue(JOB, app.card, on=app.machine_id)


def has_lost_its_worker(app: HostedApp) -> bool:
    """Its warden ends it there, so it can start on another."""
    if not (settings.COCKPIT_CLUSTER and app.machine):
        return False
    return fleet.state_of(app.machine, fleet.database_time()) in (fleet.State.STOPPED, fleet.State.SILENT)
