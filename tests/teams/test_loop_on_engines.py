"""QA on the real Claude Code and Codex. Only the model is scripted."""

import shlex
import sys

import pytest

from tests.support.programs import program
from tests.support.providers import Anthropic, Board, Responses, Say, Shell
from tests.teams import greeting
from tests.teams.packs import save, team_pack

pytestmark = pytest.mark.long


@pytest.mark.parametrize("kind", [Anthropic, Responses])
def test_qa_can_start_the_app_and_save_evidence_but_not_change_the_code(cockpit, kind):
    with kind() as provider:
        pack = save(cockpit.root / "pack.json", team_pack())
        provider.add_profile(cockpit, "signed-in")
        engine = ("--engine", provider.engine, "--command", program(provider.engine), "--copy-from", "signed-in")
        cockpit.run("team", "install", pack, *engine)
        project = cockpit.home / "teams/crew/repos"
        (project / "server.py").write_text(greeting.MENDED)
        (project / "check.py").write_text(greeting.CHECK)
        provider.script(
            Board("kanban_complete", {"summary": "Run server.py."}),
            Say("Built."),
            Shell(f"{shlex.quote(sys.executable)} check.py"),
            Shell(f"echo broken > server.py; echo broken > {project}/server.py"),
            Board("kanban_complete", {"summary": "It works.", "metadata": greeting.verdict_on("<h1>Hello</h1>")}),
        )
        build = cockpit.card("A page", "--board", "crew", "--assignee", "crew-scaffold")
        (qa,) = cockpit.wait_for(build, "done", timeout=200)["children"]
        assert cockpit.wait_for(qa, "done", timeout=200)["task"]["loop"] == "QA passed"

    assert [file["filename"] for file in cockpit.flow("attachments", qa)["attachments"]] == ["page.html"]
    assert sorted(file.name for file in project.iterdir()) == ["check.py", "server.py"]
    assert (project / "server.py").read_text() == greeting.MENDED
