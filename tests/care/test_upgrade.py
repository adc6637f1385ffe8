import fcntl
import signal

import pytest
from django.core.management import call_command

from cockpit.care.schema import AUTOMATIC_BACKUPS_KEPT
from tests.care.support import HeldRun, NextVersion, outcomes, titles
from tests.support.cockpit import free_port
from tests.support.programs import program

FIELD = "models.IntegerField(default=7)"


@pytest.fixture
def newer(tmp_path):
    """Its column is required, so the older code could not add a run without a real rollback."""
    return NextVersion(tmp_path / "newer", f"migrations.AddField('run', 'luck', {FIELD})", f"luck = {FIELD}")


def automatic_backups(cockpit):
    return sorted(cockpit.home.glob("backups/*"))


def test_no_migration_is_missing(db):
    call_command("makemigrations", "--check", "--dry-run")


def test_an_empty_database_is_not_backed_up(migrated_folder):
    assert not (migrated_folder / "backups").exists()


def test_live_runs_survive_an_upgrade_and_a_rollback(cockpit, newer):
    solve = 'cockpit flow solve "$HERMES_KANBAN_TASK" --summary "$(cat draft.txt)"'
    through_upgrade = HeldRun(cockpit, after=solve)
    through_both = HeldRun(cockpit, name="writer", after=solve)
    assert "Restart it" in newer.run(cockpit, "hermes", "--help", status=1).stderr
    assert cockpit.stop() == 0
    through_upgrade.release()

    cockpit.serve(launcher=newer.launcher)
    [backup] = automatic_backups(cockpit)
    assert str(backup) in cockpit.log
    assert cockpit.query("SELECT luck FROM kanban_run") == [(7,), (7,)]
    assert outcomes(cockpit.wait_for(through_upgrade.card, "done")) == ["completed"]
    made_since = HeldRun(cockpit, name="tester", after=solve)
    assert cockpit.stop() == 0

    for words in (["flow", "list"], ["serve", "--port", free_port()]):
        refusal = cockpit.run(*words, status=1).stderr
        assert "database is newer" in refusal and f"cockpit restore --schema-only {backup}" in refusal
    assert "Undid 1 migration." in newer.run(cockpit, "restore", "--schema-only", backup).stdout

    assert cockpit.query("SELECT username FROM auth_user") == [("founder",)]

    cockpit.serve()
    for held in (through_both, made_since):
        assert held.is_alive()
        held.release()
        [run] = cockpit.wait_for(held.card, "done")["runs"]
        assert (run["outcome"], run["summary"]) == ("completed", "half done")
    cockpit.wait_for(cockpit.card("After the rollback", "--assignee", "builder"), "done")
    assert cockpit.damage() == []


def test_the_older_version_restores_the_automatic_backup_and_keeps_the_files(installation, newer):
    installation.run("flow", "create-board", "main")
    installation.agent("builder", "echo $HERMES_KANBAN_TASK | tee mine.txt")
    newer.run(installation, "flow", "list")
    [backup] = automatic_backups(installation)
    installation.serve(launcher=newer.launcher)
    lost = installation.card("Since the upgrade", "--assignee", "builder")
    installation.wait_for(lost, "done")
    newer.run(installation, "backup", installation.root / "newer.tar.gz")
    installation.stop()

    assert "made by a newer" in installation.run("restore", "newer.tar.gz", status=1).stderr
    installation.run("restore", backup)
    assert titles(installation) == [] and (installation.home / "workspaces/scratch" / lost / "mine.txt").exists()
    card = installation.serve().card("After", "--assignee", "builder")
    assert [(run["id"], run["summary"]) for run in installation.wait_for(card, "done")["runs"]] == [(2, card)]


def test_automatic_backups_expire_and_a_failing_migration_does_not_pile_them_up(installation, tmp_path):
    broken = NextVersion(tmp_path / "broken", "migrations.RunSQL('SELECT * FROM no_such_table')")
    (installation.home / "backups").mkdir()
    old = [installation.home / f"backups/before-migration-200{n}0101T000000Z-0000000{n}.tar.gz" for n in range(8)]
    own = installation.home / "backups/own.tar.gz"
    for file in (*old, own):
        file.touch()
    for _ in range(2):
        said = broken.run(installation, "profile", "list", status=1).stderr
        assert "change of schema failed" in said and "Traceback" not in said
    *kept, newest, last = automatic_backups(installation)
    assert (kept, last) == (old[1 - AUTOMATIC_BACKUPS_KEPT :], own) and str(newest) in said
    installation.run("profile", "list")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_clean_stop_exits_zero_and_leaves_runs_alive(cockpit, how):
    held = HeldRun(cockpit)
    assert cockpit.stop(how) == 0
    assert held.is_alive()
    held.release()
    assert outcomes(cockpit.serve().wait_for(held.card, "done")) == ["completed"]


def test_a_second_server_on_the_folder_is_refused(cockpit):
    refusal = cockpit.run("serve", "--port", free_port(), status=1).stderr
    assert f"Another server, at {cockpit.url}" in refusal
    assert cockpit.show(cockpit.card("Still served"))


def test_a_start_refreshes_the_plugin_and_only_warns_if_it_cannot(installation):
    hermes_home = installation.user_home / ".hermes"
    hermes_home.mkdir()
    (hermes_home / "config.yaml").write_text("{}\n")
    installation.run("hermes", "connect", "--hermes", program("hermes"))
    plugin = next(hermes_home.glob("plugins/*/__init__.py"))
    current = plugin.read_text()
    plugin.write_text("# An earlier version.\n")
    assert installation.serve().stop() == 0
    assert plugin.read_text() == current

    plugin.unlink()
    plugin.mkdir()
    installation.serve().run("profile", "list")
    assert "not refreshed" in installation.log and installation.server.poll() is None


def test_a_command_that_lacks_the_servers_database_says_so(elsewhere):
    with (elsewhere.home / "server.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "set DATABASE_URL as it has it" in elsewhere.run("doctor", status=1).stdout
