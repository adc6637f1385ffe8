import json
import logging

import pytest
from django.contrib.auth.models import User
from django.db import OperationalError
from django.test import Client

from cockpit.logs import MaskingFormatter
from kanban.dispatch import health
from kanban.dispatch.environment import run_token
from kanban.flow.creating import Create
from kanban.models import Card
from profiles.models import Token
from profiles.secrets import digest


@pytest.fixture
def post(board):
    Token.objects.create(profile_id="cofounder", name="test", digest=digest("secret"))

    def send(path, body, status=200, token="secret", **headers):
        body = body if isinstance(body, bytes) else json.dumps(body)
        headers["Authorization"] = f"Bearer {token}"
        response = Client(enforce_csrf_checks=True).post(f"/api/{path}", body, "application/json", headers=headers)
        assert response.status_code == status, response.content
        return response.json()

    return send


@pytest.mark.parametrize("path", ["cli", "flow/create", "tools", "tools/kanban_show"])
@pytest.mark.parametrize("credential", ["", "Bearer ", "Bearer wrong", "Basic secret", "secret"])
def test_only_a_bearer_token_opens_the_api_even_for_a_signed_in_founder(board, post, client, path, credential):
    board.complete(board.running())  # An ended run has no token, which an empty one must not match.
    client.force_login(User.objects.get(username="owner"))
    response = client.post(f"/api/{path}", {"title": "X"}, "application/json", headers={"Authorization": credential})
    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")


def test_a_token_acts_as_its_founder_and_nobody_else(post):
    assert post("flow/create", {"title": "Mine"})["data"]["created_by"] == "cofounder"
    assert "cannot be owner" in post("flow/create", {"title": "Theirs", "by": "owner"}, 403)["error"]
    User.objects.filter(username="cofounder").update(is_active=False)
    post("flow/stats", {}, 401)


def test_a_runs_token_has_a_runs_verbs_for_as_long_as_it_lives(post, board):
    run = board.running()
    token = run_token(run.mark)
    assert post("flow/create", {"title": "Part"}, token=token)["data"]["under"] == run.card_id
    assert "Only a founder" in post("flow/discard", {"task_id": run.card_id}, 403, token)["error"]
    post("flow/demo", {}, 403, token)
    board.complete(run)
    post("flow/stats", {}, 401, token)


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("flow/nothing", {}, 400, "no command"),
        ("flow/create", {}, 400, "TITLE is required"),
        ("flow/create", {"title": "X", "colour": "red"}, 400, "no argument 'colour'"),
        ("flow/create", {"title": "X", "body": "x" * 40_000}, 400, "the limit is"),
        ("flow/create", b"{", 400, "not JSON"),
        ("flow/create", b"\xff", 400, "not JSON"),
        ("flow/create", [], 400, "JSON object"),
        pytest.param("flow/create", b"[" * 100_000, 400, "not JSON", id="deep"),
        pytest.param("flow/create", b" " * 3_000_000, 400, "larger than", id="huge"),
        ("flow/show", {"task_id": "t_00000000"}, 404, "no card"),
        ("cli", {"argv": "flow stats"}, 400, "list of strings"),
        ("cli", {"argv": ["user", "link"]}, 403, "not `cockpit user`"),
        ("cli", {"argv": ["demo"]}, 403, "not `cockpit demo`"),
    ],
)
def test_a_bad_request_names_its_fault_and_changes_nothing(post, path, body, status, message):
    assert message in post(path, body, status)["error"]
    assert not Card.objects.exists()


def test_the_wrong_status_is_a_conflict_and_the_wrong_method_is_named(post, board, client):
    assert "is in triage" in post("flow/finalize", {"task_id": board.card().id}, 409)["error"]
    response = client.get("/api/flow/create", headers={"Authorization": "Bearer secret"})
    assert (response.status_code, response["Allow"]) == (405, "POST")


def test_a_command_line_returns_its_status_and_streams(post):
    assert post("cli", {"argv": ["kanban", "list"]}) == {"exit": 0, "out": "No cards.\n"}
    refused = post("cli", {"argv": ["kanban", "show", "t_00000000"]})
    assert (refused["exit"], "no card" in refused["err"]) == (1, True)


@pytest.mark.parametrize(
    ("path", "body"), [("flow/create", {"title": "Once"}), ("cli", {"argv": ["kanban", "create", "Once"]})]
)
def test_a_request_that_is_sent_again_with_its_key_repeats_nothing(post, path, body):
    assert post(path, body, **{"Idempotency-Key": "a"}) == post(path, body, **{"Idempotency-Key": "a"})
    assert Card.objects.count() == 1
    post(path, body, **{"Idempotency-Key": "b"})
    post(path, body)
    assert Card.objects.count() == 3


def test_one_key_covers_each_step_of_a_command_on_several_cards(post, board):
    cards = [board.card(assignee="builder", triage=True) for _ in range(2)]
    body = {"argv": ["kanban", "promote", cards[0].id, "go", "--ids", cards[1].id]}
    assert [post("cli", body, **{"Idempotency-Key": "a"})["exit"] for _ in range(2)] == [0, 0]
    assert [card.comments.count() for card in cards] == [1, 1]


@pytest.mark.parametrize("path", ["flow/create", "flow/create-board"])
def test_a_key_that_comes_again_with_other_arguments_is_refused(post, path):
    post("flow/create", {"title": "One", "priority": 1}, **{"Idempotency-Key": "a"})
    post("flow/create", {"priority": 1, "title": "One"}, **{"Idempotency-Key": "a"})
    other = {"title": "Two"} if path == "flow/create" else {"slug": "two"}
    assert "other arguments" in post(path, other, 409, **{"Idempotency-Key": "a"})["error"]
    assert Card.objects.count() == 1


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("flow/create", {"title": "X"}),
        ("tools/kanban_create", {"title": "X"}),
        ("cli", {"argv": ["flow", "create", "X"]}),
    ],
)
def test_a_lost_connection_never_claims_that_nothing_was_changed(post, monkeypatch, path, body):
    def lose_the_connection(*_):
        raise OperationalError("the server closed the connection")

    monkeypatch.setattr(Create, "run", lose_the_connection)
    monkeypatch.setattr(health, "is_out_of_reach", lambda error: isinstance(error, OperationalError))
    monkeypatch.setattr(health, "_note_lost_connection", lambda error: None)
    assert post(path, body, 503)["error"] == f"{health.OUT_OF_REACH} Check first whether the command took effect."


def test_a_runs_token_is_masked_in_the_log():
    record = logging.makeLogRecord({"msg": f"Bearer {run_token(1)} failed."})
    assert MaskingFormatter().format(record) == "Bearer [hidden] failed."
