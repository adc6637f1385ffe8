"""After a change every open page asks for itself at once. Those at one address share the work of drawing it."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from django.http import HttpRequest
from django.utils import timezone

from cockpit.live.follower import EVERYTHING, view_of

# Ages and cooldowns move on with no event.
FRESH_SECONDS = 1.0


@dataclass
class _Drawing:
    lock: threading.Lock = field(default_factory=threading.Lock)
    of: object = None
    at: float = 0.0
    parts: dict[str, Any] = field(default_factory=dict)


@lru_cache(maxsize=32)
def _drawing(address: str, zone: str) -> _Drawing:
    return _Drawing()


def shared(request: HttpRequest, draw: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """`draw` may depend on the address and the time zone, and on nothing else about who asks."""
    if "X-Refresh" not in request.headers:
        return draw()
    drawing = _drawing(request.get_full_path(), timezone.get_current_timezone_name())
    with drawing.lock:
        # Read first, so that what is drawn is never older than the state that it is kept under.
        state, now = view_of(EVERYTHING), time.monotonic()
        if drawing.of != state or now - drawing.at > FRESH_SECONDS:
            drawing.parts, drawing.of, drawing.at = draw(), state, now
        return drawing.parts
