"""Which buttons a card shows."""

from collections.abc import Iterable
from dataclasses import dataclass

from kanban.actor import Actor
from kanban.flow.command import CardCommand
from kanban.flow.registry import buttons, commands
from kanban.models import Card, Lane

# The likeliest next step comes first.
_LEADING = ("collapse", "approve", "merge", "finalize", "promote", "unblock", "claim")
_ORDER = (*_LEADING, "request-changes", "assign", "start", "push", "ship", "reopen", "comment", "edit")


@dataclass(frozen=True)
class Action:
    verb: str
    label: str
    css: str = ""


def action_bar(card: Card, actor: Actor) -> list[Action]:
    offered = {each.verb: each for each in buttons(card, actor) if _in_lane(each, card)}
    verbs = sorted(offered, key=lambda verb: (_ORDER.index(verb) if verb in _ORDER else len(_ORDER), verb == "discard"))
    return [Action(verb, offered[verb].button, _weight(verb, verbs[0])) for verb in verbs]


def quick_actions(card: Card, actor: Actor, verbs: Iterable[str]) -> list[Action]:
    """Those of these verbs that the card affords."""
    named = (commands().get(verb) for verb in verbs)
    return [
        Action(each.verb, each.button, "primary" if each.verb == "approve" else "")
        for each in named
        if each and issubclass(each, CardCommand) and _in_lane(each, card) and each.objection(card, actor) is None
    ]


def _in_lane(command: type[CardCommand], card: Card) -> bool:
    return card.lane == Lane.FOUNDERS or command.verb == "collapse"


def _weight(verb: str, first: str) -> str:
    if verb == first and verb in _LEADING:
        return "primary"
    return "" if verb in _ORDER else "quiet"
