"""Trying a command or an engine once, as a run would meet it, in a folder that is then thrown away."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from kanban.dispatch.checks import run_check
from kanban.dispatch.environment import base_environment
from kanban.dispatch.kept import Kept, LogFollower
from kanban.dispatch.processes import new_mark
from kanban.folders import home
from kanban.queries.transcript import plain
from kanban.setup.engines import Program
from kanban.setup.project import Project
from profiles.engines import engine_named
from profiles.engines.base import Failure, Report
from profiles.hermes_home import hermes_root, profile_names
from profiles.models import Profile

COMMAND_SECONDS = 600
ENGINE_SECONDS = 90

_IMPATIENT = {"CLAUDE_CODE_MAX_RETRIES": "1"}
_PROMPT = "Reply with the one word: ready"
# With no board and no tools, as there may be no server yet.
_QUESTIONS = {
    "claude": ["-p", "--output-format", "stream-json", "--verbose", "--strict-mcp-config", "--max-turns", "1"],
    "codex": ["exec", "--json", "--skip-git-repo-check", "--disable", "unbounded_connection_retries", "-"],
    "agy": ["--output-format", "stream-json", "--disable-slash-commands", "-p", _PROMPT],
    "hermes": ["chat", "-Q", "-q", _PROMPT],
}


@dataclass(frozen=True)
class Trial:
    subject: str
    passed: bool
    verdict: str
    output: str = ""


def try_commands(project: Project, setup: str, verify: str, copy_files: list[str]) -> Iterator[Trial]:
    """In a clone, so that the user's repository is not even told of a worktree."""
    with _throwaway() as folder:
        checkout = folder / "checkout"
        project.git("clone", "--quiet", "--shared", "--branch", project.branch, "--", str(project.root), str(checkout))
        # A worktree shares the repository's own ignore rules, and a clone does not.
        _copy(project.repository.git_folder, checkout / ".git", "info/exclude")
        for name in filter(None, copy_files):
            _copy(project.root, checkout, name)
        for step, command in (("Setup", setup), ("Verify", verify)):
            if not command:
                continue
            kept = Kept(folder / step, new_mark())
            try:
                check = run_check(command, kept, cwd=checkout, environment=base_environment(), timeout=COMMAND_SECONDS)
            finally:
                kept.end()
            if not check.passed:
                output = "\n".join(plain(check.output).strip().splitlines()[-20:])
                yield Trial(step, False, f"`{command}` fails on an untouched checkout of {project.branch}.", output)
                return
            yield Trial(step, True, f"`{command}` passed in {kept.seconds or 0:.1f} s.")
        changed = [line[3:] for line in project.git("status", "--porcelain", cwd=checkout).splitlines()]
        if left := [name for name in changed if name not in copy_files]:
            verdict = "These commands leave files that would be committed with an agent's work. Add them to .gitignore."
            yield Trial("Leftovers", False, verdict, "\n".join(left[:20]))


def try_engine(program: Program, variables: dict[str, str]) -> Trial:
    """Asks the model one short question, with the environment that a run would get."""
    profile = Profile.objects.filter(name=program.profile).first()
    environment = base_environment() | program.settings_here | (profile.environment if profile else {}) | variables
    argv = profile.argv if profile and profile.command else program.argv
    if program.engine == "hermes" and program.profile in profile_names(hermes_root(environment)):
        argv += ["-p", program.profile]
    argv += _QUESTIONS[program.engine]
    engine, report = engine_named(program.engine), Report()
    with _throwaway() as folder, closing(LogFollower(folder / "engine")) as log:
        kept = Kept(folder / "engine", new_mark())
        (folder / "empty").mkdir()
        try:
            kept.start(argv, cwd=folder / "empty", environment=environment | _IMPATIENT, stdin=_PROMPT)
            while kept.is_live and (kept.seconds or 0) < ENGINE_SECONDS:
                time.sleep(0.05)
            timed_out = kept.is_live
        finally:
            kept.end()
        if kept.exit_code == 0 and not timed_out:
            return Trial(program.label, True, f"It answered in {kept.seconds or 0:.1f} s.")
        for line in log.new_lines(final=True):
            engine.read(line, report)
        said = plain(report.error or kept.tail("stdout", 1000) + kept.tail("stderr", 1000)).strip()
    for name in program.variables:
        said = said.replace(environment[name], f"${name}") if environment.get(name) else said
    return Trial(program.label, False, _advice(program, report.failure, environment, timed_out=timed_out), said)


def _advice(program: Program, failure: Failure | None, environment: dict[str, str], *, timed_out: bool) -> str:
    cause = "It is not signed in." if failure == Failure.SIGN_IN else "It failed."
    if timed_out:
        cause = f"It did not answer in {ENGINE_SECONDS} s."
    elif failure == Failure.QUOTA:
        return "It is out of quota for now. Its cards move to the next engine, or wait."
    if withheld := [name for name in program.variables_here if name not in environment]:
        return f"{cause} Runs do not get {withheld[0]} from your shell unless you choose --pass-env {withheld[0]}."
    return f"{cause} Run `{program.name}` yourself, sign in, and try again."


def _copy(origin: Path, checkout: Path, name: str) -> None:
    source, target = origin / name, checkout / name
    if source.exists() and target.resolve().is_relative_to(checkout.resolve()):
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
        else:
            shutil.copy(source, target)


@contextmanager
def _throwaway() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="trial-", dir=home(), ignore_cleanup_errors=True) as folder:
        yield Path(folder)
