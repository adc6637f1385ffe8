"""Which verb takes a card to which status. Whether a verb is allowed is its own `objection`'s to say."""

from collections.abc import Collection

from kanban.lifecycle import stages
from kanban.lifecycle.moves import queued_status
from kanban.models import Card, Stage, Status


def destinations(card: Card, allowed: Collection[str]) -> dict[Status, str]:
    """For each other status that one of the `allowed` verbs leads to, that verb. Its own takes it out of a stage."""
    queued = queued_status(card)
    given_back = Status.WITH_HUMAN if card.held_by_person and card.assignee_id else queued
    # Where two lead to one status, the later is taken.
    leads_to = {
        "promote": queued,
        "reclaim": queued,
        "unblock": given_back,
        "reopen": given_back,
        "request-changes": Status.TODO,
        "park": Status.TRIAGE,
        "start": Status.WITH_HUMAN,
        "block": Status.BLOCKED,
        "schedule": Status.SCHEDULED,
        "approve": Status.DONE,
        "finalize": Status.ARCHIVED,
        "discard": Status.ARCHIVED,
    }
    ways = {status: verb for verb, status in leads_to.items() if verb in allowed and status != card.status}
    return ways | ({Status(card.status): "stage"} if card.stage_id and "stage" in allowed else {})


def ways_to_stages(card: Card, allowed: Collection[str]) -> dict[str, str]:
    """For each other stage of its board that the card can go to, by name, the verb that takes it there."""
    ways = {}
    for stage in stages.of_board(card.board_id):
        if card.stage_id == stage.id or (card.stage_id is None and card.status in stage.statuses):
            continue
        verb = verb_for(stage, card, allowed)
        if verb and verb in allowed:
            ways[stage.name] = "stage" if stage.verb else verb
    return ways


def verb_for(stage: Stage, card: Card, allowed: Collection[str]) -> str:
    """`stage` where the card need only be put there, and nothing where it cannot go."""
    if stage.verb:
        return stage.verb
    if card.status in (stage.statuses or stages.AT_REST):
        return "stage"
    ways = destinations(card, allowed)
    return next((ways[status] for status in stage.statuses if status in ways), "")
