"""Process trees, known by a mark that they inherit and never by a pid alone."""

import contextlib
import secrets
import sys
import time
from collections.abc import Callable

import psutil

from kanban.dispatch.keeper import RLIMIT_LOCKS
from kanban.folders import machine_id

MARK_VARIABLE = "COCKPIT_RUN_MARK"
TERM_GRACE_SECONDS = 5.0
_RANDOM_BITS = 36


def new_mark() -> int:
    """Its high bits say which data folder made it."""
    return _mark_prefix() << _RANDOM_BITS | secrets.randbits(_RANDOM_BITS)


def is_in_a_run(pid: int) -> bool:
    """Whether this data folder started the process, or any ancestor of it. One that has gone counts as such."""
    try:
        process = psutil.Process(pid)
        return any(mark >> _RANDOM_BITS == _mark_prefix() for mark in marks_above(pid)) or not process.is_running()
    except psutil.NoSuchProcess:
        return True


def marks_above(pid: int) -> set[int]:
    """Those of any data folder, on the process and its ancestors."""
    process = psutil.Process(pid)
    return {mark for each in (process, *process.parents()) for mark in _marks_on(each) if 0 < mark < 1 << 62}


def members(mark: int) -> list[psutil.Process]:
    """The living processes that carry the mark, and their descendants."""
    marked = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            # The first look is cheap. The second is of a process that psutil has pinned by its start time.
            if _may_carry(pid, mark) and mark in _marks_on(process := psutil.Process(pid)):
                marked[pid] = process
    found = set(marked.values())
    for process in marked.values():
        with contextlib.suppress(psutil.Error):
            if process.ppid() not in marked and _is_alive(process):
                found.update(process.children(recursive=True))
    return [process for process in found if _is_alive(process)]


def end_tree(
    mark: int, keeper_pid: Callable[[], int], starting: Callable[[], bool], stuck: Callable[[int], None]
) -> None:
    """Returns only when the whole tree is dead: SIGTERM first, and SIGKILL for what ignores that.

    `starting` says that a keeper exists which may not have marked itself yet. `stuck` hears of a process that
    outlives SIGKILL.
    """
    began, asked, pause = time.monotonic(), set[psutil.Process](), 0.001
    while (keeper_exists := starting()) | bool(living := members(mark)):
        waited = time.monotonic() - began
        # The keeper goes last, as orphans are found through it.
        others = [process for process in living if process.pid != keeper_pid()]
        for process in others or ([] if keeper_exists and waited < 2 * TERM_GRACE_SECONDS else living):
            with contextlib.suppress(psutil.Error):
                if waited >= TERM_GRACE_SECONDS:
                    process.kill()
                elif process not in asked:
                    asked.add(process)
                    process.terminate()
        if others and waited > 3 * TERM_GRACE_SECONDS:
            stuck(others[0].pid)
        time.sleep(pause)
        pause = min(pause * 2, 0.1 if waited < 3 * TERM_GRACE_SECONDS else 5)


def _mark_prefix() -> int:
    return 1 << 24 | int(machine_id()[:6], 16)


def _may_carry(pid: int, mark: int) -> bool:
    if sys.platform != "linux":
        return True
    import resource

    soft, hard = resource.prlimit(pid, RLIMIT_LOCKS)
    return soft == mark or hard != resource.RLIM_INFINITY


def _marks_on(process: psutil.Process) -> set[int]:
    marks = set()
    with contextlib.suppress(psutil.Error, OSError):
        if sys.platform == "linux":
            marks.add(process.rlimit(RLIMIT_LOCKS)[0])
    with contextlib.suppress(psutil.Error, OSError, KeyError, ValueError):
        marks.add(int(process.environ()[MARK_VARIABLE]))
    return marks


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD) or process.num_threads() > 1
    except psutil.Error:
        return False
