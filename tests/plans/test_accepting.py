"""The revision that was shown is applied whole, or not at all."""

import pytest

from kanban.actor import OWNER
from kanban.models import Board, Card, Link, Plan
from kanban.plans import accepting
from kanban.plans.queries import document_of
from profiles.models import Profile, Variable
from tests.plans.support import PARTS, accept, parents_of, propose, refused
from tests.support.board import fresh


def test_proposing_makes_no_card_and_accepting_makes_the_whole_graph(board):
    plan = propose(board, tenant="acme")
    assert (plan.state, Card.objects.count()) == ("waiting", 0)
    assert [each["id"] for each in board.do("plans").data] == [plan.id]
    made = accept(board, plan)
    assert {key: (card.status, card.assignee_id, card.tenant_id) for key, card in made.items()} == {
        "api": ("ready", "builder", "acme"),
        "page": ("ready", "builder", "acme"),
        "notes": ("todo", "writer", "acme"),
    }
    assert parents_of(made["notes"]) == {made["api"].id, made["page"].id}
    assert (made["api"].body, board.do("plans").data) == ("One **route**.", [])


def test_a_plan_is_accepted_once_and_never_after_it_was_rejected(board):
    plan, other = propose(board), propose(board)
    accept(board, plan)
    board.do("reject-plan", plan=other.id)
    assert "already accepted" in refused(board, "accept-plan", plan=plan.id, revision=1)
    assert "already accepted" in refused(board, "reject-plan", plan=plan.id)
    assert "already rejected" in refused(board, "accept-plan", plan=other.id, revision=1)


def test_an_older_revision_can_be_read_but_neither_accepted_nor_edited(board):
    plan = propose(board)
    board.do("edit-plan-card", actor=board.cofounder, plan=plan.id, key="api", revision=1, title="Build two APIs")
    assert "at revision 2, by cofounder, and not 1" in refused(board, "accept-plan", plan=plan.id, revision=1)
    assert "at revision 2" in refused(board, "remove-plan-card", plan=plan.id, key="api", revision=1)
    assert "at revision 2" in refused(board, "edit-plan", plan=plan.id, revision=1, document=PARTS)
    assert "api: Build the API" in board.do("show-plan", plan=plan.id, revision=1).text
    assert accept(board, plan)["api"].title == "Build two APIs"


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ({"assignee": "designer"}, "unknown profile designer. Choose from: builder,"),
        ({"parents": ["t_00000000"]}, "There is no card t_00000000"),
        ({"workspace": "worktree"}, "board main has no repository"),
        ({"workspace": "worktree:/no/such/folder"}, "There is no folder /no/such/folder"),
    ],
)
def test_one_bad_card_refuses_the_whole_plan(board, last, cause):
    assert cause in refused(board, "propose-plan", document=[*PARTS["cards"], {"title": "Last", **last}], accept=True)


def test_an_edit_that_closes_a_cycle_is_refused_with_its_steps(board):
    plan = propose(board)
    said = refused(board, "edit-plan-card", plan=plan.id, key="api", revision=1, parents=["notes"])
    assert "cycle: notes -> api -> notes" in said


def test_a_cycle_through_cards_on_the_board_is_found_when_accepting_too(board):
    original, other = board.card(), board.card()
    plan = propose(board, [{"key": "part", "title": "Part", "parents": [other.id]}], card=original.id)
    board.do("link", parent_id=original.id, child_id=other.id)
    said = refused(board, "accept-plan", plan=plan.id, revision=1)
    assert f"cycle: {original.id} -> {other.id} -> part -> {original.id}" in said


def test_a_profile_that_went_after_the_proposal_refuses_it_until_it_is_mended(board):
    plan = propose(board)
    Profile.objects.filter(name="writer").delete()
    assert "unknown profile writer" in refused(board, "accept-plan", plan=plan.id, revision=1)
    board.do("edit-plan-card", plan=plan.id, key="notes", revision=1, assignee="")
    assert accept(board, plan)["notes"].in_pool


def test_a_fault_midway_leaves_no_card(board, monkeypatch):
    plan, create = propose(board), accepting.create_card

    def fail_on_the_last(actor, **fields):
        if fields["parents"]:
            raise OSError("The disk went away.")
        return create(actor, **fields)

    monkeypatch.setattr(accepting, "create_card", fail_on_the_last)
    with pytest.raises(OSError, match="went away"):
        accept(board, plan)
    assert (fresh(plan).state, Card.objects.count()) == ("waiting", 0)


def test_removing_a_card_keeps_the_order_of_those_around_it(board):
    plan = propose(board)
    board.do("add-plan-card", plan=plan.id, key="ship", revision=1, title="Ship", parents=["notes"], priority="3")
    board.do("remove-plan-card", plan=plan.id, key="notes", revision=2)
    assert document_of(fresh(plan)).stored()["cards"][-1] == {
        "key": "ship",
        "title": "Ship",
        "parents": ["api", "page"],
        "priority": 3,
    }


def test_new_cards_become_parents_of_an_unowned_original_which_goes_to_the_orchestrator(board, tmp_path):
    board.do("set-board", slug="main", orchestrator="reviewer")
    original = board.card(tenant="acme", priority=4, workspace=f"dir:{tmp_path}")
    made = accept(board, propose(board, card=original.id))
    original = fresh(original)
    assert (original.status, original.assignee_id) == ("todo", "reviewer")
    assert parents_of(original) == {card.id for card in made.values()}
    assert {(card.under_id, card.tenant_id, card.priority, card.workspace_path) for card in made.values()} == {
        (original.id, "acme", 4, str(tmp_path))
    }
    for _ in made:
        assert fresh(original).status == "todo"
        board.complete(board.claim())
    assert board.claim().card_id == original.id


@pytest.mark.parametrize(("owner", "status"), [("builder", "todo"), ("cofounder", "triage"), (None, "triage")])
def test_an_original_keeps_its_owner_and_default_is_never_picked(board, owner, status):
    Profile.objects.create(name="default", engine="command", command="true")
    if owner:
        board.do("set-board", slug="main", orchestrator="writer")
    original = board.card(assignee=owner, triage=True)
    accept(board, propose(board, card=original.id))
    assert (fresh(original).assignee_id, fresh(original).status) == (owner, status)


def test_a_rewrite_never_overwrites_an_edit_that_came_after_it(board):
    original = board.card("Export", body="As CSV.", assignee="builder", triage=True)
    plan = propose(board, {"original": {"body": "Export every row as CSV."}}, card=original.id)
    board.do("edit", original, body="As CSV, with a header.")
    assert "was changed after revision 1" in refused(board, "accept-plan", plan=plan.id, revision=1)
    board.do("edit-plan-original", plan=plan.id, revision=1, body="Export every row as CSV, with a header.")
    board.do("edit", original, title="Export rows")
    assert accept(board, plan) == {}
    original = fresh(original)
    assert (original.title, original.status) == ("Export rows", "ready")
    assert original.body == "Export every row as CSV, with a header."
    assert original.events.filter(kind="edited").last().payload["previous"] == {"body": "As CSV, with a header."}


def test_a_plan_is_withdrawn_when_its_card_leaves_triage(board):
    original = board.card()
    plan = propose(board, card=original.id)
    assert f"already has the plan {plan.id}" in refused(board, "propose-plan", document=PARTS, card=original.id)
    board.do("start", original)
    board.do("park", original)
    assert "already withdrawn" in refused(board, "accept-plan", plan=plan.id, revision=1)
    second = propose(board, card=original.id)
    assert f"the newest is {second.id}" in refused(board, "accept-plan", plan=original.id, revision=1)


def test_a_file_is_read_only_for_the_local_command_line(board, tmp_path):
    file = tmp_path / "plan.yaml"
    file.write_text("- title: From a file")
    assert "own machine" in refused(board, "propose-plan", file=str(file))
    assert "There is no file" in refused(board, "propose-plan", actor=OWNER, file=str(tmp_path))
    assert board.do("propose-plan", actor=OWNER, file=str(file)).data["title"] == "From a file"


def test_an_ordinary_run_can_neither_propose_nor_accept(board):
    plan, run = propose(board), board.running()
    assert "Only a founder" in refused(board, "propose-plan", actor=run, document=PARTS)
    assert "Only a founder" in refused(board, "accept-plan", actor=run, plan=plan.id, revision=1)


def test_a_key_makes_a_repeated_proposal_return_the_first(board):
    first, second = (propose(board, accept=True, idempotency_key="nightly") for _ in range(2))
    assert (first, Plan.objects.count(), Card.objects.count()) == (second, 1, 3)


def test_a_parent_must_be_on_the_same_board(board):
    Board.objects.create(slug="other", name="Other")
    document = [{"title": "A", "parents": [board.card(board="other").id]}]
    assert "is on board other" in refused(board, "propose-plan", document=document, board="main")


def test_the_parts_of_a_card_wait_for_what_it_waits_for(board):
    contract = board.card("Sign the contract")
    original = board.card(assignee="writer", triage=True, parents=[contract.id])
    made = accept(board, propose(board, card=original.id))
    assert (parents_of(made["api"]), board.claim()) == ({contract.id}, None)


def test_no_plan_is_made_for_an_archived_board(board):
    board.do("archive-board", slug="main")
    assert "is archived" in refused(board, "propose-plan", board="main", document=PARTS)


def test_a_secret_in_a_plans_file_is_masked_and_its_command_is_not(board, tmp_path):
    Variable.objects.create(profile_id="builder", name="API_KEY", value="dummy-secret-value")
    file = tmp_path / "plan.yaml"
    file.write_text("- title: Rotate\n  body: It is dummy-secret-value\n  verify: grep -v dummy-secret-value a\n")
    plan = Plan.objects.get(id=board.do("propose-plan", actor=OWNER, file=str(file)).data["id"])
    (card,) = accept(board, plan).values()
    assert (card.body, card.verify) == ("It is [secret]", "grep -v dummy-secret-value a")


@pytest.mark.parametrize("text", ["- title: Rotate SECRET", "title: Rotate SECRET\ncards: [{title: A}]"])
def test_a_secret_is_masked_in_the_plans_own_title_too(board, text):
    Variable.objects.create(profile_id="builder", name="API_KEY", value="dummy-secret-value")
    assert propose(board, text.replace("SECRET", "dummy-secret-value")).title == "Rotate [secret]"


def test_the_terminal_shows_all_the_text_that_accepting_would_give_a_card(board):
    plan = propose(board, [{"title": "A", "body": "Do it.", "wanted": "A file.\nIt opens.", "context": "They asked."}])
    shown = board.do("show-plan", plan=plan.id).text
    assert "  | Do it.\n  | Wanted: A file.\n  | It opens.\n  | Context: They asked.\n" in shown


def test_a_plan_that_could_not_hold_its_originals_parents_is_refused_before_it_is_stored(board):
    original = board.card()
    parents = [board.card() for _ in range(101)]
    Link.objects.bulk_create(Link(parent=parent, child=original) for parent in parents)
    refusal = refused(board, "propose-plan", document=PARTS, card=original.id)
    assert f"{original.id} waits for 101 cards" in refusal
