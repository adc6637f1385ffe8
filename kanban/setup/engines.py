"""The coding agents that are installed on this machine."""

import os
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from kanban.dispatch.environment import base_environment
from kanban.errors import UsageError

_VERSION_PATIENCE_SECONDS = 30
_ANTHROPIC = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_BASE_URL")


@dataclass(frozen=True)
class Program:
    name: str
    label: str
    engine: str
    profile: str
    variables: tuple[str, ...]  # Those by which it may be signed in. A run gets none unless its profile has them.
    home_variable: str = ""  # Moves its settings and its sign-in, so it is always passed on.
    command: str = ""
    opt_in: bool = False

    @property
    def argv(self) -> list[str]:
        return shlex.split(self.command or self.name)

    @property
    def variables_here(self) -> list[str]:
        return [name for name in self.variables if os.environ.get(name)]

    @property
    def settings_here(self) -> dict[str, str]:
        return {self.home_variable: folder} if (folder := os.environ.get(self.home_variable)) else {}


# In the order of the proposed fallback chain. Hermes reserves the profile name "hermes".
PROGRAMS = {
    program.name: program
    for program in (
        Program("claudy", "claudy", "claude", "claudy", (), command="claudy native"),
        Program("claude", "Claude Code", "claude", "claude", _ANTHROPIC, "CLAUDE_CONFIG_DIR"),
        Program("codex", "Codex", "codex", "codex", ("CODEX_API_KEY", "OPENAI_API_KEY"), "CODEX_HOME"),
        Program("agy", "agy", "agy", "agy", ("GEMINI_API_KEY",), opt_in=True),
        Program(
            "hermes",
            "Hermes Agent",
            "hermes",
            "hermes-agent",
            ("OPENROUTER_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"),
            "HERMES_HOME",
        ),
    )
}

NONE_FOUND = (
    "No engine is on PATH. Install Claude Code (`npm install -g @anthropic-ai/claude-code`), Codex "
    "(`npm install -g @openai/codex`) or Hermes Agent, sign in to it, and try again. "
    "`cockpit demo` shows the cockpit without one."
)


@dataclass(frozen=True)
class Installed:
    program: Program
    path: str
    version: str  # Empty if it would not say, which may mean that it is broken.


def program_named(name: str) -> Program:
    if name not in PROGRAMS:
        raise UsageError(f"{name[:70]!r} is not an engine that init knows. Choose from: {', '.join(PROGRAMS)}.")
    return PROGRAMS[name]


def find_installed(opted_in: tuple[str, ...] = ()) -> list[Installed]:
    """A program that needs opting in is listed, but not started, without that."""
    paths = {program: path for program in PROGRAMS.values() if (path := shutil.which(program.name))}

    def look_at(program: Program) -> Installed:
        may_start = not program.opt_in or program.name in opted_in
        return Installed(program, paths[program], _version(paths[program]) if may_start else "")

    with ThreadPoolExecutor() as pool:
        return list(pool.map(look_at, paths))


def _version(path: str) -> str:
    try:
        done = subprocess.run(
            [path, "--version"],
            env=base_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_VERSION_PATIENCE_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    match = re.search(rb"\d+\.\d+(\.\d+)?", done.stdout)
    return match[0].decode() if match else ""
