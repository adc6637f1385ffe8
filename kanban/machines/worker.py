"""The dispatcher of one machine among several."""

import logging
import socket
import time
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial

from django.conf import settings
from django.db import IntegrityError
from django.db.models import Q, QuerySet

from kanban.actor import DISPATCHER
from kanban.dispatch import health, processes
from kanban.dispatch.dispatcher import MAX_JOBS_AT_ONCE, SWEEP_SECONDS, Dispatcher, in_background
from kanban.dispatch.environment import install_launcher
from kanban.dispatch.strays import marks_of_live_runs
from kanban.dispatch.supervisor import News, Supervisor
from kanban.errors import RefusalError
from kanban.folders import home, machine_id, runs_root
from kanban.jobs import ON_ANY_MACHINE, ON_EVERY_MACHINE, enqueue
from kanban.lifecycle.events import record_general, update
from kanban.machines import fleet, silence
from kanban.machines.placement import slots_on
from kanban.models import Job, Machine, Run
from kanban.models.job import JobTurn
from kanban.models.machine import Cluster
from kanban.prepared import prepared
from kanban.teams.packs import readiness
from kanban.transaction import announce, check_fence, fenced, write
from profiles.models import Profile

logger = logging.getLogger(__name__)

_machine = prepared(lambda machine: Machine.objects.filter(id=machine))
# No row, for a run that a restored database does not know.
_reclaimed_from = prepared(
    lambda machine, run: Run.objects.filter(id=run, machine=machine).values_list("machine__reclaimed", flat=True)
)
_turn = prepared(lambda key, machine: JobTurn.objects.filter(key=key, machine=machine).values_list("key"))


def _next_among(wanted: Q, machine: str) -> QuerySet[Job, tuple[int, str, datetime]]:
    elsewhere = JobTurn.objects.exclude(machine=machine).values("key")
    due = Job.objects.filter(wanted).exclude(key__in=elsewhere).order_by("due_at")
    return due.values_list("id", "key", "due_at")[: MAX_JOBS_AT_ONCE + 1]


def _about_the_disk_of(machine: str) -> Q:
    return Q(machine=machine) | Q(machine=None, card__files_on=machine)


_FOR_ANY = Q(machine=None) & (Q(card__files_on=None) | Q(kind__in=ON_ANY_MACHINE))
_own_jobs = prepared(lambda machine: _next_among(_about_the_disk_of(machine), machine))
_own_and_shared_jobs = prepared(lambda machine: _next_among(_about_the_disk_of(machine) | _FOR_ANY, machine))


@dataclass(frozen=True)
class Offer:
    """What a worker says of itself."""

    version: str
    engines: list[str]
    labels: list[str]
    name: str = ""  # Empty keeps the one that it has, which at first is its host's.


class WorkerDispatcher(Dispatcher):
    def __init__(self, url: str, offer: Offer) -> None:
        """Joins the cluster, or raises `RefusalError`."""
        super().__init__(url)
        self.offer = offer
        # A job may keep its connection throughout, and runs need some too.
        self.max_jobs = min(MAX_JOBS_AT_ONCE, settings.COCKPIT_MAX_CONNECTIONS // 2 - 1)
        self.ending: set[str] = set()
        self.next_call = 0.0
        self.place = (socket.gethostname(), str(home()))
        self.is_replaced = False
        install_launcher()
        self.worker = self.machine = self._join()

    def look(self) -> float:
        return min(super().look(), SWEEP_SECONDS, fleet.heartbeat().total_seconds())

    def stop(self) -> None:
        if self.is_replaced:
            self.stopped = True
            return
        try:
            super().stop()
            with write():
                self.worker.job_turns.all().delete()
        except Exception as error:
            if not health.note_storage_fault(error):
                raise

    def _join(self) -> Machine:
        (host, folder), alive = self.place, marks_of_live_runs(runs_root())
        with write():
            known, now = next(iter(_machine(machine_id())), None), fleet.database_time()
            in_contact = known and known.seen_at and known.last_contact and not fleet.is_silent(known, now)
            if known and in_contact and (known.host, known.data_folder) != (host, folder):
                raise RefusalError(
                    f"The worker {known.name}, in {known.data_folder} on {known.host}, has the same machine-id as "
                    f"{folder}. If this folder is a copy, give this worker an empty one with COCKPIT_HOME. If it was "
                    f"moved, try again in {settings.COCKPIT_MAX_SILENCE} s."
                )
            fields = asdict(self.offer) | {"name": self._name(known), "max_runs": settings.COCKPIT_MAX_RUNS}
            fields |= {"host": host, "data_folder": folder, "seen_at": now, "last_contact": now, "trouble": ""}
            worker, _ = Machine.objects.update_or_create(id=machine_id(), defaults=fields)
            # Runs that began after a backup which has since been restored.
            if strays := alive.keys() - set(worker.runs.filter(id__in=alive).values_list("id", flat=True)):
                update(worker, reclaimed=worker.reclaimed | {str(run_id): alive[run_id] for run_id in strays})
            record_general(None, DISPATCHER, "worker_started", name=worker.name)
            # Those that it had as the only machine.
            Job.objects.filter(kind__in=ON_EVERY_MACHINE, key__endswith=":").delete()
            for kind in ON_EVERY_MACHINE:
                enqueue(kind, on=worker.id)
        return worker

    def _name(self, known: Machine | None) -> str:
        taken = {worker.name for worker in fleet.workers() if worker.id != machine_id()}
        if self.offer.name in taken:
            raise RefusalError(
                f"Another worker is named {self.offer.name}. Choose another --name, or if that one is gone for good, "
                f"run `cockpit flow remove-worker {self.offer.name}`."
            )
        name = self.offer.name or (known.name if known else socket.gethostname().partition(".")[0])
        return f"{name}-{machine_id()[:4]}" if name in taken else name

    def _may_dispatch(self) -> bool:
        """It calls in even when its disk is full, so that it is not taken for dead."""
        has_space = super()._may_dispatch()
        known = next(iter(_machine(machine_id())), None)
        # To a database that was restored while it was cut off, it is stopped or unknown.
        self.worker = self._join() if not known or (known.last_contact and not known.seen_at) else known
        if self._gives_way():
            return False
        if time.monotonic() >= self.next_call or not self.worker.last_contact:
            self._call_in()
        self.machine = self.worker
        for run_id, mark in self.worker.reclaimed.items():
            self._end_reclaimed(run_id, mark)
        return has_space

    def _gives_way(self) -> bool:
        """A copy of its data folder joined while it was silent. Each would adopt the other's runs, and start them."""
        row, was_replaced = self.worker, self.is_replaced
        self.is_replaced = bool(row.last_contact) and (row.host, row.data_folder) != self.place
        if self.is_replaced and not was_replaced:
            logger.error(
                "A copy of this data folder has joined from %s, so this worker ends its runs and takes no work. "
                "Give one of the two an empty folder with COCKPIT_HOME.",
                row.host,
            )
        for supervisor in list(self.supervisors.values()) if self.is_replaced else ():
            supervisor.hear(News("its copy", "", None))
        return self.is_replaced

    def _check_in(self) -> Machine:
        return self.worker

    def _call_in(self) -> None:
        trouble, members = self._trouble(), Profile.objects.filter(readiness.HERMES_MEMBERS)
        needs = {member.name: readiness.need_of(member) for member in members.prefetch_related("variables")}
        unready = {name: need for name, need in needs.items() if need}
        with write(quietly=True):
            (worker,) = _machine(machine_id())
            now = fleet.database_time()
            has_news = (trouble, unready) != (worker.trouble, worker.unready)
            if has_news or not worker.last_contact or fleet.is_silent(worker, now):
                announce()
            if trouble and trouble != worker.trouble:
                logger.warning("This worker takes no new work. %s", trouble)
            if not worker.last_contact:  # It was removed, and its name may have been given away.
                taken = any(other.name == worker.name for other in fleet.workers())
                update(worker, name=f"{worker.name}-{worker.id[:4]}" if taken else worker.name)
                update(worker, host=self.place[0], data_folder=self.place[1])
                for kind in ON_EVERY_MACHINE:
                    enqueue(kind, on=worker.id)
            update(worker, seen_at=now, last_contact=now, trouble=trouble, unready=unready)
            silence.welcome_back(worker)
            # Left by a crash, or by a job that ended while the database was away.
            worker.job_turns.exclude(key__in=list(self.busy_jobs)).delete()
        self.worker, self.next_call = worker, time.monotonic() + fleet.heartbeat().total_seconds()

    def _trouble(self) -> str:
        if (version := Cluster.objects.values_list("version", flat=True).first()) not in (None, self.offer.version):
            return f"It is version {self.offer.version}, and the cockpit is {version}. Upgrade it, and restart it."
        if alert := health.current_alert():
            return alert.text
        # Without the figure, which would differ at each call.
        return self.worker.trouble if (skew := fleet.clock_trouble()) and "clock" in self.worker.trouble else skew

    def _end_reclaimed(self, run_id: str, mark: int) -> None:
        if supervisor := self.supervisors.get(int(run_id)):
            # It may be about to start a process, so it must have left before the last of them is looked for.
            supervisor.hear(News("a founder", "", None))
        elif run_id not in self.ending:
            self.ending.add(run_id)
            in_background(f"reclaimed-{run_id}", partial(_end, run_id, mark), partial(self.ending.discard, run_id))

    def _claim_cards(self, machine: Machine) -> None:
        if fleet.takes_work(machine):
            super()._claim_cards(machine)

    def _may_find_a_card(self, machine: Machine) -> bool:
        """Every worker looks after each commit, so one that would find nothing must not queue for the write lock."""
        return super()._may_find_a_card(machine) and slots_on(machine).has_a_card()

    def _see_through(self, supervisor: Supervisor) -> None:
        run_id = supervisor.run.id

        def still_ours() -> bool:
            is_kept = any(str(run_id) not in taken for taken in _reclaimed_from(machine_id(), run_id))
            return is_kept and not self.is_replaced

        with fenced(still_ours):
            try:
                super()._see_through(supervisor)
            except IntegrityError:
                check_fence()  # Logs are stored without the lock, so they may be first to find that the run has gone.
                raise

    def _next_jobs(self) -> list[tuple[int, str, datetime]]:
        """One that drains still does what no other worker can."""
        if self.worker.trouble:
            return []
        return (_own_jobs if self.worker.draining else _own_and_shared_jobs)(machine_id())

    def _take_job(self, job_id: int, due_at: datetime) -> Job | None:
        with write(quietly=True):
            job = Job.objects.filter(_about_the_disk_of(machine_id()) | _FOR_ANY, id=job_id, due_at=due_at).first()
            if job is None:
                return None
            turn, _ = JobTurn.objects.get_or_create(key=job.key, defaults={"machine": self.worker})
            return job if turn.machine_id == machine_id() else None

    def _run_job(self, job: Job) -> None:
        try:
            with fenced(lambda: bool(_turn(job.key, machine_id()))):
                super()._run_job(job)
        finally:
            with write(quietly=True):
                JobTurn.objects.filter(key=job.key, machine=machine_id()).delete()


def _end(run_id: str, mark: int) -> None:
    processes.end_tree(mark, keeper_pid=lambda: 0, starting=lambda: False, stuck=lambda pid: None)
    with write():
        (worker,) = _machine(machine_id())
        update(worker, reclaimed={key: value for key, value in worker.reclaimed.items() if key != run_id})
