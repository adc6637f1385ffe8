"""A profile's MCP servers, as Hermes's tools. Hermes cannot be given a server for one run, so this is the client."""

import contextlib
import inspect
import json
import os
import queue
import re
import subprocess
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

_GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "cockpit", "version": "1"}}
_BROWSER_MODULES = ("tools.browser_tool", "tools.browser_cdp_tool", "tools.browser_dialog_tool")
_START_SECONDS, _CALL_SECONDS = 60, 600


class ServerError(Exception):
    pass


class Server:
    def __init__(self, name: str, argv: list[str]) -> None:
        self.name = name
        try:
            self._process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            raise ServerError(f"The MCP server {name} cannot start: {error.strerror}.") from None
        self._replies: queue.Queue[dict[str, Any] | None] = queue.Queue()
        self._turn = threading.Lock()
        self._number = 0
        threading.Thread(target=self._listen, daemon=True).start()

    def tools(self) -> list[dict[str, Any]]:
        self.ask("initialize", _GREETING, _START_SECONDS)
        self._send(method="notifications/initialized")
        pages = [self.ask("tools/list", {}, _START_SECONDS)]
        while cursor := pages[-1].get("nextCursor"):
            pages.append(self.ask("tools/list", {"cursor": cursor}, _START_SECONDS))
        return [tool for page in pages for tool in page["tools"]]

    def ask(self, method: str, params: dict[str, Any], patience: float) -> Any:
        with self._turn:
            self._number += 1
            self._send(id=self._number, method=method, params=params)
            try:
                # The reply to a call that was given up may still come.
                while (reply := self._replies.get(timeout=patience)) and reply.get("id") != self._number:
                    pass
            except queue.Empty:
                raise ServerError(f"The MCP server {self.name} did not answer in {patience} seconds.") from None
        if reply is None:
            self._replies.put(None)
            raise ServerError(f"The MCP server {self.name} has exited.")
        if "error" in reply:
            raise ServerError(f"The MCP server {self.name} says: {reply['error'].get('message')}")
        return reply["result"]

    def _send(self, **message: Any) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # The listener tells of its exit.
            self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self._process.stdin.flush()

    def _listen(self) -> None:
        for line in self._process.stdout or ():
            with contextlib.suppress(ValueError, AttributeError):
                message = json.loads(line)
                if message.get("method") == "ping":
                    self._send(id=message.get("id"), result={})
                elif "method" not in message and message:
                    self._replies.put(message)
        self._replies.put(None)


def add_tools(ctx: Any) -> None:
    if os.environ.get("COCKPIT_HERMES_HIDE_BROWSER"):
        _hide_own_browser(ctx)
    if not (file := os.environ.get("COCKPIT_MCP_CONFIG")):
        return
    configured = json.loads(Path(file).read_bytes())["mcpServers"]
    # All are started before any is waited for.
    for server in [Server(name, [each["command"], *each["args"]]) for name, each in configured.items()]:
        for tool in server.tools():
            name = re.sub("[^A-Za-z0-9_-]", "_", f"mcp__{server.name}__{tool['name']}")[:64]
            schema = {"name": name, "description": tool.get("description") or "", "parameters": tool["inputSchema"]}
            # A worker has this toolset, whichever others its profile has switched off.
            ctx.register_tool(name=name, toolset="kanban", schema=schema, handler=_caller(server, tool["name"]))


def _hide_own_browser(ctx: Any) -> None:
    """Every Hermes profile has it unasked, and it downloads a program when first used."""
    for module in _BROWSER_MODULES:
        # Hermes loads its own tools after plugins, over theirs, unless they are loaded already.
        with contextlib.suppress(ImportError):
            import_module(module)
    override = {"override": True} if "override" in inspect.signature(ctx.register_tool).parameters else {}
    refusal = json.dumps({"error": "This run has a browser only through its profile's capability `browser`."})
    registry = import_module("tools.registry").registry
    for name in registry.get_all_tool_names():
        if name.startswith("browser_"):
            schema = {"name": name, "description": "", "parameters": {"type": "object", "properties": {}}}
            hidden = {"handler": lambda *_, **__: refusal, "check_fn": lambda: False}
            toolset = registry.get_toolset_for_tool(name)
            ctx.register_tool(name=name, toolset=toolset, schema=schema, **hidden, **override)


def _caller(server: Server, tool: str) -> Callable[..., str]:
    def call(arguments: dict[str, Any], **_: Any) -> str:
        try:
            result = server.ask("tools/call", {"name": tool, "arguments": arguments or {}}, _CALL_SECONDS)
        except ServerError as error:
            return json.dumps({"error": str(error)})
        text = "\n".join(block.get("text") or f"[{block.get('type')}]" for block in result.get("content", []))
        return json.dumps({"error": text}, ensure_ascii=False) if result.get("isError") else text

    return call
