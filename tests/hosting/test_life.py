"""An app's life, with real processes. The test takes the job's turns itself."""

import sys
from datetime import timedelta

import pytest
from django.utils import timezone

from kanban.errors import ForbiddenError, RefusalError
from kanban.hosting import files, health, instance, state, visitors
from kanban.hosting.adapter import Adapter, adapter_for
from kanban.hosting.instance import Instance
from kanban.jobs.runner import run_job
from kanban.models import Card, HostedApp, Hosting, Job
from profiles.models import Profile
from tests.hosting.support import START, fetch, is_gone, make_shop
from tests.support.board import fresh
from tests.support.cockpit import eventually
from tests.support.programs import program


class Host:
    def __init__(self, board, repo):
        self.board, self.repo = board, repo
        board.do("set-board", slug="main", repository=str(repo), default_workspace="worktree")
        self.card = board.card()

    def set(self, **commands):
        self.board.do("set-hosting", slug="main", **{f"{name}_command": text for name, text in commands.items()})

    def settle(self):
        """Takes turns until the app is ready, or no job is left."""

        def turn():
            for job in Job.objects.filter(kind__in=("host", "delete_board")):
                run_job(job)
            assert not Job.objects.exclude(error="").values_list("error").first()
            app = HostedApp.objects.filter(card=self.card).first()
            return (app and app.is_ready) or not Job.objects.filter(kind__in=("host", "delete_board")).exists()

        eventually(turn)
        return HostedApp.objects.filter(card=self.card).first()

    def open(self, verb="open-app"):
        self.board.do(verb, self.card)
        return self.settle()

    def get(self, path="/"):
        app = HostedApp.objects.get(card=self.card)
        return fetch(f"http://{app.address}:{app.port}{path}")

    @property
    def pid(self):
        return self.get("/facts").json()["pid"]

    def advance(self, greeting):
        Card.objects.filter(id=self.card.id).update(commit=self.repo.commit({"greeting.txt": greeting}))


@pytest.fixture
def host(board, tmp_path):
    host = Host(board, make_shop(tmp_path / "shop"))
    card = Card.objects.select_related("board").get(id=host.card.id)
    yield host
    for left in filter(None, map(Instance.find, {card, *Card.objects.all()})):
        left.facts.commands = {}
        left.end()


def test_an_app_runs_from_its_make_target_with_a_log_and_none_of_our_secrets(host, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://secret")
    app = host.open()

    assert (app.status, app.commit) == ("running", host.repo.head())
    assert "$ make -s host-start" in app.log
    environment = host.get("/facts").json()["environment"]
    assert not [name for name in environment if "TOKEN" in name or name in ("DATABASE_URL", "COCKPIT_URL")]
    assert environment["APP_URL"] == state.of(host.card).url
    assert (files.project_of(host.card.id) / "seen.jsonl").exists() and host.repo.git("status", "--short") == ""

    pid = host.pid
    app = host.open("stop-app")
    assert (app.status, app.stop_reason, is_gone(pid)) == ("stopped", "owner stopped it.", True)
    assert "The shop is open." in app.log


def test_it_follows_the_commit_is_set_up_once_for_each_and_keeps_what_it_wrote(host):
    host.board.do("set-board", slug="main", setup="echo once >> set-up.txt")
    host.open()
    first = host.pid
    host.open("restart-app")
    assert is_gone(first)

    host.advance("Welcome")
    assert not visitors.arrive(host.card.id, opens=True).is_ready
    assert host.settle().commit == host.repo.head() and "Welcome" in host.get().text
    assert (files.project_of(host.card.id) / "set-up.txt").read_text() == "once\nonce\n"


def test_the_five_commands_of_a_board_are_each_used(host):
    host.set(
        start=f"setsid {START} >/dev/null & echo $! > pid",
        check="test -e checked || { touch checked; exit 1; }",
        open="echo Opening; echo http://localhost:$PORT/admin/?a=1",
        restart=f"kill $(cat pid); while curl -s $HOST:$PORT >/dev/null; do :; done; touch restarted; {START} &",
        stop="touch stopped",
    )
    project = files.project_of(host.card.id)
    before = host.open()
    assert before.first_page == "/admin/?a=1" and (project / "checked").exists()

    host.advance("Welcome")
    assert host.open().port == before.port and "Welcome" in host.get().text
    assert (project / "restarted").exists() and not (project / "stopped").exists()

    pid = host.pid
    host.open("stop-app")
    assert (project / "stopped").exists() and is_gone(pid)


def test_an_idle_app_falls_asleep_and_any_request_wakes_it_but_not_one_that_was_stopped(host):
    host.open()
    pid = host.pid
    HostedApp.objects.update(active_at=timezone.now() - timedelta(minutes=31))
    app = host.settle()
    assert (app.status, app.stop_reason, is_gone(pid)) == ("asleep", "Nobody used it for 30m.", True)

    assert visitors.arrive(host.card.id, opens=False).status == "starting"
    host.open("stop-app")
    assert visitors.arrive(host.card.id, opens=False).status == "stopped"
    assert visitors.arrive(host.card.id, opens=True).status == "starting"


@pytest.mark.parametrize("ending", ["discard", "discard when stopped", "delete-board"])
def test_an_app_that_daemonized_goes_with_its_card_or_board(host, ending):
    host.set(start=f"(setsid env -u COCKPIT_RUN_MARK {START} >/dev/null 2>&1 &)")
    host.open()
    pid = host.pid
    if "stopped" in ending:
        host.open("stop-app")
    host.board.do("delete-board", slug="main") if ending == "delete-board" else host.board.do("discard", host.card)
    app = host.settle()

    assert app is None if ending == "delete-board" else app.status == "stopped"
    assert is_gone(pid) and not files.folder_of(host.card.id).exists()
    assert len(host.repo.git("worktree", "list").splitlines()) == 1
    assert visitors.arrive(host.card.id, opens=True) is None


def test_an_app_whose_dispatcher_never_returns_is_stopped_by_its_warden(host, monkeypatch):
    host.set(start=START, stop="echo once >> stopped")
    host.open()
    pid, running = host.pid, Instance.find(fresh(host.card))
    monkeypatch.setattr(instance, "LEASE_SECONDS", 0.2)
    running._post_warden()

    eventually(lambda: is_gone(pid) and not running.is_watched)
    app = host.settle()
    assert (app.status, app.stop_reason) == ("asleep", "The cockpit was not running.")
    assert (files.project_of(host.card.id) / "stopped").read_text() == "once\n"


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ("echo No database; exit 3", "Its start command exited with status 3."),
        ("echo No database", "It has exited."),
        ("sleep 600", "It did not listen on $HOST and $PORT"),
    ],
)
def test_an_app_that_cannot_run_says_why(host, monkeypatch, start, cause):
    monkeypatch.setattr(health, "START_SECONDS", 0.2 if "sleep" in start else 180)
    host.set(start=start)
    app = host.open()
    assert app.status == "failed" and cause in app.stop_reason
    assert "sleep" in start or "\nNo database" in app.log
    assert Instance.find(host.card) is None


def with_a_socket_on(address):
    """A start command. It accepts nobody on that socket."""
    listen = f"import socket, runpy; kept = socket.create_server(({address!r}, 0))"
    return f"""{sys.executable} -S -c "{listen}; runpy.run_path('shop.py', None, '__main__')" """


def test_an_app_that_listens_on_every_address_is_stopped_unless_the_board_allows_it(host):
    host.set(start=with_a_socket_on(""))
    assert "where other machines can reach it" in host.open().stop_reason
    host.board.do("set-hosting", slug="main", exposed="on")
    assert host.open().status == "running"


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere $HOST is the cockpit's own address.")
def test_an_app_that_ignores_its_address_for_the_cockpits_is_stopped_unless_the_board_allows_it(host):
    host.set(start=f"HOST=127.0.0.1 {START}")
    assert "would send it the cockpit's cookies" in host.open().stop_reason
    host.board.do("set-hosting", slug="main", exposed="on")
    assert host.open().status == "running" and "Hello" in host.get().text


@pytest.mark.long
@pytest.mark.parametrize("confined", [False, True])
def test_only_an_app_that_is_not_confined_may_have_a_further_port_on_the_cockpits_address(host, confined):
    program("bwrap")
    Profile.objects.filter(name="builder").update(confined=confined)
    Card.objects.update(assignee="builder")
    host.set(start=with_a_socket_on("127.0.0.1"))
    app = host.open()
    assert (app.status, "cookies" in app.stop_reason) == ("failed" if confined else "running", confined)


def test_at_the_limit_an_app_waits_until_another_is_out_of_use_and_then_takes_its_slot(host, settings):
    settings.COCKPIT_MAX_APPS = 1
    host.open()
    first, pid, host.card = host.card, host.pid, host.board.card()
    host.board.do("open-app", host.card)
    for _ in range(3):
        run_job(Job.objects.get(kind="host", card=host.card))
    waiting = state.of(host.card)
    assert waiting.status == "starting" and f"limit of apps, with {first.id} in use" in waiting.stop_reason
    assert Instance.find(host.card) is None

    HostedApp.objects.filter(card=first).update(active_at=timezone.now() - timedelta(minutes=3))
    assert host.settle().stop_reason == "" and "Hello" in host.get().text
    assert (state.of(first).status, is_gone(pid)) == ("asleep", True)

    visitors.arrive(first.id, opens=False)
    run_job(Job.objects.get(kind="host", card=first))
    assert f"with {host.card.id} in use" in state.of(first).stop_reason


def test_a_project_with_no_start_command_is_told_how_to_give_one(host):
    host.repo.commit({"Makefile": "test:\n\ttrue\n"})
    assert not state.of(fresh(host.card)).is_set_up
    assert "set-hosting main --start CMD" in host.open().stop_reason


def test_a_run_opens_the_app_of_its_own_ticket_and_no_other(host):
    run = host.board.running()
    Card.objects.filter(id=run.card_id).update(lane="h", under=host.card)

    assert host.board.do("open-app", run.card_id, actor=run).data["url"] == state.of(host.card).url
    for verb, card in (("open-app", host.board.card()), ("show-app", host.board.card()), ("stop-app", run.card_id)):
        with pytest.raises(ForbiddenError):
            host.board.do(verb, card, actor=run)
    with pytest.raises(RefusalError, match="worktree"):
        host.board.do("open-app", host.board.card(workspace="scratch"))


def test_targets_are_found_as_makefiles_are_really_written(tmp_path):
    makefile = "\ufeffhost-start host-restart: build\r\n# host-check:\r\nhost-open := x\r\n-include more.mk gone.mk\r\n"
    (tmp_path / "Makefile").write_bytes(makefile.encode())
    (tmp_path / "more.mk").write_text(".PHONY: host-check\nhost-stop::\n\ttrue\n")
    made = {step: f"make -s host-{step}" for step in ("start", "restart", "stop")}

    assert adapter_for(Hosting(), tmp_path) == Adapter(**made)
    assert adapter_for(Hosting(start="npm start"), tmp_path) == Adapter(start="npm start")
