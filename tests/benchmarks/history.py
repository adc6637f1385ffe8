"""Gives an SQLite installation years of archived work, in SQL. It needs the boards `main` and `side`, the agent
`builder` and the tenant `acme`.

Each card has ten events and a comment, and most have a run. Card number `n` is of the kind that its last digits say.
"""

from datetime import UTC, timedelta

from django.db import connection

from kanban.models import (
    Attachment,
    Card,
    Comment,
    Event,
    Landing,
    Link,
    Machine,
    Plan,
    Question,
    Relation,
    Run,
    Share,
    Wormhole,
)

APART = timedelta(seconds=90)
_BOARD = "iif(n / 10 % 10 = 9, 'side', 'main')"
_HANDED_OUT, _CODED, _CANCELLED, _ASKED = "n % 10 IN (1, 2)", "n % 10 IN (0, 3, 6)", "n % 20 = 7", "n % 20 = 9"
_TENANTS, _RETRIED = "n / 10 % 5 = 0", "n % 5 = 3"
_COMMIT = "printf('%040x', n)"
_STORY = (
    ("created", '{"assignee": "builder", "status": "ready", "parents": []}'),
    ("edited", '{"fields": ["body"]}'),
    ("claimed", '{"from": "ready", "status": "running", "engine": "command", "lender": "builder"}'),
    ("spawned", '{"pid": 4000}'),
    ("commented", '{"author": "builder", "len": 20}'),
    ("heartbeat", "{}"),
    ("verifying", '{"command": "true"}'),
    ("review_requested", '{"from": "running", "status": "review", "summary": "Reconciled."}'),
    ("approved", '{"from": "review", "status": "done", "summary": "Reconciled."}'),
    ("archived", '{"from": "done", "status": "archived"}'),
)


def add_history(count, ended):
    """`ended` is when the last of the cards was archived. Call it in a transaction, before any card is made."""
    began = ended - count * APART
    Event.objects.update(created_at=began)
    Machine.objects.create(id="retired", name="retired", max_runs=4)
    with connection.cursor() as cursor:
        cursor.execute("CREATE TEMP TABLE numbers (n INTEGER PRIMARY KEY, at TEXT)")
        cursor.execute(
            f"""WITH RECURSIVE counted (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counted WHERE n + 1 < {count})
            INSERT INTO numbers SELECT n, datetime('{began.astimezone(UTC):%F %T}', (n * {APART.seconds}) || ' seconds')
            FROM counted"""
        )
        _add_cards()
        _add_runs()
        _add_events()
        _add_the_rest()
        cursor.execute("DROP TABLE numbers")


def _card(number="n"):
    """Scattered, as real ids are, and each one different."""
    return f"printf('t_%08x', ({number}) * 2654435761 % 4294967296)"


def _add_cards():
    above = _card("n - n % 10")
    _insert(
        Card,
        id=_card(),
        board=_BOARD,
        lane=f"iif({_HANDED_OUT}, 'h', 'q')",
        status="'archived'",
        assignee="'builder'",
        tenant=f"iif({_TENANTS}, 'acme', NULL)",
        priority="n % 7 / 5",
        title="'Audit invoice ' || n",
        body="'Check the **totals** against the bank.'",
        created_by="'founder'",
        **dict.fromkeys(("created_at", "started_at", "moved_at"), "at"),
        completed_at=f"iif({_CANCELLED}, NULL, at)",
        cancelled=_CANCELLED,
        **dict.fromkeys(("under", "root"), f"iif({_HANDED_OUT}, {above}, NULL)"),
        ancestry=f"iif({_HANDED_OUT}, {above} || '/', '')",
        made_by=f"iif({_HANDED_OUT}, 2 * (n - n % 10) + 2, NULL)",
        reviews=f"iif(n % 10 = 4, {_card('n - 1')}, NULL)",
        reworks=f"iif(n % 50 = 5, {_card('n - 2')}, NULL)",
        crew_step="iif(n % 50 = 6, 'build', NULL)",
        shipped_at="iif(n % 50 = 6, at, NULL)",
        workspace_kind=f"iif({_CODED}, 'worktree', 'scratch')",
        has_changes=_CODED,
        **dict.fromkeys(("commit", "merged_commit"), f"iif({_CODED}, {_COMMIT}, '')"),
        summary="'Reconciled.'",
    )


def _add_runs():
    each = {"card": _card(), "board": _BOARD, "machine": "'retired'", "mark": "n", "seconds": "60"}
    each |= dict.fromkeys(("profile", "lender"), "'builder'") | {"engine": "'command'"}
    each |= dict.fromkeys(("started_at", "closed_at", "ended_at"), "at")
    each |= {"input_tokens": "9000", "output_tokens": "700", "cost": "0.05"}
    _insert(Run, _RETRIED, id="2 * n + 1", outcome="'crashed'", error="'It exited 1.'", **each)
    each["commit"] = f"iif({_CODED}, {_COMMIT}, '')"
    _insert(Run, id="2 * n + 2", outcome="'completed'", result="'completed'", verify_passed="1", **each)


def _add_events():
    steps = ", ".join(f"({step}, '{kind}', '{payload}')" for step, (kind, payload) in enumerate(_STORY))
    _insert(
        Event,
        rows=f"numbers CROSS JOIN (VALUES {steps})",
        board=_BOARD,
        card=_card(),
        run="iif(column1 BETWEEN 2 AND 7, 2 * n + 2, NULL)",
        kind="column2",
        actor="iif(column1 BETWEEN 2 AND 7, 'builder', 'founder')",
        payload="column3",
        created_at="at",
    )


def _add_the_rest():
    card = {"card": _card()}
    _insert(Comment, run="2 * n + 2", author="'builder'", body="'Totals agree.'", created_at="at", **card)
    _insert(Link, "n % 10 IN (2, 4, 8)", parent=_card("n - 1"), child=_card())
    _insert(Relation, "n % 50 = 9", other=_card("n - 1"), **card)
    _insert(Landing, _CODED, state="'merged'", commit=_COMMIT, pushed="1", requested_at="at", **card)
    _insert(Wormhole, _ASKED, id="n", opened_at="at", closed_at="at", closed_by="'founder'", **card)
    _insert(Question, _ASKED, wormhole="n", text="'Which bank?'", asked_by="'builder'", asked_at="at")
    _insert(Attachment, "n % 20 = 8", key="printf('%032x', n)", filename="'totals.csv'", size="90", **card)
    shared = {"key": "printf('%016x', n)", "tenant": "'acme'", "text": "'It is audited.'", "created_at": "at"}
    _insert(Share, f"{_TENANTS} AND n % 10 = 0", **shared, **card)
    planned = {"id": "printf('p_%08x', n)", "board": _BOARD, "source": "'decompose'", "created_at": "at"}
    _insert(Plan, "n % 50 = 0", title="'Audit'", state="'accepted'", **planned, **card)


def _insert(model, where="1", /, rows="numbers", **expressions):
    """A row for each number. A field with no expression gets its default."""
    fields = [field for field in model._meta.concrete_fields if field.name in expressions or not field.primary_key]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    values = ", ".join(expressions.get(field.name, "?") for field in fields)
    rest = [field for field in fields if field.name not in expressions]
    assert len(fields) - len(rest) == len(expressions), f"{model.__name__} lacks one of {list(expressions)}"
    connection.connection.execute(
        f"INSERT INTO {model._meta.db_table} ({columns}) SELECT {values} FROM {rows} WHERE {where}",
        [field.get_db_prep_save(field.get_default(), connection) for field in rest],
    )
