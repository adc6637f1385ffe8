"""One verb on many cards. Each card is a command of its own, with its own line, freshness check and result."""

import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_POST
from django_htmx.http import trigger_client_event

from cockpit.access import actor_of
from cockpit.founder.forms import Field, VerbForm
from cockpit.views.offers import chosen_cards, read_only
from kanban.actor import Actor
from kanban.errors import ForbiddenError, RefusalError, UsageError
from kanban.flow import argv
from kanban.flow.command import CardCommand
from kanban.flow.execute import fingerprint
from kanban.flow.registry import commands
from kanban.models import Card, Lane

# No two cards should be given the same one of these.
_ONE_CARD_ONLY = ("id", "commit", "title", "workspace")


class Outcome(NamedTuple):
    card: Card
    text: str
    refused: bool


@dataclass
class BulkForm:
    command: type[CardCommand]
    actor: Actor
    typed: QueryDict
    cards: list[Card]
    skipped: list[Outcome]

    @classmethod
    def posted(cls, verb: str, actor: Actor, typed: QueryDict) -> "BulkForm":
        command = commands().get(verb)
        if command is None or not issubclass(command, CardCommand) or not command.button:
            raise ForbiddenError(f"{verb[:70]} is not a button, so it is no bulk action. Type it in the palette.")
        cards = chosen_cards(typed)
        if lanes := {*typed.getlist("lane"), *(card.lane for card in cards)} - {"", Lane.FOUNDERS}:
            raise read_only(min(lanes))
        return cls(command, actor, typed.copy(), cards, [])

    @classmethod
    def opened(cls, verb: str, actor: Actor, given: QueryDict) -> "BulkForm":
        """Notes how each card stands, and sets aside those that the verb does not suit."""
        form = cls.posted(verb, actor, given)
        objections = {card: form.command.objection(card, actor) for card in form.cards}
        form.cards = [card for card, objection in objections.items() if not objection]
        form.skipped = [Outcome(card, objection, True) for card, objection in objections.items() if objection]
        form.typed["_key"] = secrets.token_urlsafe()
        for card in form.cards:
            form.typed[f"_seen-{card.id}"] = fingerprint(card)
            form.typed[f"_commit-{card.id}"] = card.commit[:12]
        return form

    @property
    def verb(self) -> str:
        return self.command.verb

    @property
    def title(self) -> str:
        return self.command.button

    @property
    def about(self) -> str:
        return self._form({}).about

    @cached_property
    def fields(self) -> list[Field]:
        return [field for field in self._form({}).fields if self._is_shared(field.parameter.flag)]

    @property
    def carried(self) -> list[tuple[str, str]]:
        names = ["_key", *(f"_{fact}-{card.id}" for card in self.cards for fact in ("seen", "commit"))]
        return [*(("id", card.id) for card in self.cards), *((name, self.typed.get(name, "")) for name in names)]

    @property
    def shared_values(self) -> list[tuple[str, str]]:
        flags = [each.flag for each in self.command.parameters() if self._is_shared(each.flag)]
        return [(flag, value) for flag in flags for value in self.typed.getlist(flag)]

    @cached_property
    def forms(self) -> list[VerbForm]:
        return [
            self._form(
                {"id": card.id, "commit": self.typed.get(f"_commit-{card.id}", "")},
                self.typed.get(f"_seen-{card.id}", ""),
            )
            for card in self.cards
        ]

    @property
    def line(self) -> str:
        return "\n".join(form.line for form in self.forms)

    @property
    def line_to_copy(self) -> str:
        return "\n".join(form.line_to_copy for form in self.forms)

    def submit(self) -> list[Outcome]:
        """Raises `UsageError`, having changed nothing, for a fault in what all the cards share."""
        for form in self.forms:
            argv.parse(self.command, form.words[1:])
        return [_outcome(card, form) for card, form in zip(self.cards, self.forms, strict=True)]

    def _is_shared(self, flag: str) -> bool:
        return flag not in _ONE_CARD_ONLY and (self.verb, flag) != ("edit", "body")

    def _form(self, own: dict[str, str], seen: str = "") -> VerbForm:
        typed = QueryDict(mutable=True)
        for flag, value in [*self.shared_values, *own.items()]:
            typed.appendlist(flag, value)
        return VerbForm(self.command, self.actor, typed, seen=seen, key=self.typed.get("_key", ""))


def _outcome(card: Card, form: VerbForm) -> Outcome:
    try:
        return Outcome(card, form.submit().text, False)
    except RefusalError as refusal:
        return Outcome(card, str(refusal), True)


@require_http_methods(["GET", "POST"])
def form(request: HttpRequest, verb: str) -> HttpResponse:
    if request.method == "GET" or "_again" in request.POST:
        opened = BulkForm.opened(verb, actor_of(request), request.POST or request.GET)
        return render(request, "views/bulk.html", {"form": opened})
    posted = BulkForm.posted(verb, actor_of(request), request.POST)
    try:
        outcomes = posted.submit()
    except UsageError as refusal:
        return render(request, "views/bulk.html", {"form": posted, "refusal": refusal}, status=refusal.http_status)
    done, refused = ([each for each in outcomes if each.refused == flag] for flag in (False, True))
    response = render(request, "views/bulk_results.html", {"form": posted, "done": done, "refused": refused})
    return trigger_client_event(response, "bulk-done", {"cards": [each.card.id for each in done]})


@require_POST
def preview(request: HttpRequest, verb: str) -> HttpResponse:
    return render(request, "verbs/preview.html", {"form": BulkForm.posted(verb, actor_of(request), request.POST)})
