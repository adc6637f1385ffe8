"""Real bubblewrap, against files that the tests make."""

import os
import shutil
from pathlib import Path

import pytest

from profiles.models import Profile, Variable
from tests.support.chat_model import ChatModel
from tests.support.cockpit import eventually
from tests.support.git import Repo, make_repository
from tests.support.hermes import call, connect_hermes
from tests.support.programs import program
from tests.support.providers import Anthropic, Responses, Shell, complete


@pytest.fixture(autouse=True)
def bubblewrap():
    return program("bwrap")


@pytest.fixture
def probe(installation):
    """A shell command that names each file outside the workspace which it can read, and tries to write one."""
    files = [installation.user_home / ".ssh/key", installation.home / "private", installation.root / "neighbour"]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.write_text("private")
    reads = "; ".join(f"cat {file} >/dev/null 2>&1 && echo {file.name}" for file in files)
    return f"({reads}; (echo changed > {files[2]}) 2>/dev/null; echo tried)"


def test_a_confined_run_and_its_checks_have_only_their_workspace_git_and_the_board(cockpit, probe):
    repository = make_repository(cockpit.root / "project")
    checks = ("--setup", f"{probe} > setup", "--verify", f'test "$( {probe} )" = tried')
    cockpit.run("flow", "set-board", "main", "--repository", repository, *checks)
    script = f"""
        set -e
        {probe} > agent
        git log --oneline > history
        git branch stray 2>/dev/null && exit 3
        touch "$HOME/scratch" "$TMPDIR/scratch"
        setsid sleep 1000 &
        cockpit flow solve "$HERMES_KANBAN_TASK" --summary "From inside."
    """
    cockpit.agent("builder", script, "--confined")

    shown = cockpit.wait_for(cockpit.card("Work", "--assignee", "builder", "--workspace", "worktree"), "review")

    folder = Path(shown["workspace"])
    assert (shown["latest_summary"], len(shown["runs"])) == ("From inside.", 1)
    assert [(folder / name).read_text() for name in ("setup", "agent")] == ["tried\n"] * 2
    assert (folder / "history").read_text() and "agent" in repository.files(repository.lanes()[0])
    assert (cockpit.root / "neighbour").read_text() == "private" and not (cockpit.user_home / "scratch").exists()
    eventually(lambda: not cockpit.run_processes())

    cockpit.agent("free", f"{probe} > agent")
    shown = cockpit.wait_for(cockpit.card("Work", "--assignee", "free", "--verify", "true"), "done")
    assert Path(shown["workspace"], "agent").read_text().split() == ["key", "private", "neighbour", "tried"]


def test_stopping_a_confined_run_ends_its_whole_tree_and_a_granted_folder_is_writable(cockpit):
    granted = cockpit.root / "cache"
    granted.mkdir()
    script = f"setsid sleep 1000 & touch {granted}/started; sleep 1000"
    cockpit.agent("builder", script, "--confined", "--env", f"COCKPIT_CONFINED_WRITE={granted}")
    card = cockpit.card("Work", "--assignee", "builder")
    eventually((granted / "started").exists)
    assert any(process.name() == "sleep" for process in cockpit.run_processes())

    cockpit.run("flow", "park", card)

    cockpit.wait_for(card, "triage")
    eventually(lambda: not cockpit.run_processes())


@pytest.mark.parametrize("on_the_path", [False, True])
def test_a_program_behind_a_linked_folder_finds_its_package(shop, tmp_path, monkeypatch, on_the_path):
    versions = tmp_path / "home/versions"
    package = Repo(versions / "1/lib/node_modules/tool")
    package.write({"main.sh": '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/words"\n', "words": "Found."})
    (package.path / "main.sh").chmod(0o700)
    (versions / "1/bin").mkdir()
    (versions / "1/bin/tool").symlink_to("../lib/node_modules/tool/main.sh")
    (versions / "stable").symlink_to("1")
    (current := tmp_path / "current").symlink_to(versions / "stable")
    if on_the_path:
        monkeypatch.setenv("PATH", f"{current}/bin:{os.environ['PATH']}")
    Profile.objects.filter(name="builder").update(confined=True, command=f"{current}/bin/" * (not on_the_path) + "tool")

    assert shop.run(shop.card()).summary == "Found."


def test_a_link_that_a_run_could_have_left_shows_nothing(shop, tmp_path):
    Repo(tmp_path).write({"private/key": "private", "cache/kept": "kept"})
    (tmp_path / "cache/tools").symlink_to("../private")
    (tmp_path / "other-name").symlink_to("cache")
    Profile.objects.filter(name="builder").update(confined=True)
    for name, path in (("WRITE", "other-name"), ("READ", "cache/tools")):
        Variable.objects.create(profile_id="builder", name=f"COCKPIT_CONFINED_{name}", value=str(tmp_path / path))

    card = shop.run(shop.card(), f"cat {tmp_path}/other-name/kept {tmp_path}/cache/tools/key || true")

    assert card.summary == "kept"


@pytest.mark.parametrize("fault", ["not installed", "No permissions"])
def test_without_a_working_bubblewrap_nothing_runs(installation, fault):
    tools = installation.root / "tools"
    tools.mkdir()
    for name in ("bash", "touch"):
        (tools / name).symlink_to(shutil.which(name))
    if fault == "No permissions":
        (tools / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to make a namespace' >&2; exit 1\n")
        (tools / "bwrap").chmod(0o700)
    cockpit = installation.serve(PATH=str(tools))
    cockpit.run("flow", "create-board", "main")
    cockpit.agent("builder", f"touch {cockpit.root}/ran", "--confined")

    (run,) = cockpit.wait_for(cockpit.card("Work", "--assignee", "builder"), "blocked")["runs"]

    assert run["outcome"] == "spawn_failed" and fault in run["error"] and "switch off Confined" in run["error"]
    assert not (cockpit.root / "ran").exists()


@pytest.mark.parametrize("kind", [Anthropic, pytest.param(Responses, marks=pytest.mark.long)])
def test_a_real_engine_works_confined(cockpit, probe, kind):
    folder = cockpit.root / "work"
    folder.mkdir()
    (folder / "probe.sh").write_text(f"{probe} > agent")
    (cockpit.user_home / ".claude").mkdir()
    (cockpit.user_home / ".claude/bin").symlink_to("../.ssh")  # As an earlier run could have left it.
    with kind() as provider:
        provider.add_profile(cockpit, "builder", "--confined", "--allow", "Bash(bash probe.sh)")
        provider.script(Shell("bash probe.sh"), complete())
        card = cockpit.card("Work", "--assignee", "builder", "--workspace", f"dir:{folder}")
        assert [run["outcome"] for run in cockpit.wait_for(card, "done")["runs"]] == ["completed"]
    assert (folder / "agent").read_text() == "tried\n"


@pytest.mark.long
def test_the_real_hermes_works_confined(cockpit, probe):
    with ChatModel() as model:
        connect_hermes(cockpit, model, "builder")
        cockpit.query("UPDATE profiles_profile SET confined = true")
        folder = cockpit.root / "work"
        folder.mkdir()
        (folder / "probe.sh").write_text(f"{probe} > agent")
        model.script = [call("terminal", command="bash probe.sh"), call("kanban_complete", summary="Done.")]
        card = cockpit.card("Work", "--assignee", "builder", "--workspace", f"dir:{folder}")
        assert [run["outcome"] for run in cockpit.wait_for(card, "done", 200)["runs"]] == ["completed"]
    assert (folder / "agent").read_text() == "tried\n"
