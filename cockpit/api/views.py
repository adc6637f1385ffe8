import json
from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt

from cockpit.api import openapi
from cockpit.api.callers import TurnedAwayError, admit, failure_of
from cockpit.cli.router import route
from cockpit.cli.terminal import Terminal
from kanban.actor import Actor
from kanban.errors import ForbiddenError, UsageError
from kanban.flow.execute import bound_key, execute
from kanban.flow.registry import command_named
from kanban.flow.tools import call_tool, offered_to

# Users and profiles are managed only from the machine itself, or in the admin site.
_REMOTE_COMMANDS = ("flow", "kanban", "completion", "-h", "--help")
_MAX_FILE_REQUEST = 36 * 1024 * 1024  # 25 MiB in base64, with room for the other arguments.


def endpoint(method: str) -> Callable[[Callable[..., Any]], Callable[..., JsonResponse]]:
    """The view gets the token's actor, returns JSON, and may raise a refusal. Cookies count for nothing here."""

    def decorate(view: Callable[..., Any]) -> Callable[..., JsonResponse]:
        @csrf_exempt
        @wraps(view)
        def guarded(request: HttpRequest, **captured: str) -> JsonResponse:
            try:
                actor = admit(request.headers.get("Authorization", ""))
                if request.method != method:
                    raise TurnedAwayError(f"Use {method}.", 405, {"Allow": method})
                return JsonResponse(view(request, actor, **captured), safe=False)
            except Exception as error:
                body, status, headers = failure_of(error)
                return JsonResponse(body, status=status, headers=headers)

        return guarded

    return decorate


@endpoint("POST")
def run_verb(request: HttpRequest, actor: Actor, verb: str) -> dict[str, Any]:
    body = _body(request, may_hold_a_file=verb == "attach")
    reply = execute(command_named(verb).from_values(body), actor, request_key=_request_key(request, body))
    return {"text": reply.text, "data": reply.data, "notices": reply.notices}


@endpoint("POST")
def run_command_line(request: HttpRequest, actor: Actor) -> dict[str, Any]:
    body, printed = _body(request), defaultdict[str, str](str)
    argv = body.get("argv")
    if not isinstance(argv, list) or not all(isinstance(word, str) for word in argv):
        raise UsageError("argv must be a list of strings.")
    if len(argv) > openapi.MAX_WORDS:
        raise UsageError(f"The command has {len(argv):,} words, and the limit is {openapi.MAX_WORDS:,}. Split it.")
    if argv and argv[0] not in _REMOTE_COMMANDS:
        raise ForbiddenError(f"A token allows `cockpit flow` and `cockpit kanban`, and not `cockpit {argv[0][:70]}`.")

    def keep(frame: dict[str, str]) -> None:
        for stream, text in frame.items():
            printed[stream] += text

    terminal = Terminal(
        actor, keep, str, Path(str(body.get("cwd", "/"))), str(body.get("board", "")), _request_key(request, body)
    )
    return {"exit": route(argv, terminal), **printed}


@endpoint("GET")
def list_tools(request: HttpRequest, actor: Actor) -> list[dict[str, Any]]:
    return [tool.definition for tool in offered_to(actor)]


@endpoint("POST")
def run_tool(request: HttpRequest, actor: Actor, name: str) -> dict[str, Any]:
    body = _body(request, may_hold_a_file=name == "kanban_attach")
    return call_tool(name, body, actor, _request_key(request, body))


@endpoint("GET")
def list_page(request: HttpRequest, actor: Actor, verb: str) -> Any:
    try:
        values = request.GET.dict()
    except TooManyFieldsSent:
        raise UsageError("The query has more parameters than any list takes. Leave some out.") from None
    return execute(command_named(verb, "pages").from_values(values), actor).data


@endpoint("GET")
def describe(request: HttpRequest, actor: Actor) -> dict[str, Any]:
    return openapi.document()


def _body(request: HttpRequest, *, may_hold_a_file: bool = False) -> dict[str, Any]:
    try:
        body = json.loads(_large_body(request) if may_hold_a_file else request.body or b"{}")
    except RequestDataTooBig:
        raise UsageError("The request is larger than any command allows. Shorten its text.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The request's body is not JSON: {error}.") from None
    if not isinstance(body, dict):
        raise UsageError("The request's body must be a JSON object of the command's arguments.")
    return body


def _large_body(request: HttpRequest) -> bytes:
    """Django's own limit stays low, as it guards the sign-in page too."""
    body = request.read(_MAX_FILE_REQUEST + 1)
    if len(body) > _MAX_FILE_REQUEST:
        raise UsageError("The file is over the limit of 25 MiB. Compress or split it, or link to it.")
    return body


def _request_key(request: HttpRequest, body: dict[str, Any]) -> str:
    key = request.headers.get("Idempotency-Key", "")
    if len(key) > openapi.MAX_KEY:
        raise UsageError(f"The Idempotency-Key is over the limit of {openapi.MAX_KEY} characters. Shorten it.")
    try:
        return bound_key(key, [request.path, body])
    except RecursionError:
        raise UsageError("The request's body is nested too deeply. Flatten it.") from None
