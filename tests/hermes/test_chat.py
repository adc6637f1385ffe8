"""Hermes in an ordinary chat, and the limits of its token."""

import pytest

from kanban.actor import OWNER, bearer_of
from kanban.errors import ForbiddenError
from kanban.flow.execute import execute
from kanban.flow.registry import commands
from kanban.flow.tokens import MakeChatToken
from kanban.flow.tools import call_tool, offered_to
from kanban.models import Card
from kanban.queries.context import context_for
from kanban.queries.portal import portal
from tests.support.hermes import call, connect_hermes, run_hermes

TOOLS = {"kanban_create", "kanban_list", "kanban_show", "kanban_comment"}


@pytest.fixture
def chat(board):
    """Of a founder's own profile, which must not make it that founder."""
    return bearer_of(execute(MakeChatToken(name="owner"), OWNER).text)


def test_a_chat_has_four_verbs_and_none_of_a_founders(board, chat):
    card = board.card(assignee="builder", triage=True)
    assert {tool.name for tool in offered_to(chat)} == TOOLS
    for group in ("flow", "kanban", "user", "profile"):
        for verb, command in commands(group).items():
            if f"kanban_{verb}" not in TOOLS or group in ("user", "profile"):
                with pytest.raises(ForbiddenError, match="A chat can only"):
                    execute(command.model_construct(), chat)
    assert (
        "cannot be owner"
        in call_tool("kanban_comment", {"task_id": card.id, "body": "a", "by": "owner"}, chat)["error"]
    )


@pytest.mark.parametrize(
    "choice",
    [
        {"verify": "true"},
        {"lane": "h"},
        {"tenant": "new"},
        {"max_retries": 1000},
        {"max_runtime_seconds": 10**7},
        {"workspace_kind": "dir", "workspace_path": "/"},
        {"workspace_kind": "worktree", "workspace_path": "/"},
    ],
)
def test_a_chat_chooses_no_command_path_or_new_tenant(board, chat, choice):
    refusal = call_tool("kanban_create", {"title": "A", **choice}, chat)["error"]
    assert "only a founder" in refusal.lower() or "A chat cannot choose a" in refusal
    assert not Card.objects.exists()


def test_what_a_chat_writes_is_an_agents_and_is_kept_from_tenants(board, chat):
    board.card("Known", tenant="acme")
    made = call_tool("kanban_create", {"title": "Secret plan", "tenant": "acme", "assignee": "builder"}, chat)
    call_tool("kanban_comment", {"task_id": made["id"], "body": "Hurry"}, chat)
    context = context_for(Card.objects.get(id=made["id"]))
    assert "chat:owner (agent) wrote" in context
    assert "chat:owner (agent) commented" in context
    assert portal("acme").total == 2
    assert "Secret plan" not in repr(portal("acme"))


def chat_once(cockpit, model, **env):
    done = run_hermes(cockpit, "chat", "-q", "Use the board.", "-Q", "--cli", env=env)
    assert done.returncode == 0, done.stderr
    return model.requests[-1]


def test_a_real_chat_makes_and_follows_a_card_until_it_is_disconnected(cockpit, model):
    connect_hermes(cockpit, model)
    model.script = [
        call("kanban_create", title="From a chat"),
        lambda request: call("kanban_comment", task_id=request.result()["id"], body="More detail"),
        call("kanban_list"),
        lambda request: call("kanban_show", task_id=request.result(0)["id"]),
    ]
    last = chat_once(cockpit, model)
    assert {name for name in last.tools if name.startswith("kanban_")} == TOOLS
    assert [card["created_by"] for card in last.result(2)["tasks"]] == ["chat:default"]
    assert [comment["body"] for comment in last.result(3)["comments"]] == ["More detail"]
    assert [card["title"] for card in cockpit.flow("list")] == ["From a chat"]

    (file,) = cockpit.home.glob("hermes-chat-*")
    token = {"COCKPIT_TOKEN": file.read_text(), "COCKPIT_URL": cockpit.url}
    assert file.stat().st_mode & 0o777 == 0o600
    in_hermes = (path for path in (cockpit.user_home / ".hermes").rglob("*") if path.is_file())
    assert not any(file.read_bytes() in path.read_bytes() for path in in_hermes)
    assert "From a chat" in cockpit.run("kanban", "list", env=token).stdout
    cockpit.run("hermes", "disconnect")
    assert "revoked" in cockpit.run("kanban", "list", env=token, status=1).stderr
    assert not file.exists()


@pytest.mark.long
def test_a_worker_never_gets_the_chats_wider_view(cockpit, model):
    connect_hermes(cockpit, model)
    hidden = cockpit.card("Another tenant's", "--tenant", "acme")
    model.script = [call("kanban_show", task_id=hidden), call("kanban_request_review", summary="Looked.")]
    cockpit.wait_for(cockpit.card("Look", "--assignee", "default"), "review", 200)
    assert "There is no card" in model.requests[-1].result(0)["error"]

    model.script = [call("kanban_show", task_id=hidden)]
    assert "not found" in chat_once(cockpit, model, HERMES_KANBAN_TASK="t_00000000").result(0)["error"]
