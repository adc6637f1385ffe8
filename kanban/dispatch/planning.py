"""Planning runs, and the turns of conversations. They take a slot and budget as any run does, but move no card."""

from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path

from kanban.actor import DISPATCHER
from kanban.conversations import briefing, turns
from kanban.conversations.queries import why_it_waits
from kanban.conversations.speech import Speech
from kanban.dispatch.agent import Agent
from kanban.dispatch.claim import engine_of, new_run
from kanban.dispatch.kept import as_text, log_parts
from kanban.dispatch.slots import Slots
from kanban.dispatch.supervisor import Supervisor
from kanban.folders import run_folder
from kanban.lifecycle import limits
from kanban.lifecycle.events import update
from kanban.machines.placement import lender_here, slots_on
from kanban.models import Card, Conversation, Machine, Message, Outcome, Plan, PlanState, Run, WorkspaceKind
from kanban.plans import drafting
from kanban.plans.ending import close, tell
from kanban.prepared import prepared
from kanban.redaction import masker
from kanban.transaction import announce, write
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


_queued = prepared(
    lambda: (
        Plan.objects.filter(state=PlanState.QUEUED)
        .values_list("board")
        .union(Conversation.objects.filter(due_at__isnull=False).values_list("board"), all=True)[:1]
    )
)


def any_queued() -> bool:
    return bool(_queued())


def queue_automatic_plans() -> None:
    for board in drafting.boards_due():
        if drafting.next_to_decompose(board):
            with write():
                # Read again under the lock.
                due = drafting.boards_due().filter(slug=board.slug).first()
                if due and (card := drafting.next_to_decompose(due)):
                    drafting.request(card, DISPATCHER, "decompose", due.orchestrator_id)


def claim_planning(machine: Machine) -> Run | None:
    """A turn comes first, as a founder is waiting for it, and then the plans that a founder asked for."""
    with write(quietly=True):
        slots = slots_on(machine)
        if not slots.machine_is_full and (run := _claim_turn(slots, machine)):
            return run
        queued = Plan.objects.filter(state=PlanState.QUEUED).select_related("card__board")
        for plan in [] if slots.machine_is_full else queued.order_by("automatic", "created_at"):
            assert plan.card is not None  # Only a card is planned by an agent.
            planner = Profile.objects.filter(name=plan.planner).exclude(engine="").first()
            if planner and slots.hold_on_plan(plan):
                continue
            lender = lender_here(slots, planner, set(plan.runs.values_list("lender", flat=True))) if planner else None
            if planner and not lender:
                continue
            announce()
            if planner is None or lender is None:
                close(plan, DISPATCHER, PlanState.FAILED, f"{plan.planner} is no longer an agent's profile.")
            elif limit := next((each for each in limits.on_new_run(_as_if(planner, plan.card)) if each.spent), None):
                limit.stop(plan.card)
                slots = slots_on(machine)
            else:
                return _start(plan, plan.card, planner, lender, machine)
    return None


def _start(plan: Plan, card: Card, planner: Profile, lender: Profile, machine: Machine) -> Run:
    run = new_run(card, planner, machine, plan=plan, **engine_of(lender, card))
    update(plan, state=PlanState.DRAFTING)
    tell(plan, DISPATCHER, "planning", run=run, run_id=run.id, planner=planner.name)
    return run


def _claim_turn(slots: Slots, machine: Machine) -> Run | None:
    for conversation in Conversation.objects.filter(due_at__isnull=False).order_by("due_at"):
        if conversation.runs.filter(ended_at=None).exists() or why_it_waits(conversation, slots):
            continue
        agent, about = Profile.objects.get(name=conversation.agent), conversation.about
        if (lender := lender_here(slots, agent, conversation.tried)) is None:
            continue
        run = new_run(conversation, agent, machine, **engine_of(lender, about))
        conversation.messages.create(kind=Message.Kind.REPLY, author=agent.name, run=run)
        update(conversation, due_at=None)
        turns.publish(conversation, DISPATCHER, "chat_turn_started", run_id=run.id)
        announce()
        return run
    return None


def _as_if(planner: Profile, card: Card) -> Card:
    """A copy that the planner owns, since the run spends the planner's budgets and not the owner's."""
    owned = copy(card)
    owned.assignee = planner
    return owned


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
