"""Looks at the database, and starts a thread for each run and each job that needs one."""

import logging
import socket
import threading
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection
from django.utils import timezone

from kanban.dispatch import health, planning
from kanban.dispatch.claim import claim_next
from kanban.dispatch.environment import install_launcher
from kanban.dispatch.planners import supervisor_for
from kanban.dispatch.supervisor import News, Supervisor
from kanban.folders import machine_id
from kanban.jobs import ON_EVERY_MACHINE, enqueue
from kanban.jobs.runner import run_job
from kanban.lifecycle.events import update
from kanban.models import Card, Job, Machine, Run, Status
from kanban.prepared import prepared
from kanban.transaction import TakenAwayError, committed, write

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 2.0
MAX_JOBS_AT_ONCE = 8
_REST_AFTER_FAULT_SECONDS = 5.0


_news = prepared(
    lambda machine: Run.objects.filter(ended_at=None, machine=machine).values_list(
        "id", "stopped_by", "result_by", "heartbeat_at"
    )
)
_any_ready = prepared(lambda: Card.objects.filter(status=Status.READY).values_list("status")[:1])
_next_jobs = prepared(lambda: Job.objects.order_by("due_at").values_list("id", "key", "due_at")[: MAX_JOBS_AT_ONCE + 1])


class Dispatcher:
    """`look` and `stop` must be called from one thread."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.machine: Machine | None = None
        self.supervisors: dict[int, Supervisor] = {}
        self.busy_jobs: set[str] = set()
        self.live: dict[int, News] = {}
        self.max_jobs = MAX_JOBS_AT_ONCE
        self.stopped = False
        self.plans_wait = False
        self.next_sweep = 0.0

    def look(self) -> float:
        """Returns the seconds until it should look again, if nothing happens sooner."""
        try:
            self._pass_on_news()
            if not self.stopped and self._may_dispatch():
                machine = self._check_in()
                self._adopt_runs(machine)
                # A plan that already waited goes first, or a long queue of cards would never leave it a slot.
                self._claim_plans(machine)
                self._claim_cards(machine)
                self._notice_plans(machine)
                return self._start_jobs()
        except Exception as error:
            if not health.note_storage_fault(error):
                logger.exception("The dispatcher could not look at the board. It will try again.")
            connection.close_if_unusable_or_obsolete()
        return SWEEP_SECONDS

    def stop(self) -> None:
        """Live runs go on under their keepers, and the next dispatcher adopts them."""
        self.stopped = True
        if self.machine and not health.current_alert():
            with write(quietly=True):
                update(self.machine, seen_at=None)

    def _may_dispatch(self) -> bool:
        return health.may_dispatch()

    def _check_in(self) -> Machine:
        now = timezone.now()
        if self.machine is None:
            install_launcher()
            with write():
                fields = {"name": socket.gethostname(), "max_runs": settings.COCKPIT_MAX_RUNS, "seen_at": now}
                machine, _ = Machine.objects.update_or_create(id=machine_id(), defaults=fields)
                for kind in ON_EVERY_MACHINE:
                    enqueue(kind)
            self.machine = machine
        elif abs(now - (self.machine.seen_at or now)) > health.HEARTBEAT:
            with write(quietly=True):
                update(self.machine, seen_at=now)
        return self.machine

    def _pass_on_news(self) -> None:
        self.live = {row[0]: News(*row[1:]) for row in _news(machine_id())}
        for run_id, news in self.live.items():
            if supervisor := self.supervisors.get(run_id):
                supervisor.hear(news)

    def _adopt_runs(self, machine: Machine) -> None:
        for run_id in self.live.keys() - set(self.supervisors):
            # Read again: its supervisor may have settled it and left since the list was made.
            if run := machine.runs.filter(id=run_id, ended_at=None).select_related("card__board").first():
                self._supervise(run)

    def _claim_cards(self, machine: Machine) -> None:
        for _ in range(machine.max_runs - len(self.live)):
            if not self._may_find_a_card(machine) or not (run := claim_next(machine)):
                return
            self._supervise(run)

    def _may_find_a_card(self, machine: Machine) -> bool:
        return bool(_any_ready())

    def _notice_plans(self, machine: Machine) -> None:
        """After the claims, so that no card waits for these queries."""
        if time.monotonic() >= self.next_sweep:
            self.next_sweep = time.monotonic() + SWEEP_SECONDS
            planning.queue_automatic_plans()
        known, self.plans_wait = self.plans_wait, planning.any_queued()
        if not known:
            self._claim_plans(machine)

    def _claim_plans(self, machine: Machine) -> None:
        while self.plans_wait and len(self.live) < machine.max_runs and (run := planning.claim_planning(machine)):
            self._supervise(run)

    def _supervise(self, run: Run) -> None:
        supervisor = self.supervisors[run.id] = supervisor_for(run)(run, self.url)
        in_background(f"run-{run.id}", partial(self._see_through, supervisor), partial(self.supervisors.pop, run.id))

    def _see_through(self, supervisor: Supervisor) -> None:
        try:
            supervisor.supervise()
        except Exception as error:
            if isinstance(error, DatabaseError | InterfaceError | TakenAwayError) or health.note_storage_fault(error):
                raise
            run = supervisor.run
            logger.exception("Run %s of %s met a fault in the dispatcher.", run.id, run.card_id)
            supervisor.give_up(error)

    def _start_jobs(self) -> float:
        now = timezone.now()
        for job_id, key, due_at in self._next_jobs():
            if due_at > now:
                return min(SWEEP_SECONDS, float((due_at - now).total_seconds()))
            has_room = key not in self.busy_jobs and len(self.busy_jobs) < self.max_jobs
            if has_room and (job := self._take_job(job_id, due_at)):
                self.busy_jobs.add(key)
                in_background(key, partial(self._run_job, job), partial(self._job_ended, key))
        return SWEEP_SECONDS

    def _next_jobs(self) -> list[tuple[int, str, datetime]]:
        return _next_jobs()

    def _take_job(self, job_id: int, due_at: datetime) -> Job | None:
        return Job.objects.filter(id=job_id, due_at=due_at).first()

    def _run_job(self, job: Job) -> None:
        run_job(job)

    def _job_ended(self, key: str) -> None:
        self.busy_jobs.discard(key)
        committed.send(sender=None)


def in_background(name: str, work: Callable[[], None], then: Callable[[], object]) -> None:
    """Work that fails is still in the database, so a later look starts it again."""

    def guarded() -> None:
        try:
            work()
        except TakenAwayError:
            logger.warning("%s was taken from this worker, and its late changes are refused.", name)
        except Exception as error:
            if not health.note_storage_fault(error):
                logger.exception("%s failed, and will be taken up again.", name)
            connection.close()
            time.sleep(_REST_AFTER_FAULT_SECONDS)
        finally:
            connection.close()
            then()

    threading.Thread(target=guarded, name=name, daemon=True).start()
