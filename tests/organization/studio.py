"""The example organization's tickets, driven in process."""

import pytest

from kanban.models import Card
from tests.organization.support import load
from tests.support.board import fresh
from tests.support.invariants import check_invariants

ORCHESTRATOR = "studio-orchestrator"
ENGINEERING, MARKETING = "engineering-lead", "marketing-lead"
DEVELOPER, TESTER, DEPLOYER = "engineering-developer", "engineering-tester", "engineering-deployer"
COPYWRITER = "marketing-copywriter"

# Each meets the contracts of every role.
INPUT = {"goal": "Sell more", "commit": "abc1234"}
OUTPUT = {
    "verification": ["Tried it"],
    "changed_files": [],
    "verdict": "PASS",
    "evidence": "Saw it",
    "release_url": "https://example.com/",
}


def part(key, assignee=ENGINEERING, **fields):
    return {"key": key, "title": f"The {key}", "assignee": assignee, "input": INPUT} | fields


class Studio:
    def __init__(self, board):
        self.board, self.do = board, board.do

    def give(self, assignee, *parents, by=None, **values):
        values = {"assignee": assignee, "input": INPUT, "parents": [each.id for each in parents]} | values
        return self.board.card(f"Card {Card.objects.count()}", actor=by, **values)

    def start(self, card):
        Card.objects.filter(id=card.id).update(priority=1000)
        run = self.board.claim()
        assert run and run.card_id == card.id, f"{card.id} is in {fresh(card).status}"
        Card.objects.filter(id=card.id).update(priority=0)
        return run

    def ticket(self, **values):
        """The first run of a new ticket."""
        return self.start(self.give(ORCHESTRATOR, **values))

    def propose(self, run, *parts, approval="not-needed", **document):
        document["cards"] = list(parts)
        return self.do("propose-plan", actor=run, document=document, approval=approval, why="It is a small change.")

    def plan(self, run, *parts, **values):
        """Proposes it, and settles the run."""
        self.propose(run, *parts, **values)
        return self.board.settle(run).plans.latest("created_at")

    def lead(self):
        """A ticket, and the first run of its engineering lead."""
        run = self.ticket()
        made = self.plan(run, part("build")).made
        return fresh(run.card), self.start(Card.objects.get(id=made["build"]))

    def wait(self, run):
        for card in run.card.subcards.all():
            self.do("link", actor=run, parent_id=card.id, child_id=run.card_id)
        self.do("block", run.card, actor=run, reason="For its roles", kind="dependency")
        return self.board.settle(run)

    def complete(self, run, **output):
        if run.engine:
            self.do("solve", run.card, actor=run, summary="Finished.", metadata=OUTPUT | output)
        return self.board.settle(run)

    def finish(self, card, **output):
        """Its agent's run, and the one that gathers what it handed out."""
        card = self.complete(self.start(card), **output)
        return self.complete(self.start(card)) if (card.status, card.resume) == ("ready", "gates") else card


@pytest.fixture
def studio(board):
    load(board)
    yield Studio(board)
    check_invariants()
