"""How each program is started, and agy's output as public reports describe it."""

import json
from dataclasses import astuple
from datetime import UTC, datetime, timedelta

import pytest

from profiles.engines import engine_named
from profiles.engines.base import Assignment, Failure, Report

SAVED = {
    "claude": ".claude/projects/work/abc-1.jsonl",
    "codex": ".codex/sessions/2027/01/02/rollout-2027-01-02T10-00-00-abc-1.jsonl",
    "agy": ".gemini/antigravity-cli/conversations/abc-1.db",
}


@pytest.fixture
def launch(tmp_path):
    def launch(engine, command=(), **details):
        environment = {"HOME": str(tmp_path), "COCKPIT_URL": "http://127.0.0.1:1", "COCKPIT_RUN_TOKEN": "run_secret"}
        assignment = Assignment("t_1", "# Card", tmp_path, tmp_path, "builder", list(command), environment, **details)
        return engine_named(engine).launch(assignment)

    return launch


@pytest.mark.parametrize("engine", SAVED)
def test_an_engine_takes_a_prefix_and_a_model_and_keeps_the_token_and_the_card_out_of_argv(launch, engine):
    started = launch(engine, ["claudy", "zai"], model="large")

    assert launch(engine).argv[0] == engine
    assert started.argv[:2] == ["claudy", "zai"]
    assert started.argv[started.argv.index("--model") + 1] == "large"
    assert "# Card" in started.stdin
    assert not any("run_secret" in word or "# Card" in word for word in started.argv)


@pytest.mark.parametrize("engine", SAVED)
def test_only_a_conversation_that_still_exists_is_resumed(launch, engine, tmp_path):
    assert "abc-1" not in launch(engine, resume_session="abc-1").argv

    (tmp_path / SAVED[engine]).parent.mkdir(parents=True)
    (tmp_path / SAVED[engine]).touch()

    assert "abc-1" in launch(engine, resume_session="abc-1").argv
    assert "*" not in launch(engine, resume_session="*").argv


def test_codex_gets_the_network_only_when_its_profile_allows_it(launch):
    assert "sandbox_workspace_write.network_access=false" in launch("codex").argv
    assert "sandbox_workspace_write.network_access=true" in launch("codex", allowed_tools=["network"]).argv


def test_agy_is_sandboxed_unless_its_command_chooses_a_mode(launch):
    flags = {"--sandbox", "--dangerously-skip-permissions"}

    assert flags <= set(launch("agy").argv)
    assert not flags & set(launch("agy", ["agy", "--mode", "accept-edits"]).argv)


def agy_run(result, exit_code=0, stderr=""):
    engine, report = engine_named("agy"), Report()
    step = {"step_type": "tool", "state": "ACTIVE", "tool_name": "run_command"}
    events = [
        {"event": "init", "conversation_id": "abc-1"},
        {"event": "step_update", "step_update": step},
        {"event": "result", "result": result},
    ]
    for event in events:
        engine.read(json.dumps(event), report)
    engine.conclude(report, exit_code, stderr)
    return report, [(entry.kind, entry.text) for event in events for entry in engine.entries(json.dumps(event))]


def test_agys_success_gives_its_summary_usage_and_transcript():
    usage = {"input_tokens": 90, "output_tokens": 20, "thinking_tokens": 5, "cache_read_tokens": 7}
    report, entries = agy_run({"status": "SUCCESS", "response": "Mended RESOURCE_EXHAUSTED.", "usage": usage})

    assert (report.failure, report.session, astuple(report.usage)) == (None, "abc-1", (90, 7, 20, None))
    assert entries == [("tool", "run_command"), ("message", report.summary)]


def test_agys_quota_gives_its_reset_time():
    stderr = 'Individual quota reached. Resets in 4h53m54s.\nAGY_ERROR: {"status":"RESOURCE_EXHAUSTED"}'
    wait = timedelta(hours=4, minutes=53, seconds=54)
    before, (report, _), after = datetime.now(UTC), agy_run({"status": "ERROR"}, 3, stderr), datetime.now(UTC)

    assert report.failure == Failure.QUOTA
    assert before + wait <= report.resets_at <= after + wait


def test_agys_other_errors_and_denials_fail_the_run():
    denied, _ = agy_run({"status": "SUCCESS", "denied_actions": [{"action": "command", "display_name": "RunCommand"}]})

    assert denied.failure == Failure.DENIED and "RunCommand" in denied.error
    assert agy_run({"status": "ERROR", "error": "timed out"}, 3)[0].failure == Failure.ERROR
