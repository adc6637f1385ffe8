import logging
import re
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.utils import timezone

from cockpit.accounts.attempts import minutes_to_wait
from cockpit.tenant.instance import ForbiddenWriteError, only_sign_in_data
from kanban.actor import OWNER, bearer_of
from kanban.errors import ForbiddenError, RefusalError
from kanban.flow.execute import execute
from kanban.flow.registry import command_named
from kanban.models import Card, Invite, ShareLink
from profiles.models import Profile, TenantUser, Token
from tests.support.board import fresh
from tests.support.markup import read

GOOD = "correct horse battery"


def user(verb, actor=OWNER, **values):
    return execute(command_named(verb, "user").from_values(values), actor, request_key="again")


def path_of(verb, **values):
    return urlsplit(user(verb, **values).text).path


def choose(client, path, password=GOOD, **more):
    return client.post(path, {"new_password1": password, "new_password2": password, **more})


def sign_in(name, password, address="192.0.2.1"):
    return Client(REMOTE_ADDR=address).post("/login/", {"username": name, "password": password}).status_code


def test_an_invite_is_spent_only_by_choosing_a_good_password(board, client, mode):
    invite = path_of("invite", name="buyer", tenant="acme")
    mode()
    assert client.get(invite)["Referrer-Policy"] == "strict-origin"
    for weak, why in {"short": "too short", "password123": "too common", "90817263545": "numeric"}.items():
        assert why in choose(client, invite, weak).text
    assert choose(client, invite).url == "/t/" and client.get("/t/").status_code == 200
    assert (choose(Client(), invite).status_code, sign_in("buyer", GOOD)) == (403, 302)


def test_invites_and_share_links_end_when_replaced_revoked_or_expired(board, client):
    replaced, revoked = path_of("invite", name="partner", founder=True), path_of("invite", name="partner")
    assert [client.get(path).status_code for path in (replaced, revoked)] == [403, 200]
    user("sign-out", name="partner")
    expiring = [path_of("invite", name="buyer", tenant="acme"), path_of("share-link", tenant="acme", expires="1h")]
    assert [client.get(path).status_code for path in (revoked, *expiring)] == [403, 200, 200]
    assert ShareLink.objects.get().expires_at < timezone.now() + timedelta(minutes=61)
    for model in (Invite, ShareLink):
        model.objects.update(expires_at=timezone.now())
    assert [client.get(path).status_code for path in expiring] == [403, 403]


def test_a_new_password_needs_the_old_one_and_signs_out_other_browsers(tenant, mode):
    elsewhere = Client()
    elsewhere.force_login(User.objects.get(username="customer"))
    unused = path_of("link", name="customer")
    mode()
    assert choose(tenant, "/password/").status_code == 302
    assert [each.get("/t/").status_code for each in (tenant, elsewhere)] == [200, 302]
    assert elsewhere.get(unused).status_code == 403
    assert choose(tenant, "/password/", "another long one", old_password=GOOD).status_code == 302
    assert [choose(tenant, "/password/", old_password="guess").status_code for _ in range(6)] == [400] * 5 + [429]


def test_guessing_is_limited_by_name_and_by_address(board):
    choose(Client(), path_of("invite", name="owner"))
    assert [sign_in("owner", GOOD) for _ in range(6)] == [302] * 6
    assert [sign_in(name, "guess") for name in ("owner", " owner", "ｏwner", "owner", "owner")] == [200] * 5
    assert (sign_in("owner", GOOD), sign_in("owner", GOOD, "192.0.2.2")) == (429, 302)


def test_one_network_cannot_try_many_names_nor_many_addresses_one_name(rf):
    def is_refused(name, address):
        return minutes_to_wait(rf.get("/", REMOTE_ADDR=address), name) > 0

    assert [is_refused(f"name{n}", f"2001:db8::{n}") for n in range(61)] == [False] * 60 + [True]
    assert [is_refused("owner", f"192.0.2.{n}") for n in range(101)] == [False] * 100 + [True]


def test_deactivating_a_founder_ends_all_their_access_for_good_and_pools_their_cards(board, client):
    client.force_login(User.objects.get(username="cofounder"))
    token = user("token", name="cofounder").text
    kept = urlsplit(user("invite", board.cofounder, name="second-self", founder=True).text).path
    held, finished = board.card(), board.card()
    for card in (held, finished):
        board.do("start", card, actor=board.cofounder)
    board.do("solve", finished, actor=board.cofounder, summary="Done.")
    assert user("deactivate", name="cofounder").data["pooled"] == [held.id]
    assert (fresh(held).in_pool, fresh(finished).assignee_id) == (True, "cofounder")
    user("activate", name="cofounder")
    assert (client.get("/").status_code, Client().get(kept).status_code) == (302, 403)
    with pytest.raises(ForbiddenError):
        bearer_of(token)


def test_only_the_owner_passes_on_the_role_and_must_before_leaving(board, tenant):
    refused = [
        ("deactivate", board.cofounder, "owner", "is the owner"),
        ("deactivate", board.cofounder, "cofounder", "yourself"),
        ("make-owner", board.cofounder, "cofounder", "Only the owner"),
        ("make-owner", board.owner, "customer", "not an active founder"),
    ]
    for verb, actor, name, why in refused:
        with pytest.raises(RefusalError, match=why):
            user(verb, actor, name=name)
    user("make-owner", board.owner, name="cofounder")
    user("deactivate", name="owner")
    assert board.card(actor=OWNER).created_by == "cofounder"
    assert {each["name"]: each["state"] for each in user("list").data}["owner"] == "deactivated"


def test_a_secret_made_in_the_browser_is_shown_once_and_stored_nowhere(founder, tenant):
    made = [
        founder.post("/people/", {"verb": "invite", "name": "partner", "founder": "on"}),
        founder.post("/people/", {"verb": "share-link", "tenant": "acme", "expires": "7d"}),
        founder.post("/account/", {"verb": "token", "label": "laptop", "name": "cofounder"}),
    ]
    secrets = [re.search(r"[a-z]+_[\w-]{43}", read(each).find("id", "secret").text)[0] for each in made]
    secrets += [path_of(verb, name="partner").split("/")[2] for verb in ("link", "invite")]
    assert bearer_of(secrets[2]).name == "owner" and all("no-store" in each["Cache-Control"] for each in made)
    kept = founder.get("/people/").text + founder.get("/account/").text + str(founder.cookies)
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            kept += repr(cursor.fetchall())
    assert "laptop" in kept and [secret for secret in secrets if secret in kept] == []

    founder.post("/account/", {"verb": "revoke", "id": Token.objects.get().id})
    founder.post("/people/", {"verb": "revoke-link", "id": ShareLink.objects.get().id})
    assert not Token.objects.exists() and not ShareLink.objects.exists()


def test_the_people_page_confirms_grave_changes_and_keeps_refused_text(founder):
    change = {"verb": "make-owner", "name": "cofounder"}
    assert "Make cofounder the owner?" in founder.post("/people/", change).text
    assert Profile.objects.get(is_owner=True).name == "owner"
    founder.post("/people/", change | {"confirmed": "1"})
    assert Profile.objects.get(is_owner=True).name == "cofounder"
    refused = read(founder.post("/people/", {"verb": "invite", "name": "no spaces", "tenant": "acme"}), 400)
    assert "not a valid name" in refused.text and "no spaces" in refused.values("value")


def test_the_form_for_a_newcomer_never_makes_a_link_to_an_existing_account(founder):
    assert "new" in read(founder.get("/people/")).find("id", "invite").values("name")
    refused = read(founder.post("/people/", {"verb": "invite", "new": "1", "name": "cofounder", "tenant": ""}), 400)
    assert "Name their tenant" in refused.text and "/invite/" not in refused.text


def test_an_uploaded_logo_reaches_the_portal_and_can_run_nothing(founder, tenant):
    def upload(content):
        return founder.post("/people/", {"verb": "set-portal", "logo": SimpleUploadedFile("logo.svg", content)})

    assert "not a PNG" in upload(b"<html>").text and "over the limit" in upload(b"GIF89a" * 90_000).text
    upload(b"<svg/>")
    logo = tenant.get(read(tenant.get("/t/")).values("src")[-1])
    assert (logo.content, logo["Content-Security-Policy"].split(";")[0]) == (b"<svg/>", "sandbox")
    founder.post("/people/", {"verb": "set-portal", "clear": ""})
    assert tenant.get("/t/logo/").status_code == 404


@pytest.mark.parametrize(
    "change",
    [
        lambda: Card.objects.update(title="Changed"),
        lambda: User.objects.create_user("new"),
        lambda: User.objects.update(is_active=True),
        lambda: User.objects.update(password="", is_superuser=True),
        lambda: TenantUser.objects.all().delete(),
        lambda: Invite.objects.update(digest=""),
        lambda: connection.cursor().execute('DROP TABLE "django_session"'),
    ],
)
def test_a_tenant_instance_cannot_write_anything_else(board, change):
    with connection.execute_wrapper(only_sign_in_data), pytest.raises(ForbiddenWriteError):
        change()


@pytest.mark.parametrize("logger", ["django.request", "daphne.server"])
def test_logs_mask_links_even_in_a_traceback(board, tenant, logger):
    paths = [path_of("link"), path_of("invite", name="owner"), path_of("share-link", tenant="acme")[:-5]]
    error = ValueError(paths[0].split("/")[2])
    record = logging.LogRecord(logger, logging.ERROR, "", 0, "Failed: %s", (paths,), (ValueError, error, None))
    console = next(each for each in logging.getLogger().handlers if each.name == "console")
    assert console.format(record).endswith(
        "Failed: ['/login/[hidden]/', '/invite/[hidden]/', '/s/[hidden]']\nValueError: [hidden]"
    )
