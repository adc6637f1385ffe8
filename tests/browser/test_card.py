import subprocess

from playwright.sync_api import expect

from tests.support import axe
from tests.support.browser import go, open_form
from tests.support.cockpit import COCKPIT, eventually

GIVE_FILE = """([type, name, size]) => {
    const files = new DataTransfer();
    files.items.add(new File(["x".repeat(size)], name));
    const options = {bubbles: true, cancelable: true, clipboardData: files, dataTransfer: files};
    document.activeElement.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, options));
}"""


def test_inline_edits_are_previewed_and_no_half_typed_form_is_lost(cockpit, page):
    card = cockpit.card("Before")
    go(page, f"{cockpit.url}/c/{card}/")
    preview = page.locator("#hermes-preview")
    open_form(page, "comment", body="Half a thought")
    page.get_by_role("button", name="Edit the title").click()
    expect(page.locator("[name=title]")).to_be_focused()
    page.keyboard.type(" and after")
    expect(preview).to_have_text(f"hermes flow edit {card} --by founder --title 'Before and after'")
    assert axe.faults(page) == []
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Before and after")
    expect(page.get_by_role("button", name="Edit the title")).to_be_focused()

    page.reload()
    expect(page.locator("#composer [data-has-draft]")).to_be_visible()
    form = open_form(page, "comment")
    expect(preview).to_have_text(f"hermes flow comment {card} 'Half a thought' --by founder")
    page.keyboard.press("Escape")
    expect(form).to_have_count(0)
    open_form(page, "comment").locator("[type=submit]").click()
    expect(page.locator("#comment-list")).to_contain_text("Half a thought")
    expect(open_form(page, "comment").locator("textarea")).to_have_value("")

    open_form(page, "wormhole", question="Never mind").get_by_role("button", name="Cancel").click()
    expect(open_form(page, "wormhole").locator("textarea")).to_have_value("")


def test_a_dependency_is_found_by_its_title(cockpit, page):
    card, parent = cockpit.card("Launch"), cockpit.card("Write the pricing page")
    cockpit.card("Something else")
    go(page, f"{cockpit.url}/c/{card}/")
    form = open_form(page, "link", page.locator("#parents"))
    expect(form.get_by_role("option")).to_have_count(2)
    page.keyboard.type("pric")
    expect(form.get_by_role("option", selected=True)).to_contain_text("Write the pricing page")
    expect(form.get_by_role("option")).to_have_count(1)
    assert axe.faults(page) == []
    page.keyboard.press("Enter")
    expect(page.locator("#hermes-preview")).to_have_text(f"hermes flow link {parent} {card} --by founder")
    page.keyboard.press("Enter")
    expect(page.locator("#parents")).to_contain_text("Write the pricing page")

    form = open_form(page, "link", page.locator("#children"))
    form.get_by_role("option", name="Something else").click()
    form.locator("[type=submit]").click()
    expect(page.locator("#children")).to_contain_text("Something else")


def test_files_are_pasted_or_dropped_and_copy_gives_a_line_that_does_the_same(cockpit, visit, tmp_path):
    card = cockpit.card("With files")
    page = visit(cockpit, permissions=["clipboard-read", "clipboard-write"])
    go(page, f"{cockpit.url}/c/{card}/")
    open_form(page, "comment", body="See the picture")
    page.evaluate(GIVE_FILE, ["paste", "it's 図.txt", 5])
    sheet = page.locator("#sheet")
    expect(sheet.locator("#hermes-preview")).to_contain_text("図.txt")
    sheet.get_by_role("button", name="Copy").click()
    expect(sheet.get_by_role("button", name="Copied")).to_be_visible()
    line = page.evaluate("navigator.clipboard.readText()")
    assert axe.faults(page) == []
    sheet.locator("[type=submit]").click()
    expect(page.locator("#attachments")).to_contain_text("it's 図.txt")
    expect(page.locator("#comment-sheet textarea")).to_have_value("See the picture")

    (tmp_path / "it's 図.txt").write_text("xxxxx")
    environment = cockpit.env | {"PATH": f"{COCKPIT.rpartition('/')[0]}:{cockpit.env['PATH']}"}
    subprocess.run(["bash", "-c", line], env=environment, cwd=tmp_path, check=True, capture_output=True)
    assert (
        cockpit.query("SELECT filename, size, uploaded_by FROM kanban_attachment")
        == [("it's 図.txt", 5, "founder")] * 2
    )

    page.evaluate(GIVE_FILE, ["drop", "huge.bin", 25 * 2**20 + 1])
    expect(sheet.locator(".refusal")).to_contain_text("huge.bin is over the limit of 25 MiB")
    expect(sheet.locator("[type=submit]")).to_be_disabled()
    sheet.locator("[type=file]").set_input_files({"name": "big.bin", "mimeType": "", "buffer": bytes(3 * 2**20)})
    sheet.locator("[type=submit]").click()
    eventually(lambda: cockpit.query("SELECT size FROM kanban_attachment WHERE filename = 'big.bin'") == [(3 * 2**20,)])
