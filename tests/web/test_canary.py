"""A canary in every field that a tenant must not see, and a crawl of all that they can reach."""

import itertools
import re
from urllib.parse import urljoin

import pytest
from django.apps import apps
from django.db import models
from django.test import Client
from django.utils import timezone

from cockpit.live.follower import view_of
from cockpit.tenant.sight import Sight
from kanban.actor import OWNER
from kanban.flow.access import MakeShareLink
from kanban.flow.execute import execute
from kanban.models import Attachment, Card, Share, ShareLink
from profiles.models import Profile
from tests.support.markup import read

NUMBER = 987654
OURS = [model for model in apps.get_models() if model._meta.app_label in ("kanban", "profiles")]

# The rows in which a field is meant for tenant `acme`. In every other row it gets a canary.
ON_VIEW = {"tenant": "acme", "board__private": False, "cancelled": False}
SHARED = {"tenant": "acme"} | {f"card__{name}": value for name, value in ON_VIEW.items()}
MEANT = {
    "Card.title": ON_VIEW | {"title_shared": True},
    "Tenant.name": {"slug": "acme"},
    "Share.text": SHARED,
    "Attachment.filename": {f"shares__{name}": value for name, value in SHARED.items()},
    "Attachment.size": {f"shares__{name}": value for name, value in SHARED.items()},
    **{f"PortalBrand.{name}": {"tenant": None} for name in ("name", "logo_type", "logo_version")},
}
# The product needs these as they are, so their own values are looked for.
KEPT = {"Attachment.key", "ShareLink.digest", "Profile.time_zone"}
# Values that a model's constraints ask for, when the test has to make a row of it.
NEEDS = {"Fallback": {"profile_id": "builder", "lender_id": "writer"}}


def set_the_scene(board):
    board.do("create-board", slug="canary-board")
    board.do("create-board", slug="canary-private")
    run = board.running("Logo", tenant="acme", board="canary-board")
    handed_out = board.card(actor=run, assignee="writer")
    Card.objects.filter(id=handed_out.id).update(lane="h")
    delivered = board.complete(board.running(f"After {run.card_id.upper()}", tenant="acme", board="canary-board"))
    board.do("finalize", delivered)
    board.do("link", parent_id=board.card(tenant="canary-rival").id, child_id=board.card("Next", tenant="acme").id)
    board.do("relate", card_id=run.card_id, other_id=delivered.id)
    board.do("wormhole", run.card_id, question="Which?")
    private = board.card(tenant="acme", board="canary-private")
    discarded, moved_out, moved_in = (board.card("Moved", tenant=slug) for slug in ("acme", "acme", "canary-rival"))
    for card in (delivered, private, discarded, moved_out, moved_in, board.card(tenant="canary-rival")):
        board.do("share-update", card, text=f"See https://example.com/c/{run.card_id}/ <b>now</b>")
        attach = {"filename": f"{run.card_id}.txt", "content_base64": "YQ=="}
        board.do("attach", card, **attach)
        board.do("share-file", card, attachment_id=board.do("attach", card, **attach).data["attachment_id"])
    board.do("set-board", slug="canary-private", private="on")
    board.do("discard", discarded)
    board.do("edit", moved_out, tenant="canary-rival")
    board.do("edit", moved_in, tenant="acme")
    board.do("set-portal", name="Studio", logo_base64="R0lGODlh")
    board.do("set-portal", name="Theirs", logo_base64="R0lGODlhYQ==", tenant="canary-rival")
    return run


def a_row_of(model, run):
    """Tied to the tenant's card wherever it can be."""
    if isinstance(run, model) or isinstance(run.card, model):
        return run if isinstance(run, model) else run.card
    if row := model.objects.first():
        return row
    values = {}
    for field in model._meta.concrete_fields:
        if field.is_relation and (not field.null or field.related_model is Card):
            values[field.attname] = a_row_of(field.related_model, run).pk
        elif field.null or field.has_default() or field.auto_created:
            continue
        elif field.choices:
            values[field.name] = field.choices[0][0]
        else:
            kinds = {models.DateTimeField: timezone.now(), models.JSONField: {}, models.BooleanField: False}
            kinds[models.BinaryField] = b"canary"
            is_text = isinstance(field, models.CharField | models.TextField)
            values[field.name] = "canary" if is_text else kinds.get(type(field), 1)
    return model.objects.create(**values | NEEDS.get(model.__name__, {}))


def plant(run):
    """Returns what must never be seen."""
    serial, forbidden = itertools.count(), {"canary", str(NUMBER), f"{NUMBER:,}", "hermes", "cockpit flow"}
    for model in OURS:
        a_row_of(model, run)
    for model in OURS:
        for field in model._meta.concrete_fields:
            name = f"{model.__name__}.{field.name}"
            if field.primary_key or field.is_relation or field.choices:
                continue
            rows = model.objects.exclude(pk__in=model.objects.filter(**MEANT.get(name, {"pk__in": []})))
            if name in KEPT:
                forbidden |= set(filter(None, rows.values_list(field.name, flat=True)))
                continue
            for key in list(rows.values_list("pk", flat=True)):
                if isinstance(field, models.CharField | models.TextField | models.JSONField):
                    value = f"canary{next(serial)}"[: field.max_length]
                    assert "canary" in value, name
                elif isinstance(field, models.IntegerField | models.DecimalField | models.FloatField):
                    value = NUMBER
                else:
                    continue
                model.objects.filter(pk=key).update(**{field.name: value})
    return (
        forbidden | set(Card.objects.values_list("id", flat=True)) | set(Profile.objects.values_list("name", flat=True))
    )


def crawl(client, starts):
    seen, waiting = {}, list(starts)
    while waiting:
        if (path := waiting.pop()) in seen:
            continue
        response = client.get(path)
        seen[path] = f"{response.status_code} {response.headers} {response.cookies} {response.text}"
        if response["Content-Type"].startswith("text/html") and response.content:
            page = read(response, response.status_code)
            found = [urljoin(path, link) for link in page.values("href") + page.values("src")]
            waiting += [link for link in found if link.startswith("/") and not link.startswith("/static/")]
    return seen


@pytest.mark.parametrize("way_in", ["account", "share link"])
def test_no_canary_reaches_a_tenant(board, tenant, mode, way_in):
    run = set_the_scene(board)
    link = "/s/" + execute(MakeShareLink(tenant="acme"), OWNER).text.split("/s/")[1]
    forbidden = plant(run)
    assert Card.objects.get(id=run.card_id).body.startswith("canary") and ShareLink.objects.get().label
    client, root = (tenant, "/t/") if way_in == "account" else (Client(), link)
    files = [f"{root}files/{key}/" for key in Share.objects.values_list("key", flat=True)]
    sections = [f"{root}?section={name}" for name in ("updates", "files", "planned", "nothing")]
    errors = [f"{root}x/", f"{root}?page=0", "/b/main/", f"/attachments/{Attachment.objects.first().id}/", "/admin/"]
    mode()
    seen = crawl(client, [root, *files, *sections, *errors])
    seen["another tenant"] = re.sub(r"tenant=canary-rival", "", client.get(f"{root}?tenant=canary-rival").text)
    seen["what its socket follows"] = repr(view_of(Sight("acme")))

    assert [(path, word) for path, text in seen.items() for word in forbidden if word in text.lower()] == []
    assert sum(seen[path].startswith("200") for path in files) == 1
    assert {f"{root}?lane=t", f"{root}?lane=th"} < seen.keys() and any("logo/" in path for path in seen)
    for words in ("Logo", "After another item", "item.txt", "&lt;b&gt;now", "Supporting work", "Studio"):
        assert words in seen[root]
    assert not re.search(r"<button|<form|data-verb|data-card|(href|src)=\"[^\"]*/\d{1,9}/", seen[root])


def test_what_is_another_tenants_answers_like_what_does_not_exist(board, tenant, mode):
    theirs = board.card(tenant="other")
    file = board.do("attach", theirs, filename="a.txt", content_base64="YQ==").data["attachment_id"]
    key = board.do("share-file", theirs, attachment_id=file).data["share"]
    mode()

    def answer(path):
        response = tenant.get(path)
        return response.status_code, response.text, {**response.headers, "Expires": ""}

    assert answer(f"/t/files/{key}/") == answer(f"/t/files/{'0' * 16}/")
    assert answer(f"/c/{theirs.id}/") == answer("/c/t_00000000/")
    assert answer(f"/attachments/{file}/") == answer("/attachments/999/")
