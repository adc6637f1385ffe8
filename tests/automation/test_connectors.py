import hmac
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import pytest
from django.test import Client

from kanban.errors import ForbiddenError
from kanban.models import Card, Receipt
from kanban.plans import drafting
from kanban.queries.context import context_for
from tests.support.board import fresh


def signature(secret, body):
    return "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()


def sender(board, name="desk", **values):
    board.do("add-connector", name=name, **values)
    own = board.do("connector-secret", name=name).text

    def send(payload, secret=own, event="issues", to=name):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        headers = {"X-Hub-Signature-256": signature(secret, body), "X-GitHub-Event": event}
        return Client(enforce_csrf_checks=True).post(f"/api/hooks/main/{to}", body, "application/json", headers=headers)

    return send


def issue(action="opened", **fields):
    base = {"id": 7, "title": "It breaks", "body": None, "html_url": "https://git.example/acme/app/issues/3"}
    return {"action": action, "issue": base | {"state": "open", "labels": []} | fields, "sender": {}}


def test_a_ticket_lands_in_the_pool_once_even_after_it_is_archived(board):
    send, ticket = sender(board), {"id": 41, "title": "Export", "wanted": "A CSV file", "priority": 2}
    made = send(ticket)
    card = Card.objects.get()
    assert (made.status_code, made.json()["id"]) == (201, card.id)
    assert (card.in_pool, card.wanted, card.priority, card.source) == (True, "A CSV file", 2, "connector:desk")
    board.do("discard", card)
    again = send(ticket | {"title": "Changed"})
    assert (again.status_code, again.json()["id"], Card.objects.count()) == (200, card.id, 1)


def test_it_starts_no_run_and_its_words_are_not_a_founders(board):
    board.do("set-board", slug="main", orchestrator="writer", auto_decompose="on")
    send = sender(board)
    assert "assignee" in send({"id": "a", "title": "Work", "assignee": "builder"}).json()["error"]
    send({"id": "a", "title": "Work"})
    assert (board.claim(), drafting.next_to_decompose(fresh(board.board))) == (None, None)
    assert "connector:desk (someone outside" in context_for(Card.objects.get())


def test_only_the_connectors_own_signature_is_taken(board):
    send, ticket = sender(board), {"id": "a", "title": "Work"}
    wrong, unknown = send(ticket, secret="another"), send(ticket, to="other")
    assert (wrong.status_code, wrong.json()) == (unknown.status_code, unknown.json())
    assert wrong.status_code == 401
    assert Client().post("/api/hooks/main/desk", ticket, "application/json").status_code == 401
    with pytest.raises(ForbiddenError):
        board.do("connector-secret", actor=board.running(), name="desk")
    board.do("remove-connector", name="desk")
    assert send(ticket).status_code == 401
    assert not Card.objects.filter(title="Work").exists()
    assert not Receipt.objects.exists()


@pytest.mark.parametrize(
    ("payload", "status", "cause"),
    [
        (b"{", 400, "not JSON"),
        (b"[]", 400, "body"),
        ({"title": "Work"}, 400, "id: Field required"),
        ({"id": "a", "title": "a\0"}, 400, "title"),
        ({"id": "a", "title": "Work", "body": "x" * 40_000}, 400, "limit is 32,000"),
        ({"id": "a", "title": "Work", "body": "x" * 4_000_000}, 413, "larger"),
    ],
    ids=range(6),
)
def test_a_faulty_delivery_is_refused_with_its_cause(board, payload, status, cause):
    reply = sender(board)(payload)
    assert (reply.status_code, cause in reply.json()["error"], Card.objects.count()) == (status, True, 0)


def test_a_github_issue_becomes_one_ticket_when_it_gets_the_label(board):
    send = sender(board, kind="github", label="Agent")
    labelled = issue("labeled", labels=[{"name": "agent"}], body="x" * 60_000)
    ignored = [send({"zen": "Hello"}, event="ping"), send(issue()), send(labelled | {"action": "closed"})]
    assert [(each.status_code, each.json()["id"]) for each in ignored] == [(200, None)] * 3
    assert send(urlencode({"payload": json.dumps(labelled)}).encode()).status_code == 201
    assert send(labelled | {"action": "reopened"}).status_code == 200
    card = Card.objects.get()
    assert (card.title, card.source) == ("It breaks", "https://git.example/acme/app/issues/3")
    assert card.body.endswith("The rest is at the source.]")


def test_deliveries_that_race_make_one_ticket(cockpit):
    address = cockpit.flow("add-connector", "desk")["url"]
    body = json.dumps({"id": "a", "title": "Work"}).encode()
    headers = {"X-Hub-Signature-256": signature(cockpit.flow("connector-secret", "desk")["secret"], body)}

    def send(_):
        with urlopen(Request(address, body, headers)) as reply:
            return reply.status

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(send, range(8))) == [200] * 7 + [201]
    assert len(cockpit.flow("list")) == 1


def test_a_null_is_a_field_left_out(board):
    send = sender(board)
    assert send({"id": 1, "title": "Export", "body": None, "priority": None}).status_code == 201
    assert "title: Field required" in send({"id": 2, "title": None}).json()["error"]
