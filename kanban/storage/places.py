"""Which worker has a card's files, and what their paths are there."""

import os
from pathlib import Path

from django.conf import settings

from kanban.actor import Actor
from kanban.folders import home, public_url
from kanban.models import Attachment, Card, Machine


def holder(card: Card) -> Machine | None:
    """The worker that is running the card, or that it is pinned to, or that ran it last. None on one machine."""
    if not settings.COCKPIT_CLUSTER:
        return None
    run = card.live_run or (None if card.files_on_id else card.runs.filter(plan=None).last())
    return run.machine if run else card.files_on


def as_seen_from(card: Card, path: Path) -> Path:
    """A path in this data folder, as it is spelt where the card's work happens."""
    machine = holder(card)
    if machine is None or not machine.data_folder or not path.is_relative_to(home()):
        return path
    return Path(machine.data_folder) / path.relative_to(home())


def is_callers_own(actor: Actor, path: str) -> bool:
    """A founder's full path means the machine that they are speaking to, if that has such a file."""
    file = Path(os.path.expanduser(path))  # noqa: PTH111
    return actor.run is None and file.is_absolute() and os.path.lexists(file)


def whereabouts(attachment: Attachment, reader: Card | None = None) -> str:
    """Its path for a run of `reader`. For anyone else, among several machines, the address to download it from."""
    if reader:
        return str(as_seen_from(reader, attachment.path))
    return f"{public_url()}/attachments/{attachment.id}/" if settings.COCKPIT_CLUSTER else str(attachment.path)
