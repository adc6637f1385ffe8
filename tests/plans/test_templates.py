import pytest

from kanban.flow.execute import execute
from kanban.flow.registry import command_named
from kanban.models import Board, Card
from profiles.models import Profile
from tests.plans.support import parents_of, refused
from tests.support.board import fresh


def starter(board, /, **values):
    command = command_named("starter", "profile").from_values({"engine": "claude", **values})
    return execute(command, board.owner).data


def use(board, template, goal, **values):
    made = board.do("propose-template", template=template, goal=goal, accept=True, **values).data["cards"]
    return {key: Card.objects.get(id=card_id) for key, card_id in made.items()}


def test_the_starter_set_keeps_what_exists_and_applies_its_policy(board):
    Profile.objects.create(name="ops", engine="codex", instructions="Mine.")
    assert starter(board, board="main") == {
        "created": ["orchestrator", "researcher", "engineer"],
        "kept": ["ops", "reviewer", "writer"],
    }
    assert starter(board)["created"] == []
    names = Profile.objects.values_list("name", flat=True)
    assert list(names.filter(requires_review=True)) == ["engineer", "ops"]
    assert list(names.filter(is_reviewer=True)) == ["reviewer"]
    assert Profile.objects.values_list("engine", "instructions").get(name="ops") == ("codex", "Mine.")
    assert fresh(board.board).orchestrator_id == "orchestrator"


@pytest.mark.parametrize("name", ["engineer", "ops"])
def test_engineer_and_ops_are_reviewed_in_a_folder_too(board, tmp_path, name):
    starter(board)
    assert board.complete(board.running(assignee=name, workspace=f"dir:{tmp_path}")).status == "review"


def test_the_runbook_goes_through_a_rejection_to_its_end(board, tmp_path):
    starter(board)
    made = use(board, "runbook", "Export {rows}\nAs CSV.", workspace=f"dir:{tmp_path}")
    assert [(card.title, card.assignee_id, card.workspace_kind) for card in made.values()] == [
        ("spec: Export {rows}", "researcher", "scratch"),
        ("implement: Export {rows}", "engineer", "dir"),
        ("review: Export {rows}", "reviewer", "dir"),
        ("synthesize: Export {rows} status", "writer", "scratch"),
    ]
    assert made["implement"].body.endswith("Export {rows}\nAs CSV.")
    assert [board.complete(board.claim()).status for _ in range(2)] == ["done", "review"]
    review = board.claim()
    board.do("request-changes", made["implement"], actor=review, reason="Add a header.")
    board.settle(review)
    rest = [board.complete(board.claim()).assignee_id for _ in range(3)]
    assert (rest, board.claim()) == (["engineer", "reviewer", "writer"], None)
    assert set(Card.objects.values_list("status", flat=True)) == {"done"}


def test_the_runbook_implements_in_a_worktree_where_there_is_a_repository(board):
    starter(board)
    Board.objects.update(repository="/srv/shop")
    made = use(board, "runbook", "Export", roles=["implement=builder"])
    assert (made["implement"].assignee_id, made["implement"].workspace_kind) == ("builder", "worktree")


def test_a_swarm_has_workers_side_by_side_then_a_verifier_and_a_synthesizer(board):
    made = use(board, "swarm", "Compare hosts", roles=["worker=builder:Prices:web,maths", "worker=writer"], priority=2)
    first, second, verifier, synthesizer = made.values()
    assert (first.title, first.skills, second.title) == ("Prices", ["web", "maths"], "work: Compare hosts")
    assert [card.status for card in made.values()] == ["ready", "ready", "todo", "todo"]
    assert (parents_of(verifier), parents_of(synthesizer)) == ({first.id, second.id}, {verifier.id})
    assert {card.priority for card in made.values()} == {2}


@pytest.mark.parametrize(
    ("template", "roles", "cause"),
    [
        ("runbook", [], "unknown profiles researcher, engineer"),
        ("runbook", ["test=builder"], "no step 'test'. Choose from: spec, implement"),
        ("runbook", ["spec=builder", "spec=writer"], "given twice"),
        ("swarm", [], "Give --role worker=PROFILE"),
        ("swarm", ["builder"], "is not STEP=PROFILE"),
        ("swarm", ["worker=builder:Fix: the login page"], "no list of skills"),
        ("swarm", ["worker=builder"] * 49, "51 cards"),
        ("sprint", [], "Choose from: runbook, swarm"),
    ],
)
def test_a_template_that_cannot_be_filled_says_why(board, template, roles, cause):
    assert cause in refused(board, "propose-template", template=template, goal="Export", roles=roles)
