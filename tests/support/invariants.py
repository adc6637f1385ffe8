"""What must be true of the database after any command. Written from the rules, not from the code that keeps them."""

from collections import Counter
from graphlib import TopologicalSorter
from itertools import compress

from django.apps import apps
from django.db import connection

from kanban.models import Card, Event, Link, Plan, Run, Wormhole

# Whole rows would take three times as long, after each of thousands of commands.
_OF_CARDS = ["id", "status", "lane", "resume", "cancelled", "under_id", "reviews_id", "wakes_at", "halts_subcards"]
_OF_CARDS += ["assignee__engine", "assignee__user_id"]


def everything():
    """Every row of the product's own tables, to show that nothing changed."""
    models = [model for model in apps.get_models() if model._meta.app_label in ("kanban", "profiles")]
    # Plain SQL, and only where there are rows: it is called thousands of times, and most tables are empty.
    with connection.cursor() as cursor:
        cursor.execute("SELECT " + ", ".join(f"EXISTS (SELECT 1 FROM {model._meta.db_table})" for model in models))
        return {model.__name__: _rows(cursor, model) for model in compress(models, cursor.fetchone())}


def _rows(cursor, model):
    key = ", ".join(f'"{field.column}"' for field in model._meta.pk_fields)
    cursor.execute(f"SELECT * FROM {model._meta.db_table} ORDER BY {key}")
    columns = [column[0] for column in cursor.description]
    return [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]


def check_invariants():
    cards = {card.id: card for card in Card.objects.values_list(*_OF_CARDS, named=True)}
    parents = {card_id: [] for card_id in cards}
    for parent_id, child_id in Link.objects.values_list("parent_id", "child_id"):
        parents[child_id].append(parent_id)
    TopologicalSorter(parents).prepare()  # Raises on a cycle.

    live = Run.objects.filter(ended_at=None, conversation=None).values_list(
        "card_id", "plan_id", "stopped_by", named=True
    )
    assert max(Counter(run.card_id for run in live).values(), default=0) <= 1
    working = {run.card_id for run in live if not run.stopped_by and not run.plan_id}
    assert working == {card.id for card in cards.values() if card.status == "running"}
    plans = Plan.objects.values_list("id", "card_id", "state", "made", "revision", named=True)
    drafting = {plan.id for plan in plans if plan.state == "drafting"}
    assert {run.plan_id for run in live if run.plan_id and not run.stopped_by} <= drafting
    assert drafting <= {run.plan_id for run in live}
    for plan in plans:
        if plan.card_id and plan.state in ("queued", "drafting", "waiting"):
            assert cards[plan.card_id].status == "triage"
        assert not plan.made or plan.state == "accepted"
        assert plan.revision or plan.state not in ("waiting", "accepted")

    open_wormholes = dict(Wormhole.objects.filter(closed_at=None).values_list("card_id", "made_block"))
    history = Event.objects.order_by("id").values_list("card_id", "payload")
    told = {card_id: payload["status"] for card_id, payload in history if "status" in payload}
    for card in cards.values():
        waits = [parent_id for parent_id in parents[card.id] if not _lets_go(cards[parent_id], card)]
        assert told[card.id] == card.status, "the history ends where the card is"
        if card.status in ("ready", "todo"):
            assert bool(waits) == (card.status == "todo"), (card.status, waits)
        if card.status == "ready" and card.resume == "work":
            assert card.assignee__engine
        if card.status == "with_human":
            assert card.assignee__user_id
        if card.status == "archived":
            assert card.id not in open_wormholes
        if card.status == "blocked" and card.lane == "h":
            assert card.id in open_wormholes, "nothing else could unblock it"
        if card.status == "review" and card.lane == "h":
            assert any(other.reviews_id == card.id and other.status != "archived" for other in cards.values())
        if card.status == "running" and card.reviews_id:
            assert cards[card.reviews_id].status in ("review", "done", "archived")
        assert card.wakes_at is None or card.status == "scheduled"
        assert not card.halts_subcards or card.status in ("blocked", "triage")
    for card_id, made_block in open_wormholes.items():
        assert not made_block or cards[card_id].status == "blocked"


def _lets_go(parent, child):
    if parent.cancelled:
        return parent.under_id == child.id
    return parent.status in ("done", "archived") or (parent.status == "review" and child.reviews_id == parent.id)
