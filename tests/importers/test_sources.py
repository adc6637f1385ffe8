import os
import threading

import pytest

from kanban.errors import RefusalError
from kanban.importers.hermes.snapshot import snapshot
from kanban.importers.stage import staging
from kanban.models import Card
from tests.importers.homes import card_id, fingerprint
from tests.support.invariants import everything


def cut_to(size):
    return lambda board: (
        board.close(),
        os.truncate(board.path, size if size >= 0 else board.path.stat().st_size + size),
    )


def sql(statement):
    return lambda board: board.database.execute(statement)


FAULTS = {
    "cut at a page": (cut_to(8192), "is cut short or damaged"),
    "cut in the last page": (cut_to(-1), "is cut short or damaged"),
    "empty": (cut_to(0), "is empty"),
    "not a database": (lambda board: (board.close(), board.path.write_text("words " * 99)), "not a SQLite database"),
    "another program's": (sql("DROP TABLE tasks"), "not a Hermes kanban"),
    "older": (sql("DROP TABLE task_runs"), "unknown version of Hermes: it has no table task_runs"),
    "a column short": (sql("ALTER TABLE tasks DROP COLUMN tenant"), "unknown version of Hermes: tasks has no tenant"),
    "numbered": (sql("PRAGMA user_version = 3"), "unknown version of Hermes: its schema has the number 3"),
    "a new status": (sql("UPDATE tasks SET status = 'dozing'"), f"card {card_id(2)} has the status 'dozing'"),
    "board.json cut short": (lambda board: board.write("board.json", b'{"name": "W'), "board.json is not JSON"),
    "board.json in Latin-1": (lambda board: board.write("board.json", b'{"name": "\xe9"}'), "is not JSON in UTF-8"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_last_board_is_named_and_nothing_is_imported(move_in, hermes, make_board, data_folder, fault):
    hermes.card(1, "done")
    hermes.run(1)
    hermes.attach(1, "a.txt", b"a")
    hermes.write(f"logs/{card_id(1)}.log", b"log")
    hermes.write(f"workspaces/{card_id(1)}/draft", b"draft")
    last = make_board("last")
    last.card(2)
    damage, message = FAULTS[fault]
    damage(last)
    before = everything()

    with pytest.raises(RefusalError, match=message) as refusal:
        move_in()

    assert "boards/last/" in str(refusal.value)
    assert everything() == before
    assert {path.name for path in data_folder.rglob("*") if path.is_file()} <= {"import.lock", "machine-id"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("absent", "There is no folder"),
        ("hermes/kanban.db", "is a file, not a Hermes home"),
        ("hermes/kanban", "is not a Hermes home: it has no kanban.db"),
        ("hermes/profiles/builder", "is one profile"),
    ],
)
def test_what_is_not_a_hermes_home_is_refused(move_in, hermes, tmp_path, given, message):
    (hermes.root / "profiles/builder").mkdir(parents=True)
    with pytest.raises(RefusalError, match=message):
        move_in(tmp_path / given)


@pytest.mark.parametrize("live", [True, False])
def test_the_source_is_not_touched_and_what_is_only_in_its_log_is_read(move_in, hermes, live):
    hermes.card(1)
    if not live:
        hermes.close()
    assert hermes.path.with_name("kanban.db-wal").exists() == live
    before = fingerprint(hermes.root)
    move_in()
    assert fingerprint(hermes.root) == before
    assert Card.objects.get().title == "Card 1"


def test_a_later_hermes_s_columns_are_kept_and_its_tables_listed(move_in, hermes):
    hermes.database.executescript("ALTER TABLE tasks ADD COLUMN mood; CREATE TABLE task_labels (name)")
    hermes.card(1, mood="sunny")
    assert move_in().about("A table") == ["task_labels, on default"]
    assert Card.objects.get().events.last().payload["hermes"] == {"mood": "sunny"}


def test_every_copy_of_a_database_that_is_being_written_is_of_one_moment(hermes, tmp_path):
    hermes.database.execute("PRAGMA wal_autocheckpoint = 40")
    stop, sizes = threading.Event(), set()

    def work():
        for number in range(10**6):
            hermes.database.execute("BEGIN")
            hermes.card(number, body="x" * 500)
            hermes.comment(number, "With its card, or not at all")
            hermes.database.execute("COMMIT")
            if stop.wait(0.002):
                return

    writer = threading.Thread(target=work)
    writer.start()
    try:
        while len(sizes) < 40:
            with snapshot(hermes.path, tmp_path) as copy:
                counts = "SELECT (SELECT count(*) FROM tasks), (SELECT count(*) FROM task_comments)"
                cards, comments = copy.execute(counts).fetchone()
            assert cards == comments >= max(sizes, default=0)
            sizes.add(cards)
    finally:
        stop.set()
        writer.join()


def test_a_second_import_at_the_same_time_is_refused(move_in, hermes):
    with staging(dry_run=False), pytest.raises(RefusalError, match="Another import"):
        move_in()
