import fcntl
import json

import pytest

from kanban.dispatch import keeper
from kanban.folders import run_folder
from kanban.models import Run
from kanban.queries import transcript
from kanban.queries.transcript import Log, logs_of, plain, raw_chunks, read_page


@pytest.fixture
def log(tmp_path):
    return Log("agent", "Agent", tmp_path, "stdout")


@pytest.fixture
def output(log, monkeypatch):
    """The keeper's own writer, with small parts."""
    monkeypatch.setattr(keeper, "PART_BYTES", 3000)
    writer = keeper.Log(str(log.folder / "stdout.log"))
    yield writer
    writer.file.close()


def count(output, numbers):
    for number in numbers:
        output.write(f"{number}\n".encode())


def texts(page):
    return [item.text for item in page.items if item.kind != "gap"]


def test_it_starts_at_the_tail_and_pages_both_ways_over_rotated_parts(log, output):
    count(output, range(1500))
    assert len(log.parts) == 3
    pages = [read_page(log)]
    assert (len(pages[0].items), pages[0].has_later) == (transcript.MAX_ITEMS, False)
    while pages[0].has_earlier:
        pages.insert(0, read_page(log, before=pages[0].start))
    assert [text for page in pages for text in texts(page)] == list(map(str, range(1500)))

    pages = [read_page(log, after="")]
    while pages[-1].has_later:
        pages.append(read_page(log, after=pages[-1].end))
    assert [text for page in pages for text in texts(page)] == list(map(str, range(1500)))
    assert b"".join(raw_chunks(log)).split() == [b"%d" % number for number in range(1500)]


def test_following_gives_each_line_once_while_the_log_rotates(log, output):
    seen, cursor = [], read_page(log).end
    for start in range(0, 5000, 100):
        count(output, range(start, start + 100))
        page = read_page(log, after=cursor)
        seen, cursor = seen + texts(page), page.end
    assert seen == list(map(str, range(5000)))


def test_a_dropped_middle_is_marked(log, output):
    count(output, range(5000))
    page = read_page(log, after="")
    while "gap" not in [item.kind for item in page.items]:
        assert page.has_later
        page = read_page(log, after=page.end)
    gap = [item.kind for item in page.items].index("gap")
    assert int(page.items[gap + 1].text) - int(page.items[gap - 1].text) > 1000


def test_half_a_line_waits_while_the_program_lives(log, output):
    output.write(b"whole\nhal")
    with (log.folder / "state").open("w") as state:
        fcntl.flock(state, fcntl.LOCK_EX)
        page = read_page(log)
    assert (texts(page), page.has_later) == (["whole"], False)
    output.write(b"f")
    assert texts(read_page(log, after=page.end)) == ["half"]


@pytest.mark.parametrize("cursor", ["x", "1-1", "-1--1", "9" * 5000, "١-١"])
def test_a_cursor_that_means_nothing_gives_an_end_of_the_log(log, output, cursor):
    count(output, range(300))
    assert texts(read_page(log, before=cursor))[-1] == "299"
    assert texts(read_page(log, after=cursor))[0] == "0"


def test_huge_lines_are_clipped_and_a_page_of_them_is_bounded(tmp_path):
    (tmp_path / "stdout.log").write_bytes((b"x" * 20_000 + b"\n") * 100 + b"\xff" * 7_000_000)
    log = Log("agent", "Agent", tmp_path, "stdout", "command")
    last = read_page(log)
    assert [(len(item.text), item.clipped) for item in last.items] == [(transcript.MAX_TEXT, True)]
    assert len(read_page(log, before=last.start).items) == 25


def test_an_engines_events_become_the_same_kinds_of_item(tmp_path):
    content = [{"type": "text", "text": "Looking."}, {"type": "tool_use", "name": "Bash", "input": {"command": "ls"}}]
    events = {
        "claude": [{"type": "assistant", "message": {"content": content}}],
        "codex": [
            {"type": "item.completed", "item": {"type": "agent_message", "text": "Looking."}},
            {"type": "item.started", "item": {"type": "command_execution", "command": "ls"}},
        ],
    }
    for engine, lines in events.items():
        (tmp_path / "stdout.log").write_text("".join(json.dumps(line) + "\n" for line in lines))
        message, tool = read_page(Log("agent", "Agent", tmp_path, "stdout", engine)).items
        assert (message.kind, message.text, tool.kind, tool.text[-2:]) == ("message", "Looking.", "tool", "ls")


def test_terminal_codes_are_dropped():
    assert plain("\x1b[31mred\x1b[0m \x1b]0;title\x07a\u202e\x08\ud800\r\n10%\r100%\r") == "red a\n100%"


def test_a_run_offers_the_logs_that_it_has(data_folder):
    run = Run(id=1, engine="command")
    assert logs_of(run) == []
    for name in ("verify/stdout.log", "agent/stdout.log", "agent/stderr.log", "setup/stdout.log"):
        (run_folder(1) / name).parent.mkdir(parents=True, exist_ok=True)
        (run_folder(1) / name).touch()
    assert [log.name for log in logs_of(run)] == ["setup", "agent", "verify"]
