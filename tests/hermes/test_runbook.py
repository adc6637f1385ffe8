"""A Hermes user's runbook, read from its own file, through the shim and on real Hermes workers."""

import json
import re
import shlex
import subprocess
from itertools import takewhile

import pytest

from tests.support.cockpit import eventually
from tests.support.git import Repo
from tests.support.hermes import call, make_hermes_profile
from tests.support.programs import SHARED, program

pytestmark = pytest.mark.outside_files

PROFILES = ("ops", "engineer", "reviewer", "writer")


class Runbook:
    def __init__(self, cockpit, repo):
        (file,) = SHARED.glob("seeds/000_*")
        self.text = file.read_text()
        self.commands = re.findall(r"^(?:hermes |git -C |[A-Z]+=\$\(hermes ).*", self.text, re.MULTILINE)
        self.cockpit, self.repo, self.used = cockpit, repo, set()

    def script(self, *markers, **values):
        """The runbook's first line for each marker, or all of them for a marker that is followed by `...`."""
        lines = []
        for marker in markers:
            found = [line for line in self.commands if marker.removesuffix("...") in line]
            lines += found if marker.endswith("...") else [found[0]]
        self.used |= set(lines)
        values = {"board": self.board, "repo": shlex.quote(str(self.repo)), "feature": "greeting"} | values
        return re.sub(r"<([\w ]+)>", lambda hole: values[hole[1].replace(" ", "_")], "\n".join(lines))

    @property
    def board(self):
        return next(line for line in self.commands if " init " in line).split()[-1]

    def start(self, script):
        shell = ["bash", "-euo", "pipefail", "-c", f"{self.path_line}\n{script}"]
        environment = {name: value for name, value in self.cockpit.env.items() if name != "COCKPIT_HOME"}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(shell, env=environment, cwd=self.repo.path, text=True, **pipes)

    def run(self, *markers, **values):
        with self.start(self.script(*markers, **values)) as shell:
            out, err = shell.communicate(timeout=200)
        assert shell.returncode == 0, err
        return out

    def cards(self):
        return {card["title"].split(":")[0]: card for card in self.cockpit.flow("list", "--archived")}


@pytest.fixture
def runbook(installation, model, tmp_path):
    repo = Repo(tmp_path / "project")
    repo.path.mkdir()
    repo.git("init", "--initial-branch", "main")
    repo.commit({"README.md": "A project.\n"})
    runbook = Runbook(installation, repo)
    for name in ("default", *PROFILES):
        folder = make_hermes_profile(installation, model, name)
        for skill in re.findall(r"--skill (\S+)", runbook.text):
            (folder / "skills" / skill).mkdir(parents=True)
            (folder / "skills" / skill / "SKILL.md").write_text(f"---\nname: {skill}\ndescription: A.\n---\nCare.\n")
    installation.run("hermes", "connect", "--hermes", program("hermes"), "--stop-dispatcher")
    runbook.path_line = installation.run("hermes", "shim", "--hermes", program("hermes")).stdout
    installation.serve()
    yield runbook
    assert "Traceback" not in installation.log, installation.log


def workers(rejections):
    """Each follows the runbook: the engineer comments and blocks, and the reviewer completes or blocks."""
    reviews = []

    def script(request):
        (profile,) = set(re.findall(r"You are (\w+), working on card", request.text))
        if profile == "engineer":
            text = "Hello, world.\n" if "Greet the world" in request.text else "Hello.\n"
            return [
                call("write_file", path="greeting.txt", content=text),
                call("kanban_comment", body=json.dumps({"changed_files": ["greeting.txt"]})),
                call("kanban_block", reason="review-required: the greeting is written"),
            ]
        if profile == "reviewer":
            reviews.extend([] if request.results else [request])
            verdict = call("kanban_complete", summary="It greets.", metadata={"verification": ["read it"]})
            if len(reviews) <= rejections:
                verdict = call("kanban_block", reason="Greet the world.")
            return [call("terminal", command="cat greeting.txt"), verdict]
        return [call("kanban_complete", summary=f"Done by {profile}.", metadata={"decisions": [f"{profile} chose"]})]

    return script


@pytest.mark.parametrize("rejections", [0, pytest.param(1, marks=pytest.mark.long)])
def test_the_runbooks_graph_reaches_its_end(runbook, model, rejections):
    model.script, cockpit = workers(rejections), runbook.cockpit
    looked = runbook.run(" init ", "profile list", " stats ", "> list", "git -C")
    assert all(word in looked for word in (*PROFILES, '"by_status"', "## main"))

    with runbook.start("exec " + runbook.script(" watch ")) as watch:
        try:
            assert "Following" in watch.stderr.readline()
            runbook.run(" create ...")
            last = runbook.cards()["synthesize"]["id"]
            cockpit.wait_for(last, "done", 500)
            watched = list(takewhile(lambda line: last not in line, watch.stdout))
        finally:
            watch.terminate()

    cards = runbook.cards()
    assert {card["status"] for card in cards.values()} == {"done"}
    assert set(cards) == {"spec", "implement", "review", "synthesize", *["Rework"] * rejections}
    assert {line.split()[2] for line in watched if " completed " in line} == {
        card["id"] for card in cards.values() if card["id"] != last
    }
    greeting = "Hello, world." if rejections else "Hello."
    assert runbook.repo.git("show", f"{cards['implement']['branch_name']}:greeting.txt") == greeting
    assert runbook.repo.git("status", "--short") == ""
    by_card = {request.card_id: request for request in model.requests}
    assert "ops chose" in by_card[cards["implement"]["id"]].text
    assert by_card[cards["review"]["id"]].result(0)["output"] == greeting
    assert "It greets." in by_card[last].text
    assert len(cockpit.show(cards["implement"]["id"])["runs"]) == 1
    assert len(cockpit.show(cards["review"]["id"])["runs"]) == 1 + rejections

    inspected = runbook.run(" show ", " runs ", " log ", task_id=cards["implement"]["id"])
    assert all(part in inspected for part in ("implement: greeting", "PROFILE", "[tool] write_file greeting.txt"))
    assert not list((cockpit.user_home / ".hermes").rglob("kanban.db"))


def test_the_runbooks_recovery_commands_work_and_none_of_its_commands_is_untested(runbook):
    cockpit = runbook.cockpit
    runbook.run(" init ")
    cockpit.agent("stuck", "sleep 600")
    cockpit.agent("spare", "echo Recovered.")
    card = cockpit.card("Hangs", "--assignee", "stuck", "--triage")
    cockpit.run("kanban", "schedule", card)
    runbook.run(" unblock ", task_id=card)
    cockpit.wait_for(card, "running")
    runbook.run(" reclaim ", task_id=card, evidence="no output")
    eventually(lambda: len(cockpit.show(card)["runs"]) == 2)
    runbook.run(" reassign ", task_id=card, profile="spare", short_reason="it hangs")
    shown = cockpit.wait_for(card, "done")
    assert [run["outcome"] for run in shown["runs"]] == ["reclaimed", "reclaimed", "completed"]
    assert "it hangs" in shown["comments"][-1]["body"]

    others = (" stats ", "profile list", "> list", "git -C", " watch ", " create ...", " show ", " runs ", " log ")
    runbook.script(*others, task_id=card)
    assert runbook.used == set(runbook.commands)
