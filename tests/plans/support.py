import pytest

from kanban.dispatch.planning import claim_planning
from kanban.errors import RefusalError
from kanban.models import Card, Plan
from tests.support.invariants import everything

PARTS = {
    "summary": "Two parts, and a note on both.",
    "cards": [
        {"key": "notes", "title": "Write the notes", "assignee": "writer", "parents": ["api", "page"]},
        {"key": "api", "title": "Build the API", "assignee": "builder", "body": "One **route**."},
        {"key": "page", "title": "Build the page", "assignee": "builder"},
    ],
}


def propose(board, document=PARTS, **values):
    return Plan.objects.get(id=board.do("propose-plan", document=document, **values).data["id"])


def accept(board, plan):
    """The new cards, by key."""
    plan.refresh_from_db()
    made = board.do("accept-plan", plan=plan.id, revision=plan.revision).data["cards"]
    return {key: Card.objects.get(id=card_id) for key, card_id in made.items()}


def planning(board, card, verb="decompose", **values):
    """The live planning run of the card."""
    board.do(verb, card, **{"planner": "writer"} | values)
    return claim_planning(board.machine)


def parents_of(card):
    return set(card.parent_links.values_list("parent_id", flat=True))


def refused(board, verb, /, *card, **values):
    """The refusal's text, having checked that nothing changed."""
    before = everything()
    with pytest.raises(RefusalError) as refusal:
        board.do(verb, *card, **values)
    assert everything() == before
    return str(refusal.value)
