"""Bad input is refused with its cause, and good input survives the trip through a shell line."""

import json
import shlex
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from django.db import IntegrityError, transaction
from django.http import QueryDict
from django.utils import timezone
from hypothesis import example, given
from hypothesis import strategies as st

from cockpit.founder.values import current_values
from kanban.errors import RefusalError, UsageError
from kanban.flow.argv import compose, parse, shell_line
from kanban.flow.execute import execute, fingerprint
from kanban.flow.registry import command_named
from kanban.flow.waiting import parse_time
from kanban.models import Card, Comment, Link, Run, Wormhole
from tests.support.board import fresh
from tests.support.invariants import everything

ID = "t_0123abcd"
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), min_size=1).filter(str.strip)


@pytest.mark.parametrize(
    ("verb", "values", "line"),
    [
        ("claim", {}, f"claim {ID} --by owner"),
        ("assign", {"to": "builder"}, f"assign {ID} --to builder --by owner"),
        ("block", {"reason": "the bank's $(fee)"}, f"""block {ID} --reason 'the bank'"'"'s $(fee)' --by owner"""),
        ("collapse", {"note": "-1"}, f"collapse {ID} --by owner --note=-1"),
        (
            "wormhole",
            {"question": "Which?", "no_block": True},
            f"wormhole {ID} --question 'Which?' --by owner --no-block",
        ),
        (
            "request-changes",
            {"commit": "abc1234", "reason": "No"},
            f"request-changes {ID} --reason No --by owner --commit abc1234",
        ),
    ],
)
def test_the_preview_has_the_documented_order(verb, values, line):
    assert shell_line(compose(command_named(verb), {"by": "owner", "task_id": ID, **values})) == f"hermes flow {line}"


@given(text=texts)
@example(text="--")
@example(text="-h")
@example(text="--by=cofounder")
def test_any_text_comes_back_from_its_preview(text):
    for verb, field in (("comment", "body"), ("block", "reason")):
        command = command_named(verb)
        line = shell_line(compose(command, {"task_id": ID, field: text, "by": "owner"}))
        parsed = parse(command, shlex.split(line)[3:])
        assert (getattr(parsed, field), parsed.by, parsed.task_id) == (text, "owner", ID)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"title": " "}, "TITLE: it is empty"),
        ({"title": "x" * 1_000_000}, "1,000,000 characters long, and the limit is 300"),
        ({"title": "red \x1b[31m"}, "control codes"),
        ({"body": "x" * 32_001}, "--body: it is 32,001 characters"),
        ({"body": "a\0b"}, "NUL"),
        ({"body": "caf\udce9"}, "--body"),
        ({"assignee": "bulder"}, "no profile bulder. Did you mean builder?"),
        ({"assignee": "../x"}, "not a valid name"),
        ({"board": "other"}, "no board other. Choose from: main"),
        ({"parents": ["t_00000000"]}, "no card t_00000000"),
        ({"priority": "high"}, "--priority: Input should be a valid integer"),
        ({"priority": 2**63}, "--priority: Input should be less than"),
        ({"workspace": "dir:notes"}, "not an absolute path"),
        ({"workspace": "tmp"}, "not a workspace"),
        ({"workspace": "worktree"}, "has no repository"),
        ({"max_runtime": "soon"}, "not a length of time"),
        ({"input": "{"}, "not JSON"),
        ({"input": "[" * 5000}, "not JSON"),
        ({"input": '{"a":' * 30 + "1" + "}" * 30}, "nested more than 20"),
        ({"input": '{"a": "\\u0000"}'}, "NUL"),
        ({"input": '{"a": NaN}'}, "--input"),
        ({"lane": "t"}, "Say which, with --tenant"),
        ({"colour": "red"}, "no argument 'colour'"),
    ],
    ids=lambda value: str(value)[:24].encode("ascii", "replace").decode(),
)
def test_bad_input_names_its_cause_and_changes_nothing(board, values, cause):
    before = everything()
    with pytest.raises(RefusalError) as refusal:
        board.do("create", **{"title": "A card", "tenant": None if "lane" in values else "acme"} | values)
    assert cause in str(refusal.value)
    assert everything() == before


def test_a_block_needs_a_reason():
    with pytest.raises(UsageError, match="--reason is required"):
        parse(command_named("block"), [ID])


def test_a_refused_edit_is_not_half_applied(board):
    card = board.card("First")
    with pytest.raises(RefusalError, match="no repository"):
        board.do("edit", card, title="Second", workspace="worktree")
    assert fresh(card).title == "First"


def test_a_cycle_is_refused_and_named(board):
    first = board.card()
    second = board.card(parents=[first.id])
    third = board.card(parents=[second.id])
    with pytest.raises(RefusalError, match=f"cycle: {first.id} -> {second.id} -> {third.id} -> {first.id}"):
        board.do("link", parent_id=third.id, child_id=first.id)
    with pytest.raises(RefusalError, match=f"cycle: {first.id} -> {first.id}"):
        board.do("link", parent_id=first.id, child_id=first.id)


def test_a_long_cycle_is_named_by_its_ends_and_the_shortest_is_the_one_named(board):
    ids = [board.card().id]
    for _ in range(13):
        ids.append(board.card(parents=ids[-1:]).id)
    with pytest.raises(RefusalError, match=" -> ".join([*ids[:5], "4 more cards", *ids[-5:], ids[0]])):
        board.do("link", parent_id=ids[-1], child_id=ids[0])
    board.do("link", parent_id=ids[1], child_id=ids[-1])
    with pytest.raises(RefusalError, match=" -> ".join([ids[0], ids[1], ids[-1], ids[0]])):
        board.do("link", parent_id=ids[-1], child_id=ids[0])


@pytest.mark.parametrize(
    ("change", "values", "told"),
    [
        ("start", {}, "its status went from triage to with_human"),
        ("assign", {"to": "writer"}, "its owner went from nobody to writer"),
        ("wormhole", {"question": "Which?"}, "its open questions changed"),
    ],
)
def test_a_stale_form_is_refused_with_what_changed(board, change, values, told):
    card = board.card()
    seen = fingerprint(card)
    board.do(change, card, actor=board.cofounder, **values)
    with pytest.raises(RefusalError, match=told):
        execute(command_named("discard")(task_id=card.id), board.owner, seen=seen)
    execute(command_named("discard")(task_id=card.id), board.owner, seen=fingerprint(fresh(card)))
    assert fresh(card).cancelled


def test_a_request_that_is_sent_twice_happens_once(board):
    comment = command_named("comment")(task_id=board.card().id, body="Hello")
    replies = [execute(comment, board.owner, request_key=key).data for key in ("first", "first", "second")]
    assert replies[0] == replies[1] != replies[2]
    assert Comment.objects.count() == 2


def test_an_idempotency_key_returns_the_same_card(board):
    assert board.card(idempotency_key="nightly") == board.card(idempotency_key="nightly") != board.card()


def test_reads_never_write(board):
    parent = board.card(assignee="builder")
    board.do("block", parent, reason="Waiting")
    child = board.card(assignee="builder", parents=[parent.id])
    before = everything()
    for verb, card in (("list", None), ("stats", None), ("show", child), ("why", parent)):
        assert json.dumps(board.do(verb, card).data)
    assert everything() == before


@pytest.mark.parametrize(
    "break_it",
    [
        lambda run: Card.objects.update(status="paused"),
        lambda run: Card.objects.update(lane="t"),
        lambda run: Card.objects.update(assignee=None),
        lambda run: Card.objects.update(status="blocked"),
        lambda run: Card.objects.update(cancelled=True),
        lambda run: Link.objects.create(parent=run.card, child=run.card),
        lambda run: Run.objects.create(card=run.card, board=run.board, machine=run.machine, mark=1),
        lambda run: Run.objects.update(ended_at=timezone.now()),
        lambda run: Wormhole.objects.bulk_create([Wormhole(card=run.card), Wormhole(card=run.card)]),
    ],
)
def test_the_database_refuses_what_must_never_be(board, break_it):
    run = board.running()
    with pytest.raises(IntegrityError), transaction.atomic():
        break_it(run)


class TestTimes:
    PARIS = ZoneInfo("Europe/Paris")

    @pytest.fixture(autouse=True)
    def at_noon_in_paris(self, monkeypatch):
        monkeypatch.setattr(timezone, "now", lambda: datetime(2030, 1, 10, 11, tzinfo=UTC))

    @pytest.mark.parametrize(
        ("text", "utc"),
        [
            ("2030-07-01 09:00", "2030-07-01T07:00"),
            ("2030-02-01T09:00", "2030-02-01T08:00"),
            ("2030-02-01 09:00+00:00", "2030-02-01T09:00"),
            ("13:30", "2030-01-10T12:30"),
            ("9:00", "2030-01-11T08:00"),
        ],
    )
    def test_a_time_is_read_in_the_founders_zone(self, text, utc):
        assert parse_time(text, self.PARIS) == datetime.fromisoformat(f"{utc}Z")

    @pytest.mark.parametrize(
        ("text", "cause"),
        [
            ("2030-03-31 02:30", "clocks change"),
            ("2030-10-27 02:30", "clocks change"),
            ("2029-01-01 09:00", "It is now 2030-01-10 12:00 CET"),
            ("01/02/2030", "not a time"),
            ("25:00", "not a time"),
        ],
    )
    def test_a_doubtful_time_is_refused(self, text, cause):
        with pytest.raises(UsageError, match=cause):
            parse_time(text, self.PARIS)


@pytest.mark.parametrize(
    ("verb", "subject", "present"),
    [
        ("edit", "id=CARD", {"title": "A card", "priority": "3", "workspace": "dir:/srv", "tenant": ""}),
        ("set-board", "slug=main", {"name": "Main", "review": "on", "max-running": "0", "copy-file": []}),
        ("set-hosting", "slug=main", {"start": "make up", "idle": "1800", "exposed": "off"}),
        ("set-stages", "board=main", {"stage": ["Go=promote"]}),
        ("edit-routine", "routine=daily&board=main", {"schedule": "0 9 * * *", "title": "Tidy", "paused": "off"}),
    ],
)
def test_a_form_that_edits_starts_from_what_is_there(board, verb, subject, present):
    card = board.card(priority=3, workspace="dir:/srv")
    board.do("set-hosting", slug="main", start_command="make up")
    board.do("set-stages", stages=["Go=promote"])
    board.do("add-routine", name="daily", schedule="0 9 * * *", title="Tidy")

    values = current_values(command_named(verb), QueryDict(subject.replace("CARD", card.id)), board.owner)

    assert present.items() <= values.items() and not {"board", "by", "id", "slug", "routine"} & values.keys()
