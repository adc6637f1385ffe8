"""Real runs, under a real server."""

import json
import signal
import sys
from pathlib import Path

import psutil
import pytest

from kanban.dispatch import keeper
from tests.support.cockpit import eventually

WAITS_FOR_GO = 'touch started; until [ -e go ]; do sleep 0.05; done; echo "Finished"'


def workspace(cockpit, card):
    return Path(cockpit.show(card)["workspace"])


def started(cockpit, card, name="started"):
    folder = workspace(cockpit, card)
    eventually((folder / name).exists, what=f"{name} in {folder}")
    return folder


def outcomes(shown):
    return [run["outcome"] for run in shown["runs"]]


def test_a_command_gets_its_card_and_a_short_environment_and_releases_its_child(installation):
    cockpit = installation.serve(OPENAI_API_KEY="the server's own")
    cockpit.run("flow", "create-board", "main")
    script = 'cat > context; env -0 > environment; echo working; echo; echo "Did $HERMES_KANBAN_TASK"; echo'
    cockpit.agent("builder", script, "--env", "COLOUR=blue")
    parent = cockpit.card("Count the stock", "--assignee", "builder", "--triage")
    child = cockpit.card("Report", "--assignee", "builder", "--parent", parent)
    cockpit.flow("promote", parent)

    assert cockpit.wait_for(child, "done")["latest_summary"] == f"Did {child}"
    folder = workspace(cockpit, child)
    assert f"> Count the stock\n> Did {parent}" in (folder / "context").read_text()
    environment = dict(item.split("=", 1) for item in (folder / "environment").read_text().split("\0") if item)
    assert environment.keys() - {"PWD", "SHLVL", "_"} == {
        *("HOME", "USER", "PATH", "LANG", "TZ", "COLOUR", "COCKPIT_URL", "COCKPIT_RUN_TOKEN", "COCKPIT_RUN_MARK"),
        *("HERMES_KANBAN_TASK", "HERMES_KANBAN_BOARD", "HERMES_KANBAN_WORKSPACE", "HERMES_PROFILE"),
    }
    late = cockpit.run("flow", "comment", child, "Still here", env=environment, status=1)
    assert "the run that it belonged to has ended" in late.stderr


def test_each_way_of_ending_has_its_own_outcome(cockpit):
    endings = {
        "crashed": ("echo 'No such table' >&2; exit 3", []),
        "timed_out": ("while :; do echo busy; sleep 0.1; done", ["--max-runtime", "1"]),
        "stale": ("trap 'exit 0' TERM; sleep 600 & wait", ["--max-silence", "1"]),
    }
    cards = {}
    for outcome, (script, flags) in endings.items():
        cockpit.agent(outcome, script, *flags)
        cards[outcome] = cockpit.card(outcome, "--assignee", outcome, "--max-retries", "1")
    for outcome, card in cards.items():
        shown = cockpit.wait_for(card, "blocked")
        assert outcomes(shown) == [outcome]
        assert "Gave up after 1 failed attempt" in shown["wormhole"]["questions"][0]["text"]
    assert "status 3. No such table" in cockpit.show(cards["crashed"])["runs"][0]["error"]
    assert not cockpit.run_processes()


def test_a_program_that_is_not_installed_is_named(cockpit):
    cockpit.run("profile", "create", "builder", "--engine", "command", "--command", "no-such-program --fast")
    shown = cockpit.wait_for(cockpit.card("A card", "--assignee", "builder"), "blocked")
    assert outcomes(shown) == ["spawn_failed"]
    assert "Cannot start no-such-program: No such file" in shown["task"]["reason"]


def test_a_worker_that_dies_at_once_is_retried_once_and_no_more(cockpit):
    cockpit.agent("builder", "kill -9 $$")
    shown = cockpit.wait_for(cockpit.card("A card", "--assignee", "builder"), "blocked")
    assert outcomes(shown) == ["crashed", "crashed"]


def test_exit_75_is_quota_and_the_fallback_finishes_in_the_same_workspace(cockpit):
    cockpit.agent("spare", "cat draft")
    cockpit.agent("builder", "echo 'Half done' > draft; exit 75", "--fallback", "spare")
    shown = cockpit.wait_for(cockpit.card("A card", "--assignee", "builder", "--max-retries", "1"), "done")
    assert outcomes(shown) == ["rate_limited", "completed"]
    assert (shown["latest_summary"], shown["task"]["assignee"]) == ("Half done", "builder")


def test_heartbeats_keep_a_quiet_run_alive(cockpit):
    script = "for _ in $(seq 8); do cockpit flow heartbeat $HERMES_KANBAN_TASK >/dev/null; sleep 1; done"
    cockpit.agent("builder", script, "--max-silence", "6")
    assert outcomes(cockpit.wait_for(cockpit.card("A card", "--assignee", "builder"), "done")) == ["completed"]


def test_a_claim_of_success_never_reaches_done_while_the_check_fails(cockpit):
    cockpit.agent("builder", 'cat >> told; cockpit flow solve $HERMES_KANBAN_TASK --summary "All tests pass"')
    check = 'echo "2 failed, token=[$COCKPIT_RUN_TOKEN]" >&2; exit 1'
    card = cockpit.card("A card", "--assignee", "builder", "--verify", check)
    shown = cockpit.wait_for(card, "blocked")
    assert outcomes(shown) == ["verify_failed"] * 4
    assert "completed" not in [event["kind"] for event in shown["events"]]
    assert (workspace(cockpit, card) / "told").read_text().count("> 2 failed, token=[]") == 3


def test_a_check_that_hangs_fails_at_its_time_limit(cockpit):
    cockpit.flow("set-board", "main", "--check-timeout", "2")
    cockpit.agent("builder", "cat > told; echo x >> runs")
    card = cockpit.card("A card", "--assignee", "builder", "--verify", "[ $(wc -l < runs) != 1 ] || sleep 600")
    assert outcomes(cockpit.wait_for(card, "done"))[0] == "verify_failed"
    assert "stopped at its time limit of 2s" in (workspace(cockpit, card) / "told").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="needs setsid, and a mark that outlives the environment")
class TestWholeTrees:
    STRAYS = """
        (setsid env -i /bin/sh -c 'trap "" TERM; echo $$ > stubborn; exec sleep 600' >/dev/null 2>&1 &)
        (setsid env -i /bin/sh -c 'echo $$ > detached; exec sleep 600' &)
        until [ -s stubborn ] && [ -s detached ]; do sleep 0.02; done
        echo $PPID > keeper
    """

    def start(self, cockpit):
        cockpit.agent("builder", f"[ -e started ] && exit\n{self.STRAYS}\n{WAITS_FOR_GO}")
        card = cockpit.card("A card", "--assignee", "builder")
        folder = started(cockpit, card)
        strays = [psutil.Process(int((folder / name).read_text())) for name in ("stubborn", "detached")]
        return card, folder, strays

    @pytest.mark.parametrize("ending", ["it exits", "it is reclaimed", "its keeper is killed"])
    def test_nothing_outlives_a_run_and_nothing_else_is_touched(self, cockpit, ending):
        bystander = psutil.Popen(["sleep", "600"], cwd=cockpit.root)
        try:
            card, folder, strays = self.start(cockpit)
            if ending == "it exits":
                (folder / "go").touch()
            elif ending == "it is reclaimed":
                cockpit.flow("reclaim", card)
            else:
                psutil.Process(int((folder / "keeper").read_text())).kill()
            eventually(lambda: cockpit.show(card)["runs"][0]["ended_at"])
            assert not [stray for stray in strays if stray.is_running() and stray.status() != "zombie"]
            cockpit.wait_for(card, "done")
            assert bystander.poll() is None
        finally:
            bystander.kill()
            bystander.wait()

    @pytest.mark.parametrize("server", ["up", "down"])
    def test_no_process_of_a_run_has_a_founders_authority(self, cockpit, server):
        attempt = f"COCKPIT_HOME={cockpit.home} $(command -v cockpit) flow create Escaped"
        script = f"""
            touch started; until [ -e go ]; do sleep 0.05; done
            (setsid env -i {attempt} > said 2>&1; echo $? > status) &
            until [ -s status ]; do sleep 0.05; done; touch tried
        """
        cockpit.agent("builder", script)
        card = cockpit.card("A card", "--assignee", "builder")
        folder = started(cockpit, card)
        if server == "down":
            cockpit.stop()
        (folder / "go").touch()
        eventually((folder / "tried").exists)
        assert (folder / "status").read_text() == "1\n"
        assert "never has a founder's authority" in (folder / "said").read_text()
        assert [listed["id"] for listed in cockpit.flow("list")] == [card]


@pytest.mark.parametrize(
    "verb",
    [["block", "--reason", "Stop"], ["park"], ["discard"], ["handoff", "--to", "founder"]],
    ids=lambda verb: verb[0],
)
def test_leaving_running_stops_the_run(cockpit, verb):
    cockpit.agent("builder", WAITS_FOR_GO)
    card = cockpit.card("A card", "--assignee", "builder")
    started(cockpit, card)
    status = cockpit.flow(verb[0], card, *verb[1:])["status"]
    assert outcomes(cockpit.wait_for(card, status)) == ["reclaimed"]
    assert not cockpit.run_processes()


def test_a_founder_can_solve_a_running_card(cockpit):
    cockpit.agent("builder", WAITS_FOR_GO)
    card = cockpit.card("A card", "--assignee", "builder")
    started(cockpit, card)
    cockpit.flow("solve", card, "--summary", "Good enough")
    assert cockpit.wait_for(card, "done")["latest_summary"] == "Good enough"
    assert not cockpit.run_processes()


@pytest.mark.long
def test_a_run_that_lingers_after_its_result_keeps_its_slot_until_it_is_ended(cockpit):
    script = (
        "cockpit flow solve $HERMES_KANBAN_TASK --summary Done; cockpit flow create 'An idea'; touch started; sleep 600"
    )
    cockpit.agent("builder", script)
    card = cockpit.card("A card", "--assignee", "builder")
    started(cockpit, card)
    assert [listed["status"] for listed in cockpit.flow("list")] == ["running", "triage"]
    assert outcomes(cockpit.wait_for(card, "done", timeout=120)) == ["completed"]


def test_a_log_is_bounded_and_keeps_its_start_and_its_end(cockpit):
    cockpit.agent("builder", f"echo First; yes {'x' * 4000} | head -c 60000000; printf '\\nLast \\0\\377\\n'")
    shown = cockpit.wait_for(cockpit.card("A card", "--assignee", "builder"), "done")
    parts = sorted((cockpit.home / "runs").glob("*/agent/stdout.log*"))
    assert sum(part.stat().st_size for part in parts) <= 3 * (keeper.PART_BYTES + 65536)
    assert parts[1].read_bytes().startswith(b"First\n")
    assert shown["latest_summary"] == "Last \ufffd"


class TestRestarts:
    @pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["kill -9", "clean stop"])
    def test_live_runs_are_adopted_and_finished_ones_settled_once(self, cockpit, how):
        cockpit.agent("builder", WAITS_FOR_GO)
        cockpit.agent(
            "caller", f"{WAITS_FOR_GO}; touch calling; cockpit flow solve $HERMES_KANBAN_TASK --summary Called"
        )
        cards = [cockpit.card("A card", "--assignee", name) for name in ("builder", "builder", "caller")]
        finishing, live, calling = [started(cockpit, card) for card in cards]
        settled = cockpit.card("Blocked", "--assignee", "builder", "--parent", cards[0])
        cockpit.flow("block", settled, "--reason", "Not yet")
        cockpit.stop(how)

        (finishing / "go").touch()
        (calling / "go").touch()
        eventually((calling / "calling").exists)
        cockpit.serve()
        assert cockpit.wait_for(cards[0], "done")["latest_summary"] == "Finished"
        assert cockpit.wait_for(cards[2], "done")["latest_summary"] == "Called"
        assert cockpit.show(cards[1])["task"]["status"] == "running"
        (live / "go").touch()
        for card in cards:
            shown = cockpit.wait_for(card, "done")
            assert outcomes(shown) == ["completed"]
            assert [event["kind"] for event in shown["events"]].count("completed") == 1
        assert cockpit.show(settled)["task"]["status"] == "blocked"

    def test_after_a_reboot_a_dead_run_is_retried(self, cockpit):
        cockpit.agent("builder", f"[ -e started ] && exit; {WAITS_FOR_GO}")
        card = cockpit.card("A card", "--assignee", "builder")
        started(cockpit, card)
        cockpit.close()
        assert outcomes(cockpit.serve().wait_for(card, "done")) == ["crashed", "completed"]

    def test_a_stop_given_while_the_server_is_down_is_carried_out(self, cockpit):
        cockpit.agent("builder", WAITS_FOR_GO)
        card = cockpit.card("A card", "--assignee", "builder")
        started(cockpit, card)
        cockpit.stop(signal.SIGKILL)
        cockpit.flow("discard", card)
        cockpit.serve().wait_for(card, "archived")
        assert not cockpit.run_processes()

    def test_a_scheduled_card_wakes_on_time_and_after_downtime(self, cockpit):
        cockpit.agent("builder", "echo Done")
        soon, missed, later = [cockpit.card("A card", "--assignee", "builder", "--triage") for _ in range(3)]
        due = cockpit.flow("schedule", soon, "--in", "2s")["wakes_at"]
        assert cockpit.wait_for(soon, "done")["runs"][0]["started_at"] >= due
        cockpit.stop()
        cockpit.flow("schedule", later, "--in", "1s")
        cockpit.flow("schedule", later, "--in", "2h")
        cockpit.flow("schedule", missed, "--in", "1s")
        cockpit.serve().wait_for(missed, "done")
        assert cockpit.show(later)["task"]["status"] == "scheduled"

    def test_a_jump_of_the_clock_times_nothing_out(self, installation):
        """Waking from sleep is such a jump: the wall clock has moved, and the monotonic one has not."""
        jump = installation.root / "jump"
        patch = f"""
import datetime, os, time
from django.utils import timezone
ahead = lambda: 86400 * os.path.exists({json.dumps(str(jump))})
now, clock = timezone.now, time.time
timezone.now = lambda: now() + datetime.timedelta(seconds=ahead())
time.time = lambda: clock() + ahead()
from cockpit.client import main; main()
"""
        cockpit = installation.serve(launcher=(sys.executable, "-c", patch))
        cockpit.run("flow", "create-board", "main")
        cockpit.agent("builder", WAITS_FOR_GO, "--max-runtime", "1h", "--max-silence", "10m")
        cockpit.agent("slow", "sleep 2")
        card = cockpit.card("A card", "--assignee", "builder")
        folder = started(cockpit, card)
        jump.touch()
        cockpit.wait_for(cockpit.card("Meanwhile", "--assignee", "slow"), "done")
        (folder / "go").touch()
        shown = cockpit.wait_for(card, "done")
        assert outcomes(shown) == ["completed"]
        assert shown["runs"][0]["ended_at"] - shown["runs"][0]["started_at"] >= 86400
        assert shown["runs"][0]["usage"]["seconds"] < 3600
