"""A cluster under fire, measured from outside: by the agents themselves, the process table and plain SQL."""

import asyncio
import contextlib
import json
import os
import random
import signal
import sys
import time

import pytest

from cockpit.server.broadcast import Layer
from deploy.services import Redis
from tests.cluster.island import Island
from tests.support.api import Api
from tests.support.chaos import TOO_EARLY, make_cards
from tests.support.cockpit import COCKPIT, eventually
from tests.support.programs import program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses flock, setsid and a network namespace")

# The lock is inherited by the stray child, so it stays held for as long as any process of the run is alive.
OPENING = """
    card=$HERMES_KANBAN_TASK
    exec 9> {book}/$card.lock
    flock -n 9 || echo $card >> {book}/doubled
    (setsid env -i sleep 900 >/dev/null 2>&1 &)
    result=$card-$$-$RANDOM
    echo $result >> {book}/given
"""
BUILDER = f"""{OPENING}
    sleep 0.$((RANDOM % 4))
    cockpit flow solve $card --summary $result
"""
# It gives its result while it is cut off, and fails before anyone has heard it.
CASTAWAY = f"""{OPENING}
    touch {{book}}/$card.waits
    until [ -e {{book}}/$card.go ]; do sleep 0.1; done
    cockpit flow solve $card --summary $result &
    until grep -qs solve $COCKPIT_OUTBOX/*; do sleep 0.1; done
    exit 1
"""
FULL_SIZE = int(os.environ.get("CHAOS_CARDS", "1000"))


def test_losing_redis_just_after_a_message_leaves_no_error_unread(tmp_path):
    program("redis-server")
    redis = Redis(tmp_path)

    async def errors_of_tidying():
        layer = Layer(hosts=[redis.url])
        await layer.send("news", {"type": "look"})
        await layer.receive("news")
        redis.stop()
        errors = await asyncio.gather(*layer.receive_cleaners, return_exceptions=True)
        await layer.close_pools()
        return errors

    try:
        redis.start()
        assert asyncio.run(errors_of_tidying()) == [None]
    finally:
        redis.stop()


class Storm:
    def __init__(self, cluster, island, webs, workers, count):
        self.cluster, self.island, self.webs, self.workers = cluster, island, webs, workers
        self.chance, self.book = random.Random(count), cluster.root / "book"

    def kill_a_worker(self):
        worker = self.chance.choice(self.workers)
        worker.stop(signal.SIGKILL)
        worker.start()

    def kill_a_web_process(self):
        web = self.chance.choice(self.webs)
        web.stop(signal.SIGKILL)
        web.start()

    def restart_redis(self):
        self.cluster.redis.stop()
        time.sleep(self.chance.uniform(0.2, 1.5))
        self.cluster.redis.start()

    def restart_postgres(self):
        self.cluster.postgres.halt()
        time.sleep(self.chance.uniform(0.2, 1.5))
        self.cluster.postgres.start()

    def cut_off_a_worker(self):
        flags = ("--assignee", "castaway", "--priority", "10", "--max-retries", "1")
        card = eventually(lambda: self._make_once(f"castaway-{len(list(self.book.glob('*.go')))}", flags))
        eventually((self.book / f"{card}.waits").exists, 300, lambda: self.cluster.log)
        self.island.cut()
        (self.book / f"{card}.go").touch()
        asked = "SELECT id FROM kanban_wormhole WHERE card_id = ? AND closed_at IS NULL"
        eventually(lambda: self.cluster.query(asked, card), 300, lambda: self.cluster.log)
        assert self.cluster.query("SELECT result FROM kanban_run WHERE card_id = ?", card) == [("",)]
        self.island.mend()

    def _make_once(self, key, flags):
        """A web process may still be finding its database again."""
        made = self.webs[0].run("flow", "create", "Cut off", "--idempotency-key", key, *flags, "--json", status=None)
        return made.returncode == 0 and json.loads(made.stdout)["id"]


@pytest.mark.parametrize("count", [24, pytest.param(FULL_SIZE, marks=[pytest.mark.long, pytest.mark.timeout(3600)])])
def test_every_card_is_done_once_while_machines_and_services_fail(cluster, count):
    (book := cluster.root / "book").mkdir()
    cluster.env |= {"COCKPIT_MAX_SILENCE": "4", "COCKPIT_MAX_RUNS": "3"}
    webs = cluster.webs(2)
    with contextlib.closing(Island(cluster.root, [cluster.postgres.port, cluster.redis.port, webs[1].port])) as island:
        far = cluster.worker("far", "--label", "island", web=webs[1], start=False)
        far.launcher = (*island.enter, COCKPIT)
        workers = [cluster.worker("one", start=False), cluster.worker("two", web=webs[1], start=False), far]
        for worker in workers:
            worker.start(wait=False)
        webs[0].agent("builder", BUILDER.format(book=book))
        webs[0].agent("castaway", CASTAWAY.format(book=book), "--label", "island")
        storm, api = Storm(cluster, island, webs, workers, count), Api(webs[0])
        api("set-board", slug="main", max_board_runs=10 * count)
        api("pause")
        make_cards(api, storm.chance, count)
        for worker in workers:
            worker.wait_until_joined()
        api("resume")

        def unfinished():
            return cluster.query("SELECT id, status, reason FROM kanban_card WHERE status != 'done'")

        faults = [storm.restart_postgres, storm.restart_redis, storm.kill_a_worker, storm.cut_off_a_worker]
        faults += [storm.kill_a_web_process, storm.kill_a_worker] * (count > 100)
        eventually(lambda: len(unfinished()) < count, what=lambda: cluster.log)
        rounds = 0
        while not rounds or (count > 100 and len(unfinished()) > count / 20):
            rounds += 1
            for fault in faults:
                fault()
                time.sleep(storm.chance.uniform(0, 3) if count > 100 else 0)
            assert "blocked" not in {status for _, status, _ in unfinished()}, unfinished()
        eventually(lambda: not unfinished(), 240, lambda: f"{unfinished()}\n{cluster.log}")
        eventually(lambda: not cluster.query("SELECT id FROM kanban_wormhole WHERE closed_at IS NULL"))
        assert [node.name for node in cluster.nodes if node.server.poll() is not None] == []

    assert not (book / "doubled").exists()
    assert not [process for worker in workers for process in worker.run_processes()]
    # No agent was killed, so each card needed one run, and each result that an agent gave is its card's.
    runs = cluster.query("SELECT summary, outcome, machine_id FROM kanban_run")
    given = (book / "given").read_text().split()
    print(f"{count} cards, {rounds} rounds of {len(faults)} faults, {len(runs)} runs")
    assert len(given) == count + rounds
    assert sorted((summary, outcome) for summary, outcome, _ in runs) == sorted((each, "completed") for each in given)
    assert sorted(summary for (summary,) in cluster.query("SELECT summary FROM kanban_card")) == sorted(given)
    assert len({machine for _, _, machine in runs}) == 3
    assert not cluster.query(TOO_EARLY)
    assert cluster.postgres.damage(cluster.database) == []
