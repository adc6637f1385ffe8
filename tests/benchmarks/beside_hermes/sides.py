"""Hermes's dashboard and the cockpit, each behind the same few methods."""

import contextlib
import json
import secrets
import shlex
import sqlite3
import subprocess
from http.client import HTTPConnection
from pathlib import Path

from tests.benchmarks.dispatch import when
from tests.benchmarks.pages import Founder
from tests.support.cockpit import COCKPIT, Cockpit, eventually, free_port
from tests.support.programs import program

PATIENCE = 1800
_API = "/api/plugins/kanban"

# It notes when it started, works for up to a second so as to fall anywhere in a polling interval, and finishes.
_WORKER = """#!/bin/bash
echo "started $HERMES_KANBAN_TASK $(date +%s.%N)" >> {log}
sleep 0.$((RANDOM % 10))
{finish}
"""
# Through Hermes's own function, so that the time is taken at the commit and not at the end of its slow command line.
_COMPLETE = """import os, time
from hermes_cli import kanban_db
card = os.environ["HERMES_KANBAN_TASK"]
kanban_db.complete_task(kanban_db.connect(), card, result="Done.")
print("settled", card, time.time())"""


class Hermes:
    name = "Hermes"
    card_selector = "[data-task-id]"
    blocked_selector = "[data-kanban-column=blocked] [data-task-id={}]"
    board_path = f"{_API}/board"

    def __init__(self, root, compiled):
        self.home, self.port, self.token = root / "hermes", free_port(), secrets.token_urlsafe()
        self.home.mkdir()
        self.folder = self.home / ".hermes"
        self.database = self.folder / "kanban.db"
        self.url = f"http://127.0.0.1:{self.port}"
        self.page_url = f"{self.url}/kanban"
        self.headers = {"X-Hermes-Session-Token": self.token, "Content-Type": "application/json"}
        self.program = Path(program("hermes")).resolve()
        self.env = {
            "PATH": f"{self.program.parent}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "HOME": str(self.home),
            "HERMES_HOME": str(self.folder),
            "HERMES_DASHBOARD_SESSION_TOKEN": self.token,
            "HERMES_DISABLE_LAZY_INSTALLS": "1",
            "PYTHONPYCACHEPREFIX": str(compiled),
        }
        self.cli("init")

    def cli(self, *words):
        done = subprocess.run([self.program, "kanban", *words], env=self.env, cwd=self.home, capture_output=True)
        # A refusal exits 0, with only stderr.
        assert done.stdout, done.stderr
        return done.stdout

    @contextlib.contextmanager
    def _running(self, *words, **env):
        with (self.home / f"{words[0]}.log").open("wb") as log:
            process = subprocess.Popen(
                [self.program, *words], env=self.env | env, cwd=self.home, stdout=log, stderr=log
            )
        try:
            yield process
        finally:
            process.kill()
            process.wait()

    @contextlib.contextmanager
    def serving(self):
        def answers():
            with contextlib.suppress(OSError):
                return self.send(f"{_API}/config")

        flags = ("--host", "127.0.0.1", "--port", str(self.port), "--no-open", "--skip-build")
        with self._running("dashboard", *flags) as self.server:
            eventually(answers, 120, (self.home / "dashboard.log").read_text)
            yield self

    def send(self, path, method="GET", body=None):
        # A new connection, since its server drops one that has been idle for five seconds.
        with contextlib.closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request(method, path, body and json.dumps(body), self.headers)
            response = connection.getresponse()
            assert response.status == 200, (path, response.status, response.read())
            return response.read()

    def card(self, card):
        return self.send(f"{_API}/tasks/{card}")

    def set_priority(self, card, priority):
        self.send(f"{_API}/tasks/{card}", "PATCH", {"priority": priority})

    def retitle(self, card, title):
        self.send(f"{_API}/tasks/{card}", "PATCH", {"title": title})

    def block(self, card):
        self.send(f"{_API}/tasks/{card}", "PATCH", {"status": "blocked"})

    def unblock(self, card):
        self.send(f"{_API}/tasks/{card}", "PATCH", {"status": "ready"})

    def sign_in(self, page):
        """On loopback its page holds the token."""

    def socket(self):
        """Its address and headers."""
        with contextlib.closing(sqlite3.connect(self.database)) as database:
            (newest,) = database.execute("SELECT max(id) FROM task_events").fetchone()
        return f"ws://127.0.0.1:{self.port}{_API}/events?token={self.token}&since={newest}", {}

    def run_chain(self, length):
        """When each card of a chain started and settled, with the dispatcher at its shortest interval."""
        log, worker = self.home / "chain.log", self.home / "worker"
        finish = f"{self.program.with_name('python')} -c {shlex.quote(_COMPLETE)} >> {log}"
        _write_worker(worker, log, finish)
        (self.folder / "profiles/chain").mkdir(parents=True)
        (self.folder / "profiles/chain/config.yaml").touch()
        (self.folder / "config.yaml").write_text("kanban:\n  dispatch_interval_seconds: 1\n  auto_decompose: false\n")
        chain = _make_chain(self, length)
        with self._running("gateway", "run", HERMES_BIN=str(worker)):
            eventually(lambda: len(_times(log, "settled")) == length, 600, (self.home / "gateway.log").read_text)
        return chain, _times(log, "started"), _times(log, "settled")


class Ours:
    name = "Cockpit"
    card_selector = "[data-card]"
    blocked_selector = "[data-status=blocked] [data-card={}]"
    board_path = "/b/default/"

    def __init__(self, root, hermes):
        self.cockpit = Cockpit(root / "cockpit")
        self.port, self.page_url = self.cockpit.port, self.cockpit.url + self.board_path
        self.cockpit.run("import", "hermes", hermes.folder)

    def cli(self, *words):
        return subprocess.run([COCKPIT, "kanban", *words], env=self.cockpit.env, capture_output=True, check=True).stdout

    @contextlib.contextmanager
    def serving(self):
        try:
            self.server = self.cockpit.serve().server
            self.founder = Founder(self.cockpit)
            self.headers = {"Cookie": self.founder.cookie, "X-Refresh": "1"}
            yield self
        finally:
            self.cockpit.close()

    def send(self, path, form=None):
        # As for Hermes.
        self.founder.connection.close()
        return self.founder.send(path, form)

    def card(self, card):
        return self.send(f"/c/{card}/")

    def set_priority(self, card, priority):
        self.send("/do/edit/", {"id": card, "priority": priority})

    def retitle(self, card, title):
        self.send("/do/edit/", {"id": card, "title": title})

    def block(self, card):
        self.send("/do/block/", {"id": card, "reason": "Timing"})

    def unblock(self, card):
        self.send("/do/unblock/", {"id": card})

    def sign_in(self, page):
        page.goto(self.cockpit.run("user", "link").stdout.strip())

    def socket(self):
        return f"ws://127.0.0.1:{self.port}/live/", {"Cookie": self.founder.cookie, "Origin": self.cockpit.url}

    def run_chain(self, length):
        log, worker = self.cockpit.root / "chain.log", self.cockpit.root / "worker"
        _write_worker(worker, log, "echo Done.")
        self.cockpit.run("profile", "create", "chain", "--engine", "command", "--command", worker)
        chain = _make_chain(self, length)
        # The board's finished cards all ran today, and on a large one they pass the daily cap.
        self.cockpit.flow("set-board", "default", "--max-board-runs", "100000")
        self.cockpit.flow("resume", "--board", "default")
        self.cockpit.wait_for(chain[-1], "done", 600)
        return chain, _times(log, "started"), when(self.cockpit, "completed")


def _make_chain(side, length):
    chain = []
    for _ in range(length):
        parent = ("--parent", chain[-1]) if chain else ()
        chain.append(json.loads(side.cli("create", "Step", "--assignee", "chain", *parent, "--json"))["id"])
    return chain


def _write_worker(path, log, finish):
    path.write_text(_WORKER.format(log=log, finish=finish))
    path.chmod(0o755)
    log.touch()


def _times(log, kind):
    rows = (line.split() for line in log.read_text().splitlines())
    return {card: float(at) for each, card, at in rows if each == kind}
