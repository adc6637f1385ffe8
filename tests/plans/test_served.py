"""Plans under a real server, with real processes, git and engines. Only the model is scripted."""

import json
import signal
from pathlib import Path

import pytest

from tests.plans.support import PARTS
from tests.support.cockpit import eventually
from tests.support.git import make_repository
from tests.support.hermes import ChatModel, call, connect_hermes
from tests.support.providers import Anthropic, Board, Responses, Say, Shell, Write

ONE_CARD = {"cards": [{"key": "api", "title": "Build the API", "assignee": "planner"}]}


def plan_in(cockpit, card, state):
    def arrived():
        plan = next((each for each in cockpit.flow("plans", "--all") if each["task_id"] == card), None)
        return plan if plan and plan["state"] not in ("queued", "drafting") else None

    plan = eventually(arrived, 150, lambda: f"{cockpit.run('flow', 'show', card).stdout}\n{cockpit.log}")
    assert plan["state"] == state, plan["reason"]
    return plan


def test_a_file_is_proposed_shown_edited_and_accepted_from_the_command_line(installation):
    cockpit, file = installation, installation.root / "plan.yaml"
    cockpit.flow("create-board", "main")
    file.write_text("cards:\n  - key: api\n    title: Build the API\n", encoding="utf-16")
    plan = cockpit.flow("propose-plan", "--file", "plan.yaml")["id"]
    file.write_text(cockpit.run("flow", "show-plan", plan, "--yaml").stdout.replace("the API", "two APIs"))
    cockpit.flow("edit-plan", plan, "--revision", "1", "--file", "plan.yaml")
    *_, line = cockpit.run("flow", "show-plan", plan).stdout.splitlines()
    cockpit.run(*line.partition("cockpit ")[2].split())
    assert [card["title"] for card in cockpit.flow("list")] == ["Build two APIs"]


def test_auto_decompose_reads_a_copy_of_the_repository_and_the_accepted_graph_runs(cockpit):
    repo = make_repository(cockpit.root / "shop", {"README.md": "A shop.\n"})
    head = repo.head()
    cockpit.agent("builder", "echo Built.")
    cockpit.agent("writer", "echo Written.")
    cockpit.agent(
        "planner",
        f"""
        grep -q 'This is a planning run' || {{ echo Joined.; exit; }}
        grep -q 'A shop' README.md || exit 3
        echo spoilt > README.md; git branch spoilt; git push --all
        echo '{json.dumps(PARTS)}'
        """,
    )
    settings = ("--repository", repo.path, "--orchestrator", "planner", "--auto-decompose", "on")
    cockpit.flow("set-board", "main", *settings)
    card = cockpit.card("Open the shop")
    plan = plan_in(cockpit, card, "waiting")
    assert (repo.git("status", "--porcelain"), repo.git("for-each-ref", "--format=%(objectname)")) == ("", head)
    assert not list(cockpit.home.glob("runs/*/workspace"))
    assert [each["status"] for each in cockpit.flow("list")] == ["triage"]
    cockpit.flow("accept-plan", plan["id"], "--revision", "1")
    assert cockpit.wait_for(card, "done")["latest_summary"] == "Joined."


def test_a_planning_run_outlives_its_server_and_ends_when_its_card_leaves_triage(cockpit):
    started, go = cockpit.root / "started", cockpit.root / "go-"
    cockpit.agent(
        "planner",
        f"""
        echo $HERMES_PROFILE >> {started}
        until [ -e {go}$HERMES_KANBAN_TASK ]; do sleep 0.1; done
        cockpit flow propose-plan --document '{json.dumps(ONE_CARD)}'
        """,
    )
    kept, taken = cockpit.card("Kept"), cockpit.card("Taken")
    for card in (kept, taken):
        cockpit.flow("decompose", card, "--planner", "planner")
    eventually(lambda: started.exists() and started.read_text() == "planner\n" * 2)
    cockpit.stop(signal.SIGKILL)
    go.with_name(f"go-{kept}").touch()
    cockpit.serve()
    plan_in(cockpit, kept, "waiting")
    cockpit.flow("start", taken)
    assert [run["outcome"] for run in cockpit.wait_for(taken, "with_human")["runs"]] == ["reclaimed"]
    assert (started.read_text(), cockpit.run_processes()) == ("planner\n" * 2, [])


@pytest.fixture
def notes(cockpit):
    """A folder of the user's."""
    folder = cockpit.root / "notes"
    folder.mkdir()
    (folder / "brief.txt").write_text("Sell teal hats.\n")
    yield folder
    assert {file.name: file.read_text() for file in folder.iterdir()} == {"brief.txt": "Sell teal hats.\n"}


def test_hermes_reads_the_users_folder_cannot_change_it_and_mends_a_refused_plan(cockpit, notes):
    script = [
        call("read_file", path=str(notes / "brief.txt")),
        call("write_file", path=str(notes / "brief.txt"), content="Spoilt."),
        call("terminal", command=f"touch {notes}/spoilt"),
        call("kanban_complete", summary="Done."),
        call("kanban_propose_plan", document={"cards": [{"key": "api", "title": "API", "assignee": "ghost"}]}),
        call("kanban_propose_plan", document=ONE_CARD),
    ]
    with ChatModel(script) as model:
        connect_hermes(cockpit, model, "planner")
        card = cockpit.card("Open the shop", "--workspace", f"dir:{notes}")
        cockpit.flow("decompose", card, "--planner", "planner")
        plan = plan_in(cockpit, card, "waiting")
    read, written, ran, completed, unknown, _ = model.requests[-1].results
    assert "teal hats" in read and "can only read" in written and "can only read" in ran
    assert "A planning run cannot" in completed and "unknown profile ghost" in unknown
    assert (len(model.requests), str(notes) in model.requests[0].text) == (len(script) + 1, True)
    assert cockpit.flow("show-plan", plan["id"])["document"] == ONE_CARD
    assert cockpit.show(card)["runs"][0]["usage"]["output_tokens"] == 70


class AnthropicThatReads(Anthropic):
    def _call(self, step):
        return ("Read", {"file_path": str(step)}) if isinstance(step, Path) else super()._call(step)


@pytest.mark.parametrize("kind", [AnthropicThatReads, Responses])
def test_claude_and_codex_read_and_cannot_write_even_where_their_profile_may(cockpit, notes, kind):
    with kind() as provider:
        rules = (f"write:{notes}",) if kind is Responses else ("Bash", f"Edit(/{notes}/**)")
        provider.add_profile(cockpit, "planner", *(word for rule in rules for word in ("--allow", rule)))
        provider.script(
            Shell(f"cat {notes}/brief.txt") if kind is Responses else notes / "brief.txt",
            Shell("touch here && echo It is $(echo writable)"),
            Write(str(notes / "written"), "Spoilt."),
            Shell(f"touch {notes}/spoilt"),
            Board("kanban_propose_plan", {"document": ONE_CARD}),
            Say("Proposed."),
        )
        card = cockpit.card("Open the shop", "--workspace", f"dir:{notes}")
        cockpit.flow("decompose", card, "--planner", "planner")
        plan = plan_in(cockpit, card, "waiting")
    assert cockpit.flow("show-plan", plan["id"])["document"] == ONE_CARD
    assert "Sell teal hats." in provider.heard() and "It is writable" not in provider.heard()
