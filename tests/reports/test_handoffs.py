import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as some

from kanban.queries.context import context_for
from kanban.queries.handoff import artifact_paths, fields_in, handoff_of
from tests.reports.conftest import partial
from tests.support.board import fresh

HANDOFF = {
    "changed_files": ["auth.py"],
    "artifact_paths": ["out/notes.md"],
    "verification": ["pytest -q"],
    "decisions": ["Use <b>SameSite</b>"],
    "residual_risk": [],
    "retry_notes": "Look at the proxy first",
}


@pytest.fixture
def notes(workspace):
    (workspace / "out").mkdir()
    (workspace / "out/notes.md").write_text("# Notes")


def ask_for_review(board, run, handoff):
    board.do(
        "comment", run.card, actor=run, body=f"review-required handoff:\n```json\n{json.dumps(handoff, indent=2)}\n```"
    )
    board.do("block", run.card, actor=run, reason="review-required: finished")
    return board.settle(run)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"decisions": "One"}, ["One"]),
        ({"Decision": ["One", ["Two"], None, 3]}, ["One", "Two", "3"]),
        ({"decisions": '["One"]'}, ["One"]),
        ({"decisions": "[draft] One"}, ["[draft] One"]),
        ({"decisions": {"db": "SQLite", "cache": False}}, ["db: SQLite", "cache: no"]),
        ({"decisions": [{"what": "One", "why": ["a", "b"]}]}, ["what: One; why: a, b"]),
        ({"handoff": {"decisions": ["One"]}, "decision": "One"}, ["One"]),
        ({"decisions": ""}, []),
        ({"decisions": None}, None),
        (["decisions"], None),
    ],
)
def test_a_field_is_read_from_any_shape(metadata, expected):
    assert fields_in(metadata).get("Decisions") == expected


def test_a_bare_number_of_tests_says_what_it_counts():
    assert fields_in({"tests_run": 12, "verification": "pytest"}) == {"Verification": ["tests run: 12", "pytest"]}


KEYS = some.sampled_from([*HANDOFF, "handoff", "path", "changedFiles"])
LEAVES = some.none() | some.booleans() | some.integers() | some.text()


@given(
    some.dictionaries(
        KEYS, some.recursive(LEAVES, lambda inner: some.lists(inner) | some.dictionaries(KEYS, inner), max_leaves=8)
    )
)
def test_any_json_gives_only_filled_texts(metadata):
    texts = [*(text for items in fields_in(metadata).values() for text in items), *artifact_paths(metadata)]
    assert all(isinstance(text, str) and text.strip() for text in texts)


@pytest.mark.parametrize("way", ["completion", "comment"])
def test_a_handoff_shows_reaches_the_child_and_outlives_the_workspace(board, run, workspace, notes, founder, way):
    child = board.card(assignee="reviewer", parents=[run.card_id])
    if way == "comment":
        card = ask_for_review(board, run, HANDOFF)
    else:
        board.do("solve", run.card, actor=run, summary="Done", metadata=HANDOFF)
        card = board.settle(run)
    shutil.rmtree(workspace)

    page = partial("handoff", card)
    shown = {
        name: page.find("data-field", name).text.strip() for name in page.find("id", "handoff").values("data-field")
    }
    assert shown == {
        "changed-files": "auth.py",
        "artifacts": "out/notes.md",
        "verification": "pytest -q",
        "decisions": "Use <b>SameSite</b>",
        "residual-risk": "None",
        "retry-notes": "Look at the proxy first",
    }
    assert founder.get(page.find("data-field", "artifacts").values("href")[0]).content == b"# Notes"
    told = context_for(fresh(child))
    assert all(text in told for text in ("auth.py", "SameSite", "the proxy first", str(card.attachments.get().path)))


def test_a_later_completion_replaces_a_comment_and_another_agent_cannot_write_one(board, run):
    card = ask_for_review(board, run, {"decisions": ["Old"]})
    other = board.running(assignee="writer")
    board.do("comment", card, actor=other, body='review-required handoff: {"decisions": ["Not mine"]}')
    assert handoff_of(card)["Decisions"] == ["Old"]
    board.do("approve", card)
    board.do("reopen", card, reason="Again")
    assert handoff_of(board.complete(board.claim())).fields == {}


@pytest.mark.parametrize("body", ['{"decisions": [', '{"decisions": "\\ud800"}', '{"a":' * 5000])
def test_a_comment_with_broken_json_is_only_a_comment(board, run, body):
    board.do("comment", run.card, actor=run, body=f"review-required handoff: {body}")
    assert handoff_of(run.card).fields == {}


def test_what_cannot_be_kept_is_said_and_the_completion_stands(board, run, workspace, notes, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("private")
    (workspace / "link").symlink_to(outside)
    with (workspace / "big").open("wb") as file:
        file.truncate(26 << 20)
    declared = ["out", "big", "link", "out/notes.md", "./out/notes.md", "https://example.com/a"]
    reply = board.do("solve", run.card, actor=run, summary="Done", artifacts=declared)
    card = board.settle(run)
    assert (card.status, [each.filename for each in card.attachments.all()]) == ("done", ["notes.md"])
    for told in (reply.text, partial("attachments", card).text):
        assert all(cause in told for cause in ("is a folder", "over the limit", "outside the workspace"))


def test_completing_twice_keeps_one_copy(board, run, notes):
    for _ in range(2):
        board.do("solve", run.card, actor=run, summary="Done", artifacts=["out/notes.md"])
    assert run.card.attachments.count() == 1


def test_a_founder_may_declare_a_file_from_anywhere(board, tmp_path):
    (file := tmp_path / "contract.pdf").write_bytes(b"%PDF")
    card = board.card()
    board.do("start", card)
    board.do("solve", card, artifacts=[str(file)])
    kept = card.attachments.get()
    assert (kept.is_artifact, kept.uploaded_by, kept.path.read_bytes()) == (True, "owner", b"%PDF")
