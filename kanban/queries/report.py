"""A board's status report, made from its state alone. Every list is bounded, and says how much it left out."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, tzinfo

from django.db.models import F, Max
from django.utils import timezone

from kanban.dispatch import health
from kanban.models import Board, Card, Event, Installation, Question, Status
from kanban.models.card import FINISHED, in_words
from kanban.models.plan import PlanState
from kanban.queries import report_rows as rows
from kanban.queries.handoff import Handoff, handoffs_of
from kanban.queries.unindexed import unindexed

MAX_CARDS = 50
_MAX_SHORT = 20
_MAX_PER_PROFILE = 10
_MAX_LISTED = 5
_MAX_TEXT = 400
_MAX_BLOCKER = 1500


@dataclass(frozen=True)
class Fact:
    label: str
    text: str  # May be anyone's words.
    command: str = ""  # Only ever ours.


@dataclass(frozen=True)
class Item:
    title: str
    card_id: str = ""
    facts: list[Fact] = field(default_factory=list)
    items: list["Item"] = field(default_factory=list)
    more: int = 0


@dataclass(frozen=True)
class Section:
    heading: str
    items: list[Item]
    more: int = 0


@dataclass(frozen=True)
class Report:
    board: str
    title: str
    period: str
    through: int  # The newest event that it covers.
    sections: list[Section]


def last_report(board: Board) -> Event | None:
    return Event.objects.filter(unindexed(board=board), card=None, kind="reported").last()


def report_of(board: Board, zone: tzinfo, since: datetime | None = None) -> Report:
    through = Event.objects.aggregate(newest=Max("id"))["newest"] or 0
    if since:
        completed, period = rows.completed_since(board.slug, since), f"Since {_moment(since, zone)}."
    elif last := last_report(board):
        completed = rows.completed_between(board.slug, last.payload["through"], through)
        period = f"Since the last report, of {_moment(last.created_at, zone)}."
    else:
        completed, period = rows.completed_ever(board.slug), "This is the board's first report."
    shown, more = rows.first(completed.order_by(F("completed_at").desc(nulls_last=True)), MAX_CARDS)
    handoffs = handoffs_of(shown)
    sections = [
        Section(
            "Completed since last report" if since is None else f"Completed since {_moment(since, zone)}",
            list(_completed(handoffs)),
            more,
        ),
        _by_profile(board),
        _blocked(board),
        _risks(board, handoffs),
        _planned(board, zone),
    ]
    return Report(
        board.slug, f"{board.name} status - {timezone.now().astimezone(zone):%Y-%m-%d}", period, through, sections
    )


def _completed(handoffs: dict[Card, Handoff]) -> Iterator[Item]:
    kept, checks, children = rows.artifacts(handoffs), rows.checks(handoffs), rows.children(handoffs)
    for card, handoff in handoffs.items():
        seen = [
            f"{command} ({'passed' if passed else 'failed'}, run by the cockpit)"
            for command, passed in checks[card.id][-1:]
        ]
        claimed = [f"{item} (claimed)" for item in handoff["Verification"]]
        facts = [
            Fact("Summary", _short(card.summary or card.result)),
            Fact("Owner", card.assignee_id or ""),
            Fact("Artifacts", _listed(handoff["Artifacts"] or list(dict.fromkeys(name for (name,) in kept[card.id])))),
            Fact("Verification", _listed([*seen, *claimed]) or "None was recorded."),
            Fact("Downstream", _listed([f"{child} is {in_words(status)}" for child, status in children[card.id]])),
        ]
        yield _item(card, facts)


def _by_profile(board: Board) -> Section:
    order = (Status.RUNNING, Status.WITH_HUMAN, Status.READY)
    counts: dict[str, dict[str, int]] = {}
    for name, status, count in rows.counts_by_owner(board.slug, order):
        counts.setdefault(name, {})[status] = count
    items = []
    for name, tally in sorted(counts.items())[:MAX_CARDS]:
        own: list[Card] = []
        for status in filter(tally.get, order):
            own += rows.first_of(board.slug, status, name, limit=_MAX_PER_PROFILE)[: _MAX_PER_PROFILE - len(own)]
        summary = ", ".join(f"{tally[status]:,} {Status(status).label.lower()}" for status in order if status in tally)
        listed = [Item(f"{card.title} ({card.get_status_display().lower()})", card.id) for card in own]
        items.append(Item(f"{name}: {summary}", items=listed, more=sum(tally.values()) - len(own)))
    return Section("Running/ready by profile", items, len(counts) - len(items))


def _blocked(board: Board) -> Section:
    shown, more = rows.first_in(board.slug, Status.BLOCKED, MAX_CARDS)
    kinds = {card_id: asked[-1][0] for card_id, asked in rows.questions(shown).items()}
    steps: dict[str | None, tuple[str, str]] = {
        Question.Kind.GAVE_UP: ("Read its log, and mend the cause or hand it off. To retry it:", "collapse {}"),
        Question.Kind.ASKED: ("Answer its question:", "collapse {} --note ANSWER"),
        Question.Kind.LIMIT: ("Discard it, or grant the further allowance:", "collapse {}"),
        Question.Kind.FAULT: ("Mend the fault, then resume it:", "collapse {}"),
        None: ("Give it what it lacks in a comment, then:", "unblock {}"),
    }
    items = []
    for card in shown:
        step, words = steps[kinds.get(card.id)]
        facts = [
            Fact("Owner", card.assignee_id or "nobody"),
            Fact(
                "Gave up" if kinds.get(card.id) == Question.Kind.GAVE_UP else "Blocker",
                _short(card.reason, _MAX_BLOCKER),
            ),
            Fact("Next action", step, f"cockpit flow {words.format(card.id)}"),
            Fact("Who acts", (card.held_by_person and card.assignee_id) or "a founder"),
        ]
        items.append(_item(card, facts))
    return Section("Blocked/gave_up items", items, more)


def _risks(board: Board, completed: dict[Card, Handoff]) -> Section:
    slug = board.slug
    lists = (rows.asking(slug), rows.unmerged(slug), rows.stranded(slug))
    asking, unmerged, stranded = ((found[:_MAX_SHORT], max(0, len(found) - _MAX_SHORT)) for found in lists)
    groups = [asking, rows.first_in(slug, Status.REVIEW, _MAX_SHORT), unmerged, stranded]
    (questions, _), (reviews, _), (merges, _), (orphans, _) = groups

    facts = defaultdict[Card, list[Fact]](list)
    asked = rows.questions(questions)
    for card in questions:
        answer = f"cockpit flow collapse {card.id} --note ANSWER"
        facts[card] += [Fact("Question", _short(text), answer) for _, text in asked[card.id][-1:]]
    review_cards = rows.review_cards(reviews)
    for card in reviews:
        reviewer = next((each for each, status in review_cards[card.id] if status not in FINISHED), None)
        decision = Fact("Decision", "Request changes to its work, or approve it:", f"cockpit flow approve {card.id}")
        facts[card].append(Fact("In review", f"by an agent, on {reviewer}") if reviewer else decision)
    for card in merges:
        facts[card].append(Fact("Decision", "Its work is not merged:", f"cockpit flow merge {card.id}"))
    for card in orphans:
        text = "It can never start, as a parent was discarded. For the way out:"
        facts[card].append(Fact("Stranded", text, f"cockpit flow why {card.id}"))
    for card, handoff in (handoffs_of(reviews) | completed).items():
        if risks := [
            risk for risk in handoff["Residual risk"] if risk.lower().rstrip(".") not in ("none", "n/a", "no")
        ]:
            facts[card].append(Fact("Residual risk", _listed(risks)))
    items = [*_stoppages(board), *(_item(card, its) for card, its in facts.items())]
    return Section("Risks / decisions needed", items, sum(more for _, more in groups))


def _stoppages(board: Board) -> Iterator[Item]:
    if Installation.objects.filter(paused=True).exists():
        yield Item("Everything is paused.", facts=[Fact("Next action", "", "cockpit flow resume")])
    if board.paused:
        yield Item("The board is paused.", facts=[Fact("Next action", "", f"cockpit flow resume --board {board.slug}")])
    if health.trouble():
        yield Item("No card is being dispatched.", facts=[Fact("Next action", "", "cockpit doctor")])


def _planned(board: Board, zone: tzinfo) -> Section:
    groups = [rows.first_in(board.slug, each, _MAX_SHORT) for each in (Status.TODO, Status.SCHEDULED, Status.TRIAGE)]
    plans = board.plans.filter(state=PlanState.WAITING).order_by("created_at")
    items = [
        Item(
            f"Plan: {plan.title}",
            facts=[Fact("Waits for", "a founder to accept it:", f"cockpit flow show-plan {plan.id}")],
        )
        for plan in plans[:_MAX_SHORT]
    ]
    more_plans, parents = plans.count() - len(items), rows.parents(groups[0][0])
    for card in (card for shown, _ in groups for card in shown):
        if card.status == Status.TODO:
            named = [
                f"{parent} ({'discarded' if discarded else status})"
                for parent, status, discarded in parents[card.id]
                if discarded or status not in FINISHED
            ]
            waiting = Fact("Waits for", _listed(named))
        elif card.status == Status.SCHEDULED:
            waiting = Fact("Scheduled", _moment(card.wakes_at, zone) if card.wakes_at else "until it is unblocked")
        else:
            waiting = Fact("Waits for", "a founder's go, in triage" if card.assignee_id else "an owner, in the pool")
        items.append(_item(card, [Fact("Owner", card.assignee_id or ""), waiting]))
    return Section("Next planned graph expansion", items, more_plans + sum(more for _, more in groups))


def _item(card: Card, facts: list[Fact]) -> Item:
    return Item(card.title, card.id, [fact for fact in facts if fact.text or fact.command])


def _listed(items: list[str]) -> str:
    rest = [f"and {len(items) - _MAX_LISTED} more"] if len(items) > _MAX_LISTED else []
    return "; ".join([*map(_short, items[:_MAX_LISTED]), *rest])


def _short(text: str, limit: int = _MAX_TEXT) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else f"{line[:limit]}…"


def _moment(moment: datetime, zone: tzinfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M %Z}"
