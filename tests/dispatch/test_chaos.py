"""The guarantees under fire, measured from outside: by the agents themselves, the process table and plain SQL."""

import contextlib
import fcntl
import random
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.support.api import Api
from tests.support.chaos import TOO_EARLY, make_cards
from tests.support.cockpit import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the agents use flock and setsid")

# The lock is inherited by the stray child, so it stays held for as long as any process of the run is alive.
AGENT = """
    card=$HERMES_KANBAN_TASK
    exec 9> {book}/$card.lock
    flock -n 9 || echo $card >> {book}/doubled
    (setsid env -i sleep 600 >/dev/null 2>&1 &)
    sleep 0.$((RANDOM % 4))
    result=$card-$$-$RANDOM
    cockpit flow solve $card --summary $result && echo $result >> {book}/acknowledged
"""


def cards_by_status(cockpit):
    return dict(cockpit.query("SELECT status, COUNT(*) FROM kanban_card GROUP BY status"))


def kill_one(cockpit, chance, program):
    victims = []
    for process in cockpit.run_processes():
        with contextlib.suppress(psutil.Error):
            words = process.cmdline()
            if words and Path(words[0]).name.startswith(program) and (program == "bash" or "-S" in words):
                victims.append(process)
    with contextlib.suppress(psutil.Error, IndexError):
        chance.choice(victims).kill()
        return True
    return False


@pytest.mark.parametrize("count", [50, pytest.param(500, marks=[pytest.mark.long, pytest.mark.timeout(2400)])])
def test_cards_reach_their_end_while_everything_is_killed_at_random(installation, count):
    cockpit, chance, book = installation, random.Random(count), installation.root / "book"
    book.mkdir()
    cockpit.serve(COCKPIT_MAX_RUNS="6").run("flow", "create-board", "main")
    cockpit.agent("builder", AGENT.format(book=book))
    api = Api(cockpit)
    api("pause")
    cards = make_cards(api, chance, count)
    api("resume")

    done = dict.fromkeys(["server", "keeper", "agent", "block", "unblock"], 0)
    for turn in range(1, 100 * count):
        if cards_by_status(cockpit) == {"done": count}:
            break
        time.sleep(chance.uniform(0.05, 0.5))
        if turn % 15 == 5:
            cockpit.stop(signal.SIGKILL)
            cockpit.serve(COCKPIT_MAX_RUNS="6")
            done["server"] += 1
        elif turn % 3 == 0:
            done["keeper"] += kill_one(cockpit, chance, "python")
        elif turn % 3 == 1:
            done["agent"] += kill_one(cockpit, chance, "bash")
        elif running := cockpit.query("SELECT id FROM kanban_card WHERE status = 'running' ORDER BY created_at"):
            done["block"] += not cockpit.run(
                "flow", "block", chance.choice(running)[0], "--reason", "Chaos", status=None
            ).returncode
        for (card,) in cockpit.query("SELECT id FROM kanban_card WHERE status = 'blocked'"):
            api("unblock", task_id=card)
            done["unblock"] += 1

    print(done)
    assert cards_by_status(cockpit) == {"done": count}
    assert all(done.values()), done
    assert not (book / "doubled").exists()
    eventually(lambda: not cockpit.query("SELECT id FROM kanban_run WHERE ended_at IS NULL"))
    assert not cockpit.run_processes()

    runs = cockpit.query("SELECT summary, outcome, stopped_by, card_id FROM kanban_run")
    endings = {summary: (outcome, stopped_by) for summary, outcome, stopped_by, _ in runs}
    acknowledged = (book / "acknowledged").read_text().split()
    assert len(acknowledged) > count / 2
    assert {endings.get(result) for result in acknowledged} <= {("completed", ""), ("reclaimed", "founder")}
    assert sorted(card for _, outcome, _, card in runs if outcome == "completed") == sorted(cards)
    assert not cockpit.query(TOO_EARLY)
    assert cockpit.damage() == []
    assert "Traceback" not in cockpit.log, cockpit.log


@pytest.mark.parametrize("bursts", [1, pytest.param(20, marks=[pytest.mark.long, pytest.mark.timeout(2400)])])
def test_a_hundred_instant_agents_at_once_give_no_lock_error(installation, bursts):
    cockpit = installation.serve(COCKPIT_MAX_RUNS="100")
    cockpit.run("flow", "create-board", "main")
    cockpit.run("flow", "set-board", "main", "--max-board-runs", 100 * bursts + 1)
    # They start together when the test lets go of the gate, and each calls the board.
    gate = cockpit.root / "gate"
    bearer = '"Authorization: Bearer $COCKPIT_RUN_TOKEN"'
    call = f"curl -sf -H {bearer} -d {{}} $COCKPIT_URL/api/tools/kanban_complete"
    cockpit.agent("builder", f"flock -s {gate} true; {call} | grep '\"ok\": true'")
    api = Api(cockpit)
    for burst in range(1, bursts + 1):
        with gate.open("w") as closed:
            fcntl.flock(closed, fcntl.LOCK_EX)
            for _ in range(100):
                api("create", title="Instant", assignee="builder", max_retries=1)
            spawned = "SELECT COUNT(*) FROM kanban_event WHERE kind = 'spawned'"
            eventually(lambda: cockpit.query(spawned) == [(100 * burst,)], timeout=200)  # noqa: B023

        def read_until_drained(_):
            while "running" in api("stats")["by_status"]:
                api("list", limit=100)

        with ThreadPoolExecutor(2) as readers:
            list(readers.map(read_until_drained, range(2)))
        assert cards_by_status(cockpit) == {"done": 100 * burst}
        assert cockpit.damage() == []
    assert cockpit.query("SELECT DISTINCT exit_code FROM kanban_run") == [(0,)]
    assert "ERROR" not in cockpit.log, cockpit.log
