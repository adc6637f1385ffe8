"""From a card in triage, or a template, to an accepted plan."""

import json
import shlex

from playwright.sync_api import expect

from tests.plans.support import PARTS
from tests.support.browser import act, go, open_form


def test_a_card_is_decomposed_and_its_plan_edited_and_accepted(cockpit, page):
    cockpit.agent("planner", f"grep -q 'This is a planning run' && echo '{json.dumps(PARTS)}' || echo Joined.")
    for name in ("builder", "writer"):
        cockpit.agent(name, "echo Done.")
    cockpit.flow("set-board", "main", "--orchestrator", "planner")
    card = cockpit.card("Open the shop")

    go(page, f"{cockpit.url}/c/{card}/")
    act(page, "specify")
    expect(page.locator("#plan-notice")).to_contain_text("A specification is a new body")
    act(page, "decompose", note="Keep it small.")
    expect(page.locator("#plan-notice")).to_contain_text("A plan is ready")
    go(page, cockpit.url)
    page.locator("#waiting-plans").get_by_text("See the plan").click()
    expect(page.locator("[data-node]")).to_have_count(4)
    expect(page.locator("[data-link]")).to_have_count(3)

    form = open_form(page, "edit-plan-card", page.locator("#planned-api"), parent="notes")
    form.locator("[type=submit]").click()
    expect(form.get_by_role("alert")).to_contain_text("dependency cycle")
    form.get_by_role("button", name="Cancel").click()
    act(page, "edit-plan-card", page.locator("#planned-api"), title="Build two APIs")
    expect(page.locator('[data-node="api"]')).to_contain_text("Build two APIs")
    act(page, "remove-plan-card", page.locator("#planned-page"))
    expect(page.locator("#revision")).to_have_text("Revision 3")
    act(page, "edit-plan-original", title="Open the hat shop")
    expect(page.locator("#revision")).to_have_text("Revision 4")

    act(page, "accept-plan")
    expect(page.locator("#standing")).to_contain_text("accepted by founder")
    cockpit.wait_for(card, "done")
    assert {each["title"] for each in cockpit.flow("list")} == {
        "Open the hat shop",
        "Build two APIs",
        "Write the notes",
    }


def test_a_template_becomes_a_plan_whose_pasted_preview_accepts_it(cockpit, page):
    cockpit.flow("pause")
    cockpit.run("profile", "starter", "--engine", "command", "--command", "true")
    go(page, f"{cockpit.url}/plans/")
    act(page, "propose-template", page.locator("#template-runbook"), goal="Export rows")
    page.locator("#open-plans").get_by_text("Export rows").click()
    expect(page.locator("[data-node]")).to_have_count(4)

    form = open_form(page, "edit-plan")
    text = form.locator("[name=document]")
    text.fill(text.input_value() + "  - {key: ship, title: Ship it, assignee: ops, parents: [review]}\n")
    form.locator("[type=submit]").click()
    expect(page.locator("[data-node]")).to_have_count(5)

    open_form(page, "accept-plan")
    cockpit.run(*shlex.split(page.locator("#hermes-preview").text_content())[1:])
    expect(page.locator("#standing")).to_contain_text("accepted")
    assert [each["status"] for each in cockpit.flow("list")] == ["ready", "todo", "todo", "todo", "todo"]
