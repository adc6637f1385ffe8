"""What the workers page and `cockpit flow workers` show."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings

from kanban.durations import format_duration
from kanban.folders import machine_id
from kanban.machines import fleet
from kanban.machines.fleet import State
from kanban.models import Card, Machine, Run, Status


@dataclass(frozen=True)
class Standing:
    worker: Machine
    now: datetime
    runs: list[Run]
    jobs: int = 0
    waiting: int = 0  # Ready cards whose files it has.

    @property
    def state(self) -> State:
        if settings.COCKPIT_CLUSTER:
            return fleet.state_of(self.worker, self.now)
        return State.ACTIVE if self.in_touch else State.STOPPED

    @property
    def in_touch(self) -> bool:
        return fleet.is_in_touch(self.worker, self.now)

    @property
    def last_contact(self) -> datetime | None:
        return self.worker.seen_at or self.worker.last_contact

    @property
    def free(self) -> int:
        return max(0, self.worker.max_runs - len(self.runs)) if self.state == State.ACTIVE else 0

    @property
    def contact(self) -> str:
        if self.in_touch or self.last_contact is None:
            return "just now" if self.in_touch else "unknown"
        return f"{format_duration((self.now - self.last_contact).total_seconds())} ago"

    @property
    def is_away(self) -> bool:
        return self.state in (State.SILENT, State.STOPPED)

    @property
    def remark(self) -> str:
        if self.is_away:
            advice = " Reclaim them only if that machine is down." * settings.COCKPIT_CLUSTER
            return f"Its runs wait for it to come back.{advice}" if self.runs else ""
        if self.state == State.DRAINING:
            return "It is finishing its work, and takes no more." if self.runs or self.jobs else "It is safe to stop."
        return "It is ending the runs that were reclaimed from it." if self.worker.reclaimed else self.worker.trouble


def overview() -> list[Standing]:
    """On one machine, that machine."""
    now, runs = fleet.database_time(), defaultdict(list)
    for run in Run.objects.filter(ended_at=None).select_related("card").defer("card__body", "summary"):
        runs[run.machine_id].append(run)
    if not settings.COCKPIT_CLUSTER:
        return [Standing(machine, now, runs[machine.id]) for machine in Machine.objects.filter(id=machine_id())]
    tied = Counter(Card.objects.filter(status=Status.READY, files_on__isnull=False).values_list("files_on", flat=True))
    jobs = Counter(Machine.objects.filter(job_turns__isnull=False).values_list("id", flat=True))
    return [Standing(worker, now, runs[worker.id], jobs[worker.id], tied[worker.id]) for worker in fleet.workers()]
