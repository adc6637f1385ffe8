"""The real `gh`, talking through a socket of our own to a stand-in for GitHub's API."""

import json
import socketserver
import tempfile
import threading
from http.server import BaseHTTPRequestHandler

import pytest

from kanban.errors import RefusalError
from kanban.models import Job, Landing
from tests.support.board import fresh
from tests.support.programs import program


class GitHub(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps({"data": self.answer(asked["query"], asked.get("variables", {}))}).encode()
        self.send_response(200 if self.server.signed_in else 401)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def answer(self, query, variables):
        requests = self.server.requests
        for request in requests:
            if request["state"] == "OPEN":
                request["headRefOid"] = self.server.remote.head(request["headRefName"])
        if "createPullRequest" in query:
            number = len(requests) + 1
            made = {"id": str(number), "url": f"http://github.localhost/acme/shop/pull/{number}"}
            requests.append(variables["input"] | made | {"number": number, "state": "OPEN", "mergeCommit": None})
            return {"createPullRequest": {"pullRequest": made}}
        if "pullRequests(" in query:
            head = variables.get("headBranch") or variables["headRefName"]
            nodes = [request for request in reversed(requests) if request["headRefName"] == head]
            nodes = [node for node in nodes if node["state"] in (variables.get("states") or [node["state"]])]
            return {"repository": {"pullRequests": {"totalCount": len(nodes), "nodes": nodes}}}
        if "pullRequest(" in query:
            return {"repository": {"pullRequest": requests[variables["pr_number"] - 1]}}
        shop = {"id": "1", "name": "shop", "owner": {"login": "acme"}, "defaultBranchRef": {"name": "main"}}
        shop["viewerPermission"] = "WRITE"
        return {"viewer": {"login": "founder"}, "repo_000": shop} if "repo_000" in query else {"repository": shop}

    def log_message(self, *arguments):
        pass


@pytest.fixture
def github(shop, monkeypatch):
    program("gh")
    # Not under tmp_path, which can be too long for a socket's name.
    with tempfile.TemporaryDirectory() as folder, socketserver.UnixStreamServer(f"{folder}/api", GitHub) as server:
        server.requests, server.remote, server.signed_in = [], shop.repo.add_remote(), True
        shop.repo.git("remote", "add", "hub", "http://github.localhost/acme/shop.git")
        (shop.root / "home/config.yml").write_text(f"http_unix_socket: {server.server_address}\n")
        settings = {"CONFIG_DIR": shop.root / "home", "HOST": "github.localhost", "TOKEN": "dummy"}
        for name, value in (settings | {"ENTERPRISE_TOKEN": "dummy", "NO_UPDATE_NOTIFIER": "1"}).items():
            monkeypatch.setenv(f"GH_{name}", str(value))
        shop.set(lands_by="pull-request")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def accept(shop, github, card, *how):
    hub = github.remote.clone(shop.root / f"hub-{card.id}")
    hub.git("merge", "--no-commit", *how, f"origin/{card.branch}")
    commit = hub.commit({}, "Accept")
    hub.git("push")
    github.requests[-1] |= {"state": "MERGED", "mergeCommit": {"oid": commit}}
    shop.jobs(everything=True)
    return commit


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_a_pull_request_is_opened_and_followed_until_it_is_merged(shop, github, how):
    parent, before = shop.approved("echo 1 > a"), shop.repo.head()
    card = shop.approved("echo 2 > a; echo Added a.", parent)
    opened = shop.merge(card)
    assert (opened.state, opened.detail, opened.url) == ("pull_request", "", github.requests[0]["url"])
    assert (github.remote.head(card.branch), github.requests[0]["baseRefName"]) == (card.commit, "main")
    assert "Added a." in github.requests[0]["body"]
    with pytest.raises(RefusalError, match="open pull request"):
        shop.do("merge", card)

    commit = accept(shop, github, card, how)
    assert (fresh(opened).state, fresh(opened).merge_commit, fresh(opened).pushed) == ("merged", commit, True)
    assert (shop.repo.head(), Job.objects.count()) == (before, 0)
    for each in (parent, card):
        shop.do("finalize", each)
    shop.jobs()
    assert shop.repo.lanes() == []
    assert shop.run(shop.card(card), "grep -q 2 a").status == "done"


def test_rework_or_a_crash_opens_no_second_pull_request(shop, github):
    card = shop.approved("echo 1 > a")
    shop.merge(card)
    Landing.objects.update(state="queued", url="")
    shop.jobs(everything=True)
    shop.do("reopen", card, reason="More.")
    card = shop.run(card, "echo 2 > a")
    shop.do("approve", card)
    assert shop.merge(card).state == "pull_request"
    assert (len(github.requests), github.remote.head(card.branch)) == (1, card.commit)


def test_a_closed_pull_request_leaves_the_work_unmerged_and_another_can_be_opened(shop, github):
    card = shop.approved("echo 1 > a")
    opened = shop.merge(card)
    github.requests[0]["state"] = "CLOSED"
    shop.jobs(everything=True)
    assert (fresh(opened).state, fresh(card).unmerged) == ("closed", True)
    assert shop.merge(card).url == github.requests[1]["url"]


def test_a_gh_that_is_not_signed_in_says_so(shop, github):
    github.signed_in = False
    failed = shop.merge(shop.approved("echo 1 > a"))
    assert (failed.state, github.remote.lanes()) == ("failed", [])
    assert "401" in failed.detail
