"""Cards, runs and events as JSON, with the keys that Hermes's kanban uses and then our own."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from kanban.models import Card, Comment, Event, Landing, Outcome, Run, Wormhole
from kanban.teams.verdicts import mark_of

Document = dict[str, Any]

# Kinds of event that Hermes counts as one of its own.
HERMES_KINDS = {
    "approved": "completed",
    "discarded": "archived",
    "handed_off": "assigned",
    "started": "claimed",
    "woke": "unblocked",
}

# All that `card_document` reads.
_CARD_FIELDS = (
    *("id", "title", "body", "assignee_id", "status", "priority", "tenant_id", "workspace_kind", "workspace_path"),
    *("branch", "created_by", "created_at", "started_at", "completed_at", "result", "skills", "max_retries"),
    *("board_id", "lane", "under_id", "wanted", "context", "source", "reason", "cancelled", "commit", "wakes_at"),
    *("crew_step", "shipped_at", "metadata"),
)


def epoch(moment: datetime | None) -> int | None:
    return int(moment.timestamp()) if moment else None


def card_documents(cards: QuerySet[Card]) -> list[Document]:
    """From plain rows, which are read in a third of the time that models take."""
    rows: Any = cards.values_list(*_CARD_FIELDS, named=True)
    return [*map(card_document, rows)]


def card_document(card: Card) -> Document:
    return {
        "id": card.id,
        "title": card.title,
        "body": card.body or None,
        "assignee": card.assignee_id,
        "status": card.status,
        "priority": card.priority,
        "tenant": card.tenant_id,
        "workspace_kind": card.workspace_kind,
        "workspace_path": card.workspace_path or None,
        "branch_name": card.branch or None,
        "project_id": None,
        "created_by": card.created_by,
        "created_at": epoch(card.created_at),
        "started_at": epoch(card.started_at),
        "completed_at": epoch(card.completed_at),
        "result": card.result or None,
        "skills": card.skills,
        "max_retries": card.max_retries,
        "session_id": None,
        "workflow_template_id": None,
        "current_step_key": None,
        "task_id": card.id,
        "board": card.board_id,
        "lane": card.lane,
        "under": card.under_id,
        "wanted": card.wanted or None,
        "context": card.context or None,
        "source": card.source or None,
        "reason": card.reason or None,
        "cancelled": card.cancelled,
        "loop": mark_of(card),
        "commit": card.commit or None,
        "wakes_at": epoch(card.wakes_at),
    }


def run_document(run: Run) -> Document:
    return {
        "id": run.id,
        "profile": run.profile,
        "step_key": None,
        "status": "done" if run.outcome == Outcome.COMPLETED else run.outcome or "running",
        "outcome": run.outcome or None,
        "summary": run.summary or None,
        "error": run.error or None,
        "metadata": run.metadata or None,
        "worker_pid": None,
        "started_at": epoch(run.started_at),
        "ended_at": epoch(run.ended_at),
        "engine": run.engine or None,
        "lender": run.lender or None,
        "model": run.model or None,
        "commit": run.commit or None,
        "verify_command": run.verify_command or None,
        "verify_passed": run.verify_passed,
        "verify_output": run.verify_output or None,
        "denied": run.denied,
        "usage": {
            "seconds": round(run.seconds, 3),
            "input_tokens": run.input_tokens,
            "cached_tokens": run.cached_tokens,
            "output_tokens": run.output_tokens,
            "cost_usd": None if run.cost is None else float(run.cost),
        },
    }


def comment_document(comment: Comment) -> Document:
    return {"author": comment.author, "body": comment.body, "created_at": epoch(comment.created_at)}


def event_document(event: Event) -> Document:
    return {
        "kind": event.kind,
        "payload": event.payload or None,
        "created_at": epoch(event.created_at),
        "run_id": event.run_id,
        "actor": event.actor,
    }


def in_hermes_words(event: Document) -> Document:
    payload = event["payload"] and {name: None if value == "" else value for name, value in event["payload"].items()}
    kinds = {"kind": HERMES_KINDS.get(event["kind"], event["kind"]), "cockpit_kind": event["kind"]}
    return event | kinds | {"payload": payload}


def wormhole_document(wormhole: Wormhole) -> Document:
    return {
        "blocking": wormhole.blocking,
        "opened_at": epoch(wormhole.opened_at),
        "questions": [
            {"text": question.text, "choices": question.choices, "asked_by": question.asked_by}
            for question in wormhole.questions.all()
        ],
    }


def landing_document(landing: Landing) -> Document:
    fields = ("state", "commit", "merge_commit", "pushed", "url", "detail")
    return {name: None if (value := getattr(landing, name)) == "" else value for name in fields}
