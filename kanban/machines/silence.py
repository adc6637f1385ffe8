"""A worker that has gone quiet. Nobody can tell a dead machine from one that is cut off, so a founder decides."""

import time

from django.conf import settings
from django.db.models import Q, QuerySet

from kanban.actor import DISPATCHER, Actor
from kanban.conversations import turns
from kanban.dispatch.settle import settle
from kanban.errors import RefusalError
from kanban.lifecycle import wormholes
from kanban.lifecycle.events import record_general, update
from kanban.lifecycle.moves import FRESH_ATTEMPTS, queue
from kanban.machines import fleet
from kanban.models import Card, Machine, Question, Run, Status
from kanban.models.job import JobTurn
from kanban.storage import pins
from kanban.transaction import write

RECLAIM = "Reclaim it: that machine is down"
WAIT = "Keep waiting"
_SUBJECT = "silent:"


class Lookout:
    """Every process of a cluster has one, so that the last worker's silence is noticed too."""

    def __init__(self) -> None:
        self.since = self.last = time.monotonic()

    def look(self) -> None:
        now, previous = fleet.database_time(), self.last
        self.last, patience = time.monotonic(), fleet.max_silence().total_seconds()
        if self.last - previous > patience / 2:
            # The database may have been away, and then every worker seems silent until it has had time to call.
            self.since = self.last
        if self.last - self.since < patience / 2:
            return
        for worker in fleet.workers():
            if fleet.is_silent(worker, now) and (worker.job_turns.exists() or _unasked(worker) or _replies(worker)):
                with write():
                    worker.refresh_from_db()
                    if fleet.is_silent(worker, now):
                        _raise_the_alarm(worker)


def _raise_the_alarm(worker: Machine) -> None:
    # A job is safe to repeat, so it needs nobody's word to go on elsewhere.
    worker.job_turns.all().delete()
    # So is a chat's reply, which only reads. It has no card to ask on, and would hold up its chat.
    for reply in _replies(worker):
        _take(reply, None, DISPATCHER)
        if not reply.stopped_by:
            turns.owe_again(reply)
    for run in _unasked(worker):
        assert run.card is not None
        kept = " It has given its result, which counts if the worker comes back, and is set aside by a reclaim."
        text = (
            f"The worker {worker.name} is silent, and may still be running this card.{kept * bool(run.result)} "
            "The card goes on by itself when the worker is back. Reclaim it only if you know that the machine is "
            "down: it then starts again elsewhere, without the files that are on that machine."
        )
        details = {"kind": Question.Kind.FAULT, "subject": _subject(run, worker), "choices": [RECLAIM, WAIT]}
        wormholes.ask(run.card, DISPATCHER, text, blocking=False, **details)
        # Asked already in these words, which happens if the worker called in between without closing the question.
        Question.objects.filter(wormhole__card=run.card, wormhole__closed_at=None, text=text).update(**details)


def _replies(worker: Machine) -> list[Run]:
    return list(worker.runs.filter(ended_at=None, card=None))


def _unasked(worker: Machine) -> list[Run]:
    """Founders are asked once for each run and each silence."""
    live = worker.runs.filter(ended_at=None, card__isnull=False).exclude(card__status=Status.ARCHIVED)
    return [
        run
        for run in live.select_related("card")
        if not Question.objects.filter(wormhole__card=run.card_id, subject=_subject(run, worker)).exists()
    ]


def _subject(run: Run, worker: Machine) -> str:
    assert worker.last_contact is not None
    return f"{_SUBJECT}{worker.id}:{run.id}:{worker.last_contact.timestamp():.0f}"


def _open_questions(prefix: str) -> QuerySet[Question]:
    return Question.objects.filter(wormhole__closed_at=None, subject__startswith=f"{_SUBJECT}{prefix}:")


def welcome_back(worker: Machine) -> None:
    wormholes.withdraw(_open_questions(worker.id), DISPATCHER, f"The worker {worker.name} is back.")


def answer(card: Card, actor: Actor, note: str) -> None:
    """Before a wormhole closes. Of its choices only one does anything."""
    run = card.live_run if note.strip() == RECLAIM else None
    if run and _open_questions(f"{run.machine_id}:{run.id}").exists():
        _take(run, card, actor)


def reclaim_if_silent(card: Card, actor: Actor) -> None:
    """For a card that a founder has just queued afresh: a silent worker would never confirm that its run is dead."""
    run = card.live_run if settings.COCKPIT_CLUSTER else None
    if run and (asked := _open_questions(f"{run.machine_id}:{run.id}")).exists():
        _take(run, card, actor)
        wormholes.withdraw(asked, actor, RECLAIM)


def reclaim_all(worker: Machine, actor: Actor) -> int:
    live = list(worker.runs.filter(ended_at=None))
    if fleet.state_of(worker, fleet.database_time()) not in (fleet.State.SILENT, fleet.State.STOPPED):
        raise RefusalError(
            f"{worker.name} is still in contact, and looks after its own runs. `cockpit flow reclaim ID` restarts "
            f"one. To retire it, run `cockpit flow drain {worker.name}`, and stop it once it has no runs."
        )
    for run in live:
        # Read now, as taking one run may have moved another's card.
        _take(run, Card.objects.filter(id=run.card_id).first(), actor)
    wormholes.withdraw(_open_questions(worker.id), actor, RECLAIM)
    JobTurn.objects.filter(machine=worker).delete()
    if live:
        record_general(None, actor, "worker_reclaimed", name=worker.name, runs=len(live))
    return len(live)


def _take(run: Run, card: Card | None, actor: Actor) -> None:
    """Ends the run on the founder's word that its processes are dead."""
    worker = Machine.objects.get(id=run.machine_id)
    update(worker, reclaimed=worker.reclaimed | {str(run.id): run.mark})
    if card and card.status == Status.RUNNING:
        queue(card, actor, "reclaimed", says={"reason": f"the worker {worker.name} is silent"}, **FRESH_ATTEMPTS)
    Run.objects.filter(id=run.id, stopped_by="").update(stopped_by=actor.name)
    settle(run.id)
    if card:
        work = card.reworks_id or card.id
        pins.release(Card.objects.filter(Q(id=work) | Q(reworks=work), files_on=worker))


def forget(worker: Machine, actor: Actor) -> int:
    """Returns how many unarchived cards had files there. Its row stays, for its runs' history."""
    tied = Card.objects.filter(files_on=worker)
    count = tied.exclude(status=Status.ARCHIVED).count()
    pins.release(tied)
    worker.jobs.all().delete()
    update(worker, last_contact=None, seen_at=None, draining=False)
    record_general(None, actor, "worker_removed", name=worker.name)
    return count
