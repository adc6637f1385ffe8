import subprocess

import pytest
from django.utils import timezone

from cockpit.cli.kanban.table import SPELLINGS, UNSUPPORTED
from kanban.models import Board, Card, Event
from tests.support.board import fresh


@pytest.fixture
def kanban(cli, board):
    return lambda *words, **options: cli("kanban", *words, **options)


def test_an_empty_data_folder_goes_from_init_to_a_done_card(cli):
    assert "cockpit kanban init" in cli("kanban", "create", "Too early", status=1).err
    assert cli("kanban", "boards", "list", "--json").json == []
    cli("kanban", "init", "shop")
    assert "already exists" in cli("kanban", "init", "shop").out
    made = cli("kanban", "create", "First", "--json").json
    assert made["id"] == made["task_id"]
    cli("kanban", "complete", made["id"], "--result", "42")
    assert cli("kanban", "stats", "--json").json["by_status"] == {"done": 1}


@pytest.mark.parametrize(("words", "slug"), [(["init"], "default"), (["--board", "shop", "init"], "shop")])
def test_init_with_no_name_is_as_in_hermes(cli, words, slug):
    cli("kanban", *words)
    assert Board.objects.get().slug == slug


def test_create_keeps_every_flag(kanban, board, tmp_path):
    parent = board.card()
    made = kanban(
        *("create", "Ship", "--body", "Details", "--assignee", "builder", "--parent", parent.id, "--tenant", "acme"),
        *("--workspace", f"dir:{tmp_path}", "--priority", "-3", "--max-runtime", "2h", "--created-by", "cofounder"),
        *("--skill", "a", "--skill", "b", "--max-retries", "5", "--idempotency-key", "k", "--lane", "th"),
        *("--verify", "make test", "--lock", "db", "--input", '{"n": 1}', "--json"),
    ).json
    card = Card.objects.get(id=made["id"])
    assert (card.body, card.assignee_id, card.tenant_id, card.status) == ("Details", "builder", "acme", "todo")
    assert (card.workspace_path, card.priority, card.max_runtime) == (str(tmp_path.resolve()), -3, 7200)
    assert (card.created_by, card.skills, card.max_retries, card.lane) == ("cofounder", ["a", "b"], 5, "h")
    assert (card.verify, card.locks.get().name, card.input) == ("make test", "db", {"n": 1})
    assert kanban("create", "Again", "--idempotency-key", "k", "--json").json["id"] == card.id


@pytest.mark.parametrize(
    "words", [["--board", "side", "create"], ["--board=side", "create"], ["create", "--board", "side"]]
)
def test_the_board_is_named_before_the_command_or_after(kanban, words):
    kanban("boards", "create", "side")
    assert kanban(*words, "Title", "--json", ambient_board="main").json["board"] == "side"


def test_a_wrong_board_is_refused_and_not_ignored(kanban, board):
    card = board.card()
    kanban("boards", "new", "side")
    assert "is on board main" in kanban("--board", "side", "show", card.id, status=1).err
    assert "Two boards" in kanban("--board", "side", "boards", "set", "main", "--name", "X", status=2).err
    kanban("show", card.id, ambient_board="side")


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_command_has_help_and_refuses_by_name_what_it_does_not_support(kanban, name):
    spelling = SPELLINGS[name]
    assert name in kanban("--help").out
    shown = kanban(*name.split(), "--help").out
    assert shown.startswith(f"usage: cockpit kanban {name}")
    assert spelling.command.describe() in shown
    assert "--nonsense" in kanban(*name.split(), "--nonsense", status=2).err
    for flag in spelling.unsupported:
        assert f"{flag} is not supported" in kanban(*name.split(), flag, "x", status=1).err
    assert not Event.objects.exists()


def test_commands_that_we_lack_are_refused_with_a_way_forward(kanban):
    for name, advice in UNSUPPORTED.items():
        assert advice in kanban(*name.split(), status=1).err
    assert "Choose from" in kanban("frobnicate", status=2).err


@pytest.mark.parametrize("name", ["show", "complete", "block", "comment", "assign", "link", "archive", "create"])
def test_a_missing_argument_is_bad_usage(kanban, name):
    assert "is required" in kanban(name, status=2).err


def test_words_are_joined_into_a_comment_or_a_reason(kanban, board):
    card = board.card(assignee="builder")
    kanban("comment", card.id, "two", "words", "--author", "cofounder")
    kanban("comment", card.id, "--", "--not-a-flag")
    assert [(each.author, each.body) for each in card.comments.all()] == [
        ("cofounder", "two words"),
        ("owner", "--not-a-flag"),
    ]
    assert "REASON is required" in kanban("block", card.id, status=2).err
    kanban("block", card.id, "no", "keys", "--kind", "capability")
    assert (fresh(card).reason, fresh(card).block_kind) == ("no keys", "capability")
    kanban("unblock", card.id, "--reason", "keys are in")
    assert (fresh(card).status, card.comments.last().body) == ("ready", "UNBLOCK: keys are in")


def test_of_several_cards_each_is_tried(kanban, board):
    first, last = board.card(assignee="builder"), board.card(assignee="builder")
    printed = kanban("block", first.id, "frozen", "--ids", "t_00000000", last.id, "--json", status=1)
    assert [each["status"] for each in printed.json] == ["blocked", "blocked"]
    assert "no card t_00000000" in printed.err
    assert "only one card" in kanban("complete", first.id, last.id, "--summary", "Same", status=2).err
    kanban("complete", first.id, last.id)
    assert fresh(first).status == fresh(last).status == "done"


def test_a_refused_command_leaves_no_comment(kanban, board):
    card = board.card()
    kanban("unblock", card.id, "--reason", "why not", status=1)
    assert not card.comments.exists()


@pytest.mark.parametrize("assignee", [None, "builder"])
def test_complete_finishes_a_card_that_is_not_running_and_releases_its_child(kanban, board, assignee):
    card = board.card(assignee=assignee)
    child = board.card(assignee="writer", parents=[card.id])
    kanban("complete", card.id, "--summary", "By hand", "--metadata", '{"tests": 3}')
    assert (fresh(card).status, fresh(card).metadata, fresh(child).status) == ("done", {"tests": 3}, "ready")


def test_complete_closes_the_wormhole_that_blocked_the_card(kanban, board):
    card = board.card(assignee="builder")
    board.do("wormhole", card, question="Which?")
    kanban("complete", card.id)
    assert (fresh(card).status, card.open_wormhole) == ("done", None)


@pytest.mark.parametrize("assignee", [None, "builder"])
def test_complete_does_not_skip_the_verify_command(kanban, board, assignee):
    card = board.card(assignee=assignee, verify="false")
    kanban("complete", card.id)
    assert (fresh(card).status, fresh(card).resume) == ("ready", "gates")


def test_complete_refuses_a_card_that_waits(kanban, board):
    waiting = board.card(assignee="builder", parents=[board.card().id])
    assert "is in todo" in kanban("complete", waiting.id, status=1).err


def test_assign_changes_the_owner_and_keeps_a_card_that_waits_where_it_is(kanban, board):
    pooled, ready, blocked = board.card(), board.card(assignee="builder"), board.card(assignee="builder")
    board.do("block", blocked, reason="Later")
    for card in (pooled, ready, blocked):
        kanban("assign", card.id, "writer")
    assert [(fresh(card).assignee_id, fresh(card).status) for card in (pooled, ready, blocked)] == [
        ("writer", "triage"),
        ("writer", "ready"),
        ("writer", "blocked"),
    ]
    kanban("promote", pooled.id, "go", "on")
    assert (fresh(pooled).status, pooled.comments.get().body) == ("ready", "PROMOTED: go on")
    kanban("assign", ready.id, "none")
    assert fresh(ready).in_pool


def test_a_running_card_is_reassigned_only_with_reclaim(kanban, board):
    run = board.running()
    assert "--reclaim" in kanban("reassign", run.card_id, "writer", status=1).err
    kanban("reassign", run.card_id, "writer", "--reclaim", "--reason", "stuck")
    assert (fresh(run).stopped_by, fresh(run.card).assignee_id) == ("owner", "writer")


def test_archive_finalizes_done_work_and_discards_the_rest(kanban, board):
    done, unfinished = board.complete(board.running()), board.card()
    kanban("archive", done.id, unfinished.id)
    assert [(fresh(each).status, fresh(each).cancelled) for each in (done, unfinished)] == [
        ("archived", False),
        ("archived", True),
    ]


def test_the_plain_spellings_reach_their_verbs(kanban, board):
    run, other = board.running("Work"), board.card(assignee="writer")
    kanban("link", run.card_id, other.id)
    assert fresh(other).status == "todo"
    kanban("unlink", run.card_id, other.id)
    kanban("schedule", other.id, "after", "lunch", "--in", "2h")
    assert (fresh(other).status, other.comments.get().body) == ("scheduled", "SCHEDULED: after lunch")
    kanban("heartbeat", run.card_id, "--note", "Halfway")
    assert fresh(run).step == "Halfway"
    assert "> Work" in kanban("context", run.card_id).out
    kanban("reclaim", run.card_id, "--reason", "stuck")
    board.settle(run)
    assert [each["outcome"] for each in kanban("runs", run.card_id, "--json").json] == ["reclaimed"]
    assert "reclaimed" in kanban("runs", run.card_id).out


def test_list_filters_and_sorts(kanban, board):
    board.card("b", priority=1), board.card("c", priority=5, assignee="owner"), board.card("a", tenant="acme")

    def titles(*flags):
        return "".join(card["title"] for card in kanban("ls", "--json", *flags).json)

    assert (titles(), titles("--mine"), titles("--tenant", "acme")) == ("cba", "c", "a")
    orders = {"created": "bca", "created-desc": "acb", "priority-desc": "abc", "title": "abc", "assignee": "bac"}
    Card.objects.filter(title="b").update(started_at=timezone.now())
    orders |= {"updated": "bac", "status": "bca", "priority": "cba"}
    assert {order: titles("--sort", order) for order in orders} == orders
    assert titles("--sort", "title", "--limit", "1") == "a"


def test_boards_are_set_and_listed(kanban, board, tmp_path):
    board.card()
    kanban("boards", "set", "main", "--reviewer", "reviewer", "--orchestrator", "writer", "--verify", "make")
    subprocess.run(["git", "init", "-q", "-b", "main", tmp_path], check=True)
    identity = ["-c", "user.name=founder", "-c", "user.email=founder@example.invalid", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *identity, "commit", "-q", "--allow-empty", "-m", "Start"], check=True, cwd=tmp_path)
    kanban("boards", "set-default-workdir", "main", tmp_path)
    (listed,) = kanban("boards", "ls", "--json").json
    assert (listed["reviewer"], listed["orchestrator"], listed["verify"]) == ("reviewer", "writer", "make")
    assert (listed["default_workdir"], listed["counts"]) == (str(tmp_path.resolve()), {"triage": 1})
    assert "main*" in kanban("boards").out


def test_a_run_keeps_its_limits_in_this_spelling(kanban, board):
    run, other = board.running(), board.card(assignee="writer")
    assert "only its own card" in kanban("complete", other.id, run=run, status=1).err
    assert "only its own card" in kanban("context", other.id, run=run, status=1).err
    for words in (["archive", other.id], ["assign", other.id, "builder"], ["boards", "list"], ["init", "new"]):
        assert "Only a founder" in kanban(*words, run=run, status=1).err
    kanban("comment", other.id, "hello", "--author", "owner", run=run, status=1)
    kanban("complete", run.card_id, "--summary", "Mine", run=run)
    assert board.settle(run).status == "done"


def test_control_codes_are_spelled_out_and_json_still_reads_back(kanban, board):
    hostile = "\x1b]0;title\x07\x1b[2J\x9b31m\rover\u202e"
    card = board.card(body=hostile)
    board.do("comment", card, body=hostile)
    printed = [kanban("show", card.id), kanban("context", card.id), kanban("show", card.id, "--json")]
    printed.append(kanban("show", card.id, f"--{hostile}", status=2))
    for each in printed:
        assert "\\u001b" in each.out + each.err
        assert not set("\x1b\x07\x9b\r\u202e") & set(each.out + each.err)
    assert printed[2].json["task"]["body"] == hostile
