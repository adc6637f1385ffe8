"""Copies of the files that a completion declares, which outlive its workspace."""

import contextlib
import os
import secrets
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kanban import attachments
from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.jobs import enqueue
from kanban.lifecycle.events import record
from kanban.models import Attachment, Card, Machine
from kanban.storage import errands, places
from kanban.workspaces.location import location

MAX_FILES = 100
_PATIENCE_SECONDS = 10


@dataclass
class Artifacts:
    """One that cannot be kept never stops the completion. The agent and the card are told why."""

    copies: list[Attachment] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    later: dict[str, list[str]] = field(default_factory=dict)  # By the worker that has them, and did not answer.

    @classmethod
    def copy(cls, card: Card, actor: Actor, paths: list[str]) -> "Artifacts":
        """Outside the write lock."""
        found = cls()
        for machine, there in _by_machine(card, actor, paths).items():
            try:
                attachments.check_may_name_files(actor)
                found.add(machine, card, there, confined=actor.run is not None)
            except errands.NoAnswerError:
                assert machine is not None
                found.later[machine.id] = there
            except RefusalError as refusal:
                found.faults.append(str(refusal))
        return found

    def add(self, machine: Machine | None, card: Card, paths: list[str], *, confined: bool) -> None:
        copies, faults = errands.ask(machine, "copy", card.id, paths, confined, patience=_PATIENCE_SECONDS)
        self.copies += [Attachment(**copy) for copy in copies]
        self.faults += faults

    def keep(self, card: Card, actor: Actor) -> str:
        """Returns what to tell the caller."""
        for copy in self.copies:
            attachments.keep(copy, card, actor, is_artifact=True)
        for machine_id, paths in self.later.items():
            who: dict[str, Any] = {"run": actor.run.id if actor.run else None, "by": actor.name}
            enqueue("keep_artifacts", card, key=secrets.token_hex(16), on=machine_id, paths=paths, **who)
        if self.faults:
            record(card, actor, "artifacts_not_kept", reason=" ".join(self.faults), faults=self.faults)
        return f"Not every artifact was kept. {' '.join(self.faults)}" if self.faults else ""


def missing_files(card: Card, actor: Actor, paths: list[str]) -> list[str]:
    """A worker that does not answer is given the benefit of the doubt, so that no result is lost to it."""
    missing = []
    for machine, there in _by_machine(card, actor, paths).items():
        with contextlib.suppress(errands.NoAnswerError):
            missing += errands.ask(machine, "missing", card.id, there, patience=_PATIENCE_SECONDS)
    return missing


def missing_here(card_id: str, paths: list[str]) -> list[str]:
    workspace = location(Card.objects.get(id=card_id))
    return [path for path in paths if not os.path.lexists(_in(workspace, path))]


def copy_here(card_id: str, paths: list[str], confined: bool) -> tuple[list[dict[str, Any]], list[str]]:
    workspace, copies, faults = location(Card.objects.get(id=card_id)), [], []
    files = {os.path.realpath(_in(workspace, path)): path for path in paths}
    for path in list(files.values())[:MAX_FILES]:
        try:
            copies.append(attachments.store_here(card_id, path, confined))
        except RefusalError as refusal:
            faults.append(str(refusal))
    if len(files) > MAX_FILES:
        faults.append(f"Only the first {MAX_FILES} artifacts are copied. Pack the rest, and attach that.")
    return copies, faults


def _in(workspace: Path, path: str) -> Path:
    return workspace / os.path.expanduser(path)  # noqa: PTH111


def _by_machine(card: Card, actor: Actor, paths: list[str]) -> dict[Machine | None, list[str]]:
    files, found = [path for path in paths if "://" not in path], defaultdict(list)
    holder = places.holder(card) if files else None
    for path in files:
        found[holder if holder and not places.is_callers_own(actor, path) else None].append(path)
    return found
