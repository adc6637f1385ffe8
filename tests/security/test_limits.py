"""Each limit in docs/api.md is tried at the number that the page gives, under a cap on memory and processor time."""

import base64
import http.client
import json
import re
import resource
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from cockpit import client as thin_client
from cockpit.api import rate
from cockpit.hermes_plugin import board as plugin
from kanban.actor import agent_of
from kanban.dispatch.environment import run_token
from kanban.errors import RefusalError
from kanban.models import Attachment, Card, Comment, Link
from tests.support.api import Api
from tests.support.programs import ROOT

_TABLE = (ROOT / "docs/api.md").read_text().partition("## Limits")[2]
LIMITS = {what: int(limit.replace(",", "")) for what, limit in re.findall(r"\| (.+) \| ([\d,]+) \|", _TABLE)}
MIB = 1024 * 1024


def limit(words):
    (found,) = (number for what, number in LIMITS.items() if what.startswith(words))
    return found


def nested(levels):
    return json.loads('{"a":' * (levels - 1) + "{}" + "}" * (levels - 1))


@pytest.fixture
def capped():
    """Caps the test's own process, for the limits that are tried in it."""
    own, kinds = psutil.Process(), (resource.RLIMIT_DATA, resource.RLIMIT_CPU)
    before = [resource.getrlimit(kind) for kind in kinds]
    caps = (own.memory_info().data + 500 * MIB, int(sum(own.cpu_times()[:2])) + 60) if sys.platform == "linux" else ()
    for kind, cap, (_, hard) in zip(kinds, caps, before, strict=False):
        resource.setrlimit(kind, (cap, hard))
    yield
    for kind, limits in zip(kinds, before, strict=True):
        resource.setrlimit(kind, limits)


def test_every_row_of_the_table_is_tried():
    tried = tuple(re.findall(r'limit\("([^"]+)"\)', (ROOT / "tests/security/test_limits.py").read_text()))
    assert len(LIMITS) > 10 and [what for what in LIMITS if not what.startswith(tried)] == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can cap another process")
def test_sizes_are_allowed_up_to_their_limit_and_refused_past_it_under_a_cap(installation):
    cockpit = installation.serve("--no-dispatch", MALLOC_ARENA_MAX="2")
    api = Api(cockpit)
    api("create-board", slug="main")
    card = api("create", title="A card")["id"]
    server = psutil.Process(cockpit.server.pid)
    server.rlimit(psutil.RLIMIT_DATA, (server.memory_info().data + 500 * MIB,) * 2)
    server.rlimit(psutil.RLIMIT_CPU, (int(sum(server.cpu_times()[:2])) + 30,) * 2)

    def send(path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", cockpit.port, timeout=120)
        payload = json.dumps(body) if isinstance(body, dict) else body
        headers["Authorization"] = f"Bearer {api.token}"
        connection.request("GET" if body is None else "POST", f"/api/{path}", payload, headers)
        with connection.getresponse() as response:
            return response.status, json.load(response).get("error", "")

    def create(**values):
        return send("flow/create", {"title": "A card"} | values)

    def attach(size):
        content = base64.b64encode(bytes(size)).decode()
        return send("flow/attach", {"task_id": card, "filename": "a", "content_base64": content})

    for most, attempt in [
        (limit("Characters in a title"), lambda n: create(title="x" * n)),
        (limit("Characters in a body"), lambda n: create(body="x" * n)),
        (limit("Characters in a body"), lambda n: create(input={"a": "x" * (n - 9)})),
        (limit("Levels"), lambda n: create(input=nested(n))),
        (limit("Items in a list"), lambda n: create(parents=[card] * n)),
        (limit("Items on a page"), lambda n: send(f"cards?limit={n}")),
        (limit("Words"), lambda n: send("cli", {"argv": ["flow"] * n})),
        (limit("Characters in an idem"), lambda n: send("flow/stats", {}, **{"Idempotency-Key": "k" * n})),
        (limit("KiB in an API") * 1024, lambda n: send("flow/stats", b"{}".ljust(n))),
        (limit("MiB in one") * MIB, attach),
    ]:
        assert attempt(most) == (200, "")
        status, error = attempt(most + 1)
        assert status in (400, 409) and re.search("limit|at most|more than|less than|larger than", error), error

    assert create(title="x" + " " * 2_000_000 + "x")[0] == 400
    for levels in (900, 100_000):
        assert send("flow/propose-plan", f'{{"document": {"[" * levels}{"]" * levels}}}'.encode())[0] in (400, 409)
    refusal = (413, f"The request is over the limit of {limit('MiB in any')} MiB. Send less at a time.")
    # Only announced, and then sent in chunks with no length.
    assert send("cli", b"", **{"Content-Length": str(100_000 * MIB)}) == refusal
    assert send("cli", (bytes(MIB) for _ in range(limit("MiB in any") + 1))) == refusal
    assert create()[0] == 200 and "Traceback" not in cockpit.log


def test_a_run_can_comment_and_ask_only_so_often_and_a_founder_always(board, capped):
    run = board.running()
    rows = (Comment(card=run.card, run=run, author="builder", body="Hi") for _ in range(limit("Comments") - 1))
    Comment.objects.bulk_create(rows)
    board.do("comment", run.card_id, actor=run, body="The last.")
    for number in range(limit("Questions")):
        board.do("wormhole", run.card_id, actor=run, question=f"And {number}?", no_block=True)

    for verb, values in {"comment": {"body": "More."}, "wormhole": {"question": "More?", "no_block": True}}.items():
        with pytest.raises(RefusalError, match="reached the limit"):
            board.do(verb, run.card_id, actor=run, **values)
        board.do(verb, run.card_id, **values)
    assert board.complete(run).status != "running"


@pytest.mark.parametrize(
    "sizes", [[0] * (limit("Attachments on") - 1), [limit("MiB of attachments") * MIB - 1]], ids=["count", "size"]
)
def test_a_full_card_takes_no_more_files(board, capped, data_folder, sizes):
    card = board.card()
    Attachment.objects.bulk_create(Attachment(card=card, filename="a", size=size) for size in sizes)
    board.do("attach", card, filename="last", content_base64="YQ==")
    with pytest.raises(RefusalError, match="reached the limit"):
        board.do("attach", card, filename="more", content_base64="YQ==")
    assert len([*data_folder.glob("attachments/*/*")]) == 1


def test_a_card_takes_only_so_many_parents(board, capped):
    child = board.card()
    fields = Card.objects.values().get()
    parents = Card.objects.bulk_create(Card(**fields | {"id": f"t_{n:08x}"}) for n in range(limit("Parents") + 1))
    Link.objects.bulk_create(Link(parent=parent, child=child) for parent in parents[2:])
    board.do("link", parent_id=parents[0].id, child_id=child.id)
    with pytest.raises(RefusalError, match="reached the limit"):
        board.do("link", parent_id=parents[1].id, child_id=child.id)


def test_a_run_that_calls_too_often_is_told_to_wait_and_no_other_is(board, capped, client, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(rate, "monotonic", lambda: now[0])
    monkeypatch.setattr(rate, "_rested_at", {})
    run, other = board.running(), board.running()

    def call(caller):
        return client.get("/api/cards", headers={"Authorization": f"Bearer {run_token(caller.mark)}"})

    assert not any(rate.seconds_to_wait(agent_of(run)) for _ in range(limit("Calls") - 1))
    assert call(run).status_code == 200
    refused = call(run)
    assert (refused.status_code, call(other).status_code) == (429, 200)
    now[0] += int(refused["Retry-After"])
    assert call(run).status_code == 200


def test_our_own_clients_wait_out_a_429(monkeypatch):
    statuses = [429, 200, 429, 200]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(statuses.pop(0))
            self.end_headers()
            self.wfile.write(b'{"exit": 0}')

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("COCKPIT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("COCKPIT_RUN_TOKEN", "dummy")
        try:
            assert (thin_client.run(["flow", "stats"]), plugin.request("cli", {}), statuses) == (0, {"exit": 0}, [])
        finally:
            server.shutdown()
