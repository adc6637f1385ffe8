import pytest

from kanban.errors import RefusalError
from profiles.models import Profile
from tests.organization.studio import (
    COPYWRITER,
    DEPLOYER,
    DEVELOPER,
    MARKETING,
    ORCHESTRATOR,
    TESTER,
    part,
)
from tests.organization.test_tickets import made, told
from tests.support.board import fresh


def failed_test(studio, *, lead_waits):
    ticket, lead = studio.lead()
    test = studio.give(TESTER, by=lead)
    release = studio.give(DEPLOYER, test, by=lead)
    studio.wait(lead) if lead_waits else studio.complete(lead)
    studio.finish(test, verdict="FAIL")
    assert fresh(release).cancelled
    return ticket, lead.card, test


def test_a_fail_stops_what_waited_for_it_and_returns_to_a_lead_that_had_completed(studio):
    ticket, lead, test = failed_test(studio, lead_waits=False)
    gathering = studio.start(lead)
    assert not gathering.engine
    lead = studio.complete(gathering)
    assert (lead.status, lead.resume, lead.rounds) == ("ready", "work", 1)
    assert f"{TESTER} reported FAIL on {test.id}" in lead.feedback

    again = studio.start(lead)
    retest = studio.give(TESTER, by=again)
    studio.wait(again)
    studio.finish(retest)
    studio.finish(lead)
    ticket = studio.finish(ticket)
    assert (ticket.status, ticket.open_wormhole) == ("done", None)


def test_a_fail_that_every_layer_lets_stand_is_put_to_the_founder_until_it_is_mended(studio, client):
    ticket, lead, test = failed_test(studio, lead_waits=True)
    assert f"reported FAIL on {test.id}" in told(lead)
    studio.finish(lead)
    assert f"reported FAIL on {test.id}" in told(ticket)
    ticket = studio.finish(ticket)
    assert ticket.status == "review"
    assert f"reported FAIL on {test.id}" in ticket.open_wormhole.questions.get().text
    assert studio.do("runtime", ticket).data["failed_tests"] == [test.id]
    client.force_login(Profile.objects.get(name="owner").user)
    assert f'/c/{test.id}/">{TESTER} reported FAIL' in client.get(f"/c/{ticket.id}/diff/").text

    studio.do("request-changes", ticket, reason="Mend it")
    follow_up = ticket.follow_ups.get()
    lead = studio.start(made(studio.plan(studio.start(follow_up), part("mend")))[0])
    retest = studio.give(TESTER, by=lead)
    studio.wait(lead)
    for card in (retest, lead.card, follow_up):
        studio.finish(card)
    assert (fresh(ticket).status, ticket.open_wormhole) == ("review", None)
    assert "(founder) answered" not in told(ticket)


def test_a_fail_also_stops_what_waited_for_it_in_another_domain(studio):
    _, lead = studio.lead()
    test = studio.give(TESTER, by=lead)
    marketing = studio.start(studio.give(MARKETING, by=lead))
    news = studio.give(COPYWRITER, test, by=marketing)
    for run in (marketing, lead):
        studio.wait(run)
    studio.finish(test, verdict="FAIL")
    assert [fresh(card).cancelled for card in (news, marketing.card, lead.card)] == [True, False, False]
    assert fresh(marketing.card).status == "ready"


def test_a_release_cannot_follow_a_test_that_failed_while_its_lead_was_still_handing_out(studio):
    _, lead = studio.lead()
    test = studio.finish(studio.give(TESTER, by=lead), verdict="FAIL")
    with pytest.raises(RefusalError, match="has just reported FAIL"):
        studio.give(DEPLOYER, test, by=lead)
    studio.wait(lead)
    assert studio.give(DEVELOPER, test, by=studio.start(lead.card)).status == "ready"


def test_a_fail_is_dropped_with_its_lead_when_none_of_the_work_was_merged(studio):
    ticket, lead, _ = failed_test(studio, lead_waits=True)
    studio.do("discard", lead)
    assert studio.do("runtime", ticket).data["failed_tests"] == []


def test_a_ticket_made_of_a_card_that_a_role_left_in_the_pool_keeps_its_work_and_its_fail_to_itself(studio):
    ticket, lead = studio.lead()
    other = studio.give(None, by=lead)
    studio.do("assign", other, to=ORCHESTRATOR)
    studio.do("promote", other)
    (test,) = made(studio.plan(studio.start(other), part("look", MARKETING)))
    studio.finish(test, verdict="FAIL")
    for card, work, failed in ((ticket, lead.card, []), (other, test, [test.id])):
        facts = studio.do("runtime", card).data
        assert ([each["task_id"] for each in facts["work"]], facts["failed_tests"]) == ([work.id], failed)


def test_a_pass_beside_a_fail_does_not_clear_it(studio):
    ticket, lead = studio.lead()
    first, second = studio.give(TESTER, by=lead), studio.give(TESTER, by=lead)
    studio.wait(lead)
    studio.finish(first, verdict="FAIL")
    studio.finish(second)
    assert studio.do("runtime", ticket).data["failed_tests"] == [first.id]
