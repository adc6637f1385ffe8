import json
import socket

import pytest

from kanban.actor import agent_of
from kanban.dispatch.settle import Fault
from kanban.errors import RefusalError
from kanban.flow.tools import call_tool
from kanban.models import Card, Mismatch, Plan
from kanban.organization import contracts, schemas
from kanban.organization.roles import role_of
from kanban.queries.context import context_for
from tests.organization.support import load, write_organization
from tests.support.board import fresh

GOAL = {"goal": "Ship"}
CHIEF = "name: a\norchestrator:\n  profile: chief\n  inputs: [budget]\n  outputs: [report]"


@pytest.fixture
def board(board, tmp_path):
    load(board, write_organization(tmp_path / "org", {"organization.yaml": CHIEF}))
    return board


def recorded():
    return list(Mismatch.objects.order_by("id").values_list("role", "side", "sender", "card", "faults"))


@pytest.mark.parametrize(
    ("role", "given", "fault"),
    [
        ("chief", {}, ["budget", "is missing"]),
        ("engineering-lead", {"goal": 3}, ["goal", "must be text"]),
        ("engineering-deployer", GOAL, ["commit", "is missing"]),
    ],
)
def test_a_founders_card_is_refused_by_field_at_every_layer(board, role, given, fault):
    with pytest.raises(RefusalError, match=f"input contract of {role}: {' '.join(fault)}"):
        board.card(assignee=role, input=given)
    assert not Card.objects.exists()
    assert recorded() == [(role, "input", "owner", None, [fault])]


def test_an_agent_mends_a_refused_card_in_the_same_run(board):
    run = board.running(assignee="engineering-lead", input=GOAL)
    release = {"title": "Release", "assignee": "engineering-deployer"}
    assert "commit is missing" in call_tool("kanban_create", release, agent_of(run))["error"]
    assert call_tool("kanban_create", release | {"input": {"commit": "abc"}}, agent_of(run))["ok"]
    assert recorded() == [("engineering-deployer", "input", run.profile, run.card_id, [["commit", "is missing"]])]
    assert run.card.events.filter(kind="contract_mismatch").get().payload["error"] == "commit is missing"


@pytest.mark.parametrize("verb", ["assign", "handoff"])
def test_a_card_changes_hands_only_with_the_input_of_its_new_owner(board, verb):
    card = board.card(assignee="builder", triage=True)
    with pytest.raises(RefusalError, match="goal is missing"):
        board.do(verb, card, to="engineering-lead")
    assert (fresh(card).assignee_id, recorded()[0][3]) == ("builder", card.id)
    board.do(verb, card, to="engineering-lead", input=GOAL)
    with pytest.raises(RefusalError, match="goal is missing"):
        board.do("edit", card, input={"other": 1})
    assert (fresh(card).assignee_id, fresh(card).input) == ("engineering-lead", GOAL)


def test_a_card_from_before_the_contract_is_not_promoted_without_its_input(board):
    board.do("unload-organization")
    card = board.card(assignee="engineering-lead", triage=True)
    load(board)
    with pytest.raises(RefusalError, match="goal is missing"):
        board.do("promote", card)
    board.do("edit", card, input=GOAL)
    assert board.do("promote", card).data["status"] == "ready"


def test_a_plans_card_is_refused_by_its_key(board):
    plan = "cards:\n- {key: build, title: Build, assignee: engineering-lead, input: {goal: %s}}"
    with pytest.raises(RefusalError, match="Card build breaks the input contract of engineering-lead: goal must be"):
        board.do("propose-plan", document=plan % "12", board="main")
    assert (Plan.objects.count(), len(recorded())) == (0, 1)
    board.do("propose-plan", document=plan % "'12'", board="main")
    assert Plan.objects.count() == 1


@pytest.mark.parametrize(
    ("role", "given", "bad", "fault", "good"),
    [
        ("chief", {"budget": 1}, {}, "report is missing", {"report": "x"}),
        ("engineering-lead", GOAL, {"verification": [1]}, r"verification\[0\] must be text", {"verification": ["a"]}),
        ("engineering-tester", {}, {"verdict": "ok"}, "evidence is missing; verdict must be one of", None),
    ],
)
def test_a_completion_is_refused_in_the_call_and_can_be_mended(board, role, given, bad, fault, good):
    run = board.running(assignee=role, input=given)
    with pytest.raises(RefusalError, match=f"output contract of {role}: {fault}"):
        board.do("solve", run.card_id, actor=run, metadata=bad)
    assert fresh(run).result == ""
    board.do("solve", run.card_id, actor=run, metadata=good or {"verdict": "PASS", "evidence": "Seen."})
    assert board.settle(run).status == "done"
    assert [row[:4] for row in recorded()] == [(role, "output", role, run.card_id)]


def test_asking_for_review_is_no_way_round_a_contract(board):
    run = board.running(assignee="marketing-copywriter")
    for verb, values in (("block", {"reason": "review-required: look"}), ("request-review", {})):
        with pytest.raises(RefusalError, match="changed_files is missing"):
            board.do(verb, run.card_id, actor=run, **values)
    board.do("block", run.card_id, actor=run, reason="The brief is unclear.")
    assert board.settle(run).status == "blocked"


def test_only_exiting_fails_the_gate_until_a_wormhole_opens(board):
    card = board.card(assignee="marketing-copywriter")
    for _ in range(4):
        assert not card.open_wormhole
        card = board.settle(run := board.claim(), result="completed")
        assert run.outcome == "contract_failed"
        assert "changed_files is missing" in context_for(card)
    assert (card.status, len(recorded())) == ("blocked", 4)
    assert "changed_files is missing" in card.open_wormhole.questions.get().text


def test_a_workspace_fault_does_not_carry_a_bare_exit_past_the_contract(board):
    card = board.settle(board.running(assignee="marketing-copywriter"), Fault("Git failed."), result="completed")
    board.do("collapse", card)
    assert board.claim().engine == "command"


def test_a_rework_needs_no_input_and_still_owes_the_output(board):
    run = board.running(assignee="engineering-deployer", input={"commit": "abc"})
    board.do("request-review", run.card_id, actor=run, metadata={"release_url": "/"})
    board.do("request-changes", board.settle(run), reason="Again.")
    rework = board.claim()
    with pytest.raises(RefusalError, match="release_url is missing"):
        board.do("solve", rework.card_id, actor=rework)


def test_a_role_that_reviews_gives_only_a_verdict(board):
    board.do("set-board", slug="main", reviewer="engineering-deployer")
    run = board.running()
    board.do("request-review", run.card_id, actor=run)
    board.settle(run)
    board.complete(board.claim())
    assert (fresh(run.card).status, recorded()) == ("done", [])


def test_contracts_bind_only_on_their_board(board):
    board.do("create-board", slug="other")
    assert board.complete(board.running(board="other", assignee="engineering-lead")).status == "done"


def test_a_run_is_told_its_contracts(board):
    taken, given = contracts.describe(role_of("main", "engineering-deployer"))
    assert "the key commit" in taken and "the key release_url" in given
    lead = role_of("main", "engineering-lead")
    assert json.dumps(lead.outputs) in contracts.describe(lead)[1]


def test_faults_name_nested_fields_and_never_repeat_a_value():
    inner = {"required": ["name"], "properties": {"size": {"minimum": 1}}, "additionalProperties": False}
    schema = schemas.read({"properties": {"files": {"items": {"$ref": "#/$defs/file"}}}, "$defs": {"file": inner}})
    assert schemas.faults(schema, {"files": [{"size": 0, "key": "secret"}]}) == [
        ("files[0].name", "is missing"),
        ("files[0].size", "must be at least 1"),
        ("files[0].key", "is not allowed"),
    ]


def test_a_reference_is_never_fetched_even_from_a_stored_contract():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"
        assert "cannot be checked" in schemas.faults({"$ref": address}, {})[0][1]
        assert schemas.faults(schemas.read({"$schema": address, "required": ["a"]}), {}) == [("a", "is missing")]
        with pytest.raises(BlockingIOError):
            server.accept()


def test_only_the_newest_mismatches_are_kept(board, monkeypatch):
    monkeypatch.setattr(contracts, "KEPT_FOR_A_BOARD", 2)
    for role in ("chief", "engineering-lead", "marketing-lead"):
        with pytest.raises(RefusalError):
            board.card(assignee=role)
    assert [row[0] for row in recorded()] == ["engineering-lead", "marketing-lead"]


def test_a_program_that_only_exits_is_sent_back_and_mends_its_result(cockpit):
    script = cockpit.root / "agent.sh"
    script.write_text(
        """grep -q 'changed_files is missing' || exit 0
        cockpit flow solve "$HERMES_KANBAN_TASK" --metadata '{"changed_files": []}'"""
    )
    load(cockpit, command=f"bash {script}")
    shown = cockpit.wait_for(cockpit.card("Write", "--assignee", "marketing-copywriter"), "done")
    assert [run["outcome"] for run in shown["runs"]] == ["contract_failed", "completed"]
    refused = cockpit.run("kanban", "create", "Release", "--assignee", "engineering-deployer", status=1)
    assert "commit is missing" in refused.stderr
    assert [each["field"] for each in cockpit.json("org", "mismatches")["mismatches"]] == ["commit", "changed_files"]


def test_a_closed_contract_allows_what_solve_itself_adds(board, tmp_path):
    closed = "outputs: {type: object, additionalProperties: false}"
    load(board, write_organization(tmp_path / "org", {"domains/engineering/roles/lead/role.yaml": closed}))
    run = board.running(assignee="engineering-lead")
    made = board.card(actor=run, assignee="engineering-developer")
    with pytest.raises(RefusalError, match=r": other is not allowed\. Mend"):
        board.do("solve", run.card_id, actor=run, created_cards=[made.id], metadata={"other": 1})
    board.do("solve", run.card_id, actor=run, created_cards=[made.id])
    assert fresh(run).result == "completed"
