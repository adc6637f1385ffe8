"""How often a password may be tried. Each process counts for itself, in memory."""

import math
import time
from functools import cache
from ipaddress import ip_network
from typing import TYPE_CHECKING

from django.http import HttpRequest

if TYPE_CHECKING:
    from limits import RateLimitItem
    from limits.strategies import MovingWindowRateLimiter


def minutes_to_wait(request: HttpRequest, name: str) -> int:
    """Counts an attempt, before it is checked, so that many at once get no more. 0 if it may go ahead."""
    for limit, key in _limits(request, name):
        if not limiter().hit(limit, key):
            return max(1, math.ceil((limiter().get_window_stats(limit, key).reset_time - time.time()) / 60))
    return 0


def forgive(request: HttpRequest, name: str) -> None:
    """After the right password."""
    limiter().clear(*_limits(request, name)[1])


@cache
def limiter() -> "MovingWindowRateLimiter":
    from limits import storage, strategies  # Slow to import.

    return strategies.MovingWindowRateLimiter(storage.MemoryStorage())


def _limits(request: HttpRequest, name: str) -> list[tuple["RateLimitItem", str]]:
    """The name's own comes last, so that one address cannot use it up and lock its user out."""
    from limits import parse

    address, name = _network(request.META.get("REMOTE_ADDR", "")), name[:150].lower()
    return [
        (parse("60 per 15 minutes"), address),
        (parse("5 per 15 minutes"), f"{address} {name}"),
        (parse("100 per hour"), name),
    ]


def _network(address: str) -> str:
    # One IPv6 subscriber has a whole /64.
    return str(ip_network(f"{address}/64", strict=False)) if ":" in address and "." not in address else address
