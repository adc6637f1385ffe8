"""The loop in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import axe
from tests.support.browser import act, go, open_form
from tests.support.cockpit import eventually
from tests.teams.test_loop_runs import install_crew

pytestmark = pytest.mark.long

NEVER_SATISFIED = """\
if [ "$HERMES_PROFILE" = crew-qa ]; then
    cockpit kanban complete "$HERMES_KANBAN_TASK" --metadata '{"verdict": "FAIL", "repro": "It shows <b>Helo</b>."}'
fi
"""


def test_a_founder_gives_an_idea_sees_qa_fail_it_and_ships_it(cockpit, page):
    install_crew(cockpit, NEVER_SATISFIED)
    go(page, f"{cockpit.url}/teams/crew/")
    expect(page.locator("#topology [data-node] b")).to_have_text(["Spec", "Build", "QA", "Shipped"])
    act(page, "idea", idea="A greeting page")
    eventually(lambda: cockpit.query("SELECT id FROM kanban_wormhole"), 200)
    ((build,),) = cockpit.query("SELECT id FROM kanban_card WHERE crew_step = 'build'")
    failed = cockpit.query("SELECT id FROM kanban_card WHERE crew_step = 'qa'")[0][0]

    go(page, f"{cockpit.url}/teams/crew/")
    expect(page.locator("#unshipped .badge")).to_have_text("Out of rounds")
    assert axe.faults(page) == []
    go(page, f"{cockpit.url}/b/crew/")
    expect(page.locator(f"#card-{failed}")).to_have_class(re.compile("failed"))
    expect(page.locator(f"#card-{build}")).to_contain_text("Not shipped")
    go(page, f"{cockpit.url}/c/{failed}/")
    expect(page.locator("#verdict.danger")).to_contain_text("It shows <b>Helo</b>.")
    assert axe.faults(page) == []

    go(page, f"{cockpit.url}/c/{build}/")
    expect(page.locator("#actions [data-verb=finalize]")).to_have_count(0)
    form = open_form(page, "ship")
    expect(page.locator("#hermes-preview")).to_have_text(f"hermes flow ship {build} --by founder")
    form.locator("[type=submit]").click()
    expect(page.locator("#shipping.success")).to_contain_text("Shipped")
    go(page, f"{cockpit.url}/teams/crew/")
    expect(page.locator("#shipped .row-title")).to_have_text("Build: A greeting page")
