"""What the real programs printed, read by their adapters."""

import json
from dataclasses import astuple
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from profiles.engines import engine_named
from profiles.engines.base import Failure, Report

CAPTURES = Path(__file__).with_name("captures")
UNKNOWN, NOTHING = (None, None, None, None), (0, 0, 0, 0)
TONIGHT = "21:07 today"

# Exit status, failure, usage (input, cached, output, cost), and reset time.
EXPECTED = {
    "claude-success": (0, None, (500, 200, 100, Decimal("0.00404")), None),
    "claude-resume": (0, None, (600, 240, 120, Decimal("0.004848")), None),
    "claude-denied": (0, Failure.DENIED, (500, 200, 100, Decimal("0.00404")), None),
    "claude-mcp-failed": (0, Failure.SETUP, (100, 40, 20, Decimal("0.000808")), None),
    "claude-usage-limit": (1, Failure.QUOTA, NOTHING, datetime(2027, 1, 2, 21, 6, 16, tzinfo=UTC)),
    "claude-429": (1, Failure.QUOTA, NOTHING, None),
    "claude-credit": (1, Failure.QUOTA, NOTHING, None),
    "claude-401": (1, Failure.SIGN_IN, NOTHING, None),
    "claude-nokey": (1, Failure.SIGN_IN, NOTHING, None),
    "claude-500": (1, Failure.ERROR, NOTHING, None),
    "claude-529": (1, Failure.ERROR, NOTHING, None),
    "claude-down": (1, Failure.ERROR, NOTHING, None),
    "claude-max-turns": (1, Failure.ERROR, (100, 40, 20, Decimal("0.000808")), None),
    "claude-max-budget": (1, Failure.ERROR, (200, 80, 40, Decimal("0.001616")), None),
    "codex-success": (0, None, (240, 160, 80, None), None),
    "codex-resume": (0, None, (300, 200, 100, None), None),
    "codex-denied": (0, Failure.DENIED, (420, 280, 140, None), None),
    "codex-usage-limit": (1, Failure.QUOTA, UNKNOWN, TONIGHT),
    "codex-usage-limit-days": (1, Failure.QUOTA, UNKNOWN, datetime(2027, 1, 6, 6, 27, tzinfo=UTC)),
    "codex-usage-limit-midrun": (1, Failure.QUOTA, UNKNOWN, None),
    "codex-insufficient-quota": (1, Failure.QUOTA, UNKNOWN, None),
    "codex-429": (1, Failure.QUOTA, UNKNOWN, None),
    "codex-429-retry-after": (1, Failure.QUOTA, UNKNOWN, None),
    "codex-401": (1, Failure.SIGN_IN, UNKNOWN, None),
    "codex-nokey": (1, Failure.SIGN_IN, UNKNOWN, None),
    "codex-500": (1, Failure.ERROR, UNKNOWN, None),
    "codex-down": (1, Failure.ERROR, UNKNOWN, None),
}


def lines_of(name):
    return (CAPTURES / f"{name}.jsonl").read_text().splitlines()


def read(engine_name, lines, exit_code=None, stderr=""):
    engine, report = engine_named(engine_name), Report()
    for line in lines:
        engine.read(line, report)
    if exit_code is not None:
        engine.conclude(report, exit_code, stderr)
    return report


def replay(name):
    return read(name.partition("-")[0], lines_of(name), EXPECTED[name][0])


def transcript(name):
    engine = engine_named(name.partition("-")[0])
    return [(entry.kind, entry.text) for line in lines_of(name) for entry in engine.entries(line)]


@pytest.mark.parametrize("name", sorted(path.stem for path in CAPTURES.glob("*.jsonl")))
def test_a_capture_gives_its_outcome_usage_and_reset_time(name):
    _, failure, usage, reset = EXPECTED[name]
    before, report, after = datetime.now(UTC), replay(name), datetime.now(UTC)
    tonight = [now.replace(hour=21, minute=7, second=0, microsecond=0) for now in (before, after)]

    assert (report.failure, astuple(report.usage)) == (failure, usage)
    assert report.resets_at in (tonight if reset == TONIGHT else [reset])
    assert report.session
    assert report.error if failure else report.summary == "Done."
    assert report.hopeless == (name in ("codex-429-retry-after", "codex-down", "claude-mcp-failed"))


def test_a_denial_says_what_was_denied_and_how_to_allow_it():
    write, shell, *_ = replay("claude-denied").denied
    commit, tool = replay("codex-denied").denied

    assert "Write /WORKTREE/hello.txt" in write and "`Edit(//WORKTREE/hello.txt)`" in write
    assert "`Bash(git add -A)` and `Bash(git commit -m work)`" in shell
    assert "git commit" in commit and "write:PATH" in commit
    assert "comment" in tool and "default_tools_approval_mode" in tool


def test_a_commands_output_alone_never_fails_a_codex_run():
    report = read("codex", [line for line in lines_of("codex-denied") if "mcp_tool_call" not in line], 0)

    assert (report.failure, len(report.denied)) == (None, 1)


def test_both_engines_give_the_same_kinds_of_entry():
    claude, codex = transcript("claude-success"), transcript("codex-success")

    assert claude[:3] == [
        ("tool", "Write /WORKTREE/hello.txt"),
        ("file", "/WORKTREE/hello.txt"),
        ("tool", "Bash git add -A && git commit -m work"),
    ]
    assert codex[:3] == [
        ("file", "/WORKTREE/hello.txt"),
        ("tool", "/bin/bash -c 'cat hello.txt'"),
        ("result", "hello\n"),
    ]
    for entries in (claude, codex):
        assert "http ok hi" in entries[entries.index(("tool", "comment")) + 1][1]
        assert entries[-1] == ("message", "Done.")


@pytest.mark.parametrize("name", [name for name, expected in EXPECTED.items() if expected[0]])
def test_a_failure_shows_in_the_transcript(name):
    assert transcript(name)[-1][0] == "error"


@pytest.mark.parametrize("engine", ["claude", "codex"])
def test_an_agents_words_are_never_taken_for_an_error(engine):
    alarm = "status: 429 Too Many Requests. You've hit your usage limit. rate_limit. status 401"
    lines = [line.replace("Done.", alarm).replace("http ok", alarm) for line in lines_of(f"{engine}-success")]

    assert read(engine, lines, 0, alarm).failure is None
    assert read(engine, lines[:-1], 1, alarm).failure == Failure.ERROR


def test_claude_codes_tokens_are_counted_while_it_runs_and_once_a_message():
    lines = lines_of("claude-success")[:-1]

    assert astuple(read("claude", [*lines, lines[-1]]).usage) == (500, 200, 5, None)


def test_claude_code_is_stopped_only_once_a_429_persists_and_not_if_it_passes():
    start, retry = lines_of("claude-429")[:2]
    third = json.dumps(json.loads(retry) | {"attempt": 3})

    assert not read("claude", [start, retry]).hopeless
    assert read("claude", [start, third]).hopeless
    assert read("claude", [start, third], 143).failure == Failure.QUOTA
    assert read("claude", [start, third, *lines_of("claude-success")[1:]], 0).failure is None


@pytest.mark.parametrize("engine", ["claude", "codex", "agy"])
def test_a_program_that_never_begins_is_a_fault_of_its_setup(engine):
    report = read(engine, [], 2, "error: unexpected argument")

    assert report.failure == Failure.SETUP and "unexpected argument" in report.error
    assert read(engine, [], -9).failure == Failure.ERROR
    assert read(engine, [], 0).failure == Failure.ERROR


@pytest.mark.parametrize("engine", ["claude", "codex", "agy"])
def test_lines_that_are_not_events_are_shown_and_change_nothing(engine):
    lines = ["A banner", '{"type":', "[" * 200_000, "9" * 10_000, "null", "x" * 5_000_000, "\ud800"]

    assert read(engine, [*lines, '{"type": "new"}', ""]) == Report()
    for line in lines:
        (entry,) = engine_named(engine).entries(line)
        assert len(entry.text.encode()) < 30_000


def places_in(value):
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(part, dict | list):
            yield from places_in(part)


@pytest.mark.parametrize("odd", [None, True, -1, 10**30, float("nan"), "\0\ud800", [[]], {"text": 1}], ids=ascii)
def test_any_field_of_any_event_may_hold_anything(odd):
    for name in ("claude-denied", "claude-usage-limit", "claude-429", "codex-denied", "codex-usage-limit"):
        engine = engine_named(name.partition("-")[0])
        for event in map(json.loads, lines_of(name)):
            for holder, key in list(places_in(event)):
                kept, holder[key] = holder[key], odd
                line, holder[key] = json.dumps(event), kept
                report = read(name.partition("-")[0], [line], 0)

                assert all(amount is None or 0 <= amount < 10**14 for amount in astuple(report.usage))
                assert all(entry.text.encode() for entry in engine.entries(line))
