"""Worktrees and landing on a real server, which is killed in the middle of them."""

import signal

import psutil
import pytest

from tests.support.cockpit import eventually
from tests.support.git import make_repository


@pytest.fixture
def repo(cockpit, tmp_path):
    repo = make_repository(tmp_path / "shop")
    cockpit.run("kanban", "boards", "set-default-workdir", "main", repo)
    cockpit.agent("builder", "echo done > $HERMES_KANBAN_TASK")
    return repo


def new_card(cockpit):
    return cockpit.card("Add a file", "--assignee", "builder", "--workspace", "worktree")


def test_cards_that_run_and_merge_at_once_all_land_one_at_a_time(cockpit, repo, tmp_path):
    cockpit.run("flow", "pause")
    cards = [new_card(cockpit) for _ in range(4)]
    cockpit.run("flow", "resume")
    for card in cards:
        cockpit.wait_for(card, "review")
        cockpit.run("flow", "approve", card)
    verify = f"mkdir {tmp_path}/busy && sleep 0.3 && rmdir {tmp_path}/busy"
    cockpit.run("flow", "set-board", "main", "--verify", verify)
    for card in cards:
        cockpit.run("flow", "merge", card)
    for card in cards:
        eventually(lambda card=card: cockpit.run("flow", "finalize", card, status=None).returncode == 0)
    eventually(lambda: repo.lanes() == [])
    assert repo.files() == ["README.md", *sorted(cards)]
    assert repo.git("status", "--porcelain") == ""
    assert cockpit.json("kanban", "gc")["kept"] == []
    repo.git("fsck", "--full")


def test_a_server_killed_while_git_writes_a_worktree_loses_no_file(cockpit, repo, tmp_path):
    repo.commit({".gitattributes": "slow filter=slow", "slow": "1", "tail": "1"})
    wait = f"touch {tmp_path}/writing; until test -e {tmp_path}/go; do sleep 0.05; done; cat"
    repo.git("config", "filter.slow.smudge", wait)
    card = new_card(cockpit)
    eventually((tmp_path / "writing").exists)
    cockpit.stop(signal.SIGKILL)
    cockpit.serve()
    (tmp_path / "go").touch()
    cockpit.wait_for(card, "review")
    [branch] = repo.lanes()
    assert repo.git("diff", "--name-only", "main", branch) == card


def test_a_check_left_by_a_killed_server_is_ended_and_the_merge_is_made_once(cockpit, repo, tmp_path):
    card, pid_file = new_card(cockpit), tmp_path / "pid"
    cockpit.wait_for(card, "review")
    cockpit.run("flow", "approve", card)
    verify = f"test -e {pid_file} || {{ echo $$ > {pid_file}; sleep 300; }}"
    cockpit.run("flow", "set-board", "main", "--verify", verify)
    cockpit.run("flow", "merge", card)
    left = psutil.Process(int(eventually(lambda: pid_file.exists() and pid_file.read_text())))
    cockpit.stop(signal.SIGKILL)
    assert card not in repo.files()
    cockpit.serve()
    eventually(lambda: card in repo.files())
    assert not left.is_running()
    assert len(repo.git("rev-list", "--merges", "main").split()) == 1
