import base64
import io
import os
import shlex
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from kanban import attachments, fetching
from kanban.actor import agent_of
from kanban.errors import ForbiddenError, NotFoundError, RefusalError, UsageError
from kanban.flow.tools import call_tool
from kanban.models import Attachment


def stored(data_folder):
    return list(data_folder.glob("attachments/*/*"))


def attach(board, card, name, content=b"x", **values):
    reply = board.do("attach", card, filename=name, content_base64=base64.b64encode(content).decode(), **values)
    return Attachment.objects.get(id=reply.data["attachment_id"])


def test_the_tools_keep_and_list_a_file_as_in_hermes(run):
    made = call_tool("kanban_attach", {"filename": "a.txt", "content_base64": "aGVs\nbG8="}, agent_of(run))
    assert (made["ok"], made["task_id"], made["size"]) == (True, run.card_id, 5)
    [listed] = call_tool("kanban_attachments", {}, agent_of(run))["attachments"]
    assert (listed["id"], listed["content_type"], listed["uploaded_by"]) == (
        made["attachment_id"],
        "text/plain",
        "builder",
    )
    assert Path(listed["stored_path"]).read_bytes() == b"hello"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({}, "either"),
        ({"path": "a", "content_base64": "YQ=="}, "either"),
        ({"content_base64": "YQ=="}, "file name"),
        ({"filename": "a", "content_base64": "né"}, "not base64"),
    ],
)
def test_unclear_arguments_are_refused(board, values, cause):
    with pytest.raises(UsageError, match=cause):
        board.do("attach", board.card(), **values)


def test_a_run_attaches_only_to_its_own_card(board, run, data_folder):
    with pytest.raises(ForbiddenError, match="only to its own card"):
        attach(board, board.card(), "a", actor=run)
    assert stored(data_folder) == []


def test_a_run_attaches_only_ordinary_files_inside_its_workspace(board, run, workspace, tmp_path, data_folder):
    (outside := tmp_path / "outside.txt").write_text("private")
    (workspace / "link").symlink_to(outside)
    (workspace / "above").symlink_to(tmp_path)
    os.mkfifo(workspace / "pipe")
    refused = dict.fromkeys([str(outside), os.path.relpath(outside, workspace), "link", "above/outside.txt"], "outside")
    for path, cause in (refused | {"pipe": "not an ordinary file", ".": "is a folder", "gone": "No such file"}).items():
        with pytest.raises(RefusalError, match=f"{cause}( the workspace| or directory|\\.)"):
            board.do("attach", run.card, actor=run, path=path)
    assert stored(data_folder) == []
    (workspace / "real.txt").write_text("mine")
    (workspace / "alias.txt").symlink_to("real.txt")
    board.do("attach", run.card, actor=run, path="alias.txt")
    board.do("attach", run.card, path=str(outside))
    assert [each.path.read_text() for each in run.card.attachments.all()] == ["mine", "private"]


def test_a_file_over_the_limit_is_refused_and_leaves_nothing(board, tmp_path, data_folder):
    card, big = board.card(), tmp_path / "big"
    with big.open("wb") as file:
        file.truncate(attachments.MAX_BYTES + 1)
    for attempt in (
        lambda: board.do("attach", card, path=str(big)),
        lambda: attach(board, card, "big", big.read_bytes()),
        lambda: attachments.store(card.id, io.BytesIO(big.read_bytes()), "big"),
    ):
        with pytest.raises(RefusalError, match="over the limit of 25 MiB"):
            attempt()
    assert stored(data_folder) == []


def test_the_sweep_removes_only_old_files_that_have_no_row(board, run, data_folder):
    kept = attach(board, run.card, "kept")
    board.do("park", run.card)
    with pytest.raises(ForbiddenError, match="stopped"):
        attach(board, run.card, "late", actor=run)
    attachments.sweep()
    assert len(stored(data_folder)) == 2
    attachments.sweep(older_than=0)
    assert stored(data_folder) == [kept.path]


def test_detaching_deletes_the_file_once_it_is_committed(board, run, django_capture_on_commit_callbacks):
    kept = attach(board, run.card, "a")
    with pytest.raises(ForbiddenError):
        board.do("detach", actor=run, attachment_id=kept.id)
    with django_capture_on_commit_callbacks(execute=True):
        board.do("detach", attachment_id=kept.id)
        assert kept.path.exists()
    assert not kept.path.exists()
    with pytest.raises(NotFoundError, match="no attachment"):
        board.do("detach", attachment_id=kept.id)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("../../a.txt", "a.txt"),
        ("C:\\x\\a", "a"),
        ("..", "attachment"),
        ("a\u202egnp.exe", "agnp.exe"),
        ("a\r\nb", "ab"),
    ],
)
def test_a_name_holds_no_folder_and_no_control(given, kept):
    assert attachments.safe_name(given) == kept


@pytest.mark.parametrize("query", ["", "?open"])
@pytest.mark.parametrize(("name", "kind"), [("a.html", ""), ("a.svg", ""), ("a.js", ""), ('é".png', "text/html")])
def test_no_download_has_a_type_that_runs(board, founder, name, kind, query):
    kept = attach(board, board.card(), name, b"<script>1</script>", content_type=kind)
    response = founder.get(f"/attachments/{kept.id}/{query}")
    assert response.content == b"<script>1</script>"
    assert response["Content-Type"] in ("application/octet-stream", "text/plain; charset=utf-8")
    assert response["Content-Security-Policy"].startswith("sandbox;")
    assert response["X-Content-Type-Options"] == "nosniff"
    assert response["Content-Disposition"].isascii()
    assert query or response["Content-Disposition"].startswith("attachment;")


def test_a_download_is_for_founders_and_a_lost_file_is_not_found(board, founder, tenant):
    kept = attach(board, board.card(tenant="acme"), "a.png")
    assert founder.get(f"/attachments/{kept.id}/?open")["Content-Type"] == "image/png"
    assert tenant.get(f"/attachments/{kept.id}/").status_code == 403
    kept.path.unlink()
    assert founder.get(f"/attachments/{kept.id}/").status_code == 404


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
        *("::", "::1", "fe80::1%lo", "fd00::1", "fec0::1", "ff02::1"),
        *("::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::10.0.0.1", "2002:7f00:1::"),
    ],
)
def test_an_address_that_is_not_on_the_internet_is_not_public(address):
    assert not fetching.is_public(address)


def test_an_address_on_the_internet_is_public():
    assert all(map(fetching.is_public, ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"]))


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        redirects = {"/moved": "/notes%20one.md", "/loop": "/loop", "/scheme": "gopher:x"}
        target = redirects.get(self.path)
        lengths = {"/huge": attachments.MAX_BYTES + 1, "/short": 50, "/stuck": 50}
        self.send_response(302 if target else 404 if self.path == "/gone" else 200)
        self.send_header("Location", target or "")
        self.send_header("Content-Type", "text/markdown; charset=utf-8")
        self.send_header("Content-Length", lengths.get(self.path, 5))
        self.end_headers()
        self.wfile.write(b"notes")
        if self.path == "/stuck":
            self.rfile.read()

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def public_site(site, monkeypatch):
    monkeypatch.setattr(fetching, "is_public", lambda address: address == "127.0.0.1")
    return site


def test_a_local_address_is_never_contacted(board, site):
    for host in ("127.0.0.1", "localhost"):
        with pytest.raises(RefusalError, match="private or local"):
            board.do("attach-url", board.card(), url=f"http://{host}:{site.server_port}/a")
    assert site.asked == []


def test_the_address_is_checked_again_after_a_redirect(board, site, monkeypatch):
    monkeypatch.setattr(fetching, "is_public", lambda address: not site.asked)
    with pytest.raises(RefusalError, match="private or local"):
        board.do("attach-url", board.card(), url=f"{site.url}/moved")
    assert site.asked == ["/moved"]


def test_a_url_is_fetched_through_redirects(run, public_site):
    for path in ("/notes one.md", "/moved"):
        assert call_tool("kanban_attach_url", {"url": public_site.url + path}, agent_of(run))["size"] == 5
    kept = [(each.filename, each.content_type, each.path.read_text()) for each in run.card.attachments.all()]
    assert kept == [("notes one.md", "text/markdown", "notes"), ("moved", "text/markdown", "notes")]


@pytest.mark.parametrize(
    ("path", "cause"),
    {
        "/gone": "HTTP 404",
        "/loop": "more than 5",
        "/scheme": "Only an http",
        "/huge": "25 MiB",
        "/short": "cut short",
        "/stuck": "took over",
    }.items(),
)
def test_a_bad_reply_attaches_nothing(board, public_site, monkeypatch, path, cause):
    if path == "/stuck":
        monkeypatch.setattr(fetching, "PATIENCE_SECONDS", 0.2)
    with pytest.raises(RefusalError, match=cause):
        board.do("attach-url", board.card(), url=public_site.url + path)
    assert not Attachment.objects.exists()


SENDS_THE_LARGEST_FILE = """
import base64, json, os, urllib.request as web
body = json.dumps({"filename": "big.bin", "content_base64": base64.b64encode(bytes(25 << 20)).decode()})
headers = {"Authorization": "Bearer " + os.environ["COCKPIT_RUN_TOKEN"], "Content-Type": "application/json"}
print(web.urlopen(web.Request(os.environ["COCKPIT_URL"] + "/api/tools/kanban_attach", body.encode(), headers)).read())
"""


def test_a_real_run_attaches_25_mib_and_a_founder_a_relative_path(cockpit):
    (program := cockpit.root / "send.py").write_text(SENDS_THE_LARGEST_FILE)
    cockpit.agent("builder", shlex.join([sys.executable, str(program)]))
    card = cockpit.card("Send a large file", "--assignee", "builder")
    cockpit.wait_for(card, "done")
    (cockpit.root / "brief.md").write_text("Hello")
    cockpit.run("flow", "attach", card, "brief.md")
    listed = cockpit.flow("attachments", card)["attachments"]
    assert [(each["filename"], each["size"]) for each in listed] == [
        ("big.bin", attachments.MAX_BYTES),
        ("brief.md", 5),
    ]
