import pytest

from kanban.actor import agent_of, chat_of
from kanban.dispatch.planning import claim_planning
from kanban.flow.tools import call_tool, offered_to
from kanban.models import Card, Plan
from tests.organization.studio import (
    COPYWRITER,
    DEPLOYER,
    DEVELOPER,
    ENGINEERING,
    INPUT,
    MARKETING,
    ORCHESTRATOR,
    TESTER,
    part,
)
from tests.plans.support import parents_of, refused
from tests.support.board import fresh

OUTSIDER = "builder"
EVERYONE = (ORCHESTRATOR, ENGINEERING, MARKETING, DEVELOPER, TESTER, DEPLOYER, COPYWRITER, OUTSIDER)
ROUTES = {
    ORCHESTRATOR: {ENGINEERING, MARKETING},
    ENGINEERING: {DEVELOPER, TESTER, DEPLOYER, MARKETING},
    MARKETING: {COPYWRITER, ENGINEERING},
    DEVELOPER: {ENGINEERING},
    TESTER: {ENGINEERING},
    DEPLOYER: {ENGINEERING},
    COPYWRITER: {MARKETING},
    OUTSIDER: {ORCHESTRATOR, OUTSIDER},
}
LEAD_OF = {DEVELOPER: ENGINEERING, TESTER: ENGINEERING, DEPLOYER: ENGINEERING, COPYWRITER: MARKETING}


def right_route(giver, taker):
    """A profile that the refusal must name."""
    if giver == OUTSIDER:
        return ORCHESTRATOR
    return LEAD_OF.get(giver) or LEAD_OF.get(taker) or (ENGINEERING if giver == MARKETING else MARKETING)


@pytest.mark.parametrize("giver", EVERYONE)
def test_every_forbidden_route_is_refused_and_names_the_right_one(studio, giver):
    run = studio.start(studio.give(giver))
    for taker in EVERYONE:
        if taker in ROUTES[giver]:
            assert studio.give(taker, by=run).assignee_id == taker
            continue
        for triage in (False, True):
            refusal = refused(studio, "create", actor=run, title="Work", assignee=taker, input=INPUT, triage=triage)
            cause, _, way = refusal.partition(". ")
            assert cause == f"{giver} has no route to {taker}"
            assert right_route(giver, taker) in way
        assert "no route" in call_tool("kanban_create", {"title": "Work", "assignee": taker}, agent_of(run))["error"]


def test_a_plan_keeps_to_the_routes_whichever_run_proposes_it(studio):
    run = studio.ticket()
    studio.do("decompose", studio.give(ORCHESTRATOR, triage=True))
    drafting = claim_planning(studio.board.machine)
    for taker in set(EVERYONE) - ROUTES[ORCHESTRATOR]:
        document = {"cards": [part("a"), part("b", taker)]}
        for proposal in ({"actor": run, "approval": "needed", "why": "Large"}, {"actor": drafting}):
            assert f"no route to {taker}" in refused(studio, "propose-plan", document=document, **proposal)
    passed_on = {"original": {"assignee": DEVELOPER}}
    assert "no route" in refused(studio, "propose-plan", actor=drafting, document=passed_on)
    assert "gives it away" in refused(studio, "propose-plan", actor=run, document=passed_on, approval="needed", why="x")


@pytest.mark.parametrize("giver", [ORCHESTRATOR, ENGINEERING, DEVELOPER])
def test_no_run_can_pass_its_own_card_on(studio, giver):
    run = studio.start(studio.give(giver))
    for verb, values in {
        "handoff": {"to": TESTER},
        "assign": {"to": TESTER},
        "request-review": {"reviewer": TESTER},
    }.items():
        assert "Only a founder" in refused(studio, verb, run.card, actor=run, **values)
    assert ("kanban_propose_plan" in [tool.name for tool in offered_to(agent_of(run))]) == (giver == ORCHESTRATOR)
    if giver != ORCHESTRATOR:
        plan = {"document": [part("a", MARKETING)], "approval": "not-needed", "why": "Small"}
        assert "Only a founder" in refused(studio, "propose-plan", actor=run, **plan)


def test_an_ordinary_chat_enters_the_organization_only_with_a_ticket(studio):
    chat, values = chat_of("default"), {"title": "Work", "board": "main", "input": INPUT}
    for taker in (ENGINEERING, DEVELOPER):
        assert f"Give the card to {ORCHESTRATOR}" in refused(studio, "create", actor=chat, assignee=taker, **values)
    first = studio.give(ORCHESTRATOR, by=chat)
    assert "between tickets" in refused(
        studio, "create", actor=chat, assignee=ORCHESTRATOR, parents=[first.id], **values
    )


def test_an_outsider_in_a_ticket_cannot_start_a_second_orchestrator(studio):
    _, lead = studio.lead()
    studio.do("handoff", lead.card, to=OUTSIDER)
    studio.board.settle(lead)
    run = studio.start(lead.card)
    assert "inside a ticket" in refused(studio, "create", actor=run, title="Again", assignee=ORCHESTRATOR)


def test_any_role_can_leave_a_card_in_the_pool_or_for_a_person(studio):
    run = studio.start(studio.give(DEVELOPER))
    for assignee in (None, "cofounder"):
        card = studio.give(assignee, by=run)
        assert (card.lane, card.status) == ("q", "triage")


def test_a_founders_card_goes_straight_to_a_role_and_starts_no_orchestrator(studio):
    card = studio.finish(studio.give(DEVELOPER))
    assert (card.lane, card.status) == ("q", "done")
    assert Card.objects.count() == 1
    assert not Plan.objects.exists()


def test_what_a_lead_hands_out_for_a_founders_card_is_part_of_that_card(studio):
    run = studio.start(studio.give(ENGINEERING))
    assert studio.give(DEVELOPER, by=run).lane == "h"


def test_dependencies_inside_a_ticket_are_its_agents_and_those_between_tickets_are_refused(studio):
    other = studio.give(ORCHESTRATOR, triage=True)
    _, lead = studio.lead()
    build = studio.give(DEVELOPER, by=lead)
    test = studio.give(TESTER, build, by=lead)
    studio.do("link", actor=lead, parent_id=test.id, child_id=lead.card_id)
    assert parents_of(test) == {build.id}
    for child in (lead.card, build):
        assert "waits for a founder" in refused(studio, "link", actor=lead, parent_id=other.id, child_id=child.id)
    values = {"title": "Later", "assignee": DEVELOPER, "parents": [other.id]}
    assert "waits for a founder" in refused(studio, "create", actor=lead, **values)
    studio.do("link", parent_id=other.id, child_id=build.id)
    assert fresh(build).status == "todo"


def test_a_plan_that_waits_for_another_ticket_waits_for_a_founder(studio):
    other, run = studio.give(ORCHESTRATOR, triage=True), studio.ticket()
    plan = studio.plan(run, part("build", parents=[other.id]))
    assert (plan.state, plan.asks_approval) == ("waiting", False)
    assert other.id in plan.held_because
    made = studio.do("accept-plan", plan=plan.id, revision=1).data["cards"]
    assert parents_of(Card.objects.get(id=made["build"])) == {other.id}
