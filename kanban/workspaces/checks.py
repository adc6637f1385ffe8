"""Setup and verify commands that a job runs, outside any run."""

from collections.abc import Callable
from pathlib import Path

from kanban.dispatch.checks import Check, run_check
from kanban.dispatch.environment import card_environment
from kanban.dispatch.kept import Kept
from kanban.dispatch.processes import new_mark
from kanban.folders import home
from kanban.models import Card
from kanban.workspaces.removal import remove_tree


def check(name: str, card: Card, command: str, cwd: Path, cancelled: Callable[[], bool] = lambda: False) -> Check:
    """One of each `name` runs at a time. Its folder is named by its mark, so that one left by a crash can be ended."""
    end_leftover(name)
    mark = new_mark()
    try:
        return run_check(
            command,
            Kept(_folder(name) / str(mark), mark),
            cwd=cwd,
            environment=card_environment(card, cwd),
            timeout=card.board.check_timeout,
            cancelled=cancelled,
        )
    finally:
        end_leftover(name)


def end_leftover(name: str) -> None:
    for folder in _folder(name).glob("[0-9]*"):
        Kept(folder, int(folder.name)).end()
    remove_tree(_folder(name))


def _folder(name: str) -> Path:
    return home() / "checks" / name
