from playwright.sync_api import expect

from tests.browser.test_drag import confirm, drop, lift
from tests.support import axe
from tests.support.browser import act, go, open_form


def test_a_routine_is_added_edited_and_run_from_the_page(cockpit, page):
    go(page, f"{cockpit.url}/b/main/")
    page.click("#board-menu summary")
    for width in (390, 800, 1440):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not axe.faults(page)
    page.get_by_role("link", name="Automation").click()
    act(page, "add-routine", routine="digest", schedule="0 9 1 1 *", title="Write the digest")
    row = page.locator("#routine-digest")
    form = open_form(page, "edit-routine", row, schedule="30 7 2 1 *")
    confirm(page, "hermes flow edit-routine digest --by founder --board main --schedule '30 7 2 1 *'")
    expect(form).to_have_count(0)
    expect(row).to_contain_text("07:30")
    act(page, "run-routine", row)
    expect(row).to_contain_text("Last turn just now: acted")
    assert [card["title"] for card in cockpit.flow("list")] == ["Write the digest"]
    act(page, "add-connector", connector="desk")
    page.click("#secret-desk summary")
    assert not axe.faults(page)


def test_a_card_is_dragged_through_a_boards_own_stages(cockpit, page):
    cockpit.agent("builder", "echo Done.")
    card = cockpit.card("Work", "--assignee", "builder", "--triage")
    cockpit.flow("set-stages", "--stage", "Some day", "--stage", "Go=promote")
    go(page, f"{cockpit.url}/b/main/automation/")
    open_form(page, "set-stages", stage="Finished=done").locator("[type=submit]").click()
    expect(page.locator("#stages li")).to_have_count(3)

    go(page, f"{cockpit.url}/b/main/")
    assert len(lift(page, card)) == 3  # The first two stages, and the archive.
    drop(page, '[data-stage="Some day"]')
    confirm(page, f"hermes flow stage {card} --to 'Some day' --by founder")
    expect(page.locator(f'[data-stage="Some day"] [data-card={card}]')).to_be_visible()
    cockpit.card("Unsorted")
    expect(page.locator("#column-triage")).to_be_visible()
    lift(page, card)
    drop(page, "#column-triage")
    confirm(page, f"hermes flow stage {card} --to triage --by founder")
    expect(page.locator(f"#column-triage [data-card={card}]")).to_be_visible()
    lift(page, card)
    drop(page, "[data-stage=Go]")
    confirm(page, f"hermes flow stage {card} --to Go --by founder")
    expect(page.locator(f"[data-stage=Finished] [data-card={card}]")).to_be_visible()
