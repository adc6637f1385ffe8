"""A board's connectors."""

from typing import Annotated, Literal

from pydantic import Field

from kanban.actor import Actor
from kanban.errors import NotFoundError, RefusalError, UsageError
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, BoardSlug, Line, Name
from kanban.folders import public_url
from kanban.lifecycle.events import record_general
from kanban.models import Connector
from kanban.queries.documents import Document
from kanban.queries.lookup import find_board
from kanban.queries.texts import table
from profiles.secrets import new_secret


class ConnectorCommand(Command):
    name: Annotated[Name, Field(max_length=50), Arg("The connector's name.", "connector", "NAME", positional=True)]
    board: BoardSlug = None

    def find(self, actor: Actor) -> Connector:
        board = find_board(self.board, actor)
        if connector := board.connectors.filter(name=self.name).first():
            return connector
        raise NotFoundError(f"Board {board.slug} has no connector {self.name}. `cockpit flow connectors` lists them.")


class AddConnector(ConnectorCommand):
    """Make a signed webhook that puts tickets in a board's pool. It never starts a run."""

    verb = "add-connector"

    kind: Annotated[Literal["plain", "github"], Arg("What sends to it: any program, or GitHub's issues.")] = "plain"
    label: Annotated[Line, Arg("Take only GitHub issues that have this label.")] = ""

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor)
        if self.label and self.kind != "github":
            raise UsageError("--label is for GitHub's issues. Give --kind github, or leave it out.")
        if board.connectors.filter(name=self.name).exists():
            raise RefusalError(f"Board {board.slug} already has a connector {self.name}. Remove it, or choose a name.")
        connector = board.connectors.create(name=self.name, kind=self.kind, label=self.label, secret=new_secret("hook"))
        record_general(board, actor, "connector_added", name=connector.name)
        # A reply is stored, so the secret is not in it.
        how = f"`cockpit flow connector-secret {connector.name} --board {board.slug}` prints its secret"
        return Reply(f"It takes tickets at {public_url()}{connector.path}. {how}.", _document(connector))


class ShowSecret(ConnectorCommand):
    """Print the secret that a connector's deliveries are signed with."""

    verb = "connector-secret"
    writes = False

    def run(self, actor: Actor) -> Reply:
        connector = self.find(actor)
        return Reply(connector.secret, _document(connector) | {"secret": connector.secret})


class RemoveConnector(ConnectorCommand):
    """Remove a connector, which ends its secret. Its tickets stay."""

    verb = "remove-connector"

    def run(self, actor: Actor) -> Reply:
        connector = self.find(actor)
        record_general(connector.board, actor, "connector_removed", name=connector.name)
        connector.delete()
        return Reply(f"Removed {self.name}.", _document(connector))


class ListConnectors(Command):
    """List a board's connectors, without their secrets."""

    verb = "connectors"
    writes = False

    board: BoardSlug = None

    def run(self, actor: Actor) -> Reply:
        found = [_document(each) for each in find_board(self.board, actor).connectors.all()]
        rows = ([each[key] for key in ("name", "kind", "label", "url")] for each in found)
        none = "No connectors. `cockpit flow add-connector` makes one."
        return Reply(table(["NAME", "KIND", "LABEL", "ADDRESS"], rows) if found else none, found)


def _document(connector: Connector) -> Document:
    return {
        "board": connector.board_id,
        "name": connector.name,
        "kind": connector.kind,
        "label": connector.label or None,
        "url": public_url() + connector.path,
    }
