"""The Build and QA loop, through the command layer."""

import pytest

from kanban.errors import RefusalError
from kanban.models import Card, Landing, Team
from kanban.queries import portal, workbench
from kanban.queries.context import context_for
from kanban.queries.tiles import tiles
from kanban.teams import loop
from kanban.teams.folder import team_folder
from kanban.transaction import write
from kanban.workspaces import life
from tests.plans.support import parents_of
from tests.support.board import fresh
from tests.support.invariants import check_invariants
from tests.teams.crews import BUILDER, FAIL, PASS, QA, SPEC, PlayedCrew

WHOLE_LOOP = [(step, "done") for step in ("spec", "build", "qa", "rework", "qa")]


@pytest.fixture
def crew(board):
    yield PlayedCrew(board)
    check_invariants()


def missing_cards(crew):
    with write():
        return loop.make_missing_cards(crew.team)


@pytest.mark.parametrize(
    "habit",
    [
        ["complete"],
        ["complete", "create"],
        ["create", "complete"],
        ["create", "create again", "complete", "create"],
        ["complete", "create with a wrong parent"],
        ["create with no parent", "complete"],
    ],
    ids=", ".join,
)
def test_an_idea_ships_through_five_cards_however_the_members_hand_over(crew, habit):
    spec, build = crew.idea()
    turns = [(SPEC, None, BUILDER), (BUILDER, None, QA), (QA, FAIL, BUILDER), (BUILDER, None, QA)]
    chain, named = [], []
    for profile, metadata, next_owner in turns:
        run = crew.next_run(profile)
        chain.append(run.card_id)
        for act in habit:
            if act == "complete":
                assert crew.tool(run, "complete", summary="Done.", metadata=metadata)["ok"]
                continue
            parents = [spec.id] if "wrong" in act else [] if "no parent" in act else [run.card_id]
            body = f"Also: {act}." if "again" in act else f"From {profile}."
            made = crew.tool(run, "create", title="Next", body=body, assignee=next_owner, parents=parents)
            named.append((len(chain), made["task_id"], body))
        assert crew.board.claim() is None, "the next card waits for this run to be settled"
        assert not loop.shipped(crew.team)
        crew.board.settle(run)
    chain.append(crew.finish(QA, PASS).id)

    assert crew.steps() == WHOLE_LOOP
    cards = [Card.objects.get(id=each) for each in chain]
    assert [parents_of(card) for card in cards] == [set(), *({each} for each in chain[:-1])]
    assert all(card_id == chain[turn] and body in cards[turn].body for turn, card_id, body in named)
    assert list(loop.shipped(crew.team)) == [build]
    assert missing_cards(crew) == []


def test_a_run_that_dies_between_making_the_next_card_and_its_result_doubles_nothing(crew):
    crew.card()
    for profile, metadata, next_owner in [(BUILDER, None, QA), (QA, FAIL, BUILDER)]:
        for attempt in ("first", "second"):
            run = crew.next_run(profile)
            crew.tool(run, "create", title=f"The {attempt} wording", assignee=next_owner)
            if attempt == "second":
                crew.tool(run, "complete", summary="Done.", metadata=metadata)
            crew.board.settle(run, failure="crashed")
            Card.objects.update(not_before=None)
    assert crew.steps() == [("build", "done"), ("qa", "done"), ("rework", "ready")]


def test_a_qa_card_that_a_founder_made_beforehand_is_the_one(crew):
    build = crew.card()
    theirs = crew.card("Check it on a phone", QA, parents=[build.id])
    crew.finish(BUILDER)
    assert crew.card("Check it again", QA, parents=[build.id]) == theirs
    assert crew.finish(QA, PASS) == theirs
    assert fresh(build).shipped_at


def test_spec_can_split_an_idea_and_each_build_card_gets_its_own_qa(crew):
    crew.idea()
    run = crew.next_run(SPEC)
    for title in ("The page", "The feed"):
        crew.tool(run, "create", title=title, assignee=BUILDER, parents=[run.card_id])
    crew.board.complete(run)
    for _ in range(4):
        run = crew.board.claim()
        crew.tool(run, "complete", summary="Done.", metadata=PASS)
        crew.board.settle(run)
    assert sorted(card.title for card in loop.shipped(crew.team)) == ["The feed", "The page"]
    assert len(crew.steps()) == 5


@pytest.mark.parametrize(
    ("metadata", "fault"),
    [
        ({}, "needs a verdict"),
        ({"verdict": "PASS except on phones", "evidence": "I looked."}, "needs a verdict"),
        ({"verdict": "PASS"}, "needs evidence"),
        ({"verdict": "PASS", "evidence": [" ", None]}, "needs evidence"),
        ({"verdict": "PASS", "evidence": True}, "needs evidence"),
        ({"verdict": "PASS", "evidence": ["reports/never-saved.png"]}, "do not exist"),
        ({"verdict": "FAIL", "evidence": "It broke."}, "needs a repro"),
    ],
)
def test_an_unfounded_verdict_is_refused_in_the_call_and_can_be_mended(crew, metadata, fault):
    build = crew.built()
    run = crew.next_run(QA)
    assert fault in crew.tool(run, "complete", summary="PASS", metadata=metadata)["error"]
    assert crew.tool(run, "complete", summary="Fine.", metadata={"Verdict": "passed", "Evidence": "I saw it."})["ok"]
    assert crew.board.settle(run).metadata["verdict"] == "PASS"
    assert fresh(build).shipped_at


def test_evidence_is_kept_on_the_card_or_stays_in_the_teams_reports(crew):
    crew.built()
    run = crew.next_run(QA)
    (life.prepare(run.card).path / "page.html").write_text("Hello")
    (team_folder("crew") / "reports/shot.png").write_text("A picture")
    crew.tool(run, "complete", metadata={"verdict": "PASS", "evidence": ["page.html", "reports/shot.png"]})
    assert [file.path.read_text() for file in crew.board.settle(run).attachments.all()] == ["Hello"]


def test_a_reviewers_verbs_are_no_way_round_the_verdict(crew):
    build = crew.built()
    run = crew.next_run(QA)
    assert "needs a verdict" in crew.tool(run, "approve")["error"]
    crew.tool(run, "block", reason="The port is taken.")
    qa = crew.board.settle(run)
    assert qa.status == "blocked"
    crew.do("unblock", qa)
    run = crew.next_run(QA)
    crew.tool(run, "request_changes", reason="It says Helo.")
    crew.board.settle(run)
    assert (crew.open_card().feedback, fresh(build).shipped_at) == ("It says Helo.", None)


def test_a_card_that_qa_makes_after_a_pass_is_new_work(crew):
    build = crew.built()
    run = crew.next_run(QA)
    crew.tool(run, "complete", metadata=PASS)
    crew.tool(run, "create", title="Add an icon", assignee=BUILDER)
    crew.board.settle(run)
    assert fresh(build).shipped_at
    assert crew.steps() == [("build", "done"), ("qa", "done"), ("build", "ready")]


def test_the_fourth_round_opens_a_wormhole_and_a_failed_verify_counts_as_one(crew):
    crew.card(verify="make test")
    verified = {"verify_command": "make test", "verify_passed": True}
    build = crew.finish(BUILDER, **verified | {"verify_passed": False})
    assert crew.steps() == [("build", "ready")]
    for _ in range(3):
        assert crew.open_card().open_wormhole is None
        crew.finish(BUILDER, **verified)
        crew.finish(QA, FAIL)
    rework = crew.open_card()
    assert (rework.status, fresh(build).rounds) == ("blocked", 4)
    assert FAIL["repro"] in rework.open_wormhole.questions.get().text
    crew.do("collapse", rework)
    crew.finish(BUILDER, **verified)
    crew.finish(QA, PASS)
    assert fresh(build).shipped_at


def test_qa_stands_in_for_review_and_only_shipped_work_is_merged(crew):
    crew.do("set-board", slug="crew", auto_merge="on", reviewer="reviewer")
    build = crew.card()
    Card.objects.filter(id=build.id).update(has_changes=True, commit="a" * 40)
    run = crew.next_run(BUILDER)
    crew.tool(run, "block", reason="review-required: look at it")
    crew.board.settle(run)
    crew.finish(QA, FAIL)
    with pytest.raises(RefusalError, match="has not shipped"):
        crew.do("merge", build)
    crew.finish(BUILDER)
    assert not Landing.objects.exists()
    crew.finish(QA, PASS)
    assert Landing.objects.get().card == build
    assert crew.steps() == WHOLE_LOOP[1:]


def test_one_finalize_delivers_the_whole_chain_and_none_does_before_a_pass(crew):
    def to_finalize():
        bucket = workbench.buckets("owner", {})["finalize"]
        assert bucket.count == len(bucket.cards)
        return bucket.cards

    spec, build = crew.idea(tenant="acme")
    for profile, metadata in [(SPEC, None), (BUILDER, None), (QA, FAIL), (BUILDER, None)]:
        crew.finish(profile, metadata)
    for card in (spec, build):
        with pytest.raises(RefusalError, match=f"cockpit flow ship {build.id}"):
            crew.do("finalize", card)
    with pytest.raises(RefusalError, match="is finalized with it"):
        crew.do("finalize", build.follow_ups.get())
    assert crew.open_card().title == "QA 2: A greeting page"
    assert (to_finalize(), portal.portal("acme").delivered) == ([], 0)
    crew.finish(QA, PASS)
    assert to_finalize() == [build]
    crew.do("finalize", build)
    assert {status for _, status in crew.steps()} == {"archived"}
    item = portal.of_card(fresh(spec))[0]
    assert (item.title, item.stage) == ("A greeting page", "Delivered")


def test_discarding_work_that_has_not_shipped_takes_its_whole_chain(crew):
    _, build = crew.idea(tenant="acme")
    for profile, metadata in [(SPEC, None), (BUILDER, None), (QA, FAIL)]:
        crew.finish(profile, metadata)
    crew.do("discard", build)
    assert (crew.steps(), portal.portal("acme").delivered) == ([], 0)


def test_a_founder_ships_work_and_its_qa_run_is_stopped(crew):
    build = crew.built()
    run = crew.next_run(QA)
    with pytest.raises(RefusalError, match="Only a founder"):
        crew.do("ship", build, actor=run)
    with pytest.raises(RefusalError, match=f"work of {build.id}. Ship that card"):
        crew.do("ship", run.card)
    crew.tool(run, "complete", metadata=FAIL)
    crew.do("ship", build, note="I tried it.")
    crew.board.settle(run)
    assert (crew.steps(), list(loop.shipped(crew.team))) == ([("build", "done")], [build])


def test_work_is_not_shipped_in_the_middle_of_its_rework(crew):
    build = crew.built()
    crew.finish(QA, FAIL)
    run = crew.next_run(BUILDER)
    crew.tool(run, "create", title="Check it", assignee=QA)
    with pytest.raises(RefusalError, match="has begun to change"):
        crew.do("ship", build)
    crew.do("discard", run.card)
    with pytest.raises(RefusalError, match="still being stopped"):
        crew.do("ship", build)
    crew.board.settle(run)
    assert (crew.steps(), missing_cards(crew)) == ([("build", "done"), ("qa", "done")], [])
    crew.do("ship", build)


@pytest.mark.parametrize("verdict", [PASS, FAIL, None])
def test_reopened_work_is_not_shipped_and_gets_a_fresh_qa_card(crew, verdict):
    build = crew.built()
    first = crew.finish(QA, verdict) if verdict else crew.open_card()
    if verdict:
        with pytest.raises(RefusalError, match="Reopen that card"):
            crew.do("reopen", first, reason="Again")
    crew.do("reopen", build, reason="Make it blue")
    assert not loop.shipped(crew.team)
    assert crew.finish(BUILDER) == build
    assert crew.open_card() != first
    crew.finish(QA, PASS)
    assert fresh(build).shipped_at


def test_cards_keep_their_part_when_they_are_handed_off(crew):
    build = crew.card()
    crew.do("handoff", build, to="writer")
    crew.finish("writer")
    qa = crew.open_card()
    crew.do("handoff", qa, to="owner")
    crew.do("start", qa)
    with pytest.raises(RefusalError, match="needs a verdict"):
        crew.do("solve", qa, summary="Looks fine")
    crew.do("solve", qa, metadata=FAIL)
    crew.do("handoff", crew.open_card(), to="builder")
    crew.finish("builder")
    crew.finish(QA, FAIL)
    assert crew.open_card().assignee_id == "builder"


def test_missing_qa_cards_are_made_once(crew):
    older = crew.card("Older than the team", "writer")
    crew.finish("writer")
    Card.objects.filter(id=older.id).update(assignee=BUILDER)
    crew.built()
    crew.finish(QA, FAIL)
    rework = crew.finish(BUILDER)
    crew.do("discard", crew.open_card())
    assert [parents_of(card) for card in missing_cards(crew)] == [{older.id}, {rework.id}]
    assert missing_cards(crew) == []


def test_a_loop_that_is_under_way_ends_well_after_its_team_is_removed(crew):
    build = crew.built()
    Team.objects.all().delete()
    crew.finish(QA, FAIL)
    crew.finish(BUILDER)
    crew.do("ship", build)
    crew.do("finalize", build)


def test_a_failed_qa_looks_different_from_a_passed_one_in_the_terminal_and_on_tiles(crew):
    build = crew.built()
    failed = crew.finish(QA, FAIL)
    assert tiles([build.id])[build.id].shipped is False
    assert "done, not shipped" in crew.do("show", build).text
    crew.finish(BUILDER)
    passed = crew.finish(QA, PASS)
    lines = {line.split()[0]: line for line in crew.do("list", board="crew").text.splitlines()}
    assert "done, QA failed" in lines[failed.id]
    assert "done, QA passed" in lines[passed.id]
    assert "done, shipped" in lines[build.id]
    shown = tiles([failed.id, passed.id])
    marks = [(shown[card.id].failed_verdict, shown[card.id].passed_qa) for card in (failed, passed)]
    assert marks == [(True, False), (False, True)]


def test_a_run_is_told_its_role_its_teams_memory_and_folder_and_the_rules(crew):
    spec, build = crew.idea()
    told = context_for(spec)
    for part in ("Your role:\n> spec", "Be quiet when idle.", str(team_folder("crew")), f"{build.id}, for {BUILDER}"):
        assert part in told
    assert "You cannot change the project's code" in told
    crew.board.complete(crew.next_run(SPEC), "Accept: it greets by name.")
    assert "exactly one QA card" in context_for(fresh(build))
    crew.finish(BUILDER)
    crew.finish(QA, FAIL)
    assert FAIL["repro"] in context_for(crew.open_card())
    crew.finish(BUILDER)
    told = context_for(crew.open_card())
    assert FAIL["repro"] in told
    assert '"verdict": "PASS"' in told
    assert "Accept: it greets by name." in told
    assert "Completing your card approves" not in told
