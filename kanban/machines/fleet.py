"""The workers, and how each stands. Contact is timed by the database's clock, as the machines' own may differ."""

from datetime import datetime, timedelta
from enum import StrEnum

from django.conf import settings
from django.db import connection
from django.db.models import Q
from django.utils import timezone

from kanban.dispatch import health
from kanban.errors import NotFoundError
from kanban.models import Machine
from kanban.prepared import prepared

# Cooldowns, schedules and a budget's day go by each machine's own clock, so this is how far off they can be.
MAX_CLOCK_SKEW = timedelta(seconds=15)

workers = prepared(lambda: Machine.objects.filter(last_contact__isnull=False).order_by("name"))


class State(StrEnum):
    ACTIVE = "active"
    DRAINING = "draining"
    UNFIT = "unfit"
    STOPPED = "stopped"
    SILENT = "silent"


def max_silence() -> timedelta:
    return timedelta(seconds=settings.COCKPIT_MAX_SILENCE)


def heartbeat() -> timedelta:
    return min(health.HEARTBEAT, max_silence() / 4)


def database_time() -> datetime:
    if connection.vendor != "postgresql":
        return timezone.now()
    with connection.cursor() as cursor:
        cursor.execute("SELECT clock_timestamp()")
        now: datetime = cursor.fetchone()[0]
    return now


def clock_trouble() -> str:
    """Empty if this machine's clock agrees with the database's. A slow answer is not taken for skew."""
    before, theirs, after = timezone.now(), database_time(), timezone.now()
    if before - MAX_CLOCK_SKEW <= theirs <= after + MAX_CLOCK_SKEW:
        return ""
    seconds, way = round(abs(after - theirs).total_seconds()), "ahead of" if after > theirs else "behind"
    return f"Its clock is {seconds:,} s {way} the database's. Turn on time synchronization (NTP) on both machines."


def is_silent(worker: Machine, now: datetime) -> bool:
    return worker.last_contact is not None and now - worker.last_contact > max_silence()


def state_of(worker: Machine, now: datetime) -> State:
    if worker.seen_at is None:
        return State.STOPPED
    if is_silent(worker, now):
        return State.SILENT
    if worker.draining:
        return State.DRAINING
    return State.UNFIT if worker.trouble or worker.reclaimed else State.ACTIVE


def is_in_touch(worker: Machine, now: datetime) -> bool:
    """It has missed no call."""
    return worker.seen_at is not None and now - worker.seen_at < 2 * heartbeat()


def states() -> list[tuple[str, State, bool]]:
    """Differs whenever a page about the workers would, though no event tells of it."""
    if not settings.COCKPIT_CLUSTER:
        return []
    now = database_time()
    return [(worker.id, state_of(worker, now), is_in_touch(worker, now)) for worker in workers()]


def takes_work(worker: Machine) -> bool:
    """As the worker itself sees it, which knows that it is running."""
    return not (worker.draining or worker.trouble or worker.reclaimed)


def find_worker(name: str) -> Machine:
    if worker := Machine.objects.filter(Q(name=name) | Q(id=name), last_contact__isnull=False).first():
        return worker
    raise NotFoundError(f"There is no worker {name}. `cockpit flow workers` lists them.")
