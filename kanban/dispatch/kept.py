"""A program under a keeper, as seen from its folder. Any server process can pick it up from there."""

import contextlib
import fcntl
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from kanban.dispatch import keeper, processes


@dataclass(frozen=True)
class State:
    keeper_pid: int = 0
    started: float = 0
    finished: float = 0
    status: str = ""


class Kept:
    def __init__(self, folder: Path, mark: int) -> None:
        self.folder = folder
        self.mark = mark
        self._state_file = folder / "state"

    @property
    def is_live(self) -> bool:
        try:
            with self._state_file.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    @property
    def was_started(self) -> bool:
        # In this order: a keeper holds the lock from its birth, and writes its pid before it starts the program.
        return self.is_live or bool(self.state.keeper_pid)

    @property
    def state(self) -> State:
        try:
            words = self._state_file.read_text().split()
        except FileNotFoundError:
            words = []
        pid, started, finished, status = [*words, *["0", "0", "0", ""][len(words) :]]
        return State(int(pid), float(started), float(finished), status)

    @property
    def could_not_start(self) -> bool:
        return self.state.status == keeper.NOT_STARTED

    @property
    def exit_code(self) -> int | None:
        """Negative for a signal. None while it is live, and if its keeper died or it never started."""
        status = self.state.status
        return int(status) if status.removeprefix("-").isdigit() else None

    @property
    def seconds(self) -> float | None:
        """By the monotonic clock, which stands still while the machine sleeps and ignores the wall clock."""
        live, state = self.is_live, self.state
        if state.finished:
            return state.finished - state.started
        return time.monotonic() - state.started if live and state.started else None

    @property
    def output_stamp(self) -> list[int]:
        """Changes whenever the program prints."""
        stamps = []
        for stream in ("stdout", "stderr"):
            with contextlib.suppress(FileNotFoundError):
                status = (self.folder / f"{stream}.log").stat()
                stamps += [status.st_size, status.st_mtime_ns]
        return stamps

    def start(
        self,
        argv: list[str],
        *,
        cwd: Path,
        environment: dict[str, str],
        stdin: str = "",
        secrets: tuple[bytes, ...] = (),
    ) -> int:
        """Returns the keeper's pid. `secrets`, and whatever looks like a key, are masked in the logs."""
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "stdin").write_text(stdin, encoding="utf-8")
        with (
            self._state_file.open("wb", buffering=0) as state,
            (self.folder / "stdin").open("rb") as given,
            _nameless_file(secrets, self.folder) as hidden,
        ):
            state.write(b" " * keeper.STATE_BYTES)
            fcntl.flock(state, fcntl.LOCK_EX)
            arguments = [str(self.folder), str(state.fileno()), str(hidden[0] if hidden else -1), str(self.mark), *argv]
            child = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper.__file__, *arguments],
                cwd=cwd,
                env=environment | {processes.MARK_VARIABLE: str(self.mark)},
                stdin=given,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[state.fileno(), *hidden],
                start_new_session=True,
            )
        threading.Thread(target=child.wait, name="reaper", daemon=True).start()
        return child.pid

    def on_exit(self, notify: Callable[[], None]) -> None:
        def wait() -> None:
            with contextlib.suppress(FileNotFoundError), self._state_file.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH)
            notify()

        threading.Thread(target=wait, name="exit-watch", daemon=True).start()

    def end(self, stuck: Callable[[int], None] = lambda pid: None) -> None:
        processes.end_tree(self.mark, lambda: self.state.keeper_pid, lambda: self.is_live, stuck)

    def tail(self, stream: str, size: int = 8000) -> str:
        text = b""
        for part in reversed(log_parts(self.folder, stream)):
            with contextlib.suppress(FileNotFoundError), part.open("rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - (size - len(text))))
                text = file.read(size - len(text)) + text
        return as_text(text)


@contextlib.contextmanager
def _nameless_file(secrets: tuple[bytes, ...], folder: Path) -> Iterator[list[int]]:
    """Its descriptor, if it is needed. Arguments and the environment would show in the process table."""
    if not secrets:
        yield []
        return
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(b"".join(secret + b"\0" for secret in secrets if b"\0" not in secret))
        file.seek(0)
        yield [file.fileno()]


def log_parts(folder: Path, stream: str = "stdout") -> list[Path]:
    """Oldest first. Past three parts, the middle of a log has been dropped."""
    return [part for part in possible_parts(folder, stream) if part.exists()]


def possible_parts(folder: Path, stream: str) -> list[Path]:
    return [folder / f"{stream}.log{suffix}" for suffix in (".first", ".previous", "")]


def as_text(output: bytes) -> str:
    # PostgreSQL cannot store a NUL.
    return output.replace(b"\0", b"").decode(errors="replace")


class LogFollower:
    """Gives each line of a growing log once, across its rotations."""

    MAX_LINE = 4 * 1024 * 1024

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # By inode. Parts are renamed as they age, and holding one open keeps its number from being used again.
        self._open: dict[int, BinaryIO] = {}
        self._partial = b""

    def new_lines(self, *, final: bool = False) -> list[str]:
        current = set()
        for part in log_parts(self._folder):
            with contextlib.suppress(FileNotFoundError):
                file = part.open("rb")
                inode = os.fstat(file.fileno()).st_ino
                current.add(inode)
                if self._open.setdefault(inode, file) is not file:
                    file.close()
        *lines, self._partial = b"".join([self._partial, *(file.read() for file in self._open.values())]).split(b"\n")
        if len(self._open) > 4:
            self._open.pop(next(inode for inode in self._open if inode not in current)).close()
        if self._partial and (final or len(self._partial) > self.MAX_LINE):
            lines, self._partial = [*lines, self._partial], b""
        return [as_text(line) for line in lines]

    def close(self) -> None:
        for file in self._open.values():
            file.close()
