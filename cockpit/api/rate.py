"""How fast one run may call. It can spend a minute's calls at once, and they come back evenly."""

import math
import threading
from time import monotonic

from kanban.actor import Actor

CALLS_A_MINUTE = 1200
REFUSAL = f"This run is over the limit of {CALLS_A_MINUTE:,} calls a minute. Wait a second, and call less often."

_lock = threading.Lock()
# By each run's mark: when it will have all of its calls back.
_rested_at: dict[int, float] = {}


def seconds_to_wait(actor: Actor) -> int:
    """Zero lets the call go on, and counts it."""
    if actor.run is None:
        return 0
    with _lock:
        now = monotonic()
        if actor.run.mark not in _rested_at:
            for mark in [mark for mark, moment in _rested_at.items() if moment < now]:
                del _rested_at[mark]
        rested_at = max(_rested_at.get(actor.run.mark, now), now) + 60 / CALLS_A_MINUTE
        if (early := round(rested_at - now - 60, 3)) > 0:
            return math.ceil(early)
        _rested_at[actor.run.mark] = rested_at
        return 0
