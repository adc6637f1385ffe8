import html
import re

import pytest
from django.db import connection
from django.template.loader import render_to_string
from django.test.utils import CaptureQueriesContext

from kanban.errors import RefusalError
from kanban.models import Card, Status
from kanban.queries.portal import STAGES
from tests.support.board import fresh
from tests.support.markup import read


def stages(client, path="/t/"):
    page = read(client.get(path))
    return {
        stage: [each.text for each in page.find("data-stage", stage).walk() if "item-title" in each.attributes.values()]
        for stage in page.values("data-stage")
    }


def test_every_status_has_one_stage():
    assert sorted(status for statuses in STAGES.values() for status in statuses) == sorted(Status)


def test_a_hidden_title_stays_hidden_when_it_is_edited(board, tenant):
    card = board.card("Chase the unpaid bil", tenant="acme")
    board.do("unshare-title", card)
    board.do("edit", card, title="Chase the unpaid bill")
    assert stages(tenant) == {"planned": ["Supporting work"]}
    board.do("edit", card, title="Billing", share_title=True)
    assert stages(tenant) == {"planned": ["Billing"]}


def test_a_tenant_sees_titles_and_nothing_internal(board, tenant):
    other = board.card("canary", tenant="other")
    run = board.running(f"Follow up on {other.id.upper()}", body="canary", tenant="acme", verify="canary")
    board.card("canary", actor=run)
    board.do("comment", run.card_id, body="canary")
    board.do("block", run.card_id, reason="canary")
    board.do("create-board", slug="hidden")
    board.do("set-board", slug="hidden", private="on")
    board.card("canary", board="hidden", tenant="acme")
    board.do("discard", board.card("canary", tenant="acme"))
    assert stages(tenant, "/t/?tenant=other") == {
        "on-hold": ["Follow up on another item"],
        "planned": ["Supporting work"],
    }
    markup = tenant.get("/t/").text.lower()
    assert [word for word in ("canary", "t_", "builder", "owner", "hermes", "<button", "<form") if word in markup] == []


def test_work_is_delivered_only_once_it_is_finalized(board, tenant):
    card = board.complete(board.running("Logo", tenant="acme"))
    assert stages(tenant) == {"in-review": ["Logo"]}
    board.do("finalize", card)
    assert stages(tenant) == {"delivered": ["Logo"]}


def test_a_founder_views_any_tenant_and_its_lanes_have_no_buttons(board, founder):
    board.card("Ours", tenant="acme")
    board.card("Handed out", tenant="acme", assignee="builder", lane="h")
    board.card("Theirs", tenant="other")
    assert stages(founder, "/t/?tenant=other") == {"planned": ["Theirs"]}
    assert stages(founder, "/b/main/?lane=t") == {"planned": ["Ours"]}
    assert stages(founder, "/b/main/?lane=th&tenant=acme") == {"planned": ["Handed out"]}
    for lane in ("h", "t", "th"):
        page = read(founder.get(f"/b/main/?lane={lane}"))
        assert set(page.find("id", "page").values("data-verb")) <= {"save-view"}
        assert "create" not in page.values("data-verb")


def test_a_task_that_was_archived_with_no_finalize_is_not_delivered(board, tenant):
    assert board.complete(board.running("Tidy", tenant="acme", lane="h")).status == "archived"
    board.card("Logo", tenant="acme")
    assert stages(tenant, "/t/?lane=th") == {"finished-tasks": ["Tidy"]}
    assert stages(tenant, "/t/?lane=t") == {"planned": ["Logo"]}
    assert "0 of 1 delivered" in tenant.get("/t/").text


def test_titles_updates_and_files_are_shared_and_unshared_from_their_previews(board, founder, tenant):
    card = board.card("Secret", actor=board.running("Logo", tenant="acme"))
    file = board.do("attach", card, filename="draft.html", content_base64="YQ==").data["attachment_id"]

    def press(verb, **typed):
        panel = render_to_string("tenant/on_card.html", {"card": fresh(card)})
        address = html.unescape(re.search(rf'data-verb="{verb}" hx-get="(.*?)"', panel)[1])
        form = read(founder.get(address)).form_data() | typed
        line = read(founder.post(f"/do/{verb}/preview/", form)).find("id", "hermes-preview").text
        assert founder.post(f"/do/{verb}/", form).status_code == 302
        return line

    assert press("share-title") == f"hermes flow share-title {card.id} --by owner --tenant acme"
    press("share-update", text="Nearly there.")
    assert press("share-file").startswith(f"hermes flow share-file {card.id} {file} ")
    page = read(tenant.get("/t/"))
    assert all(words in page.text for words in ("Secret", "Nearly there.", "draft.html", "File shared"))
    address = page.find("id", "files").values("href")[0]
    download = tenant.get(address)
    assert (download.content, download["Content-Disposition"]) == (b"a", 'attachment; filename="draft.html"')
    assert [each["filename"] for each in board.do("shares", card).data] == [None, "draft.html"]

    for verb in ("unshare", "unshare", "unshare-title"):
        press(verb)
    assert not any(words in tenant.get("/t/").text for words in ("Secret", "Nearly there.", "draft.html"))
    assert tenant.get(address).status_code == 404


def test_a_card_of_an_archived_board_says_that_its_tenant_sees_nothing(board, founder):
    card = board.card(tenant="acme")
    board.do("archive-board", slug=card.board_id)
    assert "is archived" in read(founder.get(f"/c/{card.id}/")).find("id", "tenant-sight").text
    with pytest.raises(RefusalError, match="is archived"):
        board.do("share-update", card, text="News")


def test_sharing_is_refused_unless_the_tenant_that_was_meant_would_see_it(board):
    run, other = board.running(tenant="acme"), board.card(tenant="other")
    file = board.do("attach", other, filename="a.txt", content_base64="YQ==").data["attachment_id"]
    refused = {
        "has no tenant": lambda: board.do("share-update", board.card(), text="News"),
        "is for other, not acme": lambda: board.do("share-update", other, text="News", tenant="acme"),
        "has no attachment": lambda: board.do("share-file", run.card_id, attachment_id=file),
        "Only a founder": lambda: board.do("share-title", run.card_id, actor=run),
    }
    for why, attempt in refused.items():
        with pytest.raises(RefusalError, match=why):
            attempt()


def test_a_tenants_own_name_and_logo_come_before_those_for_all(board, tenant, tmp_path):
    (tmp_path / "logo.gif").write_bytes(b"GIF89a")
    board.do("set-portal", name="Ours for acme", tenant="acme")
    board.do("set-portal", name="Studio", file=str(tmp_path / "logo.gif"))
    page = tenant.get("/t/").text
    assert ("Ours for acme" in page, "Studio" in page, tenant.get("/t/logo/").content) == (True, False, b"GIF89a")


def test_the_page_stays_the_same_size_with_ten_thousand_cards_and_reaches_them_all(board, tenant):
    ids = (f"t_{number:08x}" for number in range(20_000))

    def add(count):
        Card.objects.bulk_create(
            Card(id=next(ids), board=board.board, tenant_id="acme", title="Work") for _ in range(count)
        )
        with CaptureQueriesContext(connection) as queries:
            page = read(tenant.get("/t/"))
        return len(queries), len(list(page.walk()))

    assert add(60) == add(9_947)
    assert len(stages(tenant, "/t/?section=planned&page=201")["planned"]) == 7
