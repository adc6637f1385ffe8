"""The board that both sides get. It is written into Hermes's database, and the cockpit imports it from there."""

import json
import random
import sqlite3
import time
from contextlib import closing

PROFILES = ("ops", "engineer", "reviewer", "writer", "researcher")
# One cycle of 20 live cards. The card after a "ready" one is its waiting child.
MIX = ("ready", "todo") * 4 + ("done",) * 6 + ("triage", "blocked") * 2 + ("running", "review")
WORDS = (
    "export",
    "invoice",
    "tenant",
    "retry",
    "schema",
    "login",
    "cache",
    "report",
    "deploy",
    "verify",
    "queue",
    "billing",
)
# The first card of this many cycles is on the first screenful of whichever column it is in.
LAPS = 5
AT_THE_TOP = 100


def card_id(index):
    return f"t_{index:08x}"


def seed(database, live, archived=0):
    """Write cards with ~700-byte bodies, 2 comments, 6 events, links and runs."""
    rng = random.Random(1)
    now = int(time.time())

    def prose(words: int) -> str:
        return " ".join(rng.choices(WORDS, k=words))

    with closing(sqlite3.connect(database)) as db, db:

        def insert(table: str, **row: object) -> None:
            marks = ",".join("?" * len(row))
            db.execute(f"INSERT INTO {table} ({','.join(row)}) VALUES ({marks})", [*row.values()])

        for index in range(live + archived):
            card, slot = card_id(index), index % len(MIX)
            status = MIX[slot] if index < live else "archived"
            owner, born = rng.choice(PROFILES), now - rng.randrange(60, 600)
            finished = status in ("done", "archived")
            insert(
                "tasks",
                id=card,
                title=f"{prose(6)} #{index}",
                body=f"## Story\n{prose(70)}\n\n## Accept\n- {prose(12)}\n- {prose(12)}",
                assignee=owner,
                status=status,
                priority=AT_THE_TOP if index < live and slot == 0 and index < LAPS * len(MIX) else rng.randrange(10),
                tenant=rng.choice(("acme", "globex", None)),
                created_by="founder",
                created_at=born,
                started_at=born if finished or status == "running" else None,
                completed_at=born + 30 if finished else None,
            )
            if MIX[slot] in ("todo", "done") and MIX[slot - 1] in ("ready", "done"):
                insert("task_links", parent_id=card_id(index - 1), child_id=card)
            for _ in range(2):
                insert("task_comments", task_id=card, author=owner, body=prose(25), created_at=born)
            last = "completed" if finished else "blocked" if status == "blocked" else "edited"
            for kind in ("created", "assigned", "commented", "commented", "edited", last):
                payload = json.dumps({"by": owner})
                insert("task_events", task_id=card, kind=kind, payload=payload, created_at=born)
            if finished:
                insert(
                    "task_runs",
                    task_id=card,
                    profile=owner,
                    status="done",
                    outcome="completed",
                    summary=prose(30),
                    started_at=born,
                    ended_at=born + 30,
                )
