"""Who is acting. An actor is made from a credential, never from what a request says about itself."""

from dataclasses import dataclass
from typing import Literal

from django.db.models import Q

from kanban.dispatch.processes import is_in_a_run
from kanban.errors import ForbiddenError
from kanban.models import Run
from kanban.prepared import prepared
from profiles.models import Profile, Token
from profiles.people import ensure_owner
from profiles.secrets import digest


@dataclass(frozen=True)
class Actor:
    # "owner" is the local command line, which may act as any founder. `execute` turns it into one.
    role: Literal["owner", "founder", "run", "chat", "system"]
    name: str = ""
    run: Run | None = None


OWNER = Actor("owner")
DISPATCHER = Actor("system", "dispatcher")
# No profile's name has a colon, so what a chat wrote can never pass for a founder's words.
_CHAT_PREFIX = "chat:"
ROUTINE_PREFIX = "routine:"
CONNECTOR_PREFIX = "connector:"

_owner = prepared(lambda: Profile.objects.filter(is_owner=True).values_list("name", flat=True))
_run_with_token = prepared(lambda hashed: Run.objects.filter(token_digest=hashed))


def founder(name: str) -> Actor:
    return Actor("founder", name)


def owner_name() -> str:
    """Empty if there is none yet."""
    return next(iter(_owner()), "")


def named(actor: Actor) -> Actor:
    """The local command line has no name until it needs one, and then takes the owner's."""
    return actor if actor.name else founder(owner_name() or ensure_owner().name)


def agent_of(run: Run) -> Actor:
    return Actor("run", run.profile, run)


def chat_of(profile: str) -> Actor:
    return Actor("chat", f"{_CHAT_PREFIX}{profile}"[:64])


def is_chat(author: str) -> bool:
    return author.startswith(_CHAT_PREFIX)


def bearer_of(token: str) -> Actor:
    hashed = digest(token)
    for run in _run_with_token(hashed):
        return agent_of(run)
    if held := Token.objects.filter(Q(for_chat=True) | Q(profile__user__is_active=True), digest=hashed).first():
        return chat_of(held.profile_id) if held.for_chat else founder(held.profile_id)
    raise ForbiddenError("This token is unknown. It was revoked, or the run that it belonged to has ended.")


def refuse_runs(pid: int) -> None:
    """A run's processes can read the owner's key, so having it is not enough."""
    if is_in_a_run(pid):
        raise ForbiddenError(
            "This process belongs to an agent's run, which never has a founder's authority. Use the run's own token."
        )
