"""Making boards, setting them up, and pausing them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from django.conf import settings
from django.db.models import Exists, OuterRef

from kanban.actor import Actor
from kanban.errors import RefusalError, UsageError
from kanban.flow import fields
from kanban.flow.command import Command, Reply, columns_of
from kanban.flow.fields import Arg, Line, Name, NameOrEmpty, PositiveCount, Slug, Switch, Text
from kanban.lifecycle.events import record_general, update
from kanban.lifecycle.moves import reconsider
from kanban.models import Board, Installation, Link, Status
from kanban.models.card import UNFINISHED
from kanban.queries.lookup import find_board, find_profile
from kanban.routines import schedules
from kanban.teams import topologies
from kanban.workspaces import life
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.bases import Base
from kanban.workspaces.repository import open_repository


class CreateBoard(Command):
    """Make a board. If it exists, it is left as it is."""

    verb = "create-board"

    slug: Slug
    name: Annotated[Line, Arg("The name that people see.")] = ""
    subject: Annotated[Line, Arg("What its tickets are about, in one line.")] = ""
    description: Annotated[Text, Arg("What it is for.")] = ""

    def run(self, actor: Actor) -> Reply:
        defaults = {"name": (self.name or self.slug)[:200], "subject": self.subject, "description": self.description}
        board, created = Board.objects.get_or_create(slug=self.slug, defaults=defaults)
        if created:
            record_general(board, actor, "board_created")
        text = f"Created board {board.slug}." if created else f"Board {board.slug} already exists."
        return Reply(text, {"slug": board.slug, "created": created})


class SetBoard(Command):
    """Change a board's settings. Those that you leave out stay as they are, and an empty value clears one."""

    verb = "set-board"

    slug: Slug
    name: Annotated[fields.FilledLine | None, Arg("The name that people see.")] = None
    subject: Annotated[Line | None, Arg("What its tickets are about, in one line.")] = None
    description: Annotated[Text | None, Arg("What it is for.")] = None
    private: Annotated[Switch | None, Arg("Hide it from tenants.")] = None
    time_zone: Annotated[fields.TimeZone | None, Arg("For its routines, such as Europe/Paris.", metavar="ZONE")] = None
    repository: Annotated[
        fields.AbsolutePath | Literal[""] | None, Arg("The git repository that worktrees come from.", metavar="PATH")
    ] = None
    base_branch: Annotated[
        fields.Branch | None, Arg("The branch that work starts from and lands on.", metavar="BRANCH")
    ] = None
    default_workspace: Annotated[fields.Workspace | None, Arg("For new cards.", "workspace")] = None
    setup: Annotated[Text | None, Arg("A shell command that prepares a new worktree.", metavar="CMD")] = None
    copy_files: Annotated[
        list[Line] | None, Arg("An ignored file, such as .env, to copy into worktrees.", "copy-file", "PATH")
    ] = None
    verify: Annotated[Text | None, Arg("A shell command that work must pass.", metavar="CMD")] = None
    check_timeout: Annotated[fields.Seconds | None, Arg("For setup and verify.", metavar="DURATION")] = None
    reviewer: Annotated[NameOrEmpty | None, Arg("The agent that reviews.", metavar="PROFILE", picks="profile")] = None
    orchestrator: Annotated[
        NameOrEmpty | None, Arg("The agent whose new cards enter lane h.", metavar="PROFILE", picks="profile")
    ] = None
    reviews_changes: Annotated[Switch | None, Arg("Review every card that changed files.", "review")] = None
    lands_by: Annotated[Literal["merge", "pull-request"] | None, Arg("How approved work reaches the base.")] = None
    auto_merge: Annotated[Switch | None, Arg("Merge as soon as work is approved.")] = None
    auto_decompose: Annotated[Switch | None, Arg("The orchestrator proposes a plan for founders' triage cards.")] = None
    max_running: Annotated[fields.Count | None, Arg("Live runs at once; 0 for no limit.", metavar="N")] = None
    max_subcards: Annotated[PositiveCount | None, Arg("Cards that agents make under one card.", metavar="N")] = None
    max_depth: Annotated[PositiveCount | None, Arg("How deep agents' cards nest.", metavar="N")] = None
    max_handoffs: Annotated[PositiveCount | None, Arg("Handoffs of one card.", metavar="N")] = None
    max_card_runs: Annotated[PositiveCount | None, Arg("Runs of one card in a day.", metavar="N")] = None
    max_board_runs: Annotated[PositiveCount | None, Arg("Runs on the board in a day.", metavar="N")] = None

    @classmethod
    def present_values(cls, subject: Mapping[str, str], actor: Actor) -> dict[str, Any]:
        board = find_board(subject.get("slug", ""), actor)
        return columns_of(board) | {"max_running": board.max_running or 0}

    def inspect(self, actor: Actor) -> None:
        if self.repository and settings.COCKPIT_CLUSTER:
            life.check_shared(self.repository)
        elif self.repository and not Path(self.repository, ".git").exists():
            raise RefusalError(f"{self.repository} is not the top of a git repository. Run `git init` there first.")
        if self.base_branch and (repository := self.repository or find_board(self.slug, actor).repository):
            _check_branch_exists(repository, self.base_branch)
        for name in self.copy_files or []:
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise UsageError(f"--copy-file: {name} is outside the repository. Give a path inside it.")

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.slug, actor)
        given = self.model_dump(exclude={"slug", "by"}, exclude_none=True)
        if not given:
            raise UsageError("Say what to change, with a flag such as --verify or --reviewer.")
        if board.organized and self.orchestrator not in (None, board.orchestrator_id):
            raise RefusalError("Its organization names the orchestrator. Change organization.yaml, and load that.")
        update(board, **{name: _stored(name, value) for name, value in given.items()})
        if self.repository and not self.default_workspace:
            topologies.follow_repository(board)
        if board.default_workspace == "worktree" and not board.repository:
            raise RefusalError(f"Board {board.slug} needs a repository to make worktrees of. Give --repository.")
        if self.auto_decompose == "on" and board.orchestrator_id is None:
            raise RefusalError(f"Board {board.slug} needs an agent to decompose its cards. Give --orchestrator.")
        if self.time_zone:
            schedules.rearm(board)
        record_general(board, actor, "board_changed", fields=sorted(given))
        return Reply(f"Changed board {board.slug}.", {"slug": board.slug, "changed": sorted(given)})


def _check_branch_exists(repository: str, branch: str) -> None:
    try:
        opened = open_repository(Path(repository))
        opened.fetch()
        found = Base(opened, branch).tip()
    except WorkspaceError as error:
        raise RefusalError(str(error)) from None
    if not found:
        way = "Push it to the remote" if opened.is_clone else "Make or fetch it"
        raise RefusalError(f"{repository} has no branch {branch}. {way} first.")


def _stored(name: str, value: Any) -> Any:
    if name in ("private", "reviews_changes", "auto_merge", "auto_decompose"):
        return value == "on"
    if name in ("reviewer", "orchestrator"):
        profile = find_profile(value) if value else None
        if profile and not profile.engine:
            raise RefusalError(f"{value} has no engine, so it cannot be the {name}. Choose an agent's profile.")
        return profile
    if name == "copy_files":
        return [path for path in value if path]
    if name == "max_running":
        return value or None
    return value[:200] if name == "name" else value


class PauseSwitch(Command):
    paused: ClassVar[bool]

    board: Annotated[Name | None, Arg("One board. Left out, it means everything.", picks="board")] = None

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor) if self.board else None
        update(board or Installation.objects.get_or_create()[0], paused=self.paused)
        if board and not self.paused:
            # An import keeps statuses, so a card may be in `todo` with nothing left to wait for.
            held = Link.objects.filter(child=OuterRef("id"), parent__status__in=UNFINISHED)
            for card in board.cards.filter(~Exists(held), status=Status.TODO).select_related("assignee"):
                reconsider(card)
        record_general(board, actor, "paused" if self.paused else "resumed")
        subject = f"Board {board.slug}" if board else "Dispatch"
        state = "paused. Live runs finish, and no new one starts" if self.paused else "no longer paused"
        return Reply(f"{subject} is {state}.", {"board": self.board, "paused": self.paused})


class Pause(PauseSwitch):
    """Start no new run, on one board or on all of them. Live runs finish."""

    verb = "pause"
    paused = True


class Unpause(PauseSwitch):
    """Undo a pause."""

    verb = "resume"
    paused = False
