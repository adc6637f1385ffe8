"""Copies of the files that a completion declares, which outlive its workspace."""

import os
from dataclasses import dataclass, field

from kanban import attachments
from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.lifecycle.events import record
from kanban.models import Attachment, Card
from kanban.workspaces.location import location

MAX_FILES = 100


@dataclass
class Artifacts:
    """One that cannot be kept never stops the completion. The agent and the card are told why."""

    copies: list[Attachment] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    @classmethod
    def copy(cls, card: Card, actor: Actor, paths: list[str]) -> "Artifacts":
        """Outside the write lock."""
        found, workspace = cls(), location(card)
        files = {os.path.realpath(workspace / os.path.expanduser(path)): path for path in paths if "://" not in path}  # noqa: PTH111
        for path in list(files.values())[:MAX_FILES]:
            try:
                found.copies.append(attachments.store_path(card, actor, path))
            except RefusalError as refusal:
                found.faults.append(str(refusal))
        if len(files) > MAX_FILES:
            found.faults.append(f"Only the first {MAX_FILES} artifacts are copied. Pack the rest, and attach that.")
        return found

    def keep(self, card: Card, actor: Actor) -> str:
        """Returns what to tell the caller."""
        for copy in self.copies:
            attachments.keep(copy, card, actor, is_artifact=True)
        if self.faults:
            record(card, actor, "artifacts_not_kept", reason=" ".join(self.faults), faults=self.faults)
        return f"Not every artifact was kept. {' '.join(self.faults)}" if self.faults else ""
