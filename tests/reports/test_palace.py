import json
import shlex
import sys
from pathlib import Path

import pytest

from kanban import palace, palace_client
from kanban.errors import RefusalError
from kanban.flow.argv import compose
from kanban.flow.closing import Finalize
from kanban.jobs import mempalace
from kanban.jobs.runner import run_job
from kanban.models import Card
from tests.reports.conftest import partial
from tests.support.board import fresh
from tests.support.cockpit import eventually
from tests.support.markup import read
from tests.support.programs import ROOT, missing

CAPTURES = Path(__file__).parent / "captures"
REPLAY = """
import json, os, sys
reply = json.load(open(sys.argv[1]))
for message in map(json.loads, sys.stdin):
    if message["method"] == "tools/call":
        print(json.dumps({"environment": list(os.environ), **message["params"]}), file=open(sys.argv[2], "a"))
        print(json.dumps(reply | {"id": message["id"]}))
"""


@pytest.fixture
def finalized(board, run, workspace):
    (workspace / "notes.md").write_text("The proxy strips cookies.")
    handoff = {"decisions": ["Use SameSite=Lax"], "artifact_paths": ["notes.md"]}
    board.do("solve", run.card, actor=run, summary="The cookie was dropped.", metadata=handoff)
    board.do("finalize", board.settle(run), mempalace=True)
    return fresh(run.card)


@pytest.fixture
def attempt(finalized, tmp_path, monkeypatch):
    """One turn of the job, against a program that replays a reply of the real one. Returns the calls that it got."""

    def turn(capture):
        (log := tmp_path / "calls").write_text("")
        words = [sys.executable, "-c", REPLAY, str(CAPTURES / f"mempalace-{capture}.json"), str(log)]
        monkeypatch.setenv("COCKPIT_MEMPALACE", shlex.join(words))
        run_job(palace.job_of(finalized))
        return [json.loads(line) for line in log.read_text().splitlines()]

    return turn


def state_on_page(card):
    section = partial("palace", fresh(card)).find("id", "palace")
    return section and (section.attributes["data-state"], section.text)


def test_the_preview_has_the_flag_after_by():
    words = compose(Finalize, {"task_id": "t_1", "mempalace": True, "by": "owner"})
    assert words == ["finalize", "t_1", "--by", "owner", "--mempalace"]


def test_finalizing_without_the_flag_files_nothing(board, run):
    board.do("finalize", board.complete(run))
    assert palace.export_of(run.card) is None


def test_the_summary_decisions_and_artifacts_are_filed(finalized, attempt, monkeypatch):
    assert state_on_page(finalized)[0] == "waiting"
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    card, artifact = attempt("added")
    assert (card["name"], card["arguments"]["wing"], card["arguments"]["room"]) == (
        "mempalace_add_drawer",
        "main",
        "cards",
    )
    assert all(
        text in card["arguments"]["content"] for text in (finalized.id, "was dropped", "SameSite=Lax", "notes.md")
    )
    assert "The proxy strips cookies." in artifact["arguments"]["content"]
    assert ("ORT_DISABLE_TELEMETRY" in card["environment"], "OPENAI_API_KEY" in card["environment"]) == (True, False)
    state, text = state_on_page(finalized)
    assert (state, "drawer_board_cards_9c6f" in text) == ("filed", True)


@pytest.mark.parametrize(
    ("capture", "cause"),
    {"locked": "mempalace serve", "bad-wing": "invalid path", "tokenizers-1": "tokenizers<1"}.items(),
)
def test_a_failure_is_shown_and_the_retry_sends_the_same_text(board, finalized, attempt, capture, cause):
    first = attempt(capture)
    state, text = state_on_page(finalized)
    assert (fresh(finalized).status, state, cause in text) == ("archived", "retrying", True)
    Card.objects.update(summary="Changed since")
    board.do("mempalace", finalized)
    assert attempt("already-exists") == first
    assert palace.export_of(finalized).state == "filed"
    with pytest.raises(RefusalError, match="already in MemPalace"):
        board.do("mempalace", finalized)


@pytest.mark.parametrize(
    ("command", "cause"),
    {
        "/nowhere/mempalace-mcp": "was not found",
        "false": "without an answer",
        "sleep 600": "no answer in",
        "'": "quoting",
    }.items(),
)
def test_a_missing_or_broken_palace_is_tried_again_until_cancelled(board, finalized, monkeypatch, command, cause):
    monkeypatch.setenv("COCKPIT_MEMPALACE", command)
    if command.startswith("sleep"):
        monkeypatch.setattr(palace_client, "PATIENCE_SECONDS", 0.1)
    run_job(palace.job_of(finalized))
    assert cause in palace.export_of(finalized).detail
    board.do("mempalace", finalized, cancel=True)
    assert palace.export_of(finalized) is None


def test_an_export_waits_its_turn_and_remembers_its_failures(finalized, attempt):
    attempt("locked")
    with mempalace._writing:
        assert attempt("added") == []
    assert palace.job_of(finalized).failures == 1


@pytest.mark.long
def test_a_finalized_card_is_found_once_in_the_real_mempalace(installation, monkeypatch):
    tools = ROOT / ".tools/mempalace"
    if not (tools / "model/vocab.txt").exists():
        missing("MemPalace is not installed; `make test-full` installs it")
    cache = installation.user_home / ".cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx"
    cache.mkdir(parents=True)
    for file in [*tools.glob("model/*.*"), tools / "model/onnx/model.onnx"]:
        (cache / file.name).symlink_to(file)
    command = shlex.join([str(tools / "bin/mempalace-mcp"), "--palace", str(installation.root / "palace")])
    cockpit = installation.serve(COCKPIT_MEMPALACE=command)
    cockpit.run("flow", "create-board", "shop_")
    (notes := cockpit.root / "notes.md").write_text("Refunds take five working days to reach the customer's bank.")

    def finalize(title, summary, *flags):
        card = cockpit.card(title)
        cockpit.flow("start", card)
        cockpit.flow("solve", card, "--summary", summary, *flags)
        cockpit.flow("finalize", card, "--mempalace")
        return card

    def wait_for_exports():
        pending = "SELECT error FROM kanban_job WHERE kind = 'mempalace'"
        eventually(lambda: not cockpit.query(pending), 600, lambda: cockpit.query(pending))

    def search(query):
        return palace_client.call("mempalace_search", [{"query": query, "wing": "shop", "limit": 10}])[0]["results"]

    decisions = json.dumps({"decisions": ["Set SameSite=Lax"]})
    login = finalize("Fix the login loop", "The browser dropped the session cookie.", "--metadata", decisions)
    billing = finalize("Document billing", "Wrote it down.", "--artifact", str(notes))
    wait_for_exports()
    # As if the server had died before it noted the palace's answer.
    cockpit.query("DELETE FROM kanban_event WHERE kind = 'palace_filed' RETURNING id")
    cockpit.flow("mempalace", login)
    wait_for_exports()

    for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(cockpit.user_home))
    monkeypatch.setenv("COCKPIT_MEMPALACE", command)
    found = search("why could people not sign in")
    assert [each["source_file"] for each in found] == [f"card:{login}", f"card:{billing}", f"card:{billing}"]
    assert "SameSite=Lax" in found[0]["text"]
    # MemPalace cuts a text into parts wherever the length falls, so either half of the sentence will do.
    refunds = search("how long until money is returned")
    assert refunds[0]["source_file"] == f"card:{billing}"
    assert any("Refunds take" in each["text"] or "customer's bank" in each["text"] for each in refunds)


def test_the_cards_buttons_stop_an_export_and_remove_a_file(finalized, attempt, founder):
    attempt("locked")
    for name, verb in (("palace", "mempalace"), ("attachments", "detach")):
        form = read(founder.get(partial(name, finalized).values("hx-get")[-1]))
        assert founder.post(f"/do/{verb}/", form.form_data()).status_code == 302
    assert (palace.export_of(finalized), finalized.attachments.count()) == (None, 0)


def test_the_card_page_shows_the_handoff_the_files_and_the_export(finalized, founder):
    assert {"handoff", "attachments", "palace"} <= set(read(founder.get(f"/c/{finalized.id}/")).values("id"))
