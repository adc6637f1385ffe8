"""Claude Code, run directly or through a launcher such as claudy."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

from profiles.engines.base import Assignment, Entry, Failure, Launch, Report, Usage
from profiles.engines.streams import Conversations, Json, StreamEngine, deny, fail, recover, total

_CONVERSATIONS = Conversations(".claude", "projects/*/{}.jsonl", "CLAUDE_CONFIG_DIR")
_ALLOWED = ["mcp__board", "Bash(cockpit flow *)", "Bash(cockpit kanban *)"]
# These would move the work out of the card's workspace, or beyond the end of its run.
_FORBIDDEN = ["EnterWorktree", "ExitWorktree", "CronCreate", "RemoteTrigger", "ScheduleWakeup"]
_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_READERS = "Read,Glob,Grep"
_FAILURES = {"rate_limit": Failure.QUOTA, "billing_error": Failure.QUOTA, "authentication_failed": Failure.SIGN_IN}
# Left alone it retries a 429 or a 401 for three minutes. The first retries let it renew a sign-in.
_LAST_RETRY = 3
_LATEST_RESET = 4_000_000_000
_SIMPLE_COMMAND = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|&>|[^;&|\n])+""", re.DOTALL)


class ClaudeEngine(StreamEngine):
    program = "claude"
    title = "Claude Code"

    def launch(self, assignment: Assignment) -> Launch:
        # Claude Code expands the variable itself, which keeps the token out of the process list.
        headers = {"Authorization": "Bearer ${COCKPIT_RUN_TOKEN}"}
        board = {"type": "http", "url": assignment.board_url, "alwaysLoad": True, "headers": headers}
        servers = {name: server | {"alwaysLoad": True} for name, server in assignment.mcp_servers.items()}
        rules = [*_ALLOWED, *(rule for check in assignment.checks for rule in _rules_for(check))]
        rules += [f"mcp__{name}" for name in servers]
        settings = assignment.folder / "claude-settings.json"
        permissions = {"allow": [*rules, *assignment.allowed_tools], "deny": _FORBIDDEN}
        settings.write_text(json.dumps({"permissions": permissions}))
        argv = [
            *(assignment.command or [self.program]),
            *("-p", "--output-format", "stream-json", "--verbose"),
            *("--permission-mode", "acceptEdits", "--permission-prompts", "none"),
            # A repository's own settings can hold hooks, which would run unasked.
            *("--setting-sources", "user", "--settings", str(settings)),
            *("--mcp-config", json.dumps({"mcpServers": {**servers, "board": board}}), "--strict-mcp-config"),
        ]
        if assignment.read_only:
            # The other tools then do not exist, whatever the user's own settings allow.
            argv += ["--tools", _READERS]
        if assignment.conversing:
            argv.append("--include-partial-messages")
        if guide := _guide_in(assignment.workspace):
            # Leaving out the repository's settings leaves this out too.
            argv += ["--append-system-prompt-file", str(guide)]
        if assignment.model:
            argv += ["--model", assignment.model]
        if assignment.max_cost is not None:
            argv += ["--max-budget-usd", f"{max(assignment.max_cost, 1e-6):.6f}"]
        if _CONVERSATIONS.find(assignment.resume_session, assignment.environment):
            # Not --resume: if that ends quickly, as on a spent quota, claudy starts the program a second time.
            argv += ["-r", assignment.resume_session]
        patience = {"MCP_TIMEOUT": "60000"} if servers and "MCP_TIMEOUT" not in assignment.environment else {}
        return Launch(argv, assignment.context, patience)

    def take(self, event: Json, report: Report) -> None:
        match event["type"].text, event["subtype"].text:
            case "system", "init":
                _take_start(event, report)
            case _ if report.failure == Failure.SETUP:
                _take_totals(event, report)
            case "system", "api_retry":
                failure = _FAILURES.get(event["error"].text)
                if failure and (event["attempt"].count or 0) >= _LAST_RETRY:
                    fail(report, failure, f"The provider keeps answering {_retry_cause(event)}.", hopeless=True)
            case "rate_limit_event", _:
                limit = event["rate_limit_info"]
                reset = limit["resetsAt"].count
                if limit["status"].text == "rejected" and reset and reset < _LATEST_RESET:
                    report.resets_at = datetime.fromtimestamp(reset, UTC)
            case "assistant", _:
                _take_message(event, report)
            case "result", _:
                _take_totals(event, report)
                _take_result(event, report)

    def piece(self, line: str) -> str:
        return Json.parse(line)["event"]["delta"]["text"].text

    def describe(self, event: Json) -> Iterator[Entry]:
        blocks = event["message"]["content"]
        match event["type"].text, event["subtype"].text:
            case "system", "api_retry":
                yield Entry("error", f"Retrying after {_retry_cause(event)}")
            case "assistant", _:
                for block in blocks:
                    if block["type"].text == "tool_use":
                        yield Entry("tool", _call(block["name"].text, block["input"]), block["input"].shown)
                    else:
                        yield Entry("error" if event["error"] else "message", block["text"].text)
            case "user", _:
                outcome = event["tool_use_result"]
                for block in (block for block in blocks if block["type"].text == "tool_result"):
                    if outcome["filePath"].text and outcome["structuredPatch"].value is not None:
                        lines = (line.text for hunk in outcome["structuredPatch"] for line in hunk["lines"])
                        yield Entry("file", outcome["filePath"].text, "\n".join(lines))
                    else:
                        yield Entry("error" if block["is_error"] else "result", block["content"].content)
            case "result", _:
                yield Entry("error", " ".join(each.text for each in event["errors"]))


def _guide_in(workspace: Path) -> Path | None:
    guides = (workspace / name for name in ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"))
    return next(
        (path for path in guides if path.is_file() and path.resolve().is_relative_to(workspace.resolve())), None
    )


def _rules_for(check: str) -> Iterator[str]:
    """The whole check, and each of its commands with any further arguments, such as one test's name."""
    yield _shell_rule(check.strip())
    for command in _simple_commands(check):
        yield _shell_rule(f"{command} *")


def _simple_commands(line: str) -> list[str]:
    return [part.strip() for part in _SIMPLE_COMMAND.findall(line) if part.strip()]


def _shell_rule(pattern: str) -> str:
    return "Bash({})".format(re.sub(r"[\\()]", r"\\\g<0>", pattern))


def _take_start(event: Json, report: Report) -> None:
    report.session, report.model = event["session_id"].text, event["model"].text
    for server in event["mcp_servers"]:
        if server["name"].text == "board" and server["status"].text not in ("connected", "pending"):
            error = f"Claude Code could not connect to the board's /mcp ({server['status'].text})."
            fail(report, Failure.SETUP, f"{error} Check that it can reach the cockpit's address.", hopeless=True)
        elif server["status"].text == "failed":
            error = f"The MCP server {server['name'].text} of this profile did not start. Run `cockpit doctor`."
            fail(report, Failure.SETUP, error, hopeless=True)


def _take_message(event: Json, report: Report) -> None:
    message = event["message"]
    words, is_own = message["content"].content, not event["parent_tool_use_id"]
    if event["error"]:
        # A sub-agent's error goes to the agent that started it, which may carry on.
        if is_own:
            fail(report, _FAILURES.get(event["error"].text, Failure.ERROR), words)
        return
    recover(report)
    if is_own:
        report.summary = words or report.summary
    # A running count, so that a budget can stop the run. Every block of a message repeats the message's usage.
    counted = report.memory.setdefault("counted", set())
    if message["id"].text not in counted:
        counted.add(message["id"].text)
        usage, more = report.usage, message["usage"]
        fresh = (more["input_tokens"].count, more["cache_creation_input_tokens"].count)
        usage.input_tokens = total([usage.input_tokens, *fresh])
        usage.cached_tokens = total([usage.cached_tokens, more["cache_read_input_tokens"].count])
        usage.output_tokens = total([usage.output_tokens, more["output_tokens"].count])


def _take_totals(event: Json, report: Report) -> None:
    """From `modelUsage`, since `usage` leaves out sub-agents and a turn that was cut short."""
    if (cost := event["total_cost_usd"].amount) is None:
        return
    models = list(event["modelUsage"])

    def tokens(*kinds: str) -> int:
        return sum(model[kind].count or 0 for model in models for kind in kinds)

    is_priced = all(model["costBasis"].text != "unknown" for model in models)
    report.usage = Usage(
        tokens("inputTokens", "cacheCreationInputTokens"),
        tokens("cacheReadInputTokens"),
        tokens("outputTokens"),
        Decimal(f"{cost:.6f}") if is_priced else None,
    )
    report.cumulative = frozenset(vars(report.usage))


def _take_result(event: Json, report: Report) -> None:
    report.memory["finished"] = True
    report.capped = event["subtype"].text == "error_max_budget_usd"
    for denial in event["permission_denials"]:
        tool, given = denial["tool_name"].text, denial["tool_input"]
        deny(
            report,
            _call(tool, given),
            f"To allow it, add {_rules_allowing(tool, given)} to the profile's allowed tools.",
        )
    if event["is_error"]:
        error = event["result"].text or " ".join(each.text for each in event["errors"]) or event["subtype"].text
        fail(report, report.failure or Failure.ERROR, error)
    else:
        recover(report)
        report.summary = event["result"].text or report.summary


def _rules_allowing(tool: str, given: Json) -> str:
    path = given["file_path"].text or given["notebook_path"].text
    if tool == "Bash":
        rules = [_shell_rule(command) for command in _simple_commands(given["command"].text[:500])]
    elif path.startswith("/") and tool in (*_EDITORS, "Read"):
        # In a rule, an absolute path starts with two slashes.
        rules = [f"{'Read' if tool == 'Read' else 'Edit'}(/{path})"]
    else:
        rules = [tool]
    return " and ".join(f"`{rule}`" for rule in rules)


def _call(tool: str, given: Json) -> str:
    subjects = (given[key].text for key in ("command", "file_path", "notebook_path", "pattern", "url", "description"))
    return f"{tool.removeprefix('mcp__board__')} {next(filter(None, subjects), '')}".strip()


def _retry_cause(event: Json) -> str:
    return f"{event['error_status'].count or 'no reply'} ({event['error'].text})"


ENGINE = ClaudeEngine()
