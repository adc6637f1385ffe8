from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from kanban.models import Board, Card, Landing, Visit
from profiles.models import Profile
from tests.support.markup import read


def buckets(founder, query=""):
    page = read(founder.get(f"/{query}"))
    return {key: page.find("data-bucket", key) for key in page.values("data-bucket")}


def look(founder, **more):
    """What the page sends once it is on screen."""
    through = read(founder.get("/")).find("name", "through").attributes["value"]
    assert founder.post("/visit/", {"through": through, **more}).status_code == 204


def go_away():
    Visit.objects.update(seen_at=F("seen_at") - timedelta(hours=1))


def news(founder):
    return read(founder.get("/", headers={"X-Refresh": "1"})).find("id", "news").text


def test_the_most_urgent_comes_first_with_what_is_needed_to_decide(board, founder):
    Profile.objects.filter(name="writer").update(requires_review=True)
    seen = {"verify_command": "make test", "verify_passed": True, "changed_files": ["a", "b"]}
    pool, held, asked = board.card(body="From a **customer**."), board.card(), board.card()
    finished, unlanded = (board.complete(board.running()) for _ in range(2))
    reviewed = board.complete(board.running(assignee="writer", verify="make test"), "Rewrote the page.", **seen)
    gave_up = board.settle(board.running(max_retries=1), error="It broke.")
    board.do("start", held)
    board.do("wormhole", asked, question="Which?")
    Landing.objects.create(card=unlanded, state="failed", commit=unlanded.commit, detail="The checkout is dirty.")
    expected = [
        ("wormholes", asked, ["Which?"]),
        ("reviews", reviewed, ["Rewrote the page.", "Verify passed", "2 files"]),
        ("gave-up", gave_up, ["It broke."]),
        ("unlanded", unlanded, ["The checkout is dirty."]),
        ("held", held, ["just now"]),
        ("finalize", finished, ["Done."]),
        ("pool", pool, ["From a customer."]),
    ]
    found = buckets(founder)
    assert list(found) == [key for key, _, _ in expected]
    for key, card, words in expected:
        assert (found[key].values("data-card"), found[key].find("class", "count").text) == ([card.id], "1")
        assert [each for each in words if each not in found[key].text] == []


def test_a_bucket_merges_boards_and_owners_by_priority_and_leaves_out_archived_boards(board, founder):
    for slug in ("other", "old"):
        board.do("create-board", slug=slug)
    places = [("main", "builder"), ("other", "writer"), ("main", "cofounder")] * 4
    cards = [
        board.card(board=slug, assignee=owner, triage=True, priority=-rank) for rank, (slug, owner) in enumerate(places)
    ]
    board.card(board="old", assignee="builder", triage=True, priority=9)
    board.do("wormhole", board.card(board="old"), question="Still there?")
    Board.objects.filter(slug="old").update(archived=True)
    (first,) = buckets(founder).values()
    assert (first.values("data-card"), first.find("class", "more").text) == ([card.id for card in cards[:10]], "2 more")
    longer = buckets(founder, first.find("class", "more").attributes["href"])["assigned"]
    assert longer.values("data-card") == [card.id for card in cards]


def test_a_card_that_asks_is_counted_only_among_the_wormholes(board, founder):
    cards = [board.card() for _ in range(3)]
    board.do("wormhole", cards[0], question="Which?")
    assert {key: each.find("class", "count").text for key, each in buckets(founder).items()} == {
        "wormholes": "1",
        "pool": "2",
    }


def test_news_lasts_for_the_whole_visit_and_then_begins_again(board, founder):
    look(founder)
    go_away()
    board.complete(board.running("Overnight"), cost="1.25")
    assert all(words in news(founder) for words in ("1 finished", "Overnight", "$1.25 spent"))
    assert " new" not in news(founder), "the founder made that card"
    look(founder)
    look(founder)
    assert "Overnight" in news(founder)

    go_away()
    assert "Nothing new" in news(founder)
    board.card(actor=board.cofounder)
    assert "1 new" in news(founder) and "Overnight" not in news(founder)
    look(founder, **{"caught-up": ""})
    assert "Nothing new" in news(founder)


def test_reading_pages_writes_nothing(board, founder):
    card = board.complete(board.running())
    look(founder)
    go_away()
    with CaptureQueriesContext(connection) as queries:
        for path in ("/", "/b/main/", f"/c/{card.id}/", "/pick/?q=card", f"/do/edit/?id={card.id}"):
            assert founder.get(path).status_code == 200
    assert [each["sql"] for each in queries if each["sql"].startswith(("INSERT", "UPDATE", "DELETE", "BEGIN"))] == []


@pytest.mark.parametrize("through", ["", "-1", "soon", "9" * 30])
def test_a_damaged_visit_is_refused(board, founder, through):
    assert founder.post("/visit/", {"through": through}).status_code == 400
    assert not Visit.objects.exists()


def test_the_workbenchs_queries_do_not_grow_with_its_cards(board, founder):
    def queries(count):
        rows = (Card(board_id="main", title="A card", status=status) for status in ("triage", "review", "done") * count)
        Card.objects.bulk_create(rows)
        with CaptureQueriesContext(connection) as captured:
            founder.get("/")
        return len(captured)

    assert queries(11) == queries(200)


def test_with_nothing_to_do_it_says_so(board, founder):
    board.running()
    assert "No card needs you" in read(founder.get("/")).find("id", "inbox").text
