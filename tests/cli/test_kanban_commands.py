"""The commands of `cockpit kanban` that the comparison with Hermes does not reach."""

from datetime import timedelta

import pytest
from django.utils import timezone

from kanban.flow import editing
from kanban.folders import run_folder
from kanban.models import Board, Card, Machine, Plan
from tests.support.board import fresh
from tests.support.invariants import check_invariants, everything


@pytest.fixture
def kanban(cli, board, django_capture_on_commit_callbacks):
    def run(*words, **options):
        with django_capture_on_commit_callbacks(execute=True):
            return cli("kanban", *words, **options)

    return run


@pytest.mark.parametrize(
    "words", [["unblock", "--reason", "a"], ["promote", "a"], ["reassign", "writer", "--reason", "a"]]
)
def test_a_reason_and_its_change_stand_or_fall_together(kanban, board, monkeypatch, words):
    card = board.card(assignee="builder")
    board.do("block", card, reason="Later")
    before = everything()

    def fail(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(editing, "record", fail)
    with pytest.raises(ConnectionError):
        kanban(words[0], card.id, *words[1:])
    assert everything() == before


def test_a_refusal_takes_its_reason_with_it(kanban, board):
    card = board.card(assignee="builder")
    kanban("reassign", card.id, "nobody", "--reason", "a", status=1)
    kanban("schedule", card.id, "a", "--at", "never", status=2)
    assert not card.comments.exists()


def test_a_review_is_requested_sent_back_and_reopened(kanban, board):
    card = board.card(assignee="builder")
    assert "not a reviewing agent" in kanban("request-review", card.id, "--reviewer", "writer", status=1).err
    kanban("request-review", card.id, "--summary", "Ready", "--reviewer", "reviewer")
    review = Card.objects.get(reviews=card)
    assert (fresh(card).status, review.status, review.assignee_id) == ("review", "ready", "reviewer")
    assert "no review itself" in kanban("request-review", review.id, status=1).err

    rework = Card.objects.get(id=kanban("request-changes", card.id, "add", "tests", "--json").json["follow_up"])
    assert (fresh(card).status, rework.feedback) == ("todo", "add tests")
    kanban("complete", rework.id)
    kanban("reopen-review", card.id)
    assert (fresh(card).status, card.follow_ups.count()) == ("todo", 2)
    check_invariants()


def test_a_claimed_card_has_a_workspace_and_no_run_takes_it(kanban, board, data_folder):
    card = board.card(assignee="builder")
    assert kanban("claim", card.id).out.endswith(f"Workspace: {data_folder}/workspaces/scratch/{card.id}\n")
    assert (data_folder / "workspaces/scratch" / card.id).is_dir()
    assert board.claim() is None
    kanban("assign", card.id, "builder")
    assert board.claim().card_id == card.id


@pytest.mark.parametrize("kind", [[], ["--kind", "needs_input"]])
def test_a_pooled_card_can_be_blocked_and_returns_to_the_pool(kanban, board, kind):
    card = board.card()
    kanban("block", card.id, "which?", *kind)
    assert fresh(card).status == "blocked"
    kanban("unblock", card.id)
    assert fresh(card).in_pool
    check_invariants()


def test_a_log_has_every_run_in_order_and_can_be_cut_to_its_end(kanban, board):
    first = board.running()
    board.do("reclaim", first.card)
    board.settle(first)
    second = board.claim()
    for run, text in ((first, "".join(f"line {n}\n" for n in range(1000))), (second, "\x1b[31mthe end\n")):
        (run_folder(run.id) / "agent").mkdir(parents=True)
        (run_folder(run.id) / "agent/stdout.log").write_text(text)
    lines = kanban("log", first.card_id).out.splitlines()
    assert lines[:1001] == [f"--- run {first.id}, builder: agent", *(f"line {n}" for n in range(1000))]
    assert lines[-2:] == [f"--- run {second.id}, builder: agent", "the end"]
    assert kanban("log", first.card_id, "--tail", "4").out == "end\n"
    assert "Only a founder" in kanban("log", first.card_id, run=second, status=1).err
    shown = kanban("show", first.card_id, "--state-type", "status", "--state-name", "running", "--json").json
    assert [run["id"] for run in shown["runs"]] == [second.id]


def test_diagnostics_name_each_stuck_card_and_no_other(kanban, board):
    run = board.running(max_retries=1)
    gave_up = board.settle(run, failure="crashed", error="It fell over.")
    parent, old, asking = (board.card(assignee="writer") for _ in range(3))
    orphan = board.card(assignee="writer", parents=[parent.id])
    board.card(assignee="writer")
    board.do("discard", parent)
    board.do("block", old, reason="No keys")
    board.do("wormhole", asking, question="Which?")
    Card.objects.filter(id=old.id).update(moved_at=timezone.now() - timedelta(days=2))

    def kinds(*flags):
        return {each["task_id"]: each["diagnostics"][0]["kind"] for each in kanban("diag", "--json", *flags).json}

    grave = {gave_up.id: "repeated_failures", orphan.id: "stranded_in_todo"}
    assert kinds("--severity", "error") == grave
    assert kinds() == grave | {old.id: "stuck_in_blocked", asking.id: "needs_answer"}
    assert kinds("--task", old.id) == {old.id: "stuck_in_blocked"}
    assert f"Next: cockpit flow collapse {gave_up.id}" in kanban("diagnostics").out


def test_dispatch_says_what_waits_and_is_refused_with_no_dispatcher(kanban, board):
    board.running(locks=["db"])
    free, held = board.card(assignee="writer"), board.card(assignee="writer", locks=["db"])
    told = kanban("dispatch", "--json").json
    assert [[each["task_id"] for each in told[key]] for key in ("spawned", "waiting")] == [[free.id], [held.id]]
    Machine.objects.update(seen_at=None)
    assert "cockpit serve" in kanban("dispatch", status=1).err
    assert "holds the lock db" in kanban("dispatch", "--dry-run").out


def test_a_swarm_is_wired_and_made_once_for_a_key(kanban, board):
    words = ["swarm", "Compare", "--worker", "builder:One:a,b", "--worker", "writer:Two", "--json"]
    words += ["--verifier", "reviewer", "--synthesizer", "writer", "--idempotency-key", "k"]
    made = kanban(*words).json
    assert kanban(*words).json == made
    first = Card.objects.get(id=made["worker_ids"][0])
    assert (first.title, first.skills, first.status, Card.objects.count()) == ("One", ["a", "b"], "ready", 4)
    assert kanban("show", made["verifier_id"], "--json").json["parents"] == sorted(made["worker_ids"])


@pytest.mark.parametrize("verb", ["specify", "decompose"])
def test_planning_is_asked_for_one_card_or_all(kanban, board, verb):
    kanban("boards", "set", "main", "--orchestrator", "writer")
    first, second, _ = board.card(), board.card(tenant="acme"), board.card()
    kanban(verb, status=2)
    assert kanban(verb, first.id, "--json").json["plan_id"] == Plan.objects.get(card=first).id
    assert kanban(verb, "--all", "--tenant", "acme", "--json").json["task_id"] == second.id
    assert len(kanban(verb, "--all").out.splitlines()) == 1
    assert Plan.objects.count() == 3


def test_the_current_board_yields_to_the_flag_and_the_environment(kanban, board):
    kanban("boards", "create", "side", "--switch")
    assert kanban("boards", "current").out.startswith("Current board: side")
    assert kanban("create", "A", "--json").json["board"] == "side"
    assert kanban("create", "A", "--json", ambient_board="main").json["board"] == "main"
    assert kanban("create", "A", "--json", run=board.running()).json["board"] == "main"
    kanban("boards", "rm", "side", "--files", "drop", status=2)
    assert "restore-board" in kanban("boards", "rm", "side").out
    assert kanban("boards", "show", "--json").json["slug"] == "main"
    assert [each["archived"] for each in kanban("boards", "list", "--all", "--json").json] == [False, True]
    assert "being deleted" in kanban("boards", "delete", "side").out


def test_a_board_is_not_made_if_its_workdir_is_refused(kanban, tmp_path):
    kanban("boards", "create", "side", "--default-workdir", tmp_path / "absent", status=1)
    assert not Board.objects.filter(slug="side").exists()


def test_watch_filters_and_gives_an_approval_as_a_completion(kanban, board):
    card = board.card(assignee="builder", tenant="acme")
    kanban("request-review", card.id)
    board.do("approve", card)
    kanban("complete", board.card(assignee="writer").id)
    assert kanban("watch").out == ""
    for narrowing in (["--tenant", "acme"], ["--assignee", "builder"]):
        event = kanban("watch", "--since", "0", "--kinds", "completed,gave_up", *narrowing, "--json").json
        assert (event["task_id"], event["kind"], event["cockpit_kind"]) == (card.id, "completed", "approved")
    assert "No event here" in kanban("watch", "--kinds", "claim_extended", status=2).err
