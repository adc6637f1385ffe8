"""A conversation's messages and draft, as its page shows them."""

import re
from dataclasses import dataclass
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from cockpit.templatetags.pages import markdown
from kanban.conversations import confirming, drafts
from kanban.conversations.related import CARD_ID
from kanban.conversations.ticket import PROSE
from kanban.models import Card, Conversation, Message, Status

# The sanitized HTML has no < that is not a tag's, but an attribute may hold a >.
_TAG = r'(?:"[^"]*"|[^">])*>'
_OUTSIDE_LINKS = re.compile(rf"<a\b{_TAG}.*?</a>|<{_TAG}|({CARD_ID.pattern})", re.DOTALL)
_MAX_MENTIONS = 8


@dataclass(frozen=True)
class Shown:
    message: Message
    html: SafeString
    mentions: list[Card]


def shown(messages: list[Message]) -> list[Shown]:
    named = [list(dict.fromkeys(CARD_ID.findall(message.text)))[:_MAX_MENTIONS] for message in messages]
    cards = Card.objects.only("title", "status").in_bulk({card_id for ids in named for card_id in ids})

    def link(found: re.Match[str]) -> str:
        anchor = '<a class="id" data-drawer href="/c/{0}/">{0}</a>'
        return format_html(anchor, found[1]) if found[1] in cards else found[0]

    return [
        Shown(
            message,
            mark_safe(_OUTSIDE_LINKS.sub(link, markdown(message.text))),
            [cards[card_id] for card_id in ids if card_id in cards],
        )
        for message, ids in zip(messages, named, strict=True)
    ]


def draft(conversation: Conversation) -> dict[str, Any] | None:
    if (plan := drafts.waiting_plan(conversation)) is None:
        return None
    ticket, card = drafts.ticket_in(plan), conversation.card
    cards = Card.objects.only("title", "status").in_bulk([*ticket.related, *ticket.parents])
    changes = ticket.card_fields()
    steers = card and confirming.reaches_the_work(card, ticket)
    return {
        "plan": plan,
        "ticket": ticket,
        "texts": [
            {"name": name, "label": label, "text": changes[name], "was": getattr(card, name, "")}
            for name, label in PROSE.items()
            if name in changes
        ],
        "links": [
            {"label": label, "cards": [cards[card_id] for card_id in ids if card_id in cards]}
            for label, ids in (("Waits for", ticket.parents), ("Related to", ticket.related))
            if ids
        ],
        "starter": confirming.starter(conversation),
        "effect": _effect_on(card) if card and steers else "",
    }


def _effect_on(card: Card) -> str:
    owner = card.assignee_id or "its owner"
    effects: dict[str, str] = {
        Status.RUNNING: f"Confirming restarts the run of {owner} with this change. Its work so far is kept.",
        Status.REVIEW: f"Confirming sends the ticket back from review to {owner}.",
        Status.DONE: f"Confirming reopens the ticket for {owner}.",
    }
    return effects.get(card.status, f"Confirming passes this change on to {owner}.")
