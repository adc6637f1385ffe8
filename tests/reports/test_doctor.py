import contextlib
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import threading
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.utils import timezone

from cockpit.doctor import engines, examination
from cockpit.doctor.examination import TOPICS, Topic, examine
from cockpit.doctor.findings import Probe, ok
from cockpit.hermes_setup.connecting import connect
from kanban.flow.argv import parse
from kanban.flow.execute import execute
from kanban.flow.registry import command_named
from kanban.folders import run_folder
from kanban.models import Board, Card, Job, Run
from profiles.models import Profile, Variable
from tests.support.invariants import everything
from tests.support.markup import read
from tests.support.programs import program


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    (folder := tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


def troubles(topic):
    return [each for each in examine([topic])[topic] if each.level != "ok"]


def follow(board, finding):
    """Runs the first command of its fix that changes something."""
    for line in re.findall("`cockpit flow (.*?)`", finding.fix):
        verb, *words = shlex.split(line)
        if command_named(verb).writes:
            return execute(parse(command_named(verb), words), board.owner)
    raise AssertionError(finding)


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o700)
    return str(path)


def stranded(board):
    parent = board.card()
    board.card(assignee="builder", parents=[parent.id])
    board.do("discard", parent)


def unreviewed(board):
    Board.objects.update(reviews_changes=False, repository="/repository")


def silent(board):
    board.running()
    Run.objects.update(started_at=timezone.now() - timedelta(hours=1), heartbeat_at=None)


@pytest.mark.parametrize(
    ("topic", "level", "says", "cause"),
    [
        ("graph", "fault", "can never start", stranded),
        (
            "graph",
            "warning",
            "no link",
            lambda board: board.card(assignee="builder", body=f"Wait for {board.card().id}."),
        ),
        ("graph", "warning", "without a review", unreviewed),
        ("recovery", "fault", "gave up", lambda board: board.settle(board.running(max_retries=1), failure="crashed")),
        (
            "recovery",
            "fault",
            "met a fault",
            lambda board: board.settle(board.running(), failure="workspace_failed", error="No."),
        ),
        (
            "recovery",
            "warning",
            "is blocked",
            lambda board: board.do("block", board.card(assignee="builder"), reason="Bank"),
        ),
        ("recovery", "warning", "a question", lambda board: board.do("wormhole", board.card(), question="Which?")),
        ("dispatcher", "warning", "main is paused", lambda board: board.do("pause", board="main")),
        ("engines", "fault", "not signed in", lambda board: board.settle(board.running(), failure="sign_in_failed")),
        ("engines", "warning", "resting", lambda board: board.settle(board.running(), failure="rate_limited")),
    ],
)
def test_following_a_fix_ends_its_finding(board, topic, level, says, cause):
    def matching():
        return [each for each in troubles(topic) if says in each.text]

    assert matching() == []
    cause(board)
    [finding] = matching()
    assert finding.level == level
    follow(board, finding)
    assert matching() == []


def test_a_run_is_silent_only_if_its_log_is_too(board):
    silent(board)
    [finding] = troubles("recovery")
    assert "reclaim" in finding.fix
    (logs := run_folder(Run.objects.get().id) / "agent").mkdir(parents=True)
    (logs / "stdout.log").touch()
    assert troubles("recovery") == []


def test_an_owner_with_no_engine_and_a_missing_dispatcher_are_faults(board):
    assert [each.level for each in troubles("dispatcher")] == ["warning"]
    board.card(assignee="builder")
    Profile.objects.filter(name="builder").update(engine="")
    assert [each.level for each in troubles("graph") + troubles("dispatcher")] == ["fault", "fault"]


def test_many_findings_of_a_kind_are_cut_short(board):
    Card.objects.bulk_create(Card(board=board.board, title="A", status="blocked", reason="Why") for _ in range(100))
    assert [each.text for each in troubles("recovery")][10:] == ["There are more of this kind."]


def test_engines_are_asked_their_version_and_other_programs_are_never_started(board, tmp_path):
    Profile.objects.filter(name="builder").update(engine="claude", command=script(tmp_path / "a/claude", "echo 2.1.3"))
    Profile.objects.filter(name="writer").update(engine="codex", command=script(tmp_path / "a/codex", "exit 3"))
    Profile.objects.filter(name="reviewer").update(command=script(tmp_path / "a/deploy", f"touch {tmp_path}/started"))
    Profile.objects.create(name="lost", engine="command", command="no-such-program")
    found = {each.text.split(":")[0]: each for each in examine(["engines"])["engines"]}
    assert {name: each.level for name, each in found.items()} == {
        "builder": "ok",
        "writer": "fault",
        "reviewer": "ok",
        "lost": "fault",
    }
    assert "version 2.1.3" in found["builder"].text
    assert not (tmp_path / "started").exists()


def test_a_program_or_a_look_that_hangs_is_a_finding(board, tmp_path, monkeypatch):
    Profile.objects.exclude(engine="").update(engine="claude", command=script(tmp_path / "a/claude", "sleep 600"))
    monkeypatch.setattr(engines, "PATIENCE_SECONDS", 0.1)
    assert "did not answer" in troubles("engines")[0].text
    released = threading.Event()
    monkeypatch.setattr(examination, "PATIENCE_SECONDS", 0.1)
    monkeypatch.setitem(TOPICS, "stuck", Topic("Stuck", lambda: [Probe("The disk", lambda: released.wait() and [])]))
    assert troubles("stuck")[0].text == "The disk did not answer in time."
    released.set()


def test_no_finding_holds_a_secret(board, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "hide-1")
    Variable.objects.create(profile_id="builder", name="KEY", value="hidden-2")
    Profile.objects.filter(name="writer").update(command="KEY=hidden-3 tool --key hidden-4")
    Job.objects.create(kind="push", key="push:", failures=3, error="hide-1 hidden-2 https://me:hidden-5@example.com/a")
    board.settle(board.running(max_retries=1), failure="crashed", error="hidden-6")
    results = examine()
    assert "hidden" not in repr(results)
    assert (results["jobs"][0].level, "example.com" in results["jobs"][0].text) == ("fault", True)
    assert all(each.fix for findings in results.values() for each in findings if each.level != "ok")


def test_the_environments_secrets_are_masked_while_the_database_is_away(board, monkeypatch):
    def away(*_):
        raise OperationalError

    monkeypatch.setenv("SOME_API_KEY", "hide-1")
    monkeypatch.setitem(TOPICS, "disk", Topic("Disk", lambda: [ok("It said hide-1.")]))
    with connection.execute_wrapper(away):
        assert examine(["disk"]) == {"disk": [ok("It said [secret].")]}


def test_a_full_disk_and_an_open_folder_are_found(board, data_folder, monkeypatch):
    data_folder.chmod(0o755)
    usage = shutil.disk_usage(data_folder)._replace(free=1 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    full, open_to_all = troubles("disk")
    assert (full.level, "chmod 700" in open_to_all.fix) == ("fault", True)


def test_a_repository_is_checked_from_missing_to_sound(board, tmp_path):
    def git(*words):
        subprocess.run(
            ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@b", *words], check=True, capture_output=True
        )

    (folder := tmp_path / "repository").mkdir()
    Board.objects.update(repository=str(folder))
    assert "no repository" in troubles("git")[0].text
    git("init")
    (folder / "a").write_text("one")
    assert "no commit" in troubles("git")[0].text
    git("add", "a")
    git("commit", "-m", "First")
    assert troubles("git") == []
    (folder / "a").write_text("two, changed")
    assert "uncommitted" in troubles("git")[0].text


@pytest.fixture
def hermes_home(board, user_home):
    (root := user_home / ".hermes").mkdir()
    (root / "config.yaml").write_text("model: none\n")
    connect(program=program("hermes"))
    return root


def test_the_plugin_and_its_grant_are_checked(hermes_home):
    assert troubles("plugin") == []
    config = hermes_home / "config.yaml"
    config.write_text(config.read_text().replace("allow_tool_override: true", "allow_tool_override: false"))
    [finding] = troubles("plugin")
    assert (finding.level, finding.fix) == ("fault", "Run `cockpit hermes connect default`.")
    config.write_text("key: [hide-1\n")
    assert ["is not valid" in each.text and "hidden" not in repr(each) for each in troubles("plugin")] == [True]
    shutil.rmtree(hermes_home / "plugins")
    Profile.objects.create(name="ghost", engine="hermes")
    assert [each.text[:27] for each in troubles("plugin")] == [
        "default does not have the p",
        "Hermes has no profile ghost",
    ]


def test_two_dispatchers_are_found_and_the_real_hermes_takes_the_fix(board, hermes_home, user_home):
    (hermes_home / "config.yaml").write_text("model: none\n")
    assert [each.level for each in troubles("hermes-dispatcher")] == ["warning"]
    with contextlib.closing(sqlite3.connect(hermes_home / "kanban.db")) as theirs:
        theirs.executescript(f"CREATE TABLE tasks AS SELECT '{board.card().id}' AS id, 'ready' AS status")
    [finding] = troubles("hermes-dispatcher")
    assert (finding.level, finding.text[:15]) == ("fault", "Two dispatchers")
    words = shlex.split(re.search("`hermes (.*?)`", finding.fix)[1])
    environment = {"HOME": str(user_home), "PATH": os.defpath}
    subprocess.run([program("hermes"), *words], env=environment, check=True, capture_output=True)
    assert troubles("hermes-dispatcher") == []


def test_the_page_checks_nothing_until_each_topic_is_fetched_and_changes_nothing(board, founder):
    stranded(board)
    before = everything()
    page = read(founder.get("/doctor/"))
    assert page.values("data-level") == []
    parts = {url: read(founder.get(url)) for url in page.values("hx-get") if url.startswith("/doctor/")}
    assert len(parts) == len(TOPICS)
    assert all(part.values("data-level") and "could not finish" not in part.text for part in parts.values())
    assert parts["/doctor/graph/"].values("data-level") == ["fault"]
    assert founder.get("/doctor/other/").status_code == 404
    assert everything() == before


def test_the_command_exits_1_only_on_a_fault(cockpit):
    assert "It is running on" in cockpit.run("doctor").stdout
    cockpit.run("profile", "create", "lost", "--engine", "command", "--command", "no-such-program")
    shown = json.loads(cockpit.run("doctor", "--json", status=1).stdout)
    assert (shown["ok"], [each["check"] for each in shown["findings"] if each["level"] == "fault"]) == (
        False,
        ["engines"],
    )


@pytest.mark.sqlite_only
def test_a_damaged_database_is_a_finding(installation):
    (installation.home / "cockpit.sqlite3").write_bytes(b"not a database" * 1000)
    done = installation.run("doctor", status=1)
    assert ("cockpit restore" in done.stdout, "Traceback" in done.stderr) == (True, False)
