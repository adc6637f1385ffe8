"""What a plan says, and reading that from JSON or YAML. Nothing here looks at the database."""

import json
from collections import Counter
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from kanban.conversations.ticket import Ticket
from kanban.errors import RefusalError, UsageError
from kanban.flow import fields
from kanban.flow.fields import FilledLine, Line, Name, Text
from kanban.parsing import faults
from kanban.parsing.literals import Unquoted, listed, typed

MAX_CARDS = 50
# It fits one command-line argument, so a preview can always be pasted.
MAX_BYTES = 100_000
ORIGINAL = "original"


def is_card_id(name: str) -> bool:
    return name.startswith("t_")


def _key(value: str) -> str:
    if is_card_id(value) or value == ORIGINAL:
        raise ValueError(f"{value!r} is kept for cards that exist. Choose another key")
    return value


Key = Annotated[Name, AfterValidator(_key)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: object) -> object:
        """Both people and models leave empty what they do not need."""
        if isinstance(given, dict):
            return {name: value for name, value in given.items() if value not in (None, "", [], {})}
        return given


class PlannedCard(Part):
    key: Key
    title: FilledLine
    body: Text = ""
    wanted: Text = ""
    context: Text = ""
    input: Annotated[fields.JsonObject, BeforeValidator(typed)] = {}
    assignee: Name | None = None
    parents: Annotated[list[Name], Field(max_length=fields.MAX_ITEMS), BeforeValidator(listed)] = []
    workspace: fields.Workspace | None = None
    priority: fields.Priority | None = None
    skills: fields.Lines = []
    locks: fields.Names = []
    verify: Text = ""
    max_runtime: fields.Seconds | None = None


class Rewrite(Part):
    """Of the card that the plan is for. What is left out stays as it is."""

    title: Line = ""
    body: Text = ""
    assignee: Name | None = None


class Document(Part):
    title: Line = ""
    summary: Text = ""
    original: Rewrite | None = None
    cards: list[PlannedCard] = []
    ticket: Ticket | None = None  # Only in a conversation's plan, which holds nothing else.
    cancels: Annotated[fields.CardIds, BeforeValidator(listed)] = []  # Cards that the original handed out before.

    @classmethod
    def of(cls, given: object) -> Self:
        """Raises a refusal that names the faults, unless it is a sound graph of an allowed size."""
        given = {"cards": given} if isinstance(given, list) else given
        if not isinstance(given, dict):
            raise UsageError("The plan must be an object with a list of `cards`, each of which has a `title`.")
        if isinstance(cards := given.get("cards"), list):
            if len(cards) > MAX_CARDS:
                raise RefusalError(f"The plan has {len(cards):,} cards, and the limit is {MAX_CARDS}. Split it.")
            given = given | {"cards": [_keyed(card, number) for number, card in enumerate(cards, 1)]}
        try:
            document = cls.model_validate(given)
        except ValidationError as error:
            raise UsageError(" ".join(map(_explain, error.errors(include_input=False)[:5]))) from None
        check_size(len(json.dumps(document.stored(), ensure_ascii=False).encode()))
        document._check_graph()
        return document

    def stored(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    def in_order(self) -> list[PlannedCard]:
        """Parents first, and otherwise as written."""
        depths = self.depths()
        return sorted(self.cards, key=lambda card: depths[card.key])

    def depths(self) -> dict[str, int]:
        """By key: the length of the longest chain of planned cards that it waits for."""
        parents = {card.key: [name for name in card.parents if not is_card_id(name)] for card in self.cards}
        depths: dict[str, int] = {}
        for key in TopologicalSorter(parents).static_order():
            depths[key] = max((depths[parent] + 1 for parent in parents[key]), default=0)
        return depths

    def _check_graph(self) -> None:
        keys = Counter(card.key for card in self.cards)
        if repeated := [key for key, count in keys.items() if count > 1]:
            raise RefusalError(f"Two cards of the plan have the key {repeated[0]}. Give each its own.")
        for card in self.cards:
            if unknown := [name for name in card.parents if name not in keys and not is_card_id(name)]:
                raise RefusalError(
                    f"Card {card.key} waits for {unknown[0]}, which is not in the plan. "
                    f"Name a card's id, or one of the keys: {', '.join(keys)}."
                )
        try:
            self.depths()
        except CycleError as error:
            raise RefusalError(
                f"The plan has a dependency cycle: {' -> '.join(error.args[1])}. Remove one of those steps."
            ) from None


def read(source: str | bytes) -> Document:
    """From JSON or YAML."""
    check_size(len(source))
    try:
        # Numbers stay as they were written: a title of 1.10 is not 1.1.
        given = json.loads(source, object_pairs_hook=faults.without_repeats, parse_float=Unquoted)
    except (json.JSONDecodeError, UnicodeDecodeError):
        given = _from_yaml(source if isinstance(source, bytes) else source.encode(errors="surrogatepass"))
    except RecursionError:
        raise UsageError("The plan is nested too deeply. It is a flat list of cards, linked by `parents`.") from None
    except ValueError as error:
        raise UsageError(f"The plan cannot be read: {error}. Mend that.") from None
    return Document.of(given)


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise RefusalError(f"The plan is larger than the limit of {MAX_BYTES:,} bytes. Shorten it, or split it.")


def _from_yaml(source: bytes) -> object:
    from kanban.parsing import yaml_text  # Slow to import.

    try:
        return yaml_text.load(source).value
    except yaml_text.YamlTextError as error:
        field = f", {faults.field_name(error.place)}" if error.place else ""
        raise UsageError(f"The plan, line {error.line}{field}: {error}") from None


def _keyed(card: object, number: int) -> object:
    if isinstance(card, dict) and card.get("key") in (None, ""):
        return card | {"key": f"card-{number}"}
    return card


def _explain(fault: Mapping[str, Any]) -> str:
    path = list(fault["loc"])
    part: type[Part] = Document
    place = "The plan"
    if path[:1] == ["cards"] and len(path) > 1:
        part, place, path = PlannedCard, f"Card {path[1] + 1} of the plan", path[2:]
    elif path[:1] == [ORIGINAL]:
        part, place, path = Rewrite, "The plan's original", path[1:]
    name = str(path[0])[:70] if path else ""
    known = ", ".join(field for field in part.model_fields if field != "ticket")
    if fault["type"] == "missing":
        return f"{place} needs a {name}."
    if fault["type"] in ("extra_forbidden", "invalid_key"):
        return f"{place} has the unknown field {name!r}. The fields are: {known}."
    if not name:
        return f"{place} must be an object. Its fields are: {known}."
    return f"{place}, {name}: {faults.in_words(fault)}"


def _text(about: str) -> dict[str, str]:
    return {"type": "string", "description": about}


# For agents' tools: flat, as some providers refuse references, and without what only a founder may choose.
TOOL_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "summary": _text("For the founder: why the plan is as it is."),
        ORIGINAL: {
            "type": "object",
            "description": "A new title, body or owner for the card that the plan is for.",
            "properties": {"title": _text("One line."), "body": _text("Markdown."), "assignee": _text("A profile.")},
        },
        "cards": {
            "type": "array",
            "description": f"The new cards, at most {MAX_CARDS}.",
            "items": {
                "type": "object",
                "properties": {
                    "key": _text("A short name, such as api."),
                    "title": _text("One line."),
                    "body": _text("All that its owner needs, in Markdown."),
                    "assignee": _text("A profile."),
                    "input": {"type": "object", "description": "Structured input, as its owner's contract asks."},
                    "parents": {"type": "array", "items": _text("The key of a card that must be done first.")},
                    "workspace": _text("scratch, or worktree for code. By default, like the original's."),
                },
                "required": ["key", "title"],
            },
        },
        "cancels": {"type": "array", "items": _text("A card that you handed out earlier, and no longer need.")},
    },
}
