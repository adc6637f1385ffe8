"""The thin client, as a real process."""

import contextlib
import http.server
import json
import socket
import subprocess
import sys
import threading

import pytest

from tests.support.cockpit import COCKPIT, Cockpit, free_port

LIST_IMPORTS = """
import sys
before = set(sys.modules)
from cockpit import client
status = client.run(["kanban", "stats"])
print(status, *sorted(set(sys.modules) - before), file=sys.stderr)
"""


def test_the_client_imports_only_a_little_of_the_standard_library(cockpit):
    token = cockpit.run("user", "token").stdout.strip()
    for way in ({}, {"COCKPIT_TOKEN": token, "COCKPIT_URL": cockpit.url}):
        done = subprocess.run(
            [sys.executable, "-c", LIST_IMPORTS], env=cockpit.env | way, capture_output=True, text=True
        )
        status, *modules = done.stderr.split()
        assert (status, done.stdout) == ("0", "No cards.\n")
        foreign = {name for name in modules if name.partition(".")[0] not in sys.stdlib_module_names}
        assert foreign == {"cockpit", "cockpit.client", "cockpit.home"}
        assert not {"argparse", "http.client", "ssl", "typing", "subprocess"} & set(modules)


def test_a_served_command_keeps_its_streams_status_and_input(cockpit):
    assert cockpit.run("kanban", "show", "t_00000000", status=1).stdout == ""
    assert "--nope" in cockpit.run("kanban", "list", "--nope", status=2).stderr
    cockpit.run("user", "create", "guest", "--tenant", "acme", "--password-stdin", stdin="a long password\n")
    assert cockpit.query("SELECT password FROM auth_user WHERE username = ?", "guest")[0][0].startswith("pbkdf2")
    card = cockpit.card("Zażółć 🚀", "--body", "\x1b[2J")
    shown = cockpit.run("kanban", "show", card, env={"LANG": "C"}).stdout
    assert "Zażółć 🚀" in shown
    assert "\x1b" not in shown

    gone = cockpit.root / "gone"
    gone.mkdir()
    script = ["sh", "-c", 'rmdir "$PWD" && exec "$0" kanban list', COCKPIT]
    assert card in subprocess.check_output(script, cwd=gone, env=cockpit.env, text=True)


def test_an_agent_works_its_card_in_hermess_spelling(cockpit):
    cockpit.agent(
        "builder",
        """
        set -e
        cockpit kanban comment "$HERMES_KANBAN_TASK" half way
        cockpit kanban create "Next step"
        cockpit profile list && exit 1
        cockpit kanban complete "$HERMES_KANBAN_TASK" --summary "Through the token"
        """,
    )
    shown = cockpit.wait_for(cockpit.card("Work", "--assignee", "builder"), "done")
    assert (shown["latest_summary"], shown["comments"][0]["body"]) == ("Through the token", "half way")
    assert cockpit.json("kanban", "list", "--status", "triage")[0]["created_by"] == "builder"


def test_the_first_command_makes_the_data_folder(tmp_path):
    installation = Cockpit(tmp_path)
    installation.home.rmdir()
    installation.run("kanban", "init", "shop")
    assert installation.query("SELECT slug FROM kanban_board") == [("shop",)]


@pytest.mark.parametrize("answer", [b"", b'{"out": "Crea'])
def test_a_command_that_was_sent_is_never_run_here_as_well(installation, answer):
    (installation.home / "owner.key").write_text("key")
    with socket.socket(socket.AF_UNIX) as listener:
        with contextlib.chdir(installation.home):
            listener.bind("cli.sock")
        listener.listen()
        listener.settimeout(60)
        client = subprocess.Popen([COCKPIT, "kanban", "init", "shop"], env=installation.env, stderr=subprocess.PIPE)
        with listener.accept()[0] as connection, connection.makefile("rb") as request:
            assert json.loads(request.readline())["argv"] == ["kanban", "init", "shop"]
            connection.sendall(answer)
    assert b"Check whether the command took effect" in client.communicate()[1]
    assert client.returncode == 1
    assert installation.query("SELECT slug FROM kanban_board") == []


@pytest.mark.parametrize(
    ("url", "message"),
    [("", "needs COCKPIT_URL"), ("http://127.0.0.1:port", "needs COCKPIT_URL"), (None, "does not answer")],
)
def test_a_token_never_falls_back_to_the_data_folder(installation, url, message):
    way = {"COCKPIT_TOKEN": "token", "COCKPIT_URL": f"http://127.0.0.1:{free_port()}" if url is None else url}
    assert message in installation.run("kanban", "init", "shop", env=way, status=1).stderr
    assert installation.query("SELECT slug FROM kanban_board") == []


@contextlib.contextmanager
def scripted_server(*replies):
    """Gives each reply to one request. Yields its address, and the idempotency keys that it has seen."""
    keys = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            keys.append(self.headers["Idempotency-Key"])
            self.wfile.write(replies[len(keys) - 1])

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", keys
        finally:
            server.shutdown()


def test_a_run_sends_the_same_key_again_until_the_server_is_back(installation):
    replies = [
        b"",
        b'HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\n{"ex',
        b"HTTP/1.0 502 Bad Gateway\r\n\r\n<html>",
        b'HTTP/1.0 200 OK\r\n\r\n{"exit": 0, "out": "Done."}',
    ]
    with scripted_server(*replies) as (url, keys):
        done = installation.run("flow", "stats", env={"COCKPIT_RUN_TOKEN": "token", "COCKPIT_URL": url})
    assert (done.stdout, len(keys), len(set(keys))) == ("Done.", 4, 1)


def test_another_program_at_the_address_is_named_as_such(installation):
    with scripted_server(b"HTTP/1.0 404 Not Found\r\n\r\n<html>") as (url, _):
        done = installation.run("flow", "stats", env={"COCKPIT_RUN_TOKEN": "token", "COCKPIT_URL": url}, status=1)
    assert "HTTP 404, and not as a cockpit does" in done.stderr
