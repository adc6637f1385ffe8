"""Stopping a card until something outside it happens: a block, a question or a time."""

from datetime import UTC, datetime, time, timedelta
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from django.utils import timezone
from pydantic import PrivateAttr, model_validator

from kanban.actor import Actor
from kanban.artifacts import Artifacts
from kanban.errors import RefusalError, UsageError
from kanban.flow.closing import copy_artifacts, give_result
from kanban.flow.command import CardCommand, Reply, standing
from kanban.flow.fields import Arg, FilledText, Line, Lines, Name, Seconds, Text
from kanban.flow.intake import hand_off
from kanban.jobs import enqueue
from kanban.lifecycle import wormholes
from kanban.lifecycle.discarding import discard
from kanban.lifecycle.graph import unfinished_parents
from kanban.lifecycle.moves import FRESH_ATTEMPTS, give_back, halt_subcards, move, queue
from kanban.machines import silence
from kanban.models import Card, Question, Result, Run, Status
from kanban.models.card import UNARCHIVED, UNFINISHED
from kanban.queries.lookup import find_card
from profiles.people import time_zone_of

REVIEW_REQUIRED = "review-required:"
MAX_QUESTIONS = 20  # Of one run.


class Block(CardCommand):
    """Stop a card until someone unblocks it. A live run is stopped.

    From a run, this is its result. Kind needs_input asks the founders; kind dependency waits for the cards that
    were made its parents; a reason that starts "review-required:" completes the card and forces a review.
    """

    verb = "block"
    button = "Block"
    open_to_runs = True
    statuses = wormholes.BLOCKABLE

    reason: Annotated[FilledText, Arg("What it is waiting for.", multiline=True)]
    kind: Annotated[
        Literal["dependency", "needs_input", "capability", "transient"] | None, Arg("The kind of block.", in_form=False)
    ] = None

    _copied: Artifacts | None = PrivateAttr(None)

    @property
    def _asks_for_review(self) -> bool:
        return self.reason.lstrip().lower().startswith(REVIEW_REQUIRED)

    def inspect(self, actor: Actor) -> None:
        if actor.run and actor.run.card_id == self.task_id and self._asks_for_review:
            self._copied = copy_artifacts(find_card(self.task_id, actor), actor)

    def apply(self, card: Card, actor: Actor) -> Reply | None:
        if actor.run:
            return self._give_result(card, actor)
        if self.kind == "dependency":
            if not unfinished_parents(card):
                raise RefusalError(f"{card.id} has no unfinished parent to wait for. Link one first.")
            queue(card, actor, "dependency_wait", says={"reason": self.reason})
            return None
        if self.kind == "needs_input":
            wormholes.ask_and_block(card, actor, self.reason)
        else:
            wormholes.block(card, actor, self.reason, self.kind or "")
        halt_subcards(card, actor)
        return None

    def _give_result(self, card: Card, actor: Actor) -> Reply:
        if self._asks_for_review and not card.reviews_id:
            return give_result(card, actor, Result.COMPLETED, self.reason, self._copied, wants_review=True)
        if self.kind == "dependency" and actor.run and not _has_news_to_come(card, actor.run):
            raise RefusalError(
                f"{card.id} has no parent to wait for. Link the cards that it needs, or ask with kind needs_input."
            )
        results = {"dependency": Result.WAITING, "needs_input": Result.ASKED}
        plain = Result.REJECTED if card.reviews_id and not card.is_qa and self.kind is None else Result.BLOCKED
        reply = give_result(card, actor, results.get(self.kind or "", plain), self.reason, block_kind=self.kind or "")
        if self.kind == "needs_input":
            wormholes.ask(card, actor, self.reason)
        return reply


def _has_news_to_come(card: Card, run: Run) -> bool:
    """A parent that finished during this run counts: a quick sub-card must not turn the wait into an error."""
    parents = Card.objects.filter(child_links__child=card)
    return bool(unfinished_parents(card)) or parents.filter(moved_at__gte=run.started_at).exists()


class Unblock(CardCommand):
    """Return a card to the person who held it, or to its agent's queue. An open wormhole is closed."""

    verb = "unblock"
    button = "Unblock"
    statuses = frozenset({Status.BLOCKED, Status.SCHEDULED})

    def apply(self, card: Card, actor: Actor) -> None:
        wormholes.close(card, actor)
        give_back(card, actor, "unblocked")


class Ask(CardCommand):
    """Open a wormhole: a question for the founders. Their answer reaches the card's next run.

    Unless --no-block is given, the card is blocked until they answer, and a run should then exit.
    """

    verb = "wormhole"
    button = "Ask"
    open_to_runs = True
    statuses = UNARCHIVED

    question: Annotated[FilledText, Arg("What the founders must decide.", multiline=True)]
    choices: Annotated[Lines, Arg("An answer to offer.", "choice")] = []
    no_block: Annotated[bool, Arg("Let the work go on meanwhile.")] = False

    def apply(self, card: Card, actor: Actor) -> Reply:
        if run := actor.run:
            asked = Question.objects.filter(wormhole__card=card, asked_by=run.profile, asked_at__gte=run.started_at)
            if asked.count() >= MAX_QUESTIONS:
                raise RefusalError(
                    f"This run has reached the limit of {MAX_QUESTIONS} questions. "
                    "Block your card to wait for the answers."
                )
        if self.no_block or actor.run:
            wormholes.ask(card, actor, self.question, blocking=not self.no_block, choices=self.choices)
        else:
            wormholes.ask_and_block(card, actor, self.question, choices=self.choices)
        if actor.run and not self.no_block and not actor.run.result:
            return give_result(card, actor, Result.ASKED, self.question)
        return standing(card, "Its wormhole is open.")


class Collapse(CardCommand):
    """Answer a card's wormhole and close it. If the wormhole blocked the card, its work goes on."""

    verb = "collapse"
    button = "Answer"
    statuses = UNARCHIVED

    note: Annotated[Text, Arg("Your answer. The agent's next run gets it.", multiline=True)] = ""
    to: Annotated[Name | None, Arg("Give the card to another profile.", metavar="PROFILE", picks="profile")] = None
    discard: Annotated[bool, Arg("Discard the card.")] = False

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        if card.status in cls.statuses and card.open_wormhole is None:
            return f"{card.id} has no open wormhole, so there is nothing to answer. Add a comment instead."
        return super().objection(card, actor)

    def apply(self, card: Card, actor: Actor) -> None:
        if self.to and self.discard:
            raise UsageError("Choose one of --to and --discard.")
        if (self.to or self.discard) and card.status not in UNFINISHED:
            raise RefusalError(f"{card.id} is already done. Collapse it without --to or --discard.")
        silence.answer(card, actor, self.note)
        wormhole = wormholes.close(card, actor, self.note, grant=not self.discard)
        if self.discard:
            discard(card, actor)
        elif self.to:
            hand_off(card, actor, self.to)
        elif wormhole and wormhole.made_block:
            give_back(card, actor, "unblocked")


class Schedule(CardCommand):
    """Put a card aside until a time, when it returns to its owner. Its run, and those under it, are stopped."""

    verb = "schedule"
    button = "Schedule"
    statuses = UNFINISHED - {Status.REVIEW}

    at: Annotated[
        Line, Arg("When, in your time zone: 2027-03-01 09:00, or 09:00 for the next one.", metavar="TIME")
    ] = ""
    delay: Annotated[Seconds | None, Arg("How long from now, such as 2h.", "in", "DURATION")] = None

    @model_validator(mode="after")
    def _has_one_time(self) -> Self:
        if bool(self.at) == bool(self.delay):
            raise ValueError("Give one of --at TIME and --in DURATION")
        return self

    def apply(self, card: Card, actor: Actor) -> Reply:
        zone = time_zone_of(actor.name)
        when = timezone.now() + timedelta(seconds=self.delay) if self.delay else parse_time(self.at, zone)
        move(card, Status.SCHEDULED, actor, "scheduled", says={"until": when.isoformat()}, wakes_at=when)
        halt_subcards(card, actor)
        enqueue("wake", card, due=when)
        return standing(card, f"It wakes at {when.astimezone(zone):%Y-%m-%d %H:%M %Z}.", wakes_at=int(when.timestamp()))


class Reclaim(CardCommand):
    """Stop a card's run and queue it afresh. The next run starts only once the old one is dead.

    If its worker is silent and a wormhole asks about that, this is your word that the old one is dead.
    """

    verb = "reclaim"
    button = "Restart run"
    statuses = frozenset({Status.RUNNING})

    reason: Annotated[Text, Arg("Why, for the history.")] = ""

    def apply(self, card: Card, actor: Actor) -> None:
        queue(card, actor, "reclaimed", says={"reason": self.reason}, **FRESH_ATTEMPTS)
        silence.reclaim_if_silent(card, actor)


def parse_time(text: str, zone: ZoneInfo) -> datetime:
    now = timezone.now().astimezone(zone)
    try:
        if len(text) <= 5 and ":" in text:
            clock = time.fromisoformat(text.zfill(5))
            when = datetime.combine(now.date() + timedelta(days=clock <= now.time()), clock)
        else:
            when = datetime.fromisoformat(text)
        if when.tzinfo is None:
            when = when.replace(tzinfo=zone)
            if when.utcoffset() != when.replace(fold=1).utcoffset():
                raise UsageError(
                    f"--at: the clocks change in {zone} at {text}. Add an offset, as in {when.isoformat()}."
                )
        when = when.astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(f"--at: {text!r} is not a time. Write it as 2027-03-01 09:00, or as 09:00.") from None
    if not now < when < now + timedelta(days=3650):
        raise UsageError(f"--at: {text} is not within the next ten years. It is now {now:%Y-%m-%d %H:%M %Z}.")
    return when
