"""Opening and closing the questions that need a person."""

from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from kanban.actor import Actor
from kanban.lifecycle.events import record, update
from kanban.lifecycle.moves import give_back, move, queue
from kanban.models import Allowance, Card, Lane, Question, Run, Status, Wormhole

BLOCKABLE = frozenset({Status.TODO, Status.READY, Status.RUNNING, Status.WITH_HUMAN})


def ask(card: Card, actor: Actor, text: str, *, blocking: bool = True, **details: Any) -> Wormhole:
    """Opens the card's wormhole, or joins the one that is open. `details` are further fields of the question."""
    wormhole = card.open_wormhole or Wormhole.objects.create(card=card, blocking=blocking)
    if blocking and not wormhole.blocking:
        update(wormhole, blocking=True)
    if not wormhole.questions.filter(text=text).exists():
        Question.objects.create(wormhole=wormhole, text=text, asked_by=actor.name, **details)
        record(card, actor, "wormhole_opened", question=text, blocking=blocking)
    return wormhole


def ask_and_block(
    card: Card, actor: Actor, text: str, *, event: str = "blocked", run: Run | None = None, **details: Any
) -> None:
    wormhole = ask(card, actor, text, **details)
    if card.status in BLOCKABLE:
        block_on(wormhole, card, actor, text, event=event, run=run)
    elif card.status == Status.REVIEW:
        # Its verdict would move the card. It runs again after the answer.
        for review_card in card.review_cards.filter(status=Status.RUNNING):
            queue(review_card, actor, "reclaimed", says={"reason": f"{card.id} has an open wormhole"})


def block_on(
    wormhole: Wormhole,
    card: Card,
    actor: Actor,
    reason: str,
    *,
    event: str = "blocked",
    run: Run | None = None,
    block_kind: str = "needs_input",
) -> None:
    move(card, Status.BLOCKED, actor, event, run=run, says={"reason": reason}, reason=reason, block_kind=block_kind)
    update(wormhole, made_block=True)


def block(card: Card, actor: Actor, reason: str, block_kind: str = "", *, run: Run | None = None) -> None:
    """Lane `h` has no buttons, so a card that is blocked there gets a wormhole as its way out."""
    if card.lane == Lane.HANDED_OUT:
        block_on(ask(card, actor, reason), card, actor, reason, run=run, block_kind=block_kind)
    else:
        says = {"reason": reason, "kind": block_kind or None}
        move(card, Status.BLOCKED, actor, "blocked", run=run, says=says, reason=reason, block_kind=block_kind)


def close(card: Card, actor: Actor, note: str = "", *, grant: bool = True) -> Wormhole | None:
    """Closing a limit's wormhole grants the allowance that its question stated."""
    wormhole = card.open_wormhole
    if wormhole is None:
        return None
    update(wormhole, closed_at=timezone.now(), closed_by=actor.name, note=note)
    for question in wormhole.questions.exclude(allowance="") if grant else []:
        Allowance.objects.update_or_create(key=question.allowance, defaults={"ceiling": question.ceiling})
    record(card, actor, "collapsed", note=note)
    return wormhole


def withdraw(questions: QuerySet[Question], actor: Actor, note: str) -> None:
    """Takes back those of the questions that are open, as they need no answer now. A card's others still do."""
    for question in questions.filter(wormhole__closed_at=None).select_related("wormhole"):
        wormhole = question.wormhole
        card = wormhole.card  # Read now, as withdrawing the one before may have moved it.
        if other := wormhole.questions.exclude(id=question.id).last():
            question.delete()
            if wormhole.made_block and card.reason == question.text:
                update(card, reason=other.text)
            record(card, actor, "question_withdrawn", note=note)
            continue
        close(card, actor, note, grant=False)
        if wormhole.made_block:
            # No founder has looked at it, so its failed attempts still count.
            give_back(card, actor, "unblocked", attempts=card.attempts, tried=card.tried)
