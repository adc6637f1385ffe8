"""`watch` and `tail`, as real processes."""

import json
import signal
import subprocess
from contextlib import contextmanager

from tests.support.cockpit import COCKPIT


@contextmanager
def following(cockpit, *words, env=None):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([COCKPIT, "kanban", *words], env=cockpit.env | (env or {}), text=True, **pipes) as process:
        try:
            assert "Following" in process.stderr.readline()
            yield process
        finally:
            process.kill()


def test_watch_misses_and_repeats_nothing_as_a_server_comes_and_goes(installation):
    installation.run("kanban", "init", "shop")
    installation.card("Before")
    with following(installation, "watch", "--json") as watch:
        installation.run("kanban", "boards", "create", "other", "--switch")
        for change in (lambda: None, installation.serve, lambda: installation.stop(signal.SIGKILL)):
            change()
            card = installation.card("News", "--board", "shop")
            assert json.loads(watch.stdout.readline())["task_id"] == card
        watch.send_signal(signal.SIGINT)
        assert watch.communicate(timeout=60) == ("", "")
        assert watch.returncode == 130


def test_tail_with_a_token_gives_the_history_then_the_news_and_ends_with_its_reader(cockpit):
    card = cockpit.card("A card")
    remote = {"COCKPIT_TOKEN": cockpit.run("user", "token").stdout.strip(), "COCKPIT_URL": cockpit.url}
    with following(cockpit, "tail", card, env=remote) as tail:
        assert f"{card} created" in tail.stdout.readline()
        cockpit.run("kanban", "comment", card, "hello")
        assert f"{card} commented" in tail.stdout.readline()
        tail.stdout.close()
        assert tail.wait(60) == 141
