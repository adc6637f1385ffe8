"""The workers of an installation that has several machines, and which of them may run a card."""

from typing import Annotated

from django.conf import settings

from kanban.actor import Actor
from kanban.errors import RefusalError, UsageError
from kanban.flow.command import CardCommand, Command, Reply, standing
from kanban.flow.fields import Arg, FilledLine, Names
from kanban.lifecycle.events import record, record_general, update
from kanban.machines import fleet, silence
from kanban.machines.overview import Standing, overview
from kanban.models import Card, Machine
from kanban.models.card import UNFINISHED
from kanban.models.machine import CardLabel
from kanban.queries.documents import Document, epoch
from kanban.queries.texts import table


class ListWorkers(Command):
    """List the workers, with their load, runs and last contact."""

    verb = "workers"
    writes = False

    def run(self, actor: Actor) -> Reply:
        workers = overview()
        rows = [
            (
                each.worker.name,
                each.state,
                f"{len(each.runs)}/{each.worker.max_runs}",
                each.contact,
                ",".join(each.worker.engines),
                ",".join(each.worker.labels),
                " ".join(str(run.card_id or run.conversation_id) for run in each.runs),
            )
            for each in workers
        ]
        listing = table(("NAME", "STATE", "LOAD", "CONTACT", "ENGINES", "LABELS", "CARDS"), rows)
        remarks = [f"{each.worker.name}: {each.remark}" for each in workers if each.remark]
        none = f"There is no worker. `cockpit {'worker' if settings.COCKPIT_CLUSTER else 'serve'}` starts one."
        return Reply("\n".join([listing, *remarks]) if workers else none, [_document(each) for each in workers])


class WorkerCommand(Command):
    name: Annotated[FilledLine, Arg("The worker.", "worker", "NAME", positional=True)]

    def run(self, actor: Actor) -> Reply:
        if not settings.COCKPIT_CLUSTER:
            raise RefusalError("This cockpit is one machine, with no workers. `cockpit flow pause` stops new runs.")
        worker = fleet.find_worker(self.name)
        return Reply(self.apply(worker, actor), {"name": worker.name, "draining": worker.draining})

    def apply(self, worker: Machine, actor: Actor) -> str:
        raise NotImplementedError


class Drain(WorkerCommand):
    """Give a worker no new runs, as before an upgrade. Its live runs finish, and it stays drained across restarts."""

    verb = "drain"

    def apply(self, worker: Machine, actor: Actor) -> str:
        if not worker.draining:
            update(worker, draining=True)
            record_general(None, actor, "worker_drained", name=worker.name)
        return f"{worker.name} takes no new runs. Live runs left: {worker.runs.filter(ended_at=None).count()}."


class Undrain(WorkerCommand):
    """Let a drained worker take cards again."""

    verb = "undrain"

    def apply(self, worker: Machine, actor: Actor) -> str:
        if worker.draining:
            update(worker, draining=False)
            record_general(None, actor, "worker_undrained", name=worker.name)
        return f"{worker.name} may take cards again."


class ReclaimWorker(WorkerCommand):
    """Take all of its runs from a silent or stopped worker. Do this only if you know that its machine is down.

    Their cards start again elsewhere, without the files on that machine. If the worker comes back, its late changes
    are refused, and it ends what is left of those runs.
    """

    verb = "reclaim-worker"

    def apply(self, worker: Machine, actor: Actor) -> str:
        return f"Runs taken from {worker.name}: {silence.reclaim_all(worker, actor)}."


class RemoveWorker(WorkerCommand):
    """Forget a worker that is gone for good. Its runs are reclaimed, and no card waits for its files any more.

    The history of its runs is kept. If it is ever started again, it joins again.
    """

    verb = "remove-worker"

    def apply(self, worker: Machine, actor: Actor) -> str:
        runs, cards = silence.reclaim_all(worker, actor), silence.forget(worker, actor)
        return f"Removed {worker.name}. Runs reclaimed: {runs}. Cards that go on without its files: {cards}."


class Place(CardCommand):
    """Set the labels that a worker must have to run a card, beyond those of its profile. A live run goes on."""

    verb = "place"
    statuses = UNFINISHED

    labels: Annotated[Names, Arg("A label that its worker must have.", "label", "NAME")] = []
    anywhere: Annotated[bool, Arg("Remove all of its labels.")] = False

    def apply(self, card: Card, actor: Actor) -> Reply:
        if bool(self.labels) == self.anywhere:
            raise UsageError("Give --label NAME, once for each, or else --anywhere.")
        labels = sorted(set(self.labels))
        card.labels.all().delete()
        CardLabel.objects.bulk_create(CardLabel(card=card, name=name) for name in labels)
        record(card, actor, "edited", fields=["labels"], labels=labels, previous_tenant=card.tenant_id)
        remark = f"Its worker must have: {', '.join(labels)}." if labels else "It has no labels of its own."
        return standing(card, remark, labels=labels)


def _document(each: Standing) -> Document:
    worker = each.worker
    return {
        **{field: getattr(worker, field) for field in ("id", "name", "host", "version", "engines", "labels")},
        "state": each.state.value,
        "draining": worker.draining,
        "last_contact": epoch(each.last_contact),
        "max_runs": worker.max_runs,
        "runs": [{"run_id": run.id, "task_id": run.card_id, "profile": run.profile} for run in each.runs],
        "jobs": each.jobs,
        "cards_waiting": each.waiting,
        "remark": each.remark or None,
    }
