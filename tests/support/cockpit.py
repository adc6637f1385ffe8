"""A real installation, used from outside: the `cockpit` command, its server and a data folder."""

import contextlib
import json
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
import textwrap
import time
import urllib.request
from pathlib import Path

import psutil

from deploy.services import free_port
from tests.support import postgres

COCKPIT = str(Path(sys.executable).with_name("cockpit"))
_ARRIVED = "SELECT 1 FROM kanban_card WHERE id = ? AND status = ?"


def eventually(probe, timeout=60, what=""):
    """The first true value of `probe`."""
    deadline, pause = time.monotonic() + timeout, 0.02
    while not (value := probe()):
        assert time.monotonic() < deadline, f"timed out waiting for {what() if callable(what) else what or probe}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.3)
    return value


class Cockpit:
    def __init__(self, root, template=None):
        """`template` is a migrated data folder to copy, which saves making one."""
        self.root = Path(root)
        self.home = self.root / "data"
        self.user_home = self.root / "home"
        self.user_home.mkdir(parents=True)
        self.home.mkdir(mode=0o700)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.server = None
        self.log_file = self.root / "server.log"
        self.env = {
            "HOME": str(self.user_home),
            "USER": "founder",
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "COCKPIT_HOME": str(self.home),
        }
        self.database = postgres.database_of(self.home)
        if postgres.server:
            postgres.server.create(self.database, template and postgres.database_of(template))
            self.env["DATABASE_URL"] = postgres.server.url(self.database)
        elif template:
            shutil.copy(template / "cockpit.sqlite3", self.home)

    def serve(self, *flags, launcher=(COCKPIT,), **env):
        self.launch([*launcher, "serve", "--port", str(self.port), *flags], **env)
        eventually(lambda: self.server.poll() is not None or self._is_up(), what=lambda: f"the server\n{self.log}")
        return self

    def launch(self, argv, **env):
        with self.log_file.open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.server = subprocess.Popen(argv, env=self.env | env, cwd=self.root, start_new_session=True, **streams)

    def stop(self, how=signal.SIGTERM):
        self.server.send_signal(how)
        status, self.server = self.server.wait(30), None
        return status

    def close(self):
        """Ends the server, and any run that it left: only processes that carry this installation's mark."""
        if self.server:
            self.stop(signal.SIGKILL)
        for _ in range(3):
            if not (left := self.run_processes()):
                break
            for process in left:
                with contextlib.suppress(psutil.Error):
                    process.kill()

    def run_processes(self):
        """Living processes of this installation's runs, found by their environment or their folder."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                ours = process.environ().get("PATH", "").startswith(f"{self.home}/bin:")
                if ours or process.cwd().startswith(f"{self.home}/workspaces/"):
                    found.append(process)
        return found

    @property
    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    def run(self, *words, status=0, stdin="", env=None, cwd=None):
        """`status=None` accepts any exit status."""
        done = subprocess.run(
            [COCKPIT, *map(str, words)],
            env=self.env | (env or {}),
            cwd=cwd or self.root,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert status in (None, done.returncode), f"cockpit {words} exited {done.returncode}\n{done.stderr}\n{self.log}"
        return done

    def query(self, sql, *parameters):
        """Rows as tuples, read without the product, on either engine. `?` stands for a parameter."""
        if postgres.server:
            return postgres.server.query(self.database, sql, parameters)
        file = self.home / "cockpit.sqlite3"
        with contextlib.closing(sqlite3.connect(file, timeout=60, isolation_level=None)) as connection:
            return connection.execute(sql, parameters).fetchall()

    def damage(self):
        """What the engine's own integrity check finds. Empty for a sound database."""
        if postgres.server:
            return postgres.server.damage(self.database)
        found = self.query("PRAGMA integrity_check") + self.query("PRAGMA foreign_key_check")
        return [row for row in found if row != ("ok",)]

    def json(self, *words):
        return json.loads(self.run(*words, "--json").stdout)

    def flow(self, *words):
        return self.json("flow", *words)

    def agent(self, name, script, *flags):
        """A `command` profile that runs this bash script."""
        path = self.root / f"{name}.sh"
        path.write_text(textwrap.dedent(script))
        self.run("profile", "create", name, "--engine", "command", "--command", shlex.join(["bash", str(path)]), *flags)

    def card(self, title, *flags):
        return self.flow("create", title, *flags)["id"]

    def show(self, card_id):
        return self.flow("show", card_id)

    def wait_for(self, card_id, status, timeout=60):
        """Returns `show`, once the card is in this status and its runs have ended (unless it is `running`)."""

        def arrived():
            if not self._seems_to_be(card_id, status):
                return None
            shown = self.show(card_id)
            settled = status == "running" or all(run["ended_at"] for run in shown["runs"])
            return shown if shown["task"]["status"] == status and settled else None

        return eventually(arrived, timeout, lambda: f"{status}\n{self.run('flow', 'show', card_id).stdout}\n{self.log}")

    def _seems_to_be(self, card_id, status):
        """`show` takes a process, so it is run only when the answer is likely."""
        return self.query(_ARRIVED, card_id, status)

    def _is_up(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError), opener.open(f"{self.url}/healthz", timeout=2):
            return True
        return False
