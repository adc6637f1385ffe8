import json

import pytest

from cockpit.templatetags.tickets import runtime_panel
from kanban.dispatch.planning import claim_planning
from kanban.errors import RefusalError
from kanban.models import Board, Card, Mismatch, Plan
from kanban.organization.branching import ticket_above
from kanban.organization.tickets import ticket_of
from kanban.queries.context import context_for
from profiles.models import Profile
from tests.organization.studio import (
    DEPLOYER,
    DEVELOPER,
    ENGINEERING,
    INPUT,
    MARKETING,
    ORCHESTRATOR,
    TESTER,
    part,
)
from tests.plans.support import accept, parents_of, refused
from tests.support.board import fresh


def made(plan):
    return list(Card.objects.filter(id__in=fresh(plan).made.values()).order_by("created_at"))


def told(card):
    return context_for(fresh(card))


def test_a_plan_that_needs_no_approval_starts_when_its_run_is_settled(studio):
    run = studio.ticket()
    reply = studio.propose(run, part("build"), part("launch", MARKETING, parents=["build"]))
    assert not reply.data["waits_for_approval"]
    assert Card.objects.count() == 1
    ticket = studio.board.settle(run)
    plan = ticket.plans.get()
    build, launch = made(plan)
    assert (plan.state, plan.asks_approval, plan.why) == ("accepted", False, "It is a small change.")
    assert [(card.lane, card.status, card.input) for card in (build, launch)] == [
        ("h", "ready", INPUT),
        ("h", "todo", INPUT),
    ]
    assert (ticket.status, parents_of(ticket)) == ("todo", {build.id, launch.id})

    studio.finish(build)
    studio.finish(launch)
    assert f"{launch.id} is done" in told(ticket)
    assert studio.finish(ticket).status == "done"
    studio.do("finalize", ticket)
    assert set(Card.objects.values_list("status", flat=True)) == {"archived"}


def test_a_plan_that_needs_approval_makes_no_card_until_a_founder_accepts_it(studio):
    run = studio.ticket()
    plan = studio.plan(run, part("build"), approval="needed")
    assert (plan.state, fresh(run.card).status, Card.objects.count()) == ("waiting", "triage", 1)
    assert "asked for approval:\n  | It is a small change." in studio.do("show-plan", plan=plan.id).text
    assert studio.board.claim() is None
    studio.do("edit-plan-card", plan=plan.id, key="build", revision=1, input='{"goal": "Less", "share": 0.5}')
    build = accept(studio, plan)["build"]
    assert (build.lane, build.status, build.input) == ("h", "ready", {"goal": "Less", "share": 0.5})


def test_an_orchestrator_must_give_its_decision_and_its_reason(studio):
    run = studio.ticket()
    for values in ({}, {"approval": "needed"}, {"why": "Small"}):
        assert "whether a founder must" in refused(studio, "propose-plan", actor=run, document=[part("a")], **values)


def test_a_planned_input_keeps_its_types_and_is_refused_by_field(studio):
    run = studio.ticket()
    with pytest.raises(RefusalError, match=f"Card build breaks the input contract of {ENGINEERING}: goal"):
        studio.propose(run, part("build", input={"goal": 7}))
    assert Mismatch.objects.get().sender == ORCHESTRATOR
    given = {"goal": "1.10", "share": 0.5, "count": 3, "live": True, "more": [{"none": None}]}
    document = json.dumps([part("build", input=given)])
    studio.do("propose-plan", actor=run, document=document, approval="needed", why="Large")
    plan = studio.board.settle(run).plans.get()
    studio.do("edit-plan", plan=plan.id, revision=1, document=studio.do("show-plan", plan=plan.id, yaml=True).text)
    assert accept(studio, plan)["build"].input == given


@pytest.mark.parametrize("by", ["ticket", "board", "create"])
def test_an_orchestrator_cannot_get_round_the_approval_that_a_founder_requires(studio, by):
    run = studio.ticket(plans_need_approval=by == "create")
    if by != "create":
        studio.do("require-approval", **{"card": run.card_id} if by == "ticket" else {"board": "main"})
    assert "waits for approval whatever you decide" in told(run.card)
    direct = {"title": "Build", "assignee": ENGINEERING, "input": INPUT}
    assert "only in a plan" in refused(studio, "create", actor=run, **direct)
    plan = studio.plan(run, part("build"))
    assert (plan.state, plan.asks_approval) == ("waiting", False)
    assert "A founder requires approval" in plan.held_because

    studio.finish(accept(studio, plan)["build"])
    again = studio.start(run.card)
    assert "only in a plan" in refused(studio, "create", actor=again, **direct)
    studio.do("require-approval", off=True, **{"board": "main"} if by == "board" else {"card": run.card_id})
    assert studio.plan(again, part("more")).state == "accepted"


def test_approval_that_is_required_before_the_run_is_settled_holds_its_plan(studio):
    run = studio.ticket()
    studio.propose(run, part("build"))
    studio.do("require-approval", card=run.card_id)
    assert studio.board.settle(run).plans.get().state == "waiting"


def test_a_run_hands_out_its_first_plan_and_nothing_more(studio):
    run = studio.ticket()
    for _ in range(2):
        studio.propose(run, part("build"), approval="needed")
    assert "has proposed its plan" in refused(studio, "create", actor=run, title="B", assignee=ENGINEERING, input=INPUT)
    with pytest.raises(RefusalError, match="first one stands"):
        studio.propose(run, part("build"))
    assert studio.board.settle(run).plans.get().state == "waiting"


def test_a_rejected_plan_returns_with_the_reason_and_the_next_needs_approval(studio):
    run = studio.ticket()
    first = studio.plan(run, part("build"), approval="needed")
    assert "plans" in studio.do("reject-plan", plan=first.id, reason="Leave the prices alone").text
    again = studio.start(run.card)
    assert "owner (founder) gave the reason:\n> Leave the prices alone" in told(run.card)
    assert "was rejected" in refused(studio, "create", actor=again, title="B", assignee=ENGINEERING, input=INPUT)
    assert studio.plan(again, part("smaller")).state == "waiting"


def test_a_founders_stop_beats_a_plan(studio):
    run = studio.ticket()
    studio.propose(run, part("build"))
    studio.do("block", run.card, reason="Not now")
    assert studio.board.settle(run).status == "blocked"
    assert (Card.objects.count(), Plan.objects.count()) == (1, 0)


def test_a_plan_that_the_board_no_longer_allows_goes_back_to_its_orchestrator(studio):
    other, run = studio.give(None), studio.ticket()
    studio.propose(run, part("build", parents=[other.id]))
    studio.do("discard", other)
    ticket = studio.board.settle(run)
    assert (ticket.status, Plan.objects.count()) == ("ready", 0)
    assert "which was discarded" in ticket.feedback


def test_a_confined_orchestrator_needs_approval_to_give_work_to_a_role_that_is_not(studio):
    Profile.objects.filter(name=ORCHESTRATOR).update(confined=True)
    assert "confined" in studio.plan(studio.ticket(), part("build")).held_because


def test_a_decomposed_ticket_runs_its_plan_in_lane_h(studio):
    ticket = studio.give(None)
    studio.do("decompose", ticket)
    run = claim_planning(studio.board.machine)
    assert ENGINEERING in told(ticket)
    assert DEVELOPER not in told(ticket)
    studio.do("propose-plan", actor=run, document=[part("build")])
    studio.board.settle(run)
    assert accept(studio, ticket.plans.get())["build"].lane == "h"


def test_each_layer_is_told_its_part_its_routes_and_its_contracts(studio):
    run = studio.ticket(wanted="A faster checkout")
    assert "propose-plan" in told(run.card)
    assert f"{MARKETING} (worktree)" in told(run.card)
    assert '"required": ["goal"]' in told(run.card)
    assert DEVELOPER not in told(run.card)
    lead = studio.start(made(studio.plan(run, part("build")))[0])
    assert f"{DEVELOPER} (plural)" in told(lead.card)
    developer = studio.give(DEVELOPER, by=lead)
    assert "A faster checkout" in told(developer)
    assert "changed_files, verification" in told(developer)
    assert MARKETING not in told(developer)


def test_steering_restarts_a_running_orchestrator_even_after_its_result(studio):
    run = studio.ticket()
    studio.propose(run, part("build"))
    studio.do("steer", run.card, change="Make it blue")
    assert (studio.board.settle(run).status, Card.objects.count()) == ("ready", 1)
    assert "owner (founder) asked:\n> Make it blue" in told(run.card)


def test_steering_returns_a_plan_that_waits(studio):
    run = studio.ticket()
    plan = studio.plan(run, part("build"), approval="needed")
    assert studio.do("steer", run.card, change="Make it blue").data["status"] == "ready"
    assert (fresh(plan).state, fresh(plan).reason) == ("rejected", "Make it blue")


def test_steering_reaches_the_orchestrator_while_its_leads_work_and_it_can_drop_their_cards(studio):
    run = studio.ticket()
    parts = part("build"), part("copy", MARKETING), part("launch", MARKETING, parents=["copy"])
    build, copy, launch = made(studio.plan(run, *parts))
    working = studio.start(build)
    studio.do("steer", build, change="No marketing")
    again = studio.start(run.card)
    assert f"{build.id}, for {ENGINEERING}, is running" in told(run.card)
    assert "No marketing" in told(build)
    for cancels, fault in (([copy.id], f"{launch.id} waits for"), ([run.card_id], "did not hand out")):
        with pytest.raises(RefusalError, match=fault):
            studio.propose(again, cancels=cancels)
    studio.plan(again, cancels=[copy.id, launch.id])
    assert [fresh(card).cancelled for card in (build, copy, launch)] == [False, True, True]
    assert fresh(run.card).status == "todo"
    studio.complete(working)
    assert studio.finish(run.card).status == "done"


def test_steering_a_ticket_in_review_or_rework_reaches_its_one_follow_up(studio):
    Profile.objects.filter(name=ORCHESTRATOR).update(requires_review=True)
    ticket = studio.complete(studio.ticket())
    studio.do("steer", ticket, change="Make it blue")
    studio.do("steer", ticket, change="And round")
    follow_up = ticket.follow_ups.get()
    assert "Make it blue" in told(follow_up)
    assert "And round" in told(follow_up)
    plan = studio.plan(studio.start(follow_up), part("paint"), approval="needed")
    assert studio.do("runtime", ticket).data["plan"]["id"] == plan.id
    studio.finish(accept(studio, plan)["paint"])
    studio.finish(follow_up)
    assert fresh(ticket).status == "review"


def test_a_stopped_ticket_stops_all_its_work_and_stays_stopped_when_it_is_steered(studio):
    ticket, lead = studio.lead()
    developer = studio.start(studio.give(DEVELOPER, by=lead))
    studio.do("block", ticket, reason="Too costly")
    for run in (lead, developer):
        studio.board.settle(run)
        assert run.outcome == "reclaimed"
    assert "is blocked" in studio.do("steer", ticket, change="Spend less").text
    assert studio.board.claim() is None
    assert studio.do("runtime", ticket).data["stop_reason"] == "Too costly"
    studio.do("unblock", ticket)
    assert studio.start(ticket).profile == ORCHESTRATOR


def test_the_stop_reason_names_a_card_that_waits_for_one_that_was_discarded(studio):
    ticket, lead = studio.lead()
    build = studio.give(DEVELOPER, by=lead)
    test = studio.give(TESTER, build, by=lead)
    studio.wait(lead)
    studio.do("discard", build)
    assert f"{test.id} waits for {build.id}, which was discarded" in studio.do("runtime", ticket).data["stop_reason"]
    studio.do("discard", test)
    assert studio.do("runtime", ticket).data["stop_reason"] is None


def test_the_panel_can_stop_leads_that_work_while_their_orchestrator_waits_for_an_answer(studio):
    ticket, lead = studio.lead()
    studio.do("steer", ticket, change="Make it blue")
    again = studio.start(ticket)
    studio.do("wormhole", ticket, actor=again, question="Which blue?")
    studio.do(runtime_panel(studio.board.settle(again))["stop"], ticket)
    assert fresh(lead).stopped_by


def test_a_release_that_a_founder_puts_after_a_ticket_waits_for_their_approval(studio):
    Profile.objects.filter(name=ORCHESTRATOR).update(requires_review=True)
    run = studio.ticket()
    release = studio.give(DEPLOYER, run.card)
    assert (studio.complete(run).status, fresh(release).status) == ("review", "todo")
    studio.do("approve", run.card)
    assert fresh(release).status == "ready"


def test_what_a_reviewer_hands_out_is_part_of_the_ticket_and_never_merged_into_it(studio):
    Board.objects.update(reviewer=ENGINEERING)
    Profile.objects.filter(name=ORCHESTRATOR).update(requires_review=True)
    ticket = studio.complete(studio.ticket())
    test = studio.give(TESTER, by=studio.start(ticket.review_cards.get()))
    Card.objects.update(workspace_kind="worktree")
    assert (ticket_of(fresh(test)), ticket_above(fresh(test))) == (ticket, None)


def test_the_runtime_tells_the_plan_the_leases_and_the_locks(studio):
    ticket, lead = studio.lead()
    release = studio.start(studio.give(DEPLOYER, by=lead, locks=["billing"]))
    reply = studio.do("runtime", release.card)
    facts = json.loads(json.dumps(reply.data))
    assert (facts["task_id"], facts["orchestrator"]) == (ticket.id, {"profile": ORCHESTRATOR, "run_id": None})
    assert (facts["plan"]["state"], facts["plan"]["asks_approval"], facts["stop_reason"]) == ("accepted", False, None)
    assert [(each["profile"], each["cardinality"], each["locks"]) for each in facts["leases"]] == [
        (ENGINEERING, "worktree", []),
        (DEPLOYER, "global", ["billing", "production"]),
    ]
    assert [(each["assignee"], each["depth"]) for each in facts["work"]] == [(ENGINEERING, 0), (DEPLOYER, 1)]
    assert facts["started_at"] <= facts["last_activity_at"]
    assert "approval is not needed: It is a small change." in reply.text
