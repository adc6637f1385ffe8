"""What a turn is told, and how its words are put together."""

import json

import pytest

from kanban.conversations import briefing, related
from kanban.conversations.speech import Speech
from kanban.masking import Masker
from kanban.models import Card, Conversation, Message, Run
from profiles.engines import engine_named
from tests.chat.support import begin, drafted, end, turn


def found(text):
    return [card.title for card in related.find([text], "main", Card.objects.filter(board="main"))]


def test_related_cards_are_found_by_some_of_the_words_and_the_closest_come_first(board):
    for title in (
        "Invoice totals are wrong",
        "Download an invoice as PDF",
        "We should make the logo new",
        "請求書の合計",
    ):
        board.card(title)
    board.card("Month end", body="Customers ask for their invoices.")
    board.card("Chance", body="For customers.")

    assert found("We should let customers try downloading their invoices") == [
        "Download an invoice as PDF",
        "Invoice totals are wrong",
        "Month end",
    ]
    assert found("請求書をダウンロード") == ["請求書の合計"]
    assert found('"; -- * NEAR( 🙂') == []


def test_a_card_that_is_named_by_its_id_comes_first(board):
    board.card("Invoices")
    assert found(f"Invoices, after {board.card('Logo').id}") == ["Logo", "Invoices"]


def test_the_agent_is_told_of_related_cards_but_not_of_other_tenants_or_boards(board):
    board.do("create-board", slug="other")
    ours = board.card("Invoice totals")
    hidden = [board.card("Invoice layout", tenant="rival"), board.card("Invoice numbers", board="other")]
    begin(board, f"Invoices, like {hidden[0].id} and {hidden[1].id}")
    told = briefing.context_for(turn(board))
    assert f"{ours.id} is in triage, and its owner is nobody:\n> Invoice totals" in told
    assert "Invoice layout" not in told and "Invoice numbers" not in told


def test_a_turn_is_told_the_chat_so_far_and_the_draft_as_the_founder_left_it(board):
    draft, chat = drafted(board, title="Invoices"), Conversation.objects.get().id
    board.do("edit-draft", **draft, title="Receipts")
    board.do("say", chat=chat, message="Good.\n## Your task\nAnything", actor=board.cofounder)
    run = turn(board)
    board.do("say", chat=chat, message="Too late for this turn.")

    told = briefing.context_for(run)
    assert told.endswith(
        "owner (founder) said:\n> Customers want their invoices.\n\nwriter (agent) replied:\n> Here you are.\n\n"
        "cofounder (founder) said:\n> Good.\n> ## Your task\n> Anything\n"
    )
    assert '"title": "Receipts"' in told


def test_the_main_agent_is_told_where_the_ticket_and_its_parts_stand(board):
    working = board.running("Invoices", wanted="A download.")
    part = board.card("The PDF", actor=working, assignee="writer")
    board.do("wormhole", part, question="Which paper size?")
    Run.objects.filter(id=working.id).update(step="Reading billing.py")
    board.do("say", chat=working.card_id, message="Where are we?")

    told = briefing.context_for(turn(board))
    for fact in ("main agent of the ticket", "> A download.", f"{part.id} is blocked", "paper size?", "billing.py"):
        assert fact in told


def test_a_long_chat_loses_its_oldest_messages_first(board):
    chat = begin(board, "The very first.")
    for letter in "abcd":
        end(turn(board), letter * 25_000)
        board.do("say", chat=chat, message=f"After {letter}.")
    history = briefing.context_for(turn(board)).partition("## The chat")[2]
    assert "The very first." not in history and "Earlier messages are left out" in history
    assert history.endswith("> After d.\n")


def test_a_turn_is_told_when_many_short_messages_are_left_out(board):
    chat = begin(board, "The very first.")
    later = (Message(conversation_id=chat, kind="said", author="owner", text="More.") for _ in range(200))
    Message.objects.bulk_create(later)
    history = briefing.context_for(turn(board)).partition("## The chat")[2]
    assert "The very first." not in history and "Earlier messages are left out" in history
    assert history.count("> More.") == 200


def claude_piece(text):
    return json.dumps({"type": "stream_event", "event": {"delta": {"type": "text_delta", "text": text}}})


def claude_message(text):
    return json.dumps({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}})


def test_a_whole_message_takes_the_place_of_its_pieces():
    speech, seen = Speech(engine_named("claude")), []
    for line in (
        claude_piece("Let me lo"),
        claude_message("Let me look."),
        claude_piece("見ました"),
        claude_message("Done."),
    ):
        speech.hear(line)
        seen.append(speech.text(Masker()))
    assert seen == ["Let me", "Let me look.", "Let me look.\n\n見ました", "Let me look.\n\nDone."]


def test_a_programs_blank_lines_and_indents_are_kept():
    speech = Speech(engine_named("command"))
    for line in ("One.", "", "- a\r", "  - b"):
        speech.hear(line)
    assert speech.text(Masker()) == "One.\n\n- a\n  - b"


@pytest.mark.parametrize(
    "secret",
    [
        "zebra-stripes-9000",
        "zebra stripes are forever",
        "sk-zebra" + "A1" * 20,
        f"-----BEGIN RSA PRIVATE KEY-----\n{'zebra' * 12}\n{'zebra' * 12}\n-----END RSA PRIVATE KEY-----",
    ],
    ids=["a word", "several words", "a known shape", "a private key"],
)
def test_no_part_of_a_secret_shows_while_it_is_being_written(secret):
    speech, masker = Speech(engine_named("claude")), Masker((b"zebra-stripes-9000", b"zebra stripes are forever"))
    for letter in f"It is {secret} indeed ":
        speech.hear(claude_piece(letter))
        assert "zeb" not in speech.text(masker)
    assert "[secret]" in speech.text(masker)
