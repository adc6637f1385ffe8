"""Lists for programs, a page at a time. They go by id, so no change to a card can move it to another page."""

from typing import Annotated, Any

from django.db.models import Q
from pydantic import Field

from kanban.actor import Actor
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, BoardSlug, CardId, Name, StatusName
from kanban.models import Card, Event
from kanban.queries import documents
from kanban.queries.lookup import find_board, find_card, visible_cards
from kanban.queries.unindexed import unindexed

MAX_PAGE = 500
MOST_SORTED = 5000


class _Paged(Command):
    group = "pages"
    writes = False

    limit: Annotated[int, Field(ge=1, le=MAX_PAGE), Arg("At most this many.")] = 100

    def page(self, found: list[dict[str, Any]], cursor: object) -> Reply:
        """`found` has one more than the limit if there are more."""
        items = found[: self.limit]
        return Reply("", {"items": items, "cursor": items[-1]["id"] if items else cursor, "more": found != items})


class CardPages(_Paged):
    """A board's cards, archived ones too, in the order of their ids."""

    verb = "cards"
    open_to_runs = True

    board: BoardSlug = None
    assignee: Annotated[Name | None, Arg("Only this profile's.")] = None
    status: Annotated[StatusName | None, Arg("Only those in this status.")] = None
    tenant: Annotated[Name | None, Arg("Only this tenant's.")] = None
    cursor: Annotated[CardId | None, Arg("The cursor of the page before.")] = None

    def run(self, actor: Actor) -> Reply:
        wanted = self.model_dump(include={"assignee", "status", "tenant"}, exclude_none=True)
        wanted["board"] = find_board(self.board, actor)
        # A few are found by an index and sorted. Many are met sooner by walking all cards in the order of their ids.
        found = Card.objects.filter(**wanted)
        chosen = unindexed(**wanted) if found[MOST_SORTED:].exists() else Q(id__in=found.values("id"))
        cards = visible_cards(actor).filter(chosen, id__gt=self.cursor or "")
        return self.page(documents.card_documents(cards.order_by("id")[: self.limit + 1]), self.cursor)


class EventPages(_Paged):
    """What has happened, oldest first. Ask again with the last cursor to get what has happened since."""

    verb = "events"

    board: Annotated[Name | None, Arg("Only this board's.")] = None
    card: Annotated[CardId | None, Arg("Only this card's.")] = None
    cursor: Annotated[int, Field(ge=0, le=2**53), Arg("Start after the event with this id.")] = 0

    def run(self, actor: Actor) -> Reply:
        events = Event.objects.filter(id__gt=self.cursor)
        if self.board:
            events = events.filter(board=find_board(self.board, actor))
        if self.card:
            events = events.filter(card=find_card(self.card, actor))
        found = [
            {"id": event.id, "board": event.board_id, "task_id": event.card_id, **documents.event_document(event)}
            for event in events.order_by("id")[: self.limit + 1]
        ]
        return self.page(found, self.cursor)
