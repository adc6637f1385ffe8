"""Secrets reach neither the database, nor a log, nor the process table. Every key here is made up."""

import contextlib
import json
import zipfile
from itertools import pairwise

import psutil
import pytest
from django.apps import apps
from hypothesis import given
from hypothesis import strategies as st

from kanban.folders import run_folder
from kanban.masking import Masker, Stream
from kanban.queries.transcript import logs_of, raw_chunks, read_page
from kanban.redaction import masker
from profiles.models import Variable
from profiles.secrets import new_secret
from tests.support.board import fresh
from tests.support.cockpit import eventually

SECRET = 'canary/"quoted"-välue-0123456789'
BODY = "Ab1" * 16
PRIVATE_KEY = "\n".join(["-----BEGIN TEST PRIVATE KEY-----", BODY, BODY, "-----END TEST PRIVATE KEY-----"])
KEYS = [
    *(prefix + BODY for prefix in ("sk-ant-api03-", "sk-", "ghp_", "github_pat_", "xoxb-", "glpat-", "AIza", "hf_")),
    *("run_" + "0a" * 32, "AKIA" + "A1" * 8, f"eyJ{BODY}.eyJ{BODY}.{BODY}"),
]


@pytest.fixture
def secret(board):
    Variable.objects.create(profile_id="writer", name="SERVICE", value=SECRET)


def streamed(pieces, secrets=()):
    stream = Stream(Masker(secrets))
    return b"".join(map(stream.feed, pieces)) + stream.finish()


@pytest.mark.parametrize("around", ["KEY={} next", '"line\\n{}"', "\x1b[31m{}\x1b[0m"])
def test_the_usual_shapes_of_keys_are_masked(around):
    for key in [*KEYS, *map(new_secret, ("founder", "chat", "link", "invite", "share"))]:
        assert Masker().text(around.format(key)) == around.format("[secret]")


def test_private_keys_and_passwords_in_urls_are_masked_and_json_stays_json():
    text = f"{PRIVATE_KEY} https://deploy:{BODY}@example.com/x"
    masked = (
        "-----BEGIN TEST PRIVATE KEY-----[secret]-----END TEST PRIVATE KEY----- https://deploy:[secret]@example.com/x"
    )
    assert Masker().text(text) == json.loads(Masker().text(json.dumps(text))) == masked


def test_ordinary_text_is_left_alone():
    text = (
        f"commit {'0a' * 20} sha256:{'0a' * 32} /srv/task-2027-01-04-rewrite-it-all sk-learn-is-a-library-of-models "
        "chat_completion_request_handler_for_all_of_the_engines postgres://postgres:postgres@localhost:5432 ASIAN é "
        "feature/sk-1234-fix-the-login-redirect https://example.com/sk-hynix-reports-record-2024-profit "
        "test_invite_link_that_has_expired_after_seven_days_returns_HTTP_410 "
        "docs/share_link_revocation_design_notes_for_the_API_team_v2.md"
    )
    assert Masker().text(text) == text


@given(st.lists(st.integers(0, 400)))
def test_it_makes_no_difference_where_the_output_is_split(cuts):
    whole = f"a {SECRET} b\n{KEYS[0]}\n{PRIVATE_KEY}\nend {SECRET}".encode()
    edges = [0, *sorted(cuts), len(whole)]
    masked = streamed([whole[start:end] for start, end in pairwise(edges)], (SECRET.encode(),))
    assert masked == Masker((SECRET.encode(),)).text(whole.decode()).encode() and masked.count(b"[secret]") == 4


def test_a_line_that_never_ends_is_masked_throughout():
    whole = f"{SECRET} {KEYS[0]} ".encode() * 10_000
    pieces = [whole[start : start + 4099] for start in range(0, len(whole), 4099)]
    assert streamed(pieces, (SECRET.encode(),)) == b"[secret] [secret] " * 10_000


@pytest.mark.parametrize("bait", ["sk-", "eyJ-", "://a:", "PRIVATE KEY-----", "link_"])
def test_megabytes_of_near_misses_are_read_once(bait):
    """Quadratic work on this much would outlast the suite's time limit."""
    text = bait * (2_000_000 // len(bait))
    assert Masker().text(text) == text


def test_a_value_is_masked_in_each_spelling_and_line(secret):
    Variable.objects.create(profile_id="writer", name="LINES", value="first-line-of-it\nsecond-line-of-it")
    for spelling in (SECRET, json.dumps(SECRET), json.dumps(json.dumps(SECRET, ensure_ascii=False))):
        assert masker().text(spelling).strip('"\\') == "[secret]"
    assert masker().text("second-line-of-it") == "[secret]"


def test_no_way_of_writing_stores_a_secret(board, secret):
    text = f"see {SECRET} and {KEYS[0]}"
    run = board.running(text, body=text, input={text: [text]})
    for actor in (run, board.owner):
        board.do("comment", run.card_id, actor=actor, body=text)
    board.do("heartbeat", run.card_id, actor=run, note=text)
    board.do("wormhole", run.card_id, actor=run, question=text, choices=[text], no_block=True)
    board.do("solve", run.card_id, actor=run, summary=text, result=text, metadata={"path": {"deep": text}})
    board.settle(run)
    board.do("collapse", run.card_id, note=text)
    board.do("reopen", run.card_id, reason=text)
    board.do("propose-plan", board="main", document={"cards": [{"key": "a", "title": text, "assignee": "builder"}]})

    stored = repr([list(model.objects.values()) for model in apps.get_app_config("kanban").get_models()])
    assert "canary" not in stored and BODY not in stored
    assert fresh(run.card).title == "see [secret] and [secret]"


def test_commands_paths_files_and_variables_stay_whole(board, secret, tmp_path):
    Variable.objects.create(profile_id="writer", name="TOOL_HOME", value=str(tmp_path))
    command = f"check --key {KEYS[0]}"
    card = board.card(f"In {tmp_path}"[:300], verify=command, workspace=f"dir:{tmp_path}/{KEYS[1]}")
    board.do("set-board", slug="main", setup=command)
    (tmp_path / KEYS[1]).write_text(SECRET)
    board.do("attach", card, path=str(tmp_path / KEYS[1]))

    assert (card.title, card.verify, fresh(board.board).setup) == (f"In {tmp_path}", command, command)
    assert card.workspace_path.endswith(KEYS[1]) and card.attachments.get().path.read_text() == SECRET


def test_a_log_from_before_the_secret_was_set_is_masked_when_it_is_shown(board, secret):
    run = board.running()
    (run_folder(run.id) / "agent").mkdir(parents=True)
    (run_folder(run.id) / "agent/stdout.log").write_text(f"it is {SECRET}\n")
    (log,) = logs_of(run)
    assert [item.text for item in read_page(log).items] == ["it is [secret]"]
    assert b"".join(raw_chunks(log)) == b"it is [secret]\n"


def test_a_real_run_leaves_no_secret_on_disk_in_an_export_or_in_the_process_table(cockpit):
    script = """
        printf %s "$COCKPIT_RUN_TOKEN" > "$HOME/token"; printf %s "$SERVICE" > "$HOME/given"
        cockpit flow comment "$HERMES_KANBAN_TASK" "Using $SERVICE"
        env; env >&2
        printf %s "${SERVICE:0:9}"; touch "$HOME/halfway"
        until [ -e "$HOME/go" ]; do sleep 0.05; done
        printf %s "${SERVICE:9}"
    """
    cockpit.agent("builder", script, "--env", f"SERVICE={SECRET}")
    earlier = cockpit.card(f"Stored before it was secret: {SECRET}")
    cockpit.query("UPDATE profiles_variable SET secret = true")
    card = cockpit.card("Work", "--assignee", "builder", "--verify", 'cat "$HOME/given" "$HOME/given"')

    eventually((cockpit.user_home / "halfway").exists)
    token, lines = (cockpit.user_home / "token").read_text(), []
    for process in psutil.Process(cockpit.server.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            lines.append(" ".join(process.cmdline()))
    assert any("keeper.py" in line for line in lines)
    assert not [line for line in lines if token in line or "canary" in line]
    (cockpit.user_home / "go").touch()

    shown = cockpit.wait_for(card, "done")
    assert (shown["latest_summary"], shown["comments"][0]["body"]) == ("[secret]", "Using [secret]")
    assert (cockpit.user_home / "given").read_text() == SECRET
    assert (cockpit.home / "runs/1/verify/stdout.log").read_text() == "[secret][secret]"
    cockpit.run("export", cockpit.root / "export.zip")
    with zipfile.ZipFile(cockpit.root / "export.zip") as archive:
        exported = "".join(archive.read(name).decode() for name in archive.namelist())
    files = "".join(path.read_text() for path in cockpit.home.glob("runs/*/*/*"))
    assert earlier in exported and "COCKPIT_RUN_TOKEN=[secret]" in files
    for place, text in {"files": files, "log": cockpit.log, "card": json.dumps(shown), "export": exported}.items():
        assert ("canary" in text, token in text) == (False, False), place
