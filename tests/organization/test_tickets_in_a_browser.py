import pytest
from playwright.sync_api import expect

from tests.organization.studio import ENGINEERING, ORCHESTRATOR
from tests.organization.support import load
from tests.support import axe
from tests.support.browser import act, go, open_form

# The orchestrator sees no need for approval, and the lead works until it is stopped.
AGENT = """
[ "$HERMES_PROFILE" = engineering-lead ] && exec sleep 600
plan='[{"title": "Build <b>it</b>", "assignee": "engineering-lead", "input": {"goal": "Greet"}}]'
cockpit flow propose-plan --document "$plan" --approval not-needed --why "One line of text changes."
"""


@pytest.mark.long
def test_a_founder_requires_approval_steers_and_stops_a_ticket_from_its_runtime_panel(cockpit, visit):
    (cockpit.root / "agent.sh").write_text(AGENT)
    load(cockpit, command=f"bash {cockpit.root}/agent.sh")
    ticket = cockpit.card("Greet customers", "--assignee", ORCHESTRATOR, "--wanted", "A greeting", "--require-approval")
    page = visit(cockpit)
    go(page, f"{cockpit.url}/c/{ticket}/")
    panel = page.locator("#runtime")
    expect(panel.locator("#runtime-plan")).to_contain_text("Waiting")
    expect(panel.locator("#decision")).to_contain_text("saw no need for approval: One line of text changes.")
    expect(panel.locator("#held")).to_contain_text("A founder requires approval")
    assert axe.faults(page) == []

    form = open_form(page, "steer", panel, change="Leave the prices out.")
    expect(page.locator("#hermes-preview")).to_contain_text(f"flow steer {ticket} --change 'Leave the prices out.'")
    first = cockpit.flow("runtime", ticket)["plan"]["id"]
    form.locator("[type=submit]").click()
    expect(panel.locator("#runtime-plan")).not_to_contain_text(first)
    act(page, "require-approval", panel)
    expect(panel.locator("#runtime-approval")).to_contain_text("The orchestrator decides.")
    cockpit.flow("accept-plan", cockpit.flow("runtime", ticket)["plan"]["id"], "--revision", "1")
    expect(panel.locator("#runtime-leases")).to_contain_text(ENGINEERING)
    expect(panel.locator("#runtime-work")).to_contain_text("Build <b>it</b>")

    act(page, "block", panel, reason="Not this week")
    expect(panel.locator("#runtime-stop")).to_have_text("Not this week")
    expect(panel.locator("#runtime-leases")).to_have_text("None held")
    assert "Stop reason    Not this week" in cockpit.run("flow", "runtime", ticket).stdout

    go(page, f"{cockpit.url}/b/main/organization/")
    act(page, "require-approval")
    expect(page.locator("#plan-approval")).to_contain_text("Every plan on this board waits")
    cockpit.flow("require-approval", "--board", "main", "--off")
    expect(page.locator("#plan-approval")).to_contain_text("The orchestrator decides")
