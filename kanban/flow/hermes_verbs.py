"""The changes to a card that `cockpit kanban` makes differently from `flow`. Each builds on a `flow` verb."""

from typing import Annotated, Literal, Self

from django.conf import settings
from django.db import transaction
from pydantic import model_validator

from kanban.actor import Actor
from kanban.errors import ForbiddenError, RefusalError
from kanban.flow import closing, creating, editing, intake, requesting_review, reviewing, waiting
from kanban.flow.command import CardCommand, Reply, standing
from kanban.flow.fields import Arg, FilledText, JsonObject, Name, PositiveCount, Text
from kanban.lifecycle import wormholes
from kanban.lifecycle.discarding import discard
from kanban.lifecycle.events import record, update
from kanban.lifecycle.graph import unfinished_parents
from kanban.lifecycle.moves import halt_subcards, move
from kanban.lifecycle.pool import return_to_pool
from kanban.models import Card, Status, WorkspaceKind
from kanban.models.card import UNARCHIVED, UNFINISHED
from kanban.queries.documents import card_document
from kanban.queries.lookup import find_board, find_profile
from kanban.workspaces.location import location

Remark = Annotated[Text, Arg("Why. It is added to the card as a comment.")]


def _remark(card: Card, actor: Actor, label: str, reason: str) -> None:
    if reason.strip():
        editing.AddComment.model_construct(task_id=card.id, body=f"{label}: {reason.strip()}").apply(card, actor)


class Create(creating.Create):
    """Make a card. With no assignee it lands in the pool; for an agent it is queued; for a person it waits in triage.

    On a board with no repository, `--workspace worktree` means the repository that you stand in.
    """

    group = "kanban"

    initial_status: Annotated[
        Literal["running", "blocked"], Arg("With blocked, it waits until a founder unblocks it.")
    ] = "running"

    def run(self, actor: Actor) -> Reply:
        if self.initial_status != "blocked" or self._already_made(find_board(self.board, actor), actor):
            return super().run(actor)
        if actor.role != "founder":
            raise ForbiddenError("Only a founder can make a blocked card. Use --triage to keep it from running.")
        card = Card.objects.get(id=super().run(actor).data["id"])
        wormholes.block(card, actor, "It was made blocked.")
        return Reply(f"Created {card.id}. It is blocked.", card_document(card))


class AddComment(editing.AddComment):
    """Add a comment. A running agent gets it with its next reply from the board. A comment starts no run."""

    group = "kanban"

    max_len: Annotated[PositiveCount | None, Arg("Cut it to this many characters.", metavar="N")] = None

    def apply(self, card: Card, actor: Actor) -> Reply:
        if self.max_len and len(self.body) > self.max_len:
            return self.model_copy(update={"body": self.body[: self.max_len - 1] + "…"}).apply(card, actor)
        return super().apply(card, actor)


class Claim(CardCommand):
    """Take a ready card, or one in triage, to work on yourself, and print its workspace. No run starts on it."""

    group = "kanban"
    verb = "claim"
    statuses = frozenset({Status.READY, Status.TRIAGE})

    def apply(self, card: Card, actor: Actor) -> Reply:
        if parents := unfinished_parents(card):
            raise RefusalError(f"{card.id} waits for {parents[0].id}. Finish that card first, or unlink it.")
        intake.Start(task_id=card.id).apply(card, actor)
        if settings.COCKPIT_CLUSTER:
            where = f"on a worker. `cockpit flow show {card.id} --json` names it."
            return Reply(f"Claimed {card.id}\nWorkspace: {where}", standing(card, workspace=None).data)
        workspace, kind = location(card), (card.reviews or card.original).workspace_kind
        if kind == WorkspaceKind.SCRATCH:
            transaction.on_commit(lambda: workspace.mkdir(parents=True, exist_ok=True), robust=True)
        return Reply(f"Claimed {card.id}\nWorkspace: {workspace}", standing(card, workspace=str(workspace)).data)


class Heartbeat(editing.Heartbeat):
    """Say that work on a card goes on. A run that is silent for too long is ended; a person never is."""

    group = "kanban"
    statuses = frozenset({Status.RUNNING, Status.WITH_HUMAN})

    def apply(self, card: Card, actor: Actor) -> Reply:
        if card.status == Status.WITH_HUMAN and self.note:
            record(card, actor, "heartbeat", note=self.note)
        return super().apply(card, actor)


class Complete(closing.Solve):
    """Say that a card's work is finished. It reaches done once it has passed its gates.

    The card may be running, held by a person, ready, blocked or in the pool. An open wormhole that blocks it is closed.
    """

    group = "kanban"
    verb = "complete"
    statuses = closing.Solve.statuses | {Status.READY, Status.BLOCKED}

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        # Hermes keeps a card with no owner in `ready`, and we keep it in the pool.
        return None if card.in_pool else super().objection(card, actor)

    def apply(self, card: Card, actor: Actor) -> Reply | None:
        if card.status == Status.BLOCKED:
            wormholes.close(card, actor)
        return super().apply(card, actor)


class RequestReview(requesting_review.RequestReview, Complete):
    """Complete a card, and have it reviewed even where the board would not ask for that."""

    group = "kanban"
    statuses = Complete.statuses


class ReopenReview(reviewing.RequestChanges):
    """Send a card in review back for more work, as request-changes does. The reason may be left out."""

    group = "kanban"
    verb = "reopen-review"
    open_to_runs = False

    reason: Annotated[FilledText, Arg("What must change.")] = "The review was reopened. Read the card's comments."


class EditResult(CardCommand):
    """Correct the result of a done card. `cockpit flow edit` changes a card's other fields."""

    group = "kanban"
    verb = "edit"
    statuses = frozenset({Status.DONE})

    result: Annotated[Text, Arg("The answer itself.")]
    summary: Annotated[Text, Arg("What was done. Left out, the result.")] = ""
    metadata: Annotated[JsonObject | None, Arg("Replaces its structured facts.", metavar="JSON")] = None

    def apply(self, card: Card, actor: Actor) -> None:
        changes = self.model_dump(include={"result", "metadata"}, exclude_none=True)
        changes["summary"] = self.summary or self.result
        previous = {name: getattr(card, name) for name in changes}
        update(card, **changes)
        record(card, actor, "edited", fields=sorted(changes), previous=previous)


class Block(waiting.Block):
    """Stop a card until someone unblocks it. A live run is stopped, and the reason is added as a comment.

    From a run, this is its result, as with `cockpit flow block`.
    """

    group = "kanban"

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        return None if card.in_pool else super().objection(card, actor)

    def apply(self, card: Card, actor: Actor) -> Reply | None:
        if not actor.run:
            _remark(card, actor, "BLOCKED", self.reason)
        if card.in_pool and self.kind == "needs_input":
            wormholes.block_on(wormholes.ask(card, actor, self.reason), card, actor, self.reason)
            halt_subcards(card, actor)
            return None
        return super().apply(card, actor)


class Unblock(waiting.Unblock):
    """Return a card to the person who held it, or to its agent's queue. An open wormhole is closed."""

    group = "kanban"

    reason: Remark = ""

    def apply(self, card: Card, actor: Actor) -> None:
        _remark(card, actor, "UNBLOCK", self.reason)
        super().apply(card, actor)


class Schedule(waiting.Schedule):
    """Put a card aside until a time, or with no time until it is unblocked. A live run is stopped."""

    group = "kanban"

    reason: Remark = ""

    @model_validator(mode="after")
    def _has_one_time(self) -> Self:
        if self.at and self.delay:
            raise ValueError("Give only one of --at TIME and --in DURATION")
        return self

    def apply(self, card: Card, actor: Actor) -> Reply:
        _remark(card, actor, "SCHEDULED", self.reason)
        if self.at or self.delay:
            return super().apply(card, actor)
        move(card, Status.SCHEDULED, actor, "scheduled", says={"reason": self.reason or None})
        halt_subcards(card, actor)
        return standing(card, "It has no time, so it waits until it is unblocked.", wakes_at=None)


class Promote(CardCommand):
    """Queue a card that is in triage or blocked. The dispatcher starts it once its parents are done."""

    group = "kanban"
    verb = "promote"
    statuses = frozenset({Status.TRIAGE, Status.BLOCKED})

    reason: Remark = ""
    dry_run: Annotated[bool, Arg("Only say whether it would be promoted.")] = False

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        if card.status == Status.TRIAGE:
            return intake.Promote.objection(card, actor)
        return super().objection(card, actor)

    def apply(self, card: Card, actor: Actor) -> Reply:
        if not self.dry_run:
            _remark(card, actor, "PROMOTED", self.reason)
            verb = intake.Promote if card.status == Status.TRIAGE else waiting.Unblock
            verb(task_id=card.id).apply(card, actor)
        remark = "It would be promoted. Nothing was changed." if self.dry_run else ""
        facts = {"promoted": True, "dry_run": self.dry_run, "forced": False, "reason": self.reason or None}
        return standing(card, remark, **facts, error=None)


class Reassign(CardCommand):
    """Give an unfinished card to a profile, or with `none` return it to the pool.

    A card in triage, blocked or scheduled stays there. Any other is handed off.
    """

    group = "kanban"
    verb = "reassign"
    statuses = UNFINISHED - {Status.REVIEW}

    to: Annotated[Name, Arg("The profile that gets the card, or none.", metavar="PROFILE")]
    reclaim: Annotated[bool, Arg("Stop its run, if it is running.")] = False
    reason: Remark = ""

    def apply(self, card: Card, actor: Actor) -> Reply | None:
        if card.status == Status.RUNNING and not self.reclaim:
            raise RefusalError(f"{card.id} is running. Add --reclaim to stop its run, or wait for it.")
        _remark(card, actor, "REASSIGNED", self.reason)
        if self.to in ("none", "null"):
            return_to_pool(card, actor)
        elif card.status in (Status.TRIAGE, Status.BLOCKED, Status.SCHEDULED):
            intake.Assign(task_id=card.id, to=self.to).apply(card, actor)
            if card.status == Status.TRIAGE and find_profile(self.to).engine:
                return standing(card, f"`cockpit kanban promote {card.id}` queues it.")
        else:
            intake.Handoff(task_id=card.id, to=self.to).apply(card, actor)
        return None


class Archive(closing.Finalize):
    """Archive a card for good: finalize it if it is done, or else discard it, which does not release its children."""

    group = "kanban"
    verb = "archive"
    statuses = UNARCHIVED

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        return None if card.status in UNFINISHED else super().objection(card, actor)

    def apply(self, card: Card, actor: Actor) -> None:
        if card.status not in UNFINISHED:
            super().apply(card, actor)
        elif self.model_dump(include=_ONLY_WHEN_DONE, exclude_defaults=True) not in ({}, {"unmerged": "keep"}):
            raise RefusalError(f"{card.id} is not done, so it is discarded and its work kept. Leave out the flags.")
        else:
            discard(card, actor)


_ONLY_WHEN_DONE = set(closing.Finalize.model_fields) - set(CardCommand.model_fields)
