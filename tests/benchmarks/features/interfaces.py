"""The ways in other than a card's page: MCP, Hermes, the HTTP API, `list`, the board's other views and the palette."""

import itertools
import json
import subprocess
from functools import partial
from http.client import HTTPConnection

from cockpit.hermes_plugin import board as plugin
from tests.benchmarks.features.measure import Measure
from tests.benchmarks.pages import Founder, fill
from tests.support.cockpit import eventually
from tests.support.hermes import ChatModel, connect_hermes, run_hermes
from tests.support.programs import program

USUAL_CARDS = 1000
USUAL_LINKS = 30
SIZE = f"{USUAL_CARDS:,} cards"

_GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


class Caller:
    """A program that holds a token, and keeps its connection open."""

    def __init__(self, cockpit, token):
        self.connection = HTTPConnection("127.0.0.1", cockpit.port)
        self.headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }

    def send(self, path, body=None):
        self.connection.request("GET" if body is None else "POST", path, body and json.dumps(body), self.headers)
        response = self.connection.getresponse()
        content = response.read()
        assert response.status in (200, 202), (path, content)
        return json.loads(content or "{}")

    def ask_mcp(self, method, **params):
        result = self.send("/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})["result"]
        assert not result.get("isError"), result

    def start_mcp(self):
        self.ask_mcp("initialize", **_GREETING)
        self.send("/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"})
        self.ask_mcp("tools/list")


def measures(cockpit, times):
    cockpit.serve().flow("create-board", "main")
    cockpit.run("user", "create", "customer", "--tenant", "acme")
    token_file = cockpit.root / "token"
    cockpit.agent("builder", f'echo "$COCKPIT_RUN_TOKEN" > {token_file}; exec sleep 600')
    card = cockpit.card("The one that is running", "--assignee", "builder")
    run_token = eventually(lambda: token_file.exists() and token_file.read_text().strip())
    cockpit.flow("pause")
    fill(cockpit, USUAL_CARDS * times)
    founder = Caller(cockpit, cockpit.json("user", "token")["token"])
    yield from mcp(founder, Caller(cockpit, run_token))
    yield from hermes(cockpit, run_token, card)
    yield from api(founder, card)
    for words in ("flow list", "kanban list --json", "kanban list --sort updated --limit 20"):
        yield Measure(f"`cockpit {words}`", SIZE, partial(cockpit.run, *words.split()))
    yield from views(Founder(cockpit), founder, card, times)


def mcp(founder, agent):
    yield Measure("MCP, a server's first start", SIZE, agent.start_mcp, rounds=1)
    yield Measure("MCP, start as a run", SIZE, agent.start_mcp)
    yield Measure("MCP, start as a founder", SIZE, founder.start_mcp)
    for tool in ("kanban_show", "kanban_list", "kanban_heartbeat"):
        yield Measure(f"MCP, `{tool}`", SIZE, partial(agent.ask_mcp, "tools/call", name=tool, arguments={}), rounds=15)


def hermes(cockpit, run_token, card):
    """The tools go through the plugin's own client. Hermes's start-up is given apart, as it is not ours to shorten."""

    def forward(path, body=None):
        assert "error" not in plugin.send(cockpit.url, run_token, path, body, patience=0)

    def succeed(*words):
        run_hermes(cockpit, *words).check_returncode()

    yield Measure("Hermes's plugin, fetching its tools", SIZE, partial(forward, "tools"), rounds=15)
    for tool in ("kanban_show", "kanban_list"):
        yield Measure(f"Hermes's plugin, `{tool}`", SIZE, partial(forward, f"tools/{tool}", {}), rounds=15)
    with ChatModel() as model:
        connect_hermes(cockpit, model)
    yield Measure("`hermes flow show`, through the plugin", SIZE, partial(succeed, "flow", "show", card), rounds=3)
    yield Measure("`hermes --help`, for comparison", SIZE, partial(succeed, "--help"), rounds=3)
    cockpit.run("hermes", "shim", "--hermes", program("hermes"))
    for word in ("flow", "kanban"):
        show = partial(subprocess.check_output, [cockpit.home / "bin/shim/hermes", word, "show", card], env=cockpit.env)
        yield Measure(f"`hermes {word} show`, through the shim", SIZE, show)


def api(founder, card):
    calls = {
        "show": ("/api/flow/show", {"task_id": card}),
        "create": ("/api/flow/create", {"title": "Made by a program"}),
        "a page of 100 cards": ("/api/cards",),
        "a page of 100 blocked cards": ("/api/cards?status=blocked",),
        "a page of 100 events": ("/api/events?board=main",),
        "the OpenAPI document": ("/api/openapi.json",),
    }
    for name, call in calls.items():
        yield Measure(f"API, {name}", SIZE, partial(founder.send, *call), rounds=15)


def views(browser, founder, card, times):
    """Each just after a new link, so that no drawing is remembered."""
    pool = founder.send("/api/flow/list", {"status": "triage"})["data"]
    links = ({"parent_id": pool[n // 2]["id"], "child_id": pool[n]["id"]} for n in itertools.count(1))

    def link():
        founder.send("/api/flow/link", next(links))

    for _ in range(USUAL_LINKS * times):
        link()
    pages = {
        "The board as a graph": "/b/main/?view=graph",
        "The graph around a card": f"/b/main/?view=graph&around={pool[5]['id']}",
        "The board as a list": "/b/main/?view=list",
        "The board by profile": "/b/main/?view=profiles",
        "The palette, opened on a card": f"/palette/?card={card}",
        "The palette, a word that every card has": "/palette/?q=ledger",
    }
    for name, path in pages.items():
        yield Measure(name, SIZE, partial(browser.send, path), rounds=9, before=link)
