"""What the runs of an orchestrator, a lead and a role are told, beyond what every run is."""

from collections.abc import Iterable, Iterator

from kanban.models import Card, Lane, Layer, PlanState, Role
from kanban.models.card import in_words
from kanban.organization import branching, contracts, routes, tickets, verdicts
from kanban.organization.roles import role_on
from kanban.queries.quoting import PART_LIMIT, quote

_ORCHESTRATOR = f"""\
You are the one orchestrator of this ticket. You plan it, and you answer for the result. The leads' roles do the work.
1. Propose a plan with a card for each domain that is needed, and then stop:
   {routes.PLAN_COMMAND}.
   {{"summary": "...", "cards": [{{"key": "build", "title": "...", "body": "...", "assignee": "LEAD", "input": {{}},
   "parents": []}}]}}
   `input` must meet the lead's contract. Name `parents` only where a card needs another's result. `cancels` lists the
   ids of cards that you handed out earlier and no longer need.
2. Say whether the plan needs a founder's approval (`needed` or `not-needed`), and why. It does when the ticket is
   unclear, or the work is costly, public or hard to undo. A plan that waits for another ticket always does.
3. You run again when those cards are done. Then complete the ticket with a summary of the whole, or propose a further
   plan. Completing it while cards are still under way lets them finish. A founder reviews all their work at once."""

_LEAD = """\
You lead this domain, and answer for its result. Your roles do the work.
1. Make a card for each piece of it (kanban_create, or `cockpit flow create TITLE --assignee ROLE --input JSON`), with
   a body that needs no other context. Cards run side by side unless you name parents: make a test wait for the work
   that it tests, and a release for the test. For another domain's work, give a card to its lead.
2. Link each card as a parent of yours, and block with kind `dependency`.
3. You run again when they are done. Check their results, and complete your card."""

_SPECIALIST = """\
Do this card's work yourself, and nothing beyond it. What you need from any other role goes through your lead: say it
in your result."""

_OWN_WORKTREE = """\
Your worktree holds all that has been merged into the ticket's branch so far. When you complete the card, your changes
are merged into that branch. If they conflict, the card comes back to you."""


def sections(card: Card) -> dict[str, Iterable[str]]:
    """By heading. A board with no organization has none."""
    role = None if card.reviews_id else role_on(card.board, card.assignee_id)
    if role is None:
        return {}
    ticket = tickets.ticket_of(card)
    return {
        "Your role": _role(card, ticket, role),
        "Who you can give work to": roster(role),
        "The ticket that your card is part of": _ticket(ticket) if card.lane == Lane.HANDED_OUT else (),
        "Changes that founders asked for in the ticket, newest first": _steering(ticket),
        "Your earlier plans, newest first": _plans(ticket) if role.layer == Layer.ORCHESTRATOR else (),
        "Cards that you handed out": _handed_out(card),
        "Tests that failed, and have not passed since": _failures(card),
        "Cards that were discarded after their work was merged": _left_in(ticket)
        if role.layer != Layer.SPECIALIST
        else (),
    }


def planners_roster(card: Card, planner: str) -> list[str]:
    """For a planning run. Empty unless the planner has a role."""
    role = role_on(card.board, planner)
    return [*roster(role)] if role else []


def roster(giver: Role) -> Iterator[str]:
    for role in routes.takers(giver):
        lines = [f"{role.title}. {role.description}".strip()]
        if (domain := role.domain) and role.layer == Layer.LEAD:
            said = {"Answers for": domain.responsible, "Not for": domain.not_responsible}
            lines += [f"{label}: {', '.join(items)}." for label, items in said.items() if items]
        agreed = {"Input": role.inputs, "Result": role.outputs}
        lines += [f"{label}: {contracts.in_words(schema)}" for label, schema in agreed.items() if schema]
        yield quote(f"{role.profile_id} ({role.cardinality})", "\n".join(lines))


def _role(card: Card, ticket: Card, role: Role) -> Iterator[str]:
    yield {Layer.ORCHESTRATOR: _ORCHESTRATOR, Layer.LEAD: _LEAD}.get(Layer(role.layer), _SPECIALIST)
    if role.layer == Layer.ORCHESTRATOR and (cause := tickets.why_approval_is_required(ticket)):
        yield f"{cause} Your next plan waits for approval whatever you decide. Hand out work only in a plan."
    if branching.ticket_above(card):
        yield _OWN_WORKTREE
    yield from contracts.describe(role)


def _ticket(ticket: Card) -> Iterator[str]:
    parts = {"": ticket.title, "Details: ": ticket.body, "Wanted: ": ticket.wanted, "Context: ": ticket.context}
    text = "\n".join(f"{label}{text}" for label, text in parts.items() if text)
    yield quote(f"{ticket.id}, as background. Do only your own card's part", text, 2 * PART_LIMIT)


def _steering(ticket: Card) -> Iterator[str]:
    for event in ticket.events.filter(kind="steered").order_by("-id")[:10]:
        yield quote(f"{event.actor} (founder) asked", str(event.payload.get("note", "")), 4 * PART_LIMIT)


def _plans(ticket: Card) -> Iterator[str]:
    for plan in [plan for plan in tickets.plans_of(ticket) if plan.revision][:5]:
        newest = plan.revisions.get(number=plan.revision)
        cards = [
            f"{each['key']}: {each['title']} ({each.get('assignee')})" for each in newest.document.get("cards", [])
        ]
        edited = f", after {newest.author} edited it" * (plan.revision > 1)
        lines = [quote(f"{plan.id} was {plan.state} by {plan.closed_by}{edited}", "\n".join(cards))]
        if plan.state == PlanState.REJECTED and plan.reason:
            lines.append(quote(f"{plan.closed_by} (founder) gave the reason", plan.reason, 4 * PART_LIMIT))
        yield "\n".join(lines)


def _handed_out(card: Card) -> Iterator[str]:
    """Those that are its parents are among the handoffs."""
    others = Card.objects.filter(under__in={card, card.original}, lane=Lane.HANDED_OUT, reviews=None, reworks=None)
    for other in others.exclude(child_links__child=card).order_by("-created_at")[:30]:
        state = "was discarded" if other.cancelled else f"is {in_words(other.status)}"
        yield quote(f"{other.id}, for {other.assignee_id}, {state}", f"{other.title}\n{other.summary}".strip())


def _left_in(ticket: Card) -> Iterator[str]:
    for card in tickets.discarded_but_merged(ticket)[-30:]:
        yield quote(
            f"{card.id}, up to commit {card.merged_commit[:12]}. It stays unless a card takes it out", card.title
        )


def _failures(card: Card) -> Iterator[str]:
    for test in verdicts.failures_under(card.original):
        yield quote(f"{test.assignee_id} reported FAIL on {test.id}. What waited for it was discarded", test.summary)
