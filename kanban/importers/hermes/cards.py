"""One row of Hermes's `tasks` as the fields of a card."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kanban.flow.fields import MAX_LINE
from kanban.flow.waiting import REVIEW_REQUIRED
from kanban.importers.hermes.history import Story
from kanban.importers.hermes.names import Names
from kanban.importers.hermes.values import Values, stamp
from kanban.importers.hermes.workspaces import workspace_of
from kanban.models import Resume, Status
from kanban.models.card import UNFINISHED

# What a card that nobody has changed here takes from Hermes at each import.
FOLLOWED = (
    *("title", "body", "title_shared", "status", "cancelled", "reason", "block_kind", "resume", "assignee_id"),
    *("tenant_id", "priority", "skills", "started_at", "completed_at", "moved_at", "max_runtime", "max_retries"),
    *("workspace_kind", "workspace_path", "feedback", "summary", "result", "metadata"),
)
# Hermes's hold on a card that it is running, which means nothing here.
CLAIM_COLUMNS = frozenset({"claim_lock", "claim_expires", "worker_pid", "last_heartbeat_at", "current_run_id"})
_MAPPED = CLAIM_COLUMNS | {
    *("id", "title", "body", "assignee", "status", "priority", "created_by", "created_at", "started_at"),
    *("completed_at", "workspace_kind", "tenant", "result", "idempotency_key", "max_runtime_seconds", "skills"),
    "max_retries",
}
_ONLY_HISTORY = {
    *("workspace_path", "consecutive_failures", "last_failure_error", "session_id", "block_kind"),
    "block_recurrences",
}
_BLOCK_KINDS = ("dependency", "needs_input", "capability", "transient")
_MILLION = 1_000_000


@dataclass(frozen=True)
class People:
    profiles: Names
    tenants: Names
    founders: frozenset[str]


def assignee_of(value: Any, values: Values) -> str:
    """Hermes ignores case in a profile's name."""
    return values.text(value, "assignee").strip().lower()


def card_fields(
    row: Mapping[str, Any], story: Story, people: People, *, waits: bool, has_repository: bool
) -> dict[str, Any]:
    """In the order of FOLLOWED. `waits` is whether Hermes has an unfinished parent for it."""
    values = story.values
    assignee, tenant = assignee_of(row["assignee"], values), values.text(row["tenant"], "tenant").strip()
    status = _status(row["status"], values, owned=bool(assignee), waits=waits)
    completed = values.time(row["completed_at"], "completed_at")
    started = values.time(row["started_at"], "started_at")
    cancelled = status == Status.ARCHIVED and row["completed_at"] is None
    if cancelled:
        values.note("Archived without being completed, so it counts as discarded, not delivered")
    reason = _reason(row, story, status)
    awaits_review = status == Status.BLOCKED and reason.lstrip().lower().startswith(REVIEW_REQUIRED)
    if awaits_review:
        values.note("Blocked for a review: unblocking it puts it in review, without another run")
    path, branch = values.text(row["workspace_path"], "workspace"), values.text(row.get("branch_name"), "branch")
    kind = values.text(row["workspace_kind"], "workspace")
    workspace = workspace_of(kind, path, values, unfinished=status in UNFINISHED, board_has_one=has_repository)
    _keep_the_rest(row, story, status, workspace[1])
    result = values.text(row["result"], "result")
    fields = (
        *_title_and_body(row, values),
        row["created_by"] in people.founders,
        status,
        cancelled,
        reason,
        row["block_kind"] if status == Status.BLOCKED and row.get("block_kind") in _BLOCK_KINDS else "",
        Resume.REVIEW.value if awaits_review else Resume.WORK.value,
        people.profiles.name_for(assignee) if assignee else None,
        people.tenants.name_for(tenant) if tenant else None,
        values.number(row["priority"], "priority", -_MILLION, _MILLION) or 0,
        _skills(row["skills"], values),
        stamp(started),
        stamp(completed),
        stamp(story.moved_at or completed or started or story.created_at),
        values.number(row["max_runtime_seconds"] or None, "max_runtime_seconds", 1, 10 * 365 * 86400),
        values.number(row["max_retries"], "max_retries", 1, _MILLION),
        *workspace,
        f"Its earlier work, from Hermes, is on branch {branch}." if branch and started and status in UNFINISHED else "",
        reason if awaits_review else story.summary or result,
        result,
        story.metadata,
    )
    return dict(zip(FOLLOWED, fields, strict=True))


def _status(status: str, values: Values, *, owned: bool, waits: bool) -> str:
    if status in (Status.READY, Status.RUNNING) and not owned:
        values.note("It had no assignee to run it, so it is in the pool (triage)", f"was {status}")
        return Status.TRIAGE.value
    if status == Status.RUNNING:
        values.note("Running in Hermes, and queued again here: let that worker end before you resume the board")
        return Status.TODO.value if waits else Status.READY.value
    if status == Status.READY and waits:
        values.note("Ready although a parent is unfinished, as in Hermes")
    elif status == Status.TODO and not waits:
        values.note("In todo with nothing to wait for: resuming the board releases it")
    elif status == Status.SCHEDULED:
        values.note("Scheduled with no time, as in Hermes: it waits until you unblock or schedule it")
    return status


def _reason(row: Mapping[str, Any], story: Story, status: str) -> str:
    if status not in (Status.BLOCKED, Status.SCHEDULED):
        return ""
    if story.reason.strip() or status == Status.SCHEDULED:
        return story.reason
    if error := story.values.text(row["last_failure_error"], "last_failure_error").strip():
        return error
    story.values.note("Blocked with no recorded reason, so it is given one that says that")
    return "It was blocked in Hermes, which recorded no reason."


def _title_and_body(row: Mapping[str, Any], values: Values) -> tuple[str, str]:
    whole, body = values.text(row["title"], "title").strip(), values.text(row["body"], "body")
    if not whole:
        values.note("It had no title, and is called Untitled")
        return "Untitled", body
    title = values.line(whole, "title, which is whole at the top of the body", MAX_LINE)
    return title or "Untitled", body if title == whole else f"{whole}\n\n{body}".rstrip()


def _skills(value: Any, values: Values) -> str:
    if value is None:
        return "[]"
    parsed = values.json(value, "skills")[0]
    listed = parsed if isinstance(parsed, list) else [parsed]
    return json.dumps([values.line(skill, "skills", MAX_LINE) for skill in listed if skill])


def _keep_the_rest(row: Mapping[str, Any], story: Story, status: str, our_path: str) -> None:
    """Including any column of a later Hermes."""
    for name in sorted(row.keys() - _MAPPED):
        if (value := row[name]) and not (name == "workspace_path" and value == our_path):
            story.kept[name] = value if type(value) is int else story.values.text(value, name)
            if name not in _ONLY_HISTORY:
                story.values.note(f"Hermes's {name} has no effect here, and is kept in the card's history")
    if status != row["status"]:
        story.kept["status"] = row["status"]
