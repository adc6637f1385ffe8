"""A `hermes flow` line typed into the palette. It is split as a shell would split it, but no shell ever sees it."""

import re
import secrets
import shlex
from dataclasses import dataclass, field
from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from cockpit.access import actor_of
from cockpit.founder.forms import Previewed
from kanban.actor import Actor
from kanban.errors import RefusalError, UsageError
from kanban.flow import argv
from kanban.flow.command import CardCommand, Command, Reply
from kanban.flow.execute import execute, fingerprint
from kanban.flow.registry import command_named, commands
from kanban.models import Card
from kanban.queries.lookup import find_card

START = re.compile(r"\s*(\$\s+)?(hermes|cockpit)\s+flow(\s+|$)")
_LONGEST = 200_000
_FITS_A_TOAST = 200


@dataclass
class TypedLine(Previewed):
    text: str
    board: str
    key: str
    command: type[Command] | None = None
    words: list[str] = field(default_factory=list)
    card: Card | None = None
    fault: str = ""
    usage: str = ""

    @classmethod
    def read(cls, posted: QueryDict, actor: Actor) -> "TypedLine":
        text = posted.get("line", "").replace("\r\n", "\n")
        typed = cls(text, posted.get("_board", ""), posted.get("_key") or secrets.token_urlsafe())
        try:
            typed._understand(actor)
        except RefusalError as refusal:
            typed.words, typed.fault = [], str(refusal)
        return typed

    @property
    def seen(self) -> str:
        return fingerprint(self.card) if self.card else ""

    def submit(self, actor: Actor, posted: QueryDict) -> Reply:
        if self.fault or self.command is None:
            raise UsageError(self.fault)
        if posted.get("_shown", "").replace("\r\n", "\n") != self.line:
            raise RefusalError("The line changed after its preview was drawn. Check it, and run it again.")
        command = argv.parse(self.command, self.words[1:])
        return execute(command, actor, seen=posted.get("_seen", ""), request_key=self.key)

    def _understand(self, actor: Actor) -> None:
        verb, *words = _split(self.text)
        command = self.command = command_named(verb)
        self.usage = f"hermes {argv.usage(command)}"
        namespace = argv.parser_for(command).read(words)
        parsed = argv.from_namespace(command, namespace)
        # As they were typed: a checked value, such as a JSON object, is no longer a word.
        values: dict[str, Any] = {"by": actor.name}
        if verb == "create" and self.board:
            values["board"] = self.board
        if isinstance(parsed, CardCommand):
            self.card = find_card(parsed.task_id, actor)
            values["commit"] = self.card.commit[:12] or None
        values |= {name.removesuffix("_flag"): value for name, value in vars(namespace).items() if value is not None}
        self.words = argv.compose(command, values)


def _split(text: str) -> list[str]:
    if len(text) > _LONGEST:
        raise UsageError(f"The line is longer than {_LONGEST:,} characters. Shorten it.")
    if not (start := START.match(text)):
        raise UsageError("A command starts with `hermes flow`.")
    try:
        words = shlex.split(text[start.end() :])
    except ValueError:
        raise UsageError("The line ends inside a quotation, or with a backslash. Close it.") from None
    if not words:
        raise UsageError(f"Add a verb: {', '.join(sorted(commands()))}.")
    return words


@require_POST
def form(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    typed = TypedLine.read(request.POST, actor)
    if "_key" not in request.POST:
        return render(request, "views/typed.html", {"form": typed})
    try:
        reply = typed.submit(actor, request.POST)
    except RefusalError as refusal:
        context = {"form": typed, "refusal": not typed.fault and refusal}
        return render(request, "views/typed.html", context, status=refusal.http_status)
    assert typed.command is not None
    if typed.command.writes and len(reply.text) <= _FITS_A_TOAST and "\n" not in reply.text:
        made = reply.data["id"] if typed.command.verb == "create" else ""
        return trigger_client_event(HttpResponse(), "verb-done", {"text": reply.text, "card": made})
    typed.key = secrets.token_urlsafe()
    return render(request, "views/typed.html", {"form": typed, "output": reply.text})


@require_POST
def preview(request: HttpRequest) -> HttpResponse:
    return render(request, "views/typed_preview.html", {"form": TypedLine.read(request.POST, actor_of(request))})
