"""Tokens that let a founder's own programs, such as an editor, use the board as that founder."""

from typing import Annotated

from kanban.actor import Actor
from kanban.errors import NotFoundError
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, FilledLine, Name, PositiveCount
from kanban.lifecycle.events import record_general
from kanban.queries.documents import Document, epoch
from kanban.queries.texts import table
from profiles import people
from profiles.models import Token
from profiles.secrets import digest, new_secret


class MakeToken(Command):
    """Print a new token that acts as a founder, at /mcp and /api/. It is shown only this once."""

    group = "user"
    verb = "token"

    name: Annotated[Name | None, Arg("The founder. Left out, it means the owner.", positional=True)] = None
    label: Annotated[FilledLine, Arg("What it is for, to tell it from their others.")] = "editor"

    def run(self, actor: Actor) -> Reply:
        founder = people.find_founder(self.name) if self.name else people.ensure_owner()
        if founder is None:
            raise NotFoundError(f"{self.name} is not a founder. `cockpit user create NAME --founder` makes one.")
        secret = new_secret("founder")
        token = Token.objects.create(profile=founder, name=self.label[:200], digest=digest(secret))
        record_general(None, actor, "token_created", name=founder.name, label=token.name)
        return Reply(secret, _document(token) | {"token": secret})


class ListTokens(Command):
    """List the founders' tokens, without their secrets."""

    group = "user"
    verb = "tokens"
    writes = False

    def run(self, actor: Actor) -> Reply:
        tokens = list(Token.objects.order_by("id"))
        rows = ([token.id, token.profile_id, token.name, f"{token.created_at:%F}"] for token in tokens)
        text = (
            table(["ID", "FOUNDER", "LABEL", "MADE"], rows) if tokens else "No tokens. `cockpit user token` makes one."
        )
        return Reply(text, [_document(token) for token in tokens])


class RevokeToken(Command):
    """End a founder's token. Its next request is refused."""

    group = "user"
    verb = "revoke"

    token_id: Annotated[PositiveCount, Arg("As `cockpit user tokens` lists it.", "id", "ID", positional=True)]

    def run(self, actor: Actor) -> Reply:
        token = Token.objects.filter(id=self.token_id).first()
        if token is None:
            raise NotFoundError(f"There is no token {self.token_id}. `cockpit user tokens` lists them.")
        revoked = _document(token)
        token.delete()
        record_general(None, actor, "token_revoked", name=token.profile_id, label=token.name)
        return Reply(f"Revoked {token.profile_id}'s token for {token.name}.", revoked)


def _document(token: Token) -> Document:
    return {"id": token.id, "founder": token.profile_id, "label": token.name, "created_at": epoch(token.created_at)}
