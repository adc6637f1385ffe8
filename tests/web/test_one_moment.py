"""A page shows the board as it was at one moment, whatever is committed while it is drawn."""

import threading

import pytest
from django.db import connection

from kanban.queries.columns import Column
from tests.support.board import TestBoard


@pytest.fixture
def board(transactional_db, data_folder):
    return TestBoard()


@pytest.mark.parametrize(("verb", "first"), [("promote", {"triage": True}), ("park", {})])
def test_a_card_that_moves_while_its_board_is_drawn_is_shown_once(board, founder, monkeypatch, verb, first):
    card, page = board.card(assignee="builder", **first), Column.page
    board.card(triage=True)

    def move():
        board.do(verb, card)
        connection.close()

    def page_then_move(column, *arguments):
        monkeypatch.setattr(Column, "page", page)
        found, mover = page(column, *arguments), threading.Thread(target=move)
        mover.start()
        mover.join()
        return found

    board.card(assignee="builder")
    monkeypatch.setattr(Column, "page", page_then_move)
    assert founder.get("/b/main/").text.count(f'data-card="{card.id}"') == 1


def test_a_mirror_reads_its_portal_within_the_boards_own_moment(board, founder):
    board.card(tenant="acme")
    assert founder.get("/b/main/?lane=t&tenant=acme").status_code == 200
