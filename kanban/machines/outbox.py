"""What an agent told the board while the board could not store it, delivered once it can.

The command line and the Hermes plugin keep each call in a file until it is answered. A call over MCP leaves no file,
so a result that was given that way is read from the engine's own log. All of it is sent as the run, with the run's
token, so it can do nothing that the agent could not.
"""

import contextlib
import http.client
import json
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings

from kanban.dispatch.agent import Agent
from kanban.dispatch.environment import outbox_of, run_token
from kanban.dispatch.kept import LogFollower
from kanban.lifecycle.events import update
from kanban.models import Run
from kanban.transaction import release_connection, write

_MAX_CALLS = 200
_MAX_BYTES = 80 * 1024 * 1024
_TRY_AGAIN = (429, 502, 503, 504)
_RESULT_TOOLS = ("kanban_complete", "kanban_block", "kanban_request_review", "kanban_ask")


@dataclass(frozen=True)
class Call:
    path: str
    key: str  # Its Idempotency-Key, so that a call which did arrive is not done twice.
    body: str


def deliver(agent: Agent, url: str, cancelled: Callable[[], bool]) -> None:
    """For an agent whose processes have ended. It waits for as long as the board is away, unless `cancelled`."""
    if not settings.COCKPIT_CLUSTER:
        return
    run = agent.run
    for file in sorted(outbox_of(run.id).glob("*.json"))[:_MAX_CALLS]:
        if call := _read(file):
            _insist(run, url, call, cancelled)
    agent.read_output()
    # An agent that failed, or was denied the tool, may not have meant its last call to stand.
    if agent.kept.exit_code == 0 and not agent.report.denied and Run.objects.filter(id=run.id, result="").exists():
        for call in list(_results_in_log(agent))[-1:]:
            _insist(run, url, call, cancelled)


def _read(file: Path) -> Call | None:
    """The agent could write anything there, and may have been ended halfway through a file."""
    with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
        with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:  # noqa: PTH123
            if not stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
                return None
            call = Call(**json.loads(stream.read(_MAX_BYTES)))
        sound = re.fullmatch(r"cli|tools/\w+", call.path, re.ASCII) and re.fullmatch("[0-9a-f]{32}", call.key)
        return call if sound and isinstance(call.body, str) else None
    return None


def _results_in_log(agent: Agent) -> Iterator[Call]:
    with contextlib.closing(LogFollower(agent.kept.folder)) as log:
        lines = [line for line in log.new_lines(final=True) if "kanban_" in line]
    for line in lines:
        for entry in agent.engine.entries(line):
            if entry.kind == "tool" and (tool := entry.text.partition(" ")[0]) in _RESULT_TOOLS:
                yield Call(f"tools/{tool}", f"{agent.run.mark:032x}", entry.detail or "{}")


def _insist(run: Run, url: str, call: Call, cancelled: Callable[[], bool]) -> None:
    step = f"Its last calls are kept, until the web process at {url} takes them."
    while not cancelled():
        release_connection()
        if _is_answered(url, run_token(run.mark), call):
            return
        if run.step != step:
            with write():
                update(run, step=step[:300])
        time.sleep(1)


def _is_answered(address: str, token: str, call: Call) -> bool:
    """A refusal is an answer too."""
    url = urlsplit(address)
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "Idempotency-Key": call.key}
    with (
        contextlib.suppress(OSError, http.client.HTTPException),
        contextlib.closing(kind(url.netloc, timeout=60)) as web,
    ):
        web.request("POST", f"{url.path.rstrip('/')}/api/{call.path}", call.body.encode(errors="replace"), headers)
        return web.getresponse().status not in _TRY_AGAIN
    return False
