"""Hermes Agent. Its standard output holds only the events that the cockpit's plugin writes."""

import json
import os
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from profiles.engines.base import Assignment, Engine, Entry, Failure, Launch, Report
from profiles.hermes_home import hermes_root, profile_folder

# By the reason that Hermes gives a failed model call.
_FAILURES = {
    "auth": Failure.SIGN_IN,
    "auth_permanent": Failure.SIGN_IN,
    "billing": Failure.QUOTA,
    "rate_limit": Failure.QUOTA,
    "upstream_rate_limit": Failure.QUOTA,
    "model_not_found": Failure.SETUP,
    "ssl_cert_verification": Failure.SETUP,
}
_ADVICE = {
    Failure.SIGN_IN: "Sign in again with `hermes -p {profile} model`.",
    Failure.SETUP: "Check the provider and the model with `hermes -p {profile} model`.",
}
# The plugin adds the card's context, which Hermes shortens when it is long.
_PROMPT = "work kanban task {}. Its state as of now is below. If that is truncated, first read it with kanban_show."
_CHAT_PROMPT = "Give your next reply in the chat {}, which is below."
_FILE_TOOLS = ("write_file", "patch")
_TELLING_ARGUMENTS = ("command", "path", "title", "question", "summary", "reason", "note", "query", "url")


class HermesEngine(Engine):
    program = "hermes"

    def launch(self, assignment: Assignment) -> Launch:
        context = assignment.folder / "context.md"
        context.write_text(assignment.context, encoding="utf-8")
        argv = [*(assignment.command or [self.program]), "-p", assignment.profile, "cockpit-run"]
        prompt = _CHAT_PROMPT if assignment.conversing else _PROMPT
        argv += ["chat", "-q", prompt.format(assignment.card_id), "-Q", "--cli", "--accept-hooks"]
        argv += [f"--model={assignment.model}"] if assignment.model else []
        argv += [f"--skills={skill}" for skill in assignment.skills]
        argv += [f"--resume={assignment.resume_session}"] if _can_resume(assignment) else []
        environment = {
            "COCKPIT_HERMES_CONTEXT": str(context),
            # Hermes opens its own board outside the tools too.
            "HERMES_KANBAN_DB": str(assignment.folder / "unused-kanban.db"),
            "TERMINAL_CWD": str(assignment.workspace),
            # Hermes takes MCP servers only from a profile's own configuration, so the plugin starts these.
            **assignment.servers_file(),
        }
        if assignment.read_only:
            environment["COCKPIT_HERMES_READ_ONLY"] = "1"
        has_its_own = not (assignment.only_declared_tools or assignment.read_only or "browser" in assignment.servers)
        if not has_its_own and "hermes-browser" not in assignment.allowed_tools:
            environment["COCKPIT_HERMES_HIDE_BROWSER"] = "1"
        if assignment.conversing:
            # Words end a turn, so Hermes must not press the model for a result.
            environment |= {"COCKPIT_HERMES_CONVERSING": "1", "HERMES_KANBAN_STOP_NUDGE": "0"}
        if "BASH_ENV" not in assignment.environment:
            environment["BASH_ENV"] = str(_path_keeper(assignment))
        return Launch(argv, environment=environment)

    def read(self, line: str, report: Report) -> None:
        """Until `conclude`, the failure is what an exit at this moment would mean."""
        event = _event(line)
        match event.get("event"):
            case "greeting":
                report.failure, report.error = Failure.SETUP, ""
            case "fault":
                report.failure = Failure.ERROR if event["board"] else Failure.SETUP
                advice = "" if event["board"] else f" Run `cockpit hermes connect {event['profile']}`."
                report.error = f"The cockpit's plugin could not start in Hermes: {event['text']}{advice}"
            case "request":
                # Later ones may be those of delegated agents.
                report.session = report.session or event["session"]
                report.failure, report.error = Failure.NO_RESULT, ""
            case "reply":
                report.failure, report.error = Failure.NO_RESULT, ""
                report.model = event["model"] or report.model
                report.summary = event["text"].strip() or report.summary
                _count(event["usage"], report)
            case "error":
                report.failure = _FAILURES.get(event["reason"], Failure.ERROR)
                advice = _ADVICE.get(report.failure, "").format(profile=event["profile"])
                report.error = f"{_model_error(event)} {advice}".strip()
            case "denied":
                report.denied.append(
                    f"Hermes refused `{event['command'][:300]}`. To allow it, add {event['rule']!r} to "
                    f"command_allowlist in the config.yaml of its profile {event['profile']}."
                )

    def piece(self, line: str) -> str:
        event = _event(line)
        return str(event["text"]) if event.get("event") == "piece" else ""

    def conclude(self, report: Report, exit_code: int, stderr: str) -> None:
        said = _last_words(stderr)
        if exit_code == os.EX_TEMPFAIL:
            report.failure, report.error = Failure.QUOTA, report.error or f"Hermes is out of quota. {said}"
        elif report.error:
            return
        elif exit_code < 0:
            report.failure, report.error = Failure.ERROR, f"Hermes was killed by signal {-exit_code}."
        elif report.failure is None:
            report.failure, report.error = Failure.SETUP, _why_no_greeting(stderr)
        elif report.failure == Failure.SETUP and exit_code != 0 and "Unknown skill" not in stderr:
            report.error = f"Hermes stopped before it called a model. Set one up with `hermes -p PROFILE model`. {said}"
        elif exit_code != 0:
            report.failure, report.error = Failure.ERROR, f"Hermes exited with status {exit_code}. {said}"
        elif report.denied:
            report.failure, report.error = Failure.DENIED, f"It gave no result. {report.denied[0]}"
        else:
            report.failure = Failure.NO_RESULT
            report.error = f"Hermes ended without completing or blocking its card. {report.summary}".strip()

    def entries(self, line: str) -> list[Entry]:
        event = _event(line)
        match event.get("event"):
            case "reply" if event["text"].strip():
                return [Entry("message", event["text"].strip())]
            case "tool":
                arguments = event["arguments"]
                subject = next((arguments[name] for name in _TELLING_ARGUMENTS if arguments.get(name)), "")
                detail = "\n".join(f"{name}: {value}" for name, value in arguments.items())
                return [Entry("tool", f"{event['name']} {subject[:300]}".strip(), detail)]
            case "result":
                changed = event["name"] in _FILE_TOOLS and event["path"] and not event["failed"]
                return [Entry("result", event["text"]), *([Entry("file", str(event["path"]))] if changed else [])]
            case "error":
                return [Entry("error", _model_error(event))]
            case "fault":
                return [Entry("error", event["text"])]
            case "denied":
                return [Entry("error", f"Refused: {event['command']}", event["rule"])]
        return []


def _path_keeper(assignment: Assignment) -> Path:
    """Hermes's terminal is a login shell, whose start-up files may reset PATH. Bash reads this file after them."""
    script, path = assignment.folder / "keep-path.sh", shlex.quote(assignment.environment["PATH"])
    script.write_text(f'if shopt -q login_shell; then export PATH={path}:"$PATH"; fi\n', encoding="utf-8")
    return script


def _can_resume(assignment: Assignment) -> bool:
    """Hermes fails on a session that was pruned, and returns to the folder in which a session began."""
    if not assignment.resume_session:
        return False
    sessions = profile_folder(hermes_root(assignment.environment), assignment.profile) / "state.db"
    try:
        with closing(sqlite3.connect(f"{sessions.as_uri()}?mode=ro", uri=True)) as database:
            row = database.execute("SELECT cwd FROM sessions WHERE id = ?", [assignment.resume_session]).fetchone()
    except sqlite3.Error:
        return False
    return row is not None and (not row[0] or Path(row[0]).resolve() == assignment.workspace.resolve())


def _event(line: str) -> dict[str, Any]:
    """Empty for what Hermes, or a wrapper of it, printed before the plugin took over."""
    try:
        event: dict[str, Any] = json.loads(line) if line.startswith('{"event": ') else {}
    except ValueError:
        return {}
    return event


def _count(usage: dict[str, int] | None, report: Report) -> None:
    if usage:
        total = report.usage
        fresh = usage.get("input_tokens", 0) + usage.get("cache_write_tokens", 0)
        total.input_tokens = (total.input_tokens or 0) + fresh
        total.cached_tokens = (total.cached_tokens or 0) + usage.get("cache_read_tokens", 0)
        total.output_tokens = (total.output_tokens or 0) + usage.get("output_tokens", 0)


def _model_error(event: dict[str, Any]) -> str:
    status = f"HTTP {event['status']}, " if event["status"] else ""
    return f"The model call failed ({status}{event['reason'] or 'unknown'}): {event['text'][:1000]}"


def _why_no_greeting(stderr: str) -> str:
    if "does not exist" in stderr and "Profile" in stderr:
        return f"Hermes has no profile of this name. {_last_words(stderr)}\nThen run `cockpit hermes connect`."
    said = "" if "cockpit-run" in stderr else _last_words(stderr)
    return f"The cockpit's plugin did not start in this Hermes profile. Run `cockpit hermes connect`. {said}".strip()


def _last_words(stderr: str) -> str:
    lines = [line for line in stderr.splitlines() if line.strip() and not line.startswith("session_id:")]
    return "\n".join(lines[-8:])


ENGINE = HermesEngine()
