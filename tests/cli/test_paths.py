"""A path on the command line means the same in every command: it starts at the caller's folder."""

import pytest

from kanban.models import Attachment, Board


@pytest.fixture
def here(tmp_path, monkeypatch):
    folder = tmp_path.resolve() / "here"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.mark.parametrize("group", ["flow", "kanban"])
@pytest.mark.parametrize(("name", "word"), [("a.txt", "a.txt"), ("a.txt", "~/a.txt"), ("~$a.docx", "~$a.docx")])
def test_a_file_is_found_where_the_caller_stands_and_only_a_tilde_with_a_slash_is_home(
    cli, board, here, group, name, word
):
    (here / name).write_text("Four")
    cli(group, "attach", board.card().id, word, cwd=here)
    assert Attachment.objects.get().size == 4


@pytest.mark.parametrize(
    "words",
    [
        ("flow", "set-default-workdir", "main", "."),
        ("flow", "set-default-workdir", "main", "--path", "../here"),
        ("kanban", "boards", "set-default-workdir", "main", "."),
    ],
)
def test_a_repository_can_be_named_from_inside_it(cli, board, here, words):
    cli(*words, cwd=here)
    assert Board.objects.get(slug="main").repository == str(here)


def test_an_empty_path_still_clears_the_setting(cli, board, here):
    cli("flow", "set-default-workdir", "main", here)
    cli("flow", "set-default-workdir", "main", "", cwd=here)
    assert Board.objects.get(slug="main").repository == ""
