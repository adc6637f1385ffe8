import re

import pytest
from django.contrib.auth.models import User
from django.test import Client
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kanban.errors import RefusalError
from kanban.flow.stages import VERBS
from kanban.lifecycle.stages import of_board
from kanban.models import Card, Run, Status
from kanban.queries.stage_columns import by_stage
from kanban.queries.views import View
from tests.flow.test_table import UNARCHIVED, card_in
from tests.support.board import fresh
from tests.support.markup import read

STAGES = ["Ideas", "Go=promote", "Doing=ready,running", "Stuck=blocked", "Check=review", "Told"]


def shown():
    """The ids in each column that has any."""
    columns = by_stage("main", View(), of_board("main"))
    found = {str(column.stage or column.status): [place.id for place in column.page(100)[0]] for column in columns}
    assert [column.count for column in columns] == [len(ids) for ids in found.values()]
    return {name: ids for name, ids in found.items() if ids}


@pytest.fixture
def staged(board):
    board.do("set-stages", stages=STAGES)
    return board


def test_a_card_goes_through_free_verb_and_status_stages(staged):
    card = staged.card(assignee="builder", triage=True)
    assert shown() == {"triage": [card.id]}
    staged.do("stage", card, to="ideas")
    assert (shown(), fresh(card).status, staged.claim()) == ({"Ideas": [card.id]}, "triage", None)
    assert "It shows under Doing" in staged.do("stage", card, to="Go").text
    run = staged.claim()
    assert shown() == {"Doing": [card.id]}
    with pytest.raises(RefusalError, match="nothing runs in Ideas"):
        staged.do("stage", card, to="Ideas")
    staged.complete(run)
    assert shown() == {"done": [card.id]}
    staged.do("stage", card, to="Told")
    assert shown() == {"Told": [card.id]}
    staged.do("reopen", card, reason="More")
    assert shown() == {"Doing": [card.id]}


def test_a_mapped_stage_obeys_its_verb(staged):
    unowned, queued = staged.card(), staged.card(assignee="builder")
    with pytest.raises(RefusalError, match="assign"):
        staged.do("stage", unowned, to="Go")
    with pytest.raises(RefusalError, match="no verb takes it"):
        staged.do("stage", queued, to="Check")
    with pytest.raises(RefusalError, match="--reason is required"):
        staged.do("stage", queued, to="Stuck")
    staged.do("stage", queued, to="Stuck", reason="The bank")
    assert (fresh(queued).status, fresh(queued).reason) == ("blocked", "The bank")


def test_a_verbs_stage_keeps_a_card_until_its_status_has_a_stage_or_it_is_parked(board):
    board.do("set-stages", stages=["Go=promote", "Finished=done"])
    cards = [board.card(assignee="builder", triage=True) for _ in range(2)]
    for card in cards:
        board.do("stage", card, to="Go")
    run = board.claim()
    assert shown() == {"Go": [card.id for card in cards]}
    board.complete(run)
    board.do("park", cards[1])
    assert shown() == {"triage": [cards[1].id], "Finished": [cards[0].id]}


def test_no_change_of_stages_loses_or_starts_a_card(board):
    for state in sorted(UNARCHIVED, key=lambda state: state in ("ready", "todo")):
        card_in(board, state)
    board.card(assignee="builder", triage=True)
    before, runs = dict(Card.objects.values_list("id", "status")), Run.objects.count()
    mappings = st.one_of(
        st.sampled_from(["", *VERBS]), st.lists(st.sampled_from(Status.values), max_size=3).map(",".join)
    )

    @settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.dictionaries(st.sampled_from("ABCD"), mappings, min_size=1))
    def change(stages):
        try:
            board.do("set-stages", stages=[f"{name}={mapping}" for name, mapping in stages.items()])
        except RefusalError as refusal:
            assert "Two stages show" in str(refusal)
            return
        assert sorted(each for ids in shown().values() for each in ids) == sorted(before)
        assert (dict(Card.objects.values_list("id", "status")), Run.objects.count()) == (before, runs)
        for name in (name for name, mapping in stages.items() if not mapping):
            board.do("stage", Card.objects.filter(status="triage").order_by("stage", "id").first(), to=name)

    change()


def test_renaming_keeps_a_stages_cards_and_removing_returns_them(staged):
    card = staged.card()
    staged.do("stage", card, to="Ideas")
    staged.do("rename-stage", name="Ideas", to="Some day")
    staged.do("set-stages", stages=["First", "Some day"])
    assert shown() == {"Some day": [card.id]}
    staged.do("set-stages", stages=["First"])
    assert shown() == {"triage": [card.id]}


@pytest.mark.parametrize(
    ("stages", "cause"),
    [(["A", "a"], "Two stages are called"), (["A=solve"], "not a status"), (["=done"], "cannot name a stage")],
)
def test_faulty_stages_are_refused_and_the_old_ones_stay(staged, stages, cause):
    with pytest.raises(RefusalError, match=cause):
        staged.do("set-stages", stages=stages)
    assert [stage.as_typed for stage in of_board("main")] == STAGES


def test_the_page_shows_stages_as_text_and_pages_through_a_long_one(board):
    board.do("set-stages", stages=["<b>Ideas</b>", "New=triage"])
    ids = [board.card().id for _ in range(20)]
    for card_id in ids[1:]:
        board.do("stage", card_id, to="<b>Ideas</b>")
    client = Client()
    client.force_login(User.objects.get(username="owner"))
    first = client.get("/b/main/").text
    assert "<b>Ideas" not in first
    rest = client.get("/b/main/" + re.search('data-next="(.*?)"', first)[1].replace("&amp;", "&")).text
    assert sorted(re.findall('data-card="(t_\\w+)"', first + rest)) == sorted(ids)


def test_submitting_the_form_unchanged_keeps_the_stages_and_emptying_it_removes_them(staged):
    client = Client()
    client.force_login(User.objects.get(username="owner"))
    data = read(client.get("/do/set-stages/?board=main")).form_data()
    assert "Nothing would change" in client.post("/do/set-stages/", data).text
    assert [stage.as_typed for stage in of_board("main")] == STAGES
    client.post("/do/set-stages/", data | {"stage": ""})
    assert not of_board("main")


def test_a_card_is_taken_out_of_a_stage_by_naming_its_status(staged):
    card = staged.card()
    staged.do("stage", card, to="Ideas")
    with pytest.raises(RefusalError, match="Assign it first"):
        staged.do("stage", card, to="Doing")
    staged.do("stage", card, to="Triage")
    assert shown() == {"triage": [card.id]}


@pytest.mark.parametrize("stages", [["Other"], ["Ideas=done"]])
def test_no_change_of_stages_sets_auto_decompose_on_a_card(staged, stages):
    staged.do("set-board", slug="main", orchestrator="writer", auto_decompose="on")
    card = staged.card()
    staged.do("stage", card, to="Ideas")
    with pytest.raises(RefusalError, match=f"Auto-decompose would start .* {card.id}"):
        staged.do("set-stages", stages=stages)
    staged.do("set-stages", stages=["Ideas", "Other"])
    assert (shown(), staged.claim()) == ({"Ideas": [card.id]}, None)
