"""Tickets from outside: checking a delivery's signature, reading it, and putting it in the pool once."""

import hmac
import json
from typing import Annotated, Any
from urllib.parse import parse_qs, urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from kanban.actor import CONNECTOR_PREFIX, Actor
from kanban.errors import UsageError
from kanban.flow import fields
from kanban.flow.command import Reply
from kanban.flow.creating import Create
from kanban.flow.execute import execute
from kanban.models import Connector, Delivery
from kanban.transaction import write

_OPENING = ("opened", "reopened", "labeled")
_CUT = "\n\n[The rest is at the source.]"


class Ticket(BaseModel):
    """All that a sender chooses. It cannot name an owner, so nothing that it sends can start a run."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: fields.FilledLine
    title: fields.FilledLine
    body: fields.Text = ""
    wanted: fields.Text = ""
    context: fields.Text = ""
    source: fields.Line = ""
    priority: fields.Priority = 0

    @model_validator(mode="before")
    @classmethod
    def _null_is_left_out(cls, given: object) -> object:
        return {name: value for name, value in given.items() if value is not None} if isinstance(given, dict) else given


class _Label(BaseModel):
    name: str


class _Issue(BaseModel):
    id: int
    title: str
    body: Annotated[str, BeforeValidator(lambda text: text or "")] = ""
    html_url: str
    state: str = "open"
    labels: list[_Label] = []


class _IssueEvent(BaseModel):
    action: str
    issue: _Issue


def is_signed(connector: Connector, body: bytes, signature: str) -> bool:
    expected = "sha256=" + hmac.new(connector.secret.encode(), body, "sha256").hexdigest()
    return hmac.compare_digest(expected.encode(), signature.strip().lower().encode())


def receive(connector: Connector, body: bytes, event: str) -> Reply:
    """`event` is GitHub's name for what happened."""
    try:
        if connector.kind == Connector.Kind.PLAIN:
            ticket = Ticket.model_validate(_json_in(body))
            return _put_in_the_pool(connector, f"{connector.name}:{ticket.id}", ticket)
        if event != "issues":
            return _ignored("Only issues become tickets.")
        return _from_github(connector, _IssueEvent.model_validate(_json_in(body)))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, each['loc']))[:70] or 'body'}: {each['msg']}" for each in error.errors()[:5])
        raise UsageError(f"{'; '.join(faults).replace('Value error, ', '')}.") from None


def _json_in(body: bytes) -> Any:
    try:
        # GitHub sends a form unless it is told otherwise.
        return json.loads(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)
    except (ValueError, KeyError, RecursionError) as error:
        raise UsageError(f"The request's body is not JSON: {error}.") from None


def _from_github(connector: Connector, happened: _IssueEvent) -> Reply:
    issue = happened.issue
    if happened.action not in _OPENING or issue.state != "open":
        return _ignored("Only an open issue that was opened, reopened or labelled becomes a ticket.")
    if connector.label and connector.label.casefold() not in (label.name.casefold() for label in issue.labels):
        return _ignored(f"The issue does not have the label {connector.label}.")
    body = issue.body if len(issue.body) <= fields.MAX_TEXT else issue.body[: fields.MAX_TEXT - len(_CUT)] + _CUT
    ticket = Ticket(id=str(issue.id), title=issue.title, body=body, source=issue.html_url)
    # Not by connector, so that an issue which two of them deliver is one ticket.
    return _put_in_the_pool(connector, f"github/{urlsplit(ticket.source).netloc}/{issue.id}", ticket)


def _put_in_the_pool(connector: Connector, key: str, ticket: Ticket) -> Reply:
    actor = Actor("system", f"{CONNECTOR_PREFIX}{connector.name}")
    values = ticket.model_dump(exclude={"id"}) | {"board": connector.board_id, "source": ticket.source or actor.name}
    with write():
        if earlier := Delivery.objects.filter(board=connector.board_id, key=key).first():
            return Reply("It is already a ticket.", {"id": earlier.card_id, "created": False})
        card_id = execute(Create.from_values(values), actor).data["id"]
        Delivery.objects.create(board_id=connector.board_id, key=key, card_id=card_id)
    return Reply("The ticket is in the pool.", {"id": card_id, "created": True})


def _ignored(reason: str) -> Reply:
    return Reply(reason, {"id": None, "created": False})
