"""The runs that are alive in a data folder, whatever the database says. After a restore it may not know them."""

import contextlib
from pathlib import Path

import psutil

from kanban.dispatch.kept import Kept
from kanban.dispatch.processes import MARK_VARIABLE


def marks_of_live_runs(runs: Path) -> dict[int, int]:
    """By the run's id."""
    marks = {}
    for state in runs.glob("[1-9]*/*/state"):
        kept = Kept(state.parent, mark=0)
        with contextlib.suppress(psutil.Error, OSError, KeyError, ValueError):
            if state.is_file() and kept.is_live:
                marks[int(state.parts[-3])] = int(psutil.Process(kept.state.keeper_pid).environ()[MARK_VARIABLE])
    return marks
