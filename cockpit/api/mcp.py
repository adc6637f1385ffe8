"""`/mcp`: the commands as tools, for the bearer of a run's token or a founder's."""

import json
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from cockpit import __version__
from cockpit.api.callers import admit, failure_of
from cockpit.live.follower import in_thread
from kanban.actor import Actor
from kanban.flow.tools import Arguments, call_tool, offered_to

Context = ServerRequestContext[Any, Any]


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    try:
        actor = await in_thread(admit, Headers(scope=scope).get("Authorization", ""))
    except Exception as error:
        await JSONResponse(*await in_thread(failure_of, error))(scope, receive, send)
        return
    # Daphne sends no lifespan events, and no state is kept between requests, so each has a manager of its own.
    manager = StreamableHTTPSessionManager(_SERVER, stateless=True, json_response=True)
    async with manager.run():
        await manager.handle_request({**scope, "actor": actor}, receive, send)


async def _list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    return types.ListToolsResult(tools=await in_thread(_offered, _actor_of(context)))


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    reply = await in_thread(_answer, params.name, params.arguments or {}, _actor_of(context))
    text = types.TextContent(type="text", text=json.dumps(reply, ensure_ascii=False))
    return types.CallToolResult(content=[text], is_error="ok" not in reply)


def _offered(actor: Actor) -> list[types.Tool]:
    return [
        types.Tool(
            name=tool.name,
            description=tool.description,
            input_schema=tool.schema,
            annotations=types.ToolAnnotations(read_only_hint=tool.only_reads),
        )
        for tool in offered_to(actor)
    ]


def _answer(name: str, arguments: Arguments, actor: Actor) -> Arguments:
    try:
        return call_tool(name, arguments, actor)
    except Exception as error:
        return failure_of(error).body


def _actor_of(context: Context) -> Actor:
    assert context.request is not None  # The only transport is HTTP.
    actor: Actor = context.request.scope["actor"]
    return actor


_SERVER = Server("hermes-cockpit", version=__version__, on_list_tools=_list_tools, on_call_tool=_call_tool)
