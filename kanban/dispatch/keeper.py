"""Runs one program, and outlives the server: `keeper.py FOLDER STATE_FD SECRETS_FD MARK PROGRAM [ARGUMENT...]`.

It writes the program's output and exit status to FOLDER. It is started holding a lock on the file `state`, and gives
that up when the status is written, or by dying. It then stays until everything that the program started has gone.

Output is masked on its way to the disk. SECRETS_FD holds the values to mask, each ending in a NUL, or is -1.

It starts once for every run, so it imports only a little of the standard library: `contextlib`, or the enums that
`signal` adds to `_signal`, would each delay the program by milliseconds.
"""

import _signal as signal  # type: ignore[import-not-found]
import fcntl
import os
import resource
import select
import sys
import time

# A log keeps its first part, its latest full part and the part being written: at most three times this.
PART_BYTES = 8 * 1024 * 1024
STATE_BYTES = 128
NOT_STARTED = "not-started"

# Linux no longer enforces this limit, but every descendant inherits it, whatever it does to its session, its parent
# or its environment. So its value can mark a whole tree.
RLIMIT_LOCKS = 10
_PR_SET_CHILD_SUBREAPER = 36


class Log:
    def __init__(self, path: str) -> None:
        self.path = path
        self.file = open(path, "ab", buffering=0)  # noqa: SIM115
        self.size = 0

    def write(self, chunk: bytes) -> None:
        try:
            if self.size + len(chunk) > PART_BYTES:
                whole_lines, newline, chunk = chunk.rpartition(b"\n")
                self.file.write(whole_lines + newline)
                self._rotate()
            self.size += self.file.write(chunk)
        except OSError:
            pass  # A full disk costs output, and must not cost the run.

    def _rotate(self) -> None:
        first = f"{self.path}.first"
        os.replace(self.path, f"{self.path}.previous" if os.path.exists(first) else first)
        full, self.file = self.file, open(self.path, "ab", buffering=0)  # noqa: SIM115
        full.close()
        self.size = 0


class MaskedLog:
    def __init__(self, log: Log, secrets: tuple[bytes, ...]) -> None:
        from kanban.masking import Masker, Stream

        self.log = log
        self.stream = Stream(Masker(secrets))

    def write(self, chunk: bytes) -> None:
        if ready := self.stream.feed(chunk):
            self.log.write(ready)
            return
        try:  # noqa: SIM105
            os.utime(self.log.path)  # What is held back is still a sign of life.
        except OSError:
            pass

    def finish(self) -> None:
        if rest := self.stream.finish():
            self.log.write(rest)


def main(folder: str, state: int, secrets_file: int, mark: int, argv: list[str]) -> None:
    os.set_inheritable(state, False)
    secrets = _read_secrets(secrets_file)
    woken = _catch_signals()
    _mark_descendants(mark)
    stdout, stderr = os.pipe(), os.pipe()
    files = {stdout[0]: Log(f"{folder}/stdout.log"), stderr[0]: Log(f"{folder}/stderr.log")}

    started = f"{os.getpid()} {time.monotonic()}"
    _write_state(state, started)
    try:
        child = os.posix_spawnp(
            argv[0],
            argv,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, stdout[1], 1), (os.POSIX_SPAWN_DUP2, stderr[1], 2)],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT),
        )
    except OSError as error:
        files[stderr[0]].write(f"Cannot start {argv[0]}: {error.strerror}.\n".encode(errors="replace"))
        _write_state(state, f"{started} {time.monotonic()} {NOT_STARTED}")
        return
    os.close(stdout[1])
    os.close(stderr[1])
    _adopt_orphans()
    logs = {descriptor: MaskedLog(log, secrets) for descriptor, log in files.items()}

    while True:
        _copy_output(logs, woken, timeout=None)
        try:
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if reaped[0] == child:
                    child = 0
                    _drain(logs, woken)
                    _write_state(state, f"{started} {time.monotonic()} {os.waitstatus_to_exitcode(reaped[1])}")
        except ChildProcessError:
            return
        if not child:
            fcntl.flock(state, fcntl.LOCK_UN)


def _read_secrets(descriptor: int) -> tuple[bytes, ...]:
    if descriptor < 0:
        return ()
    with open(descriptor, "rb") as file:
        return tuple(file.read().split(b"\0")[:-1])


def _catch_signals() -> int:
    """A descriptor that becomes readable on a signal. None ends the keeper: it has a status to write first."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return woken


def _mark_descendants(mark: int) -> None:
    # Elsewhere, or under a hard limit, there is only the mark in the environment.
    if sys.platform == "linux" and resource.getrlimit(RLIMIT_LOCKS)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(RLIMIT_LOCKS, (mark, resource.RLIM_INFINITY))


def _adopt_orphans() -> None:
    """So that a process which detaches, and even drops its mark, is still a descendant."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _write_state(state: int, text: str) -> None:
    # Overwritten in place, which works on a full disk.
    os.pwrite(state, text.ljust(STATE_BYTES).encode(), 0)


def _copy_output(logs: dict[int, MaskedLog], woken: int, timeout: float | None) -> bool:
    readable = select.select([woken, *logs], [], [], timeout)[0]
    for descriptor in readable:
        chunk = os.read(descriptor, 65536)
        if descriptor in logs and chunk:
            logs[descriptor].write(chunk)
        elif descriptor in logs:
            logs.pop(descriptor).finish()
    return bool(readable)


def _drain(logs: dict[int, MaskedLog], woken: int) -> None:
    """Bounded, as a child that was left behind may go on writing for ever."""
    for _ in range(32):
        if not _copy_output(logs, woken, timeout=0):
            break
    for log in logs.values():
        log.finish()


if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 3)[0])
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]), sys.argv[5:])
    os._exit(0)
