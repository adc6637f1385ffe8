"""Running a board's own shell commands: setup and verify. They get a time limit, and no token."""

import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kanban.dispatch.kept import Kept
from kanban.durations import format_duration

_TRIES = 3


@dataclass(frozen=True)
class Check:
    passed: bool
    output: str  # Its end, with a last line that says how it failed.


def run_check(
    command: str,
    kept: Kept,
    *,
    cwd: Path,
    environment: dict[str, str],
    timeout: int,
    cancelled: Callable[[], bool] = lambda: False,
    woken: threading.Event | None = None,
) -> Check:
    """Joins the check if it is under way in `kept`. One whose keeper was killed says nothing, and runs again."""
    woken = woken or threading.Event()
    for _ in range(_TRIES):
        if not kept.was_started:
            shell = shutil.which("bash") or "/bin/sh"
            kept.start([shell, "-c", f"exec 2>&1\n{command}"], cwd=cwd, environment=environment)
        kept.on_exit(woken.set)
        while kept.is_live and not cancelled() and (kept.seconds or 0) < timeout:
            woken.wait(0.5)
            woken.clear()
        kept.end()
        output = kept.tail("stdout")
        if cancelled():
            return Check(False, f"{output}\n[stopped]")
        if (kept.seconds or 0) >= timeout:
            return Check(False, f"{output}\n[stopped at its time limit of {format_duration(timeout)}]")
        if kept.exit_code is not None:
            return (
                Check(True, output)
                if kept.exit_code == 0
                else Check(False, f"{output}\n[exit status {kept.exit_code}]")
            )
        shutil.rmtree(kept.folder)
    return Check(False, f"[it was killed before it ended, {_TRIES} times]")
