from datetime import timedelta
from decimal import Decimal
from itertools import pairwise

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from cockpit.founder import refreshes
from cockpit.views import layouts
from kanban.errors import NotFoundError, UsageError
from kanban.models import Card, Link, Run, SavedView, Status
from kanban.queries.columns import SCREENFUL
from kanban.queries.dependencies import MOST_CARDS
from kanban.queries.views import LAYOUTS
from tests.support.markup import read


def fill(count, statuses=Status, **fields):
    """Made in one instant, so that only their ids order them."""
    fields = {"assignee_id": "builder", "reason": "A reason", "created_at": timezone.now()} | fields
    cards = (Card(board_id="main", title="A card", status=each, **fields) for each in statuses for _ in range(count))
    return Card.objects.bulk_create(cards)


def shown(founder, query=""):
    return read(founder.get(f"/b/main/?{query}")).find("id", "page")


def scroll(founder, column):
    """Every card of a column, as a browser that scrolls to its end gets them."""
    cards = column.values("data-card")
    while following := column.values("data-next"):
        column = read(founder.get(f"/b/main/{following[0]}"))
        cards += column.values("data-card")
    return cards


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_status_is_visible_in_each_layout_and_archived_is_a_toggle_away(board, founder, layout):
    cards = fill(1)
    page = shown(founder, f"view={layout}")
    assert set(page.values("data-status")) == set(Status.values) - {"archived"}
    assert set(page.values("data-card")) == {card.id for card in cards if card.status != "archived"}
    page = shown(founder, page.find("id", "archive-toggle").attributes["href"][1:])
    assert set(page.values("data-status")) == set(Status.values)
    assert sorted(page.values("data-card")) == sorted(card.id for card in cards)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_queries_do_not_grow_with_the_cards(board, founder, layout):
    def queries(count):
        cards = fill(count)
        Link.objects.bulk_create(Link(parent=cards[0], child=child) for child in cards[count::count])
        with CaptureQueriesContext(connection) as captured:
            shown(founder, f"view={layout}")
        return len(captured)

    few = queries(3)
    assert queries(60) <= few


def test_filters_are_alternatives_within_a_kind_and_all_apply_across_kinds(board, founder):
    pool = board.card(priority=2).id
    built = board.card(assignee="builder", tenant="acme", priority=2).id
    written = board.card(assignee="writer", tenant="acme", triage=True).id
    for query, expected in {
        "owner=builder": {built},
        "owner=-&owner=writer": {pool, written},
        "tenant=acme&priority=2": {built},
        "tenant=-": {pool},
        "status=triage&priority=0": {written},
        "owner=stranger": set(),
    }.items():
        for layout in LAYOUTS:
            assert set(shown(founder, f"view={layout}&{query}").values("data-card")) == expected, (layout, query)
    assert "No card matches" in shown(founder, "owner=stranger").text


@pytest.mark.parametrize(
    "query", ["view=pie", "status=lost", "priority=high", f"priority={'9' * 30}", "owner=%00", "after=x", "tenant=a+b"]
)
def test_a_bad_address_is_refused_with_advice(board, founder, query):
    assert read(founder.get(f"/b/main/?{query}"), 400).find("id", "advice").text


@pytest.mark.parametrize(
    ("query", "key"), [("", "triage"), ("with-archived", "archived"), ("view=profiles&with-archived", "of-builder")]
)
def test_scrolling_a_column_gives_each_card_once_in_the_order_of_one_long_page(board, founder, query, key):
    for priority in (0, 3, -1):
        fill(22, ["triage", "archived", "blocked"], priority=priority, moved_at=timezone.now())
    first = shown(founder, query).find("id", f"tiles-{key}")
    whole = shown(founder, f"{query}&{key}=500").find("id", f"tiles-{key}").values("data-card")
    assert len(first.values("data-card")) == SCREENFUL
    assert len(set(whole)) == (198 if key == "of-builder" else 66)
    assert scroll(founder, first) == whole


def test_the_next_page_skips_nothing_when_cards_above_it_leave(board, founder):
    cards = sorted(card.id for card in fill(30, ["triage"]))
    first = shown(founder).find("id", "tiles-triage")
    Card.objects.filter(id__in=first.values("data-card")).update(status="done")
    assert scroll(founder, first) == cards


def test_a_column_too_long_to_keep_live_goes_on_at_another_address(board, founder, monkeypatch):
    monkeypatch.setattr(layouts, "LONGEST", 20)
    cards = sorted(card.id for card in fill(30, ["triage"]))
    first = shown(founder, "triage=2000")
    rest = shown(founder, first.find("class", "more").attributes["href"][1:])
    assert (first.values("data-card"), rest.values("data-card")) == (cards[:20], cards[20:])


def test_a_tile_follows_everything_that_it_shows(board, founder):
    run = board.running("Before", tenant="acme")

    def tile():
        return shown(founder).find("data-card", run.card_id).text

    assert all(fact in tile() for fact in ("Before", "builder", "acme", "P1000", "$?"))
    board.do("edit", run.card_id, title="After")
    assert "After" in tile()
    Run.objects.update(step="Reading", cost=Decimal("1.5"))
    assert "Reading" in tile() and "$1.50" in tile()
    board.card(actor=run)
    assert "0/1" in tile()
    board.do("wormhole", run.card_id, question="Which?", no_block=True)
    assert "Wormhole" in tile()
    Card.objects.update(created_at=timezone.now() - timedelta(days=3, hours=1))
    assert tile().endswith("3d")
    assert "1 unclaimed" in shown(founder).text


def test_a_failed_gate_looks_different_and_a_partly_known_cost_says_so(board, founder):
    run = board.running(verify="make test")
    board.complete(run, verify_command="make test", verify_passed=False, cost=Decimal(2))
    board.claim()
    judged = fill(1, ["done"], metadata={"verdict": "FAIL"})[0]
    passed = fill(1, ["done"], metadata={"verdict": "PASS"}, rounds=1)[0]
    page = shown(founder)
    tiles = [page.find("data-card", key) for key in (run.card_id, judged.id, passed.id)]
    assert [each.attributes["class"] for each in tiles] == ["tile failed", "tile failed", "tile"]
    assert "Gate failed" in tiles[0].text and "$2.00+" in tiles[0].text and "Verdict: fail" in tiles[1].text


def test_a_tile_says_why_it_waits(board, founder):
    parent = board.card("Choose a bank")
    child, ready, blocked = (board.card(assignee="builder", parents=each) for each in ([parent.id], [], []))
    board.do("block", blocked, reason="No keys yet")
    board.do("pause", board="main")
    page = shown(founder)
    assert "Waits for “Choose a bank”" in page.find("data-card", child.id).text
    assert "Board main is paused" in page.find("data-card", ready.id).text
    assert "No keys yet" in page.find("data-card", blocked.id).text
    board.do("discard", parent)
    assert "Its parent was discarded" in shown(founder).find("data-card", child.id).text


def test_the_graph_draws_links_lists_the_rest_and_is_bounded(board, founder):
    chain = fill(MOST_CARDS + 20, ["todo"])
    Link.objects.create(parent=chain[0], child=chain[1])
    page = shown(founder, "view=graph&todo=200")
    assert page.values("data-link") == [f"{chain[0].id} {chain[1].id}"]
    assert sorted(page.values("data-card")) == sorted(card.id for card in chain)

    Link.objects.bulk_create(Link(parent=one, child=other) for one, other in pairwise(chain[1:]))
    page = shown(founder, "view=graph")
    assert len(page.find("id", "graph").values("data-card")) == MOST_CARDS
    assert f"Only {MOST_CARDS} cards are drawn" in page.text
    near = shown(founder, f"view=graph&around={chain[5].id}").values("data-card")
    assert set(near) == {card.id for card in chain[1:10]}


def test_a_saved_view_is_offered_replaced_and_deleted(board, founder):
    board.do("save-view", name="Stuck", query="?status=blocked&view=list")
    board.do("save-view", name="Stuck", query="view=list&status=todo&status=blocked")
    assert shown(founder).find("id", "views-menu").values("href")[1] == "?view=list&status=blocked&status=todo"
    assert "delete-view" in shown(founder, "status=todo&view=list&status=blocked").values("data-verb")
    for query in ("colour=red", "status=lost"):
        with pytest.raises(UsageError):
            board.do("save-view", name="Bad", query=query)
    board.do("delete-view", name="Stuck")
    assert not SavedView.objects.exists()
    with pytest.raises(NotFoundError, match="has no view Stuck"):
        board.do("delete-view", name="Stuck")


def test_pages_that_refresh_together_share_one_drawing_and_never_a_stale_one(board, founder, monkeypatch):
    monkeypatch.setattr(refreshes, "FRESH_SECONDS", 3600)
    drawn, lay_out = [], layouts.lay_out
    monkeypatch.setattr(layouts, "lay_out", lambda *arguments: drawn.append(1) or lay_out(*arguments))

    def refresh(query=""):
        return founder.get(f"/b/main/?shared=1&{query}", headers={"X-Refresh": "1"}).text

    card = board.card("Before")
    assert all("Before" in refresh() for _ in range(3))
    assert len(drawn) == 1
    assert "Before" not in refresh("status=done")
    board.do("edit", card, title="After")
    assert "After" in refresh()


def test_a_refresh_holds_nothing_of_the_founder_who_asked_since_others_get_it_too(board, founder):
    board.card("Shown")
    whole, refresh = (founder.get("/b/main/?alone=1", headers=each).text for each in ({}, {"X-Refresh": "1"}))
    own = ("Signed in as owner", "Account of owner", "csrfmiddlewaretoken", "data-token")
    assert [each for each in own if each in whole] == list(own)
    assert "Shown" in refresh and not [each for each in own if each in refresh]
