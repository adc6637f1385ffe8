"""Reviewing in Chromium, with a real server, repository and agent process."""

import shlex

import pytest
from playwright.sync_api import expect

from tests.support.browser import act, go, open_form
from tests.support.cockpit import eventually
from tests.support.git import make_repository

PRICES = '"""Prices."""\n\n\ndef total(items):\n    return sum(items)\n'
# It takes the rate that a comment asks for, so the rework shows that the comment reached it.
BUILDER = """
    rate=$(grep -o 'The rate is [0-9.]*[0-9]' | tail -1 | cut -d' ' -f4)
    sed -i.bak "s/return sum.*/return sum(items) * ${rate:-1.5}/" prices.py && rm prices.py.bak
    echo "Tax is included." > NOTES.md
    echo "Added tax."
"""


@pytest.fixture
def repo(cockpit):
    repo = make_repository(cockpit.root / "shop", {"prices.py": PRICES})
    flags = ["--repository", repo, "--base-branch", "main", "--workspace", "worktree", "--verify", "grep sum *.py"]
    cockpit.flow("set-board", "main", *flags)
    return repo


def reviewing(cockpit, page, script=BUILDER):
    cockpit.agent("builder", script)
    card = cockpit.card("Add tax", "--assignee", "builder")
    cockpit.wait_for(card, "review")
    go(page, f"{cockpit.url}/c/{card}/diff/")
    return card


def preview(page):
    return page.locator("#hermes-preview")


def test_a_founder_comments_on_a_line_requests_changes_sees_the_rework_approves_and_merges(cockpit, repo, page):
    card = reviewing(cockpit, page)
    first = repo.head(repo.lanes()[0])
    expect(page.locator("#files bdi")).to_have_text(["NOTES.md", "prices.py"])
    page.get_by_label("Comment on added line 5").click()
    page.keyboard.type("The rate is 1.2, isn't it? <b>$(x)</b>")

    cockpit.flow("edit", card, "--title", "Add the tax")
    expect(page).to_have_title("(1) Changes: Add the tax · Hermes Cockpit")
    expect(page.locator(".comment textarea")).to_be_focused()
    page.reload()
    expect(page.locator(".line.added + .comment textarea")).to_have_value("The rate is 1.2, isn't it? <b>$(x)</b>")

    form = open_form(page, "request-changes")
    reason = "prices.py:5\n> return sum(items) * 1.5\n\nThe rate is 1.2, isn't it? <b>$(x)</b>"
    expect(preview(page)).to_contain_text("prices.py:5")
    words = ["request-changes", card, "--reason", reason, "--by", "founder", "--commit", first[:12]]
    assert shlex.split(preview(page).text_content()) == ["hermes", "flow", *words]
    form.locator("[type=submit]").click()
    expect(page.locator(".comment")).to_have_count(0)

    expect(page.locator("#stale")).to_be_visible()
    expect(page.locator("#review-state")).to_contain_text("Review")
    expect(page.locator('[data-verb="approve"]')).to_be_hidden()
    page.get_by_role("link", name="Show it").click()
    expect(page.locator("#files bdi")).to_have_text(["prices.py"])
    expect(page.locator(".line.removed code")).to_have_text("return sum(items) * 1.5")
    expect(page.locator(".line.added code")).to_have_text("return sum(items) * 1.2")
    act(page, "approve")
    expect(page.locator('[data-verb="merge"]')).to_be_visible()
    assert repo.read("prices.py") == PRICES

    page.get_by_role("link", name=card).click()
    act(page, "merge")
    eventually(lambda: "* 1.2" in repo.git("show", "main:prices.py"))
    go(page, f"{cockpit.url}/c/{card}/diff/")
    expect(page.locator("#review-state")).to_contain_text("Merged")
    expect(page.locator("#files bdi")).to_have_text(["NOTES.md", "prices.py"])
    assert "* 1.2" in repo.read("prices.py")


def test_comments_by_keyboard_and_an_approval_that_is_bound_to_the_commit_shown(cockpit, repo, page):
    card = reviewing(cockpit, page)
    page.locator("#file-0 summary").focus()
    for key in ("Tab", *["ArrowDown"] * 4, "Enter"):
        page.keyboard.press(key)
    page.keyboard.type("Keep just this.")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Comment on removed line 5")).to_be_focused()
    expect(page.locator("#drafts li code")).to_have_text("prices.py:5 (a removed line)")

    form = open_form(page, "approve")
    expect(form).to_contain_text("An approval does not send your comment")
    cockpit.flow("request-changes", card, "--reason", "The rate is 1.1")
    expect(page.locator("#stale")).to_be_visible()
    cockpit.wait_for(card, "review")
    for refusal in ("changed after this preview was drawn", "Review that commit"):
        form.locator("[type=submit]").click()
        expect(form.locator(".refusal")).to_contain_text(refusal)
    assert cockpit.show(card)["task"]["status"] == "review"

    page.reload()
    expect(page.locator("#drafts li code")).to_contain_text("as of")
    page.locator("#drafts").get_by_role("button", name="Delete").click()
    expect(page.locator("#drafts")).to_be_hidden()
    expect(page.locator(".comment")).to_have_count(0)


def test_a_diff_of_20000_lines_loads_file_by_file_and_a_long_file_in_pages(cockpit, repo, page):
    script = """
        for n in $(seq 10 49); do seq 400 | sed "s/.*/value_$n = &/" > part$n.py; done
        seq 4000 > whole.txt; printf 'a\\0b' > logo.png; git mv prices.py '<img src=x> "prices".py'; echo Done.
    """
    reviewing(cockpit, page, script)
    expect(page.locator(".review-side h2").first).to_have_text("43 files +20,000 −0")
    expect(page.locator("#file-0 summary code")).to_have_text('prices.py → <img src=x> "prices".py')
    expect(page.locator("#file-1")).to_contain_text("Binary file, not shown.")
    assert page.locator(".line").count() <= 1200

    page.locator("#files").get_by_text("whole.txt").click()
    lines = page.locator('[data-path="whole.txt"] .line')
    expect(lines).to_have_count(500)
    page.get_by_role("button", name="Show more of this file").click()
    expect(lines).to_have_count(1000)
    page.locator('[data-path="whole.txt"]').get_by_label("Comment on added line 777").click()
    page.keyboard.type("Why?")
    open_form(page, "request-changes")
    expect(preview(page)).to_contain_text("whole.txt:777")
    assert page.locator(".line").count() <= 3000
