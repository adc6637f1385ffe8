from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cockpit.plans.drawing import HEIGHT, WIDTH, draw
from kanban.models import Card
from tests.plans.support import planning, propose
from tests.support.markup import read

IN_PLACE = {"HX-Request": "true"}
MARKUP = '<img src=x onerror="alert(1)">'


def opened(client, plan, verb, **flags):
    return read(client.get(f"/plans/{plan.id}/do/{verb}/", flags, headers=IN_PLACE)).form_data()


def previewed(client, verb, data):
    return read(client.post(f"/do/{verb}/preview/", data)).find("id", "hermes-preview").text


def test_an_accept_form_never_moves_on_to_a_newer_revision(board, founder):
    plan = propose(board)
    data = opened(founder, plan, "accept-plan", revision=1)
    assert previewed(founder, "accept-plan", data) == f"hermes flow accept-plan {plan.id} --revision 1 --by owner"
    board.do("remove-plan-card", plan=plan.id, key="api", revision=1)
    for _ in range(2):
        again = read(founder.post("/do/accept-plan/", data, headers=IN_PLACE), 409)
        assert "at revision 2" in again.find("role", "alert").text
        data = again.form_data()
    assert not Card.objects.exists()


def test_an_edit_sends_only_what_was_changed(board, founder):
    plan = propose(board)
    data = opened(founder, plan, "edit-plan-card", key="notes", revision=1)
    line = f"hermes flow edit-plan-card {plan.id} notes --revision 1 --by owner"
    assert previewed(founder, "edit-plan-card", data) == line
    data |= {"parent": "", "assignee": ""}
    assert previewed(founder, "edit-plan-card", data) == f"{line} --assignee '' --parent ''"
    founder.post("/do/edit-plan-card/", data)
    assert board.do("show-plan", plan=plan.id).data["document"]["cards"][0] == {
        "key": "notes",
        "title": "Write the notes",
    }


def test_an_earlier_revision_has_no_accept_button_and_text_stays_text(board, founder):
    original = board.card(MARKUP, body=MARKUP)
    written = {"title": MARKUP, "body": MARKUP}
    plan = propose(board, {"summary": MARKUP, "original": written, "cards": [written]}, card=original.id)
    board.do("add-plan-card", plan=plan.id, key="more", revision=1, title="More", parents=[board.card(MARKUP).id])
    newest, first = (read(founder.get(f"/plans/{plan.id}/{query}")) for query in ("", "?revision=1"))
    assert "accept-plan" in newest.values("data-verb") and "accept-plan" not in first.values("data-verb")
    assert (len(newest.values("data-node")), first.values("data-node")) == (4, ["card-1", "original"])
    for page in (newest, read(founder.get("/plans/")), read(founder.get("/"))):
        assert MARKUP in page.text and not page.values("onerror")


def test_a_failed_planning_run_says_so_on_its_card(board, founder):
    card = board.settle(planning(board, board.card()), failure="crashed", error="It exited with status 3.")
    page = read(founder.get(f"/c/{card.id}/"))
    assert "is not tried again. It exited with status 3." in page.find("id", "plan-notice").text
    assert "decompose" in page.values("data-verb")
    assert "status 3" in read(founder.get(f"/plans/{card.id}/")).find("id", "standing").text


@pytest.mark.parametrize("path", ["p_00000000/", "{}/?revision=9", "{}/do/edit-plan-card/?key=x", "{}/do/nothing/"])
def test_what_does_not_exist_is_not_found(board, founder, path):
    assert founder.get(f"/plans/{path.format(propose(board).id)}").status_code == 404


def test_a_tenant_sees_no_plan(board, tenant):
    plan = propose(board, tenant="acme")
    assert [tenant.get(path).status_code for path in ("/plans/", f"/plans/{plan.id}/")] == [403, 403]
    assert plan.title not in tenant.get("/t/").text


@given(st.sets(st.sampled_from(list(combinations("abcdefg", 2)))))
def test_cards_are_drawn_apart_and_right_of_their_parents(links):
    drawing = draw({name: [parent for parent, child in sorted(links) if child == name] for name in "gfedcba"})
    corners = drawing.corners
    assert all(corners[parent][0] + WIDTH < corners[child][0] for parent, child in links)
    assert all(abs(a[0] - b[0]) > WIDTH or abs(a[1] - b[1]) > HEIGHT for a, b in combinations(corners.values(), 2))
    assert all(0 <= x <= drawing.width - WIDTH and 0 <= y <= drawing.height - HEIGHT for x, y in corners.values())
    reached = set(drawing.lines)
    for _ in range(3):
        reached |= {(a, d) for a, b in reached for c, d in reached if b == c}
    assert set(drawing.lines) <= links <= reached
