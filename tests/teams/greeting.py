"""A small real web app, the check that starts it, and what a whole loop over it must leave."""

from itertools import pairwise
from pathlib import Path

from tests.support.cockpit import eventually

SERVER = """\
from http.server import BaseHTTPRequestHandler, HTTPServer


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"<h1>GREETING</h1>")


server = HTTPServer(("127.0.0.1", 0), Page)
print(server.server_port, flush=True)
server.serve_forever()
"""
BROKEN, MENDED = SERVER.replace("GREETING", "Helo"), SERVER.replace("GREETING", "Hello")

CHECK = """\
import pathlib, subprocess, sys, urllib.request

app = subprocess.Popen([sys.executable, "server.py"], stdout=subprocess.PIPE, text=True)
try:
    page = urllib.request.urlopen(f"http://127.0.0.1:{app.stdout.readline().strip()}/").read().decode()
finally:
    app.terminate()
pathlib.Path("page.html").write_text(page)
print(page)
"""


def verdict_on(page):
    if "<h1>Hello</h1>" in page:
        return {"verdict": "PASS", "evidence": ["page.html"]}
    return {"verdict": "FAIL", "repro": f"Open the page. It should say Hello: {page}", "evidence": ["page.html"]}


def assert_shipped_after_one_rework(cockpit, board, timeout=120):
    """Returns the Build card."""

    def listed():
        return cockpit.run("flow", "list", "--board", board).stdout

    def has_shipped():
        assert not cockpit.query("SELECT reason FROM kanban_card WHERE status = 'blocked'"), listed()
        return cockpit.query("SELECT id FROM kanban_card WHERE shipped_at IS NOT NULL")

    eventually(has_shipped, timeout, lambda: f"{listed()}\n{cockpit.log}")
    rows = cockpit.query("SELECT id, crew_step, status FROM kanban_card ORDER BY created_at")
    assert [row[1:] for row in rows] == [(step, "done") for step in ("spec", "build", "qa", "rework", "qa")]
    ids = [row[0] for row in rows]
    assert sorted(cockpit.query("SELECT parent_id, child_id FROM kanban_link")) == sorted(pairwise(ids))
    assert cockpit.query("SELECT count(*) FROM kanban_run") == [(5,)]
    assert not cockpit.query("SELECT id FROM kanban_wormhole")
    for qa, page in ((ids[2], "<h1>Helo</h1>"), (ids[4], "<h1>Hello</h1>")):
        (file,) = cockpit.flow("attachments", qa)["attachments"]
        assert Path(file["stored_path"]).read_text() == page
    return ids[1]
