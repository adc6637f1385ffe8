"""Ends an app that no dispatcher looks after any more. It runs beside the app, and is told all on standard input."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from kanban.dispatch.kept import Kept

STOP_SECONDS = 45


def watch(lease: Path, patience: float) -> None:
    """By the monotonic clock, so that a machine's sleep does not count."""
    seen, renewed = 0, time.monotonic()
    while time.monotonic() - renewed < patience:
        time.sleep(min(2, patience / 4))
        with suppress(FileNotFoundError):
            if (stamp := lease.stat().st_mtime_ns) != seen:
                seen, renewed = stamp, time.monotonic()


def main() -> None:
    orders = json.load(sys.stdin)
    watch(Path(orders["lease"]), orders["patience"])
    if orders["stop"]:
        with suppress(OSError), subprocess.Popen(orders["stop"], cwd=orders["cwd"], process_group=0) as stopping:
            try:
                stopping.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(stopping.pid, signal.SIGKILL)
    Kept(Path(orders["lease"]).parent, orders["mark"]).end()


if __name__ == "__main__":
    main()
