"""Looking at cards."""

from collections import Counter, defaultdict
from typing import Annotated, Literal

from django.db.models import Count, Min, OrderBy
from django.utils import timezone

from kanban.actor import Actor
from kanban.dispatch import health
from kanban.flow import fields
from kanban.flow.command import CardCommand, Command, Reply
from kanban.flow.fields import Arg, BoardSlug, Name, StatusName
from kanban.lifecycle.relations import related_to
from kanban.machines import placement
from kanban.models import Card, Comment, Event, Landing, Lane, Link, Run, Status
from kanban.models.card import UNARCHIVED
from kanban.prepared import prepared
from kanban.queries import documents, texts
from kanban.queries.context import context_for
from kanban.queries.lookup import find_board, visible_cards
from kanban.queries.subcards import progress
from kanban.queries.waiting import waits
from kanban.storage.places import as_seen_from
from kanban.workspaces.location import location
from profiles.people import time_zone_of

_EVENTS_FOR_AN_AGENT = 50

_parents = prepared(lambda card: Link.objects.filter(child=card).values_list("parent", flat=True))
_children = prepared(lambda card: Link.objects.filter(parent=card).values_list("child", flat=True))
_related = prepared(lambda card: Card.objects.filter(related_to(card)).values_list("id", flat=True))
_comments = prepared(lambda card: Comment.objects.filter(card=card))
_runs = prepared(lambda card: Run.objects.filter(card=card))
_newest_events = prepared(lambda card, *, most: Event.objects.filter(card=card).order_by("-id")[:most])


class Show(CardCommand):
    """Show a card with its comments, history and runs, and why it is waiting."""

    verb = "show"
    writes = False
    open_to_runs = True
    own_card_only = False

    def apply(self, card: Card, actor: Actor) -> Reply:
        zone = time_zone_of(actor.name)
        events = _newest_events(card.id, most=_EVENTS_FOR_AN_AGENT if actor.role in ("run", "chat") else None)
        wormhole, wait = card.open_wormhole, waits([card]).get(card.id)
        landing = Landing.objects.filter(card=card).first() if card.commit else None
        done, total = progress([card.id]).get(card.id, (0, 0))
        document = {
            "task": documents.card_document(card),
            "latest_summary": card.summary or None,
            "parents": _visible(_parents(card.id), actor),
            "children": _visible(_children(card.id), actor),
            "related": _visible(_related(card.id), actor),
            "stage": card.stage.name if card.stage else None,
            "comments": [documents.comment_document(comment) for comment in _comments(card.id)],
            "events": [documents.event_document(event) for event in reversed(events)],
            "runs": [documents.run_document(run) for run in _runs(card.id)],
            "wormhole": documents.wormhole_document(wormhole) if wormhole else None,
            "waiting": wait.in_words(zone) if wait else None,
            "landing": documents.landing_document(landing) if landing else None,
            "feedback": card.feedback or None,
            "subcards": {"done": done, "total": total},
            "workspace": str(as_seen_from(card, location(card))),
            **placement.facts_of(card),
        }
        if actor.run and actor.run.card_id == card.id:
            document["worker_context"] = context_for(card)
        return Reply(texts.card_page(document, zone), document)


def _visible(ids: list[str], actor: Actor) -> list[str]:
    return sorted(visible_cards(actor).filter(id__in=ids).values_list("id", flat=True) if ids and actor.run else ids)


class Why(CardCommand):
    """Say why a card is not running."""

    verb = "why"
    writes = False

    def apply(self, card: Card, actor: Actor) -> Reply:
        wait = waits([card]).get(card.id)
        text = wait.in_words(time_zone_of(actor.name)) if wait else _without_a_wait(card)
        until, endless = (documents.epoch(wait.until), wait.endless) if wait else (None, False)
        return Reply(text, {"task_id": card.id, "reason": text, "until": until, "endless": endless})


def _without_a_wait(card: Card) -> str:
    if card.status == Status.RUNNING:
        return f"It is running. {health.trouble()}".strip()
    failed = Landing.objects.filter(card=card, state=Landing.State.FAILED).first() if card.unmerged else None
    return f"It is {card.status}, and " + (f"its merge failed: {failed.detail}" if failed else "waits for nothing.")


class ListCards(Command):
    """List a board's cards, in the order that they run."""

    verb = "list"
    writes = False
    open_to_runs = True

    board: BoardSlug = None
    assignee: Annotated[Name | None, Arg("Only this profile's.", metavar="PROFILE")] = None
    status: Annotated[StatusName | None, Arg("Only those in this status.", metavar="STATUS")] = None
    tenant: Annotated[Name | None, Arg("Only this tenant's.")] = None
    lane: Annotated[Literal["q", "h"] | None, Arg("Only those in this lane.")] = None
    include_archived: Annotated[bool, Arg("Include archived cards.", "archived")] = False
    limit: Annotated[fields.PositiveCount | None, Arg("At most this many.", metavar="N")] = None

    def run(self, actor: Actor) -> Reply:
        return self.in_order(actor, "-priority", "created_at")

    def in_order(self, actor: Actor, *order: str | OrderBy) -> Reply:
        wanted = self.model_dump(include={"assignee", "status", "tenant", "lane"}, exclude_none=True)
        cards = visible_cards(actor).filter(board=find_board(self.board, actor), **wanted)
        if not (self.include_archived or self.status):
            cards = cards.filter(status__in=UNARCHIVED)
        if self.tenant:
            cards = cards.filter(lane__in=Lane.values)  # A tenant's index names the lane before the status.
        listed = documents.card_documents(cards.order_by(*order)[: self.limit])
        return Reply(texts.card_table(listed), listed)


class Stats(Command):
    """Count a board's unarchived cards by status and by assignee."""

    verb = "stats"
    writes = False
    open_to_runs = True

    board: BoardSlug = None

    def run(self, actor: Actor) -> Reply:
        cards = visible_cards(actor).filter(board=find_board(self.board, actor), status__in=UNARCHIVED)
        by_status, by_assignee = Counter[str](), defaultdict[str, dict[str, int]](dict)
        for status, assignee, count in (
            cards.values_list("status", "assignee").annotate(n=Count("*")).order_by("status")
        ):
            by_status[status] += count
            if assignee:
                by_assignee[assignee][status] = count
        now, oldest = timezone.now(), cards.filter(status=Status.READY).aggregate(at=Min("created_at"))["at"]
        document = {
            "by_status": dict(by_status),
            "by_assignee": dict(sorted(by_assignee.items())),
            "oldest_ready_age_seconds": int((now - oldest).total_seconds()) if oldest else None,
            "now": documents.epoch(now),
        }
        return Reply(texts.stats_page(document), document)
