"""Keeps a real server under a light, steady load, and shows what it holds: `python -m tests.benchmarks.soak`.

It exits 1 if a round fails or the server logs a traceback. Each figure but the last two is a period's median.
"""

import argparse
import collections
import contextlib
import json
import signal
import statistics
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from typing import NamedTuple

import psutil
from websockets.exceptions import ConnectionClosed

from tests.support.api import Api
from tests.support.cockpit import Cockpit, eventually
from tests.support.git import make_repository
from tests.support.web import Visitor

SOURCE = Path(__file__).resolve().parents[2]
ROUND_SECONDS = 8
SAMPLE_SECONDS = 2
MAX_FAILED_ROUNDS = 10
OCCASIONAL_PAGES = (
    *("/b/main/?view=list", "/b/main/?view=graph", "/b/main/?lane=t", "/b/main/report/", "/b/shop/", "/boards/"),
    *("/agents/", "/insights/", "/usage/", "/notifications/", "/search/?q=ledger", "/do/create/"),
)


class Sample(NamedTuple):
    memory_mib: float
    threads: int
    open_files: int
    children: int


class Load:
    def __init__(self, cockpit):
        self.cockpit = cockpit
        repository = make_repository(cockpit.root / "shop")
        for board in ("main", "shop"):
            cockpit.flow("create-board", board)
        cockpit.flow("set-board", "shop", "--repository", repository, "--workspace", "worktree", "--verify", "ls")
        cockpit.run("user", "create", "customer", "--tenant", "acme")
        cockpit.agent("clerk", 'cockpit flow comment "$HERMES_KANBAN_TASK" "Half way."; echo "Reconciled."')
        cockpit.agent("builder", 'echo "$HERMES_KANBAN_TASK" > ledger.txt; echo "Changed the ledger."')
        self.api = Api(cockpit)
        self.founder, self.customer = self._signed_in("founder"), self._signed_in("customer")
        self.lasting = [self.founder.listen("/live/"), self.customer.listen("/t/live/")]
        self.passing = collections.deque()

    def round(self, number):
        self._open_and_drop_sockets(number)
        details = {"title": f"Reconcile ledger {number}", "body": f"Some **details** of {number}. " * 20}
        plain = self.api("create", board="main", assignee="clerk", tenant="acme", verify="true", **details)["id"]
        coded = self.api("create", board="shop", assignee="builder", **details)["id"]
        self._read(self.founder, "/", "/b/main/", OCCASIONAL_PAGES[number % len(OCCASIONAL_PAGES)])
        self._wait(plain, "status = 'done'")
        self._wait(coded, "status = 'review'")
        ((run,),) = self.cockpit.query("SELECT max(id) FROM kanban_run WHERE card_id = ?", coded)
        self._read(self.founder, f"/c/{plain}/", f"/c/{coded}/diff/", f"/c/{coded}/runs/{run}/")
        self.cockpit.flow("approve", coded)
        self.api("merge", task_id=coded)
        self._wait(coded, 'merged_commit = "commit"')
        self.founder.submit(f"/do/finalize/?id={plain}", id=plain)
        self.api("finalize", task_id=coded)
        self._wait(plain, "status = 'archived'")
        self._read(self.customer, "/t/")
        self._call_tool("kanban_show", task_id=coded)

    def _signed_in(self, name):
        visitor = Visitor(self.cockpit.url)
        assert visitor.ask(self.cockpit.run("user", "link", name).stdout.strip()).status == 302
        return visitor

    def _open_and_drop_sockets(self, number):
        """Half of them say goodbye, and half vanish, as a laptop's do."""
        self.passing.extend([self.founder.listen("/live/"), self.customer.listen("/t/live/")])
        while len(self.passing) > 4:
            leaving = self.passing.popleft()
            with contextlib.suppress(ConnectionClosed):
                leaving.close() if number % 2 else leaving.close_socket()
        for opened in self.lasting:
            with contextlib.suppress(TimeoutError):
                while True:
                    opened.recv(0)

    def _read(self, visitor, *paths):
        for path in paths:
            assert (status := visitor.ask(path).status) == 200, (path, status)

    def _wait(self, card, condition):
        sql = f"SELECT 1 FROM kanban_card WHERE id = ? AND {condition}"
        eventually(lambda: self.cockpit.query(sql, card), 120, f"{card} to have {condition}")

    def _call_tool(self, name, **arguments):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        kinds = {"Content_Type": "application/json", "Accept": "application/json, text/event-stream"}
        answer = self.founder.ask("/mcp", json.dumps(call), Authorization=f"Bearer {self.api.token}", **kinds)
        assert not json.loads(answer.text)["result"]["isError"], answer.text


@contextlib.contextmanager
def sampling(server):
    samples, ended = [], threading.Event()

    def sample():
        while not ended.wait(SAMPLE_SECONDS):
            children = len(server.children(recursive=True))
            samples.append(Sample(server.memory_info().rss / 2**20, server.num_threads(), server.num_fds(), children))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        ended.set()
        sampler.join()


def soak(cockpit, minutes, period):
    """Returns the number of rounds that failed."""
    load, server = Load(cockpit), psutil.Process(cockpit.server.pid)
    rounds = failed = 0
    began = time.monotonic()
    server.cpu_percent()
    print("| Minutes | Memory, MiB | Threads | Open files | Child processes | Share of a core | Cards so far |")
    print("|---" * 7 + "|", flush=True)
    for start in range(0, minutes, period):
        end = min(start + period, minutes)
        with sampling(server) as samples:
            while (now := time.monotonic()) < began + 60 * end:
                try:
                    load.round(rounds)
                except Exception:
                    traceback.print_exc()
                    if (failed := failed + 1) == MAX_FAILED_ROUNDS:
                        return failed
                rounds += 1
                time.sleep(max(0, now + ROUND_SECONDS - time.monotonic()))
        held = Sample(*map(statistics.median, zip(*samples, strict=True)))
        counts = f"{held.threads:.0f} | {held.open_files:.0f} | {held.children:.0f} | {server.cpu_percent():.0f}%"
        print(f"| {start} to {end} | {held.memory_mib:.1f} | {counts} | {2 * (rounds - failed):,} |", flush=True)
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60, help="how long it runs (default: 60)")
    parser.add_argument("--period", type=int, default=10, help="minutes to a row (default: 10)")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Or the server would outlive it.
    with tempfile.TemporaryDirectory() as root:
        cockpit = Cockpit(Path(root))
        # So that a copy of the checkout can be soaked while the checkout is edited.
        cockpit.env["PYTHONPATH"] = str(SOURCE)
        try:
            failed = soak(cockpit.serve(), options.minutes, options.period)
        finally:
            cockpit.close()
        if failed or "Traceback" in cockpit.log:
            sys.exit(f"{failed} rounds failed. The server's log:\n{cockpit.log}")


if __name__ == "__main__":
    main()
