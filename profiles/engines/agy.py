"""Google's Antigravity CLI, 1.5 or later. Written from public reports, and never run against the real program."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from profiles.engines.base import Assignment, Entry, Failure, Launch, Report, Usage
from profiles.engines.streams import Conversations, Json, StreamEngine, deny, fail

# Its MCP servers can be set for one run only by a file in the workspace, which would be committed.
_NOTE = """
## The board

You have no kanban tools. Use the `cockpit flow` commands. If they cannot reach the board, end with your summary.
"""
_CONVERSATIONS = Conversations(".gemini", "antigravity-cli/conversations/{}.*")
_QUOTA = re.compile(r"RESOURCE_EXHAUSTED|quota reached|\"error_code\": ?429\b")
_SIGN_IN = re.compile(r"UNAUTHENTICATED|\"error_code\": ?401\b")
_RESET = re.compile(r"Resets in (?=\d)(?:(\d{1,4})h)?(?:(\d{1,4})m)?(?:(\d{1,4})s)?")


class AgyEngine(StreamEngine):
    program = "agy"
    title = "agy"

    def launch(self, assignment: Assignment) -> Launch:
        argv = [*(assignment.command or [self.program]), "--output-format", "stream-json"]
        argv += ["--input-format", "stream-json", "--disable-slash-commands", "--add-dir", str(assignment.workspace)]
        # Our own time limit comes first, and says so.
        argv += ["--print-timeout", f"{assignment.max_runtime + 60}s"]
        # No flag allows a single command, so the checks can run only with every approval given.
        if assignment.read_only:
            argv += ["--sandbox"]
        elif not any(word.partition("=")[0] == "--mode" for word in assignment.command):
            argv += ["--sandbox", "--dangerously-skip-permissions"]
        if assignment.model:
            argv += ["--model", assignment.model]
        if _CONVERSATIONS.find(assignment.resume_session, assignment.environment):
            argv += ["--conversation", assignment.resume_session]
        prompt = {"event": "user", "message": {"role": "user", "content": assignment.context + _NOTE}}
        return Launch(argv, json.dumps(prompt) + "\n")

    def take(self, event: Json, report: Report) -> None:
        if event["event"].text == "init":
            report.session = event["conversation_id"].text
        elif event["event"].text == "result":
            result, usage = event["result"], event["result"]["usage"]
            report.memory["finished"] = True
            report.summary = result["response"].text
            given, cached, output = (usage[f"{kind}_tokens"].count for kind in ("input", "cache_read", "output"))
            report.usage = Usage(given, cached, output)
            report.cumulative = frozenset({"input_tokens", "cached_tokens", "output_tokens"})
            for action in result["denied_actions"]:
                remedy = "To allow it, add a rule to `permissions.allow` in agy's settings.json."
                deny(report, action["display_name"].text or action["action"].text or action.text, remedy)
            if result["status"].text == "ERROR":
                fail(report, Failure.ERROR, result["error"].shown or "agy reported an error.")

    def conclude(self, report: Report, exit_code: int, stderr: str) -> None:
        super().conclude(report, exit_code, stderr)
        if report.failure not in (Failure.ERROR, Failure.SETUP):
            return
        # Its error events are on stderr, which holds none of the agent's words.
        error = report.error if stderr.strip() in report.error else f"{report.error}\n{stderr}"
        failure = Failure.QUOTA if _QUOTA.search(error) else Failure.SIGN_IN if _SIGN_IN.search(error) else None
        fail(report, failure or report.failure, error)
        if failure == Failure.QUOTA and (found := _RESET.search(error)):
            hours, minutes, seconds = (int(part or 0) for part in found.groups())
            report.resets_at = datetime.now(UTC) + timedelta(hours=hours, minutes=minutes, seconds=seconds)

    def describe(self, event: Json) -> Iterator[Entry]:
        step, tool = event["step_update"], event["step_update"]["tool_info"]
        if event["event"].text == "result":
            yield Entry("message", event["result"]["response"].text)
            yield Entry("error", event["result"]["error"].shown)
        elif step["state"].text == "ACTIVE":
            yield Entry("tool", step["tool_name"].text, tool["parameters"].shown)
        elif step["state"].text == "ERROR":
            yield Entry("error", tool["error"]["message"].text or f"{step['tool_name'].text} failed")
        else:
            yield Entry("result", tool["output"].text)


ENGINE = AgyEngine()
