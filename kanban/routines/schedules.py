"""When a routine is next due. Its job only wakes it: the routine's own row says whether the time has come."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from django.utils import timezone

from kanban.jobs import enqueue
from kanban.lifecycle.events import update
from kanban.models import Board, Routine
from profiles.people import zone_named

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def checked(text: str) -> str:
    """The five fields of a schedule that will come round, or a ValueError."""
    schedule = _SHORTHANDS.get(text.lower(), " ".join(text.split()))
    advice = "Give minute, hour, day, month and weekday, as in '30 8 * * mon-fri'"
    if len(schedule.split()) != 5:
        raise ValueError(f"{text[:70]!r} does not have five fields. {advice}")
    try:
        next(CronSim(schedule, timezone.now()))
    except CronSimError as error:
        raise ValueError(f"{text[:70]!r} is not a cron schedule: {str(error).lower()}. {advice}") from None
    except StopIteration:
        raise ValueError(f"{text[:70]!r} never comes round. {advice}") from None
    return schedule


def in_words(schedule: str) -> str:
    return CronSim(schedule, timezone.now()).explain()


def next_time(schedule: str, zone: ZoneInfo, after: datetime) -> datetime | None:
    """A time that the clocks skip comes when they jump, and one that they repeat comes only the first time."""
    # In UTC, because two times of one zone compare by their clock faces, which repeat.
    times = (each.astimezone(UTC) for each in CronSim(schedule, after.astimezone(zone)))
    return next((each for each in times if each > after), None)


def advance(routine: Routine) -> None:
    """From now, not from when it was due, so that any downtime is made up for by one firing."""
    zone = zone_named(routine.board.time_zone)
    update(routine, due_at=None if routine.paused else next_time(routine.schedule, zone, timezone.now()))


def arm(routine: Routine) -> None:
    advance(routine)
    if routine.due_at:
        enqueue(
            "routine",
            key=f"{routine.board_id}/{routine.name}",
            due=routine.due_at,
            board=routine.board_id,
            name=routine.name,
        )


def rearm(board: Board) -> None:
    """One that is overdue still fires, and takes its next time from the new zone."""
    for routine in board.routines.filter(due_at__gt=timezone.now()):
        arm(routine)
