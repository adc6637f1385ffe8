"""Running a board's own shell commands: setup and verify. They get a time limit, and no token."""

import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kanban.dispatch import confinement
from kanban.dispatch.kept import Kept
from kanban.durations import format_duration
from kanban.redaction import masker
from kanban.transaction import release_connection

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
    meanwhile: Callable[[], None] = lambda: None,
) -> Check:
    """Joins the check if it is under way in `kept`. One whose keeper was killed says nothing, and runs again."""
    woken = woken or threading.Event()
    for _ in range(_TRIES):
        if not kept.was_started:
            try:
                _start(command, kept, cwd, environment)
            except confinement.ConfinementError as error:
                return Check(False, f"{error}\n{confinement.ADVICE}")
        kept.on_exit(woken.set)
        while kept.is_live and not cancelled() and (kept.seconds or 0) < timeout:
            release_connection()
            meanwhile()
            woken.wait(0.5)
            woken.clear()
        kept.end()
        output = kept.tail("stdout")
        if (complaint := kept.tail("stderr")).startswith(confinement.COMPLAINT):
            output += f"{complaint}{confinement.ADVICE}"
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


def _start(command: str, kept: Kept, cwd: Path, environment: dict[str, str]) -> None:
    argv, secrets = [shutil.which("bash") or "/bin/sh", "-c", f"exec 2>&1\n{command}"], tuple[bytes, ...]()
    # The card is taken from the environment, so that no caller can run its commands and forget to confine them.
    if card_id := environment.get("HERMES_KANBAN_TASK"):
        argv, secrets = confinement.for_check(argv, card_id, cwd, environment), masker().secrets
    kept.start(argv, cwd=cwd, environment=environment, secrets=secrets)
