"""Who is calling, and what they are told when a call fails. `/api/` and `/mcp` answer alike."""

from typing import NamedTuple

from cockpit.api import rate
from cockpit.cli.router import StorageError
from kanban.actor import Actor, bearer_of
from kanban.errors import ForbiddenError, RefusalError


class Failure(NamedTuple):
    body: dict[str, str]
    status: int
    headers: dict[str, str]


class TurnedAwayError(RefusalError):
    """A refusal that has an HTTP status and headers of its own."""

    def __init__(self, text: str, status: int, headers: dict[str, str]) -> None:
        super().__init__(text)
        self.http_status, self.headers = status, headers


def admit(authorization: str) -> Actor:
    """The holder of the header's token. The call counts towards a run's rate."""
    scheme, _, token = authorization.partition(" ")
    try:
        if scheme.lower() != "bearer":
            raise ForbiddenError("Send `Authorization: Bearer TOKEN`. `cockpit user token` makes a founder's token.")
        actor = bearer_of(token)
    except ForbiddenError as refusal:
        raise TurnedAwayError(str(refusal), 401, {"WWW-Authenticate": "Bearer"}) from None
    if wait := rate.seconds_to_wait(actor):
        raise TurnedAwayError(rate.REFUSAL, 429, {"Retry-After": str(wait)})
    return actor


def failure_of(error: Exception) -> Failure:
    """Raises the error again if it is a bug."""
    if isinstance(error, RefusalError):
        return Failure({"error": str(error)}, error.http_status, getattr(error, "headers", {}))
    if fault := StorageError.behind(error):
        return Failure({"error": str(fault)}, 503, {})
    raise error
