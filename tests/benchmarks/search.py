"""Times search at 100,000 cards, and the pages that look across boards at 10,000.

python -m tests.benchmarks.search [--cards N] [--postgres]
"""

import argparse
import os
import random
import time
from datetime import timedelta
from statistics import median

import django

QUERIES = ("r", "le", "ledger", "details", "reconcile the ledg", "some det", "the some", "w4711", "数据", "absent")
PAGES = ("/agents/", "/insights/", "/insights/?period=90d&board=main", "/boards/", "/notifications/")
LIVE = 10_000


def fill():
    """Live cards. Those that are done and one in five others have run, and one in ten has a comment."""
    from django.utils import timezone

    from kanban.models import Card, Comment, Event, Machine, Run, Status
    from kanban.transaction import write

    chance, now = random.Random(0), timezone.now()
    statuses = [status for status in Status.values if status not in ("archived", "running")]
    cards, runs = [], []
    for number in range(LIVE):
        status = statuses[number % len(statuses)]
        words = " ".join(f"w{int(chance.paretovariate(0.3)) % 50_000}" for _ in range(40))
        began = now - timedelta(hours=2, days=chance.uniform(0, 30))
        ended = began + timedelta(minutes=chance.uniform(1, 90))
        card = Card(
            id=f"t_00{number * 2654435761 % 2**24:06x}",
            board_id="main" if number % 100 else "small",
            title=f"Reconcile the ledger of region {number}" if number % 50 else f"修复数据库 {number}",
            body=f"Some **details** of the work. {words}. More details follow.",
            status=status,
            assignee_id=("builder", "writer", "reviewer")[number % 3],
            reason="Waiting" * (status == "blocked"),
        )
        if status == "done":
            card.started_at, card.completed_at, card.moved_at = began, ended, ended
        cards.append(card)
        if number % 5 == 2 or status == "done":
            outcome = chance.choice(["completed"] * 5 + ["crashed", "rate_limited"])
            facts = {"profile": card.assignee_id, "engine": "claude", "cost": 0.4, "outcome": outcome, "mark": number}
            runs.append(Run(card=card, board_id=card.board_id, started_at=began, ended_at=ended, **facts))
    with write():
        Card.objects.bulk_create(cards, batch_size=500)
        machine = Machine.objects.get()
        for run in runs:
            run.machine = machine
        Run.objects.bulk_create(runs, batch_size=500)
        comments = (Comment(card=card, author="owner", body="The details look right.") for card in cards[::10])
        Comment.objects.bulk_create(comments, batch_size=500)
        events = (Event(board_id=card.board_id, card=card, kind="created", actor="owner") for card in cards)
        Event.objects.bulk_create(events, batch_size=500)


def archive_copies(times):
    """In SQL, as models would take minutes."""
    from django.db import connection

    from kanban.models import Card
    from kanban.transaction import write

    columns = [field.column for field in Card._meta.concrete_fields]
    names = ", ".join(map(connection.ops.quote_name, columns))
    with write(), connection.cursor() as cursor:
        for copy in range(1, times + 1):
            changed = {"id": f"'t_{copy:02x}' || substr(id, 5)", "status": "'archived'", "completed_at": "NULL"}
            values = ", ".join(changed.get(column, connection.ops.quote_name(column)) for column in columns)
            cursor.execute(f"INSERT INTO kanban_card ({names}) SELECT {values} FROM kanban_card WHERE id < 't_01'")


def report(client, address, **query):
    walls, cpus = [], []
    for _ in range(5):
        wall, cpu = time.perf_counter(), time.process_time()
        assert client.get(address, query or None).status_code == 200
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    print(
        f"{median(walls) * 1000:7.1f} ms  {median(cpus) * 1000:7.1f} ms of CPU  {address} {' in '.join(query.values())}"
    )


def measure(cards):
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.db import connection
    from django.test import Client

    from tests.support.board import TestBoard

    def settle():
        if connection.vendor == "postgresql":  # As autovacuum soon would.
            connection.cursor().execute("VACUUM ANALYZE")

    if connection.vendor == "postgresql":
        connection.creation.create_test_db(verbosity=0)
    call_command("migrate", verbosity=0)
    TestBoard().do("create-board", slug="small")
    client = Client()
    client.force_login(User.objects.get(username="owner"))
    fill()
    settle()
    print(f"{LIVE:,} live cards")
    for address in (*PAGES, "/notifications/news/", "/boards/main/delete/"):
        report(client, address)
    archive_copies(cards // LIVE - 1)
    settle()
    print(f"{max(cards // LIVE, 1) * LIVE:,} cards")
    for text in QUERIES:
        report(client, "/search/", q=text)
    report(client, "/search/", q="details", board="small")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cards", type=int, default=100_000)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    if not options.postgres:
        return measure(options.cards)
    from tests.support.postgres import Postgres

    server = Postgres()
    try:
        server.start()
        server.take_over_django()
        return measure(options.cards)
    finally:
        server.stop()


if __name__ == "__main__":
    main()
