"""The cards that a form's field offers, as a title is typed into it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from cockpit.founder.values import name_in
from kanban import search
from kanban.models import Card, Event, Status

_OFFERED = 8


@require_safe
def cards(request: HttpRequest) -> HttpResponse:
    """`near` is the card at the link's other end. It is left out, and so are other boards' cards."""
    near, text = name_in(request.GET, "near"), request.GET.get("q", "").strip()
    board = Card.objects.filter(id=near).values_list("board", flat=True).first() or name_in(request.GET, "board")
    if text:
        found = [hit.card for hit in search.find(text, board=board or None, limit=_OFFERED + 1)]
    else:
        events = Event.objects.filter(board=board) if board else Event.objects.all()
        recent = list(events.order_by("-id").values_list("card", flat=True)[: 20 * _OFFERED])
        found = list(Card.objects.filter(id__in=recent).exclude(status=Status.ARCHIVED).order_by("-version")[:_OFFERED])
    offered = [card for card in found if card.id != near][:_OFFERED]
    return render(request, "verbs/cards.html", {"cards": offered, "text": text})
