"""What the engine and the plugin do in cases that a real run reaches only slowly."""

import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cockpit.hermes_plugin import board
from profiles.engines.base import Assignment, Failure, Report
from profiles.engines.hermes import ENGINE

GREETING, REQUEST = {"event": "greeting"}, {"event": "request", "session": "s1"}
REPLY = {"event": "reply", "model": "m", "usage": None, "text": "HTTP 401"}
EXPIRED = {"event": "error", "reason": "auth", "status": 401, "text": "Expired.", "profile": "ops"}


@pytest.mark.parametrize(
    ("events", "exit_code", "stderr", "failure"),
    [
        ([GREETING, REQUEST, EXPIRED, REQUEST, REPLY], 0, "", Failure.NO_RESULT),
        ([GREETING, REQUEST, REPLY], 1, "HTTP 401", Failure.ERROR),
        ([GREETING, REQUEST], 75, "", Failure.QUOTA),
        ([GREETING], 1, "Error: Unknown skill(s): paint", Failure.ERROR),
        ([], -9, "", Failure.ERROR),
        (["a wrapper's banner"], 0, "", Failure.SETUP),
    ],
)
def test_only_a_fault_that_cards_share_holds_the_whole_profile(events, exit_code, stderr, failure):
    report = Report()
    for event in events:
        ENGINE.read(json.dumps(event), report)
    ENGINE.conclude(report, exit_code, stderr)
    assert (report.failure, report.usage.input_tokens) == (failure, None)


def test_only_a_session_that_hermes_still_has_for_this_workspace_is_resumed(tmp_path):
    (tmp_path / ".hermes").mkdir()
    with closing(sqlite3.connect(tmp_path / ".hermes/state.db")) as sessions, sessions:
        sessions.execute("CREATE TABLE sessions (id, cwd)")
        sessions.executemany("INSERT INTO sessions VALUES (?, ?)", [("here", str(tmp_path)), ("away", "/")])

    def last_word(session):
        environment = {"HOME": str(tmp_path), "PATH": "/bin"}
        run = Assignment("t_1", "", tmp_path, tmp_path, "default", [], environment, "large", resume_session=session)
        return ENGINE.launch(run).argv[-1]

    assert [*map(last_word, ["here", "away", "pruned"])] == ["--resume=here", "--model=large", "--model=large"]


def test_the_plugin_repeats_a_call_under_one_key_and_never_through_a_proxy(monkeypatch):
    statuses, keys = [503, None, 200, 401], []

    class Restarting(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            keys.append(self.headers["Idempotency-Key"])
            if status := statuses.pop(0):
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps({"path": self.path, "error": "Unknown token."}).encode())

    with HTTPServer(("127.0.0.1", 0), Restarting) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        for name, value in {"COCKPIT_URL": url, "COCKPIT_RUN_TOKEN": "t", "http_proxy": url, "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
        # A proxy would be asked for the whole URL.
        assert board.request("tools/kanban_comment", {})["path"] == "/api/tools/kanban_comment"
        with pytest.raises(board.BoardError, match="Unknown token"):
            board.request("tools/kanban_comment", {})
        server.shutdown()
    assert keys[0] == keys[1] == keys[2] != keys[3]
