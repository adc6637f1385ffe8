from django.db import connection


def test_the_option_chooses_the_engine_in_process(board, pytestconfig):
    board.card("Stored")
    assert connection.vendor == ("postgresql" if pytestconfig.getoption("--postgres") else "sqlite")


def test_the_option_chooses_the_engine_of_an_installation(installation, pytestconfig):
    installation.run("flow", "create-board", "main")
    assert installation.query("SELECT slug FROM kanban_board WHERE slug = ?", "main") == [("main",)]
    assert installation.damage() == []
    assert (installation.home / "cockpit.sqlite3").exists() != pytestconfig.getoption("--postgres")
