import pytest

from kanban.dispatch.environment import run_token
from kanban.flow.registry import commands
from kanban.models import Event
from profiles.models import Token
from profiles.secrets import digest


@pytest.fixture
def get(board, client):
    Token.objects.create(profile_id="owner", name="test", digest=digest("secret"))

    def send(path, status=200, token="secret", **query):
        response = client.get(f"/api/{path}", query, headers={"Authorization": f"Bearer {token}"})
        assert response.status_code == status, response.content
        return response.json()

    return send


def test_each_card_is_on_one_page_although_the_board_changes_meanwhile(get, board):
    cards = [board.card() for _ in range(7)]
    pages = [get("cards", limit=3)]
    while pages[-1]["more"]:
        board.do("edit", max(card.id for card in cards), priority=len(pages))
        board.do("discard", pages[-1]["items"][0]["id"])
        pages.append(get("cards", limit=3, cursor=pages[-1]["cursor"]))
    assert [item["id"] for page in pages for item in page["items"]] == sorted(card.id for card in cards)
    assert len(pages) == 3


def test_the_events_feed_goes_on_from_its_cursor(get, board):
    card = board.card()
    first = get("events")
    assert [item["id"] for item in first["items"]] == [*Event.objects.values_list("id", flat=True)]
    assert get("events", cursor=first["cursor"]) == {"items": [], "cursor": first["cursor"], "more": False}
    board.do("comment", card, body="Later.")
    board.card()
    assert [item["kind"] for item in get("events", cursor=first["cursor"], card=card.id)["items"]] == ["commented"]


def test_a_run_pages_only_through_what_it_may_see(get, board):
    run = board.running()
    board.card(tenant="acme")
    assert [item["id"] for item in get("cards", token=run_token(run.mark))["items"]] == [run.card_id]
    get("events", 403, run_token(run.mark))


def test_the_openapi_document_needs_a_token_and_has_every_verb(get):
    get("openapi.json", 401, "wrong")
    paths = get("openapi.json")["paths"]
    assert {f"/api/flow/{verb}" for verb in commands()} <= paths.keys()
    assert paths["/api/flow/create"]["post"]["requestBody"]["content"]["application/json"]["schema"]["required"] == [
        "title"
    ]
