"""After a change every open page asks for itself at once. Those at one address share the work of drawing it."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from cockpit.live.follower import EVERYTHING, view_of

# Ages and cooldowns move on with no event.
FRESH_SECONDS = 1.0


@dataclass
class _Drawing:
    lock: threading.Lock = field(default_factory=threading.Lock)
    of: object = None
    at: float = 0.0
    checked_at: float = 0.0
    content: bytes = b""


@lru_cache(maxsize=32)
def _drawing(address: str, zone: str) -> _Drawing:
    return _Drawing()


def shared(request: HttpRequest, draw: Callable[[], HttpResponse]) -> HttpResponse:
    """`draw` may depend on the address and the time zone, and on nothing else about who asks.

    In a refresh, `base.html` leaves out the founder's name and form token.
    """
    if "X-Refresh" not in request.headers:
        return draw()
    asked_at = time.monotonic()
    drawing = _drawing(request.get_full_path(), timezone.get_current_timezone_name())
    with drawing.lock:
        # A check that began while this request queued has seen every change that came before the request.
        if drawing.checked_at <= asked_at:
            # Read first, so that what is drawn is never older than the state that it is kept under.
            now, state = time.monotonic(), view_of(EVERYTHING)
            if drawing.of != state or now - drawing.at > FRESH_SECONDS:
                drawing.content, drawing.of, drawing.at = draw().content, state, now
            drawing.checked_at = now
        return HttpResponse(drawing.content)
