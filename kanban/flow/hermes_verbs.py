"""The commands of `cockpit kanban` that are more than another spelling of a `flow` verb. Each builds on one."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal

from django.db.models import Count

from kanban.actor import Actor
from kanban.errors import RefusalError, UsageError
from kanban.flow.closing import Finalize, Solve, discard
from kanban.flow.command import CardCommand, Command, Reply, standing
from kanban.flow.creating import BoardSlug
from kanban.flow.fields import Arg, Name
from kanban.flow.intake import Assign, Handoff
from kanban.flow.reading import ListCards
from kanban.lifecycle import wormholes
from kanban.lifecycle.pool import return_to_pool
from kanban.models import Board, Card, Status
from kanban.models.card import UNARCHIVED, UNFINISHED
from kanban.queries import documents, texts
from kanban.queries.context import context_for
from kanban.queries.lookup import find_board, find_profile
from profiles.models import Profile
from profiles.people import time_zone_of


class Complete(Solve):
    """Say that a card's work is finished. It reaches done once it has passed its gates.

    The card may be running, held by a person, ready, blocked or in the pool. An open wormhole that blocks it is closed.
    """

    group = "kanban"
    verb = "complete"
    statuses = Solve.statuses | {Status.READY, Status.BLOCKED}

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        # Hermes keeps a card with no owner in `ready`, and we keep it in the pool.
        return None if card.in_pool else super().objection(card, actor)

    def apply(self, card: Card, actor: Actor) -> Reply | None:
        if card.status == Status.BLOCKED:
            wormholes.close(card, actor)
        return super().apply(card, actor)


class Reassign(CardCommand):
    """Give an unfinished card to a profile, or with `none` return it to the pool.

    A card in triage, blocked or scheduled stays there. Any other is handed off.
    """

    group = "kanban"
    verb = "reassign"
    statuses = UNFINISHED - {Status.REVIEW}

    to: Annotated[Name, Arg("The profile that gets the card, or none.", metavar="PROFILE")]
    reclaim: Annotated[bool, Arg("Stop its run, if it is running.")] = False

    def apply(self, card: Card, actor: Actor) -> Reply | None:
        if card.status == Status.RUNNING and not self.reclaim:
            raise RefusalError(f"{card.id} is running. Add --reclaim to stop its run, or wait for it.")
        if self.to in ("none", "null"):
            return_to_pool(card, actor)
        elif card.status in (Status.TRIAGE, Status.BLOCKED, Status.SCHEDULED):
            Assign(task_id=card.id, to=self.to).apply(card, actor)
            if card.status == Status.TRIAGE and find_profile(self.to).engine:
                return standing(card, f"`cockpit kanban promote {card.id}` queues it.")
        else:
            Handoff(task_id=card.id, to=self.to).apply(card, actor)
        return None


class Archive(Finalize):
    """Archive a card for good: finalize it if it is done, or else discard it, which does not release its children."""

    group = "kanban"
    verb = "archive"
    statuses = UNARCHIVED

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        return None if card.status in UNFINISHED else super().objection(card, actor)

    def apply(self, card: Card, actor: Actor) -> None:
        if card.status not in UNFINISHED:
            super().apply(card, actor)
        elif self.unmerged == "drop":
            raise RefusalError(f"{card.id} is not done, and discarding it keeps its work. Leave out --unmerged drop.")
        else:
            discard(card, actor)


Order = Literal["priority", "priority-desc", "created", "created-desc", "status", "assignee", "title", "updated"]

# Each refines the order of creation. As in Hermes, `priority-desc` puts the lowest first.
_SORT_KEYS: dict[Order, Callable[[int, documents.Document], Any]] = {
    "priority": lambda age, card: -card["priority"],
    "priority-desc": lambda age, card: card["priority"],
    "created": lambda age, card: age,
    "created-desc": lambda age, card: -age,
    "status": lambda age, card: card["status"],
    "assignee": lambda age, card: card["assignee"] or "",
    "title": lambda age, card: card["title"],
    "updated": lambda age, card: (-(card["started_at"] or 0), -age),
}


class SortedCards(ListCards):
    """List a board's cards, in the order that they run unless --sort says otherwise."""

    group = "kanban"
    verb = "list"

    mine: Annotated[bool, Arg("Only your own.")] = False
    sort: Annotated[Order | None, Arg("The order.")] = None

    def run(self, actor: Actor) -> Reply:
        wanted = self.model_dump(exclude={"mine", "sort"})
        if self.mine:
            if self.assignee:
                raise UsageError("Choose one of --mine and --assignee.")
            owner = Profile.objects.filter(is_owner=True).values_list("name", flat=True)
            wanted["assignee"] = actor.name or owner.first()
        if self.sort is None:
            return ListCards.from_values(wanted).run(actor)
        found = {card["id"]: card for card in ListCards.from_values(wanted | {"limit": None}).run(actor).data}
        by_age = find_board(self.board, actor).cards.order_by("created_at").values_list("id", flat=True)
        aged, key = [(age, found[each]) for age, each in enumerate(by_age) if each in found], _SORT_KEYS[self.sort]
        listed = [card for _, card in sorted(aged, key=lambda pair: key(*pair))][: self.limit]
        return Reply(texts.card_table(listed), listed)


class Reading(CardCommand):
    group = "kanban"
    writes = False
    open_to_runs = True
    own_card_only = False


class Runs(Reading):
    """List a card's runs, oldest first."""

    verb = "runs"

    def apply(self, card: Card, actor: Actor) -> Reply:
        runs = [documents.run_document(run) for run in card.runs.all()]
        return Reply(texts.run_table(runs, time_zone_of(actor.name)), runs)


class Context(Reading):
    """Print what a run of the card is told."""

    verb = "context"
    own_card_only = True  # It quotes the instructions of the card's profile.

    def apply(self, card: Card, actor: Actor) -> Reply:
        context = context_for(card)
        return Reply(context.rstrip(), {"task_id": card.id, "context": context})


class ListBoards(Command):
    """List the boards, with their cards by status. A star marks the one that commands use by default."""

    group = "kanban"
    verb = "boards"
    writes = False

    board: BoardSlug = None
    include_archived: Annotated[bool, Arg("Include archived boards. No board is ever archived here.", "all")] = False

    def run(self, actor: Actor) -> Reply:
        current = find_board(self.board, actor) if self.board else None
        with suppress(RefusalError):
            current = current or find_board(None, actor)
        counts = defaultdict[str, dict[str, int]](dict)
        for slug, status, count in Card.objects.values_list("board", "status").annotate(n=Count("*")).order_by():
            counts[slug][status] = count
        boards = [_board_document(board, counts[board.slug], board == current) for board in Board.objects.all()]
        return Reply(texts.board_table(boards), boards)


def _board_document(board: Board, counts: dict[str, int], is_current: bool) -> documents.Document:
    return {
        "slug": board.slug,
        "name": board.name,
        "description": board.description,
        "icon": "",
        "color": "",
        "default_workdir": board.repository or board.default_workspace.partition(":")[2] or None,
        "created_at": documents.epoch(board.created_at),
        "archived": False,
        "db_path": None,
        "is_current": is_current,
        "counts": dict(sorted(counts.items())),
        "total": sum(counts.values()),
        "paused": board.paused,
        "workspace": board.default_workspace,
        "reviewer": board.reviewer_id,
        "orchestrator": board.orchestrator_id,
        "verify": board.verify or None,
    }
