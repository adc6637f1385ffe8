"""The capability `debugger`: a command-line debugger that stays open from one tool call to the next."""

import asyncio
import contextlib
import os
import re
import shlex
import signal
import time

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

_PROMPT = re.compile(rb"(\((Pdb|gdb|lldb|rdbg|dlv)\)|debug>) $")
_MAX_OUTPUT = 20_000
_MAX_WAIT_SECONDS = 300
# Node prompts first, and then says where it stopped.
_QUIET_SECONDS = 0.3

server = MCPServer("debugger", log_level="WARNING")


class Session:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process

    async def answer(self, patience: float) -> str:
        """What it prints until it next waits for a command."""
        assert self.process.stdout
        output, deadline = b"", time.monotonic() + min(patience, _MAX_WAIT_SECONDS)
        ending = "\n[It has not prompted. Send an empty command to wait longer, or interrupt it.]"
        while (left := deadline - time.monotonic()) > 0:
            prompted = _PROMPT.search(output[-20:])
            try:
                chunk = await asyncio.wait_for(self.process.stdout.read(65536), _QUIET_SECONDS if prompted else left)
            except TimeoutError:
                ending = "" if prompted else ending
                break
            if not chunk:
                ending = f"\n[The debugger exited with status {await self.process.wait()}.]"
                break
            output = (output + chunk)[-_MAX_OUTPUT:]
        return output.decode(errors="replace").replace("\b", "") + ending

    def signal(self, number: int) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)


_sessions: list[Session] = []


@server.tool(structured_output=False)
async def start(command_line: str, wait_seconds: float = 30) -> str:
    """Start a debugger in your workspace, in place of any other, and wait for its prompt. There is no shell.

    Such as `python3 -m pdb app.py`, `python3 -m pytest --pdb -x`, `node inspect --port=0 app.js` or `gdb -q ./app`.
    """
    await stop()
    try:
        process = await asyncio.create_subprocess_exec(
            *(shlex.split(command_line) or [""]),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "NO_COLOR": "1"},
            process_group=0,
        )
    except (OSError, ValueError) as error:
        raise ToolError(f"That cannot be started: {error}.") from None
    _sessions.append(Session(process))
    return await _sessions[0].answer(wait_seconds)


@server.tool(structured_output=False)
async def send(command: str = "", wait_seconds: float = 30) -> str:
    """Give the debugger one of its own commands, such as `break 12`, `continue` or `p total`. An empty one waits."""
    session = _current()
    if command and session.process.stdin:
        session.process.stdin.write(f"{command.rstrip()}\n".encode())
    return await session.answer(wait_seconds)


@server.tool(structured_output=False)
async def interrupt() -> str:
    """Pause the running program, as Ctrl-C would."""
    session = _current()
    session.signal(signal.SIGINT)
    return await session.answer(10)


@server.tool(structured_output=False)
async def stop() -> str:
    """End the debugger and its program."""
    while _sessions:
        _sessions.pop().signal(signal.SIGKILL)
    return "No debugger is running."


def _current() -> Session:
    if not _sessions:
        raise ToolError("No debugger is running. Call start first.")
    return _sessions[0]


if __name__ == "__main__":
    server.run()
