"""The OpenAPI document, made from the commands' declarations."""

from functools import cache
from typing import Any

from cockpit import __version__
from kanban.flow.command import Command
from kanban.flow.registry import commands

Json = dict[str, Any]

MAX_KEY = 200
MAX_WORDS = 1000

_TEXT, _INTEGER = {"type": "string"}, {"type": "integer"}
_ERRORS = {
    "400": "An argument is missing, unknown, malformed or over its limit.",
    "401": "The token is missing, revoked, or that of a run which has ended.",
    "403": "This token may not do that.",
    "404": "There is no such card, board or profile.",
    "405": "The path takes another method.",
    "409": "The board's state refuses it, or the idempotency key was used with other arguments.",
    "413": "The body is over the limit of any request.",
    "429": "A run is calling too often. Wait for the seconds in Retry-After.",
    "503": "The database cannot be written now. Send it again later.",
}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "For a day, the same request with the same key gets its first reply and repeats nothing.",
    "schema": _TEXT | {"maxLength": MAX_KEY},
}


@cache
def document() -> Json:
    reply = _object(text=_TEXT, data={}, notices=_list(_TEXT))
    page = _object(items=_list({"type": "object"}), cursor={"type": ["string", "integer", "null"]})
    page = _object(**page["properties"], more={"type": "boolean"})
    paths = {f"/api/flow/{verb}": _verb(command, reply) for verb, command in sorted(commands().items())}
    paths |= {f"/api/{verb}": _listing(command, page) for verb, command in commands("pages").items()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Hermes Cockpit", "version": __version__},
        "security": [{"token": []}],
        "paths": paths | _other_paths(),
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {status: _error(status) for status in _ERRORS},
        },
    }


def _verb(command: type[Command], reply: Json) -> Json:
    schema = {key: value for key, value in command.model_json_schema().items() if key != "description"}
    operation = _operation(command.verb, command.describe(), reply) | _taking(schema, keyed=command.writes)
    return {"post": operation | {"tags": ["founders and runs" if command.open_to_runs else "founders"]}}


def _listing(command: type[Command], page: Json) -> Json:
    parameters = [
        {"name": name, "in": "query", "description": field["description"], "schema": field.get("anyOf", [field])[0]}
        for name, field in command.model_json_schema()["properties"].items()
        if name != "by"
    ]
    return {"get": _operation(f"page-{command.verb}", command.describe(), page) | {"parameters": parameters}}


def _other_paths() -> Json:
    anything = {"type": "object"}
    line = _object(argv=_list(_TEXT) | {"maxItems": MAX_WORDS}, cwd=_TEXT, board=_TEXT) | {"required": ["argv"]}
    printed = _object(exit=_INTEGER, out=_TEXT, err=_TEXT) | {"required": ["exit"]}
    tools = _list(_object(name=_TEXT, description=_TEXT, parameters=anything))
    call = _operation("call-tool", "Call a tool. Its refusal is an `error` in a reply of status 200.", anything)
    name = {"name": "name", "in": "path", "required": True, "schema": _TEXT | {"pattern": "^[a-z_]+$"}}
    return {
        "/api/cli": {"post": _operation("command-line", "Run `cockpit flow` or `kanban`.", printed) | _taking(line)},
        "/api/tools": {"get": _operation("list-tools", "The tools that this token has.", tools)},
        "/api/tools/{name}": {"post": call | _taking(anything) | {"parameters": [name, _KEY]}},
        "/api/openapi.json": {"get": _operation("openapi", "This document.", anything)},
    }


def _operation(name: str, description: str, reply: Json) -> Json:
    errors = {status: {"$ref": f"#/components/responses/{status}"} for status in _ERRORS}
    done = {"description": "Done.", "content": _json(reply)}
    return {"operationId": name, "description": description, "responses": {"200": done, **errors}}


def _taking(schema: Json, *, keyed: bool = True) -> Json:
    return {"requestBody": {"required": True, "content": _json(schema)}, "parameters": [_KEY] if keyed else []}


def _error(status: str) -> Json:
    headers = {"headers": {"Retry-After": {"schema": _INTEGER}}} if status == "429" else {}
    return {"description": _ERRORS[status], "content": _json(_object(error=_TEXT)), **headers}


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _list(item: Json) -> Json:
    return {"type": "array", "items": item}
