"""Two workers reach for one ticket's branch at the same moment."""

import shlex

import pytest

from kanban.dispatch.supervisor import Supervisor
from kanban.models import Card
from kanban.organization import merging
from kanban.workspaces import worktrees
from tests.organization.studio import DEVELOPER, ENGINEERING, OUTPUT, Studio
from tests.organization.support import load
from tests.support.board import fresh


@pytest.fixture
def studio(machines):
    load(machines.shop.board, command=shlex.join(["bash", "-e", str(machines.shop.script)]))
    return Studio(machines.shop.board)


def solve(studio):
    return lambda run: studio.do("solve", run.card, actor=run, summary="Finished.", metadata=OUTPUT)


def test_a_ticket_gets_one_branch(machines, studio):
    ticket = studio.give(ENGINEERING, workspace="worktree")
    Card.objects.filter(id=ticket.id).update(branch=f"lane/{ticket.id}/first")
    with machines.on("two"):
        worktrees.prepare(ticket)  # As it was read before the other worker named the branch.
    assert machines.remote.lanes() == [fresh(ticket).branch] == [f"lane/{ticket.id}/first"]


def test_the_earlier_of_two_merges_does_not_take_the_tickets_commit_back(machines, studio, monkeypatch):
    def split(run):
        cards.extend(studio.give(DEVELOPER, by=run) for _ in range(2))
        solve(studio)(run)

    def overtaken(*arguments):
        monkeypatch.setattr(merging, "_advance", advance)
        assert advance(*arguments)
        machines.run("two", cards[1], "touch b.txt", solve(studio))
        return True

    cards, advance = [], merging._advance
    ticket = machines.run("one", studio.give(ENGINEERING, workspace="worktree"), during=split)
    monkeypatch.setattr(merging, "_advance", overtaken)
    machines.run("one", cards[0], "touch a.txt", solve(studio))
    assert machines.remote.files(fresh(ticket).commit) == ["README.md", "a.txt", "b.txt", "price.txt"]


def test_catching_a_ticket_up_keeps_the_edits_of_its_agent(machines, studio):
    ticket = studio.give(ENGINEERING, workspace="worktree")
    machines.shop.script.write_text("touch own.txt")
    machines.shop.board.machine = machines.workers["one"]
    with machines.on("one"):
        run = studio.start(ticket)
        developer, supervisor = studio.give(DEVELOPER, by=run), Supervisor(run, "")
        solve(studio)(run)
        supervisor.work(supervisor.agent_class(run))
    machines.run("two", developer, "touch a.txt", solve(studio))
    with machines.on("one"):
        merging.prepare_branch(fresh(ticket), catch_up=True)
        Supervisor(fresh(run), "").supervise()
    assert machines.remote.files(fresh(ticket).commit) == ["README.md", "a.txt", "own.txt", "price.txt"]
