"""MemPalace's MCP server, as a child process. It is never imported: it lives in an environment of its own."""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from typing import Any

from kanban.dispatch.environment import base_environment

COMMAND_VARIABLE = "COCKPIT_MEMPALACE"
# The first use downloads a model.
PATIENCE_SECONDS = 600.0
_ITS_SETTINGS = re.compile(r"MEMPAL\w*|XDG_\w+|HF_\w+|(?i:\w+_proxy)")
_GREETING = {
    "protocolVersion": "2024-11-05",
    "capabilities": {},
    "clientInfo": {"name": "hermes-cockpit", "version": "1"},
}
_INSTALL = "Install it in an environment of its own, with `pip install mempalace 'tokenizers<1'`"


class PalaceError(Exception):
    """The message names the cause and the way forward."""


def command() -> list[str]:
    try:
        words = shlex.split(os.environ.get(COMMAND_VARIABLE, "")) or ["mempalace-mcp"]
    except ValueError as error:
        raise PalaceError(f"{COMMAND_VARIABLE} is not valid shell quoting ({error}). Correct it.") from None
    if not shutil.which(words[0]):
        raise PalaceError(
            f"MemPalace was not found. {_INSTALL}, and put its mempalace-mcp on the server's PATH or name it in "
            f"{COMMAND_VARIABLE}."
        )
    return words


def call(tool: str, calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """What the tool answered to each set of arguments, in one session."""
    messages: list[dict[str, Any]] = [
        {"id": 0, "method": "initialize", "params": _GREETING},
        {"method": "notifications/initialized"},
    ]
    for number, arguments in enumerate(calls, 1):
        messages.append({"id": number, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
    printed, complaint = _converse("".join(json.dumps({"jsonrpc": "2.0"} | each) + "\n" for each in messages))
    replies = {}
    for line in printed.split("\n"):
        with contextlib.suppress(ValueError, TypeError, KeyError):
            reply = json.loads(line)
            replies[reply["id"]] = reply
    return [_answer(replies.get(number), complaint) for number in range(1, len(calls) + 1)]


def _converse(said: str) -> tuple[str, str]:
    own = {name: value for name, value in os.environ.items() if _ITS_SETTINGS.fullmatch(name)}
    with subprocess.Popen(
        command(),
        env=base_environment() | own | {"ORT_DISABLE_TELEMETRY": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as server:
        try:
            return server.communicate(said, timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(server.pid, signal.SIGKILL)
            raise PalaceError(
                f"MemPalace gave no answer in {PATIENCE_SECONDS:g} seconds. Check that `mempalace search` works."
            ) from None


def _answer(reply: dict[str, Any] | None, complaint: str) -> dict[str, Any]:
    if reply is None:
        last_words = complaint.strip().rpartition("\n")[2][:300]
        raise PalaceError(f"MemPalace ended without an answer. Check that `mempalace-mcp` starts. {last_words}".strip())
    try:
        if error := reply.get("error"):
            if error.get("code") == -32001:
                raise PalaceError(
                    "The palace is locked by another program that has written to it, such as an editor. Close that, "
                    "or run `mempalace serve`, which lets several write."
                )
            raise _refusal(error["message"])
        answer = dict(json.loads(reply["result"]["content"][0]["text"]))
    except (ValueError, TypeError, LookupError, AttributeError):
        raise PalaceError("MemPalace's answer was not understood. Version 3.11 is known to work.") from None
    # A failure comes as an ordinary result.
    if answer.get("success") is False or answer.get("error"):
        raise _refusal(answer.get("error"))
    return answer


def _refusal(cause: object) -> PalaceError:
    advice = f" {_INSTALL}." if "enable_truncation" in str(cause) else ""
    return PalaceError(f"MemPalace refused: {str(cause)[:500].rstrip('.')}.{advice}")
