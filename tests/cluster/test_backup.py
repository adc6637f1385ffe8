import shutil

import psutil
import pytest

from tests.care.support import HeldRun, git, outcomes
from tests.support.cockpit import eventually


def is_alive(held):
    """Wherever it runs."""
    pid = int(held.started.read_text().split()[0])
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def lose_the_database(cluster):
    cluster.postgres.drop(cluster.database)
    cluster.postgres.create(cluster.database)


def test_after_a_restore_a_worker_keeps_the_runs_of_the_backup_and_ends_the_later_ones(cluster):
    web = cluster.web()
    one = cluster.worker("one")
    file = cluster.root / "backup.tar.gz"
    early = HeldRun(web, name="early", before="echo begun")
    eventually(lambda: "begun" in web.run("kanban", "log", early.card, status=None).stdout)
    web.agent("late", f"echo $$ >> {web.root}/pids; [ -e {web.root}/go ] || sleep 300; echo second")
    late = web.card("Late", "--assignee", "late", "--triage")
    assert web.run("backup", file).stderr == ""
    web.flow("promote", late)
    eventually((web.root / "pids").exists)
    stray = psutil.Process(int(eventually((web.root / "pids").read_text)))

    web.stop()
    assert "Stop every web process, worker" in web.run("restore", file, status=1).stderr
    one.stop()
    lose_the_database(cluster)
    assert "Set REDIS_URL" in web.run("restore", file, env={"REDIS_URL": ""}, status=1).stderr
    other = cluster.web(start=False)
    (other.home / "teams").mkdir()
    assert "Everything is paused" in other.run("restore", file).stdout
    assert (other.home / "teams").is_dir()

    web.start().flow("promote", late)
    assert "begun" in web.run("kanban", "log", early.card).stdout
    assert "paused" in web.run("flow", "why", late).stdout and stray.is_running()
    one.start()
    eventually(lambda: cluster.query("SELECT 1 FROM kanban_machine WHERE reclaimed = '{}'"))
    assert not stray.is_running() or stray.status() == psutil.STATUS_ZOMBIE
    assert is_alive(early)
    early.release()
    (web.root / "go").touch()
    web.flow("resume")
    assert outcomes(web.wait_for(early.card, "done")) == ["completed"]
    [run] = web.wait_for(late, "done")["runs"]
    assert (run["summary"], run["id"] > 2) == ("second", True)


@pytest.mark.long
def test_a_worker_that_was_cut_off_during_a_restore_ends_its_later_runs_too(cluster):
    web = cluster.web()
    file = cluster.root / "backup.tar.gz"
    web.run("backup", file)
    one = cluster.worker("one")
    held = HeldRun(web)
    web.stop()
    with one.frozen():
        lose_the_database(cluster)
        web.run("restore", file)
    eventually(lambda: not is_alive(held), what=lambda: cluster.log)
    eventually(lambda: cluster.query("SELECT name FROM kanban_machine WHERE reclaimed = '{}'") == [("one",)])
    assert cluster.query("SELECT count(*) FROM kanban_run") == [(0,)]


@pytest.mark.long
def test_a_new_folder_replaces_the_lost_worker_that_made_the_backup(cluster):
    origin, shop, file = cluster.root / "origin.git", cluster.root / "shop", cluster.root / "backup.tar.gz"
    git(cluster.root, "init", "--bare", "-b", "main", origin)
    git(cluster.root, "clone", origin, shop)
    git(shop, "commit", "--allow-empty", "-m", "Begin")
    git(shop, "push", "origin", "HEAD:main")
    web = cluster.web()
    lost = cluster.worker("lost")
    scratch, worktree = HeldRun(web), HeldRun(web, "--workspace", f"worktree:{shop}", name="coder")
    assert lost.run("backup", file).stderr == ""
    for node in (lost, web):
        node.close()
    eventually(lambda: not lost.run_processes())
    assert "files of its own" in lost.run("restore", file, "--replace-worker", status=1).stderr
    shutil.rmtree(lost.home)

    heir = cluster.worker("heir", start=False)
    heir.run("restore", file, "--replace-worker")
    web.start()
    heir.start()
    web.flow("resume")
    for held, status in ((scratch, "done"), (worktree, "review")):
        shown = web.wait_for(held.card, status)
        assert (outcomes(shown), shown["runs"][1]["summary"]) == (["crashed", "completed"], "found half done")
