"""What `cockpit kanban` reads about cards, in Hermes's shapes."""

from collections import defaultdict
from typing import Annotated, Literal, Self

from django.db.models import Count, F, OrderBy
from pydantic import Field, model_validator

from kanban.actor import Actor, owner_name
from kanban.errors import NotFoundError, UsageError
from kanban.flow import attachments, reading
from kanban.flow.command import CardCommand, Command, Reply
from kanban.flow.fields import Arg, BoardSlug, Line
from kanban.models import Card
from kanban.models.card import UNARCHIVED
from kanban.queries import documents, texts
from kanban.queries.context import context_for
from kanban.queries.lookup import find_board
from kanban.queries.run_logs import log_of
from profiles.models import Profile
from profiles.people import time_zone_of

Order = Literal["priority", "priority-desc", "created", "created-desc", "status", "assignee", "title", "updated"]

# As in Hermes, `priority-desc` puts the lowest first.
_ORDERS: dict[Order, tuple[str | OrderBy, ...]] = {
    "priority": ("-priority", "created_at"),
    "priority-desc": ("priority", "created_at"),
    "created": ("created_at",),
    "created-desc": ("-created_at",),
    "status": ("status", "created_at"),
    "assignee": (F("assignee_id").asc(nulls_first=True), "created_at"),
    "title": ("title", "created_at"),
    "updated": (F("started_at").desc(nulls_last=True), "-created_at"),
}


class SortedCards(reading.ListCards):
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
            wanted["assignee"] = actor.name or owner_name() or None
        return reading.ListCards.from_values(wanted).in_order(actor, *_ORDERS[self.sort or "priority"])


class Reading(CardCommand):
    group = "kanban"
    writes = False
    open_to_runs = True
    own_card_only = False


class WithRuns(Reading):
    state_type: Annotated[Literal["status", "outcome"] | None, Arg("Keep only some runs, by this field.")] = None
    state_name: Annotated[Line | None, Arg("The value that it must have.", metavar="VALUE")] = None

    @model_validator(mode="after")
    def _has_both_or_neither(self) -> Self:
        if (self.state_type is None) != (self.state_name is None):
            raise ValueError("Give both --state-type and --state-name, or neither")
        return self

    def kept(self, runs: list[documents.Document]) -> list[documents.Document]:
        return [run for run in runs if not self.state_type or run[self.state_type] == self.state_name]


class Show(WithRuns):
    """Show a card with its comments, history and runs, and why it is waiting."""

    verb = "show"

    def apply(self, card: Card, actor: Actor) -> Reply:
        shown = reading.Show(task_id=card.id).apply(card, actor).data
        shown["runs"] = self.kept(shown["runs"])
        text = texts.card_page(shown, time_zone_of(actor.name))
        return Reply(text, shown | {"events": [*map(documents.in_hermes_words, shown["events"])]})


class Runs(WithRuns):
    """List a card's runs, oldest first."""

    verb = "runs"

    def apply(self, card: Card, actor: Actor) -> Reply:
        runs = self.kept([documents.run_document(run) for run in card.runs.all()])
        return Reply(texts.run_table(runs, time_zone_of(actor.name)), runs)


class Context(Reading):
    """Print what a run of the card is told."""

    verb = "context"
    own_card_only = True  # It quotes the instructions of the card's profile.

    def apply(self, card: Card, actor: Actor) -> Reply:
        context = context_for(card)
        return Reply(context.rstrip(), {"task_id": card.id, "context": context})


class Log(Reading):
    """Print what a card's runs said and did, oldest first."""

    verb = "log"
    open_to_runs = False  # A log may hold another profile's keys.

    tail: Annotated[int, Field(ge=1, le=2**26), Arg("Only this many bytes from its end (2 MiB).", metavar="N")] = 2**21

    def apply(self, card: Card, actor: Actor) -> Reply:
        if not (text := log_of(card, self.tail)):
            raise NotFoundError(f"{card.id} has no log: it has not run yet, or its logs have expired.")
        return Reply(text.removesuffix("\n"), {"task_id": card.id, "log": text})


class ListAttachments(attachments.ListAttachments):
    """List the files kept with a card, and where each is stored."""

    group = "kanban"

    def apply(self, card: Card, actor: Actor) -> Reply:
        reply = super().apply(card, actor)
        return Reply(reply.text, reply.data["attachments"])


class Assignees(Command):
    """List the profiles, with their unarchived cards on a board."""

    group = "kanban"
    verb = "assignees"
    writes = False

    board: BoardSlug = None

    def run(self, actor: Actor) -> Reply:
        cards = find_board(self.board, actor).cards.filter(status__in=UNARCHIVED)
        counts = defaultdict[str, dict[str, int]](dict)
        for status, name, count in cards.values_list("status", "assignee").annotate(n=Count("*")).order_by("status"):
            counts[name][status] = count
        listed: list[documents.Document] = [
            {"name": name, "on_disk": bool(engine), "counts": counts[name], "engine": engine or None}
            for name, engine in Profile.objects.values_list("name", "engine")
        ]
        rows = ([each["name"], each["engine"], texts.counted(each["counts"])] for each in listed)
        return Reply(texts.table(["NAME", "ENGINE", "CARDS"], rows), listed)
