import shutil

import pytest

from kanban.errors import RefusalError
from kanban.flow.execute import execute
from kanban.flow.people import DeleteProfile
from kanban.folders import run_folder
from kanban.jobs import delete_board
from kanban.models import Attachment, Board, Card, Job, Link
from kanban.workspaces.location import location
from profiles.models import Profile
from tests.importers.homes import AT, card_id
from tests.support.invariants import check_invariants, everything


def card(number):
    return Card.objects.get(id=card_id(number))


def test_a_repeat_undoes_nothing_done_here_even_from_a_moved_home(move_in, hermes, board, tmp_path):
    for number in (1, 2, 3):
        hermes.card(number, assignee="helper" if number == 3 else "builder")
    hermes.card(4, "todo", parents=[1])
    hermes.comment(1, "Old")
    hermes.attach(1, "a.txt", b"a")
    hermes.run(1, "crashed")
    move_in(profiles={"helper": ""})
    board.do("edit", card(1), title="Renamed here")
    board.do("discard", card(2))
    board.do("unlink", parent_id=card_id(1), child_id=card_id(4))
    execute(DeleteProfile.from_values({"name": "helper"}), board.owner)
    Attachment.objects.all().delete()
    board.do("resume", board="default")
    before = everything()
    hermes.close()

    report = move_in(shutil.move(hermes.root, tmp_path / "moved"), profiles={"helper": ""})

    assert everything() == before
    assert (report.totals(), report.paused, dict(report.notes)) == ("", [], {})
    assert not Profile.objects.filter(name="helper").exists()


def test_a_card_that_nobody_changed_here_follows_hermes(move_in, hermes, board):
    hermes.card(1, "running")
    hermes.card(2, "todo", parents=[1])
    run = hermes.run(1, None)
    hermes.write(f"logs/{card_id(1)}.log", b"started\n")
    move_in()
    board.do("comment", card(1), body="A comment changes no field.")
    hermes.change(1, status="done", completed_at=AT + 9)
    ending = "outcome = 'completed', summary = 'Finished there.', ended_at = started_at + 5"
    hermes.database.execute(f"UPDATE task_runs SET {ending}")
    hermes.event(1, "completed", run_id=run)
    hermes.write(f"logs/{card_id(1)}.log", b"started\nfinished\n")
    hermes.change(2, status="ready")
    hermes.card(3, "todo", parents=[2])

    assert move_in().totals() == "1 card, 1 link, 2 events, 1 log, 2 updated cards"

    assert [card(number).status for number in (1, 2, 3)] == ["done", "ready", "todo"]
    ended = card(1).runs.get()
    assert (ended.outcome, ended.error, ended.seconds, card(1).summary) == ("completed", "", 5, "Finished there.")
    assert card(1).events.get(kind="completed").run == ended
    assert (run_folder(ended.id) / "agent/stdout.log").read_text() == "started\nfinished\n"
    check_invariants()
    assert move_in().totals() == ""


def test_a_card_that_changed_on_both_sides_stays_as_it_is_here_and_gains_history(move_in, hermes, board):
    hermes.card(1)
    move_in()
    board.do("block", card(1), reason="Not yet")
    hermes.change(1, status="done", title="Renamed there")
    hermes.event(1, "status", {"status": "done"})
    hermes.comment(1, "New there")

    assert move_in().about("Changed both") == [f"{card_id(1)}: blocked here, done in Hermes"]

    assert (card(1).status, card(1).title, card(1).comments.get().body) == ("blocked", "Card 1", "New there")
    check_invariants()


def test_a_running_board_is_paused_again_only_for_cards_that_could_run(move_in, hermes, board):
    hermes.card(1, "done")
    move_in()
    board.do("resume", board="default")
    hermes.card(2, "triage")
    hermes.comment(1, "Only history")
    assert move_in().paused == []
    assert not Board.objects.get(slug="default").paused

    for add_work in (lambda: hermes.card(3), lambda: hermes.change(2, status="ready")):
        add_work()
        assert move_in(dry_run=True).paused == move_in().paused == ["default"]
        assert board.claim() is None
        board.do("resume", board="default")


def test_new_links_are_added_unless_they_close_a_cycle_with_one_made_here(move_in, hermes, board):
    for number in (1, 2, 3):
        hermes.card(number)
    move_in()
    board.do("link", parent_id=card_id(1), child_id=card_id(2))
    board.do("edit", card(3), priority=5)
    hermes.link(2, 1)
    hermes.link(1, 3)

    assert move_in().about("cycle") == [f"{card_id(2)} -> {card_id(1)}"]

    assert set(Link.objects.values_list("parent", "child")) == {(card_id(1), card_id(2)), (card_id(1), card_id(3))}
    assert card(3).status == "todo"
    check_invariants()


def test_an_attachment_that_was_missing_comes_once_its_file_is_there(move_in, hermes):
    hermes.card(1)
    hermes.attach(1, "late.txt", None)
    move_in()
    hermes.write(f"attachments/{card_id(1)}/late.txt", b"here")
    move_in()
    assert Attachment.objects.get().path.read_bytes() == b"here"


def test_a_board_that_hermes_removed_since_is_not_imported_twice(move_in, make_board):
    side = make_board("side")
    side.card(1)
    move_in()
    side.close()
    (side.folder.parent / "_archived").mkdir()
    side.folder.rename(side.folder.parent / "_archived/side-1700000000")
    assert move_in().totals() == ""


def test_a_board_that_was_deleted_here_comes_back_only_on_request(move_in, hermes, board):
    hermes.card(1, "done")
    hermes.card(2, parents=[1])
    hermes.run(1)
    move_in()
    board.do("delete-board", slug="default")
    with pytest.raises(RefusalError, match="is being deleted"):
        move_in()
    delete_board.run(Job.objects.get(kind="delete_board"))

    report = move_in()
    assert (report.totals(), report.about("--deleted-too")) == ("", ["2 of board default"])
    assert move_in(with_deleted=True).totals() == "1 board, 2 cards, 1 link, 2 events, 1 run"
    assert move_in().totals() == ""


def test_a_child_that_hermes_released_waits_for_a_parent_that_was_blocked_here(move_in, hermes, board):
    hermes.card(1)
    hermes.card(2, "todo", parents=[1])
    move_in()
    board.do("block", card(1), reason="Wrong")
    hermes.change(1, status="done")
    hermes.change(2, status="ready")
    move_in()
    assert [card(number).status for number in (1, 2)] == ["blocked", "todo"]


def test_scratch_files_that_hermes_made_since_are_copied_and_none_here_is_overwritten(move_in, hermes):
    hermes.card(1)
    move_in()
    for title in ("First", "Second"):
        hermes.write(f"workspaces/{card_id(1)}/draft.md", title.encode())
        hermes.change(1, title=title)
        report = move_in()
        assert (location(card(1)) / "draft.md").read_text() == "First"
    assert report.about("copy any newer files")


def test_the_current_board_comes_along_once(move_in, make_board):
    side = make_board("side")
    side.card(1)
    (side.root / "kanban" / "current").write_text("side\n")
    assert [move_in().current_board for _ in range(2)] == ["side", ""]
