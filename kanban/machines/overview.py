"""What the workers page and `cockpit flow workers` show."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings

from kanban.dispatch import health
from kanban.durations import format_duration
from kanban.folders import machine_id
from kanban.machines import fleet
from kanban.machines.fleet import State
from kanban.models import Card, Machine, Run, Status


@dataclass(frozen=True)
class Standing:
    worker: Machine
    state: State
    quiet_for: timedelta | None
    runs: list[Run]
    jobs: int
    waiting: int  # Ready cards whose files it has.

    @property
    def free(self) -> int:
        return max(0, self.worker.max_runs - len(self.runs)) if self.state == State.ACTIVE else 0

    @property
    def contact(self) -> str:
        if self.quiet_for is None:
            return "unknown"
        recent = self.quiet_for < 2 * fleet.heartbeat() and not self.is_away
        return "just now" if recent else f"{format_duration(self.quiet_for.total_seconds())} ago"

    @property
    def is_away(self) -> bool:
        return self.state in (State.SILENT, State.STOPPED)

    @property
    def remark(self) -> str:
        if self.is_away:
            return "Its runs wait for it to come back. Reclaim them only if that machine is down." if self.runs else ""
        if self.state == State.DRAINING:
            return "It is finishing its work, and takes no more." if self.runs or self.jobs else "It is safe to stop."
        return "It is ending the runs that were reclaimed from it." if self.worker.reclaimed else self.worker.trouble


def overview() -> list[Standing]:
    """On one machine, that machine."""
    now, runs = fleet.database_time(), defaultdict(list)
    for run in Run.objects.filter(ended_at=None).select_related("card").defer("card__body", "summary"):
        runs[run.machine_id].append(run)
    if not settings.COCKPIT_CLUSTER:
        return [
            Standing(
                machine,
                State.ACTIVE if machine.seen_at and now - machine.seen_at < 3 * health.HEARTBEAT else State.STOPPED,
                now - machine.seen_at if machine.seen_at else None,
                runs[machine.id],
                jobs=0,
                waiting=0,
            )
            for machine in Machine.objects.filter(id=machine_id())
        ]
    tied = Counter(Card.objects.filter(status=Status.READY, files_on__isnull=False).values_list("files_on", flat=True))
    jobs = Counter(Machine.objects.filter(job_turns__isnull=False).values_list("id", flat=True))
    return [
        Standing(
            worker,
            fleet.state_of(worker, now),
            max(now - (worker.last_contact or now), timedelta()),
            runs[worker.id],
            jobs[worker.id],
            tied[worker.id],
        )
        for worker in fleet.workers()
    ]
