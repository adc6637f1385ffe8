"""Each measure takes the sides in turn, and returns each side's samples in milliseconds."""

import asyncio
import itertools
import time

import psutil
from playwright.sync_api import sync_playwright
from websockets.asyncio.client import connect

from tests.benchmarks.beside_hermes.board import AT_THE_TOP, LAPS, MIX, card_id
from tests.benchmarks.beside_hermes.sides import PATIENCE
from tests.support.programs import program

VIEWERS = 50
_READ, _CHANGED = card_id(9), card_id(0)
_priorities = itertools.count(AT_THE_TOP + 1)

# Resolves with the wall-clock time of the frame after `selector` first matches.
_WATCH = """selector => {
  window.seen = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector(selector)) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(Date.now())));
    });
    observer.observe(document, {childList: true, subtree: true});
  });
}"""


def change(side):
    """Before each read, so that no cache can answer it."""
    side.set_priority(_CHANGED, next(_priorities))


def in_turn(sides, rounds, sample):
    """The first round warms each side up, and is left out."""
    samples = {side.name: [] for side in sides}
    for lap in range(rounds + 1):
        for side in sides:
            samples[side.name].append(sample(side, lap))
    return {name: each[1:] for name, each in samples.items()}


def _timed(work):
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def _after_a_change(read):
    def sample(side, lap):
        change(side)
        return _timed(lambda: read(side))

    return sample


def requests(sides, rounds):
    def verb(side, lap):
        # Each on a card of its own, as Hermes sends one that is blocked twice to triage.
        card = card_id(lap // 6 * len(MIX) + 2 + lap % 6 // 2 * 2)
        return _timed(lambda: (side.unblock if lap % 2 else side.block)(card))

    return {
        "Board response": in_turn(sides, rounds, _after_a_change(lambda side: side.send(side.board_path))),
        "Card detail": in_turn(sides, 3 * rounds, _after_a_change(lambda side: side.card(_READ))),
        "A verb": in_turn(sides, min(rounds, 6 * LAPS - 1), verb),
        "CLI show": in_turn(sides, rounds, _after_a_change(lambda side: side.cli("show", _READ))),
    }


def in_a_browser(sides):
    """A side's page is open only while it is timed, or its refetching would slow the other."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        pages = {side.name: browser.new_page(viewport={"width": 1440, "height": 900}) for side in sides}
        for side in sides:
            side.sign_in(pages[side.name])
            pages[side.name].goto("about:blank")
            pages[side.name].add_init_script(f"({_WATCH})({side.card_selector!r})")

        def sample(side, lap):
            page, card = pages[side.name], card_id(lap * len(MIX))
            change(side)
            page.goto(side.page_url, wait_until="commit")
            loaded = page.evaluate("seen.then(at => at - performance.timeOrigin)")
            _wait_until_idle(side, page)
            page.evaluate(_WATCH, side.blocked_selector.format(card))
            began = 1000 * time.time()
            side.cli("block", card, "Timing")
            shown = page.evaluate("seen") - began
            page.goto("about:blank")
            _wait_until_idle(side, page)
            return loaded, shown

        both = in_turn(sides, LAPS - 1, sample)
        browser.close()
    names = ("Navigation to cards visible", "CLI start to visible in a browser")
    return {name: {side: [each[index] for each in both[side]] for side in both} for index, name in enumerate(names)}


def _wait_until_idle(side, page):
    server = psutil.Process(side.server.pid)
    while server.cpu_percent(0.5) > 10:
        pass
    page.wait_for_timeout(1000)


def fifty_viewers(sides, rounds):
    samples = {side.name: [] for side in sides}
    for lap, side in itertools.product(range(rounds), sides):
        samples[side.name].append(asyncio.run(_reach_viewers(side, f"Retitled {lap}")))
    return {f"A change reaching {VIEWERS} viewers": samples}


async def _reach_viewers(side, title):
    """Each viewer does what that side's page does: it holds the socket, and fetches the board when that speaks."""

    async def view(socket):
        await socket.recv()
        while title.encode() not in await _fetch(side):
            await socket.recv()

    address, headers = side.socket()
    options = {"additional_headers": headers, "ping_interval": None, "proxy": None, "open_timeout": PATIENCE}
    sockets = [await connect(address, **options) for _ in range(VIEWERS)]
    await asyncio.sleep(2)
    began = time.perf_counter()
    async with asyncio.timeout(PATIENCE):
        await asyncio.gather(asyncio.to_thread(side.retitle, _CHANGED, title), *map(view, sockets))
    taken = 1000 * (time.perf_counter() - began)
    await asyncio.gather(*(socket.close() for socket in sockets))
    return taken


async def _fetch(side):
    """With no client library, whose own time would count against the quicker side."""
    reader, writer = await asyncio.open_connection("127.0.0.1", side.port)
    headers = side.headers | {"Host": f"127.0.0.1:{side.port}"}
    writer.write("\r\n".join([f"GET {side.board_path} HTTP/1.0", *map(": ".join, headers.items()), "", ""]).encode())
    response = await reader.read()
    writer.close()
    assert b" 200 " in response[:20], response[:200]
    return response


def parent_to_child(sides, length):
    def gaps(chain, started, settled):
        return [1000 * (started[child] - settled[parent]) for parent, child in itertools.pairwise(chain)]

    return {"Parent settled to child started": {side.name: gaps(*side.run_chain(length)) for side in sides}}
