"""The agent's part of a run: starting its program, watching it, and reading what it printed."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from django.db.models import Q, Sum

from kanban.dispatch import confinement
from kanban.dispatch.environment import agent_environment, base_environment, outbox_environment
from kanban.dispatch.kept import Kept, LogFollower
from kanban.durations import format_duration
from kanban.flow.fields import MAX_LINE, MAX_TEXT
from kanban.folders import run_folder
from kanban.lifecycle import limits
from kanban.lifecycle.events import update
from kanban.models import Budget, Outcome, Role, Run
from kanban.prepared import prepared
from kanban.queries.context import context_for, skills_for
from kanban.redaction import masker
from kanban.teams.seats import rules_to_start_the_app
from kanban.transaction import write
from kanban.workspaces.base import Prepared
from profiles.capabilities import servers_of
from profiles.engines import engine_named
from profiles.engines.base import TEMP_FOLDER, Assignment, Failure, Report, storable
from profiles.models import Profile, Variable

# After its result, a run may still create, link and comment for this long.
RESULT_GRACE_SECONDS = 60

_OUTCOMES = {
    Failure.QUOTA: Outcome.QUOTA,
    Failure.SIGN_IN: Outcome.SIGN_IN,
    Failure.SETUP: Outcome.SPAWN_FAILED,
    Failure.DENIED: Outcome.DENIED,
    Failure.NO_RESULT: Outcome.NO_RESULT,
    Failure.ERROR: Outcome.CRASHED,
}
# A conversation that ended in a fault may be what caused it, or may not exist.
_RESUMABLE = (Outcome.COMPLETED, Outcome.BLOCKED, Outcome.WAITING, Outcome.VERIFY_FAILED, Outcome.QUOTA)


_profile = prepared(lambda name: Profile.objects.filter(name=name))
_variables = prepared(lambda name: Variable.objects.filter(profile=name).values_list("name", "value"))
_role = prepared(lambda board, name: Role.objects.filter(organization=board, profile=name).values_list("id"))
_last_run = prepared(
    lambda card, original, account, run: (
        Run.objects.filter(Q(card=card) | Q(card=original), account=account, plan=None, id__lt=run)
        .order_by("-id")
        .values_list("outcome", "session", "machine")[:1]
    )
)


class Agent:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.kept = Kept(run_folder(run.id) / "agent", run.mark)
        self.engine = engine_named(run.engine)
        self.report = Report()
        self.log = LogFollower(self.kept.folder)
        self.step = ""
        self._heard_at = time.monotonic()
        self._signs_of_life: object = None
        self._result_at: float | None = None
        owner = next(iter(_profile(run.profile)), Profile())
        self._max_runtime = run.about.max_runtime or owner.max_runtime
        self._max_silence = owner.max_silence
        self._tool_servers = servers_of(owner.capabilities, owner.tools)
        self._environment = base_environment() | dict(_variables(run.lender))

    def start(self, workspace: Prepared, url: str) -> int:
        self.kept.folder.mkdir(parents=True, exist_ok=True)
        assignment = self.assignment(workspace, url)
        launch = self.engine.launch(assignment)
        environment = assignment.environment | launch.environment | outbox_environment(self.run.id)
        try:
            argv = confinement.for_agent(launch.argv, self.run, assignment, environment)
        except confinement.ConfinementError as error:
            # It ends as bubblewrap itself would, so that a server which adopts the run reads the same.
            argv = ["/bin/sh", "-c", 'printf "%s\\n" "$0" >&2; exit 1', str(error)]
        secrets = masker().secrets
        return self.kept.start(argv, cwd=workspace.path, environment=environment, stdin=launch.stdin, secrets=secrets)

    def assignment(self, workspace: Prepared, url: str) -> Assignment:
        card = self.run.about
        (lender,) = _profile(self.run.lender)
        notes = f"\n## Your workspace\n\n{workspace.notes}\n" if workspace.notes else ""
        return Assignment(
            card_id=card.id,
            context=self.context() + notes,
            workspace=workspace.path,
            folder=self.kept.folder,
            profile=lender.name,
            command=lender.argv,
            environment=agent_environment(card, workspace.path, lender, url, self.run.mark),
            model=lender.model,
            skills=skills_for(card),
            checks=[command for command in (card.board.setup, (card.reviews or card).verify_command) if command],
            allowed_tools=[*lender.allowed_tools, *rules_to_start_the_app(card.board, self.run)],
            tool_servers=self._tool_servers,
            only_declared_tools=card.board.organized and bool(_role(card.board_id, self.run.profile)),
            resume_session=self._session_to_resume(),
            max_runtime=self._max_runtime,
            max_cost=min((limit.allowed - float(limit.used) for limit in self._dollar_limits()), default=None),
        )

    def context(self) -> str:
        return context_for(self.run.own_card)

    def read_output(self, *, final: bool = False) -> None:
        self.take(self.log.new_lines(final=final))

    def take(self, lines: list[str]) -> None:
        for line in lines:
            self.engine.read(line, self.report)
        entries = (entry for line in reversed(lines[-50:]) for entry in reversed(self.engine.entries(line)))
        if latest := next((entry for entry in entries if entry.kind != "result"), None):
            self.step = " ".join(latest.text[: 4 * MAX_LINE].split())[:MAX_LINE]

    def reason_to_end(self, heartbeat: object, result_by: str) -> tuple[Outcome | None, str] | None:
        """Why a live agent must be ended now, if it must. No outcome means that its result or its output tells."""
        now = time.monotonic()
        if result_by:
            self._result_at = self._result_at or now
            if result_by != self.run.profile or now - self._result_at > RESULT_GRACE_SECONDS:
                return None, ""
        if self.report.hopeless:
            return None, ""
        if (self.kept.seconds or 0) > self._max_runtime:
            return Outcome.TIMED_OUT, f"It reached its time limit of {format_duration(self._max_runtime)}."
        if (signs := (heartbeat, self.kept.output_stamp)) != self._signs_of_life:
            self._signs_of_life, self._heard_at = signs, now
        if now - self._heard_at > self._max_silence:
            return Outcome.SILENT, f"It printed nothing and sent no heartbeat for {format_duration(self._max_silence)}."
        return None

    def conclude(self) -> tuple[Outcome | None, str]:
        """What the ended program's status and output amount to. No outcome means that it finished its work."""
        self.read_output(final=True)
        shutil.rmtree(self.kept.folder / TEMP_FOLDER, ignore_errors=True)
        stderr, exit_code = self.kept.tail("stderr", 2000), self.kept.exit_code
        if self.kept.could_not_start:
            return Outcome.SPAWN_FAILED, f"{stderr.strip()} Install it, or correct the command of {self.run.lender}."
        if exit_code == 1 and stderr.startswith(confinement.COMPLAINT) and not self.kept.tail("stdout", 1):
            return Outcome.SPAWN_FAILED, f"{stderr.strip()}\n{confinement.ADVICE}"
        if exit_code is None:
            return Outcome.CRASHED, "Its keeper was killed, or the machine restarted."
        self.engine.conclude(self.report, exit_code, stderr)
        if self.report.capped and (limit := self._spent_dollars()):
            return Outcome.OVER_BUDGET, limit.cause
        if self.report.failure:
            return _OUTCOMES[self.report.failure], storable(self.report.error[:MAX_TEXT])
        if self.run.about.reviews_id and (self.run.about.is_qa or not self.engine.exit_is_a_verdict):
            return Outcome.NO_RESULT, "The reviewer ended without giving a verdict."
        return None, ""

    @property
    def last_words(self) -> str:
        return storable(self.report.summary[:MAX_TEXT])

    def observations(self) -> dict[str, Any]:
        """Fields of the run's row."""
        self.engine.read_files(self._environment, self.report)
        report, usage = self.report, asdict(self.report.usage)
        if report.session and report.cumulative:
            earlier = Run.objects.filter(board=self.run.board_id, session=report.session, id__lt=self.run.id)
            spent = earlier.aggregate(**{f"{name}_sum": Sum(name, default=0) for name in report.cumulative})
            for name in report.cumulative:
                if usage[name] is not None and usage[name] >= spent[f"{name}_sum"]:
                    usage[name] -= spent[f"{name}_sum"]
        seen = {"session": storable(report.session)[:200], "model": storable(report.model)[:200]}
        return {
            **usage,
            **{name: value for name, value in seen.items() if value},
            "seconds": self.kept.seconds or self.run.seconds,
            "denied": [storable(text)[:1000] for text in report.denied[:20]],
            "resets_at": report.resets_at,
        }

    def _dollar_limits(self) -> Iterator[limits.Limit]:
        return limits.budgets(self.run.about, self.run.profile, self.run, measure=Budget.Measure.DOLLARS)

    def _spent_dollars(self) -> limits.Limit | None:
        """None if the program stopped at a limit that was not ours, which is then an ordinary failure."""
        cost = self.observations()["cost"]
        with write(quietly=True):
            update(self.run, cost=cost)
        return next((limit for limit in self._dollar_limits() if limit.spent), None)

    def _session_to_resume(self) -> str:
        card = self.run.about
        last = _last_run(card.id, card.reworks_id or card.id, self.run.account, self.run.id)
        # An engine keeps a conversation on the machine that held it.
        here = self.run.machine_id
        return next((session for outcome, session, machine in last if outcome in _RESUMABLE and machine == here), "")
