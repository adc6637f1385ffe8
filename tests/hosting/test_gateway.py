"""Reaching an app through a real server."""

import json
import re
import signal
import sys

import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from tests.hosting.support import START, connection_to, fetch, host_shop, is_gone
from tests.support.browser import act, go
from tests.support.cockpit import eventually


def test_requests_and_sockets_reach_only_those_who_have_the_address_and_a_crash_changes_nothing(cockpit):
    host_shop(cockpit)
    card = cockpit.card("Greet")
    url = cockpit.flow("show-app", card)["url"]
    guessed = re.sub(r"-\w{24}\.", f"-{'0' * 24}.", url)
    assert fetch(guessed).status == 404 and cockpit.flow("show-app", card)["status"] == "stopped"

    facts = fetch(f"{url}facts?a=%2F&b=../c").json()
    assert facts["path"] == "/facts?a=%2F&b=../c"
    assert "Ordered item=tea" in fetch(f"{url}order", "item=tea").text
    assert "Hello" in fetch(f"{url}api/tools").text
    assert fetch(url, Origin="https://acme.example").status == 403
    moved = fetch(f"{url}?Location=http://localhost:{facts['environment']['PORT']}/in&Set-Cookie=a=b;+Domain=localhost")
    assert (moved.headers["Location"], moved.headers["Set-Cookie"]) == (f"{url}in", "a=b")
    with connect(f"{url.replace('http', 'ws')}socket", sock=connection_to(url), subprotocols=["hmr"]) as socket:
        socket.send("ping")
        assert (socket.recv(60), socket.subprotocol) == ("PING", "hmr")

        def last_used():
            socket.send("ping")
            return socket.recv(60) and cockpit.query("SELECT active_at FROM kanban_hostedapp")

        # What is said over a socket keeps the app awake.
        before = last_used()
        eventually(lambda: last_used() > before)

    cockpit.stop(signal.SIGKILL)
    cockpit.serve().run("flow", "open-app", card)
    assert fetch(f"{url}facts").json()["pid"] == facts["pid"]

    cockpit.run("flow", "discard", card)
    eventually(lambda: is_gone(facts["pid"]))
    assert fetch(url).status == 410


def test_in_chromium_an_app_can_neither_read_nor_use_nor_replace_the_cockpits_cookies(cockpit, visit):
    host_shop(cockpit)
    card = cockpit.card("Greet")
    page = visit(cockpit, allowed=[""])  # Each attempt is logged as an error.
    go(page, f"{cockpit.url}/c/{card}/")

    def cookies():
        return {each["name"]: each["value"] for each in page.context.cookies([cockpit.url, "http://localhost/"])}

    ours = cookies()
    with page.context.expect_page() as opened:
        page.click("#open-app")
    tab = opened.value
    url = cockpit.flow("show-app", card)["url"]
    direct = "http://{HOST}:{PORT}".format_map(fetch(f"{url}facts").json()["environment"])

    def app():
        tab.goto(url)
        expect(tab.frame_locator("iframe").get_by_role("heading")).to_have_text("Hello")
        return tab.frames[1]

    planted = "cockpit_session=planted; SameSite=None; Secure"
    outcomes = app().evaluate(
        """async ([cockpit, direct, card, planted]) => {
            document.cookie = "own=1";
            document.cookie = "cockpit_session=planted; domain=localhost";
            const tried = (url, options) =>
                fetch(url, {mode: "no-cors", credentials: "include", ...options}).then(() => "sent", () => "refused");
            const socket = url => new Promise(done => {
                const opened = new WebSocket(url.replace("http", "ws"));
                opened.onopen = () => opened.send("ping");
                opened.onmessage = event => done(event.data);
                opened.onerror = () => done("refused");
            });
            const throws = attempt => { try { attempt(); return "allowed"; } catch { return "refused"; } };
            return {
                own: [document.cookie, (await (await fetch("/facts")).json()).cookie, await socket(origin + "/socket")],
                others: [
                    await tried(`${cockpit}/do/discard/`, {method: "POST", body: new URLSearchParams({id: card})}),
                    await tried(`${direct}/?Set-Cookie=${planted}`),
                    await socket(`${cockpit}/live/`),
                    await navigator.serviceWorker.register("/?Content-Type=text/javascript")
                        .then(() => "allowed", error => /403/.test(error) ? "refused" : String(error)),
                    throws(() => top.location = direct),
                    throws(() => top.document.title),
                    window.open(direct) ? "allowed" : "refused",
                ],
            };
        }""",
        [cockpit.url, direct, card, planted],
    )
    assert outcomes == {"own": ["own=1", "own=1", "PING"], "others": ["refused"] * 7}

    for leaving in (direct, f"{url}?Location={direct.replace('//', '///')}/", cockpit.url):
        frame = app()
        with tab.expect_console_message(lambda message: "frame-src" in message.text):
            frame.evaluate("address => { location = address }", leaving)

    seen = next(cockpit.home.glob("apps/*/app-*/seen.jsonl"))
    assert all(".apps.localhost" in json.loads(line)["host"] for line in seen.read_text().splitlines())
    assert "cockpit_" not in seen.read_text()
    assert cookies() == ours and cockpit.show(card)["task"]["status"] == "triage"

    # No frame holds a link that is opened in a new tab, so the app's own address must be one with no cookies.
    if sys.platform == "linux":
        frame = app()
        frame.evaluate(
            "to => { document.body.innerHTML = `<a href='${to}'>Go</a>` }", f"{direct}/?Set-Cookie=cockpit_csrf=planted"
        )
        with page.context.expect_page() as escaped:
            frame.click("a", button="middle")
        expect(escaped.value.get_by_role("heading")).to_have_text("Hello")
        assert not [value for value in ours.values() if value in seen.read_text()] and cookies() == ours


@pytest.mark.long
def test_a_founder_sets_an_app_up_waits_for_it_uses_it_and_stops_it(cockpit, visit, tmp_path):
    from tests.support.axe import faults

    host_shop(cockpit, Makefile="")
    cockpit.agent("builder", "echo Welcome > greeting.txt")
    card = cockpit.card("Greet the customer", "--assignee", "builder")
    cockpit.wait_for(card, "review")
    page = visit(cockpit, allowed=["503"])
    go(page, f"{cockpit.url}/c/{card}/")
    act(page, "set-hosting", start=f"echo Compiling; until [ -e {tmp_path}/built ]; do sleep 0.1; done; {START}")
    expect(page.locator("#app-status")).to_have_text("Stopped")

    page.goto(f"{cockpit.url}/c/{card}/diff/")
    with page.context.expect_page() as opened:
        page.click("#open-app")
    app = opened.value.frame_locator("iframe")
    expect(app.locator("#app-standing")).to_contain_text("\nCompiling")
    (tmp_path / "built").touch()
    expect(app.get_by_role("heading")).to_have_text("Welcome")
    app.get_by_label("Item").fill("tea")
    app.get_by_role("button").click()
    expect(app.get_by_role("heading")).to_have_text("Ordered item=tea")

    go(page, f"{cockpit.url}/c/{card}/")
    expect(page.locator("#app-status")).to_have_text("Running")
    assert not faults(page) and not faults(opened.value)
    act(page, "restart-app")
    act(page, "stop-app")
    expect(page.locator("#app-stop-reason")).to_have_text("founder stopped it.")
    opened.value.get_by_role("link", name="Open afresh").click()
    expect(app.get_by_role("heading")).to_have_text("Welcome")

    cockpit.run("flow", "approve", card)
    cockpit.run("flow", "merge", card)
    eventually(lambda: (cockpit.root / "shop/greeting.txt").read_text() == "Welcome\n")
    assert not (cockpit.root / "shop/seen.jsonl").exists()


@pytest.mark.long
def test_a_stopped_server_leaves_no_app_behind(cockpit):
    host_shop(cockpit)
    url = cockpit.flow("open-app", cockpit.card("Greet"))["url"]
    pid = fetch(f"{url}facts").json()["pid"]
    cockpit.stop()
    eventually(lambda: is_gone(pid) and not cockpit.run_processes(), timeout=200)
    cockpit.serve()
    assert fetch(f"{url}facts").json()["pid"] != pid
