"""The real Claude Code and Codex, under a real server. Only the model is scripted."""

import shutil
import time
from pathlib import Path

from tests.support.cockpit import eventually
from tests.support.programs import program
from tests.support.providers import TOKENS_A_REPLY, Board, Refuse, Say, Shell, Write, complete


def outcomes(shown):
    return [run["outcome"] for run in shown["runs"]]


def tokens(run):
    return sum(run["usage"][f"{kind}_tokens"] for kind in ("input", "cached", "output"))


def test_a_conversation_is_resumed_with_its_own_usage_and_a_lost_one_starts_afresh(cockpit, provider):
    def comment_and_go_on():
        cockpit.run("flow", "comment", cockpit.flow("list")[0]["id"], "Use tabs.")
        return Board("kanban_heartbeat")

    provider.add_profile(cockpit, "builder")
    provider.script(comment_and_go_on, Board("kanban_ask", {"question": "Which colour?"}), Say("A first thought."))
    card = cockpit.card("Paint it", "--assignee", "builder")
    cockpit.wait_for(card, "blocked")
    assert "Use tabs." not in provider.heard(0) and "Use tabs." in provider.heard(1)

    provider.script(complete())
    cockpit.run("flow", "collapse", card, "--note", "Teal.")
    runs = cockpit.wait_for(card, "done")["runs"]
    assert "A first thought." in provider.heard() and "Teal." in provider.heard()
    assert [tokens(run) for run in runs] == [3 * TOKENS_A_REPLY, 2 * TOKENS_A_REPLY]
    first, second = (run["usage"]["cost_usd"] for run in runs)
    assert (first, second) == (None, None) if provider.engine == "codex" else 0 < second < first

    (saved,) = [*cockpit.user_home.glob(".claude/projects"), *cockpit.user_home.glob("codex-*/sessions")]
    shutil.rmtree(saved)
    provider.script(Say("Afresh."))
    cockpit.run("flow", "reopen", card, "--reason", "Darker.")
    shown = cockpit.wait_for(card, "done")
    assert (outcomes(shown), shown["latest_summary"]) == (["blocked", "completed", "completed"], "Afresh.")


def test_an_agent_that_only_prints_429_does_not_fail_over(cockpit, provider):
    alarm = "status: 429 Too Many Requests, rate_limit, hit your usage limit"
    cockpit.agent("spare", "echo Spare.")
    provider.add_profile(cockpit, "builder", "--fallback", "spare")
    provider.script(Shell(f"echo '{alarm}'"), Say(alarm))

    shown = cockpit.wait_for(cockpit.card("Handle limits", "--assignee", "builder"), "done")

    assert (outcomes(shown), shown["latest_summary"]) == (["completed"], alarm)
    assert cockpit.flow("cooldowns") == []


def test_a_429_that_the_program_would_wait_out_moves_on(cockpit, provider):
    cockpit.agent("spare", "echo Spare.")
    provider.add_profile(cockpit, "builder", "--fallback", "spare")
    provider.script(Refuse(429, retry_after=3600 if provider.engine == "codex" else 0))

    shown = cockpit.wait_for(cockpit.card("Work", "--assignee", "builder"), "done")

    assert outcomes(shown) == ["rate_limited", "completed"]


def test_with_every_engine_out_a_card_waits_until_the_cooldown_is_cleared(cockpit, claude):
    reset = int(time.time()) + 7200
    claude.add_profile(cockpit, "builder")
    claude.add_profile(cockpit, "writer")
    claude.script(Refuse(429, reset))
    card = cockpit.card("Work", "--assignee", "builder")

    (cooldown,) = eventually(lambda: cockpit.flow("cooldowns"))
    assert (cooldown["profiles"], cooldown["until"]) == (["builder", "writer"], reset)
    why = cockpit.flow("why", card)
    assert "out of quota" in why["reason"] and why["until"] == reset

    claude.script(complete())
    cockpit.run("flow", "clear-cooldown", "writer")
    assert outcomes(cockpit.wait_for(card, "done")) == ["rate_limited", "completed"]


def test_an_expired_sign_in_holds_two_cards_under_one_wormhole(cockpit, provider):
    provider.add_profile(cockpit, "builder", "--max-running", "1")
    provider.script(Refuse(401))
    first, second = (cockpit.card(title, "--assignee", "builder", "--max-retries", "1") for title in ("One", "Two"))

    assert "is not signed in" in cockpit.wait_for(first, "blocked")["wormhole"]["questions"][0]["text"]
    held = cockpit.show(second)
    assert (held["wormhole"], held["runs"]) == (None, []) and first in held["waiting"]

    provider.script()
    cockpit.run("flow", "collapse", first)
    assert outcomes(cockpit.wait_for(first, "done")) == ["sign_in_failed", "completed"]
    assert outcomes(cockpit.wait_for(second, "done")) == ["completed"]


def test_an_engine_that_cannot_reach_the_board_spends_no_attempt(cockpit, provider):
    wrong_token = ["env", "COCKPIT_RUN_TOKEN=stale", program(provider.engine)]
    provider.add_profile(cockpit, "builder", prefix=wrong_token)

    shown = cockpit.wait_for(cockpit.card("Work", "--assignee", "builder"), "blocked")

    assert outcomes(shown) == ["spawn_failed"]
    assert "board" in shown["runs"][0]["error"]


def test_a_denied_call_fails_the_run_and_the_rule_that_the_card_names_allows_it(cockpit, claude):
    command = "python3 -c \"open('made', 'w')\""
    claude.add_profile(cockpit, "builder")
    claude.script(Shell(command), Write(str(cockpit.root / "outside"), "No."))
    card = cockpit.card("Work", "--assignee", "builder", "--max-retries", "1")

    shown = cockpit.wait_for(card, "blocked")
    denied = shown["runs"][0]["denied"]
    assert outcomes(shown) == ["denied"] and command in shown["wormhole"]["questions"][0]["text"]
    assert not (cockpit.root / "outside").exists()

    claude.add_profile(cockpit, "trusted", *(f"--allow={text.split('`')[1]}" for text in denied))
    claude.script(Shell(command), Write(str(cockpit.root / "outside"), "Yes."))
    cockpit.run("flow", "collapse", card, "--to", "trusted")
    assert Path(cockpit.wait_for(card, "done")["workspace"], "made").exists()
    assert (cockpit.root / "outside").read_text() == "Yes.\n"


def test_codex_writes_only_its_workspace_its_temporary_folder_and_what_is_allowed(cockpit, codex):
    cache = cockpit.root / "cache"
    cache.mkdir()
    codex.add_profile(cockpit, "builder", "--allow", f"write:{cache}")
    codex.script(Shell(f"mktemp && touch {cache}/inside"), Shell(f"touch {cockpit.root}/outside"))

    cockpit.wait_for(cockpit.card("Work", "--assignee", "builder"), "done")

    assert (cache / "inside").exists() and not (cockpit.root / "outside").exists()
    assert not list(cockpit.home.glob("runs/*/agent/tmp"))


def test_claude_code_can_run_any_check_of_the_board(cockpit, claude):
    checks = [
        "python3 -c 'print(1)' && python3 -m this | tail -1",
        "cd . && MODE=ci python3 -c \"import os; print('a;b', os.sep)\" 2>&1",
        'for name in a b; do python3 -c "print(\'$name\')" || exit 1; done\ntest "$(python3 -V)"',
    ]
    claude.add_profile(cockpit, "builder")
    for check in checks:
        claude.script(Shell(check))
        card = cockpit.card("Work", "--assignee", "builder", "--verify", check, "--max-retries", "1")
        run = eventually(lambda card=card: [run for run in cockpit.show(card)["runs"] if run["ended_at"]])[0]
        assert (run["denied"], run["verify_passed"]) == ([], True)


def test_a_token_budget_stops_a_run_midway_and_its_wormhole_allows_as_much_again(cockpit, provider):
    provider.add_profile(cockpit, "builder", "--allow", "Bash(tail *)")
    cockpit.run("flow", "budget", "tokens", "400", "--per", "total")
    provider.script(*(Write(name, "Kept.") for name in ("kept", "more", "most")), *[Shell("tail -f kept")] * 9)
    card = cockpit.card("Work", "--assignee", "builder")

    shown = cockpit.wait_for(card, "blocked")
    assert outcomes(shown) == ["over_budget"] and Path(shown["workspace"], "kept").exists()
    assert "budget of 400 tokens" in shown["wormhole"]["questions"][0]["text"]
    assert cockpit.flow("usage")["budgets"][0]["spent"]

    provider.script(complete())
    cockpit.run("flow", "collapse", card)
    cockpit.wait_for(card, "done")
    (budget,) = cockpit.flow("usage")["budgets"]
    assert (budget["allowed"], budget["spent"]) == (tokens(shown["runs"][0]) + 400, False)


def test_a_dollar_budget_stops_claude_code_midway_and_counts_a_resumed_run_from_its_own_start(cockpit, claude):
    claude.add_profile(cockpit, "builder")
    claude.script(*[Board("kanban_heartbeat")] * 3)
    card = cockpit.card("Work", "--assignee", "builder")
    cost_of_four = cockpit.wait_for(card, "done")["runs"][0]["usage"]["cost_usd"]
    cockpit.run("flow", "budget", "dollars", f"{cost_of_four * 5 / 8:.6f}", "--per", "run", "--card", card)

    claude.script(*[Board("kanban_heartbeat")] * 20)
    cockpit.run("flow", "reopen", card, "--reason", "More.")
    shown = cockpit.wait_for(card, "blocked")

    assert outcomes(shown) == ["completed", "over_budget"]
    assert tokens(shown["runs"][1]) == 3 * TOKENS_A_REPLY
    assert "went past its budget" in shown["wormhole"]["questions"][0]["text"]


def test_a_model_that_claude_code_cannot_price_has_an_unknown_cost(cockpit, claude):
    claude.add_profile(cockpit, "builder", "--model", "another-providers")

    (run,) = cockpit.wait_for(cockpit.card("Work", "--assignee", "builder"), "done")["runs"]

    assert (run["model"], tokens(run), run["usage"]["cost_usd"]) == ("another-providers", TOKENS_A_REPLY, None)
