"""Each button is pressed on one card, and its preview is run by a real shell on that card's twin."""

import re
import subprocess

from playwright.sync_api import expect

from kanban.flow.command import CardCommand
from kanban.flow.registry import commands
from tests.support.browser import fill_form, go, open_form
from tests.support.cockpit import COCKPIT, eventually
from tests.support.git import Repo

LINE = """-it's "quoted" $(touch ran) `touch ran` $HOME \\ *; é 日本 🙂"""
TEXT = f"{LINE}\n\n  second line\n"

ON_ANY_BOARD = [
    ("claim", {}),
    ("start", {}),
    ("block", {"reason": TEXT}),
    ("unblock", {}),
    ("park", {}),
    ("assign", {"to": "builder"}),
    ("edit", {"title": LINE, "body": TEXT, "priority": "-2"}),
    ("comment", {"body": TEXT}),
    ("promote", {}),
    ("wormhole", {"question": TEXT, "choice": LINE}),
    ("collapse", {"note": TEXT}),
    ("schedule", {"at": "2030-03-01 09:00"}),
    ("discard", {}),
]
ON_CODE = ("reclaim", "request-changes", "approve", "reopen", "merge", "push", "finalize", "mempalace")
# These need a scene of their own, and are tried beside the feature that offers them.
WITH_THEIR_FEATURES = ("ship", "specify", "decompose", "stage")


def test_every_button_is_tried():
    buttons = {verb for verb, command in commands().items() if issubclass(command, CardCommand) and command.button}
    assert buttons == {*dict(ON_ANY_BOARD), *ON_CODE, *WITH_THEIR_FEATURES}


class Twins:
    def __init__(self, cockpit, page):
        self.cockpit, self.context, self.tabs = cockpit, page.context, {}
        self.bin = cockpit.root / "bin"
        self.bin.mkdir()
        (self.bin / "hermes").symlink_to(COCKPIT)

    def tab(self, card):
        if card not in self.tabs:
            self.tabs[card] = self.context.new_page()
            self.tabs[card].goto(f"{self.cockpit.url}/c/{card}/")
        # A tab at the back draws slowly, and each click waits for it.
        self.tabs[card].bring_to_front()
        return self.tabs[card]

    def preview(self, page, verb, fields, within=None):
        is_the_page = page.locator("form.verb [name=_page]").count()
        form = fill_form(page, verb, **fields) if is_the_page else open_form(page, verb, within, **fields)
        # Previews arrive as it is typed. This is the one for the form as it now stands.
        final = form.evaluate(
            """async (form) => {
                const reply = await fetch(form.action + "preview/", {method: "POST", body: new FormData(form)});
                const page = new DOMParser().parseFromString(await reply.text(), "text/html");
                return page.getElementById("hermes-preview").textContent;
            }"""
        )
        eventually(lambda: page.locator("#hermes-preview").text_content() == final)
        return form, final

    def paste(self, line):
        environment = self.cockpit.env | {"PATH": f"{self.bin}:{self.cockpit.env['PATH']}"}
        done = subprocess.run(["bash", "-c", line], env=environment, cwd=self.bin, capture_output=True, text=True)
        assert done.returncode == 0, (line, done.stderr)
        assert not (self.bin / "ran").exists()

    def both(self, cards, verb, fields, within="#actions"):
        for card in cards:
            before = self.effect(card)
            page = self.tab(card)
            form, line = self.preview(page, verb, fields, page.locator(within))
            if card == cards[0]:
                form.locator("[type=submit]").click()
                expect(form).to_have_count(0)
            else:
                form.get_by_role("button", name="Cancel").click()
                self.paste(line)
            assert self.effect(card) != before, verb
        assert self.effect(cards[0]) == self.effect(cards[1]), verb

    def effect(self, card):
        queries = (
            "SELECT title, body, priority FROM kanban_card WHERE id = ?",
            "SELECT author, body FROM kanban_comment WHERE card_id = ? ORDER BY id",
            "SELECT text, choices FROM kanban_question JOIN kanban_wormhole w ON w.id = wormhole_id WHERE card_id = ?",
            "SELECT kind, payload FROM kanban_event WHERE card_id = ? AND actor = 'founder' ORDER BY id",
        )
        rows = repr([self.cockpit.query(query, card) for query in queries])
        return re.sub(r"t_[0-9a-f]{8}|[0-9a-f]{40}|comment_id\W+\d+", "…", rows)


def test_a_pasted_preview_does_what_its_button_does(cockpit, page):
    cockpit.agent("builder", "true")
    cockpit.flow("pause")
    twins = Twins(cockpit, page)
    go(page, cockpit.url)
    form, line = twins.preview(page, "create", {"title": LINE, "body": TEXT})
    form.locator("[type=submit]").click()
    expect(form).to_have_count(0)
    page.close()
    twins.paste(line)
    made = cockpit.flow("list")
    assert [(card["title"], card["body"]) for card in made] == [(LINE, TEXT)] * 2

    cards, parent = [cockpit.card("Twin") for _ in range(2)], made[0]["id"]
    twins.both(cards, "link", {"parent": parent}, "#parents")
    twins.both(cards, "unlink", {}, "#parents")
    for verb, fields in ON_ANY_BOARD:
        twins.both(cards, verb, fields)
    assert cockpit.show(cards[1])["comments"][0]["body"] == TEXT


def test_so_does_one_for_running_reviewed_and_merged_work(cockpit, page):
    release, cards = cockpit.root / "release", []
    cockpit.agent("builder", f"until [ -e {release} ]; do sleep 0.05; done; echo $RANDOM >> work; echo Done.")
    for name in ("first", "second"):
        repo = Repo(cockpit.root / name)
        repo.path.mkdir()
        repo.git("init", "--initial-branch", "main")
        repo.commit({"README": "A project."})
        repo.git("clone", "--bare", ".", f"{repo}.git")
        repo.git("remote", "add", "origin", f"{repo}.git")
        repo.git("push", "--set-upstream", "origin", "main")
        cards.append(cockpit.card("Twin", "--assignee", "builder", "--workspace", f"worktree:{repo}"))
    twins = Twins(cockpit, page)
    page.close()

    def when(status, verb, **fields):
        for card in cards:
            cockpit.wait_for(card, status)
        twins.both(cards, verb, fields)

    when("running", "reclaim", reason=LINE)
    release.touch()
    when("review", "request-changes", reason=TEXT)
    when("review", "approve")
    when("done", "reopen", reason=TEXT)
    when("review", "approve")
    when("done", "merge")
    eventually(lambda: cockpit.query("SELECT state FROM kanban_landing") == [("merged",)] * 2)
    when("done", "push")
    when("done", "finalize")
    # With no dispatcher, the export stays queued and needs no MemPalace.
    while twins.tabs:
        twins.tabs.popitem()[1].close()
    cockpit.stop()
    cockpit.serve("--no-dispatch")
    when("archived", "mempalace")


def test_so_does_one_for_a_board_or_the_whole_cockpit(cockpit, page):
    twins = Twins(cockpit, page)

    def state(slug):
        return repr(
            cockpit.query("SELECT name, description, paused FROM kanban_board WHERE slug = ?", slug)
            + cockpit.query("SELECT measure, amount, period FROM kanban_budget WHERE board_id = ?", slug)
            + cockpit.query("SELECT kind, actor FROM kanban_event WHERE board_id = ? ORDER BY id", slug)
        )

    def both(path, verb, fields):
        for slug in ("pressed", "pasted"):
            before = state(slug)
            go(page, cockpit.url + path.format(slug))
            within = page.locator("main")
            form, line = twins.preview(page, verb, {name: text or slug for name, text in fields.items()}, within)
            if slug == "pressed":
                form.locator("[type=submit]").click()
                expect(form).to_have_count(0)
            else:
                twins.paste(line)
            assert state(slug) != before, verb
        assert state("pressed") == state("pasted"), verb

    both("/do/create-board/", "create-board", {"slug": "", "name": LINE})
    both("/b/{}/settings/", "set-board", {"description": LINE})
    both("/b/{}/", "pause", {})
    both("/b/{}/", "resume", {})
    both("/do/budget/", "budget", {"measure": "runs", "amount": "5", "board": ""})

    go(page, cockpit.url)
    page.locator("#account-menu summary").click()
    for verb, paused in (("pause", True), ("resume", False)):
        form, line = twins.preview(page, verb, {}, page.locator("#top"))
        form.get_by_role("button", name="Cancel").click()
        twins.paste(line)
        assert cockpit.query("SELECT paused FROM kanban_installation") == [(paused,)]
