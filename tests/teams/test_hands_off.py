"""A profile that may not change code, in each kind of workspace."""

import os
import shutil

import pytest

from kanban.flow.execute import execute
from kanban.flow.people import CreateProfile
from kanban.workspaces import hands_off, life
from kanban.workspaces.base import WorkspaceError
from tests.support.board import fresh
from tests.support.git import Repo, make_repository
from tests.teams.crews import BUILDER, PASS, QA, PlayedCrew


@pytest.fixture
def tester(board):
    execute(CreateProfile(name="tester", engine="command", command="true", changes_no_code=True), board.owner)


@pytest.fixture
def project(tmp_path):
    return make_repository(tmp_path / "shop", {"app.py": "built", "old.py": "old"})


def edits_of(card):
    return card.events.get(kind="edits_set_aside").payload


@pytest.mark.usefixtures("tester")
def test_in_a_shared_folder_it_works_on_a_copy_and_a_founders_edits_meanwhile_stay(board, project):
    project.write({"draft.py": "not committed"})
    os.mkfifo(project.path / "pipe")
    run = board.running(assignee="tester", workspace=f"dir:{project}")
    copy = Repo(life.prepare(run.card).path)
    assert copy.read("draft.py") == "not committed"
    copy.write({"app.py": "mended", "old.py": None, "report.txt": "It works."})
    project.write({"draft.py": "the founder went on"})
    board.do("solve", run.card, actor=run, artifacts=["report.txt"])
    life.snapshot(run.card)
    card = board.settle(run)

    assert project.git("status", "--porcelain") == "?? draft.py"
    assert project.read("draft.py") == "the founder went on"
    assert card.attachments.get().path.read_text() == "It works."
    assert edits_of(card)["reason"] == "app.py, old.py"
    assert sorted(file.name for file in copy.path.iterdir()) == ["app.py", "report.txt"]


@pytest.mark.usefixtures("tester")
def test_thinning_a_copy_follows_no_link_and_can_be_repeated(board, project):
    project.write({"src/page.py": "built"})
    card = board.running(assignee="tester", workspace=f"dir:{project}").card
    copy = life.prepare(card).path
    shutil.rmtree(copy / "src")
    (copy / "src").symlink_to(project.path / "src")
    life.snapshot(card)
    life.snapshot(card)
    assert project.read("src/page.py") == "built"
    assert not card.events.filter(kind="edits_set_aside")


@pytest.mark.usefixtures("tester")
def test_a_folder_that_is_too_large_to_copy_is_refused_with_the_way_forward(board, project, monkeypatch):
    monkeypatch.setattr(hands_off, "MAX_FILES", 2)
    with pytest.raises(WorkspaceError, match="a smaller folder, or a worktree"):
        life.prepare(board.card(assignee="tester", workspace=f"dir:{project}"))


@pytest.mark.usefixtures("tester")
@pytest.mark.parametrize("commits_it", [False, True])
def test_in_a_worktree_its_edits_are_set_aside_and_the_builders_are_kept(board, project, commits_it):
    card = board.card(assignee="builder", workspace=f"worktree:{project}")
    worktree = Repo(life.prepare(card).path)
    worktree.write({"app.py": "the builder's, not committed"})
    board.do("handoff", card, to="tester")
    life.prepare(fresh(card))
    (worktree.commit if commits_it else worktree.write)({"app.py": "the tester's", "new.py": "new"})

    # Its run is over, and was never settled, when the card changes hands.
    board.do("handoff", card, to="builder")
    life.prepare(fresh(card))
    worktree.write({"more.py": "the builder's"})
    snapshot = life.snapshot(fresh(card))

    assert snapshot.changed_files == ["app.py", "more.py"]
    assert project.git("show", f"{snapshot.commit}:app.py") == "the builder's, not committed"
    assert project.git("show", f"{edits_of(card)['kept_in']}:app.py") == "the tester's"


def test_a_pass_on_an_app_that_qa_had_changed_is_put_to_a_founder(board):
    crew = PlayedCrew(board)
    build = crew.card()
    Repo(life.prepare(build).path).write({"app.py": "broken"})
    crew.finish(BUILDER)
    run = crew.next_run(QA)
    Repo(life.prepare(run.card).path).write({"app.py": "mended by QA", "shot.png": "A picture"})
    crew.tool(run, "complete", metadata=PASS)
    life.snapshot(run.card)
    board.settle(run)
    assert "had changed in its copy: app.py." in fresh(build).open_wormhole.questions.get().text


def test_a_program_cannot_reach_the_project_by_its_real_path(cockpit):
    if hands_off._bubblewrap() is None:
        pytest.skip("bubblewrap cannot run here")
    project = make_repository(cockpit.root / "shop", {"app.py": "built"})
    cockpit.agent("tester", f"echo mine > app.py && echo mine > {project}/app.py; cat app.py")
    cockpit.query("UPDATE profiles_profile SET changes_code = false WHERE name = 'tester'")
    card = cockpit.card("Test it", "--assignee", "tester", "--workspace", f"dir:{project}")
    assert cockpit.wait_for(card, "done")["latest_summary"] == "mine"
    assert project.read("app.py") == "built"
