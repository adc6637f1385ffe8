"""`cockpit import hermes`, as a user runs it."""

import contextlib
import json
import shutil
import signal
import sqlite3
import subprocess
import sys

import pytest

from tests.importers.homes import card_id, fingerprint
from tests.support.hermes import ChatModel, call, make_hermes_profile, run_hermes
from tests.support.programs import SHARED, program

_KILLED_WITH_ITS_ROWS_UNCOMMITTED = """
import os, signal, sys, django
django.setup()
from cockpit.cli.in_process import run_here
from kanban.importers.stage import Stage
store = Stage.store
Stage.store = lambda stage: (store(stage), os.kill(os.getpid(), signal.SIGKILL))
run_here(sys.argv[1:])
"""


def test_an_import_beside_a_server_lists_its_changes_and_runs_once_resumed(cockpit, hermes):
    cockpit.agent("builder", "echo Done here.")
    hermes.card(1, "running", title="\x1b[2J")
    hermes.card(2, assignee="\x1b[31mred")
    before = fingerprint(hermes.root)
    assert "Would import 1 board, 2 cards" in cockpit.run("import", "hermes", hermes.root, "--dry-run").stdout

    done = cockpit.run("import", "hermes", hermes.root)

    assert "Reading board default" in done.stderr
    assert f"before you resume the board:\n  {card_id(1)}\n" in done.stdout
    assert "\x1b" not in done.stdout
    assert fingerprint(hermes.root) == before
    assert "is paused" in cockpit.run("flow", "why", card_id(1)).stdout
    cockpit.run(*done.stdout.splitlines()[-1].split()[1:])
    assert cockpit.wait_for(card_id(1), "done")["latest_summary"] == "Done here."
    assert cockpit.damage() == []


def test_a_refusal_exits_1_and_bad_usage_2(installation, tmp_path):
    refused = installation.run("import", "hermes", tmp_path, status=1)
    assert refused.stderr.startswith(f"Nothing was imported. {tmp_path} is not a Hermes home")
    assert "PATH" in installation.run("import", "hermes", status=2).stderr


def test_a_killed_import_leaves_no_row_and_the_next_clears_up_after_it(installation, hermes):
    hermes.card(1, "done")
    hermes.run(1)
    hermes.attach(1, "a.txt", b"a")
    hermes.write(f"logs/{card_id(1)}.log", b"log")
    words = [sys.executable, "-c", _KILLED_WITH_ITS_ROWS_UNCOMMITTED, "import", "hermes", hermes.root]
    killed = subprocess.run(words, env=installation.env | {"DJANGO_SETTINGS_MODULE": "cockpit.settings"})
    assert killed.returncode == -signal.SIGKILL
    for table in ("kanban_board", "kanban_card", "kanban_event", "kanban_importedcard", "profiles_profile"):
        assert installation.query(f"SELECT count(*) FROM {table}") == [(0,)]

    installation.run("import", "hermes", hermes.root)

    assert [path.name for path in installation.home.glob("attachments/*/*")] == [
        installation.query("SELECT key FROM kanban_attachment")[0][0]
    ]
    assert [(int(path.name),) for path in installation.home.glob("runs/*")] == installation.query(
        "SELECT id FROM kanban_run"
    )
    assert not (installation.home / ".import").exists()


def test_a_board_that_the_real_hermes_made_is_worked_here_after_connecting(cockpit):
    with ChatModel([call("kanban_complete", summary="Finished here.")]) as model:
        folder = make_hermes_profile(cockpit, model, "builder")
        (folder / "profile.yaml").write_text("\ufeffdescription: Builds things\r\n")
        root = cockpit.user_home / ".hermes"
        made = json.loads(run_hermes(cockpit, "kanban", "create", "Real", "--assignee", "builder", "--json").stdout)
        with contextlib.closing(sqlite3.connect(root / "kanban.db")) as gateway:
            gateway.execute("SELECT 1 FROM tasks").fetchall()  # While this is open, changes stay in the log.
            run_hermes(cockpit, "kanban", "comment", made["id"], "Only in the log")
            assert (root / "kanban.db-wal").stat().st_size
            imported = cockpit.run("import", "hermes", root)

        shown = cockpit.show(made["id"])
        assert {key: shown["task"][key] for key in made} == made
        assert [comment["body"] for comment in shown["comments"]] == ["Only in the log"]
        assert "until you run: cockpit hermes connect\n" in imported.stdout
        assert cockpit.query("SELECT description FROM profiles_profile WHERE name = 'builder'") == [("Builds things",)]

        cockpit.run("hermes", "connect", "builder", "--hermes", program("hermes"))
        cockpit.run("flow", "resume", "--board", "default")
        assert cockpit.wait_for(made["id"], "done", timeout=150)["latest_summary"] == "Finished here."


def as_here(task):
    """A card of Hermes's, with each difference that docs/moving-from-hermes.md lists."""
    task = task | {"session_id": None, "branch_name": None}
    if task["workspace_kind"] == "scratch" or task["workspace_path"] == "relative/path":
        task |= {"workspace_kind": "scratch", "workspace_path": None}
    if task["status"] in ("ready", "running"):
        task["status"] = "ready" if task["assignee"] else "triage"
    return task


def like(expected, ours):
    """Ours, without the keys that Hermes does not have."""
    if isinstance(expected, dict):
        return {key: like(value, ours[key]) for key, value in expected.items()}
    if isinstance(expected, list):
        return [like(*pair) for pair in zip(expected, ours, strict=True)]
    return ours


@pytest.mark.outside_files
@pytest.mark.parametrize("version", ["0.15.2", "0.19.0"])
def test_a_home_that_hermes_made_matches_what_hermes_printed(installation, tmp_path, version):
    root = shutil.copytree(SHARED / "data" / f"hermes-{version}", tmp_path / "hermes")
    expected = {path.stem: json.loads(path.read_text()) for path in (root / "expected").iterdir()}
    installation.run("import", "hermes", root)
    installation.serve()

    def kanban(*words):
        return installation.json("kanban", *words)

    for board in ("default", "workbench"):
        for name, flags in (("list", []), ("list-archived", ["--archived"])):
            theirs = sorted(map(as_here, expected[f"{board}.{name}"]), key=lambda task: task["id"])
            ours = sorted(kanban("list", "--board", board, *flags), key=lambda task: task["id"])
            assert like(theirs, ours) == theirs
        theirs, ours = expected[f"{board}.stats"], kanban("stats", "--board", board)
        for counts in [theirs["by_status"], *theirs["by_assignee"].values()]:
            if "running" in counts:
                counts["ready"] = counts.get("ready", 0) + counts.pop("running")
        if board == "default":  # It has one ready card with no owner.
            theirs["by_status"]["ready"] -= 1
            theirs["by_status"]["triage"] += 1
        assert (ours["by_status"], ours["by_assignee"]) == (theirs["by_status"], theirs["by_assignee"])

    theirs = [{key: board[key] for key in ("slug", "name", "description", "total")} for board in expected["boards"]]
    assert like(theirs, kanban("boards", "list")) == theirs

    theirs = expected["default.show-worker-task"]
    ours = kanban("show", theirs["task"]["id"])
    assert ours["events"].pop()["kind"] == "imported"
    assert like(theirs, ours) == theirs
    log = installation.home / f"runs/{theirs['runs'][0]['id']}/agent/stdout.log"
    assert log.read_bytes() == (root / f"kanban/logs/{theirs['task']['id']}.log").read_bytes()

    (running,) = [task for task in expected["default.list"] if task["assignee"] == "researcher"]
    theirs, ours = expected["default.runs-reclaimed-task"], kanban("runs", running["id"])
    theirs[-1] |= {"status": "reclaimed", "outcome": "reclaimed", "error": ours[-1]["error"]}
    theirs[-1]["ended_at"] = ours[-1]["ended_at"]
    assert like(theirs, ours) == theirs
    assert "still running in Hermes" in ours[-1]["error"]
    attached = [path.read_bytes() for path in installation.home.glob("attachments/*/*")]
    assert attached == [path.read_bytes() for path in root.glob("kanban/attachments/*/*")]
