"""`/mcp`: the commands as tools, for the bearer of a run's token or a founder's."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from channels.db import database_sync_to_async
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from cockpit import __version__
from cockpit.api import rate
from cockpit.cli.router import StorageError
from kanban.actor import Actor, bearer_of
from kanban.dispatch import health
from kanban.errors import ForbiddenError
from kanban.flow.tools import Arguments, call_tool, offered_to

T = TypeVar("T")
Context = ServerRequestContext[Any, Any]


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    scheme, _, token = Headers(scope=scope).get("Authorization", "").partition(" ")
    try:
        if scheme.lower() != "bearer":
            raise ForbiddenError("Send `Authorization: Bearer TOKEN`. `cockpit user token` makes a founder's token.")
        actor = await _in_thread(bearer_of, token)
    except ForbiddenError as refusal:
        await JSONResponse({"error": str(refusal)}, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        return
    except Exception as error:
        if not health.note_storage_fault(error):
            raise
        await JSONResponse({"error": await _in_thread(health.trouble)}, 503)(scope, receive, send)
        return
    if wait := rate.seconds_to_wait(actor):
        await JSONResponse({"error": rate.REFUSAL}, 429, {"Retry-After": str(wait)})(scope, receive, send)
        return
    # Daphne sends no lifespan events, and no state is kept between requests, so each has a manager of its own.
    manager = StreamableHTTPSessionManager(_SERVER, stateless=True, json_response=True)
    async with manager.run():
        await manager.handle_request({**scope, "actor": actor}, receive, send)


async def _list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    return types.ListToolsResult(tools=await _in_thread(_offered, _actor_of(context)))


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    reply = await _in_thread(_answer, params.name, params.arguments or {}, _actor_of(context))
    text = types.TextContent(type="text", text=json.dumps(reply, ensure_ascii=False))
    return types.CallToolResult(content=[text], is_error="ok" not in reply)


def _offered(actor: Actor) -> list[types.Tool]:
    return [
        types.Tool(
            name=tool.name,
            description=tool.description,
            input_schema=tool.schema,
            annotations=types.ToolAnnotations(read_only_hint=not tool.command.writes),
        )
        for tool in offered_to(actor)
    ]


def _answer(name: str, arguments: Arguments, actor: Actor) -> Arguments:
    try:
        return call_tool(name, arguments, actor)
    except Exception as error:
        if health.note_storage_fault(error):
            return {"error": str(StorageError())}
        raise


def _actor_of(context: Context) -> Actor:
    assert context.request is not None  # The only transport is HTTP.
    actor: Actor = context.request.scope["actor"]
    return actor


async def _in_thread(function: Callable[..., T], *arguments: object) -> T:
    """Not on the thread that all consumers share, which a wait for the write lock would hold up."""
    result: T = await database_sync_to_async(function, thread_sensitive=False)(*arguments)
    return result


_SERVER = Server("hermes-cockpit", version=__version__, on_list_tools=_list_tools, on_call_tool=_call_tool)
