from kanban.models import Status
from kanban.queries.portal import STAGES
from tests.support.markup import read


def stages(client, path="/t/"):
    page = read(client.get(path))
    return {
        stage: [each.text for each in page.find("data-stage", stage).walk() if "item-title" in each.attributes.values()]
        for stage in page.values("data-stage")
    }


def test_every_status_has_one_stage():
    assert sorted(status for statuses in STAGES.values() for status in statuses) == sorted(Status)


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
        assert page.find("id", "page").values("data-verb") == [] and "create" not in page.values("data-verb")
