"""The `cockpit` command, which also notes in its data folder when it got the write lock and for how long."""

import os
import sys
import time
from pathlib import Path

from django.db import transaction
from django.db.backends.signals import connection_created

FILE = "lock-times"


def install():
    notes = (Path(os.environ["COCKPIT_HOME"]) / FILE).open("a", buffering=1)

    def timing(execute, sql, parameters, many, context):
        result = execute(sql, parameters, many, context)
        is_outermost = len(context["connection"].atomic_blocks) == 1
        if is_outermost and sql.startswith("SELECT pg_advisory_xact_lock"):
            began = time.time()
            transaction.on_commit(lambda: notes.write(f"{began} {time.time() - began}\n"))
        return result

    def watch(connection, **_):
        if timing not in connection.execute_wrappers:
            connection.execute_wrappers.append(timing)

    connection_created.connect(watch, weak=False)


def comment(card, seconds):
    """Once a line comes in, as fast as it can. Prints how many."""
    import django

    django.setup()
    from kanban.actor import OWNER
    from kanban.flow.editing import AddComment
    from kanban.flow.execute import execute

    execute(AddComment.from_values({"task_id": card, "body": "Warming up"}), OWNER)
    print("ready", flush=True)
    sys.stdin.readline()
    count, end = 0, time.monotonic() + seconds
    while time.monotonic() < end:
        execute(AddComment.from_values({"task_id": card, "body": f"Note {count}"}), OWNER)
        count += 1
    print(count)


if __name__ == "__main__":
    install()
    if sys.argv[1] == "comment":
        comment(sys.argv[2], float(sys.argv[3]))
    else:
        from cockpit.client import main

        main()
