import pytest

from cockpit.live.follower import view_of
from cockpit.live.socket import audience
from kanban.models import Run


def asks(client, path="/live/", host="localhost:8470", origin="http://localhost:8470", query=""):
    cookie = "; ".join(f"{name}={morsel.value}" for name, morsel in client.cookies.items())
    headers = [(b"host", host.encode()), (b"origin", origin.encode()), (b"cookie", cookie.encode())]
    return audience({"path": path, "headers": headers, "query_string": query.encode()})


def test_a_socket_follows_only_what_its_session_may_see(founder, tenant, client):
    assert (asks(founder), asks(founder, "/t/live/", query="tenant=other")) == ("", "other")
    assert (asks(tenant), asks(tenant, "/t/live/", query="tenant=other")) == (None, "acme")
    assert (asks(client), asks(client, "/t/live/", query="tenant=acme"), asks(founder, "/x/")) == (None, None, None)


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://localhost:3000"},
        {"origin": ""},
        {"origin": "null"},
        {"host": "example.com", "origin": "http://example.com"},
    ],
)
def test_another_port_or_host_is_refused(founder, headers):
    assert asks(founder, **headers) is None


def test_the_public_address_is_accepted_behind_a_proxy(founder, settings):
    settings.COCKPIT_URL = "https://cockpit.example.com/"
    assert asks(founder, origin="https://cockpit.example.com") == ""


def test_a_step_is_news_to_founders_and_not_to_tenants(board):
    run = board.running(tenant="acme")
    founders, tenants = view_of(""), view_of("acme")
    Run.objects.filter(id=run.id).update(step="Reading")
    assert view_of("") != founders
    board.do("comment", run.card_id, body="Internal.")
    board.card(tenant="other")
    assert view_of("acme") == tenants
    board.complete(run)
    assert view_of("acme") != tenants
