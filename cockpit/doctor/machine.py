"""The data folder, the database, the dispatcher and its jobs."""

import os
import shlex
import shutil
from collections.abc import Iterator

from django.db import DatabaseError, connection
from django.utils import timezone

from cockpit import client
from cockpit.care.database import is_sound
from cockpit.doctor.findings import Finding, fault, ok, some, warning
from kanban import palace
from kanban.dispatch import health
from kanban.folders import home, machine_id
from kanban.models import Board, Card, Installation, Job, Machine, Status

_COMFORTABLE_BYTES = 1 << 30
_FAILURES_OF_A_FAULT = 3

DAMAGED = fault("The database is damaged.", "Stop the server, and run `cockpit restore FILE` with your newest backup.")


def disk() -> Iterator[Finding]:
    free, files, folder = shutil.disk_usage(home()).free, os.statvfs(home()), shlex.quote(str(home()))
    room = f"{free >> 20:,} MB is free on the disk of {home()}."
    fix = "Make room there. `cockpit flow gc` deletes archived cards' folders and old logs."
    if free < health.MIN_FREE_BYTES:
        yield fault(f"Dispatch has stopped: only {room}", fix)
    elif files.f_files and files.f_favail < 1000:
        yield fault(f"The disk of {home()} has room for only {files.f_favail} more files.", fix)
    else:
        yield warning(f"Only {room}", fix) if free < _COMFORTABLE_BYTES else ok(room)
    if not os.access(home(), os.W_OK):
        yield fault(f"{home()} cannot be written to.", "Run the cockpit as the user who owns it.")
    elif home().stat().st_mode & 0o077:
        yield warning(f"Other users can open {home()}, which holds keys.", f"Run `chmod 700 {folder}`.")


def database() -> Iterator[Finding]:
    try:
        sound = is_sound()
    except DatabaseError:
        sound = False
    if not sound:
        yield DAMAGED
    elif connection.vendor == "sqlite":
        yield ok(f"SQLite passes its integrity check. Cards: {Card.objects.count():,}.")
    else:
        yield ok(f"PostgreSQL answers. Cards: {Card.objects.count():,}.")


def dispatcher() -> Iterator[Finding]:
    recently = timezone.now() - 3 * health.HEARTBEAT
    alive = Machine.objects.filter(seen_at__gte=recently)
    if not client.server_holds_lock():
        alive = alive.exclude(id=machine_id())  # It was killed a moment ago.
    if names := list(alive.values_list("name", flat=True)):
        yield ok(f"It is running on {', '.join(names)}.")
    else:
        fix = "Restart the server, without --no-dispatch." if client.server_holds_lock() else "Run `cockpit serve`."
        if waiting := Card.objects.filter(status__in=(Status.READY, Status.RUNNING)).count():
            yield fault(f"No dispatcher is running. Cards that wait for one: {waiting:,}.", fix)
        else:
            yield warning("No dispatcher is running, so no card will start.", fix)
    away = Machine.objects.filter(runs__isnull=False, runs__ended_at=None).exclude(id__in=alive.values("id"))
    for machine in away.exclude(id=machine_id()).distinct():
        fix = f"Start the cockpit there. If that machine is down, run `cockpit flow reclaim-worker {machine.name}`."
        yield fault(f"The machine {machine.name} has live runs, and has stopped checking in.", fix)
    if Installation.objects.filter(paused=True).exists():
        yield warning("Everything is paused.", "Run `cockpit flow resume`.")
    paused = Board.objects.filter(paused=True).values_list("slug", flat=True)
    yield from some(
        warning(f"Board {slug} is paused.", f"Run `cockpit flow resume --board {slug}`.") for slug in paused
    )


def jobs() -> Iterator[Finding]:
    return some(map(_failing, Job.objects.filter(failures__gt=0).order_by("-failures").defer("payload")[:20]))


def _failing(job: Job) -> Finding:
    times = "once" if job.failures == 1 else f"{job.failures} times"
    text = f"The job {job.kind}{f' of {job.card_id}' if job.card_id else ''} has failed {times}: {job.error}"
    fix = "Mend that cause, and it is tried again within an hour. The server's log has the details."
    if job.kind == palace.JOB:
        fix = f"Mend that, then run `cockpit flow mempalace {job.card_id}`. With --cancel it stops trying."
    return fault(text, fix) if job.failures >= _FAILURES_OF_A_FAULT else warning(text, fix)
