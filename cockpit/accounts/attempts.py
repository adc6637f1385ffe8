"""How often a password may be tried. Several web processes count together in Redis, and each alone without it."""

import math
import time
from collections.abc import Callable
from functools import cache
from ipaddress import ip_network
from typing import TYPE_CHECKING, TypeVar

from django.conf import settings
from django.http import HttpRequest

if TYPE_CHECKING:
    from limits import RateLimitItem
    from limits.strategies import MovingWindowRateLimiter

T = TypeVar("T")


def minutes_to_wait(request: HttpRequest, name: str) -> int:
    """Counts an attempt, before it is checked, so that many at once get no more. 0 if it may go ahead."""

    def count(counter: "MovingWindowRateLimiter") -> int:
        for limit, key in _limits(request, name):
            if not counter.hit(limit, key):
                return max(1, math.ceil((counter.get_window_stats(limit, key).reset_time - time.time()) / 60))
        return 0

    # In both, so that losing Redis starts no count afresh.
    return max(count(limiter()), _together(count) or 0)


def forgive(request: HttpRequest, name: str) -> None:
    """After the right password."""
    limit, key = _limits(request, name)[1]
    limiter().clear(limit, key)
    _together(lambda counter: counter.clear(limit, key))


@cache
def limiter() -> "MovingWindowRateLimiter":
    from limits import storage, strategies  # Slow to import.

    return strategies.MovingWindowRateLimiter(storage.MemoryStorage())


def _together(use: Callable[["MovingWindowRateLimiter"], T]) -> T | None:
    if not settings.COCKPIT_CLUSTER:
        return None
    from redis import RedisError

    try:
        return use(_shared_limiter())
    except RedisError:
        return None


@cache
def _shared_limiter() -> "MovingWindowRateLimiter":
    from limits import storage, strategies
    from redis import ConnectionPool

    pool = ConnectionPool.from_url(settings.REDIS_URL, socket_timeout=1, socket_connect_timeout=1)
    return strategies.MovingWindowRateLimiter(
        storage.RedisStorage("redis://", pool, f"cockpit-{settings.COCKPIT_MODE}")
    )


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
