"""Making a card."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from django.conf import settings
from django.db.models import Q

from kanban.actor import Actor
from kanban.errors import ForbiddenError, RefusalError, UsageError
from kanban.flow import fields
from kanban.flow.command import Command, Reply, standing
from kanban.flow.fields import Arg, BoardSlug, FilledLine, Name, Text
from kanban.lifecycle import limits, reviews
from kanban.lifecycle.creation import create_card
from kanban.models import Board, Card, Lane, Outcome, Result, Run, WorkspaceKind
from kanban.models.card import HOLDS_ITS_KEY, UNFINISHED, split_workspace
from kanban.organization import contracts, routes
from kanban.queries.documents import card_document
from kanban.queries.lookup import find_board, find_card, find_owner, find_profile, require_in_use, tenant_named
from kanban.storage.places import as_seen_from
from kanban.teams import handoffs
from kanban.workspaces import life
from kanban.workspaces.location import shared_location
from profiles.models import Profile


class Create(Command):
    """Make a card. With no assignee it lands in the pool; for an agent it is queued; for a person it waits in triage.

    A card that a run makes is under the run's card, and takes its lane, tenant and shared workspace.
    """

    verb = "create"
    open_to_runs = True

    title: Annotated[FilledLine, Arg("What is to be done.", positional=True)]
    board: BoardSlug = None
    body: Annotated[Text, Arg("The details, in Markdown.", multiline=True)] = ""
    assignee: Annotated[Name | None, Arg("The profile that owns it.", metavar="PROFILE", picks="profile")] = None
    triage: Annotated[bool, Arg("Keep it in triage until it is promoted.")] = False
    tenant: Annotated[Name | None, Arg("The tenant who can follow it.", picks="tenant")] = None
    priority: Annotated[fields.Priority, Arg("A higher number runs first.", metavar="N")] = 0
    parents: Annotated[fields.CardIds, Arg("A card that must be done first.", "parent", "ID", picks="card")] = []
    workspace: Annotated[fields.Workspace | None, Arg("scratch, worktree, worktree:REPO or dir:PATH.")] = None
    verify: Annotated[Text, Arg("A shell command that must pass.", metavar="CMD", founders_only=True)] = ""
    skills: Annotated[fields.Lines, Arg("A skill that its agent loads.", "skill")] = []
    wanted: Annotated[Text, Arg("The result that would satisfy whoever asked.")] = ""
    context: Annotated[Text, Arg("What its agent should know beforehand.")] = ""
    source: Annotated[fields.Line, Arg("Where the request came from, such as an issue's address.")] = ""
    locks: Annotated[fields.Names, Arg("Cards that name one lock never run together.", "lock", "NAME")] = []
    labels: Annotated[
        fields.Names, Arg("A label that its worker must have.", "label", "NAME", founders_only=True, in_form=False)
    ] = []
    max_runtime: Annotated[fields.Seconds | None, Arg("The time limit of one run.", metavar="DURATION")] = None
    max_retries: Annotated[
        fields.PositiveCount | None, Arg("Give up after this many failed attempts in a row (2).", metavar="N")
    ] = None
    input: Annotated[fields.JsonObject, Arg("Structured input for its agent.", metavar="JSON")] = {}
    plans_need_approval: Annotated[
        bool, Arg("Its orchestrator's plans wait for a founder.", "require-approval", founders_only=True, in_form=False)
    ] = False
    lane: Annotated[
        Literal["q", "h", "t", "th"] | None,
        Arg("t and th mean q and h, and need --tenant.", founders_only=True, in_form=False),
    ] = None
    idempotency_key: Annotated[
        fields.Line, Arg("If an unarchived card has this key, it is returned instead.", metavar="KEY", in_form=False)
    ] = ""

    def inspect(self, actor: Actor) -> None:
        if not (actor.run and settings.COCKPIT_CLUSTER):  # It can only name a repository that is known.
            check_workspace_exists(self.workspace)

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor)
        require_in_use(board)
        assignee = find_owner(self.assignee) if self.assignee else None
        parents = [find_card(parent_id, actor) for parent_id in dict.fromkeys(self.parents)]
        if stray := next((parent for parent in parents if parent.board_id != board.slug), None):
            raise RefusalError(f"{stray.id} is on board {stray.board_id}, not {board.slug}. Link cards of one board.")
        routes.check_new_card(board, actor, assignee, parents)
        if theirs := handoffs.existing_or_due(board, handoffs.Wish(self.title, self.body, assignee, parents), actor):
            return Reply(f"The team's card for that is {theirs.id}. {standing(theirs).text}", card_document(theirs))
        if existing := self._already_made(board, actor):
            return Reply(f"{existing.id} already exists. {standing(existing).text}", card_document(existing))

        contracts.check_input(board, self.assignee, self.input)
        card = create_card(
            actor,
            board=board,
            assignee=assignee,
            parents=parents,
            **self.model_dump(include=_STORED_AS_GIVEN),
            **(self._placed_by_run(actor.run, assignee) if actor.run else self._placed_by_founder(board, assignee)),
            title_shared=actor.role == "founder",
        )
        check_repository_known(card)
        handoffs.place(card, actor)
        reviews.offer_as_review(card)
        return Reply(f"Created {card.id}. {standing(card).text.replace(card.id, 'It', 1)}", card_document(card))

    def _already_made(self, board: Board, actor: Actor) -> Card | None:
        if self.idempotency_key:
            keyed = board.cards.filter(HOLDS_ITS_KEY, idempotency_key=self.idempotency_key).first()
            return keyed and find_card(keyed.id, actor)
        if run := actor.run:
            # Made by an attempt that was cut short, or still to be done: a retry means that card.
            twins = Card.objects.filter(under=run.card_id, title=self.title, body=self.body, assignee=self.assignee)
            cut_short = Q(made_by__result__in=("", Result.ASKED, Result.BLOCKED)) | Q(made_by__outcome=Outcome.STOPPED)
            earlier = twins.filter(cut_short | Q(status__in=UNFINISHED), cancelled=False)
            return earlier.exclude(made_by=run).first()
        return None

    def _placed_by_founder(self, board: Board, assignee: Profile | None) -> dict[str, Any]:
        if self.lane in ("t", "th") and not self.tenant:
            raise UsageError(f"Lane {self.lane} is one tenant's view. Say which, with --tenant.")
        handed_out = self.lane in ("h", "th") and assignee is not None
        return {
            "lane": Lane.HANDED_OUT if handed_out else Lane.FOUNDERS,
            "tenant": tenant_named(self.tenant) if self.tenant else None,
            **split_workspace(self.workspace or board.default_workspace),
        }

    def _placed_by_run(self, run: Run, assignee: Profile | None) -> dict[str, Any]:
        above = run.own_card
        if self.tenant not in (None, above.tenant_id):
            raise ForbiddenError("A run cannot choose a tenant. Leave it out, and the card takes that of yours.")
        for limit in limits.on_new_subcard(above):
            limits.require(limit, above)
        if assignee and assignee.engine and not assignee.confined and find_profile(run.profile).confined:
            raise ForbiddenError(
                f"A confined run cannot give a card to {assignee.name}, which is not. Leave it unowned."
            )
        longest = max((assignee or Profile()).max_runtime, above.max_runtime or 0)
        most = max(above.max_retries or 0, _MOST_RETRIES_FOR_A_RUN)
        if (self.max_runtime or 0) > longest or (self.max_retries or 0) > most:
            raise ForbiddenError(f"A run can allow a card at most {longest} seconds and {most} attempts. Ask for less.")
        lane = Lane.HANDED_OUT if routes.hands_out(run) else above.lane
        return {
            "under": above,
            "made_by": run,
            # A card that waits for a person must be where they can act on it.
            "lane": lane if assignee and assignee.engine and not self.triage else Lane.FOUNDERS,
            "tenant_id": above.tenant_id,
            **split_workspace(self._workspace_for_run(above)),
        }

    def _workspace_for_run(self, above: Card) -> str:
        work = above.reviews or above
        inherited = work.workspace
        if self.workspace is None:
            return above.board.default_workspace if work.workspace_kind == WorkspaceKind.SCRATCH else inherited
        kind, _, path = self.workspace.partition(":")
        if kind == WorkspaceKind.WORKTREE and not path and work.workspace_kind == kind:
            return inherited
        if kind == work.workspace_kind == WorkspaceKind.DIR and Path(path) == as_seen_from(
            above, shared_location(above)
        ):
            return inherited  # Its own folder, as its worker spells it.
        allowed = (inherited, above.board.default_workspace, f"worktree:{above.board.repository}")
        folders = [Path(each.removeprefix("dir:")) for each in allowed if each.startswith("dir:")]
        inside = kind == WorkspaceKind.DIR and any(map(Path(path).is_relative_to, folders))
        if path and self.workspace not in allowed and not inside:
            raise ForbiddenError(f"A run cannot choose {self.workspace}, which its board does not allow. Leave it out.")
        return self.workspace


_MOST_RETRIES_FOR_A_RUN = 5
_STORED_AS_GIVEN = {
    *("title", "body", "wanted", "context", "source", "priority", "triage", "verify", "skills", "locks", "labels"),
    *("max_runtime", "max_retries", "input", "idempotency_key", "plans_need_approval"),
}


def check_workspace_exists(workspace: str | None) -> None:
    kind, _, path = (workspace or "").partition(":")
    if kind == WorkspaceKind.WORKTREE and path and settings.COCKPIT_CLUSTER:
        life.check_known(path)
    elif kind == WorkspaceKind.WORKTREE and path and not os.path.isdir(path):  # noqa: PTH112
        raise RefusalError(f"There is no folder {path}. Give the path of a git repository.")


def check_repository_known(card: Card) -> None:
    if card.workspace_kind == WorkspaceKind.WORKTREE and not (card.workspace_path or card.board.repository):
        raise RefusalError(
            f"Board {card.board_id} has no repository to make a worktree of. Use --workspace worktree:REPO, "
            f"or run `cockpit kanban boards set-default-workdir {card.board_id} REPO`."
        )
