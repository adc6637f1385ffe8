"""What people and agents write stays text, wherever it goes."""

import json
import shlex
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.http import HttpResponse

from cockpit.cli.router import route
from cockpit.cli.terminal import Terminal
from cockpit.templatetags.pages import markdown
from kanban.errors import RefusalError
from kanban.flow import argv
from kanban.flow.registry import command_named
from kanban.workspaces import life
from kanban.workspaces.location import location
from tests.support.board import fresh
from tests.support.git import make_repository
from tests.support.markup import read

MARKUP = '"\'></textarea><planted onclick="x">'
SHELL = "--amend $(touch planted) `touch planted` '; touch planted # ../.. @{u}"


@pytest.mark.parametrize(
    "text",
    [
        *("<script>x</script>", "<img src=x onerror=x>", "![a](https://example.com/a.png)", "[a](javascript:x)"),
        *(
            "[a](JaVa&#115;cript:x)",
            "[a](data:text/html,x)",
            "<vbscript:x>",
            "[a](file:///x)",
            '```"><img src=x>\nx\n```',
        ),
    ],
)
def test_markdown_runs_nothing_and_loads_nothing(text):
    page = read(HttpResponse(markdown(text)))
    assert not {each.tag for each in page.walk()} & {"script", "img"}
    assert all(link.startswith("https://") for link in page.values("href")) and page.text.strip()


def test_markup_in_any_field_is_text_on_the_pages_that_show_it(board, client):
    client.force_login(User.objects.get(username="owner"))
    board.do("set-board", slug="main", name=MARKUP, description=MARKUP)
    run = board.running(MARKUP, body=MARKUP, input={MARKUP: MARKUP}, skills=[MARKUP], verify=MARKUP)
    board.do("heartbeat", run.card_id, actor=run, note=MARKUP)
    board.do("comment", run.card_id, actor=run, body=MARKUP)
    board.do("attach", run.card_id, actor=run, filename=MARKUP.replace("/", ""), content_base64="YQ==")
    board.do("wormhole", run.card_id, actor=run, question=MARKUP, choices=[MARKUP], no_block=True)

    for path in ("/", "/b/main/", f"/c/{run.card_id}/", "/b/main/report/", "/search/", "/boards/", "/agents/"):
        page = read(client.get(path, {"q": "planted"} if path == "/search/" else {}))
        assert "planted" in page.text and "planted" not in {each.tag for each in page.walk()}, path
        assert not page.values("onclick"), path


def test_a_files_name_cannot_add_a_header(board, client):
    client.force_login(User.objects.get(username="owner"))
    name = '../a"\r\nSet-Cookie: x=1; é.txt'
    kept = board.do("attach", board.card(), filename=name, content_type="a/b\r\nX: 1", content_base64="YQ==").data
    response = client.get(f"/attachments/{kept['attachment_id']}/")
    assert response.status_code == 200
    assert not any(set(value) & set("\r\n") for value in response.headers.values())
    assert "/" not in kept["filename"] and "x" not in response.cookies


def test_a_preview_reads_back_as_the_same_words():
    command = command_named("create")
    words = argv.compose(command, {"title": SHELL, "body": f"{SHELL}\n{MARKUP}"})
    parsed = argv.parse(command, shlex.split(argv.shell_line(words))[3:])
    assert (parsed.title, parsed.body) == (SHELL, f"{SHELL}\n{MARKUP}")


def test_a_title_is_only_a_commits_subject_and_a_branch_is_only_a_branch(board, tmp_path):
    repository = make_repository(tmp_path / "project")
    board.do("set-board", slug="main", repository=str(repository))
    for branch in ("--output=planted", "main^", "main@{0}", "../HEAD"):
        with pytest.raises(RefusalError):
            board.do("set-board", slug="main", base_branch=branch)
    card = board.card(SHELL, workspace="worktree")
    life.prepare(card)
    (location(card) / "work").write_text("Done.")

    commit = life.snapshot(fresh(card)).commit

    assert repository.git("log", "-1", "--format=%s", commit).strip() == SHELL
    assert fresh(card).branch.startswith(f"lane/{card.id}/") and not [*tmp_path.rglob("planted")]


def test_no_control_code_reaches_a_terminal(board):
    codes = "a\x1b]0;title\x07\x1b[2J\x9b\r\u202eb"
    card, frames = board.card(body=codes), []
    board.do("comment", card, body=codes)
    with pytest.raises(RefusalError, match="control codes"):
        board.card(codes)
    for words in (
        ["flow", "show", card.id],
        ["kanban", "context", card.id],
        [codes],
        ["flow", "show", card.id, "--json"],
    ):
        route(words, Terminal(board.owner, frames.append, str, Path("/")))
    printed = "".join(text for frame in frames for text in frame.values())
    assert "\\u001b[2J" in printed and not set(printed) & set("\x1b\x07\x9b\r\u202e")
    assert json.loads(frames[-1]["out"])["task"]["body"] == codes
