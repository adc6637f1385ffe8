"""Hermes homes, written straight into the tables that Hermes uses."""

import hashlib
import json
import sqlite3
from pathlib import Path

AT = 1_700_000_000

# The columns of 0.13, and then those that later versions added.
_TABLES = {
    "tasks": "id TEXT PRIMARY KEY, title TEXT, body TEXT, assignee TEXT, status TEXT, priority INTEGER, "
    "created_by TEXT, created_at, started_at, completed_at, workspace_kind, workspace_path, claim_lock, claim_expires, "
    "tenant, result, idempotency_key, consecutive_failures, worker_pid, last_failure_error, max_runtime_seconds, "
    "last_heartbeat_at, current_run_id, workflow_template_id, current_step_key, skills, max_retries",
    "task_links": "parent_id TEXT, child_id TEXT, PRIMARY KEY (parent_id, child_id)",
    "task_comments": "id INTEGER PRIMARY KEY AUTOINCREMENT, task_id TEXT, author, body, created_at",
    "task_events": "id INTEGER PRIMARY KEY AUTOINCREMENT, task_id TEXT, run_id, kind, payload, created_at",
    "task_runs": "id INTEGER PRIMARY KEY AUTOINCREMENT, task_id TEXT, profile, step_key, status, claim_lock, "
    "claim_expires, worker_pid, max_runtime_seconds, last_heartbeat_at, started_at, ended_at, outcome, summary, "
    "metadata, error",
    "kanban_notify_subs": "task_id, platform, chat_id, thread_id, user_id, notifier_profile, created_at, last_event_id",
}
_LATER_COLUMNS = (
    "branch_name model_override session_id project_id goal_mode goal_max_turns block_kind block_recurrences"
)
_ATTACHMENTS = (
    "id INTEGER PRIMARY KEY, task_id TEXT, filename, stored_path, content_type, size, uploaded_by, created_at"
)


def card_id(number):
    return f"t_{number:08x}" if isinstance(number, int) else number


class HermesBoard:
    """A card is named by a number, which stands for its id."""

    def __init__(self, root, slug="default", *, oldest=False, **settings):
        self.root = Path(root)
        self.folder = self.root / "kanban" / ("" if slug == "default" else f"boards/{slug}")
        self.folder.mkdir(parents=True, exist_ok=True)
        self.path = (self.root if slug == "default" else self.folder) / "kanban.db"
        if settings:
            (self.folder / "board.json").write_text(json.dumps(settings))
        self.database = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        self.database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF")
        for name, columns in (_TABLES | ({} if oldest else {"task_attachments": _ATTACHMENTS})).items():
            self.database.execute(f"CREATE TABLE {name} ({columns})")
        for name in [] if oldest else _LATER_COLUMNS.split():
            self.database.execute(f"ALTER TABLE tasks ADD COLUMN {name}")

    def close(self):
        self.database.close()

    def insert(self, table, **values):
        row = [json.dumps(value) if isinstance(value, dict | list) else value for value in values.values()]
        statement = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(row))})"
        return self.database.execute(statement, row).lastrowid

    def card(self, number, status="ready", *, parents=(), **values):
        usual = {"title": f"Card {number}", "assignee": "builder", "created_by": "user", "created_at": AT}
        done = {"completed_at": AT + 9} if status == "done" else {}
        self.insert("tasks", id=card_id(number), status=status, **usual | {"workspace_kind": "scratch"} | done | values)
        self.event(number, "created", {"status": "ready"})
        for parent in parents:
            self.link(parent, number)
        return card_id(number)

    def change(self, number, **values):
        settings = ", ".join(f"{name} = ?" for name in values)
        self.database.execute(f"UPDATE tasks SET {settings} WHERE id = ?", [*values.values(), card_id(number)])

    def link(self, parent, child):
        self.insert("task_links", parent_id=card_id(parent), child_id=card_id(child))

    def event(self, number, kind, payload=None, **values):
        self.insert("task_events", task_id=card_id(number), kind=kind, payload=payload, **{"created_at": AT} | values)

    def comment(self, number, body, author="user"):
        self.insert("task_comments", task_id=card_id(number), author=author, body=body, created_at=AT + 2)

    def run(self, number, outcome="completed", **values):
        usual = {"profile": "builder", "started_at": AT + 1, "ended_at": AT + 9 if outcome else None}
        status = outcome or "running"
        return self.insert("task_runs", task_id=card_id(number), outcome=outcome, status=status, **usual | values)

    def attach(self, number, name, content):
        if content is not None:
            self.write(f"attachments/{card_id(number)}/{name}", content)
        stored = f"/elsewhere/.hermes/kanban/attachments/{card_id(number)}/{name}"
        described = {"filename": name, "stored_path": stored, "size": len(content or b""), "created_at": AT}
        self.insert("task_attachments", task_id=card_id(number), uploaded_by="user", **described)

    def write(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)

    def fill(self, count):
        """Each card has a run, a comment and five events, and most wait for the one before."""
        self.database.execute("BEGIN")
        ids = [card_id(number * 2654435761 % 2**32) for number in range(count)]  # Scattered, as real ones are.
        for number, card in enumerate(ids):
            at = AT + 10 * number
            parents = [ids[number - 1]] if number % 5 else []
            status = "done" if number % 5 < 3 else "ready" if number % 5 == 3 else "todo"
            body = "Reconcile the **ledger**, and say what was odd. " * 8
            self.card(card, status, parents=parents, body=body, assignee=f"agent-{number % 7}", created_at=at)
            facts = {"changed_files": ["ledger/report.py", "tests/test_report.py"], "tests_run": 12}
            outcome = "completed" if status == "done" else "crashed"
            run = self.run(
                card,
                outcome,
                summary="Reconciled, with two odd entries.",
                metadata=facts,
                started_at=at + 1,
                ended_at=at + 9,
            )
            self.comment(card, "The second quarter needs another look.")
            self.event(card, "claimed", {"lock": "host:1", "run_id": run}, run_id=run, created_at=at + 1)
            self.event(card, "spawned", {"pid": 4242}, run_id=run, created_at=at + 2)
            self.event(card, "commented", {"author": "user", "len": 38}, created_at=at + 5)
            self.event(card, outcome, {"summary": "Reconciled, with two odd entries."}, run_id=run, created_at=at + 9)
        self.database.execute("COMMIT")
        return ids


def fingerprint(folder):
    """Differs if anything in the folder is made, removed or written to."""
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest())
        for path in [Path(folder), *Path(folder).rglob("*")]
    }
