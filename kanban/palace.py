"""Filing a finalized card in MemPalace. The job's row and the card's events are all the state that there is."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from kanban.actor import Actor
from kanban.jobs import enqueue
from kanban.lifecycle.events import record
from kanban.models import Card, Job
from kanban.queries.handoff import handoff_of
from kanban.storage.places import whereabouts

JOB = "mempalace"
ROOM = "cards"
_MAX_CONTENT = 90_000
_MAX_ARTIFACTS = 20


@dataclass(frozen=True)
class Export:
    state: Literal["waiting", "retrying", "filed"]
    at: datetime  # When it was filed, or is next tried.
    detail: str = ""  # The drawer, or what went wrong.
    wing: str = ""


def export_of(card: Card) -> Export | None:
    if job := job_of(card):
        return Export("retrying" if job.failures else "waiting", job.due_at, job.error)
    filed = card.events.filter(kind="palace_filed").last()
    return Export("filed", filed.created_at, filed.payload["drawer_id"], filed.payload["wing"]) if filed else None


def job_of(card: Card) -> Job | None:
    return card.jobs.filter(kind=JOB).first()


def request_export(card: Card, actor: Actor) -> None:
    """The text is fixed now. A drawer's id is the hash of its text, so sending that again makes no second one."""
    earlier = job_of(card)
    enqueue(JOB, card, **(earlier.payload if earlier else _payload(card)))
    record(card, actor, "palace_requested")


def _payload(card: Card) -> dict[str, object]:
    artifacts = {each.filename: each for each in card.attachments.filter(is_artifact=True)}
    fields = handoff_of(card).fields
    if artifacts:
        fields = fields | {"Kept artifacts": [f"{name}: {whereabouts(each)}" for name, each in artifacts.items()]}
    facts = {"Board": card.board_id, "Owner": card.assignee_id, "Tenant": card.tenant_id, "Commit": card.commit}
    parts = [
        f"# Card {card.id}: {card.title}",
        *dict.fromkeys([card.summary, card.result]),
        *(f"## {label}\n" + "\n".join(f"- {item}" for item in items) for label, items in fields.items() if items),
        ". ".join(f"{name}: {value}" for name, value in facts.items() if value),
    ]
    texts = [each.id for each in artifacts.values() if each.content_type.startswith(("text/", "application/json"))]
    return {
        "wing": card.board_id.rstrip("-_"),  # A wing's name must end in a letter or a digit.
        "content": "\n\n".join(filter(None, parts)).replace("\0", "")[:_MAX_CONTENT],
        "artifacts": texts[:_MAX_ARTIFACTS],
    }
