"""A team in the test's own database, whose members' runs the test plays."""

from kanban.actor import agent_of
from kanban.flow.tools import call_tool
from kanban.models import Card
from tests.support.board import fresh
from tests.teams.packs import install, team_pack

SPEC, BUILDER, QA = "crew-spec", "crew-scaffold", "crew-qa"
PASS = {"verdict": "PASS", "evidence": "The page says Hello."}
FAIL = {"verdict": "FAIL", "repro": "Open the page. It says Helo."}


class PlayedCrew:
    def __init__(self, board, **pack):
        self.board = board
        self.team = install(team_pack(**pack))
        self.do = board.do

    def idea(self, text="A greeting page", **values):
        return [Card.objects.get(id=each) for each in self.do("idea", idea=text, board="crew", **values).data["cards"]]

    def card(self, title="A greeting page", assignee=BUILDER, **values):
        return self.board.card(title, board="crew", assignee=assignee, **values)

    def next_run(self, profile):
        run = self.board.claim()
        assert run is not None
        assert run.profile == profile
        return run

    def tool(self, run, name, **arguments):
        return call_tool(f"kanban_{name}", arguments, agent_of(fresh(run)))

    def finish(self, profile, metadata=None, **observed):
        """The next run completes its card, and makes no other."""
        run = self.next_run(profile)
        self.do("solve", run.card_id, actor=run, summary="Done.", metadata=metadata)
        return self.board.settle(run, **observed)

    def built(self, **values):
        self.card(**values)
        return self.finish(BUILDER)

    def steps(self):
        """Each card that was not discarded, oldest first, as its step and status."""
        cards = Card.objects.filter(board="crew", cancelled=False).order_by("created_at")
        return [(card.crew_step, card.status) for card in cards]

    def open_card(self):
        return Card.objects.exclude(status__in=("done", "archived")).get(board="crew")
