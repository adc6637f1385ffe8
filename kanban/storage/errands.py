"""Asking a worker to look at its own disk: a job for that worker, whose answer the asker waits for.

Never under the write lock. An errand is a function of this module's table, whose arguments and answer are JSON.
"""

import io
import json
import secrets
import time
from collections.abc import Iterable
from typing import Any

from django.utils.module_loading import import_string

from kanban.errors import RefusalError
from kanban.folders import machine_id
from kanban.jobs import enqueue
from kanban.machines import fleet
from kanban.models import Job, Machine, StoredFile
from kanban.storage import blocks
from kanban.transaction import release_connection, write
from kanban.workspaces.base import WorkspaceError

ANSWERS = "answers/"
PATIENCE_SECONDS = 45

_ERRANDS = {
    "bring": "kanban.attachments.bring_here",
    "check_organization": "kanban.flow.organization.check_here",
    "copy": "kanban.artifacts.copy_here",
    "collect": "kanban.workspaces.collecting.collect_here",
    "drop": "kanban.workspaces.collecting.drop_here",
    "free_board": "kanban.storage.boards.free_here",
    "has_folder": "os.path.isdir",
    "has_project": "kanban.storage.team_folders.has_project_here",
    "in_team_folder": "kanban.storage.team_folders.held_here",
    "missing": "kanban.artifacts.missing_here",
    "remote": "kanban.workspaces.remotes.url_here",
    "store": "kanban.attachments.store_here",
    "let_go": "kanban.storage.handover.let_go_here",
}


class NoAnswerError(RefusalError):
    pass


def workers() -> list[Machine]:
    """Those that have been heard from lately."""
    now = fleet.database_time()
    return [worker for worker in fleet.workers() if worker.seen_at and not fleet.is_silent(worker, now)]


def ask(machine: Machine | None, errand: str, *arguments: Any, patience: float = PATIENCE_SECONDS) -> Any:
    """With no machine, this one. Raises the worker's refusal, or `NoAnswerError`."""
    if machine is None or machine.id == machine_id():
        return import_string(_ERRANDS[errand])(*arguments)
    answers = ask_each([machine] if machine in workers() else [], errand, *arguments, patience=patience)
    if machine not in answers:
        raise NoAnswerError(f"The worker {machine.name} has these files, and does not answer. Try again once it does.")
    return answers[machine]


def ask_each(
    machines: Iterable[Machine], errand: str, *arguments: Any, patience: float = PATIENCE_SECONDS
) -> dict[Machine, Any]:
    """The answers of those that gave one in time."""
    asked = {f"{ANSWERS}{secrets.token_hex(16)}": machine for machine in machines}
    if not asked:
        return {}
    with write():
        for name, machine in asked.items():
            enqueue("errand", key=name, on=machine.id, answer=name, errand=errand, arguments=arguments)
    given = StoredFile.objects.filter(name__in=list(asked))
    deadline, pause = time.monotonic() + patience, 0.01
    while given.count() < len(asked) and time.monotonic() < deadline:
        release_connection()
        time.sleep(pause := min(pause * 1.5, 0.25))
    answers = {asked[file.name]: json.load(blocks.reader(file)) for file in given}
    given.delete()
    if len(answers) < len(asked):
        with write(quietly=True):
            Job.objects.filter(kind="errand", payload__answer__in=list(asked)).delete()
    if refusal := next((answer["refusal"] for answer in answers.values() if "refusal" in answer), None):
        raise RefusalError(refusal)
    return {machine: answers[machine]["value"] for machine in asked.values() if machine in answers}


def answer(name: str, errand: str, arguments: list[Any]) -> None:
    try:
        said = {"value": ask(None, errand, *arguments)}
    except (RefusalError, WorkspaceError) as refusal:
        said = {"refusal": str(refusal)}
    blocks.save(name, io.BytesIO(json.dumps(said).encode()))
