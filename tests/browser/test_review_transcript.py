import shutil

from playwright.sync_api import expect

from tests.support.browser import go
from tests.support.cockpit import eventually

WAIT = 'step() { until [ -e "$HOME/$1" ]; do sleep 0.05; done; }\n'


def watch(cockpit, page, script, *flags):
    cockpit.agent("builder", WAIT + script)
    card = cockpit.card("Talk", "--assignee", "builder", *flags)
    url = f"{cockpit.url}/c/{card}/runs/{cockpit.wait_for(card, 'running')['runs'][0]['id']}/"
    go(page, url)
    return card, url


def test_output_appears_while_the_run_is_live_and_stays_text(cockpit, page):
    script = r"""printf '\033[31m<script>one</script>\033[0m\n'; step two; echo two; echo careful >&2; step end"""
    card, url = watch(cockpit, page, script, "--verify", "echo checked")
    expect(page.locator(".item")).to_have_text(["<script>one</script>"])
    expect(page.locator("#run-outcome")).to_have_text("Live")
    (cockpit.user_home / "two").touch()
    expect(page.locator(".item")).to_have_text(["<script>one</script>", "two"])
    (cockpit.user_home / "end").touch()
    expect(page.locator("#run-outcome")).to_have_text("Completed")

    raw = page.request.get(url + page.locator("#raw-log").get_attribute("href"))
    assert raw.text() == "\x1b[31m<script>one</script>\x1b[0m\ntwo\n"
    assert (raw.headers["content-type"], raw.headers["x-content-type-options"]) == (
        "text/plain; charset=utf-8",
        "nosniff",
    )
    for tab, text in (("Agent's stderr", "careful"), ("Verify", "checked")):
        page.get_by_role("link", name=tab).click()
        expect(page.locator(".item")).to_have_text([text])

    assert page.request.get(url.replace(card, cockpit.card("Another"))).status == 404
    shutil.rmtree(cockpit.home / "runs")
    page.reload()
    expect(page.locator("#no-output")).to_contain_text("This run's log has expired.")
    assert page.request.get(f"{url}raw/").status == 404


def test_a_run_that_prints_100_mb_keeps_the_page_small_and_can_be_paged(cockpit, page):
    script = """
        echo first; step flood; yes "$(printf '%0999d' 0)" | head -100000; echo flooded
        for round in 1 2 3 4; do step $round; seq 150 | sed "s/^/round $round line /"; done; step end
    """
    watch(cockpit, page, script)
    items = page.locator(".item")
    expect(items).to_have_text(["first"])
    (cockpit.user_home / "flood").touch()
    expect(items.last).to_have_text("flooded")
    for number in "1234":
        (cockpit.user_home / number).touch()
        expect(items.last).to_have_text(f"round {number} line 150")
        assert items.count() <= 500

    oldest = items.first.text_content()
    assert oldest == "round 2 line 1"
    page.get_by_role("link", name="Earlier").click()
    expect(items.last).to_have_text("round 1 line 150")
    page.get_by_role("link", name="Later").click()
    expect(items.first).to_have_text(oldest)
    page.get_by_role("link", name="Go to the start").click()
    expect(items.first).to_have_text("first")
    with page.expect_download() as download:
        page.locator("#raw-log").click()
    content = eventually(download.value.path).read_bytes()
    assert (content[:6], content[-17:]) == (b"first\n", b"round 4 line 150\n")
