"""The chat in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.chat.drip import PAUSE, Drip
from tests.support import axe
from tests.support.browser import fill_form, go
from tests.support.cockpit import eventually
from tests.support.hermes import ChatModel, call, connect_hermes

pytestmark = pytest.mark.long


def send(page, text):
    page.fill("#chat-text", text)
    page.press("#chat-text", "Enter")
    expect(page.locator(".chat-said").last).to_contain_text(text[:40])
    expect(page.locator("#chat-text")).to_have_value("")


def submit(page, verb, preview="", **fields):
    form = fill_form(page, verb, **fields)
    expect(page.locator("#hermes-preview")).to_contain_text(preview)
    form.locator("[type=submit]").click()
    expect(form).to_have_count(0)


def test_hermes_shapes_a_ticket_and_then_steers_its_work(cockpit, page):
    billing = cockpit.card("Store invoices in the billing database")
    similar = cockpit.card("Email an invoice when a customer pays")
    told = cockpit.root / "told.txt"
    cockpit.agent("orchestrator", f"cat >> {told}; sleep 600")
    cockpit.flow("set-board", "main", "--orchestrator", "orchestrator")
    answer = f"I drafted it. It has to wait for {billing}, {PAUSE}and {similar} makes the **same PDF**."
    ticket = {
        "title": "Let customers download their invoices",
        "wanted": "A signed-in customer can download any past invoice as a PDF.",
        "body": "Add a **Download** link to each row of the billing page.\n\n- One PDF an invoice\n- Only their own",
        "related": [similar],
        "parents": [billing],
    }
    with ChatModel([call("kanban_propose_ticket", **ticket), answer]) as model, Drip(model, answer) as drip:
        connect_hermes(cockpit, model, "intake")
        go(page, f"{cockpit.url}/b/main/")
        page.click("#board-chat")
        page.select_option("#chat-form [name=agent]", "intake")
        page.fill("#chat-text", "Invoices")
        expect(page.locator("#chat-preview")).to_have_text(
            "hermes flow chat Invoices --by founder --board main --agent intake"
        )
        assert axe.faults(page) == []
        send(page, "Customers should be able to download their invoices. " + "It matters. " * 10)

        reply = page.locator(".chat-reply .prose").last
        expect(reply).to_have_text(f"I drafted it. It has to wait for {billing},")
        expect(page.locator("#chat-draft")).to_contain_text("Store invoices in the billing database")
        assert axe.faults(page) == []
        drip.go_on.set()
        expect(page.locator("#chat-thread")).to_have_attribute("data-state", "idle")
        expect(reply.locator("strong")).to_have_text("same PDF")
        expect(page.locator(".chat-reply .chat-cards li")).to_have_count(2)
        assert len(model.requests) == 2 and "Email an invoice when" in model.requests[0].text
        assert "Kanban task execution protocol" not in str(model.requests[0].messages)
        assert len(cockpit.flow("list")) == 2

        page.click("#chat-draft [data-verb=edit-draft]")
        submit(page, "edit-draft", "--revision 1 --by founder --priority 5", priority="5")
        expect(page.locator("#draft-priority")).to_contain_text("5")
        page.click("#chat-confirm")
        form = fill_form(page, "confirm-ticket")
        assert not form.evaluate("(form) => new FormData(form).has('start')")
        page.keyboard.press("Escape")
        page.click("#chat-start")
        submit(page, "confirm-ticket", "--revision 2 --by founder --start")
        card = page.locator("#chat-ticket").get_attribute("data-ticket")
        assert (cockpit.show(card)["task"]["status"], cockpit.show(card)["parents"]) == ("todo", [billing])

        cockpit.flow("start", billing)
        cockpit.flow("solve", billing)
        expect(page.locator("#chat-ticket summary")).to_contain_text("Running")
        eventually(lambda: told.exists() and ticket["wanted"] in told.read_text())
        change = {"wanted": "A customer can download any invoice as PDF or CSV.", "steer": "Add a CSV export."}
        model.script = [call("kanban_propose_ticket", **change), "Confirm the change, and I will pass it on."]
        send(page, "They need CSV too. " + "Really. " * 1500)
        expect(reply).to_have_text("Confirm the change, and I will pass it on.")
        expect(page.locator("#chat-thread")).to_have_attribute("data-state", "idle")
        heard = model.requests[-1].text
        assert f"{card} is running" in heard and heard.count("Really.") == 1500 and "CSV" not in told.read_text()
        assert axe.faults(page) == []

        page.click("#chat-confirm")
        submit(page, "confirm-ticket")
        eventually(lambda: all(text in told.read_text() for text in change.values()))


def test_a_ticket_gets_a_chat_whose_turns_wait_fail_and_stop_in_view(cockpit, page):
    mended = cockpit.root / "mended"
    cockpit.agent("intake", f"[ -e {mended} ] || {{ echo 'No <b>model</b>.' >&2; exit 3; }}; echo Looking.; sleep 600")
    card = cockpit.card("Logo")
    cockpit.flow("pause", "--board", "main")
    go(page, f"{cockpit.url}/c/{card}/")
    page.click("#card-chat")
    send(page, "Where does this stand?")
    expect(page.locator("#chat-busy")).to_contain_text("Board main is paused.")

    page.fill("#chat-text", "Half a thought")
    cockpit.flow("resume", "--board", "main")
    expect(page.locator("#chat-failure")).to_contain_text("exited with status 3. No <b>model</b>.")
    assert axe.faults(page) == []
    mended.touch()
    page.click("[data-verb=retry-reply]")
    submit(page, "retry-reply")
    expect(page.locator(".chat-reply .prose").last).to_have_text("Looking.")
    page.click("[data-verb=stop-reply]")
    submit(page, "stop-reply")
    expect(page.locator("#chat-failure")).to_contain_text("Stopped by founder.")

    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    expect(page.locator("#chat-text")).to_have_value("Half a thought")
    expect(page.locator("#chat-send")).to_be_in_viewport()
    assert axe.faults(page) == []


def test_a_message_whose_answer_was_lost_is_kept_and_stored_once(cockpit, visit):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    cockpit.agent("intake", "echo Hello.")
    page = visit(cockpit, allowed=["ERR_FAILED"])
    go(page, f"{cockpit.url}/b/main/chat/")
    page.route("**/chat/send/", lose_the_answer, times=1)
    page.fill("#chat-text", "Only once.")
    page.click("#chat-send")
    expect(page.locator("#chat-refusal")).to_contain_text("Your message is kept")

    page.reload()
    expect(page.locator("#chat-text")).to_have_value("Only once.")
    page.click("#chat-send")
    expect(page).to_have_url(re.compile(r"/chat/c_\w+/$"))
    assert cockpit.query("SELECT text FROM kanban_message WHERE kind = 'said'") == [("Only once.",)]
