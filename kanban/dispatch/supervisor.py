"""One run, from its claim to its settling, on a thread of its own.

Each step first looks at what has already happened, so a run that is adopted after a crash takes the same steps.
"""

import textwrap
import threading
import time
from dataclasses import dataclass, replace
from datetime import datetime

from django.utils import timezone

from kanban.actor import DISPATCHER
from kanban.dispatch import verification
from kanban.dispatch.agent import Agent
from kanban.dispatch.checks import Check, run_check
from kanban.dispatch.environment import card_environment
from kanban.dispatch.kept import Kept
from kanban.dispatch.settle import Fault, settle
from kanban.folders import run_folder
from kanban.lifecycle import gates, limits
from kanban.lifecycle.events import record, update
from kanban.machines import outbox
from kanban.models import Card, Outcome, Result, Run, Scope
from kanban.organization import branching
from kanban.queries.lookup import whole_card
from kanban.redaction import masker
from kanban.storage.handover import Handover
from kanban.transaction import check_fence, release_connection, write
from kanban.workspaces import life
from kanban.workspaces.base import ElsewhereError, Prepared, WorkspaceError
from kanban.workspaces.location import location

_PROGRESS_SECONDS = 2.0


@dataclass(frozen=True)
class News:
    """The fields of a run that others write. The dispatcher reads them for all runs at once."""

    stopped_by: str
    result_by: str
    heartbeat_at: datetime | None


class Supervisor:
    agent_class = Agent
    tick_seconds = 0.5

    def __init__(self, run: Run, url: str) -> None:
        self.run = run
        self.url = url
        self.news = News(run.stopped_by, run.result_by, run.heartbeat_at)
        self.woken = threading.Event()
        self.fault: Fault | None = None
        self.handover = Handover(run)

    def hear(self, news: News) -> None:
        if news != self.news:
            self.news = news
            self.woken.set()

    def supervise(self) -> None:
        if not self.run.closed_at:
            agent = self.agent_class(self.run) if self.run.engine else None
            try:
                self.work(agent)
            finally:
                if agent:
                    agent.log.close()
        if not self.fault:
            self.commit_workspace()
        if not self.fault:
            self.verify()
        if not self.fault:
            self.merge_back()
        self.settle()

    def work(self, agent: Agent | None) -> None:
        if agent is None or not agent.kept.was_started:
            workspace = self.prepare_workspace()
            if workspace is None or agent is None:
                return self.close(None)
            self.start_agent(agent, workspace)
        self.watch(agent)
        self.end_processes(agent.kept)
        outbox.deliver(agent, self.url, lambda: bool(self.news.stopped_by))
        return self.close(agent)

    def prepare_workspace(self) -> Prepared | None:
        card = self.run.own_card
        if self.news.stopped_by:
            return None
        try:
            branching.before_run(card)
            workspace = life.prepare(card)
            if workspace.needs_setup:
                workspace = self.set_up(card, workspace)
        except WorkspaceError as error:
            self.note_fault(error)
            return None
        return None if self.news.stopped_by else workspace

    def set_up(self, card: Card, workspace: Prepared) -> Prepared:
        if not (message := life.finish_setup(card, self.check("setup", card.board.setup, workspace))):
            return workspace
        if not life.differs_from_base(card):
            raise WorkspaceError(message, shared=True)
        # The work itself may have broken it, and then only an agent can mend or reject that.
        quoted = textwrap.indent(message, "> ", lambda line: True)
        return replace(workspace, notes=f"{workspace.notes}\n\n{quoted}".strip())

    def start_agent(self, agent: Agent, workspace: Prepared) -> None:
        check_fence()
        self.handover.before_agent()
        pid = agent.start(workspace, self.url)
        with write():
            record(self.run.own_card, DISPATCHER, "spawned", run=self.run, pid=pid)

    def watch(self, agent: Agent) -> None:
        agent.kept.on_exit(self.woken.set)
        reported = time.monotonic()
        while agent.kept.is_live and not self.news.stopped_by and not self.run.failure:
            agent.read_output()
            self.handover.keep_up()
            ending = agent.reason_to_end(self.news.heartbeat_at, self.news.result_by)
            if not ending and time.monotonic() - reported > _PROGRESS_SECONDS:
                reported, ending = time.monotonic(), self.report_progress(agent)
            if ending:
                # Stored before the signal, or after a crash the signal's exit status would be taken for the cause.
                with write(quietly=True):
                    update(self.run, failure=ending[0] or "", error=ending[1])
                return
            release_connection()
            self.woken.wait(self.tick_seconds)
            self.woken.clear()

    def report_progress(self, agent: Agent) -> tuple[Outcome, str] | None:
        changes = agent.observations() | ({"step": agent.step} if agent.step else {})
        agent.step = ""
        with write(quietly=True):
            update(self.run, **changes)
        spent = (limit for limit in limits.budgets(self.run.about, self.run.profile, self.run) if limit.spent)
        return (Outcome.OVER_BUDGET, limit.cause) if (limit := next(spent, None)) else None

    def end_processes(self, kept: Kept) -> None:
        def stuck(pid: int) -> None:
            with write(quietly=True):
                update(self.run, step=f"Process {pid} has outlived SIGKILL. The card is held until it has gone.")

        release_connection()
        kept.end(stuck)

    def close(self, agent: Agent | None) -> None:
        """From here on the run's result cannot change, so what is verified is what is settled."""
        run, changes = self.run, {}
        if agent:
            failure, error = agent.conclude()
            changes = agent.observations() | {"exit_code": agent.kept.exit_code}
            if failure and not run.failure:
                changes |= {"failure": failure, "error": error}
        else:
            # A setup command may have outlived the server that started it.
            self.end_processes(self.kept("setup"))
        with write(quietly=True):
            run.refresh_from_db()
            if agent and not (run.result or run.failure or failure):
                changes |= {"result": Result.COMPLETED, "result_by": run.profile, "summary": agent.last_words}
            if self.fault:
                changes |= {"failure": Outcome.WORKSPACE_FAILED, "error": self.fault.text}
            update(run, closed_at=timezone.now(), token_digest="", **changes)

    def commit_workspace(self) -> None:
        """Whatever the run left is committed, however it ended."""
        if self.run.commit or self.run.failure == Outcome.WORKSPACE_FAILED:
            return None
        try:
            snapshot = life.snapshot(self.run.own_card)
        except WorkspaceError as error:
            return self.note_fault(error)
        if snapshot:
            with write(quietly=True):
                update(self.run, commit=snapshot.commit, changed_files=snapshot.changed_files[:1000])
                facts = {"commit": snapshot.commit, "base_commit": snapshot.base_commit}
                update(self.run.own_card.original, has_changes=snapshot.has_changes, **facts)
        return None

    def verify(self) -> None:
        run = self.run
        if run.result != Result.COMPLETED or run.failure == Outcome.WORKSPACE_FAILED:
            return
        card = whole_card(run.card_id)[0]
        if conflicts := life.unresolved_conflicts(card, run):
            with write(quietly=True):
                update(run, verify_command="git diff --check", verify_passed=False, verify_output=conflicts)
            return
        command = run.verify_command or card.verify_command
        if not command or gates.must_gather(card, run):
            return
        if run.verify_passed is None and not (run.stopped_by and not run.verify_command):
            check = self.run_verify_command(card, command)
            with write(quietly=True):
                update(run, verify_passed=check.passed, verify_output=check.output)
        if run.verify_passed is False and not self.news.stopped_by:
            self.fault = verification.fault_of_the_base(card, run, self.check)

    def run_verify_command(self, card: Card, command: str) -> Check:
        if not self.run.verify_command:
            with write():
                update(self.run, verify_command=command, step="Verifying")
                record(card, DISPATCHER, "verifying", run=self.run, command=command)
        return self.check("verify", command, Prepared(location(card)))

    def merge_back(self) -> None:
        try:
            branching.after_checks(self.run)
        except WorkspaceError as error:
            self.note_fault(error)

    def settle(self) -> None:
        if self.news.stopped_by:
            # A check may have outlived the server that started it.
            self.end_processes(self.kept("verify"))
        self.handover.finish()
        settle(self.run.id, self.fault)

    def check(self, name: str, command: str, workspace: Prepared) -> Check:
        card = self.run.own_card
        return run_check(
            command,
            self.kept(name),
            cwd=workspace.path,
            environment=card_environment(card, workspace.path),
            timeout=card.board.check_timeout,
            cancelled=lambda: bool(self.news.stopped_by),
            woken=self.woken,
            meanwhile=self.handover.keep_up,
        )

    def kept(self, name: str) -> Kept:
        return Kept(run_folder(self.run.id) / name, self.run.mark)

    def note_fault(self, error: WorkspaceError) -> None:
        text = masker().text(str(error))  # Git quotes a remote's address, password and all.
        self.fault = Fault(text, Scope.WORKTREES, self.run.board_id) if error.shared else Fault(text)
        self.fault = replace(self.fault, moves_on=isinstance(error, ElsewhereError))

    def give_up(self, error: Exception) -> None:
        """After a fault of our own: end the run's processes, keep its result, and ask a person."""
        self.end_processes(self.kept("agent"))
        self.fault = Fault(f"The dispatcher could not go on with this run: {type(error).__name__}: {error}")
        self.handover.finish()
        settle(self.run.id, self.fault)
