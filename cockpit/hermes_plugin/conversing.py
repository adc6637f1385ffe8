"""In a turn of a conversation, where a founder reads the reply as it is written.

Hermes has no hook for any of this. Each step is left out in a version that lacks what it names.
"""

import string
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from .events import emit

_OF_A_KEY = string.ascii_letters + string.digits + string.punctuation
_held = ""


def register(ctx: Any) -> None:
    with suppress(ImportError):
        # A worker's protocol would tell the model to complete a card.
        vars(import_module("agent.prompt_builder"))["KANBAN_GUIDANCE"] = ""
    with suppress(ImportError):
        # Hermes would cut the middle out of a long conversation. The cockpit has already bounded it.
        vars(import_module("tools.hook_output_spill"))["spill_if_oversized"] = lambda text, **_: text
    ctx.register_hook("pre_llm_call", _listen)
    ctx.register_hook("pre_api_request", _forget)


def _listen(**_: Any) -> None:
    """A quiet Hermes streams from its provider too, but has nobody to hand the pieces to."""
    agent_class: Any = getattr(sys.modules.get("run_agent"), "AIAgent", None)
    if (hand_over := getattr(agent_class, "_fire_stream_delta", None)) is None:
        return

    def hand_over_here(agent: Any, text: str) -> None:
        agent._stream_callback = _tell
        hand_over(agent, text)

    agent_class._fire_stream_delta = hand_over_here


def _tell(piece: str) -> None:
    """In whole words, as the log is masked a line at a time. The last one comes with the whole reply."""
    global _held
    text = _held + piece
    ready = text.rstrip(_OF_A_KEY)
    _held = text[len(ready) :]
    if ready:
        emit("piece", text=ready)


def _forget(**_: Any) -> None:
    global _held
    _held = ""
