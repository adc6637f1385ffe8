"""What runs may spend, and what they have spent."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce
from pydantic import BeforeValidator, model_validator

from kanban.actor import Actor
from kanban.durations import format_duration, parse_duration
from kanban.errors import NotFoundError
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, CardId, Line, Name, PositiveCount
from kanban.lifecycle import limits, wormholes
from kanban.lifecycle.events import record_general
from kanban.models import Allowance, Board, Budget, Card, Question, Run
from kanban.queries.documents import Document
from kanban.queries.lookup import find_board, find_card, find_profile
from kanban.queries.texts import table
from kanban.queries.usage import Totals, describe_amount, period_start, runs_of, runs_since, totals, totals_by

_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6}
_MAX_AMOUNT = 10**13
_PERIODS = {"run": "a run", "day": "a day", "month": "a month", "total": "in all"}
_COLUMNS = {"run": "id", "card": "subject", "profile": "profile", "board": "board"}

# A tool's caller sends a number.
Amount = Annotated[Line, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value)]


class SetBudget(Command):
    """Set or remove a budget of a board, a profile or a card. A spent budget stops work and opens a wormhole."""

    verb = "budget"

    measure: Annotated[Literal["tokens", "dollars", "seconds", "runs"], Arg("What is counted.", positional=True)]
    amount: Annotated[Amount, Arg("Such as 500k, 12.50, or 2h for seconds.", positional=True)] = ""
    period: Annotated[
        Literal["run", "day", "month", "total"] | None, Arg("By default total for a card, and otherwise day.", "per")
    ] = None
    board: Annotated[Name | None, Arg("The board's own, unless a profile or a card is given.", picks="board")] = None
    profile: Annotated[Name | None, Arg("This profile's, on all boards.", "agent", "PROFILE", picks="profile")] = None
    card: Annotated[CardId | None, Arg("This card's, with those under it.", metavar="ID", picks="card")] = None
    remove: Annotated[bool, Arg("Remove the budget.")] = False

    @model_validator(mode="after")
    def _is_one_budget(self) -> Self:
        if self.profile and self.card:
            raise ValueError("Give only one of --agent and --card")
        if self.remove == bool(self.amount):
            raise ValueError("Give one of AMOUNT and --remove")
        if (self.measure, self.period) == ("runs", "run"):
            raise ValueError("Runs cannot be counted per run. Use --per day, month or total")
        if self.amount:
            _parse_amount(self.measure, self.amount)
        return self

    def run(self, actor: Actor) -> Reply:
        subject, board = self._subject(actor)
        identity = subject | {"measure": self.measure, "period": self.period or ("total" if self.card else "day")}
        old = Budget.objects.filter(**identity).first()
        if self.remove and old is None:
            raise NotFoundError("There is no such budget. `cockpit flow usage` lists them; --per must match.")
        budget = old or Budget(**identity)
        amount = Decimal("Infinity") if self.remove else _parse_amount(self.measure, self.amount)
        # A lower amount is asked about again before any run starts, unless it is per run.
        outdated = old is not None and (amount > old.amount or (amount < old.amount and old.period != "run"))
        if not self.remove:
            budget.amount = amount
            budget.save()
        document = _budget_document(budget)
        event, said = ("budget_removed", "Removed the budget of") if self.remove else ("budget_set", "Set a budget of")
        text = f"{said} {document['budget']} for {document['subject']}."
        record_general(board, actor, event, subject=document["subject"], budget=document["budget"])
        # What founders granted on top of the old amount ends with it.
        Allowance.objects.filter(key__startswith=budget.key_prefix).delete()
        if outdated:
            wormholes.withdraw(Question.objects.filter(allowance__startswith=budget.key_prefix), actor, text)
        if self.remove:
            budget.delete()
        return Reply(text, document)

    def _subject(self, actor: Actor) -> tuple[dict[str, Any], Board | None]:
        """Whose budget it is, and the board whose history tells of it."""
        if self.card:
            card = find_card(self.card, actor)
            return {"card": card}, card.board
        if self.profile:
            return {"profile": find_profile(self.profile)}, None
        board = find_board(self.board, actor)
        return {"board": board}, board


def _parse_amount(measure: str, text: str) -> Decimal:
    if measure == Budget.Measure.SECONDS:
        amount = Decimal(parse_duration(text))
    elif found := re.fullmatch(r"\$?([0-9]{1,14}(?:\.[0-9]{1,6})?)([km]?)", text.lower()):
        amount = Decimal(found[1]) * _MULTIPLES[found[2]]
    else:
        raise ValueError(f"{text[:40]!r} is not an amount. Give a number, such as 40, 12.50, 500k or 2m")
    if not 0 < amount < _MAX_AMOUNT:
        raise ValueError(f"A budget is above zero and below {_MAX_AMOUNT:,}. To stop all work, use `pause`")
    if measure != Budget.Measure.DOLLARS and amount % 1:
        raise ValueError(f"Give a whole number of {measure}")
    return amount


def _budget_document(budget: Budget) -> Document:
    kind = "card" if budget.card_id else "profile" if budget.profile_id else "board"
    return {
        "subject": f"{kind} {getattr(budget, f'{kind}_id')}",
        "measure": budget.measure,
        "period": budget.period,
        "amount": float(budget.amount),
        "budget": f"{describe_amount(budget.measure, budget.amount)} {_PERIODS[budget.period]}",
    }


class ShowUsage(Command):
    """Show the runs, time, tokens and money that were used, and how the budgets stand."""

    verb = "usage"
    writes = False

    per: Annotated[Literal["run", "card", "profile", "board"], Arg("What a row is; by default a profile.")] = "profile"
    period: Annotated[Literal["day", "month", "total"], Arg("Today's or this month's only, in UTC.")] = "total"
    board: Annotated[Name | None, Arg("Only this board's. Left out, it means all.", picks="board")] = None
    profile: Annotated[Name | None, Arg("Only this profile's.", "agent", "PROFILE", picks="profile")] = None
    card: Annotated[CardId | None, Arg("Only this card's, and those under it.", metavar="ID", picks="card")] = None
    limit: Annotated[PositiveCount, Arg("At most this many rows (50), the latest first.", metavar="N")] = 50

    def run(self, actor: Actor) -> Reply:
        runs, budgets = self._chosen(actor)
        if self.per == "card":
            # A chat's turns count under its ticket, or until it has one, under the chat.
            runs = runs.annotate(subject=Coalesce("card__id", "conversation__card__id", "conversation__id"))
        rows = totals_by(_COLUMNS[self.per], runs, self.limit)
        whole, states = totals(runs), [_budget_state(budget) for budget in budgets]
        lines = ([key, *_totals_in_words(used)] for key, used in [*rows.items(), ("(all)", whole)])
        text = table([self.per.upper(), "RUNS", "TIME", "TOKENS", "COST"], lines) if rows else "No runs."
        if states:
            budget_lines = ([state[key] for key in ("subject", "budget", "state")] for state in states)
            text += "\n\n" + table(["BUDGET OF", "AMOUNT", "STATE"], budget_lines)
        listed = [{self.per: key, **_totals_document(used)} for key, used in rows.items()]
        return Reply(text, {"total": _totals_document(whole), "rows": listed, "budgets": states})

    def _chosen(self, actor: Actor) -> tuple[QuerySet[Run], QuerySet[Budget]]:
        runs = runs_since(start := period_start(self.period))
        budgets = Budget.objects.exclude(card__status="archived").select_related("card")
        if self.card:
            card = find_card(self.card, actor)
            cards = Card.objects.filter(Q(id=card.id) | Q(id__in=card.descendants))
            runs = runs_of(card).filter(started_at__gte=start)
            budgets = budgets.filter(
                Q(card__in=cards) | Q(board=card.board_id) | Q(profile__name=card.assignee_id or "")
            )
        elif self.board:
            board = find_board(self.board, actor)
            runs = board.runs.filter(started_at__gte=start)
            budgets = budgets.filter(Q(board=board) | Q(card__board=board) | Q(profile__isnull=False))
        if self.profile:
            runs = runs.filter(profile=find_profile(self.profile).name)
            budgets = budgets.filter(Q(profile=self.profile) | Q(profile=None))
        return runs, budgets


def _totals_in_words(used: Totals) -> list[object]:
    tokens = "unknown" if used.tokens is None else f"{used.tokens:,}"
    return [used.runs, format_duration(used.seconds), tokens, used.cost_in_words]


def _totals_document(used: Totals) -> Document:
    return {
        "runs": used.runs,
        "seconds": round(used.seconds, 3),
        "tokens": used.tokens,
        "cost_usd": None if used.cost is None else float(used.cost),
        "runs_of_unknown_cost": used.runs_of_unknown_cost,
    }


def _budget_state(budget: Budget) -> Document:
    if budget.period == Budget.Period.RUN:
        return _budget_document(budget) | {"used": None, "allowed": None, "spent": False, "state": "watches each run"}
    limit, used = limits.standing_budget(budget), limits.spending(budget)
    amount = describe_amount(budget.measure, limit.used)
    is_known = not used.runs or {"dollars": used.cost, "tokens": used.tokens}.get(budget.measure, 0) is not None
    if budget.measure == Budget.Measure.DOLLARS and used.runs:
        amount = used.cost_in_words
    state = f"{amount if is_known else 'unknown'} of {describe_amount(budget.measure, limit.allowed)}"
    return _budget_document(budget) | {
        "used": float(limit.used) if is_known else None,
        "allowed": limit.allowed,
        "spent": limit.spent,
        "state": f"spent: {state}" if limit.spent else state,
    }
