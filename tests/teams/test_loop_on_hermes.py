"""The Workbench pack, unchanged, on real Hermes workers. Only the model is scripted."""

import shlex
import signal
import sys

import pytest

from tests.support.git import make_repository
from tests.support.hermes import ChatModel, call, make_hermes_profile
from tests.support.programs import SHARED, program
from tests.teams import greeting

pytestmark = [pytest.mark.long, pytest.mark.outside_files, pytest.mark.timeout(1000)]

SPEC, BUILDER, QA = "workbench-spec", "workbench-scaffold", "workbench-smoke"


class Members:
    """What the model does for each of them."""

    def __init__(self, cockpit, habit):
        self.cockpit, self.habit, self.replies = cockpit, habit, {}

    def __call__(self, request):
        self.replies[request.card_id] = request.results
        if f"You are {SPEC}," in request.text:
            return [*self.hand_over(request, BUILDER), call("kanban_complete", summary="The page must say Hello.")]
        if f"You are {BUILDER}," in request.text:
            source = greeting.MENDED if "It should say Hello" in request.text else greeting.BROKEN
            return [
                call("write_file", path="server.py", content=source),
                call("kanban_complete", summary="Run server.py, which prints its port."),
                *self.hand_over(request, QA),
            ]
        checking = [
            call("write_file", path="check.py", content=greeting.CHECK),
            call("terminal", command=f"{shlex.quote(sys.executable)} check.py"),
        ]
        if len(request.results) < len(checking):
            return checking
        verdict = greeting.verdict_on(request.result(1)["output"])
        return [
            *checking,
            call("kanban_complete", summary="I checked it."),
            call("kanban_complete", summary="I checked it.", metadata=verdict),
            *(self.hand_over(request, BUILDER) if verdict["verdict"] == "FAIL" else []),
        ]

    def hand_over(self, request, to):
        create = call("kanban_create", title=f"For {to}", body="The details.", assignee=to, parents=[request.card_id])

        def after_a_crash(_):
            self.cockpit.stop(signal.SIGKILL)
            self.cockpit.serve()
            return create

        return {"obeys": [create], "forgets": [], "crashes": [after_a_crash]}[self.habit]


@pytest.mark.parametrize(("habit", "in_repository"), [("obeys", False), ("forgets", True), ("crashes", False)])
def test_an_idea_goes_through_spec_build_a_fail_rework_and_a_pass(cockpit, habit, in_repository):
    members = Members(cockpit, habit)
    (pack,) = SHARED.glob("seeds/004_*")
    with ChatModel(members) as model:
        make_hermes_profile(cockpit, model, "default")
        hermes = ("--engine", "hermes", "--command", program("hermes"), "--copy-from", "default")
        cockpit.run("team", "install", pack, *hermes)
        if in_repository:
            cockpit.run("kanban", "boards", "set-default-workdir", "workbench", make_repository(cockpit.root / "shop"))
        cockpit.flow("idea", "A page that says Hello", "--board", "workbench")
        build = greeting.assert_shipped_after_one_rework(cockpit, "workbench", timeout=900)

    replies = [reply for results in members.replies.values() for reply in results]
    assert sum("needs a verdict" in reply for reply in replies) == 2
    made_by_runs = cockpit.query("SELECT count(*) FROM kanban_card WHERE made_by_id IS NOT NULL")
    assert made_by_runs == [(0 if habit == "forgets" else 4,)]
    assert all("Smoke gates but never fixes" in request.text for request in model.requests)
    cockpit.flow("finalize", build, "--unmerged", "keep")
    assert cockpit.query("SELECT DISTINCT status FROM kanban_card") == [("archived",)]
