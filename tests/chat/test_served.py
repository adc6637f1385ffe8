"""Chats on a real server, through the command line, with real programs."""

import signal
import subprocess
from pathlib import Path

import pytest

from cockpit.cli.terminal import Terminal
from kanban.actor import OWNER
from tests.chat.drip import PAUSE, Drip
from tests.chat.support import replies, wait_until
from tests.support.cockpit import COCKPIT, eventually
from tests.support.git import make_repository
from tests.support.providers import Anthropic, Board, Responses, Say, Write


def halting_agent(cockpit):
    """It says one line, waits for the file that is returned, proposes, and says another."""
    gate = cockpit.root / "go-on"
    cockpit.agent(
        "intake",
        f"""
        echo started >> {cockpit.root}/starts
        echo "Let me think."
        until [ -e {gate} ]; do sleep 0.05; done
        cockpit flow propose-ticket --title Invoices --wanted "A download." >&2
        echo "Here is a draft."
        """,
    )
    return gate


def test_a_reply_is_followed_as_it_is_printed_and_its_draft_is_confirmed(cockpit):
    gate = halting_agent(cockpit)
    chat = cockpit.flow("chat", "Customers want their invoices.")["conversation_id"]
    words = [COCKPIT, "flow", "follow-chat", chat]
    with subprocess.Popen(words, env=cockpit.env, stdout=subprocess.PIPE, text=True) as follower:
        eventually(lambda: replies(cockpit) == ["Let me think."])
        gate.touch()
        printed = follower.communicate(timeout=100)[0]

    assert "\nintake:\n  Let me think.\n  Here is a draft.\n" in printed and printed.count("Let me think.") == 1
    assert not cockpit.query("SELECT 1 FROM kanban_card")
    card = cockpit.json(*printed.splitlines()[-1].removeprefix("To confirm it: cockpit ").split())["task_id"]
    assert cockpit.query("SELECT id, title, wanted FROM kanban_card") == [(card, "Invoices", "A download.")]


@pytest.mark.long
def test_a_turn_outlives_a_killed_server_and_is_neither_lost_nor_doubled(cockpit):
    gate = halting_agent(cockpit)
    chat = cockpit.flow("chat", "Customers want their invoices.")["conversation_id"]
    eventually(lambda: replies(cockpit) == ["Let me think."])

    cockpit.stop(signal.SIGKILL)
    cockpit.serve()
    gate.touch()

    shown = wait_until(cockpit, chat, "idle")
    assert (replies(cockpit), shown["draft"]["revision"]) == (["Let me think.\nHere is a draft."], 1)
    assert (cockpit.root / "starts").read_text() == "started\n"


@pytest.mark.long
def test_a_stopped_turn_leaves_no_process_and_keeps_what_it_had_said(cockpit):
    halting_agent(cockpit)
    chat = cockpit.flow("chat", "Customers want their invoices.")["conversation_id"]
    eventually(lambda: replies(cockpit) == ["Let me think."])
    cockpit.flow("stop-reply", chat)

    assert wait_until(cockpit, chat, "stopped")["reason"] == "Stopped by founder."
    assert replies(cockpit) == ["Let me think."]
    eventually(lambda: not cockpit.run_processes())


@pytest.mark.long
def test_a_silent_or_failing_program_says_why_and_a_fallback_answers(cockpit):
    cockpit.agent("mute", "true")
    cockpit.agent("spare", "echo Spare.")
    cockpit.agent("broken", "echo Half; exit 3", "--fallback", "spare")
    chat = cockpit.flow("chat", "Hello", "--agent", "mute")["conversation_id"]
    assert wait_until(cockpit, chat, "failed")["reason"] == "Gave no result. It ended without a word."

    cockpit.flow("retry-reply", chat, "--agent", "broken")
    wait_until(cockpit, chat, "idle")
    assert replies(cockpit) == ["", "Spare."]


@pytest.mark.long
@pytest.mark.parametrize("flags", [(), ("--confined",)], ids=["free", "confined"])
def test_a_turn_reads_a_copy_of_the_repository_and_changes_nothing(cockpit, flags):
    repo = make_repository(cockpit.root / "project", {"plan.txt": "Invoices come next.\n"})
    cockpit.run("kanban", "boards", "set-default-workdir", "main", repo.path)
    cockpit.agent("intake", "cat plan.txt; echo spoiled > plan.txt", *flags)

    wait_until(cockpit, cockpit.flow("chat", "What comes next?")["conversation_id"], "idle")
    assert replies(cockpit) == ["Invoices come next."] == repo.read("plan.txt").splitlines()


@pytest.mark.long
def test_claude_code_streams_word_by_word_and_a_secret_in_pieces_is_not_kept(cockpit):
    answer = f"The key is zebra-str{PAUSE}ipes-9000 today."
    with Anthropic() as claude, Drip(claude, answer) as drip:
        claude.add_profile(cockpit, "intake", "--env", "SHOP_KEY=zebra-stripes-9000")
        cockpit.query("UPDATE profiles_variable SET secret = true WHERE name = 'SHOP_KEY' RETURNING name")
        outside = cockpit.root / "written.txt"
        claude.script(Write(str(outside), "x"), Board("kanban_propose_ticket", {"title": "Invoices"}), Say(answer))
        chat = cockpit.flow("chat", "Customers want their invoices.")["conversation_id"]
        eventually(lambda: replies(cockpit) == ["The key is"], 120, lambda: replies(cockpit))
        drip.go_on.set()
        shown = wait_until(cockpit, chat, "idle")

    assert (replies(cockpit), shown["draft"]["ticket"]) == (["The key is [secret] today."], {"title": "Invoices"})
    log = (cockpit.home / "runs/1/agent/stdout.log").read_text()
    assert "The key is [secret] today." in log and "zebra" not in log and not outside.exists()


class StreamingResponses(Responses):
    def events(self, step, request):
        created, done, completed = super().events(step, request)
        if not isinstance(step, Say):
            return [created, done, completed]
        added = {"type": "response.output_item.added", "item": done["item"] | {"content": []}}
        pieces = [{"type": "response.output_text.delta", "delta": f"{word} "} for word in step.text.split()]
        return [created, added, *pieces, done, completed]


@pytest.mark.long
def test_codex_proposes_and_prints_only_whole_messages(cockpit):
    with StreamingResponses() as codex:
        codex.add_profile(cockpit, "intake")
        codex.script(Board("kanban_propose_ticket", {"title": "Invoices"}), Say("Here is a draft."))
        shown = wait_until(cockpit, cockpit.flow("chat", "Customers want their invoices.")["conversation_id"], "idle")

    assert (replies(cockpit), shown["draft"]["ticket"]) == (["Here is a draft."], {"title": "Invoices"})
    assert (cockpit.home / "runs/1/agent/stdout.log").read_text().count("Here") == 1


def test_a_blank_line_that_is_all_of_the_news_is_still_printed():
    sent = []
    terminal = Terminal(OWNER, sent.append, input, Path())
    terminal.ask_again("main", 1, 0.2, "")
    terminal.ask_again("main", 1, 0.2, None)
    assert [frame.get("out") for frame in sent] == ["\n", None]
