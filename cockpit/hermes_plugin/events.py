"""What a run tells the cockpit's Hermes engine: one JSON object a line, on the process's first standard output."""

import json
import os
import threading
from typing import Any

_CHANNEL = "COCKPIT_HERMES_EVENTS"
_MAX_TEXT = 16_000
_one_at_a_time = threading.Lock()


def reserve_standard_output() -> None:
    """Whatever else is printed goes to standard error, so that no words of a model can pass for an event."""
    channel = os.dup(1)
    os.set_inheritable(channel, True)
    os.dup2(2, 1)
    os.environ[_CHANNEL] = f"{os.getpid()}:{channel}"


def channel() -> int | None:
    """None in a Hermes that the run's agent started itself."""
    owner, _, descriptor = os.environ.get(_CHANNEL, "").partition(":")
    return int(descriptor) if owner == str(os.getpid()) else None


def emit(event: str, **facts: Any) -> None:
    if (descriptor := channel()) is not None:
        line = json.dumps({"event": event, **facts}, default=str) + "\n"
        with _one_at_a_time, os.fdopen(descriptor, "wb", closefd=False) as stream:
            stream.write(line.encode())


def clipped(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}… ({len(text) - _MAX_TEXT:,} more characters)"
