"""One fault at a time, on real processes."""

import contextlib
import fcntl
import signal
import subprocess
import sys
import threading
import time
from urllib.parse import urlsplit

import pytest

from kanban.machines.silence import RECLAIM
from tests.support.api import Api
from tests.support.cockpit import eventually
from tests.support.hermes import ChatModel, call, connect_hermes
from tests.support.providers import Anthropic, Board, Responses, Say
from tests.support.web import PATIENCE, Visitor

pytestmark = pytest.mark.long

WAITS = "touch {root}/$HERMES_KANBAN_TASK.started; until [ -e {root}/go ]; do sleep 0.1; done\n"


def started(cluster, card):
    eventually((cluster.root / f"{card}.started").exists, what=lambda: cluster.log)
    return card


def outcomes(shown):
    return [(run["outcome"], run["summary"]) for run in shown["runs"]]


def test_results_that_are_given_while_the_database_is_away_are_delivered_later(cluster):
    web, worker = cluster.web(), cluster.worker("one")
    opening, card = WAITS.format(root=cluster.root), "$HERMES_KANBAN_TASK"
    web.agent("exits", f"{opening}echo Exited.")
    web.agent("insists", f"{opening}cockpit flow solve {card} --summary Insisted.")
    gives_up = f"timeout 5 cockpit flow comment {card} Noted.; timeout 5 cockpit flow block {card} --reason Stuck."
    web.agent("leaves", f"{opening}{gives_up}; touch {cluster.root}/left")
    cards = [started(cluster, web.card(name, "--assignee", name)) for name in ("exits", "insists", "leaves")]

    cluster.postgres.halt()
    (cluster.root / "go").touch()
    assert "The database cannot be reached" in web.run("flow", "list", status=1).stderr
    eventually((cluster.root / "left").exists)
    cluster.postgres.start()

    eventually(lambda: cluster.query("SELECT COUNT(ended_at) FROM kanban_run") == [(3,)], what=lambda: cluster.log)
    exited, insisted, left = map(web.show, cards)
    assert outcomes(exited) + outcomes(insisted) == [("completed", "Exited."), ("completed", "Insisted.")]
    assert (outcomes(left), [each["body"] for each in left["comments"]]) == ([("blocked", "Stuck.")], ["Noted."])
    assert worker.server.poll() is None


@pytest.mark.parametrize("kind", [Anthropic, Responses])
def test_so_is_one_that_an_engine_gave_over_mcp(cluster, kind):
    web = cluster.web()
    worker, spoke = cluster.worker("one", "--engine", "claude", "--engine", "codex"), threading.Event()

    def block_in_vain():
        cluster.postgres.halt()
        return Board("kanban_block", {"reason": "It needs a key."})

    with kind() as provider:
        provider.add_profile(worker, "builder")
        provider.script(block_in_vain, lambda: spoke.set() or Say("The board is down."))
        card = web.card("Work", "--assignee", "builder")
        assert spoke.wait(200), cluster.log
        eventually(lambda: not worker.run_processes())
    cluster.postgres.start()
    eventually(lambda: cluster.query("SELECT COUNT(ended_at) FROM kanban_run") == [(1,)], what=lambda: cluster.log)
    assert outcomes(web.show(card)) == [("blocked", "It needs a key.")]


def test_so_is_one_that_hermes_gave_before_it_was_killed(cluster):
    web, worker = cluster.web(), cluster.worker("one", "--engine", "hermes")

    def complete_in_vain(request):
        web.stop()
        return call("kanban_complete", summary="Painted.")

    with ChatModel([complete_in_vain]) as model:
        connect_hermes(worker, model, "builder")
        card = web.card("Paint", "--assignee", "builder")
        eventually(lambda: any("Painted" in each.read_text() for each in worker.home.glob("runs/**/outbox/*")), 200)
        for process in worker.run_processes():
            process.kill()
    eventually(lambda: "calls are kept" in cluster.query("SELECT step FROM kanban_run")[0][0])
    assert outcomes(web.start().wait_for(card, "done")) == [("completed", "Painted.")]


@pytest.mark.parametrize("absence", ["frozen", "killed"])
def test_a_reclaimed_run_writes_nothing_and_its_worker_ends_it_on_coming_back(cluster, absence):
    cluster.env["COCKPIT_MAX_SILENCE"] = "4"
    web, quiet, root = cluster.web(), cluster.worker("quiet"), cluster.root
    late = f"cockpit flow solve $HERMES_KANBAN_TASK --summary Late. 2> {root}/refusal; touch {root}/tried; sleep 900"
    web.agent("builder", f"if mkdir {root}/first; then {WAITS.format(root=root)}{late}; fi; echo Second.")
    card = started(cluster, web.card("Work", "--assignee", "builder"))
    cluster.worker("other")

    with quiet.frozen() if absence == "frozen" else contextlib.nullcontext():
        if absence == "killed":
            quiet.stop(signal.SIGKILL)
        eventually(lambda: cluster.query("SELECT id FROM kanban_wormhole"), what=lambda: cluster.log)
        assert cluster.query("SELECT COUNT(*) FROM kanban_run") == [(1,)]
        web.run("flow", "collapse", card, "--note", RECLAIM)
        settled = web.wait_for(card, "done")
        (root / "go").touch()
        eventually((root / "tried").exists)
        assert "This token is unknown" in (root / "refusal").read_text()
        assert quiet.run_processes()
        rows = cluster.query("SELECT * FROM kanban_run ORDER BY id")
    if absence == "killed":
        quiet.start()

    eventually(lambda: {each["state"] for each in web.flow("workers")} == {"active"}, what=lambda: cluster.log)
    assert not quiet.run_processes()
    assert (cluster.query("SELECT * FROM kanban_run ORDER BY id"), web.show(card)) == (rows, settled)
    assert (cluster.worker_of(card), settled["latest_summary"]) == ("other", "Second.")


def test_a_process_that_freezes_under_the_write_lock_loses_it_and_its_change(cluster):
    web = cluster.web()
    script = """if True:
        import django, sys
        django.setup()
        from kanban.models import Board
        from kanban.transaction import write
        with write():
            Board.objects.update(name="Late")
            print("holding", flush=True)
            sys.stdin.read()
    """
    env, pipe = web.env | {"DJANGO_SETTINGS_MODULE": "cockpit.settings"}, subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", script], env=env, stdin=pipe, stdout=pipe, stderr=pipe) as holder:
        assert holder.stdout.readline() == b"holding\n"
        web.card("It gets through")
        assert b"idle-in-transaction" in holder.communicate()[1]
    assert cluster.query("SELECT name FROM kanban_board") != [("Late",)]


def test_a_thread_that_ends_without_closing_its_connection_gives_it_back(cluster):
    script = """if True:
        import django, threading
        django.setup()
        from cockpit.server.pool import pooled_connections
        from kanban.models import Board
        with pooled_connections():
            for _ in range(12):
                thread = threading.Thread(target=lambda: print(Board.objects.count(), end=""))
                thread.start()
                thread.join()
    """
    env = cluster.web(start=False).env | {"DJANGO_SETTINGS_MODULE": "cockpit.settings"}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1" * 12, "")


def test_cards_and_pages_go_on_without_redis_and_are_told_again_when_it_is_back(cluster):
    import redis

    (first, second), worker = cluster.webs(2), cluster.worker("one")
    first.agent("builder", "echo Done.")
    visitor = signed_in(second)
    cluster.redis.stop()
    worker.stop()
    worker.start()
    with visitor.listen("/live/") as page:
        card = first.card("Work", "--assignee", "builder")
        assert page.recv(PATIENCE) == "changed"
    second.wait_for(card, "done")
    cluster.redis.start()
    with redis.Redis.from_url(cluster.redis.url) as client:
        eventually(lambda: client.zcard("cockpit:group:commits") == 3, what=lambda: cluster.log)


def signed_in(web):
    visitor = Visitor(web.url)
    visitor.ask(urlsplit(web.run("user", "link").stdout.strip()).path)
    return visitor


def test_after_an_idle_minute_a_worker_takes_a_card_and_200_sockets_hear_of_it(cluster):
    (first, second), _ = cluster.webs(2), cluster.worker("one")
    first.agent("builder", "echo Done.")
    visitor = signed_in(second)
    with contextlib.ExitStack() as stack:
        pages = [stack.enter_context(visitor.listen("/live/")) for _ in range(200)]
        time.sleep(61)
        for page in pages:
            with contextlib.suppress(TimeoutError):
                while page.recv(0):
                    pass
        card = first.card("Work", "--assignee", "builder")
        assert [page.recv(PATIENCE) for page in pages] == ["changed"] * 200
    second.wait_for(card, "done")
    assert "WARNING" not in cluster.log, cluster.log


def test_forty_runs_at_once_share_a_few_connections(cluster):
    cluster.env["COCKPIT_MAX_CONNECTIONS"] = "4"
    web, _ = cluster.web(), cluster.worker("one", COCKPIT_MAX_RUNS="40")
    script = f"touch {cluster.root}/$HERMES_KANBAN_TASK.started; flock -s {cluster.root}/gate true; echo Done."
    web.agent("builder", script)
    api, open_now = Api(web), "SELECT COUNT(*) - 1 FROM pg_stat_activity WHERE datname = current_database()"
    with (cluster.root / "gate").open("w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        for card in [api("create", title="Work", assignee="builder")["id"] for _ in range(40)]:
            started(cluster, card)
        eventually(lambda: cluster.query(f"{open_now} AND backend_type = 'client backend'")[0][0] <= 8)
    eventually(lambda: api("stats")["by_status"] == {"done": 40}, what=lambda: cluster.log)
    assert "WARNING" not in cluster.log, cluster.log
