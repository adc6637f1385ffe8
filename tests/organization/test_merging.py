"""Roles' worktrees and their ticket's branch, on a real repository."""

import shlex
import shutil

import pytest

from kanban.dispatch.supervisor import Supervisor
from kanban.lifecycle.limits import REWORK_ROUNDS
from kanban.models import Board, Card, Question
from kanban.organization import merging
from kanban.organization.tickets import discarded_but_merged
from kanban.workspaces import commits
from profiles.models import Profile
from tests.organization.studio import DEVELOPER, ORCHESTRATOR, OUTPUT, TESTER, Studio, part
from tests.organization.support import load
from tests.plans.support import accept
from tests.support.board import fresh


class Workshop(Studio):
    """A ticket whose lead has two developers, and then a tester, waiting to run."""

    def __init__(self, shop):
        super().__init__(shop.board)
        self.shop = shop
        shop.set(default_workspace="scratch")
        load(shop.board, command=shlex.join(["bash", "-e", str(shop.script)]))
        self.top = shop.run(self.give(ORCHESTRATOR), during=lambda run: self.propose(run, part("build")))
        self.build = shop.run(self.top.subcards.get(), during=self.split)

    def split(self, run):
        self.first, self.second = self.give(DEVELOPER, by=run), self.give(DEVELOPER, by=run)
        self.test = self.give(TESTER, self.first, by=run)
        self.solve(run)

    def solve(self, run):
        if run.engine:
            self.do("solve", run.card, actor=run, summary="Finished.", metadata=OUTPUT)

    def work(self, card, script="true"):
        return self.shop.run(card, script, during=self.solve)

    def worked(self, card, script):
        """Its agent has ended, and nothing is committed yet."""
        self.shop.script.write_text(script)
        run = self.start(card)
        self.solve(run)
        supervisor = Supervisor(run, "")
        supervisor.work(supervisor.agent_class(run))
        return run

    def on_branch(self, name):
        return self.shop.repo.git("show", f"{fresh(self.top).branch}:{name}")


@pytest.fixture
def workshop(shop):
    return Workshop(shop)


def settle(run):
    Supervisor(fresh(run), "").supervise()
    return fresh(run.card)


def test_parallel_work_is_merged_back_tested_together_reviewed_once_and_merged(workshop):
    shop, start = workshop.shop, workshop.shop.repo.head()
    shop.repo.commit({"later.txt": "On the base since\n"})
    runs = [workshop.worked(workshop.first, "echo a > a.txt"), workshop.worked(workshop.second, "echo b > b.txt")]
    assert shop.worktree(workshop.first).head() == start
    assert not (shop.worktree(workshop.second).path / "a.txt").exists()
    assert [settle(run).status for run in runs] == ["done", "done"]
    tree, ticket = shop.worktree(workshop.top), fresh(workshop.top)
    assert (tree.read("a.txt"), tree.read("b.txt"), tree.head()) == ("a\n", "b\n", ticket.commit)
    assert tree.git("status", "--porcelain") == ""

    # It waits for only one of them.
    assert workshop.work(workshop.test, "test -e a.txt; test -e b.txt").status == "done"
    assert workshop.work(workshop.build).status == "done"
    workshop.work(ticket)
    assert workshop.work(ticket).status == "review"
    assert list(Card.objects.filter(status="review")) == [ticket]
    workshop.do("approve", ticket)
    assert shop.merge(ticket).state == "merged"
    workshop.do("finalize", ticket)
    shop.jobs()
    assert {"a.txt", "b.txt", "later.txt"} < set(shop.repo.files())
    assert shop.repo.lanes() == []


def test_the_runtime_names_no_app_until_there_is_a_way_to_start_one(workshop):
    assert workshop.do("runtime", workshop.top).data["hosting"] is None
    workshop.do("set-hosting", slug="main", start_command="serve")
    assert workshop.do("runtime", workshop.top).data["hosting"]["status"] == "stopped"


def test_a_conflict_returns_to_its_role_and_leaves_the_ticket_as_it_was(workshop):
    late = workshop.worked(workshop.second, "echo 30 > price.txt")
    workshop.work(workshop.first, "echo 20 > price.txt")
    before = fresh(workshop.top).commit
    card = settle(late)
    assert (card.status, fresh(late).outcome, card.rounds) == ("ready", "merge_conflict", 0)
    assert (workshop.shop.worktree(workshop.top).head(), workshop.on_branch("price.txt")) == (before, "20")

    assert workshop.work(card, "grep -q '^<<<<<<<' price.txt").status == "ready"
    assert "conflicts with what has reached the branch" in workshop.shop.told
    assert workshop.on_branch("price.txt") == "20"
    assert workshop.work(card, "echo 50 > price.txt").status == "done"
    assert workshop.on_branch("price.txt") == "50"


def test_a_role_that_keeps_losing_the_race_for_one_file_reaches_no_wormhole(workshop):
    rival = workshop.first
    for price in range(REWORK_ROUNDS + 1):
        late = workshop.worked(workshop.second, f"echo 3{price} > price.txt")
        workshop.work(rival, f"echo 2{price} > price.txt")
        assert (settle(late).status, fresh(late).outcome) == ("ready", "merge_conflict")
        workshop.do("reopen", rival, reason="Again")
    assert not Question.objects.exists()


def test_work_that_fails_verification_or_was_stopped_is_not_merged_back(workshop):
    workshop.shop.set(verify="test ! -e bad.txt")
    before = fresh(workshop.top).commit
    assert workshop.work(workshop.first, "touch bad.txt").status == "ready"
    stopped = workshop.worked(workshop.second, "touch good.txt")
    workshop.do("block", workshop.top, reason="Stop")
    settle(stopped)
    assert workshop.shop.worktree(workshop.top).head() == before


def test_a_ticket_that_its_merges_broke_returns_to_its_lead_and_does_not_hold_the_board(workshop):
    workshop.shop.set(verify="! test -e a.txt -a -e b.txt")
    late = workshop.worked(workshop.second, "touch b.txt")
    workshop.work(workshop.first, "touch a.txt")
    settle(late)
    assert workshop.work(workshop.test).status == "done"
    lead = workshop.work(workshop.build)
    assert (lead.status, lead.feedback.splitlines()[0]) == ("ready", "Verification failed.")
    assert not Question.objects.exists()


class Killed(BaseException):
    pass


@pytest.mark.parametrize("step", [(commits, "start_merge"), (merging, "_advance"), (merging, "_note_merged")], ids=str)
def test_a_merge_that_is_cut_short_after_any_step_is_made_once(workshop, monkeypatch, step):
    late = workshop.worked(workshop.second, "echo b > b.txt")
    workshop.work(workshop.first, "echo a > a.txt")
    whole = getattr(*step)

    def cut_short(*args, **kwargs):
        whole(*args, **kwargs)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(*step, cut_short)
        settle(late)
    assert settle(late).status == "done"
    ticket = fresh(workshop.top)
    assert (workshop.on_branch("a.txt"), workshop.on_branch("b.txt")) == ("a", "b")
    assert workshop.shop.repo.git("log", "--format=%s", ticket.commit).count(f"Merge {late.card_id}:") == 1
    assert ticket.events.filter(kind="merged_back").count() == 2


def test_edits_in_the_tickets_worktree_are_kept_and_a_lost_worktree_is_made_again(workshop):
    tree = workshop.shop.worktree(workshop.top)
    shutil.rmtree(tree.path)
    workshop.work(workshop.first, "echo a > a.txt")
    tree.write({"price.txt": "10\n" + "\n" * 9 + "in euros\n", "notes.txt": "Mine\n"})
    assert workshop.work(workshop.second, "echo 30 > price.txt").status == "ready"
    assert (tree.read("a.txt"), tree.read("notes.txt")) == ("a\n", "Mine\n")
    assert "in euros" in tree.read("price.txt")


def test_what_a_discarded_lead_left_in_the_branch_reaches_a_founder_who_is_told_of_it_and_of_its_fail(workshop, client):
    Board.objects.update(reviews_changes=False)
    workshop.work(workshop.first, "echo a > a.txt")
    workshop.complete(workshop.start(workshop.test), verdict="FAIL")
    workshop.do("discard", workshop.build)
    workshop.shop.jobs()
    ticket = workshop.work(workshop.top)
    assert ticket.status == "review"
    assert f"{workshop.first.id}, up to commit" in workshop.shop.told
    assert f"reported FAIL on {workshop.test.id}" in ticket.open_wormhole.questions.get().text
    assert workshop.do("runtime", ticket).text.count("discarded, but merged") == 1
    client.force_login(Profile.objects.get(name="owner").user)
    for page in ("", "diff/"):
        warning = client.get(f"/c/{ticket.id}/{page}").text.partition('id="left-in"')[2].partition("</p>")[0]
        assert (workshop.first.id in warning, workshop.second.id in warning) == (True, False)
    workshop.do("collapse", ticket)
    workshop.do("approve", ticket)
    assert workshop.shop.merge(ticket).state == "merged"


@pytest.mark.parametrize("who", ["first", "build"])
def test_a_ticket_can_be_merged_after_a_card_was_discarded_with_only_part_of_its_work_in_it(workshop, who):
    card = getattr(workshop, who)
    if who == "build":
        Card.objects.filter(id=card.id).update(status="ready", resume="work")
        workshop.shop.run(card, "echo a > a.txt", during=lambda run: workshop.do("block", card, actor=run, reason="Hm"))
        workshop.work(workshop.first, "echo c > c.txt")
        workshop.do("unblock", card)
        Card.objects.filter(id=card.id).update(status="ready")
    else:
        workshop.work(card, "echo a > a.txt")
        workshop.do("reopen", card, reason="More")
    workshop.shop.run(card, "echo b > b.txt; exit 1")
    workshop.do("discard", workshop.build)
    workshop.shop.jobs()
    workshop.do("approve", workshop.work(workshop.top))
    assert workshop.first in discarded_but_merged(workshop.top)
    assert workshop.shop.merge(workshop.top).state == "merged"
    assert {"a.txt", "b.txt"} & set(workshop.shop.repo.files()) == {"a.txt"}


def test_a_ticket_that_a_founders_plan_started_gets_its_branch_with_its_first_role(workshop):
    ticket = workshop.give(ORCHESTRATOR, triage=True)
    workshop.do("propose-plan", card=ticket.id, document=[part("fix", DEVELOPER)])
    workshop.work(accept(workshop, ticket.plans.get())["fix"], "echo a > a.txt")
    assert workshop.shop.worktree(ticket).read("a.txt") == "a\n"
