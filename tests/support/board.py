"""A board in the test's own database, driven through the command layer with no server and no processes."""

from django.utils import timezone

from kanban.actor import agent_of, founder
from kanban.dispatch.claim import claim_next
from kanban.dispatch.settle import settle
from kanban.flow.execute import execute
from kanban.flow.registry import command_named
from kanban.folders import machine_id
from kanban.models import Board, Card, Machine, Run
from profiles import people
from profiles.models import Profile


class TestBoard:
    """Board `main`, the founders `owner` and `cofounder`, and the agents `builder`, `writer` and `reviewer`."""

    __test__ = False

    def __init__(self):
        self.owner = founder(people.make_founder("owner").name)
        self.cofounder = founder(people.make_founder("cofounder").name)
        for name in ("builder", "writer", "reviewer"):
            Profile.objects.create(name=name, engine="command", command=name, is_reviewer=name == "reviewer")
        self.board = Board.objects.create(slug="main", name="Main")
        self.machine = Machine.objects.create(id=machine_id(), name="test", max_runs=4, seen_at=timezone.now())

    def do(self, verb, card=None, /, actor=None, **values):
        """`actor` may be a run."""
        if card is not None:
            values["task_id"] = getattr(card, "id", card)
        actor = agent_of(actor) if isinstance(actor, Run) else actor or self.owner
        return execute(command_named(verb).from_values(values), actor)

    def card(self, title="A card", /, actor=None, **values):
        values.setdefault("board", None if isinstance(actor, Run) else "main")
        return Card.objects.get(id=self.do("create", actor=actor, title=title, **values).data["id"])

    def claim(self):
        return claim_next(self.machine)

    def running(self, title="A card", /, **values):
        """The run of a new card."""
        card = self.card(title, **{"assignee": "builder", "priority": 1000} | values)
        run = self.claim()
        assert run.card_id == card.id
        return run

    def settle(self, run, fault=None, **observed):
        """As a supervisor would, having seen these fields of the run. Returns the card."""
        Run.objects.filter(id=run.id).update(closed_at=timezone.now(), **observed)
        settle(run.id, fault)
        run.refresh_from_db()
        return fresh(run.card)

    def complete(self, run, summary="Done.", **observed):
        self.do("solve", run.card_id, actor=run, summary=summary)
        return self.settle(run, **observed)


def fresh(row):
    return type(row).objects.get(pk=row.pk)
