"""Sockets, Host and Origin, and the Tenant Instance, on real servers."""

import json
from urllib.parse import urlsplit

import pytest

from cockpit.live.follower import EVERYTHING, view_of
from cockpit.live.socket import ACCESS_ENDED
from cockpit.tenant.sight import Sight
from kanban.models import Run
from tests.support.cockpit import Cockpit
from tests.support.web import PATIENCE, Visitor, tenant_instance, until_closed

PASSWORD = "correct horse battery"


@pytest.fixture(scope="module")
def servers(tmp_path_factory, migrated_folder):
    main = Cockpit(tmp_path_factory.mktemp("servers"), migrated_folder)
    beside = tenant_instance(main)
    try:
        main.serve("--no-dispatch").run("flow", "create-board", "main")
        beside.serve()
        main.card("Logo", "--tenant", "acme")
        yield {"founder": main, "tenant": beside}
        assert "Traceback" not in main.log + beside.log, main.log + beside.log
    finally:
        if beside.server:
            assert beside.stop() == 0
        main.close()


def path_of(main, *words):
    return urlsplit(main.run("user", *words).stdout.strip()).path


def signed_in(main, server, name, *role):
    visitor = Visitor(server.url)
    invite = path_of(main, "invite", name, *role)
    assert visitor.submit(invite, new_password1=PASSWORD, new_password2=PASSWORD).status == 302
    return visitor


def test_a_step_is_news_to_founders_and_not_to_tenants(board):
    run = board.running(tenant="acme")
    founders, tenants = view_of(EVERYTHING), view_of(Sight("acme"))
    Run.objects.filter(id=run.id).update(step="Reading")
    assert view_of(EVERYTHING) != founders
    board.do("comment", run.card_id, body="Internal.")
    board.card(tenant="other")
    assert view_of(Sight("acme")) == tenants
    board.complete(run)
    assert view_of(Sight("acme")) != tenants


@pytest.mark.parametrize("mode", ["founder", "tenant"])
def test_a_tenant_gets_frames_only_for_its_own_changes_until_its_link_is_revoked(servers, mode):
    main, visitor = servers["founder"], Visitor(servers[mode].url)
    ours, theirs = (main.card("A card", "--tenant", slug) for slug in ("acme", "other"))
    links = [main.json("user", "share-link", slug) for slug in ("acme", "other")]
    quiet, told = (visitor.listen(urlsplit(link["url"]).path + "live/") for link in links)
    main.flow("comment", ours, "Internal.")
    main.flow("share-update", theirs, "For the other tenant.")
    assert told.recv(PATIENCE) == "changed"
    main.flow("start", theirs)
    assert told.recv(PATIENCE) == "changed"
    for link, opened in zip(links, (quiet, told), strict=True):
        main.run("user", "revoke-link", link["id"])
        assert until_closed(opened) == ([], ACCESS_ENDED)
    assert visitor.listen(urlsplit(links[0]["url"]).path + "live/") is None


@pytest.mark.parametrize(("mode", "path"), [("founder", "/live/"), ("tenant", "/t/live/")])
def test_whatever_ends_a_sign_in_closes_its_sockets(servers, mode, path):
    main, server, name = servers["founder"], servers[mode], f"leaving-{mode}"
    first = signed_in(main, server, name, *(["--founder"] if mode == "founder" else ["--tenant", "acme"]))
    new = {"old_password": PASSWORD, "new_password1": PASSWORD[::-1], "new_password2": PASSWORD[::-1]}
    endings = [
        lambda visitor: first.submit("/password/", **new),
        lambda visitor: visitor.submit("/logout/"),
        lambda visitor: main.run("user", "sign-out", name),
        lambda visitor: main.run("user", "deactivate", name),
    ]
    for end in endings:
        visitor = Visitor(server.url)
        visitor.ask(path_of(main, "link", name))
        opened = visitor.listen(path)
        end(visitor)
        assert until_closed(opened)[1] == ACCESS_ENDED
        assert visitor.listen(path) is None


@pytest.mark.parametrize("mode", ["founder", "tenant"])
def test_host_and_origin_are_checked_with_their_port(servers, mode):
    main, server = servers["founder"], servers[mode]
    visitor, link, port = Visitor(server.url), path_of(main, "share-link", "acme"), server.port
    visitor.listen(f"{link}live/").close()
    assert visitor.ask(link, Host=f"localhost:{port}", Origin=f"http://localhost:{port}").status == 200
    for host in (f"127.0.0.1:{port + 1}", "127.0.0.1", f"example.com:{port}"):
        assert {visitor.ask(path, Host=host).status for path in (link, "/mcp", "/api/tools")} == {400}
        assert visitor.listen(f"{link}live/", f"http://{host}", host) is None
    for origin in (f"http://127.0.0.1:{port + 1}", f"https://127.0.0.1:{port}", "http://127.0.0.1", "null"):
        assert {visitor.ask(path, Origin=origin).status for path in (link, "/mcp", "/api/tools")} == {403}
        assert visitor.listen(f"{link}live/", origin) is None
    assert visitor.listen(f"{link}live/", "") is None


def test_mcp_takes_only_tokens_and_is_absent_from_a_tenant_instance(servers):
    main, beside = servers.values()
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    kinds = {"Content_Type": "application/json", "Accept": "application/json, text/event-stream"}
    token, share = main.json("user", "token")["token"], path_of(main, "share-link", "acme").split("/")[2]
    tenant, founder = signed_in(main, main, "asking", "--tenant", "acme"), Visitor(main.url)
    founder.ask(path_of(main, "link"))
    assert [each.ask("/mcp", body, **kinds).status for each in (Visitor(main.url), tenant, founder)] == [401] * 3
    answers = [
        Visitor(server.url).ask("/mcp", body, Authorization=f"Bearer {secret}", **kinds).status
        for server, secret in ((main, share), (main, token), (beside, token))
    ]
    assert answers == [401, 200, 404]


def test_a_tenant_instance_lets_in_only_tenants_with_its_own_sessions(servers):
    main, beside = servers.values()
    signed_in(main, main, "partner", "--founder")
    stranger, link = Visitor(beside.url), path_of(main, "link", "partner")
    assert "do not match" in stranger.submit("/login/", username="partner", password=PASSWORD).text
    assert [stranger.ask(path).status for path in (link, path_of(main, "invite", "partner"))] == [403, 403]
    assert Visitor(main.url).ask(link).status == 302

    there, here = signed_in(main, main, "buyer", "--tenant", "acme"), Visitor(beside.url)
    assert here.submit("/login/", username="buyer", password=PASSWORD).headers["Location"] == "/t/"
    assert "Logo" in here.ask("/t/").text and not here.cookies.keys() & there.cookies.keys()
    stranger.cookies["portal_session"] = there.cookies["cockpit_session"]
    there.cookies["cockpit_session"] = here.cookies["portal_session"]
    assert [each.ask("/t/").status for each in (stranger, there)] == [302, 302]
    paths = {"/healthz": 200, "/static/tenant/portal.js": 200, "/static/js/verbs.js": 404, "/admin/": 404}
    assert {path: here.ask(path).status for path in paths} == paths


def test_a_tenant_instance_never_migrates_or_makes_a_founder(installation, tmp_path):
    empty = {"COCKPIT_MODE": "tenant", "COCKPIT_HOME": str(tmp_path / "empty"), "DATABASE_URL": ""}
    assert "never migrates" in installation.run("serve", "--port", "0", env=empty, status=1).stderr
    assert not (tmp_path / "empty/cockpit.sqlite3").exists()

    beside = tenant_instance(installation)
    assert "only command" in beside.run("user", "link", status=1).stderr
    beside.serve("--link")
    try:
        assert Visitor(beside.url).ask("/healthz").status == 200
        assert not any(each.is_socket() or each.name == "address" for each in installation.home.iterdir())
    finally:
        beside.stop()
    assert [installation.query(f"SELECT * FROM {table}") for table in ("auth_user", "kanban_machine")] == [[], []]

    installation.query("DELETE FROM django_migrations WHERE app = 'kanban' RETURNING id")
    assert "never migrates" in beside.run("serve", "--port", "0", status=1).stderr
