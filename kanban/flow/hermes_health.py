"""What holds a board's work up, as Hermes's `diagnostics` and `dispatch` report it."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Literal, get_args

from django.db.models import Q
from django.utils import timezone

from kanban.actor import Actor
from kanban.dispatch import health
from kanban.errors import RefusalError
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, BoardSlug, CardId
from kanban.machines.placement import slots_anywhere
from kanban.models import Card, Question, Status
from kanban.models.card import UNARCHIVED
from kanban.queries.documents import Document, epoch
from kanban.queries.lookup import find_board, find_card
from kanban.queries.waiting import Wait, waits
from kanban.transaction import committed
from kanban.workspaces.location import location

Severity = Literal["warning", "error", "critical"]

_LONG_BLOCKED = timedelta(hours=24)
_LONG_READY = timedelta(minutes=30)
_BATCH = 500


class Diagnostics(Command):
    """List the cards that are stuck, each with the cause and the way forward."""

    group = "kanban"
    verb = "diagnostics"
    writes = False

    board: BoardSlug = None
    severity: Annotated[Severity, Arg("Only those that are at least this grave.")] = "warning"
    task: Annotated[CardId | None, Arg("Only this card.", metavar="ID", picks="card")] = None

    def run(self, actor: Actor) -> Reply:
        cards = [find_card(self.task, actor)] if self.task else self._suspects(actor)
        grave = get_args(Severity)[get_args(Severity).index(self.severity) :]
        listed, lines = [], []
        for start in range(0, len(cards), _BATCH):
            waiting = waits(batch := cards[start : start + _BATCH])
            questions = Question.objects.filter(wormhole__card__in=batch, wormhole__closed_at=None)
            asked = {each.wormhole.card_id: each for each in questions.select_related("wormhole").order_by("id")}
            for card in batch:
                faults = _faults(card, waiting.get(card.id), asked.get(card.id))
                if found := [fault for fault in faults if fault["severity"] in grave]:
                    facts = {"title": card.title, "status": card.status, "assignee": card.assignee_id}
                    listed.append({"task_id": card.id, **facts, "diagnostics": found})
                    lines += [f"{card.id}  {card.status}  {card.title}", *map(_in_words, found)]
        return Reply("\n".join(lines) or "Nothing is stuck.", listed)

    def _suspects(self, actor: Actor) -> list[Card]:
        waiting = Q(status__in=(Status.READY, Status.TODO, Status.BLOCKED))
        asking = Q(id__in=Question.objects.filter(wormhole__closed_at=None).values("wormhole__card"))
        cards = find_board(self.board, actor).cards.filter(waiting | asking, status__in=UNARCHIVED)
        return list(cards.defer("body").order_by("created_at"))


def _faults(card: Card, wait: Wait | None, question: Question | None) -> Iterator[Document]:
    age, answer = timezone.now() - card.moved_at, f"cockpit flow collapse {card.id}"
    if question and question.kind == Question.Kind.GAVE_UP:
        yield _fault(card, "repeated_failures", "error", "It gave up", question.text, answer)
    elif question:
        yield _fault(card, "needs_answer", "warning", "Its wormhole is open", question.text, answer)
    elif card.status == Status.BLOCKED and age > _LONG_BLOCKED:
        unblock = f"cockpit kanban unblock {card.id}"
        yield _fault(card, "stuck_in_blocked", "warning", "It has been blocked for over a day", card.reason, unblock)
    elif wait and wait.endless:
        why = f"cockpit flow why {card.id}"
        yield _fault(card, f"stranded_in_{card.status}", "error", "It can never start", wait.reason, why)
    elif wait and card.status == Status.READY and age > _LONG_READY:
        yield _fault(card, "stranded_in_ready", "warning", "It has not started", wait.reason, "cockpit kanban dispatch")


def _fault(card: Card, kind: str, severity: Severity, title: str, detail: str, command: str) -> Document:
    return {
        "kind": kind,
        "severity": severity,
        "title": title,
        "detail": detail,
        "actions": [{"kind": "cli_hint", "label": command, "payload": {"command": command}, "suggested": True}],
        "first_seen_at": epoch(card.moved_at),
        "last_seen_at": epoch(timezone.now()),
        "count": 1,
        "run_id": None,
        "data": {},
    }


def _in_words(fault: Document) -> str:
    detail = " ".join(fault["detail"].split())[:400]
    return f"  {fault['severity']}: {fault['title']}. {detail}\n  Next: {fault['actions'][0]['label']}"


class Dispatch(Command):
    """Wake the dispatcher, and say which ready cards are free to start and why the others wait.

    The dispatcher of `cockpit serve` starts cards by itself, so no script has to call this.
    """

    group = "kanban"
    verb = "dispatch"
    writes = False

    board: BoardSlug = None
    dry_run: Annotated[bool, Arg("Only say it. This works with no dispatcher too.")] = False

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor)
        if not self.dry_run and (trouble := health.trouble()):
            raise RefusalError(trouble)
        ready = list(board.cards.filter(status=Status.READY).order_by("-priority", "created_at")[:_BATCH])
        holds = slots_anywhere().explain(card.id for card in ready)
        free = [card for card in ready if card.id not in holds]
        if not self.dry_run:
            committed.send(sender=None)
        document = {
            **dict.fromkeys(("reclaimed", "promoted"), 0),
            **{name: [] for name in _SETTLED_AS_THEY_HAPPEN},
            "spawned": [{"task_id": c.id, "assignee": c.assignee_id, "workspace": str(location(c))} for c in free],
            "skipped_unassigned": list(
                board.cards.filter(status=Status.TRIAGE, assignee=None).values_list("id", flat=True)
            ),
            "waiting": [{"task_id": card_id, "reason": hold.reason} for card_id, hold in holds.items()],
        }
        lines = [f"{card.id}  {card.assignee_id}  is free to start" for card in free]
        lines += [f"{card.id}  {card.assignee_id}  {holds[card.id].reason}" for card in ready if card.id in holds]
        return Reply("\n".join(lines) or "No card is ready.", document)


# Hermes counts these for each pass. There are no passes here, so a script finds them empty.
_SETTLED_AS_THEY_HAPPEN = (
    *("crashed", "timed_out", "stale", "auto_blocked"),
    *("skipped_nonspawnable", "skipped_per_profile_capped", "auto_assigned_default"),
)
