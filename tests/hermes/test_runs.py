"""The real Hermes as an engine. Only its model is scripted."""

import shlex
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from profiles.engines.hermes import ENGINE
from tests.support.cockpit import eventually
from tests.support.hermes import Refusal, call, connect_hermes, make_hermes_profile
from tests.support.programs import program


def ended_run(cockpit, card):
    return eventually(lambda: next((run for run in cockpit.show(card)["runs"] if run["ended_at"]), None), 120)


def transcript(cockpit, run):
    lines = (cockpit.home / f"runs/{run['id']}/agent/stdout.log").read_text().splitlines()
    return [(entry.kind, entry.text) for line in lines for entry in ENGINE.entries(line)]


def test_a_worker_asks_resumes_with_the_answer_and_works_the_board_through_a_restart(cockpit, model):
    root = cockpit.root / "own hermes"
    cockpit.env["HERMES_HOME"] = str(root)
    folder = make_hermes_profile(cockpit, model, "builder")
    (folder / "skills/paint").mkdir(parents=True)
    (folder / "skills/paint/SKILL.md").write_text("---\nname: paint\ndescription: Paints.\n---\nUse two coats.\n")
    cockpit.run("hermes", "connect", "builder", "--hermes", program("hermes"))
    waiting, stopped = threading.Event(), threading.Event()

    def comment_once_the_server_is_down(request):
        waiting.set()
        stopped.wait(60)
        return call("kanban_comment", body="Key: sk-" + "a1B2" * 10)

    asking = [call("clarify", question="Which?"), call("kanban_ask", question="Which colour?", choices=["blue"])]
    working = [
        call("kanban_show"),
        call("write_file", path="colour.txt", content="blue"),
        call("terminal", command="cockpit flow heartbeat $HERMES_KANBAN_TASK --note Painting"),
        call("kanban_attach", filename="a.txt", content_base64="YQ=="),
        comment_once_the_server_is_down,
        lambda request: call("kanban_create", title="Dry", parents=request.card_id, initial_status="running"),
        lambda request: call("kanban_complete", summary="Painted.", created_cards=[request.result()["task_id"]]),
    ]
    model.script = lambda request: working if "Make it blue" in request.text else asking
    card = cockpit.card("Paint", "--assignee", "builder", "--skill", "paint")
    assert cockpit.wait_for(card, "blocked", 120)["wormhole"]["questions"][0]["text"] == "Which colour?"
    assert len(model.requests) == 3, "a worker that has asked is not pressed to complete"
    assert "Ask with kanban_ask" in model.requests[1].results[0]
    assert "Use two coats." in model.requests[0].messages[0]["content"]

    cockpit.run("flow", "collapse", card, "--note", "Make it blue")
    assert waiting.wait(120)
    cockpit.stop()
    stopped.set()
    log = cockpit.home / "runs/2/agent/stdout.log"
    eventually(lambda: '"tool", "name": "kanban_comment"' in log.read_text())
    shown = cockpit.serve().wait_for(card, "done", 120)

    last, run = model.requests[-1], shown["runs"][-1]
    assert any("Which colour?" in str(message) for message in last.messages[: -len(last.this_run)])
    assert "Make it blue" in last.result(0)["worker_context"]
    assert last.result(2)["output"] == f"Heard from {card}."
    assert last.result(3)["size"] == 1
    (comment,) = [each["body"] for each in shown["comments"] if each["author"] == "builder"]
    assert comment.startswith("Key: ") and "a1B2" * 3 not in comment
    assert (Path(shown["workspace"]) / "colour.txt").read_text() == "blue"
    assert (run["summary"], run["model"], len(shown["children"])) == ("Painted.", "scripted", 1)
    usage = [run["usage"][name] for name in ("input_tokens", "cached_tokens", "output_tokens", "cost_usd")]
    assert usage == [8 * 60, 8 * 40, 8 * 10, None]
    expected = {("tool", "write_file colour.txt"), ("file", "colour.txt"), ("message", "Finished.")}
    assert expected <= set(transcript(cockpit, run))
    assert not list(root.rglob("kanban.db"))
    with closing(sqlite3.connect(log.with_name("unused-kanban.db"))) as unused:
        assert unused.execute("SELECT count(*) FROM tasks").fetchone() == (0,)


@pytest.mark.parametrize(
    ("step", "outcome", "cause"),
    [
        (Refusal(429), "rate_limited", "HTTP 429"),
        (Refusal(401), "sign_in_failed", "hermes -p default model"),
        pytest.param(Refusal(500), "crashed", "HTTP 500", marks=pytest.mark.long),
        (
            '{"event": "error", "reason": "rate_limit", "status": 429, "text": "429"}',
            "protocol_violation",
            "without completing",
        ),
    ],
)
def test_a_failure_is_typed_by_what_the_provider_answered(cockpit, model, step, outcome, cause):
    connect_hermes(cockpit, model)
    model.script = [step]
    run = ended_run(cockpit, cockpit.card("A card", "--assignee", "default", "--max-retries", "1"))
    assert (run["outcome"], cause in run["error"]) == (outcome, True), run


@pytest.mark.long
def test_a_refused_command_is_reported_with_a_fix_that_works(cockpit, model):
    connect_hermes(cockpit, model)
    config = cockpit.user_home / ".hermes/config.yaml"
    config.write_text(config.read_text() + "approvals: {mode: manual, timeout: 1}\n")
    model.script = [call("terminal", command="mkdir build && rm -r build")]
    card = cockpit.card("Clean", "--assignee", "default", "--max-retries", "1")
    run = ended_run(cockpit, card)
    assert run["outcome"] == "denied", run
    assert "add 'recursive delete' to command_allowlist" in run["denied"][0]

    config.write_text(config.read_text() + "command_allowlist: [recursive delete]\n")
    model.script = [*model.script, call("kanban_complete", summary="Clean.")]
    cockpit.run("flow", "collapse", card)
    assert cockpit.wait_for(card, "done", 120)["runs"][-1]["denied"] == []
    assert model.requests[-1].result(0)["exit_code"] == 0


def test_a_fault_in_the_set_up_names_its_fix_before_any_model_call(cockpit, model):
    connect_hermes(cockpit, model, "ungranted", "modelless")
    profiles = cockpit.user_home / ".hermes/profiles"
    config = profiles / "ungranted/config.yaml"
    config.write_text(config.read_text().replace("allow_tool_override: true", "allow_tool_override: false"))
    config = profiles / "modelless/config.yaml"
    config.write_text(config.read_text().partition("\n")[2])
    make_hermes_profile(cockpit, model, "unconnected")
    for name in ("unconnected", "absent"):
        cockpit.run("profile", "create", name, "--engine", "hermes", "--command", program("hermes"))
    fixes = {
        "ungranted": "cockpit hermes connect ungranted",
        "modelless": "hermes -p PROFILE model",
        "unconnected": "plugin did not start in this Hermes profile. Run `cockpit hermes connect`",
        "absent": "hermes profile create absent",
    }
    cards = {name: cockpit.card("A card", "--assignee", name) for name in fixes}
    for name, fix in fixes.items():
        run = ended_run(cockpit, cards[name])
        assert (run["outcome"], fix in run["error"]) == ("spawn_failed", True), run
    assert model.requests == []


@pytest.mark.long
def test_a_long_card_reaches_a_hermes_that_is_started_with_flags_and_review_required_means_review(cockpit, model):
    command = shlex.join([program("hermes"), "--yolo"])
    cockpit.run("profile", "create", "builder", "--engine", "hermes", "--command", command, "--model", "larger")
    connect_hermes(cockpit, model, "builder")
    model.script = [
        call("terminal", command="mkdir a && rm -r a"),
        call("kanban_show"),
        call("kanban_block", reason="review-required: Ready."),
    ]
    body = "Detail. " * 700 + "The middle. " + "Detail. " * 700
    card = cockpit.card("Long", "--assignee", "builder", "--body", body)
    assert cockpit.wait_for(card, "review", 120)["runs"][0]["model"] == "larger"
    assert model.requests[-1].result(0)["exit_code"] == 0
    assert "read it with kanban_show" in model.requests[0].text
    assert "The middle." in model.requests[-1].result(1)["worker_context"]
