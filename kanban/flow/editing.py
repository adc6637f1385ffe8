"""Changing what a card says, and what it waits for."""

from collections.abc import Mapping
from typing import Annotated, Any

from django.utils import timezone

from kanban.actor import Actor
from kanban.errors import ForbiddenError, RefusalError, UsageError
from kanban.flow import fields
from kanban.flow.command import CardCommand, Command, Reply, columns_of, standing
from kanban.flow.creating import check_repository_known, check_workspace_exists
from kanban.flow.fields import Arg, CardId, FilledLine, FilledText, Text
from kanban.lifecycle import reviews
from kanban.lifecycle.events import record, update
from kanban.lifecycle.graph import add_link
from kanban.lifecycle.moves import reconsider
from kanban.models import Card, Comment, Link, Status
from kanban.models.card import FINISHED, UNARCHIVED, split_workspace
from kanban.organization import contracts, routes
from kanban.queries.lookup import find_card, tenant_named
from kanban.storage import pins

# Far above honest use. They stop an agent that is stuck in a loop.
MAX_COMMENTS = 200
MAX_PARENTS = 1000


class Edit(CardCommand):
    """Change a card's fields. Those that you leave out stay as they are, and an empty value clears one."""

    verb = "edit"
    button = "Edit"
    statuses = UNARCHIVED

    title: Annotated[FilledLine | None, Arg("What is to be done.")] = None
    body: Annotated[Text | None, Arg("The details, in Markdown.", multiline=True)] = None
    wanted: Annotated[Text | None, Arg("The result that would satisfy whoever asked.", multiline=True)] = None
    context: Annotated[Text | None, Arg("What its agent should know beforehand.", multiline=True)] = None
    source: Annotated[fields.Line | None, Arg("Where the request came from, such as an issue's address.")] = None
    priority: Annotated[fields.Priority | None, Arg("A higher number runs first.", metavar="N")] = None
    tenant: Annotated[fields.NameOrEmpty | None, Arg("The tenant who can follow it.", picks="tenant")] = None
    verify: Annotated[Text | None, Arg("A shell command that must pass.", metavar="CMD")] = None
    workspace: Annotated[fields.Workspace | None, Arg("Where it works. Only before its work has begun.")] = None
    max_runtime: Annotated[fields.Seconds | None, Arg("The time limit of one run.", metavar="DURATION")] = None
    max_retries: Annotated[fields.PositiveCount | None, Arg("Failed attempts before it gives up.", metavar="N")] = None
    input: Annotated[
        fields.JsonObject | None, Arg("Structured input for its agent.", metavar="JSON", in_form=False)
    ] = None
    share_title: Annotated[bool, Arg("Let its tenant see the title that an agent wrote.")] = False

    @classmethod
    def present_values(cls, subject: Mapping[str, str], actor: Actor) -> dict[str, Any]:
        card = find_card(subject.get("id", ""), actor)
        return columns_of(card) | {"workspace": card.workspace}

    def inspect(self, actor: Actor) -> None:
        check_workspace_exists(self.workspace)

    def apply(self, card: Card, actor: Actor) -> None:
        plain = {"title", "body", "wanted", "context", "source", "priority", "verify", "max_runtime", "max_retries"}
        wanted: dict[str, Any] = self.model_dump(include=plain, exclude_none=True)
        if self.tenant is not None:
            wanted["tenant_id"] = tenant_named(self.tenant).slug if self.tenant else None
        if self.input is not None:
            contracts.check_input(card.board, card.assignee_id, self.input, card)
            wanted["input"] = self.input
        if self.share_title:
            wanted["title_shared"] = True
        if self.workspace:
            wanted |= split_workspace(self.workspace)
        if not wanted:
            raise UsageError("Say what to change, with a flag such as --title or --priority.")

        changes = {name: value for name, value in wanted.items() if getattr(card, name) != value}
        moves_workspace = changes.keys() & {"workspace_kind", "workspace_path"}
        if moves_workspace and (card.branch or card.reworks_id or card.live_run):
            raise RefusalError(f"Work on {card.id} has begun, so its workspace cannot change. Make a new card.")
        if changes:
            previous_tenant = card.tenant_id
            update(card, **changes)
            if moves_workspace:
                check_repository_known(card)
                pins.inherit(card)
            record(card, actor, "edited", fields=sorted(changes), previous_tenant=previous_tenant)
            for subcard in card.descendants.filter(tenant=previous_tenant) if "tenant_id" in changes else []:
                update(subcard, tenant_id=card.tenant_id)
                record(subcard, actor, "edited", fields=["tenant_id"], previous_tenant=previous_tenant)


class AddComment(CardCommand):
    """Add a comment. A running agent gets it with its next reply from the board. A comment starts no run."""

    verb = "comment"
    button = "Comment"
    open_to_runs = True
    own_card_only = False

    body: Annotated[FilledText, Arg("The comment, in Markdown.", metavar="TEXT", positional=True, multiline=True)]

    def apply(self, card: Card, actor: Actor) -> Reply:
        if actor.run and card.comments.filter(run=actor.run).count() >= MAX_COMMENTS:
            raise RefusalError(
                f"This run has reached the limit of {MAX_COMMENTS} comments on {card.id}. "
                "Put the rest in your summary, or attach a file."
            )
        comment = Comment.objects.create(card=card, run=actor.run, author=actor.name, body=self.body)
        record(card, actor, "commented", author=actor.name, len=len(self.body), comment_id=comment.id)
        return Reply(f"Commented on {card.id}.", {"task_id": card.id, "comment_id": comment.id})


class Heartbeat(CardCommand):
    """Say that a run is still working, and on what. A run that is silent for too long is ended."""

    verb = "heartbeat"
    open_to_runs = True
    statuses = frozenset({Status.RUNNING})

    note: Annotated[Text, Arg("Its latest step.")] = ""

    def apply(self, card: Card, actor: Actor) -> Reply:
        if run := card.live_run:
            step = " ".join(self.note.split())[: fields.MAX_LINE]
            # Only news becomes history, so that a heartbeat in a loop cannot flood it.
            if step and step != run.step:
                record(card, actor, "heartbeat", run=run, note=step)
            update(run, heartbeat_at=timezone.now(), step=step or run.step)
        return Reply(f"Heard from {card.id}.", {"task_id": card.id})


class Dependency(Command):
    parent_id: Annotated[CardId, Arg("The card that comes first.", "parent", positional=True, picks="card")]
    child_id: Annotated[CardId, Arg("The card that waits for it.", "child", positional=True, picks="card")]

    def reply(self, child: Card, remark: str) -> Reply:
        return standing(child, remark, parent_id=self.parent_id, child_id=self.child_id)


class AddLink(Dependency):
    """Make one card wait for another. A cycle is refused."""

    verb = "link"
    open_to_runs = True

    def run(self, actor: Actor) -> Reply:
        parent, child = find_card(self.parent_id, actor), find_card(self.child_id, actor)
        if actor.run and actor.run.card_id not in (child.id, child.under_id):
            raise ForbiddenError(f"A run can add a parent only to its own card and those it made, not {child.id}.")
        routes.check_link(actor, parent, child)
        if child.status in FINISHED:
            raise RefusalError(f"{child.id} is finished, so it has nothing to wait for. Link an unfinished card.")
        if child.parent_links.count() >= MAX_PARENTS:
            raise RefusalError(
                f"{child.id} has reached the limit of {MAX_PARENTS:,} parents. Gather some under one card."
            )
        if add_link(parent, child):
            record(child, actor, "linked", parent=parent.id, child=child.id)
            reconsider(child)
            reviews.offer_as_review(child)
        return self.reply(child, f"Its parents include {parent.id}.")


class Unlink(Dependency):
    """Let a card stop waiting for another."""

    verb = "unlink"

    def run(self, actor: Actor) -> Reply:
        parent, child = find_card(self.parent_id, actor), find_card(self.child_id, actor)
        if parent.id == child.reviews_id or child.id == parent.reworks_id:
            raise RefusalError("That link is part of a review. Discard the review or follow-up card instead.")
        if not Link.objects.filter(parent=parent, child=child).delete()[0]:
            raise RefusalError(f"{parent.id} is not a parent of {child.id}. The parent is named first.")
        record(child, actor, "unlinked", parent=parent.id, child=child.id)
        reconsider(child)
        return self.reply(child, f"It no longer waits for {parent.id}.")
