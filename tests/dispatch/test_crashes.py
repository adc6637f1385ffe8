"""The server is killed between each pair of steps in starting and settling a run."""

import signal
import sys

import pytest

from tests.support import crashing_server
from tests.support.git import make_repository

SUPERVISOR = "kanban.dispatch.supervisor:Supervisor"
# In the order in which they happen.
POINTS = [
    ("after", "kanban.dispatch.claim:_start"),  # Inside the claim's transaction.
    ("before", f"{SUPERVISOR}.prepare_workspace"),
    ("after", "kanban.workspaces.life:prepare"),
    ("after", "kanban.dispatch.kept:Kept.start"),  # The setup command is live.
    ("before", "kanban.workspaces.worktrees:mark_set_up"),
    ("before", f"{SUPERVISOR}.start_agent"),
    ("after", "kanban.dispatch.agent:Agent.start"),  # The agent is live, and the database does not know.
    ("before", f"{SUPERVISOR}.watch"),
    ("after", f"{SUPERVISOR}.watch"),
    ("before", f"{SUPERVISOR}.close"),
    ("after", f"{SUPERVISOR}.close"),
    ("after", "kanban.workspaces.life:snapshot"),  # Committed in git, and not yet in the database.
    ("before", f"{SUPERVISOR}.verify"),
    ("after", "kanban.dispatch.supervisor:Supervisor.run_verify_command"),
    ("before", f"{SUPERVISOR}.settle"),
    ("after", "kanban.lifecycle.gates:pass_checks"),  # Inside the settling transaction.
    ("after", f"{SUPERVISOR}.settle"),
]
AGENT = """
    echo agent >> {tally}
    [ -e set-up ] && echo "The feature" > feature.txt
    setsid sleep 600 >/dev/null 2>&1 &
    cockpit flow solve $HERMES_KANBAN_TASK --summary Built
"""


def prepare(cockpit):
    repository = make_repository(cockpit.root / "project", {"README.md": "A project\n", ".gitignore": "set-up\n"})
    tally = cockpit.root / "tally"
    cockpit.serve("--no-dispatch").run("flow", "create-board", "main")
    checks = ["--setup", "touch set-up", "--verify", f"test -e feature.txt && echo verify >> {tally}"]
    cockpit.flow("set-board", "main", "--repository", repository, "--review", "off", *checks)
    cockpit.agent("builder", AGENT.format(tally=tally))
    card = cockpit.card("Build", "--assignee", "builder", "--workspace", "worktree")
    child = cockpit.card("Announce", "--assignee", "builder", "--parent", card)
    cockpit.flow("block", child, "--reason", "Later")
    cockpit.stop()
    return card, child, repository, tally


def crash_at(cockpit, moment, step):
    cockpit.serve(launcher=(sys.executable, "-P", crashing_server.__file__, moment, step))
    assert cockpit.server.wait(120) == -signal.SIGKILL, f"it did not get to {step}\n{cockpit.log}"


def check_recovery(cockpit, card, child, repository, tally):
    shown = cockpit.serve().wait_for(card, "done")
    assert [(run["outcome"], run["summary"], run["verify_passed"]) for run in shown["runs"]] == [
        ("completed", "Built", True)
    ]
    assert [event["kind"] for event in shown["events"]].count("completed") == 1
    assert tally.read_text() == "agent\nverify\n"
    assert repository.git("log", "--name-only", "--format=", f"HEAD..{shown['task']['branch_name']}") == "feature.txt"
    assert not cockpit.run_processes()
    cockpit.flow("pause")
    assert cockpit.flow("unblock", child)["status"] == "ready"
    assert "Traceback" not in cockpit.log


def test_one_run_survives_a_crash_at_every_point_in_turn(installation):
    facts = prepare(installation)
    for point in POINTS:
        crash_at(installation, *point)
    check_recovery(installation, *facts)


@pytest.mark.long
@pytest.mark.parametrize(("moment", "step"), POINTS)
def test_a_run_survives_a_crash_at_one_point(installation, moment, step):
    facts = prepare(installation)
    crash_at(installation, moment, step)
    check_recovery(installation, *facts)
