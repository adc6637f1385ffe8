"""Brings a ticket's app to the state that its row asks for, and looks after it for as long as it lives."""

from datetime import timedelta
from typing import Any
from urllib.parse import quote, urlsplit

from django.conf import settings
from django.utils import timezone

from kanban.actor import DISPATCHER
from kanban.dispatch import confinement
from kanban.durations import format_duration
from kanban.folders import machine_id
from kanban.hosting import addresses, control, files, slots
from kanban.hosting.adapter import adapter_for, hosting_of
from kanban.hosting.health import is_ready
from kanban.hosting.instance import AppError, Instance
from kanban.hosting.state import why_retired
from kanban.lifecycle.events import record, update
from kanban.models import AppStatus, Card, HostedApp, Hosting, Job
from kanban.models.hosting import WANTED
from kanban.transaction import announce, write
from kanban.workspaces.base import WorkspaceError

_SOON, _LATER = timedelta(seconds=0.3), timedelta(seconds=5)


def run(job: Job) -> timedelta | None:
    # The row first: whoever asked by then is owed the commit that the card has after that.
    app = HostedApp.objects.filter(card=job.card_id).first()
    ticket = Card.objects.select_related("board").filter(id=job.card_id).first()
    if app is None or ticket is None:
        return None
    instance, retired = Instance.find(ticket), why_retired(ticket)
    if settings.COCKPIT_CLUSTER and app.machine_id not in (None, machine_id()):
        # It has started again elsewhere, while this worker was away.
        if instance:
            instance.end()
        files.remove(ticket)
        return None
    if retired and app.is_wanted:
        return _stop(app, retired, AppStatus.STOPPED)
    if app.is_wanted and app.machine_id != machine_id():
        with write():
            if row := _still_wanted(app, machine=app.machine_id):
                update(row, machine_id=machine_id())
                control.attend_to(row)
        return None if row else _SOON
    if not app.is_wanted:
        _end(app, instance)
        if retired:
            files.remove(ticket)
            with write(quietly=True):
                update(app, machine=None)
        return None
    try:
        return _look_after(app, ticket, instance, hosting_of(ticket.board_id))
    except (AppError, WorkspaceError, confinement.ConfinementError) as error:
        _end(app, Instance.find(ticket))
        return _stop(app, str(error), AppStatus.FAILED)


def _look_after(app: HostedApp, ticket: Card, instance: Instance | None, hosting: Hosting) -> timedelta:
    if instance:
        instance.renew_lease()
    if app.is_ready and not (instance and instance.is_watched):
        return _stop(app, "The cockpit was not running.", AppStatus.ASLEEP, asked=app.asked)
    if app.is_ready and timezone.now() - app.active_at > timedelta(seconds=hosting.idle_seconds):
        reason = f"Nobody used it for {format_duration(hosting.idle_seconds)}."
        return _stop(app, reason, AppStatus.ASLEEP, active_at=app.active_at)

    if instance is None or instance.facts.starts != app.starts or not instance.is_watched:
        _end(app, instance)
        if not _has_a_slot(app, hosting):
            return 3 * _SOON
        instance = _launch(app, ticket, None, hosting)
    elif instance.facts.restarts != app.restarts or ticket.commit not in ("", instance.facts.commit):
        if not (instance.adapter.restart and instance.facts.was_ready):
            _note(app, status=AppStatus.STARTING)
            _end(app, instance)
            instance = None
        instance = _launch(app, ticket, instance, hosting)

    if not is_ready(instance, hosting):
        _note(app, status=AppStatus.STARTING, log=instance.log())
        return _SOON if not instance.facts.unready_since or instance.seconds_unready() < 10 else 3 * _SOON
    if not instance.facts.was_ready:
        _note(app, first_page=_first_page(instance), started_at=timezone.now(), active_at=timezone.now())
        files.note_set_up(ticket, instance.facts.commit)
    instance.note_ready()
    _note(app, status=AppStatus.RUNNING, answered=app.asked, log=instance.log())
    return min(_LATER, timedelta(seconds=hosting.idle_seconds))


def _has_a_slot(app: HostedApp, hosting: Hosting) -> bool:
    with write(quietly=True):
        row = _still_wanted(app)
        return bool(row and (row.address or slots.take(row, addresses.to_listen_on(hosting))))


def _launch(app: HostedApp, ticket: Card, running: Instance | None, hosting: Hosting) -> Instance:
    """Afresh, or through the restart command of one that is running."""
    _note(app, status=AppStatus.STARTING)
    commit = files.check_out(ticket)
    adapter = adapter_for(hosting, files.project_of(ticket.id))
    if not adapter.start:
        raise AppError(
            "The project does not say how to start its app. Add a target host-start to its Makefile, or run "
            f"`cockpit flow set-hosting {ticket.board_id} --start CMD`. It must listen on $HOST and $PORT."
        )
    if running and not adapter.restart:
        _end(app, running)
        running = None
    taken = HostedApp.objects.filter(status__in=WANTED).values_list("port", flat=True)
    instance = running or Instance.create(ticket, app.starts, addresses.to_listen_on(hosting), set(taken))
    setup = "" if files.is_set_up(ticket, commit) else ticket.board.setup
    last = {"restart": adapter.restart} if running else {"start": adapter.start}
    _note(app, commit=commit, address=instance.facts.address, port=instance.facts.port)
    instance.launch(adapter, commit, app.restarts, {"setup": setup} | last)
    return instance


def _first_page(instance: Instance) -> str:
    """Of whatever address the open command prints, only the path is taken."""
    said = instance.ask(instance.adapter.open) if instance.adapter.open else None
    if said is None:
        return "/"
    try:
        parts = urlsplit(said.output.strip().rpartition("\n")[2][:2000])
    except ValueError:
        parts = None
    if not said.passed or parts is None:
        raise AppError(f"Its open command must print a path, such as /admin/. It said: {said.output[-500:]}")
    page = parts._replace(scheme="", netloc="", path=f"/{parts.path.lstrip('/')}").geturl()
    return quote(page, safe="/?#&=%:@+,;")


def _note(app: HostedApp, **seen: Any) -> None:
    """Unless it has been stopped or restarted since this turn began."""
    changes = {name: value for name, value in seen.items() if getattr(app, name) != value}
    if not changes:
        return
    with write(quietly=True):
        if row := _still_wanted(app):
            update(row, **changes)
            vars(app).update(changes)
            if changes.get("status") == AppStatus.RUNNING:
                record(row.card, DISPATCHER, "app_started", commit=row.commit[:12])
                announce()


def _stop(app: HostedApp, reason: str, status: AppStatus, **unchanged: Any) -> timedelta:
    """The row first, so that no request is sent to a dying app. The next turn ends the processes."""
    with write():
        if row := _still_wanted(app, **unchanged):
            control.stop(row, DISPATCHER, reason, status)
    return _SOON


def _still_wanted(app: HostedApp, **unchanged: Any) -> HostedApp | None:
    same = {"pk": app.pk, "starts": app.starts, "restarts": app.restarts, **unchanged}
    return HostedApp.objects.filter(status__in=WANTED, **same).first()


def _end(app: HostedApp, instance: Instance | None) -> None:
    if instance:
        log = instance.end()
        with write(quietly=True):
            update(app, log=log)
