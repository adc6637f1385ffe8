"""Times the dispatcher, through a real server: `python -m tests.benchmarks.dispatch`."""

import statistics
import tempfile
import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import psutil

from tests.benchmarks.seeding import seed
from tests.support.api import Api
from tests.support.cockpit import Cockpit, eventually


def when(cockpit, kind):
    rows = cockpit.query("SELECT card_id, created_at FROM kanban_event WHERE kind = ?", kind)
    return {card: datetime.fromisoformat(f"{at}Z").timestamp() for card, at in rows}


def wait_until_done(cockpit, card):
    eventually(lambda: cockpit.query("SELECT 1 FROM kanban_card WHERE id = ? AND status = 'done'", card), timeout=600)


def parent_to_child(cockpit, api, length=40):
    """Medians, in milliseconds from the parent's `completed` event: to the child's claim, and to its own clock."""
    api("pause")
    chain = []
    for _ in range(length):
        chain.append(api("create", title="Step", board="main", assignee="clock", parents=chain[-1:])["id"])
    api("resume")
    wait_until_done(cockpit, chain[-1])
    settled, claimed = when(cockpit, "completed"), when(cockpit, "claimed")
    started = dict(cockpit.query("SELECT id, summary FROM kanban_card WHERE assignee_id = 'clock'"))
    return [
        1000 * statistics.median(float(times[child]) - settled[parent] for parent, child in pairwise(chain))
        for times in (claimed, started)
    ]


def drain(cockpit, api, count=300):
    api("pause")
    cards = [api("create", title="Nothing", board="main", assignee="instant")["id"] for _ in range(count)]
    api("resume")
    wait_until_done(cockpit, cards[-1])
    eventually(lambda: not cockpit.query("SELECT 1 FROM kanban_card WHERE status = 'running'"))
    claimed, settled = when(cockpit, "claimed"), when(cockpit, "completed")
    return count / (max(settled[card] for card in cards) - min(claimed[card] for card in cards))


def idle_percent(cockpit, seconds=10):
    time.sleep(2)
    return psutil.Process(cockpit.server.pid).cpu_percent(seconds)


def main():
    with tempfile.TemporaryDirectory() as root:
        cockpit = Cockpit(Path(root))
        try:
            cockpit.serve()
            for board in ("main", "held"):
                cockpit.flow("create-board", board)
            cockpit.flow("pause", "--board", "held")
            for name, command in (("clock", "date +%s.%N"), ("instant", "true")):
                cockpit.run("profile", "create", name, "--engine", "command", "--command", command)
            api = Api(cockpit)
            print("waiting cards  settled to claimed  settled to started  no-op cards a second  idle CPU")
            for waiting in (0, 10_000):
                # On a paused board and of a higher priority, so that every claim has to get past them.
                seed(cockpit, "held", waiting, ["ready"], "instant", priority=10)
                claimed, started = parent_to_child(cockpit, api)
                rate, idle = drain(cockpit, api), idle_percent(cockpit)
                print(f"{waiting:13,}  {claimed:15.1f} ms  {started:15.1f} ms  {rate:20.1f}  {idle:7.2f}%", flush=True)
        finally:
            cockpit.close()


if __name__ == "__main__":
    main()
