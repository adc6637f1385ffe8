import errno
import json
import os
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from kanban.dispatch import health
from tests.care.support import HeldRun, outcomes, small_disk, spoil_table, titles
from tests.support import cockpit as support
from tests.support.cockpit import eventually, free_port

FULL, DAMAGED = "disk of the data folder is full", "database is damaged"


@pytest.fixture
def small_folder(installation, monkeypatch, tmp_path):
    """Moves the installation onto a real disk of 96 MB. Gives the path by which the test reaches that."""
    with small_disk(installation.home, "96m") as holder:
        if not holder:
            pytest.skip("this system does not let a test mount a tmpfs in a namespace of its own")
        inside = Path(f"/proc/{holder}/root{installation.home}")
        shutil.copytree(installation.home, inside, dirs_exist_ok=True)
        launcher = tmp_path / "cockpit-inside"
        enter = f"nsenter --target {holder} --user --mount --preserve-credentials"
        launcher.write_text(f'#!/bin/sh\nexec {enter} {support.COCKPIT} "$@"\n')
        launcher.chmod(0o700)
        monkeypatch.setattr(support, "COCKPIT", str(launcher))
        # A test's own queries would read the copy that the disk hides, so waiting asks the command line.
        monkeypatch.setattr(installation, "_seems_to_be", lambda *_: True)
        yield inside


def fill(folder):
    with pytest.raises(OSError, match="No space"), (folder / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 20))
    return folder / "filler"


@pytest.mark.sqlite_only
def test_a_full_disk_stops_dispatch_once_loses_nothing_and_resumes(installation, small_folder):
    cockpit = installation.serve(launcher=[support.COCKPIT])
    cockpit.run("flow", "create-board", "main")
    exits = HeldRun(cockpit, after="")
    reports = HeldRun(cockpit, name="writer", after='cockpit flow solve "$HERMES_KANBAN_TASK" --summary Reported')
    cockpit.agent("tester", "echo done")
    waiting = cockpit.card("Waits", "--assignee", "tester", "--triage")

    filler = fill(small_folder)
    eventually(lambda: FULL in cockpit.log)
    acknowledged = []
    while not (done := cockpit.run("flow", "create", "Big", "--body", "x" * 9000, "--json", status=None)).returncode:
        acknowledged.append(json.loads(done.stdout)["id"])
    assert "Nothing was changed" in done.stderr and FULL in done.stderr
    exits.release()
    reports.release()
    eventually(lambda: not exits.is_alive())
    cockpit.run("backup", cockpit.root / "rescued.tar.gz")

    # Room enough for a command, and not for dispatch.
    os.truncate(filler, filler.stat().st_size - (8 << 20))
    cockpit.run("flow", "promote", waiting)
    assert FULL in cockpit.run("flow", "show", waiting).stdout
    assert cockpit.show(waiting)["runs"] == []

    filler.unlink()
    for card in (exits.card, reports.card, waiting):
        assert outcomes(cockpit.wait_for(card, "done")) == ["completed"]
    assert cockpit.show(reports.card)["runs"][0]["summary"] == "Reported"
    assert all(map(cockpit.show, acknowledged))
    assert (cockpit.log.count(FULL), cockpit.log.count("has resumed"), cockpit.log.count("Traceback")) == (1, 1, 0)
    cockpit.run("backup", cockpit.root / "checked.tar.gz")


@pytest.mark.sqlite_only
def test_starting_on_a_full_disk_says_so(installation, small_folder):
    installation.run("flow", "create-board", "main")
    filler = fill(small_folder)
    for words in (["flow", "create", "Lost"], ["serve", "--port", free_port()]):
        said = installation.run(*words, status=1).stderr
        assert said.count(FULL) == 1 and "Traceback" not in said
    filler.unlink()
    installation.card("Kept")


def test_a_full_disk_that_cannot_be_measured_does_not_stop_and_start_dispatch(data_folder, monkeypatch):
    monkeypatch.setattr(health, "_alert", None)
    assert health.note_storage_fault(OSError(errno.EDQUOT, "Disk quota exceeded"))
    assert not health.may_dispatch() and FULL in health.trouble()
    monkeypatch.setattr(health, "_resume_not_before", 0)
    assert health.may_dispatch()


@pytest.mark.sqlite_only
@pytest.mark.parametrize("damage", ["header", "cut-short", "a-table-that-starting-does-not-read"])
def test_a_damaged_database_is_named_at_the_start_and_can_be_restored(installation, damage):
    installation.run("flow", "create-board", "main")
    installation.card("Saved")
    installation.run("backup", "backup.tar.gz")
    file = installation.home / "cockpit.sqlite3"
    installation.query("PRAGMA wal_checkpoint(TRUNCATE)")
    if damage == "header":
        file.write_bytes(b"not a database!!" + file.read_bytes()[16:])
    elif damage == "cut-short":
        os.truncate(file, file.stat().st_size // 2)
    else:
        spoil_table(installation, "kanban_comment")
    damaged = file.read_bytes()

    installation.serve()
    eventually(lambda: DAMAGED in installation.log)
    assert installation.log.count(DAMAGED) == 1 and "Traceback" not in installation.log
    installation.close()
    for words in (["flow", "create", "Lost"], ["backup", "bad.tar.gz"]):
        said = installation.run(*words, status=1).stderr
        assert said.count(DAMAGED) == 1 and "Traceback" not in said
    assert not (installation.root / "bad.tar.gz").exists()

    installation.run("restore", "backup.tar.gz")
    assert [copy.read_bytes() for copy in installation.home.glob("set-aside/*/cockpit.sqlite3")] == [damaged]
    installation.card("After")
    assert titles(installation) == ["Saved", "After"]


@pytest.mark.sqlite_only
def test_damage_while_serving_alerts_once_copies_nothing_and_keeps_a_runs_work(cockpit):
    held = HeldRun(cockpit, after="echo all done > draft.txt; echo finished")
    cockpit.run("backup", "backup.tar.gz")
    spoil_table(cockpit, "kanban_comment")
    assert DAMAGED in cockpit.run("flow", "comment", held.card, "Hello", status=1).stderr
    before = set(cockpit.home.iterdir())
    held.release()
    eventually(lambda: not cockpit.run_processes())
    # This one does not touch the damaged page, but a restore would lose it.
    assert DAMAGED in cockpit.run("flow", "create-board", "other", status=1).stderr
    assert set(cockpit.home.iterdir()) == before
    assert cockpit.stop() == 0 and cockpit.log.count(DAMAGED) == 1

    cockpit.run("restore", "backup.tar.gz")
    [draft] = cockpit.home.glob(f"set-aside/*/workspaces/scratch/{held.card}/draft.txt")
    assert draft.read_text() == "all done\n"
    cockpit.serve().wait_for(held.card, "done")


@pytest.mark.sqlite_only
def test_damage_that_a_backup_finds_stops_the_running_server_too(cockpit):
    spoil_table(cockpit, "kanban_comment")
    assert DAMAGED in cockpit.run("backup", "backup.tar.gz", status=1).stderr
    eventually(lambda: DAMAGED in cockpit.log)


def test_damage_in_another_programs_database_raises_no_alert(data_folder, tmp_path):
    (tmp_path / "other.db").write_text("not a database" * 100)
    with pytest.raises(sqlite3.DatabaseError) as caught, closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("PRAGMA integrity_check")
    assert not health.note_storage_fault(caught.value)


def test_a_database_server_that_is_down_is_named(installation):
    unused = {"DATABASE_URL": f"postgres://cockpit:secret@127.0.0.1:{free_port()}/cockpit"}
    said = installation.run("flow", "list", status=1, env=unused).stderr
    assert "DATABASE_URL" in said and "secret" not in said and "Traceback" not in said


def test_quick_creates_reads_and_kills_leave_a_sound_database_with_every_acknowledged_card(cockpit):
    def create_and_read(number):
        done = cockpit.run("flow", "create", f"Card {number}", status=None)
        assert "locked" not in done.stderr + cockpit.run("flow", "list", status=None).stderr
        return None if done.returncode else f"Card {number}"

    with ThreadPoolExecutor(4) as pool:
        made = pool.map(create_and_read, range(40))
        eventually(lambda: len(titles(cockpit)) >= 10)
        cockpit.stop(signal.SIGKILL)
        cockpit.serve()
        acknowledged = set(filter(None, made))
    assert len(acknowledged) > 20 and acknowledged <= set(titles(cockpit))
    assert cockpit.damage() == []


def test_stopping_a_run_works_while_runs_flood_their_logs_which_stay_out_of_the_database(cockpit):
    flood = "(while true; do seq -f 'flood %g' 20000; sleep 0.05; done) &"
    floods = [HeldRun(cockpit, name=name, before=flood) for name in ("builder", "writer")]
    eventually(lambda: (cockpit.home / "runs/2/agent/stdout.log").stat().st_size > 2_000_000)
    for held in floods:
        cockpit.run("flow", "block", held.card, "--reason", "Enough")
        cockpit.wait_for(held.card, "blocked")
        assert not held.is_alive()
    assert cockpit.query("SELECT COUNT(*) FROM kanban_event")[0][0] < 30
