"""Steps that a server and a worker both take as they start."""

import contextlib
import ctypes
import gc
import resource

from cockpit.cli.terminal import Terminal
from cockpit.hermes_setup import refresh_plugins
from cockpit.teams import journal

_M_ARENA_MAX = -8


def settle_team_install(terminal: Terminal) -> None:
    try:
        journal.recover()
    except Exception as error:
        terminal.warn(f"A team's unfinished install was not cleared up ({error}). `cockpit team list` tries again.")


def refresh_hermes_plugins(terminal: Terminal) -> None:
    try:
        if refreshed := refresh_plugins():
            terminal.say(f"Hermes's plugin was brought up to this version in: {', '.join(refreshed)}.")
    except Exception as error:
        terminal.warn(f"Hermes's plugins were not refreshed ({error}). Run `cockpit hermes connect`.")


def allow_many_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(8192, hard) if hard > 0 else 8192), hard))


def share_one_heap() -> None:
    """Or glibc gives each new thread one of many, and the process creeps up as each keeps what was freed in it."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def start_collecting() -> None:
    """The collector is off while a process loads. What is loaded by now stays, so it need never be walked."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
