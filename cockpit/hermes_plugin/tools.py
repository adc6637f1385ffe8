"""Putting the board's tools in place of Hermes's own."""

import inspect
import json
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from . import board

Request = Callable[[str, dict[str, Any]], Any]

# Any of these that was left in place would work on Hermes's own database.
_BUILT_IN = (
    *("show", "complete", "block", "heartbeat", "comment", "create", "link"),
    *("attach", "attach_url", "attachments", "list", "unblock"),
)
_NOT_OFFERED = {"description": "Not available on this board.", "parameters": {"type": "object", "properties": {}}}
_PROSE = ("summary", "result", "metadata", "reason", "body", "question", "note")


def replace_tools(ctx: Any, offered: list[dict[str, Any]], request: Request, *, hide_others: bool = False) -> set[str]:
    # Hermes loads its own tools after plugins, over theirs, unless they are loaded already.
    import_module("tools.kanban_tools")
    ours = {schema["name"]: schema for schema in offered}
    schemas = {f"kanban_{verb}": {"name": f"kanban_{verb}", **_NOT_OFFERED} for verb in _BUILT_IN} | ours
    override = {"override": True} if "override" in inspect.signature(ctx.register_tool).parameters else {}
    for name, schema in schemas.items():
        shown = {"check_fn": lambda: False} if hide_others and name not in ours else {}
        handler = _forwarder(name, request)
        ctx.register_tool(name=name, toolset="kanban", schema=schema, handler=handler, **override, **shown)
    return set(schemas)


def _forwarder(name: str, request: Request) -> Callable[..., str]:
    def forward(arguments: dict[str, Any], **_: Any) -> str:
        given = {key: redacted(value) if key in _PROSE else value for key, value in (arguments or {}).items()}
        try:
            reply = request(f"tools/{name}", given)
        except board.BoardError as error:
            reply = {"error": str(error)}
        if reply.get("run_id") and reply.get("result"):
            # Hermes knows only two ways to give a result, and would press the model for one of them.
            os.environ["HERMES_KANBAN_STOP_NUDGE"] = "0"
        return json.dumps(reply, ensure_ascii=False)

    return forward


def redacted(value: Any) -> Any:
    """Hermes's own tools keep keys off its board in this way, and know its providers' keys best."""
    if isinstance(value, dict):
        return {name: redacted(item) for name, item in value.items()}
    if isinstance(value, list):
        return [*map(redacted, value)]
    redact = getattr(sys.modules.get("agent.redact"), "redact_sensitive_text", None)
    return redact(value, force=True) if redact and isinstance(value, str) else value
