"""Loading a board's organization, and looking after its queues and contracts."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import PrivateAttr, model_validator

from kanban.actor import Actor
from kanban.errors import ForbiddenError, RefusalError, UsageError
from kanban.flow import fields
from kanban.flow.command import Command, Reply
from kanban.flow.creating import Create
from kanban.flow.fields import Arg, BoardSlug, CardId, Engine, Name, Text
from kanban.folders import workspaces_root
from kanban.jobs import enqueue
from kanban.models import Card, Cardinality, Status, WorkspaceKind
from kanban.models.card import UNFINISHED, in_words
from kanban.organization import files, following, mismatches, queues
from kanban.organization.roles import find_organization, find_role, role_on
from kanban.queries.lookup import find_board, find_card
from kanban.queries.texts import table
from kanban.queries.waiting import waits
from kanban.storage import errands, places
from kanban.workspaces.location import location

if TYPE_CHECKING:
    from kanban.organization.blueprint import Blueprint

_FOLDER = "The folder that holds organization.yaml."
_LONGEST_QUEUE_SHOWN = 200


def _read(folder: Path, overrides: dict[str, str]) -> "Blueprint":
    from kanban.organization import blueprint  # YAML is slow to import.

    return blueprint.read(files.from_folder(folder), overrides)


def _size(drawn: "Blueprint") -> str:
    domains, roles = len(drawn.domains), len(drawn.roles) - 1
    return f"{domains} domain{'s' * (domains != 1)}, {roles} role{'s' * (roles != 1)}"


class LoadOrganization(Command):
    """Load a folder of domains and roles onto a board, and make their profiles. A fault loads nothing.

    Loading again replaces it. A folder in the board's repository is loaded again whenever a change to it is merged.
    """

    verb = "load-organization"

    folder: Annotated[fields.AbsolutePath, Arg(_FOLDER, metavar="DIR", positional=True)]
    board: BoardSlug = None
    engine: Annotated[Engine | None, Arg("For every role, in place of the files'.")] = None
    command: Annotated[Text, Arg("The program of that engine, shell-quoted.", metavar="ARGV")] = ""

    _drawn: Any = PrivateAttr(default=None)
    _start: dict[str, str] = PrivateAttr(default_factory=dict)

    @model_validator(mode="after")
    def _has_a_whole_engine(self) -> Self:
        try:
            words = shlex.split(self.command)
        except ValueError as error:
            raise ValueError(f"--command is not valid shell quoting: {error}") from None
        if (self.engine == "command" and not words) or (words and not self.engine):
            raise ValueError("Give --engine command together with --command ARGV")
        return self

    @property
    def overrides(self) -> dict[str, str]:
        return self.model_dump(include={"engine", "command"}, exclude_defaults=True)

    def inspect(self, actor: Actor) -> None:
        board, folder = find_board(self.board, actor), Path(self.folder)
        if folder.is_relative_to(workspaces_root().resolve()):
            raise RefusalError(f"{folder} is in a card's workspace. Merge that work, and load it from the repository.")
        self._drawn = _read(folder, self.overrides)
        self._start = following.starting_point(board, folder)

    def run(self, actor: Actor) -> Reply:
        from kanban.organization import loading

        board, drawn, branch = find_board(self.board, actor), self._drawn, self._start["branch"]
        source = {"folder": self.folder, "overrides": self.overrides, "commit": "", **self._start}
        was_organized = board.organized
        changes = loading.apply(board, drawn, actor, **source)
        lines = [f"Loaded {drawn.name} onto board {board.slug}: {_size(drawn)}, under {board.orchestrator_id}."]
        if was_organized:
            differences = [f"{kind.capitalize()}: {', '.join(names)}." for kind, names in changes.items() if names]
            lines += differences or ["No role changed."]
        if left := board.cards.filter(assignee__in=changes["removed"], status__in=UNFINISHED).count():
            lines.append(f"The removed roles' profiles still work their unfinished cards ({left}), with no contracts.")
        if branch:
            enqueue("follow_organizations")
            lines.append(f"Changes to these files take effect once they are merged into {branch}.")
        else:
            lines.append("The folder is on no branch of the board's repository, so load it again after each change.")
        profiles = [role.profile for role in drawn.roles]
        return Reply("\n".join(lines), {"board": board.slug, "name": drawn.name, "profiles": profiles, **changes})


class CheckOrganization(Command):
    """Check an organization's files, and load nothing. In a run, it checks those in the run's worktree."""

    verb = "check-organization"
    writes = False
    open_to_runs = True

    folder: Annotated[fields.AbsolutePath | None, Arg(_FOLDER, metavar="DIR", positional=True, founders_only=True)] = (
        None
    )

    def run(self, actor: Actor) -> Reply:
        if actor.run:
            card = actor.run.about
            path = find_organization(actor.run.board).path_in_repository
            if path is None or actor.run.is_planning or card.original.workspace_kind != WorkspaceKind.WORKTREE:
                raise RefusalError("Your workspace has no copy of the organization's files. There is nothing to check.")
            return Reply(*errands.ask(places.holder(card), "check_organization", card.id))
        if self.folder is None:
            raise UsageError("DIR is required.")
        return Reply(*_checked(Path(self.folder), {}))


def check_here(card_id: str) -> tuple[str, dict[str, Any]]:
    """On the machine that has the card's worktree."""
    card = Card.objects.get(id=card_id)
    organization, workspace = find_organization(card.board), location(card).resolve()
    if not (folder := (workspace / str(organization.path_in_repository)).resolve()).is_relative_to(workspace):
        raise ForbiddenError("The organization's folder leads out of your worktree. Make it a real folder again.")
    return _checked(folder, organization.overrides)


def _checked(folder: Path, overrides: dict[str, str]) -> tuple[str, dict[str, Any]]:
    drawn = _read(folder, overrides)
    return f"{drawn.name} has no faults: {_size(drawn)}.", drawn.document()


class UnloadOrganization(Command):
    """Take a board's organization away, with its routes and contracts. Its profiles and their cards stay."""

    verb = "unload-organization"

    board: BoardSlug = None

    def run(self, actor: Actor) -> Reply:
        from kanban.organization import loading

        board = find_board(self.board, actor)
        loading.unload(find_organization(board), actor)
        return Reply(f"Board {board.slug} has no organization now.", {"board": board.slug})


class ShowOrganization(Command):
    """List the roles of a board's organization."""

    verb = "show-organization"
    writes = False

    board: BoardSlug = None

    def run(self, actor: Actor) -> Reply:
        organization = find_organization(find_board(self.board, actor))
        roles: list[dict[str, Any]] = [
            {"name": role.profile_id, "domain": role.domain and role.domain.slug, "engine": role.profile.engine}
            | {name: getattr(role, name) for name in ("layer", "title", "cardinality", "locks", "inputs", "outputs")}
            for role in organization.roles.select_related("domain", "profile")
        ]
        rows = (
            [*(each[name] for name in ("name", "layer", "cardinality", "engine")), ", ".join(each["locks"])]
            for each in roles
        )
        lines = [
            f"{organization.name}, from {organization.folder}",
            table(["ROLE", "LAYER", "CARDINALITY", "ENGINE", "LOCKS"], rows),
        ]
        if organization.fault:
            lines.append(f"The newest merged files are not in force. {organization.fault}")
        facts = {name: getattr(organization, name) or None for name in ("name", "folder", "branch", "commit", "fault")}
        return Reply("\n".join(lines), {**facts, "roles": roles})


class ShowQueue(Command):
    """Show what a role works on, and the cards that wait for it, in order."""

    verb = "queue"
    writes = False

    role: Annotated[Name, Arg("The role's profile.", metavar="PROFILE", positional=True, picks="profile")]
    board: BoardSlug = None

    def run(self, actor: Actor) -> Reply:
        role = find_role(find_board(self.board, actor), self.role)
        running, waiting = list(queues.cards_of(role, Status.RUNNING)), queues.cards_of(role)
        shown, count = list(waiting[:_LONGEST_QUEUE_SHOWN]), waiting.count()
        reasons = {card_id: wait.reason for card_id, wait in waits(shown).items()}
        rows = [["now", card.id, card.title, ""] for card in running]
        rows += [[str(place), card.id, card.title, reasons[card.id]] for place, card in enumerate(shown, 1)]
        text = table(["PLACE", "CARD", "TITLE", "WHY IT WAITS"], rows) if rows else f"Nothing waits for {self.role}."
        queue = [{"id": card.id, "title": card.title, "reason": reasons[card.id]} for card in shown]
        more = f"\nAnd {count - len(shown):,} more." if count > len(shown) else ""
        return Reply(text + more, {"running": [card.id for card in running], "queue": queue, "count": count})


class Reorder(Command):
    """Move a card within the queue of a singular role. Priorities are changed to make that order."""

    verb = "reorder"

    card: Annotated[CardId, Arg("A card that is ready.", "card", "ID", positional=True, picks="card")]
    position: Annotated[fields.PositiveCount, Arg("Its new place. 1 is next.", metavar="N")]

    def run(self, actor: Actor) -> Reply:
        card = find_card(self.card, actor)
        role = role_on(card.board, card.assignee_id)
        if role is None or role.cardinality == Cardinality.PLURAL:
            raise RefusalError(f"No singular role owns {card.id}, so it is in no queue. Edit its priority instead.")
        if card.status != Status.READY:
            raise RefusalError(f"{card.id} is {in_words(card.status)}, and only ready cards are in a queue.")
        place = queues.reorder(role, card, self.position, actor)
        text = f"{card.id} is number {place} in the queue of {role.profile_id}."
        return Reply(text, {"task_id": card.id, "position": place, "priority": card.priority})


class ListMismatches(Command):
    """Count the handovers that broke a contract, by role and field."""

    verb = "mismatches"
    writes = False

    board: BoardSlug = None

    def run(self, actor: Actor) -> Reply:
        tallies = mismatches.by_role(find_board(self.board, actor))
        found = [{"role": tally.role, **each} for tally in tallies for each in tally.commonest]
        text = table(["ROLE", "SIDE", "FIELD", "PROBLEM", "TIMES"], ([*map(str, each.values())] for each in found))
        return Reply(text if found else "No handover has broken a contract.", {"mismatches": found})


class ProposeContracts(Command):
    """Start a card that proposes better contracts for the recorded mismatches. Its result waits for your review."""

    verb = "propose-contracts"

    board: BoardSlug = None
    role: Annotated[Name | None, Arg("One role. Left out, all.", metavar="PROFILE", picks="profile")] = None
    agent: Annotated[
        Name | None, Arg("Who does the work. Left out, the orchestrator.", metavar="PROFILE", picks="profile")
    ] = None
    input: Annotated[fields.JsonObject, Arg("If that agent's own contract asks for one.", metavar="JSON")] = {}

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor)
        organization = find_organization(board)
        wanted = (
            [find_role(board, self.role).profile_id]
            if self.role
            else organization.roles.values_list("profile", flat=True)
        )
        tallies = [tally for tally in mismatches.by_role(board) if tally.role in wanted]
        if not tallies:
            raise RefusalError(f"No mismatch of {self.role or 'any role'} is recorded, so there is nothing to go on.")
        title = f"Propose better contracts for {self.role or organization.name}"
        if twin := board.cards.filter(status__in=UNFINISHED, under=None, title=title).first():
            raise RefusalError(f"{twin.id} is already proposing these. Finish or discard it first.")
        reply = Create(
            title=title,
            board=board.slug,
            body=mismatches.brief(organization, tallies),
            assignee=self.agent or board.orchestrator_id,
            workspace=WorkspaceKind.WORKTREE.value if organization.path_in_repository else WorkspaceKind.SCRATCH.value,
            input=self.input,
        ).run(actor)
        Card.objects.filter(id=reply.data["id"]).update(needs_review=True)
        return reply
