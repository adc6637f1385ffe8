"""What can be done to these cards now. Keys, drags and the selection bar all ask here, and hold no rules."""

from django.http import HttpRequest, JsonResponse, QueryDict
from django.views.decorators.http import require_safe

from cockpit.access import actor_of
from cockpit.founder.actions import action_bar
from kanban.actor import Actor
from kanban.errors import ForbiddenError, NotFoundError, UsageError
from kanban.flow.command import CardCommand
from kanban.flow.destinations import destinations, ways_to_stages
from kanban.flow.registry import commands
from kanban.models import Card, Lane

MOST_CARDS = 100


@require_safe
def for_cards(request: HttpRequest) -> JsonResponse:
    """The first card is the one that is dragged, or that has the focus."""
    actor, cards = actor_of(request), chosen_cards(request.GET)
    first = cards[0]
    offered = [{action.verb: action.label for action in action_bar(card, actor)} for card in cards]
    labels = {verb: label for each in offered for verb, label in each.items()}
    actions = [
        {"verb": verb, "label": label, "cards": sum(verb in each for each in offered)} for verb, label in labels.items()
    ]
    operable = request.GET.get("lane", Lane.FOUNDERS) == first.lane == Lane.FOUNDERS
    return JsonResponse(
        {
            "actions": actions,
            "moves": destinations(first, offered[0]) if operable else {},
            "stages": ways_to_stages(first, offered[0]) if operable else {},
            "objections": _objections(first, actor, labels),
            "owner": first.assignee_id,
        }
    )


def chosen_cards(given: QueryDict) -> list[Card]:
    ids = list(dict.fromkeys(text.replace("\0", "") for text in given.getlist("id")))
    if not 0 < len(ids) <= MOST_CARDS:
        raise UsageError(f"Choose from 1 to {MOST_CARDS} cards at a time. You chose {len(ids)}.")
    found = Card.objects.select_related("board", "assignee").in_bulk(ids)
    if missing := [card_id[:40] for card_id in ids if card_id not in found]:
        raise NotFoundError(f"There is no card {missing[0]}. Clear the selection, and choose again.")
    return [found[card_id] for card_id in ids]


def read_only(lane: str) -> ForbiddenError:
    return ForbiddenError(f"Lane {lane[:9]} is read-only. Type the command in the palette, or in a terminal.")


def _objections(card: Card, actor: Actor, offered: dict[str, str]) -> dict[str, str]:
    """Why each other button is missing."""
    buttons = (each for each in commands().values() if issubclass(each, CardCommand) and each.button)
    return {
        each.verb: (card.lane == Lane.FOUNDERS and each.objection(card, actor)) or str(read_only(card.lane))
        for each in buttons
        if each.verb not in offered
    }
