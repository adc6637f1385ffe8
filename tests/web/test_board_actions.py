import shlex

import pytest
from django.db import transaction

from cockpit.views.offers import MOST_CARDS
from kanban.models import Card, Comment
from profiles.models import Profile
from tests.flow.test_table import STATES, VERBS, card_in
from tests.support.board import fresh
from tests.support.markup import read

TYPED = "/do/typed/line/"


def offers(founder, card, **query):
    return founder.get("/offers/", {"id": card.id, **query}).json()


def open_bulk(founder, verb, cards, status=200, **query):
    return read(founder.get(f"/do/{verb}/each/", {"id": [card.id for card in cards], **query}), status)


def type_line(founder, line):
    return read(founder.post(TYPED, {"line": line, "_board": "main"}))


@pytest.mark.parametrize("state", STATES)
def test_a_card_lands_in_each_column_that_lights_up(board, founder, state):
    card = card_in(board, state)
    moves = offers(founder, card)["moves"]
    assert bool(moves) == (state != "archived")
    assert not {"solve", "handoff"} & set(moves.values()) and "running" not in moves
    for status, verb in moves.items():
        with transaction.atomic():
            board.do(verb, card, **VERBS[verb][0])
            assert fresh(card).status == status, verb
            transaction.set_rollback(True)


def test_targets_follow_the_owner_the_parents_and_the_holder(board, founder):
    pool = board.card()
    assert set(offers(founder, pool)["moves"]) == {"with_human", "scheduled", "archived"}
    assert "Assign it first" in offers(founder, pool)["objections"]["promote"]
    waiting = board.card(assignee="builder", triage=True, parents=[pool.id])
    assert offers(founder, waiting)["moves"] == {"todo": "promote", "scheduled": "schedule", "archived": "discard"}
    board.do("start", pool)
    board.do("block", pool, reason="Lunch")
    assert offers(founder, pool)["moves"]["with_human"] == "unblock"


@pytest.mark.parametrize("lane", ["h", "t", "th"])
def test_drags_and_bulk_actions_are_refused_in_read_only_lanes_and_typed_commands_work(board, founder, lane):
    cards = [board.card(assignee="builder", tenant="acme") for _ in range(2)]
    sent = open_bulk(founder, "park", cards).form_data()
    where = {"lane": lane} if lane == "t" else {}
    if lane != "t":
        Card.objects.filter(id=cards[1].id).update(lane="h")
    assert offers(founder, cards[1], **where)["moves"] == {}
    assert "read-only" in open_bulk(founder, "park", cards, 403, **where).text
    assert founder.post("/do/park/each/", sent | where).status_code == 403
    assert founder.post("/do/park/", {"id": cards[1].id, **where}).status_code == 403
    assert [fresh(card).status for card in cards] == ["ready", "ready"]
    founder.post(TYPED, type_line(founder, f"hermes flow park {cards[1].id}").form_data())
    assert fresh(cards[1]).status == "triage"


def test_a_bulk_action_previews_each_line_and_refuses_only_the_stale_card(board, founder):
    good, stale = (board.card(assignee="builder") for _ in range(2))
    unfit = board.card()
    form = open_bulk(founder, "block", [good, stale, unfit], reason="It's late")
    assert [shlex.split(line) for line in form.find("id", "hermes-preview").text.splitlines()] == [
        ["hermes", "flow", "block", card.id, "--reason", "It's late", "--by", "owner"] for card in (good, stale)
    ]
    assert form.find("id", "skipped").values("data-outcome") == [unfit.id]
    board.do("handoff", stale, to="writer")
    results = read(founder.post("/do/block/each/", form.form_data()))
    assert "is blocked" in results.find("data-outcome", good.id).text
    assert "owner went from builder to writer" in results.find("data-outcome", stale.id).text
    assert [fresh(card).status for card in (good, stale, unfit)] == ["blocked", "ready", "triage"]

    again = read(founder.post("/do/block/each/", results.form_data()))
    founder.post("/do/block/each/", again.form_data())
    assert fresh(stale).reason == "It's late"


def test_a_bulk_action_sent_twice_acts_once_and_bad_input_changes_nothing(board, founder):
    sent = open_bulk(founder, "comment", [board.card(), board.card()]).form_data()
    assert "required" in read(founder.post("/do/comment/each/", sent), 400).text
    for _ in range(2):
        founder.post("/do/comment/each/", sent | {"body": "Noted"})
    assert Comment.objects.count() == 2


def test_a_bulk_edit_changes_only_what_was_given_and_an_approval_names_each_commit(board, founder):
    Profile.objects.filter(name="builder").update(requires_review=True)
    cards = [board.complete(board.running(title, body="Kept")) for title in "AB"]
    founder.post("/do/edit/each/", open_bulk(founder, "edit", cards).form_data() | {"priority": "0", "title": "Lost"})
    assert sorted(Card.objects.values_list("title", "body", "priority")) == [("A", "Kept", 0), ("B", "Kept", 0)]
    for card, digit in zip(cards, "ab", strict=True):
        Card.objects.filter(id=card.id).update(commit=digit * 40)
    lines = open_bulk(founder, "approve", cards).find("id", "hermes-preview").text.splitlines()
    assert [line.split()[-1] for line in lines] == ["a" * 12, "b" * 12]


def test_a_bulk_action_states_its_limit_and_is_only_for_buttons(board, founder):
    many = [Card(id=f"t_{number:08}") for number in range(MOST_CARDS + 1)]
    assert f"1 to {MOST_CARDS} cards" in open_bulk(founder, "park", many, 400).text
    for verb in ("solve", "handoff", "create", "nothing"):
        open_bulk(founder, verb, [board.card()], 403)


def test_a_typed_line_is_previewed_first_and_no_shell_reads_it(board, founder):
    form = type_line(founder, """$ cockpit flow create "Pay $HOME; `id`" --body 'two\nlines' --input '{"a": 1}'""")
    assert not Card.objects.exists()
    line = form.find("id", "hermes-preview").text
    assert line.startswith("hermes flow create 'Pay $HOME; `id`' --by owner") and "--board main" in line
    for _ in range(2):
        assert "verb-done" in founder.post(TYPED, form.form_data()).headers["HX-Trigger"]
    assert list(Card.objects.values_list("title", "body", "input")) == [("Pay $HOME; `id`", "two\nlines", {"a": 1})]


def test_a_typed_line_runs_only_as_previewed_and_only_as_its_typist(board, founder):
    card = board.card()
    sent = type_line(founder, f"hermes flow park {card.id}").form_data()
    unseen = sent | {"line": f"hermes flow discard {card.id}"}
    assert "changed after its preview" in read(founder.post(TYPED, unseen), 409).text
    borrowed = type_line(founder, f"hermes flow claim {card.id} --by cofounder").form_data()
    assert "--by cannot be cofounder" in read(founder.post(TYPED, borrowed), 403).text
    board.do("start", card)
    assert "status went from triage to with_human" in read(founder.post(TYPED, sent), 409).text
    shown = read(founder.post(TYPED, type_line(founder, f"hermes flow show {card.id}").form_data()))
    assert "with_human" in shown.find("id", "typed-output").text


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("ls", "starts with"),
        ("hermes flow", "Add a verb"),
        ("hermes flow fly", "no command"),
        ("hermes flow create 'open", "inside a quotation"),
        ("hermes flow block t_00000000", "--reason is required"),
        ("hermes flow park t_00000000", "no card"),
        ("hermes flow create a\0b", "control codes"),
    ],
)
def test_a_line_that_cannot_run_says_why_and_is_kept(board, founder, line, advice):
    form = type_line(founder, line)
    assert advice in form.find("id", "typed-fault").text
    assert read(founder.post(TYPED, form.form_data()), 400).form_data()["line"] == [line]


def test_the_palette_finds_cards_boards_views_and_the_cards_own_actions(board, founder):
    card = board.card("Main <b>ledger</b>")
    board.do("save-view", name="Main work", query="view=list")
    found = read(founder.get("/palette/", {"q": "main"}))
    assert [link for link in found.values("href") if link[0] == "/"] == [
        "/b/main/",
        "/b/main/?view=list",
        f"/c/{card.id}/",
    ]
    assert card.title in found.text
    actions = read(founder.get("/palette/", {"card": card.id})).values("data-does")
    assert "claim" in actions and not {"promote", "solve", "handoff"} & set(actions)
