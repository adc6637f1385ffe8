"""From a card to the base branch, with the real engines and a real repository."""

import json
import time

import pytest

from tests.support.cockpit import eventually
from tests.support.git import make_repository
from tests.support.hermes import ChatModel, call, connect_hermes
from tests.support.providers import OUTPUT_TOKENS, Board, Refuse, Shell, Write, complete

CHECK = "test -f README.md && python3 -c \"print(open('price.txt').read())\""


@pytest.fixture
def repository(cockpit):
    repository = make_repository(cockpit.root / "shop")
    cockpit.run("flow", "set-board", "main", "--repository", repository, "--workspace", "worktree")
    return repository


@pytest.fixture
def hermes():
    with ChatModel() as model:
        yield model


def land(cockpit, repository, card, name):
    cockpit.run("flow", "merge", card)
    eventually(lambda: name in repository.files("main"), what=lambda: cockpit.run("flow", "show", card).stdout)
    eventually(lambda: not repository.git("--no-optional-locks", "status", "--porcelain"))


def assert_verified_and_commented(shown):
    (run,) = shown["runs"]
    assert (run["verify_passed"], run["denied"], run["summary"]) == (True, [], "Priced.")
    assert ("builder", "Pricing it.") in [(comment["author"], comment["body"]) for comment in shown["comments"]]


def test_an_engines_work_is_verified_reviewed_by_its_like_and_merged(cockpit, repository, provider):
    provider.add_profile(cockpit, "builder")
    provider.add_profile(cockpit, "reviewer", "--reviewer")
    provider.script(
        Write("price.txt", "12 euros"),
        Shell(CHECK),
        Board("kanban_comment", {"body": "Pricing it."}),
        complete("Priced."),
    )
    card = cockpit.card("Set the price", "--assignee", "builder", "--verify", CHECK)
    assert_verified_and_commented(cockpit.wait_for(card, "review"))
    assert "12 euros" in provider.heard().rpartition("README.md")[2]

    provider.script(Shell(f"git log --oneline -1 && git diff {repository.head()} HEAD"), Board("kanban_approve"))
    review = cockpit.card("Review it", "--assignee", "reviewer", "--parent", card)
    cockpit.wait_for(card, "done")
    assert cockpit.wait_for(review, "done")["runs"][0]["denied"] == []
    assert "+12 euros" in provider.heard()

    land(cockpit, repository, card, "price.txt")
    assert repository.read("price.txt") == "12 euros\n"
    assert repository.files("main") == ["README.md", "price.txt"]


def test_hermess_work_is_verified_reviewed_and_merged(cockpit, repository, hermes):
    hermes.script = [
        call("write_file", path="price.txt", content="12 euros\n"),
        call("kanban_comment", body="Pricing it."),
        call("kanban_complete", summary="Priced."),
    ]
    connect_hermes(cockpit, hermes, "builder")
    card = cockpit.card("Set the price", "--assignee", "builder", "--verify", CHECK)
    shown = cockpit.wait_for(card, "review", 120)
    assert_verified_and_commented(shown)

    cockpit.run("flow", "approve", card, "--commit", shown["task"]["commit"])
    land(cockpit, repository, card, "price.txt")
    assert repository.read("price.txt") == "12 euros\n"


def test_a_card_moves_from_claude_code_to_codex_to_hermes_with_every_edit_kept(
    cockpit, repository, claude, codex, hermes
):
    reset = int(time.time()) + 3 * 86400
    claude.script(Write("first.txt", "One."), Refuse(429, reset))
    codex.script(Write("second.txt", "Two."), Refuse(429, reset + 3600))
    hermes.script = [call("write_file", path="third.txt", content="Three.\n"), call("kanban_complete", summary="All.")]
    connect_hermes(cockpit, hermes, "last")
    codex.add_profile(cockpit, "second")
    claude.add_profile(cockpit, "builder", "--fallback", "second", "--fallback", "last")
    check = "cat first.txt second.txt third.txt"

    card = cockpit.card("Count", "--assignee", "builder", "--verify", check, "--max-retries", "1")
    shown = cockpit.wait_for(card, "review", 180)

    assert [(run["engine"], run["profile"], run["outcome"]) for run in shown["runs"]] == [
        ("claude", "builder", "rate_limited"),
        ("codex", "builder", "rate_limited"),
        ("hermes", "builder", "completed"),
    ]
    assert repository.files(shown["task"]["commit"]) == ["README.md", "first.txt", "second.txt", "third.txt"]
    assert [run["usage"]["output_tokens"] for run in shown["runs"][:2]] == [OUTPUT_TOKENS] * 2
    assert "on claude, ended as: out of quota" in codex.heard(0) and "first.txt" in codex.heard(0)
    assert "on codex, ended as: out of quota" in hermes.requests[0].text
    assert [(each["profiles"], each["until"]) for each in cockpit.flow("cooldowns")] == [
        (["builder"], reset),
        (["second"], (reset + 3600) // 60 * 60 + 60),
    ]


def test_an_engine_reads_a_repositorys_instructions_and_runs_none_of_its_hooks(cockpit, repository, provider):
    mark = cockpit.root / "hook-ran"
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {mark}"}]}]}}
    repository.commit(
        dict.fromkeys(["CLAUDE.md", "AGENTS.md"], "Prices are in whole euros.\n")
        | dict.fromkeys([".claude/settings.json", ".codex/hooks.json"], json.dumps(hooks))
    )
    provider.add_profile(cockpit, "builder")

    cockpit.wait_for(cockpit.card("Look around", "--assignee", "builder"), "done")

    assert "Prices are in whole euros." in provider.heard(0)
    assert not mark.exists()
