import contextlib
import os
import secrets
import signal
import sqlite3
import subprocess

import pytest

from tests.care.support import HeldRun, git
from tests.importers.homes import HermesBoard
from tests.support.api import Api
from tests.support.cluster import Cluster
from tests.support.cockpit import COCKPIT, eventually
from tests.support.web import Visitor

pytestmark = pytest.mark.sqlite_only

TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"


@pytest.fixture
def target(cluster_postgres, tmp_path):
    """Its database is empty."""
    (tmp_path / "target").mkdir()
    target = Cluster(tmp_path / "target", cluster_postgres, template=None)
    yield target
    target.close()
    assert "Traceback" not in target.log, target.log


def sqlite_files(cockpit):
    return {path.name: path.read_bytes() for path in cockpit.home.glob("cockpit.sqlite3*")}


def test_an_installation_moves_with_everything_and_its_folder_becomes_a_worker(cockpit, target, tmp_path):
    origin, shop = tmp_path / "origin.git", tmp_path / "shop"
    git(tmp_path, "init", "--bare", "-b", "main", origin)
    git(tmp_path, "clone", origin, shop)
    git(shop, "commit", "--allow-empty", "-m", "Begin")
    git(shop, "push", "origin", "HEAD:main")
    cockpit.agent("writer", 'if [ -e notes ]; then echo "found $(cat notes)"; else echo kept | tee notes; fi')
    odd = "Café \\N \\u0000 \t 日本 '\"%s"
    noted = cockpit.card("Zeppelin", "--assignee", "writer", "--body", odd, "--input", '{"b": 1e22, "a": [0.1, null]}')
    built = cockpit.card("Built", "--assignee", "writer", "--workspace", f"worktree:{shop}")
    cockpit.wait_for(built, "review")
    content = os.urandom(70_000)
    (tmp_path / "logo.bin").write_bytes(content)
    cockpit.flow("attach", noted, tmp_path / "logo.bin")
    before = cockpit.wait_for(noted, "done")
    api, founder = Api(cockpit), Visitor(cockpit.url)
    founder.ask(cockpit.run("user", "link").stdout.strip())
    cockpit.query("UPDATE sqlite_sequence SET seq = 40 WHERE name = 'kanban_run'")  # As after a board's deletion.
    [(branch, commit)] = cockpit.query('SELECT branch, "commit" FROM kanban_card WHERE id = ?', built)
    assert "Another server" in cockpit.run("move", env=target.env, status=1).stderr
    cockpit.stop(signal.SIGKILL)  # So that the newest changes are only in SQLite's log.
    files = sqlite_files(cockpit)
    assert files["cockpit.sqlite3-wal"]

    moved = cockpit.run("move", env=target.env)
    assert "  2  kanban_card\n" in moved.stdout and "tables match" in moved.stdout and moved.stderr == ""
    assert target.postgres.password not in moved.stdout
    assert sqlite_files(cockpit) == files
    assert git(origin, "rev-parse", branch) == commit
    for words in (["flow", "list"], ["backup", "stale.tar.gz"], ["serve", "--port", cockpit.port]):
        assert "to PostgreSQL" in cockpit.run(*words, status=1).stderr

    web = target.web()
    assert "already been moved" in cockpit.run("move", env=target.env).stdout
    after = web.show(noted)
    assert [after[part] for part in ("runs", "events")] == [before[part] for part in ("runs", "events")]
    assert (after["task"]["body"], web.run("kanban", "log", noted).stdout.split()[-1]) == (odd, "kept")
    stored = "SELECT string_agg(data, '' ORDER BY number) FROM kanban_storedblock JOIN kanban_storedfile file"
    assert target.query(f"{stored} ON file.id = file_id WHERE run_id IS NULL") == [(content,)]
    returning = Visitor(web.url)
    returning.cookies, api.url = founder.cookies, web.url
    assert f"/c/{noted}/" in returning.ask("/search/?q=zeppelin").text

    target.worker("new")
    old = target.worker("old", start=False, COCKPIT_HOME=str(cockpit.home))
    api("reopen", task_id=noted, reason="Again.")
    old.start()
    eventually(lambda: len(web.show(noted)["runs"]) == 2)
    last = web.wait_for(noted, "done")["runs"][-1]
    assert (last["id"], last["summary"], target.worker_of(noted)) == (41, "found kept", "old")


@pytest.mark.long
def test_a_move_that_is_killed_leaves_an_empty_database_and_can_be_repeated(installation, target):
    installation.run("flow", "create-board", "main")
    card = installation.card("Kept")
    installation.query("DELETE FROM sqlite_sequence WHERE name = 'kanban_run'")
    installation.query("INSERT INTO sqlite_sequence VALUES ('kanban_run', 40)")
    alone = {"DATABASE_URL": target.env["DATABASE_URL"]}
    with subprocess.Popen([COCKPIT, "move"], env=installation.env | alone) as moving:
        writing = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL"
        eventually(lambda: target.query(writing), 120)
        moving.kill()
    assert target.query(TABLES) == []
    assert "run that again" in installation.run("flow", "list", status=1).stderr

    assert "--files-only" in installation.run("move", env=alone).stdout
    assert target.query("SELECT id FROM kanban_card") == [(card,)]
    assert target.query("SELECT 1 FROM kanban_cluster") == []
    with contextlib.closing(HermesBoard(installation.root / "hermes")) as hermes:
        hermes.card(1)
        hermes.run(1)
    installation.run("import", "hermes", hermes.root, env=alone)
    assert target.query("SELECT id FROM kanban_run") == [(41,)]
    installation.run("move", "--files-only", env=target.env)
    assert target.query("SELECT signing_key FROM kanban_cluster") == [
        ((installation.home / "signing.key").read_text(),)
    ]


@pytest.mark.long
def test_a_refused_move_names_the_cause_and_leaves_both_databases_as_they_were(cockpit, target):
    def refusal(env=target.env):
        said = cockpit.run("move", env=env, status=1).stderr
        assert not (cockpit.home / ".moved-to-postgresql").exists() and "Traceback" not in said
        return said

    held = HeldRun(cockpit)
    cockpit.stop()
    assert "Set DATABASE_URL" in refusal({})
    wrong = secrets.token_hex(8)
    said = refusal({"DATABASE_URL": target.env["DATABASE_URL"].replace(target.postgres.password, wrong)})
    assert "authentication failed" in said and wrong not in said
    assert "Live runs" in refusal()
    held.release()
    eventually(lambda: not cockpit.run_processes())
    assert "not been settled: 1" in refusal()
    cockpit.serve().wait_for(held.card, "done")
    cockpit.stop()

    with contextlib.closing(sqlite3.connect(cockpit.home / "cockpit.sqlite3")) as other:
        other.execute("SELECT 1 FROM kanban_card").fetchall()
        assert "Another process" in refusal()
    cockpit.query("UPDATE kanban_card SET body = ?", "a\0b")
    assert f"kanban_card.body of the row {held.card}, which has a NUL" in refusal()
    cockpit.query("UPDATE kanban_card SET body = ''")
    # SQLite keeps both digits, and reads the number to the even one. PostgreSQL rounds it up.
    cockpit.query("UPDATE kanban_run SET cost = 0.0000025")
    assert "The copy of kanban_run (1 rows) differs" in refusal()
    assert target.query(TABLES) == []
    target.query("CREATE TABLE invoices (id integer)")
    assert "not empty: it has the table invoices" in refusal()
