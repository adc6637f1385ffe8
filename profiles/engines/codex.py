"""Codex, in its own sandbox: it writes only the workspace, and its shell has no network."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from profiles.engines.base import Assignment, Entry, Failure, Launch, Report, Usage
from profiles.engines.streams import Conversations, Json, StreamEngine, deny, fail, recover

_NOTE = """
## Your sandbox

Reach the board with the kanban tools, not from the shell. Do not commit: git's own files are read-only.
"""
_CONVERSATIONS = Conversations(".codex", "sessions/*/*/*/rollout-*{}.jsonl*", "CODEX_HOME")
_SERVER = {
    "default_tools_approval_mode": "approve",
    "required": True,
    "startup_timeout_sec": 60,
    "tool_timeout_sec": 600,
}
_TAIL_BYTES = 512 * 1024
_QUOTA = re.compile(r"hit your (usage limit|spend cap)|out of credits|^Quota exceeded|status:? 429\b")
_SIGN_IN = re.compile(r"status:? 401\b|^Missing environment variable|(sign|log) in again|refresh token", re.IGNORECASE)
_RESET = re.compile(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", re.IGNORECASE)
_LAST_WAIT_FOR_NETWORK = 3
# The sandbox has no event of its own. These are the system's errors for what it stops.
_SANDBOX_SIGNS = {
    "Read-only file system": "To let it write a folder, add `write:PATH` to the profile's allowed tools.",
    "Operation not permitted": "If it needs the network, add `network` to the profile's allowed tools.",
}


class CodexEngine(StreamEngine):
    program = "codex"
    title = "Codex"

    def launch(self, assignment: Assignment) -> Launch:
        settings = {
            "approval_policy": "never",
            "features.unbounded_connection_retries": False,
            "sandbox_workspace_write.exclude_slash_tmp": True,
            "sandbox_workspace_write.network_access": "network" in assignment.allowed_tools,
            "mcp_servers.board.url": assignment.board_url,
            "mcp_servers.board.bearer_token_env_var": "COCKPIT_RUN_TOKEN",
            "mcp_servers.board.default_tools_approval_mode": "approve",
            "mcp_servers.board.required": True,
            "mcp_servers.board.startup_timeout_sec": 60,
        }
        for name, server in assignment.mcp_servers.items():
            # A server gets only the variables that are named.
            own = server | _SERVER | {"env_vars": sorted(assignment.environment), "cwd": str(assignment.workspace)}
            settings |= {f"mcp_servers.{name}.{key}": value for key, value in own.items()}
        argv = [*(assignment.command or [self.program]), "exec", "--json", "--skip-git-repo-check"]
        sandbox = "read-only" if assignment.read_only else "workspace-write"
        argv += ["--sandbox", sandbox, "--cd", str(assignment.workspace)]
        for key, value in settings.items():
            argv += ["-c", f"{key}={json.dumps(value, ensure_ascii=False)}"]
        for rule in assignment.allowed_tools:
            if rule.startswith("write:"):
                argv += ["--add-dir", rule.removeprefix("write:")]
        if assignment.model:
            argv += ["--model", assignment.model]
        if _CONVERSATIONS.find(assignment.resume_session, assignment.environment):
            argv += ["resume", assignment.resume_session]
        # Checks need a temporary folder, and the shared one holds other programs' files.
        assignment.temp_folder.mkdir(exist_ok=True)
        # Reset times are printed in the process's zone, with no label.
        return Launch([*argv, "-"], assignment.context + _NOTE, {"TZ": "UTC", "TMPDIR": str(assignment.temp_folder)})

    def take(self, event: Json, report: Report) -> None:
        match event["type"].text:
            case "thread.started":
                report.session = event["thread_id"].text
            case "item.started" | "item.completed" if event["item"]["type"].text != "error":
                recover(report)
                report.memory["waits"] = 0
                _take_item(event["item"], report)
            case "error" if event["message"].text.startswith("Reconnecting"):
                _take_retry(event["message"].text, report)
            case "turn.failed":
                error = event["error"]["message"].text
                fail(report, _failure_of(error), error)
                report.resets_at = _reset_time(error)
            case "turn.completed":
                recover(report)
                report.memory["finished"] = True
                _take_usage(event["usage"], report)

    def read_files(self, environment: dict[str, str], report: Report) -> None:
        """It prints its usage only when a turn succeeds, but keeps a running count in the conversation's file."""
        if report.memory.get("finished"):
            return
        with suppress(OSError):
            saved = report.memory["file"] = report.memory.get("file") or _CONVERSATIONS.find(
                report.session, environment
            )
            if saved is None:
                return
            with saved.open("rb") as file:
                file.seek(max(0, saved.stat().st_size - _TAIL_BYTES))
                counts = [line.decode(errors="replace") for line in file if b'"token_count"' in line]
            usages = (Json.parse(line)["payload"]["info"]["total_token_usage"] for line in reversed(counts))
            if usage := next(filter(None, usages), None):
                _take_usage(usage, report)

    def describe(self, event: Json) -> Iterator[Entry]:
        item = event["item"]
        match event["type"].text, item["type"].text:
            case "error", _:
                yield Entry("error", event["message"].text)
            case "item.started", "command_execution":
                yield Entry("tool", item["command"].text)
            case "item.started", "mcp_tool_call":
                yield Entry("tool", item["tool"].text, item["arguments"].shown)
            case "item.completed", "web_search":
                yield Entry("tool", f"web_search {item['query'].text}")
            case "item.completed", "agent_message":
                yield Entry("message", item["text"].text)
            case "item.completed", "command_execution":
                yield Entry("result", item["aggregated_output"].text)
                if status := item["exit_code"].count:
                    yield Entry("error", f"Exit status {status}")
            case "item.completed", "mcp_tool_call":
                failed = item["status"].text == "failed"
                reply = item["error"]["message"].text or item["result"]["content"].content
                yield Entry("error" if failed else "result", reply)
            case "item.completed", "file_change":
                for change in item["changes"]:
                    if item["status"].text == "completed":
                        yield Entry("file", change["path"].text, change["kind"].text)
                    else:
                        yield Entry("error", f"Could not change {change['path'].text}")
            case "item.completed", "error":
                yield Entry("result", item["message"].text)


def _take_item(item: Json, report: Report) -> None:
    match item["type"].text:
        case "agent_message":
            report.summary = item["text"].text or report.summary
        case "mcp_tool_call" if "requires approval" in item["error"]["message"].text:
            server = item["server"].text
            remedy = f'To allow it, set `default_tools_approval_mode = "approve"` for {server} in Codex\'s config.toml.'
            deny(report, f"{item['tool'].text} of the MCP server {server}", remedy)
        case "command_execution" if item["status"].text == "declined":
            deny(report, item["command"].text, "To allow it, change the rule that forbids it in Codex's rules folder.")
        case "command_execution" if item["status"].text == "failed":
            for sign, remedy in _SANDBOX_SIGNS.items():
                if sign in item["aggregated_output"].text:
                    deny(report, item["command"].text, remedy, certain=False)


def _take_usage(usage: Json, report: Report) -> None:
    given, cached = usage["input_tokens"].count, usage["cached_input_tokens"].count
    report.usage = Usage(given and max(0, given - (cached or 0)), cached, usage["output_tokens"].count)
    report.cumulative = frozenset({"input_tokens", "cached_tokens", "output_tokens"})


def _take_retry(message: str, report: Report) -> None:
    """It obeys a Retry-After of any length, and unless it is told not to, waits for the network for ever."""
    if _failure_of(message) == Failure.QUOTA:
        fail(report, Failure.QUOTA, message, hopeless=True)
    elif "waiting for network" in message:
        report.memory["waits"] = report.memory.get("waits", 0) + 1
        if report.memory["waits"] >= _LAST_WAIT_FOR_NETWORK:
            fail(report, Failure.ERROR, message, hopeless=True)


def _failure_of(error: str) -> Failure:
    return Failure.QUOTA if _QUOTA.search(error) else Failure.SIGN_IN if _SIGN_IN.search(error) else Failure.ERROR


def _reset_time(error: str) -> datetime | None:
    """It prints no date for today, and drops the seconds, so the end of that minute is the first safe moment."""
    if found := _RESET.search(error):
        day = f"{found[1]} {found[2]}" if found[1] else f"{datetime.now(UTC):%b %d %Y}"
        with suppress(ValueError, OverflowError):
            return datetime.strptime(f"{day} {found[3]} +0000", "%b %d %Y %I:%M %p %z") + timedelta(minutes=1)
    return None


ENGINE = CodexEngine()
