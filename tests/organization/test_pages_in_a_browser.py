import pytest
from playwright.sync_api import expect

from tests.organization.support import load
from tests.support import axe
from tests.support.browser import act, go, open_form


@pytest.mark.long
def test_a_founder_mends_a_card_reorders_a_queue_and_asks_for_better_contracts(cockpit, page):
    cockpit.flow("pause", "--board", "main")
    load(cockpit, command="true")
    first = cockpit.card("Release 1", "--assignee", "engineering-deployer", "--input", '{"commit": "a"}')
    go(page, f"{cockpit.url}/b/main/organization/")
    form = open_form(page, "create", page.locator("#role-engineering-deployer"), title="Release 2", input="{}")
    form.locator("[type=submit]").click()
    expect(form).to_contain_text("commit is missing")
    form.locator("[name=input]").fill('{"commit": "b"}')
    form.locator("[type=submit]").click()
    queue = page.locator("#queue-engineering-deployer li")
    expect(queue).to_have_count(2)
    act(page, "reorder", queue.last)
    expect(queue.last).to_contain_text(first)

    for path in ("", "mismatches/"):
        go(page, f"{cockpit.url}/b/main/organization/{path}")
        for width in (390, 1440):
            page.set_viewport_size({"width": width, "height": 900})
            assert not axe.faults(page)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    act(page, "propose-contracts")
    assert cockpit.query("SELECT assignee_id FROM kanban_card WHERE needs_review") == [("studio-orchestrator",)]
