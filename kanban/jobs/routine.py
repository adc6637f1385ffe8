"""Fires a routine. Firing and moving its time on are one transaction, so a crash can neither lose nor repeat it."""

from datetime import timedelta

from django.utils import timezone

from kanban.models import Job, Routine
from kanban.routines import firing, schedules
from kanban.transaction import write


def run(job: Job) -> timedelta | None:
    with write():
        routine = Routine.objects.filter(board=job.payload["board"], name=job.payload["name"]).first()
        if routine is None or routine.due_at is None:
            return None
        if routine.due_at <= timezone.now():
            firing.fire(routine)
            schedules.advance(routine)
        return routine.due_at - timezone.now() if routine.due_at else None
