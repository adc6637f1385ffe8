"""Every machine has a copy of a team's folder, and one worker has its project."""

import shlex

import pytest

from kanban import attachments
from kanban.jobs import enqueue
from kanban.models import StoredFile
from kanban.storage import team_folders
from kanban.teams.folder import team_folder
from tests.teams.crews import BUILDER
from tests.teams.packs import install, team_pack


@pytest.fixture
def team(machines):
    return install(team_pack(), engine="command", command=shlex.join(["bash", "-e", str(machines.shop.script)]))


def edit(machines, name, files):
    """None deletes one."""
    with machines.on(name):
        for file, text in files.items():
            path = team_folder("crew") / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)


def read(machines, name):
    with machines.on(name):
        team_folders.keep_all_in_step()
        folder = team_folder("crew")
        return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("[!.]*") if path.is_file()}


def test_edits_and_deletions_on_any_machine_reach_the_others(machines, team):
    attachments.sweep_stored(0)
    assert read(machines, "one") == read(machines, "web") != {}
    edit(machines, "one", {"WORK.md": "Noted", "reports/may/a.txt": "A", "repos/app.py": "Stays", "TEAM.md": None})
    read(machines, "one")
    assert read(machines, "web") == read(machines, "two") == {"WORK.md": "Noted", "reports/may/a.txt": "A"}


def test_of_two_edits_at_once_neither_is_lost(machines, team):
    read(machines, "one")
    edit(machines, "web", {"WORK.md": "The founder's", "TEAM.md": None})
    edit(machines, "one", {"WORK.md": "The agent's", "TEAM.md": "Edited"})
    for name in ("web", "one", "one"):
        read(machines, name)
    everywhere = read(machines, "web")
    assert (everywhere.pop("WORK.md"), everywhere.pop("TEAM.md")) == ("The founder's", "Edited")
    assert [(name[:14], text) for name, text in everywhere.items()] == [("WORK.conflict-", "The agent's")]


def test_a_database_without_the_files_deletes_none_and_a_link_does_not_travel(machines, team, tmp_path):
    before = read(machines, "web")
    StoredFile.objects.all().delete()
    (tmp_path / "private.txt").write_text("Private")
    (team_folder("crew") / "reports/link.txt").symlink_to(tmp_path / "private.txt")
    read(machines, "web")
    assert read(machines, "one") == before


def test_the_project_is_on_the_worker_that_has_files_in_it_and_work_md_is_written_on_any(machines, team):
    edit(machines, "two", {"repos/app.py": "Older work"})
    build = machines.shop.board.card("A page", board="crew", assignee=BUILDER)
    assert machines.run("one", build, "exit 1").files_on.name == "two"
    repos = machines.home("two") / "teams/crew/repos"

    def hand_on(run):
        made = machines.shop.board.card("Later", actor=run, workspace=f"dir:{repos}")
        assert made.workspace_path == build.workspace_path

    assert machines.run("two", build, "test -e app.py; echo Receipt >> ../WORK.md", hand_on).status == "done"
    assert machines.do("show", build).data["workspace"] == str(repos)
    machines.do("ship", build)
    enqueue("mirror_work", key="crew", team="crew")
    machines.jobs("one", kind="mirror_work")
    assert all(words in read(machines, "web")["WORK.md"] for words in ("Receipt", build.id))


def test_a_users_folder_that_is_named_like_a_teams_is_used_as_it_is(machines, tmp_path):
    (folder := tmp_path / "teams/main/repos").mkdir(parents=True)
    machines.run("one", machines.shop.card(workspace=f"dir:{folder}"), "touch made")
    assert (folder / "made").exists()
