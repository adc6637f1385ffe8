import os
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from tests.care.support import HeldRun, git, outcomes, titles
from tests.support.cockpit import COCKPIT, eventually


def set_aside(done):
    return Path(done.stdout.split("What it replaced is in ")[1].split()[0])


def test_a_backup_under_write_load_holds_every_card_acknowledged_before_it(cockpit, elsewhere, tmp_path):
    made, enough = [], threading.Event()

    def create():
        while not enough.is_set():
            made.append(cockpit.card("Quick"))

    writers = [threading.Thread(target=create) for _ in range(3)]
    try:
        for writer in writers:
            writer.start()
        before = eventually(lambda: len(made) > 5 and set(made))
        cockpit.run("backup", "backup.tar.gz")
    finally:
        enough.set()
        for writer in writers:
            writer.join()
    assert (tmp_path / "backup.tar.gz").stat().st_mode & 0o777 == 0o600
    assert len(titles(cockpit)) == len(made) > len(before)

    elsewhere.run("restore", tmp_path / "backup.tar.gz")
    assert {card for (card,) in elsewhere.query("SELECT id FROM kanban_card")} >= before
    assert cockpit.damage() == elsewhere.damage() == []
    for key in ("signing.key", "owner.key"):
        assert (elsewhere.home / key).read_text() == (cockpit.home / key).read_text()
        assert (elsewhere.home / key).stat().st_mode & 0o777 == 0o600


def test_a_backup_works_on_an_empty_folder_and_overwrites_only_when_told(elsewhere):
    file = elsewhere.root / "taken"
    file.write_text("something else")
    assert "--overwrite" in elsewhere.run("backup", file, status=1).stderr
    assert "no folder" in elsewhere.run("backup", "absent/backup", status=1).stderr
    assert "inside the data folder" in elsewhere.run("backup", "data/owner.key", "--overwrite", status=1).stderr
    assert file.read_text() == "something else"
    elsewhere.run("backup", file, "--overwrite")
    elsewhere.run("restore", file)
    assert titles(elsewhere) == []


def test_a_file_that_cannot_be_read_is_named_and_the_rest_is_saved(installation, elsewhere):
    folder = installation.home / "attachments"
    folder.mkdir()
    (folder / "open.txt").write_text("Read me")
    (folder / "closed.txt").touch(mode=0)
    # Root reads anything, unless it gives that up.
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    argv = [*as_a_user, COCKPIT, "backup", installation.root / "backup.tar.gz"]
    done = subprocess.run(argv, env=installation.env, capture_output=True, text=True, check=True)
    assert f"{folder}/closed.txt cannot be read" in done.stderr
    elsewhere.run("restore", argv[-1])
    assert [path.name for path in (elsewhere.home / "attachments").iterdir()] == ["open.txt"]


def test_a_restore_waits_for_the_server_and_runs_then_settles_runs_and_sets_aside_later_work(cockpit):
    solved = HeldRun(cockpit, name="writer", before='cockpit flow solve "$HERMES_KANBAN_TASK" --summary Recorded')
    unfinished = HeldRun(cockpit)
    cockpit.run("backup", "backup.tar.gz")
    later = cockpit.card("Later", "--assignee", "builder")
    eventually((cockpit.home / "workspaces/scratch" / later / "draft.txt").exists)
    assert "Another server" in cockpit.run("restore", "backup.tar.gz", status=1).stderr
    cockpit.stop()
    refused = cockpit.run("restore", "backup.tar.gz", status=1).stderr
    assert "Live runs" in refused and unfinished.started.read_text().split()[0] in refused
    cockpit.close()
    eventually(lambda: not cockpit.run_processes())

    aside = set_aside(cockpit.run("restore", "backup.tar.gz"))
    assert (aside / "workspaces/scratch" / later / "draft.txt").read_text() == "half done\n"
    assert "Later" not in titles(cockpit)
    cockpit.serve()
    shown = cockpit.wait_for(solved.card, "done")
    assert (outcomes(shown), shown["runs"][0]["summary"]) == (["completed"], "Recorded")
    shown = cockpit.wait_for(unfinished.card, "done")
    assert (outcomes(shown), shown["runs"][1]["summary"]) == (["crashed", "completed"], "found half done")


def test_a_restore_elsewhere_leaves_the_first_cockpits_runs_alone_and_reuses_no_run_folder(cockpit, elsewhere):
    held = HeldRun(cockpit)
    # As when a run starts after the database has been copied, and before the files have.
    shutil.copytree(cockpit.home / "runs/1", cockpit.home / "runs/2")
    (cockpit.home / "checks/merge/7").mkdir(parents=True)  # Its name is the mark of a live process.
    cockpit.run("backup", "backup.tar.gz")
    elsewhere.run("restore", cockpit.root / "backup.tar.gz")
    assert not (elsewhere.home / "checks").exists()
    runs = elsewhere.serve().wait_for(held.card, "done")["runs"]
    assert [(run["id"], run["outcome"]) for run in runs] == [(1, "crashed"), (3, "completed")]
    assert held.is_alive()
    held.release()
    assert outcomes(cockpit.wait_for(held.card, "done")) == ["completed"]


def test_a_refused_restore_changes_nothing_and_an_unfinished_one_holds_commands_back(installation):
    installation.run("flow", "create-board", "main")
    installation.run("backup", "backup.tar.gz")
    installation.card("Later")
    (installation.root / "short").write_bytes((installation.root / "backup.tar.gz").read_bytes()[:-100])
    assert "cut short" in installation.run("restore", "short", status=1).stderr
    assert "No such file" in installation.run("restore", "absent", status=1).stderr
    assert titles(installation) == ["Later"] and not (installation.home / "set-aside").exists()

    (installation.home / ".restore-unfinished").touch()
    assert "`cockpit restore` again" in installation.run("flow", "list", status=1).stderr
    installation.run("restore", "backup.tar.gz")
    installation.card("After")
    assert titles(installation) == ["After"]


def test_a_restore_is_refused_under_a_tenant_instance_even_an_idle_one(installation):
    installation.run("backup", "backup.tar.gz")
    installation.serve(COCKPIT_MODE="tenant")
    assert "Tenant Instance" in installation.run("restore", "backup.tar.gz", status=1).stderr
    assert not (installation.home / "set-aside").exists()


@pytest.mark.parametrize("fate", ["cloned-again", "moved-on", "still-in-use"])
def test_a_worktree_comes_back_with_its_commits_and_edits(cockpit, elsewhere, tmp_path, fate):
    origin, clone = tmp_path / "origin", tmp_path / "clone"
    git(tmp_path, "init", "-b", "main", origin)
    (origin / ".gitignore").write_text("node_modules/\n*.pyc\n")
    (origin / "old.txt").write_text("old")
    git(origin, "add", ".")
    git(origin, "commit", "-m", "Begin")
    git(tmp_path, "clone", origin, clone)
    work = (
        "echo a > committed.txt; git add committed.txt; git -c user.name=a -c user.email=a@b commit -qm Step; "
        "rm old.txt; mkdir node_modules new; touch node_modules/library new/kept.py new/kept.pyc"
    )
    held = HeldRun(cockpit, "--workspace", f"worktree:{clone}", before=work, after="echo later > later.txt")
    [(branch,)] = cockpit.query("SELECT branch FROM kanban_card")
    assert cockpit.run("backup", "backup.tar.gz").stderr == ""

    target = elsewhere
    if fate == "cloned-again":
        cockpit.close()
        shutil.rmtree(clone)
        git(tmp_path, "clone", origin, clone)
    elif fate == "moved-on":
        held.release()
        cockpit.wait_for(held.card, "review")
        cockpit.stop(signal.SIGINT)
        target = cockpit
    tip_before = git(clone, "for-each-ref", f"refs/heads/{branch}")
    target.run("restore", tmp_path / "backup.tar.gz")

    worktree = target.home / "workspaces/worktree" / held.card
    status = git(worktree, "status", "--porcelain", "--ignored", "--untracked-files=all").splitlines()
    assert [line.strip() for line in status] == ["D old.txt", "?? draft.txt", "?? new/kept.py"]
    target.serve().wait_for(held.card, "review")
    [(restored,)] = target.query("SELECT branch FROM kanban_card")
    files = git(clone, "ls-tree", "-r", "--name-only", restored).split()
    assert files == [".gitignore", "committed.txt", "draft.txt", "new/kept.py"]
    assert "Step" in git(clone, "log", "--format=%s", restored).splitlines()
    if fate == "cloned-again":
        assert restored == branch
    else:
        assert git(clone, "for-each-ref", f"refs/heads/{branch}") == tip_before


def test_a_missing_repository_costs_neither_files_nor_commits(cockpit, elsewhere, tmp_path):
    repository, fresh = tmp_path / "repository", tmp_path / "fresh"
    git(tmp_path, "init", "-b", "main", repository)
    git(repository, "commit", "--allow-empty", "-m", "Begin")
    held = HeldRun(cockpit, "--workspace", f"worktree:{repository}")
    held.release()
    cockpit.wait_for(held.card, "review")
    [(branch,)] = cockpit.query("SELECT branch FROM kanban_card")
    cockpit.run("backup", "backup.tar.gz")
    shutil.rmtree(repository)
    assert "not their commits" in cockpit.run("backup", "second.tar.gz").stderr

    said = elsewhere.run("restore", tmp_path / "backup.tar.gz").stderr
    assert (elsewhere.home / "workspaces/worktree" / held.card / "draft.txt").exists()
    git(tmp_path, "init", fresh)
    git(fresh, "fetch", *said.split("git fetch ")[1].replace("'", "").split())
    assert git(fresh, "show", f"{branch}:draft.txt") == "half done"
