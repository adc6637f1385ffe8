import signal

import pytest
from playwright.sync_api import expect

from tests.support import axe
from tests.support.browser import act, go, open_form


@pytest.mark.long
def test_a_founder_watches_drains_and_reclaims_workers(cluster, visit):
    cluster.env["COCKPIT_MAX_SILENCE"] = "8"
    web = cluster.web()
    doomed = cluster.worker("build-1", "--label", "gpu", "--label", "linux", COCKPIT_MAX_RUNS="2")
    web.agent("builder", "sleep 900")
    page = visit(web)
    go(page, f"{web.url}/workers/")
    first, second = (page.locator(f"[data-worker=build-{number}]") for number in (1, 2))
    card = web.card("Train <b>the</b> model", "--assignee", "builder")
    expect(first).to_contain_text("Train <b>the</b> model")
    expect(first).to_contain_text("1 of 2 runs")

    cluster.worker("build-2")
    form = open_form(page, "drain", second)
    expect(form.locator("#hermes-preview")).to_have_text("hermes flow drain build-2 --by founder")
    form.locator("[type=submit]").click()
    expect(second).to_contain_text("It is safe to stop.")
    doomed.stop(signal.SIGKILL)
    expect(first).to_have_attribute("data-state", "silent")
    assert axe.faults(page) == []
    page.set_viewport_size({"width": 390, "height": 844})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    act(page, "undrain", second)
    act(page, "reclaim-worker", first)
    expect(second).to_contain_text("Train <b>the</b> model")
    act(page, "remove-worker", first)
    expect(first).to_have_count(0)
    assert cluster.worker_of(card) == "build-2"
