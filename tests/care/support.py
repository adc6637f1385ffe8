"""Agents, repositories and damage for the tests of data care."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys

from tests.support.cockpit import eventually
from tests.support.programs import ROOT


class HeldRun:
    """A card whose agent writes `draft.txt`, runs `before`, waits until it is released, and then runs `after`."""

    def __init__(self, cockpit, *flags, name="builder", before="", after="echo finished"):
        self.cockpit = cockpit
        self.started, self.go = cockpit.root / f"{name}.started", cockpit.root / f"{name}.go"
        script = f"""
            if [ -e draft.txt ]; then echo "found $(cat draft.txt)"; exit; fi
            set -e
            echo "half done" > draft.txt
            {before}
            echo $$ >> {self.started}
            while [ ! -e {self.go} ]; do sleep 0.05; done
            {after}
        """
        cockpit.agent(name, script)
        self.card = cockpit.card(f"Work of {name}", "--assignee", name, *flags)
        eventually(lambda: self.started.exists() and self.started.read_text(), what=lambda: cockpit.log)

    def release(self):
        self.go.touch()

    def is_alive(self):
        return int(self.started.read_text()) in [process.pid for process in self.cockpit.run_processes()]


def titles(cockpit):
    return [title for (title,) in cockpit.query("SELECT title FROM kanban_card ORDER BY created_at")]


def outcomes(shown):
    return [run["outcome"] for run in shown["runs"]]


def git(folder, *words):
    identity = ["-c", "user.name=founder", "-c", "user.email=founder@example.com"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    done = subprocess.run(["git", *identity, *words], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def spoil_table(cockpit, table):
    """Overwrites the table's first page. The test's own process has no connection whose locks this could drop."""
    [(page,)] = cockpit.query("SELECT rootpage FROM sqlite_master WHERE name = ?", table)
    [(size,)] = cockpit.query("PRAGMA page_size")
    eventually(lambda: cockpit.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0] == 0)
    with (cockpit.home / "cockpit.sqlite3").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


class NextVersion:
    """A copy of the source, with one more migration."""

    def __init__(self, folder, operations, field=""):
        self.folder = folder
        for package in ("cockpit", "kanban", "profiles"):
            shutil.copytree(ROOT / package, folder / package)
        for assets in ("templates", "static"):
            (folder / assets).symlink_to(ROOT / assets)
        self.migrations = folder / "kanban/migrations"
        self.add_migration(operations)
        run = folder / "kanban/models/run.py"
        run.write_text(run.read_text().replace("    exit_code = ", f"    {field}\n    exit_code = ", 1))
        start = f"import sys; sys.path.insert(0, {str(folder)!r}); from cockpit.client import main; main()"
        self.launcher = (sys.executable, "-c", start)

    def add_migration(self, operations):
        last = max(path.stem for path in self.migrations.glob("0*.py"))
        (self.migrations / f"{int(last[:4]) + 1:04}_next.py").write_text(
            "from django.db import migrations, models\n"
            "class Migration(migrations.Migration):\n"
            f"    dependencies = [('kanban', {last!r})]\n"
            f"    operations = [{operations}]\n"
        )

    def run(self, cockpit, *words, status=0):
        argv = [*self.launcher, *map(str, words)]
        done = subprocess.run(argv, env=cockpit.env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done


@contextlib.contextmanager
def small_disk(folder, size):
    """A tmpfs over `folder` in a mount namespace of its own. Yields the pid that holds it, if that is allowed."""
    script = f'mount -t tmpfs -o size={size},mode=700 small "$0" && echo mounted && read line'
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        yield None
        return
    argv = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        try:
            yield holder.pid if holder.stdout.readline() else None
        finally:
            holder.send_signal(signal.SIGKILL)
