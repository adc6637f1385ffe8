import pytest

from kanban.flow.command import CardCommand
from kanban.flow.registry import commands
from kanban.models import Board, Card, Event
from tests.support.board import fresh
from tests.support.markup import read

IN_PLACE = {"HX-Request": "true"}
BUTTONS = [verb for verb, command in commands().items() if issubclass(command, CardCommand) and command.button]


def opened(client, verb, **flags):
    return read(client.get(f"/do/{verb}/", flags, headers=IN_PLACE)).form_data()


def previewed(client, verb, data):
    return read(client.post(f"/do/{verb}/preview/", data)).find("id", "hermes-preview").text


def submit(client, verb, data):
    return client.post(f"/do/{verb}/", data, headers=IN_PLACE)


def test_a_stale_form_says_what_changed_keeps_the_text_and_can_be_sent_again(board, founder):
    card = board.card(assignee="builder")
    data = opened(founder, "block", id=card.id) | {"reason": "\r\nWaiting <b>on</b> legal"}
    board.claim()
    refused = read(submit(founder, "block", data), 409)
    assert "its status went from ready to running" in refused.find("role", "alert").text
    assert refused.form_data()["reason"] == [data["reason"]]
    assert fresh(card).status == "running"
    submit(founder, "block", refused.form_data())
    assert fresh(card).reason == "\nWaiting <b>on</b> legal"


def test_an_approval_names_its_commit_and_never_moves_on_to_a_newer_one(board, founder):
    card = board.card()
    Card.objects.filter(id=card.id).update(status="review", commit="a" * 40)
    data = opened(founder, "approve", id=card.id)
    assert previewed(founder, "approve", data) == f"hermes flow approve {card.id} --by owner --commit {'a' * 12}"
    Card.objects.filter(id=card.id).update(commit="b" * 40)
    again = read(submit(founder, "approve", data), 409).form_data()
    assert "not aaaaaaaaaaaa" in submit(founder, "approve", again).text
    assert fresh(card).status == "review"


def test_an_edit_sends_only_what_was_changed_and_so_undoes_no_other_edit(board, founder):
    card = board.card(body="\nOne\ntwo\r", verify="true\ntrue", tenant="acme", max_runtime=60)
    data = opened(founder, "edit", id=card.id)
    assert previewed(founder, "edit", data) == f"hermes flow edit {card.id} --by owner"
    board.do("edit", card, body="Rewritten meanwhile.")
    data |= {"priority": "-3", "tenant": ""}
    assert previewed(founder, "edit", data).endswith("--by owner --priority=-3 --tenant ''")
    submit(founder, "edit", data)
    card = fresh(card)
    assert (card.body, card.priority, card.tenant_id) == ("Rewritten meanwhile.", -3, None)


def test_settings_start_from_the_board_and_can_be_cleared(board, founder):
    board.do("set-board", slug="main", copy_files=[".env"], reviewer="reviewer", verify="make test")
    data = read(founder.get("/b/main/settings/")).form_data()
    assert previewed(founder, "set-board", data) == "hermes flow set-board main --by owner"
    changes = {"copy-file": "", "reviewer": "", "private": "on"}
    assert founder.post("/do/set-board/", data | changes).url == "/b/main/"
    saved = Board.objects.get()
    assert (saved.copy_files, saved.reviewer, saved.private, saved.verify) == ([], None, True, "make test")


def test_a_form_sent_twice_acts_once_and_a_second_form_acts_again(board, founder):
    data = opened(founder, "create") | {"title": "Once"}
    assert [submit(founder, "create", data).status_code for _ in range(2)] == [200, 200]
    assert Card.objects.count() == 1
    submit(founder, "create", opened(founder, "create") | {"title": "Once"})
    assert Card.objects.count() == 2


def test_the_actor_is_whoever_is_signed_in(board, founder):
    card = board.card()
    submit(founder, "claim", {"id": card.id, "by": "cofounder"})
    assert fresh(card).assignee_id == "owner"


def test_lane_h_takes_no_form_but_collapse(board, founder):
    card, other = board.card(assignee="builder", lane="h"), board.card()
    board.do("block", card, reason="Which way?")
    events = Event.objects.count()
    attempts = [(verb, {"id": card.id}) for verb in BUTTONS if verb != "collapse"]
    attempts += [("link", {"parent": other.id, "child": card.id}), ("budget", {"card": card.id})]
    attempts += [("create", {"title": "New", "lane": lane, "tenant": "acme"}) for lane in ("h", "t", "th")]
    attempts += [("claim", {"id": other.id, "lane": "t"}), ("collapse", {"id": card.id, "lane": "th"})]
    for verb, data in attempts:
        response = submit(founder, verb, data)
        assert (response.status_code, "read-only" in response.text) == (403, True), verb
    assert Event.objects.count() == events
    assert read(founder.get(f"/c/{card.id}/")).find("id", "page").values("data-verb") == ["collapse"]
    submit(founder, "collapse", opened(founder, "collapse", id=card.id))
    assert fresh(card).status == "ready"


@pytest.mark.parametrize(("verb", "status"), [("solve", 403), ("handoff", 403), ("show", 404), ("nothing", 404)])
def test_what_is_never_a_button_has_no_form(board, founder, verb, status):
    card = board.card()
    board.do("start", card)
    assert submit(founder, verb, {"id": card.id, "to": "builder"}).status_code == status
    assert fresh(card).status == "with_human"


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ({"title": ""}, "TITLE is required"),
        ({"title": "x" * 301}, "the limit is 300"),
        ({"priority": "high"}, "--priority"),
        ({"assignee": "buildr"}, "Did you mean builder?"),
        ({"body": "\0"}, "NUL"),
        ({"board": "\0"}, "not a valid name"),
        ({"_was": "[1]"}, "form is damaged"),
    ],
)
def test_bad_input_is_refused_in_words(board, founder, typed, words):
    response = submit(founder, "create", {"title": "Fine"} | typed)
    assert response.status_code in (400, 404) and words in response.text
    assert not Card.objects.exists()


def test_copy_gives_the_cockpit_line_until_hermes_is_connected(board, founder, data_folder):
    before = read(founder.get("/do/pause/", headers=IN_PLACE))
    assert (before.values("data-copy"), "not connected" in before.text) == (["cockpit flow pause --by owner"], True)
    (data_folder / "hermes-connections.json").write_text("{}")
    after = read(founder.get("/do/pause/", headers=IN_PLACE))
    assert (after.values("data-copy"), "not connected" in after.text) == (["hermes flow pause --by owner"], False)
