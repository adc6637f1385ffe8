"""The board's tools take what Hermes's workers send."""

import pytest

from kanban.actor import agent_of
from kanban.flow.tools import call_tool, tools
from kanban.models import Card
from profiles.models import Variable
from tests.support.board import fresh


@pytest.fixture
def run(board):
    return board.running()


@pytest.fixture
def use(run):
    return lambda name, /, **arguments: call_tool(f"kanban_{name}", arguments, agent_of(run))


def test_create_takes_every_argument_of_hermes_when_they_ask_for_nothing(use, run):
    reply = use(
        "create",
        title="Next",
        assignee="writer",
        body="",
        parents=run.card_id,
        tenant=None,
        priority="3",
        workspace_kind="scratch",
        workspace_path="",
        project="",
        triage=False,
        idempotency_key="",
        max_runtime_seconds=0,
        initial_status="running",
        skills="notes",
        goal_mode=False,
        goal_max_turns=0,
        board="main",
    )
    card = Card.objects.get(id=reply["task_id"])
    assert (reply["ok"], reply["status"]) == (True, "todo")
    assert (card.priority, card.skills, card.max_runtime) == (3, ["notes"], None)


@pytest.mark.parametrize(
    ("name", "value"), [("initial_status", "blocked"), ("project", "acme"), ("goal_mode", True), ("goal_max_turns", 5)]
)
def test_an_argument_that_we_lack_is_refused_and_never_ignored(use, name, value):
    assert use("create", title="Next", **{name: value})["error"].startswith(f"{name} is not supported")
    assert Card.objects.count() == 1


def test_faults_name_the_tools_arguments_and_not_flags(use):
    assert use("comment")["error"] == "body is required."
    assert use("create", title="Next", max_runtime_seconds=-1)["error"].startswith("max_runtime_seconds: ")
    assert use("block", why="x")["error"] == "There is no argument 'why'. The arguments are: task_id, reason, kind."
    assert "Unless no_block is given" in tools(for_a_run=True)["kanban_ask"].description


def test_a_list_says_when_it_is_cut_short(use, board):
    board.card(), board.card()
    page, whole = use("list", limit=2), use("list", limit="900")
    assert (len(page["tasks"]), page["count"], page["truncated"], page["next_limit"]) == (2, 2, True, 4)
    assert (whole["count"], whole["limit"], whole["truncated"], whole["next_limit"]) == (3, 200, False, None)


def test_unblocking_is_refused_with_the_way_forward(use):
    assert "Only a founder can unblock. Ask for it" in use("unblock")["error"]


def test_a_run_can_insist_on_a_review_but_not_choose_its_reviewer(use, run, board):
    assert "Only a founder can choose" in use("request_review", summary="Ready.", reviewer="reviewer")["error"]
    assert use("request_review", summary="Ready.", metadata={"tests": 3})["result"] == "completed"
    card = board.settle(run)
    assert (card.status, card.summary, card.metadata) == ("review", "Ready.", {"tests": 3})


def test_a_runs_secrets_stay_off_the_board(use, run):
    Variable.objects.create(profile_id="builder", name="KEY", value="dummy-key-0123456789")
    Variable.objects.create(profile_id="builder", name="MODE", value="fast")
    use("complete", summary="Used dummy-key-0123456789, fast.", metadata={"seen": ["run_" + "a" * 64]})
    assert (fresh(run).summary, fresh(run).metadata) == ("Used [secret], fast.", {"seen": ["[secret]"]})
