"""Tokens that let a founder's own programs, such as an editor, use the board, and those of Hermes's chats."""

from typing import Annotated

from kanban.actor import Actor, chat_of
from kanban.errors import NotFoundError
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, FilledLine, Name, PositiveCount
from kanban.lifecycle.events import record_general
from kanban.queries.documents import Document, epoch
from kanban.queries.lookup import find_profile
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


class MakeChatToken(Command):
    """Print a new token that can only create, list, show and comment, and whose words count as an agent's."""

    group = "user"
    verb = "chat-token"

    name: Annotated[Name, Arg("The profile whose chats use it.", metavar="PROFILE", positional=True)]

    def run(self, actor: Actor) -> Reply:
        profile, secret = find_profile(self.name), new_secret("chat")
        token = Token.objects.create(profile=profile, name="chats", digest=digest(secret), for_chat=True)
        record_general(None, actor, "token_created", name=profile.name, label=token.name)
        return Reply(secret, _document(token) | {"token": secret})


class ListTokens(Command):
    """List the tokens of founders and chats, without their secrets."""

    group = "user"
    verb = "tokens"
    writes = False

    def run(self, actor: Actor) -> Reply:
        tokens = list(Token.objects.order_by("id"))
        rows = ([token.id, _holder(token), token.name, f"{token.created_at:%F}"] for token in tokens)
        text = (
            table(["ID", "ACTS AS", "LABEL", "MADE"], rows) if tokens else "No tokens. `cockpit user token` makes one."
        )
        return Reply(text, [_document(token) for token in tokens])


class RevokeToken(Command):
    """End a token. Its next request is refused."""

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


def _holder(token: Token) -> str:
    return chat_of(token.profile_id).name if token.for_chat else token.profile_id


def _document(token: Token) -> Document:
    return {
        "id": token.id,
        "founder": None if token.for_chat else token.profile_id,
        "acts_as": _holder(token),
        "label": token.name,
        "created_at": epoch(token.created_at),
    }
