"""What reads across many cards: search, the report, insights, usage, tenants' pages and a run's context."""

import random
import subprocess
import sys
from datetime import timedelta
from functools import partial
from itertools import pairwise
from urllib.parse import quote

import django

from tests.benchmarks.features.measure import Measure
from tests.benchmarks.pages import Founder

USUAL_CARDS = 1000
USUAL_PARENTS = 5
STATUSES = (*["archived"] * 6, *["done"] * 3, "triage", "todo", "ready", "with_human", "blocked", "review", "scheduled")
AGENTS = ("builder", "writer", "reviewer")
BRIEFED = "t_ffffffff"

PAGES = {
    "Search page, a first letter": "/search/?q=r",
    "Search page, words that every card has": f"/search/?q={quote('some det')}",
    "Search page, a rare word": "/search/?q=w4711",
    "Search page, Chinese": f"/search/?q={quote('数据')}",
    "Report page, the board's first": "/b/main/report/",
    "Report page, 24 hours": "/b/main/report/?since=24h",
    "Insights, 7 days": "/insights/",
    "Insights, 90 days of one board": "/insights/?period=90d&board=main",
    "Agents page": "/agents/",
    "Boards page": "/boards/",
    "Usage page": "/usage/?period=total",
    "The count of what needs a founder": "/notifications/news/",
    "A tenant's page": "/t/?tenant=acme",
    "A tenant's delivered work, page 2": "/t/?tenant=acme&section=delivered&page=2",
}
COMMANDS = (("flow", "search", "ledger"), ("report", "--peek"), ("flow", "usage"), ("flow", "usage", "--per", "card"))


def measures(cockpit, times):
    cockpit.serve("--no-dispatch").flow("create-board", "main")
    cockpit.run("user", "create", "customer", "--tenant", "acme")
    for name in AGENTS:
        cockpit.agent(name, "echo Done.")
    environment = cockpit.env | {"DJANGO_SETTINGS_MODULE": "cockpit.settings"}
    subprocess.run([sys.executable, "-m", __name__, str(times)], env=environment, check=True)
    founder, size = Founder(cockpit), f"{USUAL_CARDS:,} cards"
    for name, path in PAGES.items():
        yield Measure(name, size, partial(founder.send, path))
    for words in COMMANDS:
        yield Measure(f"`cockpit {' '.join(words)}`", size, partial(cockpit.run, *words))
    context = partial(cockpit.run, "kanban", "context", BRIEFED)
    yield Measure("A run's context, by `cockpit kanban context`", f"{USUAL_PARENTS} parents", context)


def fill(times):
    """Ninety days of work. Half of it is a tenant's, and whatever is finished has had a run."""
    from kanban.models import Card, Comment, Event, Link, Machine, Run, Share
    from kanban.transaction import write

    chance = random.Random(0)
    cards = [_card(number, chance) for number in range(USUAL_CARDS * times)]
    finished = [card for card in cards if card.completed_at]
    briefed = Card(id=BRIEFED, board_id="main", title="Sum it up", status="ready", assignee_id="writer")
    with write():
        machine = Machine.objects.create(id="0" * 32, name="elsewhere", max_runs=0)
        Card.objects.bulk_create([*cards, briefed])
        Run.objects.bulk_create(_run(card, machine, chance) for card in finished)
        waiting = (pair for pair in pairwise(cards) if pair[1].status == "todo")
        parents = ((parent, briefed) for parent in finished[: USUAL_PARENTS * times])
        Link.objects.bulk_create(Link(parent=parent, child=child) for parent, child in [*waiting, *parents])
        Comment.objects.bulk_create(Comment(card=card, author="founder", body="Looks right.") for card in cards[::10])
        Share.objects.bulk_create(Share(card=card, tenant_id="acme", text="On its way.") for card in cards[::50])
        history = [("created", card, card.created_at) for card in cards]
        history += [("archived", card, card.moved_at) for card in cards if card.status == "archived"]
        Event.objects.bulk_create(
            Event(board_id="main", card=card, kind=kind, actor="founder", created_at=at) for kind, card, at in history
        )


def _card(number, chance):
    from django.utils import timezone

    from kanban.models import Card

    status, began = STATUSES[number % len(STATUSES)], timezone.now() - timedelta(hours=2, days=chance.uniform(0, 90))
    words = " ".join(f"w{int(chance.paretovariate(0.3)) % 50_000}" for _ in range(40))
    card = Card(
        id=f"t_00{number * 2654435761 % 2**24:06x}",  # Scattered, as real ones are.
        board_id="main",
        title=f"Reconcile the ledger of region {number}" if number % 50 else f"修复数据库 {number}",
        title_shared=True,
        body=f"Some **details** of the work. {words}. More details follow.",
        status=status,
        assignee_id=AGENTS[number % len(AGENTS)],
        tenant_id=None if number // len(STATUSES) % 2 else "acme",
        reason="Waiting" * (status == "blocked"),
        created_at=began,
    )
    if status in ("done", "archived"):
        card.started_at, card.summary = began, "Reconciled, with two odd entries."
        card.completed_at = card.moved_at = began + timedelta(minutes=chance.uniform(1, 90))
    return card


def _run(card, machine, chance):
    from kanban.models import Run

    outcome = chance.choice(["completed"] * 5 + ["crashed", "rate_limited"])
    facts = {"profile": card.assignee_id, "engine": "claude", "cost": 0.4, "outcome": outcome, "mark": 0}
    return Run(card=card, board_id="main", machine=machine, started_at=card.started_at, ended_at=card.moved_at, **facts)


if __name__ == "__main__":
    django.setup()
    fill(int(sys.argv[1]))
