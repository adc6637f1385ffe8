"""No ordinary call gets work past QA, and no rule of the loop strands a card."""

import pytest

from kanban.models import Card, Landing
from kanban.workspaces import carried, life
from kanban.workspaces.base import WorkspaceError
from kanban.workspaces.repository import repository_of
from tests.support.board import fresh
from tests.support.git import Repo, make_repository
from tests.support.invariants import check_invariants
from tests.teams.crews import BUILDER, FAIL, PASS, QA, SPEC, PlayedCrew


@pytest.fixture
def crew(board):
    yield PlayedCrew(board)
    check_invariants()


@pytest.fixture
def repo(crew, tmp_path):
    repo = make_repository(tmp_path / "shop", {"app.py": "old"})
    crew.do("set-board", slug="crew", repository=str(repo.path))
    return repo


def work(crew, profile, files, metadata=None):
    """The next run writes these files, which are committed as a supervisor would."""
    run = crew.next_run(profile)
    Repo(life.prepare(run.card).path).write(files)
    crew.tool(run, "complete", summary="Done.", metadata=metadata)
    if not (left := life.snapshot(fresh(run.card))):
        return crew.board.settle(run)
    Card.objects.filter(id=run.card_id).update(commit=left.commit, has_changes=True, base_commit=left.base_commit)
    return crew.board.settle(run, commit=left.commit, changed_files=left.changed_files)


@pytest.mark.parametrize("giver", [SPEC, BUILDER, QA])
def test_work_that_a_member_gives_to_an_agent_outside_the_team_gets_qa_too(crew, giver):
    crew.card(assignee=giver)
    run = crew.next_run(giver)
    handed = crew.board.card("Change the page", actor=run, assignee="writer", priority=5)
    crew.board.complete(run)
    assert crew.finish("writer") == handed
    assert (fresh(handed).unshipped, handed.review_cards.get().assignee_id) == (True, QA)


def test_a_founders_card_for_an_agent_outside_the_team_is_an_ordinary_one(crew):
    crew.card(assignee="writer")
    crew.finish("writer")
    assert crew.steps() == [(None, "done")]


@pytest.mark.parametrize("by_a_member", [False, True])
def test_a_card_for_qa_under_work_that_has_none_is_its_qa_card(crew, by_a_member):
    build = crew.built()
    crew.do("discard", crew.open_card())
    sweep = crew.board.running(board="crew", assignee=QA) if by_a_member else None
    theirs = crew.card("Check it", QA, parents=[build.id], actor=sweep)
    if sweep:
        crew.board.complete(sweep)
    assert crew.finish(QA, PASS) == theirs
    assert fresh(build).shipped_at


def test_only_a_founder_has_failed_work_checked_again_without_a_rework(crew):
    build = crew.built()
    failed = crew.finish(QA, FAIL)
    crew.do("discard", crew.open_card())
    run = crew.board.running(board="crew", assignee=SPEC)
    assert crew.card("Try again", QA, parents=[build.id], actor=run) == failed
    crew.board.complete(run)
    assert crew.card("Try again", QA, parents=[build.id]).is_qa


def test_a_child_of_a_build_card_is_not_merged_until_that_has_shipped_beyond_doubt(crew, repo):
    build = crew.card()
    child = crew.card("Document it", "writer", parents=[build.id], priority=5)
    work(crew, BUILDER, {"app.py": "new"})
    child = work(crew, "writer", {"manual.md": "How"})

    def check():
        carried.check_carried(child, repository_of(child), child.commit, repo.git("rev-parse", "HEAD"))

    with pytest.raises(WorkspaceError, match=f"{build.id}, which has not shipped"):
        check()
    work(crew, QA, {"app.py": "mended by QA"}, PASS)
    with pytest.raises(WorkspaceError, match=f"{build.id}, which has an open wormhole"):
        check()
    crew.do("collapse", build)
    check()


@pytest.mark.usefixtures("repo")
def test_with_auto_merge_a_pass_on_a_changed_copy_can_be_reopened_and_only_a_clean_one_merges(crew):
    crew.do("set-board", slug="crew", auto_merge="on")
    build = crew.card()
    work(crew, BUILDER, {"app.py": "broken"})
    work(crew, QA, {"app.py": "mended by QA"}, PASS)
    crew.do("reopen", build, reason="It needs that.")
    assert (Landing.objects.exists(), fresh(build).open_wormhole) == (False, None)
    work(crew, BUILDER, {"app.py": "mended"})
    work(crew, QA, {}, PASS)
    assert Landing.objects.get().commit == fresh(build).commit


def test_the_boards_verify_command_judges_builders_and_not_a_spec_that_could_mend_nothing(crew):
    crew.do("set-board", slug="crew", verify="make test")
    spec, build = crew.idea()
    assert (spec.verify_command, build.verify_command) == ("", "make test")
    crew.do("handoff", build, to=SPEC)
    assert fresh(build).verify_command == "make test"
