"""`make cluster`: PostgreSQL, Redis, a web process and two workers on this machine. Its data goes when it stops."""

import argparse
import contextlib
import itertools
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from deploy.services import Postgres, Redis, StartError, await_start, free_port, postgres_programs
from kanban.dispatch.kept import Kept
from kanban.dispatch.processes import end_tree
from kanban.dispatch.strays import marks_of_live_runs

_COCKPIT = Path(sys.executable).with_name("cockpit")
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_WORKERS = {"one": [], "two": ["--label", "gpu"]}
_AGENT = 'for step in 1 2 3 4 5 6 7 8; do echo "Step $step of 8"; sleep 1; done; echo "All eight steps are done."'
_BATCHES_AT_ONCE = 4
_MOST_BATCHES = 300


class Trial:
    def __init__(self, cleanup: contextlib.ExitStack, port: int) -> None:
        self.cleanup, self.port, self.url = cleanup, port, f"http://127.0.0.1:{port}"
        self.root = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="cockpit-trial-")))
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        # Nothing may lead to a real cockpit, or to a real database.
        foreign = ("COCKPIT_", "HERMES_", "PG")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}

    def start(self, programs: Path) -> None:
        postgres, redis = Postgres(programs), Redis(self.root)
        for service in (postgres, redis):
            self.cleanup.callback(service.stop)
            service.start()
        postgres.create("cockpit")
        self.env |= {"DATABASE_URL": postgres.url("cockpit"), "REDIS_URL": redis.url, "COCKPIT_URL": self.url}
        self.env |= {"COCKPIT_MAX_RUNS": "2", "COCKPIT_MAX_SILENCE": "20"}
        self._launch("web", "serve", "--no-dispatch", "--port", str(self.port))
        self._await("web", "Hermes Cockpit is at")
        for name, flags in _WORKERS.items():
            self.cleanup.callback(_end_runs, self.root / name / "runs")  # They are made to outlive their worker.
            self._launch(name, "worker", "--name", name, "--engine", "command", *flags)
        self.command("flow", "create-board", "trial")
        self.command("profile", "create", "sleeper", "--engine", "command", "--command", f"sh -c {shlex.quote(_AGENT)}")
        for name in _WORKERS:
            self._await(name, "has joined")

    def greeting(self) -> str:
        pids = ", ".join(f"{name} is process {self.processes[name].pid}" for name in _WORKERS)
        return f"""
Sign in:      {self.command("user", "link").strip()}
The board:    {self.url}/b/trial/
The workers:  {self.url}/workers/
Commands:     COCKPIT_HOME={shlex.quote(str(self.root / "web"))} {shlex.quote(str(_COCKPIT))} flow workers

Scripted agents work through batches of cards, and only the worker two has the label gpu.
Worker {pids}. Kill one, and its cards ask you what to do within a minute.
Ctrl-C stops everything, and deletes the trial's data."""

    def keep_busy(self) -> None:
        """Until the web process ends."""
        numbers, last_cards = itertools.count(1), list[str]()
        while self.processes["web"].poll() is None:
            with contextlib.suppress(StartError):  # The visitor may have changed anything.
                last_cards = [card for card in last_cards if self._status(card) not in ("done", "archived")]
                while len(last_cards) < _BATCHES_AT_ONCE and (number := next(numbers)) <= _MOST_BATCHES:
                    gathered = self._card(f"Gather batch {number}")
                    trained = self._card(f"Train on batch {number}", "--parent", gathered, "--label", "gpu")
                    last_cards.append(self._card(f"Report on batch {number}", "--parent", trained))
            time.sleep(3)
        raise StartError(f"The web process has ended:\n{(self.root / 'web.log').read_text()}")

    def command(self, *words: str) -> str:
        env = self.env | {"COCKPIT_HOME": str(self.root / "web")}
        done = subprocess.run([_COCKPIT, *words], env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            raise StartError(f"`cockpit {shlex.join(words)}` failed: {done.stderr}")
        return done.stdout

    def _card(self, title: str, *flags: str) -> str:
        made = self.command("flow", "create", title, "--board", "trial", "--assignee", "sleeper", "--json", *flags)
        return str(json.loads(made)["id"])

    def _status(self, card: str) -> str:
        return str(json.loads(self.command("flow", "show", card, "--json"))["task"]["status"])

    def _launch(self, name: str, *words: str) -> None:
        env = self.env | {"COCKPIT_HOME": str(self.root / name)}
        with (self.root / f"{name}.log").open("wb") as log:
            process = subprocess.Popen([_COCKPIT, *words], env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.processes[name] = process
        self.cleanup.callback(_kill, process)

    def _await(self, name: str, words: str) -> None:
        log = self.root / f"{name}.log"
        await_start(f"The process {name}", self.processes[name], lambda: words in log.read_text(), log)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make cluster", description=__doc__)
    parser.add_argument("--port", type=int, help="The web process's port. Left out, any free one.")
    port = parser.parse_args().port or free_port()
    programs = postgres_programs()
    needed = {"postgresql": programs, "redis-server": shutil.which("redis-server")}
    if (absent := [package for package, found in needed.items() if not found]) or not programs:
        sys.exit(f"The trial needs {' and '.join(absent)}. On Debian: apt install {' '.join(absent)}")
    for number in _STOPS:
        signal.signal(number, _stop)
    print("Starting PostgreSQL, Redis, a web process and two workers.", flush=True)
    with contextlib.ExitStack() as cleanup:
        try:
            trial = Trial(cleanup, port)
            trial.start(programs)
            print(trial.greeting(), flush=True)
            trial.keep_busy()
        except StartError as error:
            sys.exit(str(error))
        finally:
            _ignore_stops()


def _stop(*_: object) -> None:
    _ignore_stops()
    sys.exit(0)


def _ignore_stops() -> None:
    """A second Ctrl-C would leave the rest running."""
    for number in _STOPS:
        signal.signal(number, signal.SIG_IGN)


def _kill(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


def _end_runs(runs: Path) -> None:
    # Again and again, as a keeper that has only just been started does not yet say who it is.
    while any(Kept(state.parent, mark=0).is_live for state in runs.glob("*/*/state")):
        for mark in marks_of_live_runs(runs).values():
            end_tree(mark, keeper_pid=lambda: 0, starting=lambda: False, stuck=lambda pid: None)
        time.sleep(0.05)


if __name__ == "__main__":
    main()
