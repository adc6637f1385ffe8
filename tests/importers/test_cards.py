import json

import pytest
from django.contrib.auth.models import User

from kanban.folders import run_folder, workspaces_root
from kanban.models import Attachment, Board, Card, Comment, Event, Link, Run
from kanban.queries.context import quote_comment
from kanban.queries.portal import portal
from kanban.queries.transcript import logs_of, read_page
from kanban.workspaces.collecting import expire_run_folders
from profiles.models import Profile, Tenant
from tests.importers.homes import AT, card_id
from tests.support.invariants import check_invariants, everything


def card(number):
    return Card.objects.get(id=card_id(number))


def kept(number):
    return card(number).events.filter(kind="imported").last().payload["hermes"]


@pytest.mark.parametrize("oldest", [True, False], ids=["0.13", "0.19"])
def test_a_card_arrives_with_its_fields_and_history(move_in, make_board, oldest):
    hermes = make_board(oldest=oldest)
    limits = {"max_runtime_seconds": 60, "max_retries": 3}
    hermes.card(1, "done", title="Größe 種", body="a\nb", priority=-4, result="42", skills=["tdd"], **limits)
    hermes.card(2, parents=[1], tenant="acme", idempotency_key="once")
    hermes.run(1, "crashed", error="pid 1 not alive")
    run = hermes.run(1, summary="Counted.", metadata={"tests_run": 12})
    hermes.event(1, "completed", {"summary": "Counted."}, run_id=run, created_at=AT + 9)
    hermes.comment(1, "From the worker", author="builder")
    hermes.comment(1, "From a person")

    report = move_in()

    done = card(1)
    assert (done.title, done.body, done.priority, done.result, done.skills) == ("Größe 種", "a\nb", -4, "42", ["tdd"])
    assert (done.summary, done.metadata, done.max_runtime, done.max_retries) == ("Counted.", {"tests_run": 12}, 60, 3)
    assert [moment.timestamp() - AT for moment in (done.created_at, done.completed_at, done.moved_at)] == [0, 9, 9]
    assert list(done.runs.values_list("outcome", "error")) == [("crashed", "pid 1 not alive"), ("completed", "")]
    assert [event.kind for event in done.events.all()] == ["created", "completed", "imported"]
    assert done.events.get(kind="completed").run == done.runs.last()
    assert done.version == done.events.last().id
    by_worker, by_person = map(quote_comment, done.comments.all())
    assert "(agent)" in by_worker
    assert by_person.startswith("user (imported")
    assert (card(2).tenant_id, card(2).idempotency_key, card(2).parent_links.get().parent) == ("acme", "once", done)
    assert report.totals() == "1 board, 2 cards, 1 link, 2 comments, 3 events, 2 runs, 1 tenant"
    assert not report.notes.keys() - {"A profile that was already here stays as it is, and owns the cards"}
    check_invariants()


def test_statuses_are_kept_except_running_and_ownerless_ready(move_in, hermes, board):
    statuses = ["triage", "ready", "blocked", "review", "done", "archived"]
    for number, status in enumerate(statuses):
        hermes.card(number, status)
    hermes.card(10, "todo", parents=[1])
    hermes.card(11, "running", claim_lock="host:1")
    hermes.run(11, None)
    hermes.card(12, "running", parents=[1])
    hermes.card(13, "ready", assignee=None)

    report = move_in()

    assert [card(number).status for number in range(6)] == statuses
    assert [card(number).status for number in (10, 11, 12, 13)] == ["todo", "ready", "todo", "triage"]
    assert card(11).runs.get().outcome == "reclaimed"
    assert report.about("Running in Hermes") == [card_id(11), card_id(12)]
    assert card(13).in_pool
    check_invariants()


def test_nothing_runs_until_the_board_is_resumed(move_in, hermes, board):
    hermes.card(1)
    old = hermes.run(1, "crashed")
    assert move_in().paused == ["default"]
    assert board.claim() is None

    board.do("resume", board="default")
    run = board.claim()

    assert run.card == card(1)
    assert run.id > old
    assert board.complete(run).status == "done"


def test_a_todo_card_with_nothing_to_wait_for_is_released_by_resuming(move_in, hermes, board):
    hermes.card(1, "done")
    hermes.card(2, "todo", parents=[1])
    assert move_in().about("nothing to wait for") == [card_id(2)]
    assert card(2).status == "todo"
    board.do("resume", board="default")
    assert card(2).status == "ready"


def test_a_block_gets_its_reason_from_wherever_hermes_has_it(move_in, hermes):
    for number in range(1, 5):
        hermes.card(number, "blocked", last_failure_error="no such skill" if number == 3 else None)
    hermes.event(1, "blocked", {"reason": "An old reason"})
    hermes.event(1, "gave_up", {"error": "pid 7 not alive"})
    hermes.event(4, "blocked", {"reason": "review-required: of an earlier block"})
    hermes.event(4, "blocked", {"reason": None})
    hermes.run(2, "blocked", summary="Waiting for the supplier")

    assert move_in().about("no recorded reason") == [card_id(4)]
    reasons = [card(number).reason for number in (1, 2, 3)]
    assert reasons == ["Hermes gave up: pid 7 not alive", "Waiting for the supplier", "no such skill"]


def test_unblocking_a_review_required_block_goes_to_review_without_a_run(move_in, hermes, board):
    hermes.card(1, "blocked")
    hermes.event(1, "blocked", {"reason": "review-required: check the migration"})
    hermes.card(2, "todo", parents=[1])
    move_in()

    board.do("unblock", card(1))
    assert (card(1).status, card(1).summary) == ("review", "review-required: check the migration")
    board.do("approve", card(1))
    assert (card(1).status, card(2).status) == ("done", "ready")
    check_invariants()


def test_a_scheduled_card_waits_with_no_time_until_it_is_unblocked(move_in, hermes, board):
    hermes.card(1, "scheduled")
    hermes.event(1, "scheduled", {"reason": "after the meeting"})
    move_in()
    assert (card(1).status, card(1).wakes_at, card(1).reason) == ("scheduled", None, "after the meeting")
    board.do("unblock", card(1))
    assert card(1).status == "ready"


def test_an_archived_card_that_was_never_completed_is_not_delivered_and_holds_no_child(move_in, hermes, board):
    hermes.card(1, "archived", tenant="acme", title="Dropped")
    hermes.card(2, "archived", tenant="acme", title="Shipped", completed_at=AT + 5)
    hermes.card(3)
    hermes.card(4, "todo", parents=[1, 2, 3])
    hermes.card(5, "archived", tenant="acme", title="An agent's notes", completed_at=AT + 1, created_by="builder")

    assert move_in().about("discarded parent") == [f"{card_id(4)}: waited for {card_id(1)}"]

    shown = [(item.stage, item.title) for stage in portal("acme").stages for item in stage.items]
    assert shown == [("Delivered", "Shipped"), ("Delivered", "Supporting work")]
    board.do("resume", board="default")
    board.complete(board.claim())
    assert card(4).status == "ready"
    check_invariants()


def test_invalid_names_are_mapped_and_never_merged(move_in, hermes):
    for number, (assignee, tenant) in enumerate(
        [("Zoë B", "Acme"), ("zoe-b", "acme"), ("BUILDER", "ACME"), ("種", "種")]
    ):
        hermes.card(number, assignee=assignee, tenant=tenant)

    report = move_in(profiles={"idle": "Has no cards"})

    assert [card(number).assignee_id for number in range(4)] == ["zoe-b-2", "zoe-b", "builder", "profile"]
    assert [card(number).tenant_id for number in range(4)] == ["acme-2", "acme", "acme-3", "tenant"]
    assert Tenant.objects.get(slug="tenant").name == "種"
    assert "profile 'zoë b' is zoe-b-2" in report.about("A name that is invalid")
    assert report.about("placeholder") == ["zoe-b-2", "zoe-b", "profile"]
    assert Profile.objects.values_list("engine", "description").get(name="idle") == ("", "Has no cards")
    assert Profile.objects.get(name="builder").engine == "command"


def test_a_card_whose_id_is_taken_or_invalid_gets_another_with_all_that_is_its_own(move_in, hermes, make_board, board):
    ours = board.card("Made here")
    other = make_board("other")
    hermes.card(1, title="First")
    for number in (1, ours.id, "../odd"):
        other.card(number, "done", title=f"Other {number}")
        other.comment(number, f"On {number}")
    other.link(1, ours.id)
    foreseen = move_in(dry_run=True).about("id is invalid or taken")

    assert move_in().about("id is invalid or taken") == foreseen

    assert (card(1).title, card(ours.id).title, len(foreseen)) == ("First", "Made here", 3)
    for moved in Card.objects.filter(board="other"):
        assert moved.comments.get().body == moved.title.replace("Other", "On")
        assert f"{kept(moved.id)['id']} on other is {moved.id}" in foreseen
    assert Link.objects.values_list("parent__title", "child__title").get() == ("Other 1", f"Other {ours.id}")
    assert move_in().totals() == ""


def test_only_the_link_that_closes_a_cycle_is_left_out(move_in, hermes):
    for number in range(1, 6):
        hermes.card(number, "done")
    for pair in [(1, 2), (2, 3), (3, 1), (3, 4), (5, 5), (9, 4)]:
        hermes.link(*pair)

    report = move_in()

    assert report.about("cycle") == [f"{card_id(3)} -> {card_id(1)}", f"{card_id(5)} -> {card_id(5)}"]
    assert report.about("does not exist") == [f"{card_id(9)} -> {card_id(4)}"]
    assert Link.objects.count() == 3
    check_invariants()


def test_odd_values_are_kept_as_far_as_they_can_be_and_listed(move_in, hermes):
    title = "Long\n" + "x" * 400
    odd = {"priority": 10**12, "skills": "not json", "max_retries": "many", "created_at": "2023-11-14T22:13:20Z"}
    hermes.card(1, title=title, body="y" * 50_000, idempotency_key="k", started_at=AT * 1000, **odd)
    hermes.card(2, title=" ", body="a\0b", result=b"caf\xe9", idempotency_key="k", model_override="big")
    hermes.database.execute("UPDATE tasks SET created_by = CAST(x'ff41' AS TEXT) WHERE id = ?", [card_id(2)])
    for payload in ["{broken", "[1]", '{"a": NaN}', r'{"a": "\u0000\ud800 \ud83c\udf31"}', "[" * 5000 + "]" * 5000]:
        hermes.event(2, "odd", payload)
    hermes.run(2, "evaporated", metadata="7")
    hermes.comment(404, "Of no card")

    report = move_in()

    first, second = card(1), card(2)
    assert (len(first.title), first.body) == (300, f"{title}\n\n{'y' * 50_000}")
    assert (first.priority, first.skills, first.max_retries) == (1_000_000, ["not json"], None)
    assert first.created_at.timestamp() == first.started_at.timestamp() == AT
    assert (second.title, second.body, second.result, second.created_by) == ("Untitled", "a�b", "caf�", "�A")
    assert [event.payload for event in second.events.filter(kind="odd")] == [
        *({"value": "{broken"}, {"value": [1]}, {"value": '{"a": NaN}'}, {"a": "�� 🌱"}),
        {"value": "[" * 5000 + "]" * 5000},
    ]
    run = second.runs.get()
    assert (run.outcome, run.metadata, second.idempotency_key) == ("crashed", {"value": 7}, "")
    assert kept(2) == {"model_override": "big", "idempotency_key": "k", "outcomes": {str(run.id): "evaporated"}}
    assert report.about("no longer has the card") == [f"{card_id(404)}: 1 in task_comments"]
    assert len(report.about("NULs")) == 4
    assert len(report.about("Invalid or too deeply nested JSON")) == 4
    assert not Comment.objects.exists()


def test_workspaces_point_at_what_is_meant_and_missing_ones_are_listed(move_in, hermes, make_board, tmp_path):
    repository, linked = tmp_path / "project", tmp_path / "linked"
    (repository / ".git/worktrees/linked").mkdir(parents=True)
    linked.mkdir()
    (linked / ".git").write_text(f"gitdir: {repository}/.git/worktrees/linked\n")
    given = [
        ("worktree", repository / ".worktrees/t_00000000"),
        ("worktree", linked),
        ("worktree", tmp_path / "gone/repository"),
        ("dir", tmp_path / "absent"),
        ("dir", "relative/path"),
    ]
    for number, (kind, path) in enumerate(given):
        hermes.card(number, workspace_kind=kind, workspace_path=str(path), branch_name="wt/old", started_at=AT)
    make_board("code", default_workdir=str(repository))

    report = move_in()

    assert [(card(number).workspace_kind, card(number).workspace_path) for number in range(5)] == [
        *[("worktree", str(repository))] * 2,
        *((kind, str(path)) for kind, path in given[2:4]),
        ("scratch", ""),
    ]
    assert report.about("repository is not on this machine") == [f"{card_id(2)}: {tmp_path}/gone/repository"]
    assert report.about("folder is not on this machine") == [f"{card_id(3)}: {tmp_path}/absent"]
    assert Board.objects.get(slug="code").repository == str(repository)
    assert card(0).branch == "", "a branch that the cockpit did not make is not its to delete"
    assert "wt/old" in card(0).feedback


def test_logs_attachments_and_scratch_folders_are_copied(move_in, hermes, tmp_path):
    hermes.card(1)
    hermes.card(2)
    hermes.run(1, "crashed")
    hermes.run(1, "crashed")
    hermes.write(f"logs/{card_id(1)}.log.1", b"older\n")
    hermes.write(f"logs/{card_id(1)}.log", b"newer\n")
    hermes.write(f"logs/{card_id(2)}.log", b"of no run\n")
    hermes.write(f"workspaces/{card_id(1)}/notes/draft.md", b"half done")
    hermes.attach(1, "plan é.csv", b"a,b\xff")
    hermes.attach(1, "lost.txt", None)
    hermes.attach(1, "link.txt", None)
    (tmp_path / "outside.txt").write_text("Not Hermes's")
    (hermes.folder / "attachments" / card_id(1) / "link.txt").symlink_to(tmp_path / "outside.txt")

    report = move_in()

    assert (run_folder(card(1).runs.last().id) / "agent/stdout.log").read_bytes() == b"older\nnewer\n"
    files = {each.filename: each.path.read_bytes() for each in Attachment.objects.all()}
    assert files == {"plan é.csv": b"a,b\xff", "hermes.log": b"of no run\n"}
    assert report.about("file is missing") == [f"{card_id(1)}: lost.txt", f"{card_id(1)}: link.txt"]
    assert (workspaces_root() / "scratch" / card_id(1) / "notes/draft.md").read_text() == "half done"


def test_an_imported_log_reads_as_plain_output_and_does_not_expire(move_in, hermes):
    hermes.card(1, "done")
    hermes.run(1)
    hermes.write(f"logs/{card_id(1)}.log", b"Initializing agent...\n")
    move_in()
    assert expire_run_folders() == 0
    assert [item.text.strip() for item in read_page(logs_of(Run.objects.get())[0]).items] == ["Initializing agent..."]


def test_runs_of_two_boards_get_ids_of_their_own_in_events_too(move_in, hermes, make_board):
    for number, each in enumerate([hermes, make_board("other")]):
        each.card(number, "done")
        run = each.run(number)
        each.event(number, "claimed", {"run_id": run}, run_id=run)
    move_in()
    claims = Event.objects.filter(kind="claimed")
    assert [(each.run.card_id, each.payload["run_id"] - each.run_id) for each in claims] == [
        (card_id(0), 0),
        (card_id(1), 0),
    ]


def test_boards_keep_their_names_unless_one_here_has_cards_under_it(move_in, make_board, board):
    board.card("Made here")
    make_board("main", name="Théirs", description="About").card(1)
    make_board("_archived/old-1700000000").card(2)

    move_in()

    assert list(Board.objects.values_list("slug", "name", "paused", "archived")) == [
        ("main", "Main", False, False),
        ("main-hermes", "Théirs", True, False),
        ("old-1700000000", "Old 1700000000", True, True),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_board_file_that_windows_saved_is_read(move_in, make_board, encoding):
    text = json.dumps({"name": "Équipe"}, ensure_ascii=False, indent=2).replace("\n", "\r\n")
    make_board("team").write("board.json", text.encode(encoding))
    move_in()
    assert Board.objects.get(slug="team").name == "Équipe"


def test_a_dry_run_says_the_same_and_changes_nothing(move_in, hermes, data_folder):
    hermes.card(1, "running", assignee="New One")
    hermes.run(1, None)
    hermes.attach(1, "a.txt", b"a")
    hermes.write(f"logs/{card_id(1)}.log", b"log")
    before = everything()

    foreseen = move_in(dry_run=True)

    assert everything() == before
    assert {path.name for path in data_folder.iterdir()} <= {"import.lock", "machine-id"}
    done = move_in()
    assert (foreseen.notes, foreseen.counts, foreseen.paused) == (done.notes, done.counts, done.paused)


def test_every_imported_card_has_a_page(move_in, hermes, client):
    for number, status in enumerate(["scheduled", "blocked", "review", "running", "archived", "todo"]):
        hermes.card(number, status, assignee="nobody-here")
        hermes.event(number, "edited", {"fields": ["result"]}, run_id=hermes.run(number, "gave_up"))
    move_in()
    client.force_login(User.objects.get(username="owner"))
    for number in range(6):
        assert f"Card {number}" in client.get(f"/c/{card_id(number)}/").text
    assert all(client.get(path).status_code == 200 for path in ("/", "/b/default/"))
