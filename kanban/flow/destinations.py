"""Which verb takes a card to which status. Whether a verb is allowed is its own `objection`'s to say."""

from collections.abc import Collection

from kanban.lifecycle.moves import queued_status
from kanban.models import Card, Status


def destinations(card: Card, allowed: Collection[str]) -> dict[Status, str]:
    """For each other status that one of the `allowed` verbs leads to, that verb."""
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
    return {status: verb for verb, status in leads_to.items() if verb in allowed and status != card.status}
