"""Running a planner, or one turn of a conversation. Either only reads, in a folder that is thrown away."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kanban.conversations import briefing
from kanban.conversations.speech import Speech
from kanban.dispatch.agent import Agent
from kanban.dispatch.kept import as_text, log_parts
from kanban.dispatch.supervisor import Supervisor
from kanban.folders import run_folder
from kanban.lifecycle.events import update
from kanban.models import Message, Outcome, Run, WorkspaceKind
from kanban.redaction import masker
from kanban.transaction import write
from kanban.workspaces.base import Prepared, WorkspaceError
from kanban.workspaces.bases import base_of
from kanban.workspaces.location import shared_location
from kanban.workspaces.removal import remove_tree
from kanban.workspaces.repository import repository_of
from profiles.engines import engine_named
from profiles.engines.base import Assignment
from profiles.models import EngineName, Profile

# The engines that can be kept from writing, and so may be pointed at a folder of the user's.
_CONFINED = (EngineName.HERMES, EngineName.CLAUDE, EngineName.CODEX)


class PlanningAgent(Agent):
    def assignment(self, workspace: Prepared, url: str) -> Assignment:
        usual = super().assignment(workspace, url)
        folder = _users_folder(self.run)
        return replace(
            usual,
            read_only=True,
            environment=usual.environment | {"HERMES_PROFILE": self.run.profile},
            skills=Profile.objects.get(name=self.run.profile).skills,
            checks=[],
            # In a rule, an absolute path starts with two slashes.
            allowed_tools=[f"Read(/{folder}/**)"] if folder and self.run.engine == EngineName.CLAUDE else [],
            resume_session="",
        )


class PlanningSupervisor(Supervisor):
    """The run works in a folder that is thrown away, so nothing is committed or verified."""

    agent_class = PlanningAgent

    @property
    def folder(self) -> Path:
        return run_folder(self.run.id) / "workspace"

    def prepare_workspace(self) -> Prepared | None:
        if self.news.stopped_by:
            return None
        remove_tree(self.folder)
        self.folder.mkdir(parents=True)
        try:
            notes = self.furnish()
        except WorkspaceError as error:
            self.note_fault(error)
            return None
        return None if self.news.stopped_by else Prepared(self.folder, notes=notes)

    def furnish(self) -> str:
        return _furnish(self.run, self.folder)

    def commit_workspace(self) -> None:
        pass

    def verify(self) -> None:
        pass

    def merge_back(self) -> None:
        pass

    def settle(self) -> None:
        remove_tree(self.folder)
        super().settle()


class TurnAgent(PlanningAgent):
    """Its reply is put together from the log's start, so a server that adopts the run stores the same text."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.speech = Speech(self.engine)

    def context(self) -> str:
        return briefing.context_for(self.run)

    def assignment(self, workspace: Prepared, url: str) -> Assignment:
        usual, name = super().assignment(workspace, url), str(self.run.conversation_id)
        # Hermes offers the board's tools only to a process that has a task.
        environment = usual.environment | {"HERMES_KANBAN_TASK": name}
        return replace(usual, card_id=name, environment=environment, conversing=True)

    def take(self, lines: list[str]) -> None:
        for line in lines:
            self.engine.read(line, self.report)
            self.speech.hear(line)
        if not lines:
            return
        text, doing = self.speech.text(masker()), self.speech.doing
        if (text, doing) != (self.run.reply.text, self.run.step):
            with write(quietly=True):
                update(self.run.reply, text=text)
                update(self.run, step=doing)

    def conclude(self) -> tuple[Outcome | None, str]:
        """Its words or its draft are its result."""
        failure, error = super().conclude()
        if failure not in (None, Outcome.NO_RESULT, Outcome.DENIED):
            return failure, error
        if Message.objects.filter(run=self.run).exclude(text="", plan=None).exists():
            return None, ""
        return (failure, error) if failure == Outcome.DENIED else (Outcome.NO_RESULT, "It ended without a word.")

    @property
    def last_words(self) -> str:
        """They are in the conversation. A run's summary is searched as its card's."""
        return ""


class TurnSupervisor(PlanningSupervisor):
    agent_class = TurnAgent
    tick_seconds = 0.08

    def furnish(self) -> str:
        try:
            return super().furnish()
        except WorkspaceError as error:
            # Talking needs no files.
            return masker().text(f"The project's files cannot be read just now. {error}")

    def start_agent(self, agent: Agent, workspace: Prepared) -> None:
        agent.start(workspace, self.url)

    def settle(self) -> None:
        if self.run.engine in (EngineName.CLAUDE, EngineName.HERMES):
            _drop_pieces(self.run)
        super().settle()


def supervisor_for(run: Run) -> type[Supervisor]:
    return TurnSupervisor if run.conversation_id else PlanningSupervisor if run.plan_id else Supervisor


def _drop_pieces(run: Run) -> None:
    """The log also has each message whole and masked, and the pieces may add up to a secret."""
    engine = engine_named(run.engine)
    for part in log_parts(run_folder(run.id) / "agent"):
        with suppress(OSError):
            lines, clean = part.read_bytes().splitlines(keepends=True), part.with_name("whole-messages")
            clean.write_bytes(b"".join(line for line in lines if not engine.piece(as_text(line))))
            clean.replace(part)


def _users_folder(run: Run) -> str:
    """Among several machines, another worker may have it."""
    in_folder = run.about.workspace_kind == WorkspaceKind.DIR and run.about.files_on_id in (None, run.machine_id)
    return str(shared_location(run.about)) if in_folder and run.engine in _CONFINED else ""


def _furnish(run: Run, folder: Path) -> str:
    """Returns what the agent is told about its folder."""
    card = run.about
    if card.workspace_kind == WorkspaceKind.DIR or not (card.workspace_path or card.board.repository):
        files = _users_folder(run)
        return f"The card's files are in {files}, which you can read." if files else "It is an empty folder."
    repository = repository_of(card)
    commit = card.commit or base_of(card, repository).tip()
    # A clone with no remote, not a worktree: a worktree shares its branches and stash with the user's checkout.
    repository.git("clone", "--quiet", "--shared", "--no-checkout", "--origin=origin", "--", ".", str(folder))
    repository.git("remote", "remove", "origin", cwd=folder)
    repository.git("checkout", "--quiet", "--detach", commit, cwd=folder)
    return f"It is a copy of the project's repository at {commit[:12]}, for you to read. It is thrown away afterwards."
