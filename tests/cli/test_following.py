"""`watch` and `tail`."""

import json
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from cockpit import client
from cockpit.cli.router import route
from cockpit.cli.terminal import Terminal
from kanban.actor import OWNER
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


def test_a_server_that_dies_just_after_sending_news_has_none_of_it_repeated(board, monkeypatch, capsys):
    card, looks = board.card(), []

    def show_and_die(frame):
        client.show(frame)
        if "out" in frame:
            raise ConnectionError

    def look(argv, patience):
        looks.append(argv)
        if len(looks) == 2:
            board.do("comment", card, body="News.")
        try:
            return route(argv, Terminal(OWNER, show_and_die, str, Path())) if len(looks) < 5 else 1
        except ConnectionError:
            raise client._NoAnswerError from None

    monkeypatch.setattr(client, "_again", {})
    monkeypatch.setattr(client, "_run_once", look)
    monkeypatch.setattr(client, "_wait_while_read", lambda seconds: None)
    client.run(["kanban", "watch"])
    assert capsys.readouterr().out.count(f"{card.id} commented") == 1
