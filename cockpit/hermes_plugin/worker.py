"""Inside a run: the board's tools in place of Hermes's own, and hooks that report what happens."""

import os
import sys
from pathlib import Path
from typing import Any

from . import board, conversing, servers
from .events import channel, clipped, emit
from .tools import redacted, replace_tools

_READERS = ("read_file", "search_files", "skills_list", "skill_view", "todo", "web_search", "web_extract")
_replaced: set[str] = set()


def register(ctx: Any) -> None:
    ctx.register_hook("pre_tool_call", _before_tool)
    try:
        _replaced.update(replace_tools(ctx, board.request("tools"), board.request))
        servers.add_tools(ctx)
    except Exception as error:
        # Hermes would log this and go on with its own tools.
        emit("fault", board=isinstance(error, board.BoardError), text=str(error), profile=_profile())
        print(f"The hermes-cockpit plugin cannot start: {error}", file=sys.stderr, flush=True)
        os._exit(os.EX_CONFIG)
    if (descriptor := channel()) is None:
        return
    os.set_inheritable(descriptor, False)
    ctx.register_hook("pre_llm_call", _give_context)
    ctx.register_hook("pre_api_request", _before_model)
    ctx.register_hook("post_api_request", _after_model)
    ctx.register_hook("api_request_error", _model_failed)
    ctx.register_hook("post_tool_call", _after_tool)
    ctx.register_hook("post_approval_response", _after_approval)
    if os.environ.get("COCKPIT_HERMES_CONVERSING"):
        conversing.register(ctx)
    emit("greeting", tools=sorted(_replaced))


def _give_context(parent_session_id: str = "", platform: str = "", **_: Any) -> dict[str, str] | None:
    if parent_session_id or platform == "subagent":
        return None
    return {"context": Path(os.environ["COCKPIT_HERMES_CONTEXT"]).read_text(encoding="utf-8")}


def _before_model(session_id: str = "", **_: Any) -> None:
    emit("request", session=session_id)


def _after_model(model: str = "", usage: Any = None, assistant_message: Any = None, **facts: Any) -> None:
    text = clipped(getattr(assistant_message, "content", None) or "")
    emit("reply", model=facts.get("response_model") or model, usage=usage, text=text)


def _model_failed(reason: str = "", status_code: int | None = None, error: Any = None, **_: Any) -> None:
    text = clipped(redacted((error or {}).get("message") or ""))
    emit("error", reason=reason, status=status_code, text=text, profile=_profile())


def _before_tool(tool_name: str = "", args: Any = None, **_: Any) -> dict[str, str] | None:
    emit("tool", name=tool_name, arguments={name: clipped(value) for name, value in (args or {}).items()})
    if os.environ.get("COCKPIT_HERMES_READ_ONLY") and tool_name not in (*_READERS, *_replaced):
        return {"action": "block", "message": "This run can only read, with read_file and search_files, and propose."}
    if tool_name == "clarify":
        return {"action": "block", "message": "Nobody is watching this session. Ask with kanban_ask."}
    if tool_name.startswith("kanban_") and tool_name not in _replaced:
        return {"action": "block", "message": f"This board has no {tool_name}. Use: {', '.join(sorted(_replaced))}."}
    return None


def _after_tool(tool_name: str = "", args: Any = None, result: Any = "", status: str = "", **_: Any) -> None:
    emit("result", name=tool_name, failed=status != "ok", text=clipped(result), path=(args or {}).get("path"))


def _after_approval(command: str = "", pattern_key: str = "", choice: str = "", **_: Any) -> None:
    if choice in ("deny", "timeout", "smart_deny"):
        emit("denied", command=clipped(command), rule=pattern_key, profile=_profile())


def _profile() -> str:
    home = Path(os.environ.get("HERMES_HOME", ""))
    return home.name if home.parent.name == "profiles" else "default"
