"""Every address in the URL and socket tables, by every role, in both modes. A new route is walked with no edit here."""

import re

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import URLResolver, get_resolver, is_valid_path

from cockpit.live.follower import EVERYTHING
from cockpit.live.socket import audience
from cockpit.tenant.sight import Sight
from kanban.actor import OWNER
from kanban.flow.access import MakeShareLink
from kanban.flow.execute import execute
from kanban.flow.people import CreateUser
from kanban.flow.tokens import MakeChatToken
from kanban.models import Run
from profiles.secrets import digest

ROLES = ["stranger", "tenant", "other tenant", "share link", "run", "chat", "founder"]


def paths_of(patterns, values, prefix="/"):
    def fill(part):
        if part["converted"]:
            return values.get(part["converted"], "1")
        guesses = [values.get(part["name"], "1"), part["rule"].split("|")[0], "1" * 40]
        return next((guess for guess in guesses if re.fullmatch(part["rule"], guess)), "1")

    parts = r"\(\?P<(?P<name>\w+)>(?P<rule>(?:[^()]|\([^()]*\))*)\)|<(?:\w+:)?(?P<converted>\w+)>"
    for each in patterns:
        path = prefix + re.sub(parts, fill, str(each.pattern)).strip("^$")
        yield from paths_of(each.url_patterns, values, path) if isinstance(each, URLResolver) else [path]


@pytest.fixture
def caller(board, role):
    """A client with the role's credential, and real values for the parts of an address."""
    run = board.running(tenant="acme")
    Run.objects.filter(id=run.id).update(token_digest=digest("of-a-run"))
    file = board.do("attach", run.card_id, filename="a.txt", content_base64="YQ==").data["attachment_id"]
    key = board.do("share-file", run.card_id, attachment_id=file).data["share"]
    board.do("set-portal", logo_base64="R0lGODlh")
    secret = execute(MakeShareLink(tenant="acme"), OWNER).text.split("/")[-2]
    values = {"card_id": run.card_id, "slug": "main", "key": key, "attachment_id": str(file), "run_id": str(run.id)}

    bearer = {"run": "of-a-run", "chat": execute(MakeChatToken(name="writer"), OWNER).text, "share link": secret}
    client = Client(headers={"Authorization": f"Bearer {bearer[role]}"} if role in bearer else {})
    if role == "share link":
        assert client.get(f"/s/{secret}/").status_code == 200
        values["secret"] = secret
    elif role == "founder":
        client.force_login(User.objects.get(username="owner"))
    elif "tenant" in role:
        execute(CreateUser(name="guest", tenant="acme" if role == "tenant" else "other"), OWNER)
        client.force_login(User.objects.get(username="guest"))
    return client, values


def outcome(response):
    if response.status_code == 302 and response.url.startswith("/login/?next="):
        return "sign in"
    if response.status_code == 403 and "Your account cannot open" in response.text:
        return "refused"
    if response.status_code == 403 and "This link no longer works" in response.text:
        return "dead link"
    assert response.status_code < 500
    return {401: "no token", 404: "absent", 405: "wrong method"}.get(response.status_code, "served")


def allowed(role, mode, method, path):
    """The rules, written apart from the code that enforces them."""
    is_tenant, reading = role in ("tenant", "other tenant"), method == "get"
    if path in ("/healthz", "/login/", "/logout/"):
        return {"served"}
    if path.startswith(("/login/", "/invite/")):
        return {"dead link"} if reading or path.startswith("/invite/") else {"wrong method"}
    if path.startswith("/s/"):
        return {"served" if role == "share link" else "dead link"} if reading else {"wrong method"}
    for_tenants = path in ("/", "/password/") or path.startswith("/t/")
    if mode == "tenant" and not for_tenants:
        return {"absent"}
    if path.startswith("/api/hooks/"):
        return {"wrong method" if reading else "no token"}
    if path.startswith("/api/"):
        return {"served", "wrong method", "absent"} if role in ("run", "chat") else {"no token"}
    if role == "founder":
        # Django refuses its autocomplete without arguments.
        refused = mode == "tenant" or path == "/admin/autocomplete/"
        return {"refused"} if refused else {"served", "wrong method", "absent"}
    if not is_tenant:
        return {"sign in"}
    if path.startswith("/t/") and not reading:
        return {"wrong method"}
    if path.startswith("/t/files/") and role == "other tenant":
        return {"absent"}
    return {"served" if for_tenants else "refused"}


@pytest.mark.parametrize("role", ROLES)
def test_every_route_gives_each_role_only_its_due(caller, role, mode):
    client, values = caller
    tables = [get_resolver(table).url_patterns for table in ("cockpit.urls", "cockpit.tenant.urls")]
    paths = {path for table in tables for path in paths_of(table, values)}
    assert {"/", f"/c/{values['card_id']}/", "/do/1/", "/admin/", "/api/cli", "/t/", "/people/"} <= paths
    assert [path for path in paths if not is_valid_path(path)] == []
    mode, wrong = mode(), []
    for path in [*sorted(paths - {"/logout/"}), "/not-a-page/", "/logout/"]:
        # A founder's empty form could really act, and sign them out.
        for method in ("get",) if (role, mode) == ("founder", "founder") else ("get", "post"):
            response = getattr(client, method)(path)
            assert "default-src 'none'" in response["Content-Security-Policy"], path
            if outcome(response) not in allowed(role, mode, method, path):
                wrong.append((method, path, outcome(response)))
    assert wrong == []


@pytest.mark.parametrize("role", ROLES)
def test_every_socket_follows_only_what_each_role_may_see(caller, role, mode):
    client, values = caller
    headers = [(b"cookie", "; ".join(f"{name}={each.value}" for name, each in client.cookies.items()).encode())]
    headers.append((b"authorization", client.defaults.get("HTTP_AUTHORIZATION", "").encode()))
    on_main_server = mode() == "founder"
    expected = {
        "tenant": {"/t/live/": Sight("acme")},
        "other tenant": {"/t/live/": Sight("other")},
        "share link": {f"/s/{values.get('secret')}/live/": Sight("acme")},
        "founder": {"/live/": EVERYTHING, "/t/live/": Sight("acme")} if on_main_server else {},
    }.get(role, {})
    paths = [*paths_of(get_resolver("cockpit.live.urls").url_patterns, values), "/", "/t/", "/not-a-socket/"]
    followed = {path: audience({"path": path, "headers": headers, "query_string": b"tenant=acme"}) for path in paths}
    assert {path: subject for path, subject in followed.items() if subject} == expected
