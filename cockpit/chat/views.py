"""The chat's pages. A reply's words make no events, so while one is written its page asks for them."""

import secrets
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from cockpit.access import actor_of
from cockpit.chat import showing
from cockpit.founder.forms import VerbForm
from cockpit.founder.paging import sizes
from cockpit.plans import forms
from kanban.conversations import drafts, queries, talking
from kanban.errors import RefusalError
from kanban.models import Board, Card, Conversation, Message
from kanban.plans.queries import find_plan
from kanban.queries.lookup import find_board, find_card
from profiles.models import Tenant

_SCREENFUL = 60
_PARTS = 12


@require_safe
def new(request: HttpRequest, slug: str) -> HttpResponse:
    board, size = find_board(slug, actor_of(request)), sizes(request).get("chats", _SCREENFUL // 3)
    chats = list(queries.on_board(board.slug)[: size + 1])
    context = {"chats": chats[:size], "more": 3 * size * (len(chats) > size), "tenants": Tenant.objects.all()}
    return _page(request, board, None, talking.default_agent(board, None), context)


@require_safe
def of_card(request: HttpRequest, card_id: str) -> HttpResponse:
    card = find_card(card_id, actor_of(request))
    if conversation := queries.of_ticket(card):
        return _conversation_page(request, conversation)
    if objection := talking.objection_to_a_chat(card):
        raise RefusalError(objection)
    return _page(request, card.board, card, talking.default_agent(card.board, card), {"to": card.id})


@require_safe
def page(request: HttpRequest, chat_id: str) -> HttpResponse:
    """A draft's id leads to its chat, while there is something to decide or to read about it."""
    if chat_id.startswith("p_"):
        plan = find_plan(chat_id)
        found = plan.conversations.first() or Conversation.objects.filter(messages__plan=plan).first()
        return redirect(found.url if found else f"/b/{plan.board_id}/chat/")
    return _conversation_page(request, queries.find_conversation(chat_id))


@require_safe
def reply(request: HttpRequest, chat_id: str, message_id: int) -> HttpResponse:
    message = get_object_or_404(Message.objects.select_related("run"), id=message_id, conversation=chat_id)
    return render(request, "chat/words.html", {"each": showing.shown([message])[0], "run": message.run})


@require_POST
def send(request: HttpRequest) -> HttpResponse:
    verb = "say" if "chat" in request.POST else "chat"
    try:
        sent = VerbForm.posted(verb, actor_of(request), request.POST).submit()
    except RefusalError as refusal:
        return JsonResponse({"refusal": str(refusal)})
    return JsonResponse({"url": f"/chat/{sent.data['conversation_id']}/"})


@require_safe
def form(request: HttpRequest, chat_id: str, verb: str) -> HttpResponse:
    """The verb's usual form, tied to this chat, or to the revision of its draft that is on the page."""
    conversation, given = queries.find_conversation(chat_id), request.GET.copy()
    given["chat"] = conversation.id
    opened = VerbForm.opened(verb, actor_of(request), given)
    opened.fixed = ["chat", "plan", "revision"]
    if verb == "confirm-ticket" and "start" not in given:
        opened.typed["_only"] = "revision"  # Starting has a button of its own.
    if verb == "edit-draft" and (plan := drafts.waiting_plan(conversation)):
        card, ticket = conversation.about, drafts.ticket_in(plan)
        present = {name: getattr(card, name) for name in ("title", "wanted", "body", "context", "priority")}
        own = {"steer": ticket.steer, "related": ticket.related, "parent": ticket.parents}
        forms.start_from(opened, present | ticket.card_fields() | own)
        opened.fixed += [] if conversation.card else ["steer"]
    return forms.show(request, opened)


def _conversation_page(request: HttpRequest, conversation: Conversation) -> HttpResponse:
    size, standing = sizes(request).get("messages", _SCREENFUL), queries.standing(conversation)
    newest = list(conversation.messages.select_related("run").order_by("-id")[: size + 1])
    context = {
        "chat": conversation,
        "to": conversation.id,
        "standing": standing,
        "thread": showing.shown(newest[:size][::-1]),
        "more": 3 * size * (len(newest) > size),
        "draft": showing.draft(conversation),
    }
    return _page(request, conversation.board, conversation.card, conversation.agent, context)


def _page(request: HttpRequest, board: Board, card: Card | None, agent: str, context: dict[str, Any]) -> HttpResponse:
    composer = {"agent": agent, "agents": talking.agents(), "key": secrets.token_urlsafe()}
    parts = card.subcards.only("title", "status", "under").order_by("created_at")[:_PARTS] if card else ()
    return render(request, "chat/page.html", {"board": board, "card": card, "parts": parts, **composer, **context})
