"""Files a finalized card in MemPalace: one drawer for the card, and one for each artifact that is text."""

import threading
from collections.abc import Iterator
from datetime import timedelta

from django.utils import timezone

from kanban import palace, palace_client
from kanban.actor import DISPATCHER
from kanban.lifecycle.events import record
from kanban.models import Card, Job
from kanban.storage import files
from kanban.transaction import write

_ARTIFACT_CHARACTERS = 20_000
_TURN = timedelta(seconds=3)

# A palace takes one writer, so two exports would lock each other out.
_writing = threading.Lock()


def run(job: Job) -> None:
    if not _writing.acquire(blocking=False):
        return _put_off(job)
    try:
        card, wing = Card.objects.get(id=job.card_id), job.payload["wing"]
        place = {"wing": wing, "room": palace.ROOM, "source_file": f"card:{card.id}", "added_by": "hermes-cockpit"}
        answers = palace_client.call("mempalace_add_drawer", [place | {"content": text} for text in _texts(card, job)])
    finally:
        _writing.release()
    if not all(answer.get("success") and answer.get("drawer_id") for answer in answers):
        raise palace_client.PalaceError("MemPalace named no drawer. Version 3.11 is known to work.")
    with write():
        # With the event, so that a crash in between cannot record it twice.
        card.jobs.filter(kind=palace.JOB).delete()
        record(card, DISPATCHER, "palace_filed", drawer_id=str(answers[0]["drawer_id"]), wing=wing)
    return None


def _texts(card: Card, job: Job) -> Iterator[str]:
    yield job.payload["content"]
    for artifact in card.attachments.filter(id__in=job.payload["artifacts"]):
        files.bring([artifact.path])
        if artifact.path.is_file():
            with artifact.path.open(encoding="utf-8", errors="replace") as file:
                text = file.read(_ARTIFACT_CHARACTERS).replace("\0", "")
            yield f"# Artifact {artifact.filename} of card {card.id}\n\n{text}"


def _put_off(job: Job) -> None:
    """Waiting here would hold up other jobs, and asking the runner for another turn would forget its failures."""
    with write(quietly=True):
        if Job.objects.filter(id=job.id).delete()[0]:
            Job.objects.create(
                **{name: getattr(job, name) for name in ("kind", "key", "card_id", "payload", "failures", "error")},
                due_at=timezone.now() + _TURN,
            )
