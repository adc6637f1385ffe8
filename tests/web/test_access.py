import re
import sqlite3
import subprocess
import sys

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.db import DatabaseError
from django.test import Client

from kanban.dispatch import health
from profiles.people import new_sign_in_path


def test_a_user_who_is_neither_founder_nor_tenant_gets_nothing(board, client):
    client.force_login(User.objects.create_superuser("admin"))
    assert {client.get(path).status_code for path in ("/", "/t/", "/admin/")} == {403}


def test_a_link_signs_in_once_and_a_head_request_does_not_spend_it(board, client):
    path = new_sign_in_path(User.objects.get(username="owner"))
    assert client.head(path).status_code == 405
    assert client.get(path).url == "/"
    assert client.get("/").status_code == 200
    again = Client().get(path)
    assert (again.status_code, "no longer works" in again.text) == (403, True)


def test_a_password_signs_in_and_signing_out_ends_that(board, client):
    user = User.objects.get(username="owner")
    user.set_password("right")
    user.save()
    assert "do not match" in client.post("/login/", {"username": "owner", "password": "wrong"}).text
    elsewhere = {"username": "owner", "password": "right", "next": "https://example.com/"}
    assert client.post("/login/", elsewhere).url == "/"
    client.get("/logout/")
    assert client.get("/").status_code == 200
    client.post("/logout/")
    assert client.get("/").status_code == 302


def test_a_form_without_its_token_is_refused(board):
    client = Client(enforce_csrf_checks=True)
    client.force_login(User.objects.get(username="owner"))
    assert "This form has expired" in client.post("/do/create/", {"title": "Forged"}).text
    assert not board.board.cards.exists()


def test_pages_have_a_strict_policy_and_nothing_that_it_would_block(founder):
    policy = founder.get("/")["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    # A filter in hx-trigger needs eval, and without it htmx fires on every event.
    banned = re.compile(r"""hx-on|hx-trigger="[^"]*\[|\sstyle=|<style|\son[a-z]+=|<script(?![^>]*src=)|src="https?:""")
    templates = list((settings.ASSETS / "templates").rglob("*.html"))
    assert templates and [path.name for path in templates if banned.search(path.read_text())] == []


def test_an_unknown_card_board_or_page_is_a_404_that_says_so(founder):
    for path, words in {"/c/t_00000000/": "no card", "/b/mian/": "Did you mean main?", "/x/": "no page"}.items():
        response = founder.get(path)
        assert (response.status_code, words in response.text) == (404, True)


def test_a_damaged_database_is_named_even_when_no_one_can_be_identified(founder, monkeypatch):
    def damaged(user):
        cause = sqlite3.DatabaseError("database disk image is malformed")
        cause.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise DatabaseError from cause

    monkeypatch.setattr(health, "_alert", None)
    with monkeypatch.context() as patch:
        patch.setattr("cockpit.access.identify", damaged)
        response = founder.get("/")
        assert (response.status_code, "database is damaged" in response.text) == (503, True)
        assert "database" not in founder.get("/t/").text
    assert "database is damaged" in founder.get("/").text


def test_a_bug_gets_our_own_page(founder, monkeypatch):
    monkeypatch.setattr("cockpit.founder.workbench.sizes", None)
    founder.raise_request_exception = False
    response = founder.get("/")
    assert (response.status_code, "Something went wrong" in response.text) == (500, True)


def load_settings(tmp_path, **environment):
    script = "from cockpit.settings import *; print(ALLOWED_HOSTS[-1], CSRF_TRUSTED_ORIGINS, SESSION_COOKIE_SECURE)"
    environment["COCKPIT_HOME"] = str(tmp_path)
    return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("COCKPIT_MAX_RUNS", "many"),
        ("COCKPIT_MAX_RUNS", "0"),
        ("DATABASE_URL", "postgress://user:hidden@localhost/cockpit"),
        ("DATABASE_URL", "postgres://user:hidden@localhost:port/cockpit"),
        ("COCKPIT_URL", "cockpit.example.com"),
        ("COCKPIT_MODE", "tenants"),
        ("COCKPIT_PROXIES", "nginx"),
    ],
)
def test_a_bad_setting_stops_the_start_by_name(installation, name, value):
    said = installation.run("profile", "list", env={name: value}, status=1).stderr
    assert said.startswith(f"The cockpit cannot start: {name}") and "hidden" not in said


def test_the_public_address_is_allowed(tmp_path):
    loaded = load_settings(tmp_path, COCKPIT_URL="https://Cockpit.example.com:8443/")
    assert loaded.stdout == "cockpit.example.com ['https://cockpit.example.com:8443'] True\n", loaded.stderr
