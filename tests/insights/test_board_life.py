import pytest

from kanban.dispatch.slots import Slots
from kanban.errors import ForbiddenError, RefusalError
from kanban.folders import home, run_folder, workspaces_root
from kanban.jobs.runner import run_job
from kanban.models import Board, Card, Event, Job, Run
from kanban.queries.portal import portal
from kanban.search import find
from kanban.workspaces.location import location
from tests.support.board import fresh
from tests.support.invariants import check_invariants


def branches(shop):
    return shop.repo.git("branch", "--list", "lane/*", "--format=%(refname:short)").split()


def files_under(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_archiving_stops_runs_holds_the_queue_and_hides_the_board_until_it_is_restored(board):
    run = board.running(tenant="acme")
    assert board.do("archive-board", slug="main").data["stopped"] == 1
    assert fresh(run).stopped_by == "owner"
    card = board.settle(run)
    assert (card.status, board.claim(), portal("acme").total) == ("ready", None, 0)
    assert "is archived" in Slots(board.machine.id, 4).explain([card.id])[card.id].reason
    with pytest.raises(RefusalError, match="restore-board main"):
        board.card()
    check_invariants()
    board.do("restore-board", slug="main")
    assert (board.claim().card, portal("acme").total) == (card, 1)


def test_the_one_board_in_use_is_the_default(board):
    board.do("create-board", slug="next")
    board.do("archive-board", slug="main")
    assert board.card(board=None).board_id == "next"


@pytest.mark.parametrize("verb", ["archive-board", "restore-board", "delete-board"])
def test_a_run_can_do_none_of_this(board, verb):
    with pytest.raises(ForbiddenError):
        board.do(verb, actor=board.running(), slug="main")


def test_deleting_waits_for_runs_to_be_dead_and_leaves_other_boards_alone(board):
    board.do("create-board", slug="other")
    other = board.card("Stays", board="other")
    run = board.running("Goes")
    board.card("Made by the run", actor=run, assignee="writer")
    board.do("comment", run.card_id, actor=run, body="Working")
    run_folder(run.id).mkdir(parents=True)
    board.do("delete-board", slug="main", files="drop")
    run_job(Job.objects.get(kind="delete_board"))
    assert Card.objects.count() == 3 and run_folder(run.id).exists()
    for verb in ("restore-board", "delete-board"):
        with pytest.raises(RefusalError, match="being deleted"):
            board.do(verb, slug="main")
    board.settle(run)
    run_job(Job.objects.get(kind="delete_board"))
    assert list(Job.objects.values_list("error")) == []
    assert (list(Card.objects.all()), Run.objects.count(), find("goes", board="main")) == ([other], 0, [])
    assert not run_folder(run.id).exists()
    assert board.do("create-board", slug="main").data["created"]


def test_unmerged_work_needs_a_choice_and_a_refusal_changes_nothing(shop):
    card = shop.run(shop.card(), "echo 12 > price.txt")
    with pytest.raises(RefusalError, match=f"{card.id}.*--unmerged keep"):
        shop.do("delete-board", slug="main")
    assert not Board.objects.get().archived


def test_kept_work_stays_on_its_branch_even_what_was_not_committed(shop):
    shop.merge(shop.approved("echo merged > merged.txt"))
    card = shop.run(shop.card(), "echo 12 > price.txt")
    (location(card) / "draft.txt").write_text("by hand")
    shop.do("delete-board", slug="main", unmerged="keep")
    shop.jobs()
    assert branches(shop) == Event.objects.get(kind="board_deleted").payload["branches"] == [card.branch]
    assert shop.repo.git("show", f"{card.branch}:price.txt", f"{card.branch}:draft.txt").split() == ["12", "by", "hand"]
    assert files_under(workspaces_root()) == []
    assert len(shop.repo.git("worktree", "list").splitlines()) == 1


def test_dropped_work_goes_with_its_review_and_the_repository_is_untouched(shop):
    shop.set(reviewer="reviewer")
    card = shop.run(shop.card(), "echo 12 > price.txt")
    shop.run(card.review_cards.get(), "exit 1")
    head = shop.repo.git("rev-parse", "HEAD")
    shop.do("delete-board", slug="main", unmerged="drop")
    shop.jobs()
    assert (branches(shop), files_under(workspaces_root()), Board.objects.count()) == ([], [], 0)
    assert (shop.repo.git("rev-parse", "HEAD"), shop.repo.git("status", "--porcelain")) == (head, "")
    assert len(shop.repo.git("worktree", "list").splitlines()) == 1


def test_work_that_only_git_knows_to_be_unmerged_is_kept_when_no_choice_was_asked_for(shop):
    card = shop.approved("echo 12 > price.txt")
    shop.merge(card)
    shop.repo.git("reset", "--hard", card.base_commit)
    shop.do("delete-board", slug="main")
    shop.jobs()
    assert (branches(shop), Board.objects.count()) == ([card.branch], 0)


def test_a_board_is_not_deleted_under_a_merge(shop):
    shop.do("merge", shop.approved("echo 12 > price.txt"))
    with pytest.raises(RefusalError, match="being merged"):
        shop.do("delete-board", slug="main", unmerged="drop")


@pytest.mark.parametrize("choice", ["keep", "drop"])
def test_files_need_a_choice_and_a_users_folder_is_never_touched(shop, tmp_path, choice):
    mine = tmp_path / "mine"
    mine.mkdir()
    shop.run(shop.card(workspace=f"dir:{mine}"), "echo notes > notes.txt")
    card = shop.run(shop.card(workspace="scratch"), f"echo report > report.txt; ln -s '{mine}' link")
    shop.do("attach", card, filename="a.txt", content_base64="YQ==")
    with pytest.raises(RefusalError, match="--files keep"):
        shop.do("delete-board", slug="main")
    number = card.attachments.get().id
    shop.do("delete-board", slug="main", files=choice)
    shop.jobs()
    assert files_under(mine) == ["notes.txt"]
    assert files_under(workspaces_root()) == files_under(home() / "attachments") == []
    kept = [name.split("/", 1)[1] for name in files_under(home() / "deleted-boards")]
    assert kept == [f"{card.id}/attachments/{number}-a.txt", f"{card.id}/scratch/report.txt"] * (choice == "keep")


def test_a_scratch_folder_that_another_board_works_in_stays(shop):
    card = shop.run(shop.card(workspace="scratch"), "echo report > report.txt")
    shop.do("create-board", slug="other")
    shop.board.card(board="other", workspace=f"dir:{location(card)}")
    shop.do("delete-board", slug="main", files="drop")
    shop.jobs()
    assert files_under(location(card)) == ["report.txt"]
