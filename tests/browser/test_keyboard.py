from playwright.sync_api import expect

from tests.support import axe
from tests.support.browser import go


def submit(page, key, verb, text=""):
    """Opens a verb's form by its key, types into it, and sends it."""
    page.keyboard.press(key)
    expect(page.locator("#hermes-preview")).to_contain_text(f"hermes flow {verb}")
    page.keyboard.type(text)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#sheet")).to_be_hidden()


def test_a_cards_whole_life_by_keyboard_alone(cockpit, page):
    script = """
        grep -q "Use blue" || exec cockpit flow wormhole $HERMES_KANBAN_TASK --question "Which colour?"
        echo Painted
    """
    cockpit.agent("painter", script, "--requires-review")
    go(page, cockpit.url)
    page.keyboard.type("gb")
    page.wait_for_url("**/b/main/")
    expect(page.locator("body")).to_have_attribute("data-connection", "live")

    def holds(status):
        expect(page.locator(f"[data-status={status}] [data-card]")).to_be_focused()

    submit(page, "c", "create", "Paint a fence? 1 / 2 x")
    holds("triage")
    card = page.locator("[data-card]").get_attribute("data-card")
    page.keyboard.press("p")
    expect(page.locator("#toasts")).to_contain_text("Assign it first")
    submit(page, "a", "assign", "painter")
    expect(page.locator("[data-card] .owner")).to_have_text("painter")
    submit(page, "p", "promote")
    holds("blocked")
    submit(page, "r", "collapse", "Use blue")
    holds("review")

    page.keyboard.press("Enter")
    expect(page.locator("#drawer")).to_contain_text("Painted")
    submit(page, "v", "approve")
    page.keyboard.press("Escape")
    holds("done")
    submit(page, "f", "finalize")
    task = cockpit.show(card)["task"]
    assert (task["status"], task["title"]) == ("archived", "Paint a fence? 1 / 2 x")


def test_keys_move_among_cards_on_the_board_and_the_workbench(cockpit, page):
    first, second, held = (cockpit.card(title) for title in ("First", "Second", "Held"))
    cockpit.flow("start", held)
    go(page, f"{cockpit.url}/b/main/")
    for key, card in [("j", first), ("ArrowDown", second), ("l", held), ("h", first), ("k", first)]:
        page.keyboard.press(key)
        expect(page.locator(f"[data-card={card}]")).to_be_focused()
    page.keyboard.press("?")
    expect(page.locator("#keys")).to_contain_text("Promote")
    assert axe.faults(page) == []
    page.keyboard.press("Escape")
    page.keyboard.press("2")
    expect(page).to_have_url(f"{cockpit.url}/b/main/?view=list")

    go(page, cockpit.url)
    page.keyboard.type("jj")
    expect(page.locator(f"#page [data-card={first}]")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#card-title")).to_have_text("First")


def test_the_palette_finds_cards_pages_and_actions_and_runs_a_typed_line(cockpit, page):
    card = cockpit.card("Reconcile the ledger")
    go(page, f"{cockpit.url}/b/main/")

    def choose(key, text):
        page.keyboard.press(key)
        page.keyboard.type(text)
        page.keyboard.press("Enter")

    page.keyboard.type("j.")
    expect(page.get_by_role("option", name="Claim")).to_be_visible()
    assert axe.faults(page) == []
    page.keyboard.press("Escape")
    choose(".", "start")
    expect(page.locator("#hermes-preview")).to_have_text(f"hermes flow start {card} --by founder")
    page.keyboard.press("Enter")
    expect(page.locator(f"[data-status=with_human] [data-card={card}]")).to_be_focused()

    choose("Control+k", f'hermes flow solve {card} --summary "It\'s $done"')
    expect(page.locator("#hermes-preview")).to_contain_text(f"hermes flow solve {card} --by founder --summary 'It'")
    assert axe.faults(page) == []
    assert cockpit.show(card)["task"]["status"] == "with_human"
    page.keyboard.press("Enter")
    expect(page.locator(f"[data-status=done] [data-card={card}]")).to_be_visible()

    choose("/", "reconc")
    expect(page.locator("#drawer")).to_contain_text("It's $done")
    page.keyboard.press("Escape")
    expect(page.locator("#drawer")).to_be_hidden()
    choose("/", "usage")
    expect(page).to_have_url(f"{cockpit.url}/usage/")


def test_a_pasted_line_keeps_its_line_ends(cockpit, visit):
    page = visit(cockpit, permissions=["clipboard-read", "clipboard-write"])
    go(page, f"{cockpit.url}/b/main/")
    page.evaluate("(text) => navigator.clipboard.writeText(text)", "hermes flow create Poem --body 'one\ntwo'\n")
    page.keyboard.press("/")
    page.keyboard.press("ControlOrMeta+v")
    expect(page.locator("#hermes-preview")).to_contain_text("Poem")
    page.keyboard.press("Enter")
    assert cockpit.show(page.locator("[data-card]").get_attribute("data-card"))["task"]["body"] == "one\ntwo"
