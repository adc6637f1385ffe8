"""Times 1,000 live cards with and without a vast archive, in turns: `python -m tests.benchmarks.flat`.

It exits 1 if the archive makes anything take over twice as long. The full archive needs about 4 GB of disk.
"""

import argparse
import contextlib
import shutil
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import psutil

from tests.benchmarks.pages import Founder
from tests.benchmarks.seeding import seed
from tests.support.api import Api
from tests.support.cockpit import Cockpit, eventually

SOURCE = Path(__file__).resolve().parents[2]
LIVE = 1000
ROUNDS = 41
MOST_GROWTH = 2
IDLE_PERCENT = 5
_DATABASE = "cockpit.sqlite3"
_INDEXES = "SELECT tbl_name, name, sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL ORDER BY rowid"
_COLUMNS = """SELECT each.name, columns.name FROM sqlite_master AS each, pragma_table_info(each.name) AS columns
    WHERE each.type = 'table' ORDER BY 1, 2"""

# Indexes are far quicker to build at the end than row by row.
_ARCHIVING = f"""
import sys, django
django.setup()
from django.db import connection, transaction
from django.utils import timezone
from kanban.search import index
from tests.benchmarks.history import add_history
run = connection.cursor().execute
for pragma in ("journal_mode = OFF", "synchronous = OFF", "foreign_keys = OFF", "cache_size = -1000000"):
    run(f"PRAGMA {{pragma}}")
indexes = run({_INDEXES!r}).fetchall()
index.remove_triggers()
with transaction.atomic():
    for _, name, _ in indexes:
        run(f'DROP INDEX "{{name}}"')
    add_history(int(sys.argv[1]), timezone.now())
    for _, _, sql in indexes:
        run(sql)
index.install()
"""


def build(cockpit, archived):
    for board in ("main", "side"):
        cockpit.flow("create-board", board)
    cockpit.run("user", "create", "customer", "--tenant", "acme")
    cockpit.run("profile", "create", "builder", "--engine", "command", "--command", "echo Done.")
    if archived:
        environment = cockpit.env | {"DJANGO_SETTINGS_MODULE": "cockpit.settings"}
        subprocess.run([sys.executable, "-c", _ARCHIVING, str(archived)], env=environment, check=True)
    seed(cockpit, "main", LIVE // 4, ["triage"], None)
    seed(cockpit, "main", LIVE // 4, ["triage", "with_human"], "founder", tenant_id="acme")
    statuses = ["triage", "todo", "ready", "blocked", "scheduled", "review", "done"]
    seed(cockpit, "main", LIVE // 2, statuses, "builder", not_before="2100-01-01T00:00Z")


def follow_schema(kept, fresh):
    """Gives a kept database today's indexes. A table's are all remade, as their order settles the planner's ties."""
    if kept.query(_COLUMNS) != fresh.query(_COLUMNS):
        sys.exit(f"The tables have changed since {kept.home} was built. Delete it, and run this again.")
    had, wanted = kept.query(_INDEXES), fresh.query(_INDEXES)
    with contextlib.closing(sqlite3.connect(kept.home / _DATABASE)) as database:
        database.execute("PRAGMA cache_size = -1000000")
        for table in {row[0] for row in had + wanted}:
            old, new = ([row for row in rows if row[0] == table] for rows in (had, wanted))
            if old != new:
                statements = [*(f'DROP INDEX "{name}"' for _, name, _ in old), *(sql for _, _, sql in new)]
                database.executescript(f"BEGIN; {'; '.join(statements)}; COMMIT")


class Side:
    """A running installation. Each measure returns seconds."""

    def __init__(self, cockpit):
        self.cockpit, self.api, self.founder = cockpit, Api(cockpit), Founder(cockpit)
        self.card = self._worked_card()
        self.changed = self.api("create", title="The one that is changed", board="main", priority=1)["id"]

    def change(self):
        return self._time("/do/comment/", {"id": self.changed, "body": "Noted."})

    def measures(self):
        return {
            "Board": lambda: self._time("/b/main/"),
            "Workbench": lambda: self._time("/"),
            "Card": lambda: self._time(f"/c/{self.card}/"),
            "A verb": self.change,
            "A claim": self._claim,
        }

    def tidy(self):
        """So that a kept folder has no more live cards the next time."""
        self.api("discard", task_id=self.changed)
        self.api("finalize", task_id=self.card)

    def _worked_card(self):
        """With a body, a parent, comments, a run and its evidence."""
        parent = self._run("Comes first")
        card = self._run("The one that is read", body="Some **details**. " * 20, verify="true", parents=[parent])
        self.api("finalize", task_id=parent)
        for number in range(3):
            self.api("comment", task_id=card, body=f"Remark {number}.")
        return card

    def _run(self, title, **details):
        card = self.api("create", title=title, board="main", assignee="builder", **details)["id"]
        time.sleep(0.1)  # Polling at once would take the processor from the claim.
        eventually(lambda: self.cockpit.query("SELECT 1 FROM kanban_card WHERE id = ? AND status = 'done'", card))
        return card

    def _time(self, path, form=None):
        began = time.perf_counter()
        self.founder.send(path, form)
        return time.perf_counter() - began

    def _claim(self):
        """From a new card's first event to that of its claim, by the server's clock."""
        card = self._run("Nothing")
        self.api("finalize", task_id=card)
        at = dict(self.cockpit.query("SELECT kind, created_at FROM kanban_event WHERE card_id = ?", card))
        return (datetime.fromisoformat(at["claimed"]) - datetime.fromisoformat(at["created"])).total_seconds()


def medians_ms(sides, name):
    def once(side):
        side.change()
        return 1000 * side.measures()[name]()

    rounds = [[once(side) for side in sides] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def size_of(cockpit):
    (counts,) = cockpit.query("SELECT (SELECT count(*) FROM kanban_card), (SELECT count(*) FROM kanban_event)")
    return "{:,} cards, {:,} events".format(*counts)


def compare(small, big):
    """Prints the table, and returns the greatest growth."""
    server = psutil.Process(big.serve().server.pid)
    eventually(lambda: server.cpu_percent(2) < IDLE_PERCENT, 3600, "the check of the database that each start makes")
    sides, growths = [Side(small.serve()), Side(big)], []
    print(f"| Median ms | {size_of(small)} | {size_of(big)} | Growth |\n|---|---|---|---|")
    for name in sides[0].measures():
        before, after = medians_ms(sides, name)
        growths.append(after / before)
        print(f"| {name} | {before:.1f} | {after:.1f} | {after / before:.2f} |", flush=True)
    sides[1].tidy()
    return max(growths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cards", type=int, default=1_000_000, help="in all, in the big one (default: 1,000,000)")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="the big data folder, built only if it is absent")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Or the servers would outlive it.
    with tempfile.TemporaryDirectory() as root:
        small, big = Cockpit(Path(root, "small")), Cockpit(Path(root, "big"))
        for each in (small, big):
            each.env["PYTHONPATH"] = str(SOURCE)
        try:
            build(small, 0)
            if options.keep and options.keep.exists():
                use_folder(big, options.keep)
                follow_schema(big, small)
            else:
                build(big, options.cards - LIVE)
                if options.keep:  # Only now, so that a build that is cut short leaves nothing to reuse.
                    use_folder(big, shutil.move(big.home, options.keep))
            growth = compare(small, big)
        finally:
            small.close()
            big.close()
    if growth > MOST_GROWTH:
        sys.exit(f"Something takes {growth:.1f} times as long. The goal is at most {MOST_GROWTH}.")


def use_folder(cockpit, folder):
    cockpit.home = Path(folder).resolve()
    cockpit.env["COCKPIT_HOME"] = str(cockpit.home)


if __name__ == "__main__":
    main()
