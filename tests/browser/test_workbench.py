from playwright.sync_api import expect

from tests.support.browser import act, go
from tests.support.cockpit import eventually

PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}


def test_on_a_phone_a_founder_answers_approves_and_finalizes_with_one_thumb(cockpit, visit):
    asked = cockpit.root / "asked"
    ask = 'cockpit flow wormhole $HERMES_KANBAN_TASK --question "Which colour?" --choice Red --choice Blue'
    review = 'cockpit flow block $HERMES_KANBAN_TASK --reason "review-required: Painted it."'
    cockpit.agent("builder", f"if [ -e {asked} ]; then {review}; else touch {asked}; {ask}; fi")
    card = cockpit.card("Paint the door " + "扉" * 80, "--assignee", "builder")
    page = visit(cockpit, **PHONE)
    go(page, cockpit.url)

    def tap(button):
        expect(button).to_be_visible()
        assert button.bounding_box()["height"] >= 44
        button.tap()

    def confirm():
        submit = page.locator("form.verb [type=submit]")
        expect(submit).to_be_in_viewport()
        assert submit.bounding_box()["y"] > 640 and page.evaluate("document.documentElement.scrollWidth") == 390
        tap(submit)
        expect(submit).to_have_count(0)

    tap(page.get_by_role("button", name="Blue"))
    confirm()
    tap(page.locator("[data-bucket=reviews] [data-verb=approve]"))
    confirm()
    page.locator("[data-bucket=finalize] a[data-drawer]").tap()
    finalize = page.locator("#actions [data-verb=finalize]")
    expect(finalize).to_be_in_viewport()
    assert finalize.bounding_box()["y"] > 640
    tap(finalize)
    confirm()
    assert cockpit.show(card)["task"]["status"] == "archived"
    assert cockpit.query("SELECT note FROM kanban_wormhole") == [("Blue",)]


def test_news_stays_through_live_updates_and_the_focus_moves_on_to_the_next_item(cockpit, page):
    cockpit.agent("builder", "echo Done.")
    go(page, cockpit.url)
    eventually(lambda: cockpit.query("SELECT 1 FROM kanban_visit"))
    first = cockpit.card("First", "--assignee", "builder")
    expect(page.locator("#news")).to_contain_text("1 finished")
    second = cockpit.card("Second", "--assignee", "builder")
    expect(page.locator("#news")).to_contain_text("2 finished")
    go(page, cockpit.url)
    act(page, "finalize", page.locator(f"[data-card={first}]"))
    expect(page.locator(f"[data-card={second}]")).to_be_focused()
    expect(page.locator("#news")).to_contain_text("2 finished")
    page.get_by_role("button", name="Mark as seen").click()
    expect(page.locator("#news")).to_contain_text("Nothing new")


def test_the_demo_button_starts_a_board_that_runs(installation, visit):
    page = visit(installation.serve())
    act(page, "demo")
    expect(page).to_have_url(f"{installation.url}/b/demo/")
    expect(page.locator("[data-status=running] [data-card]").first).to_be_visible()
