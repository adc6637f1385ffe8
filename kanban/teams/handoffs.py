"""Packs tell members to make the next card themselves. When the board has that card, or would make it, they get it."""

from dataclasses import dataclass

from kanban.actor import Actor
from kanban.flow.fields import MAX_TEXT
from kanban.lifecycle.events import record, update
from kanban.lifecycle.graph import add_link, path_between
from kanban.lifecycle.moves import reconsider
from kanban.models import Board, Card, Lane, Run
from kanban.models.card import CrewStep
from kanban.teams import loop, verdicts
from kanban.teams.seats import Crew, crew_on
from profiles.models import Profile


@dataclass(frozen=True)
class Wish:
    """The card that someone asks for."""

    title: str
    body: str
    assignee: Profile | None
    parents: list[Card]


def existing_or_due(board: Board, wish: Wish, actor: Actor) -> Card | None:
    """None if the wish is for an ordinary new card."""
    crew = crew_on(board)
    if crew is None or wish.assignee is None:
        return None
    run, name = actor.run, wish.assignee.name
    if crew.tests(name):
        return _qa_card(crew, wish, actor)
    if run is None:
        return None
    if run.own_card.is_qa and crew.builds(name) and not _has_passed(run):
        return _with_more_said(run.own_card.subcards.filter(assignee=name, cancelled=False).first(), wish, actor)
    if rework := crew.builds(name) and _rework_after(wish.parents):
        return rework
    return _planned_card(run, wish, actor)


def place(card: Card, actor: Actor) -> None:
    """Gives a new card its part in the loop."""
    crew, run = crew_on(card.board), actor.run
    if crew and crew.tests(card.assignee_id):
        _take_as_qa(card, crew, actor)
    if crew and run and _is_built_outside(card, crew, run):
        update(card, crew_step=CrewStep.BUILD)
        return
    if not loop.is_built(card, crew):
        return
    if run is None or not run.own_card.is_qa or _has_passed(run):
        update(card, crew_step=CrewStep.BUILD)
        return
    # It may become the rework, which waits for the verdict and for nothing else.
    card.parent_links.all().delete()
    add_link(run.own_card, card)
    reconsider(card)


def _take_as_qa(card: Card, crew: Crew, actor: Actor) -> None:
    """For work that waits with no QA card. Failed work is checked again only if a founder asks."""
    parents = list(Card.objects.filter(child_links__child=card)[:2])
    if len(parents) != 1 or not loop.is_stalled(build := parents[0].original):
        return
    if (actor.run is None or loop.unchecked(build)) and loop.waiting_child(parents[0], [card.assignee_id or ""]):
        loop.qa_for(parents[0], crew, actor)


def _is_built_outside(card: Card, crew: Crew, run: Run) -> bool:
    """Otherwise a member could have the code changed, with no QA, by naming any other agent."""
    owner, ours = card.assignee, crew.has(run.profile) or bool(run.own_card.crew_step)
    codes = owner and owner.engine and owner.changes_code and not (owner.is_reviewer or crew.has(owner.name))
    return bool(crew.testers and ours and codes and card.lane == Lane.FOUNDERS)


def _qa_card(crew: Crew, wish: Wish, actor: Actor) -> Card | None:
    if (run := actor.run) and loop.is_built(run.own_card, crew):
        # Whichever parent it names, a builder hands over what it has just built.
        written = {"title": wish.title, "assignee": wish.assignee, "made_by": run}
        card = loop.qa_for(run.own_card, crew, actor, **written | ({"body": wish.body} if wish.body else {}))
        return _with_more_said(card, wish, actor)
    if len(wish.parents) != 1 or wish.parents[0].crew_step not in (CrewStep.BUILD, CrewStep.REWORK):
        return None
    parent = wish.parents[0]
    checks = Card.objects.filter(parent_links__parent=parent, crew_step=CrewStep.QA, cancelled=False)
    # An agent that sweeps the board for orphans may be mistaken. A founder may want a further check.
    return loop.open_qa(parent.original) or (checks.order_by("created_at").last() if run else None)


def _rework_after(parents: list[Card]) -> Card | None:
    children = Card.objects.filter(parent_links__parent__in=[parent for parent in parents if parent.is_qa])
    return children.filter(crew_step=CrewStep.REWORK, cancelled=False).first()


def _has_passed(run: Run) -> bool:
    return verdicts.verdict_in(run.metadata) == verdicts.PASS


def _planned_card(run: Run, wish: Wish, actor: Actor) -> Card | None:
    """The next step of an idea, which the run now writes. A second one for that member is a card of its own."""
    mine = Card.objects.filter(made_by__card=run.card_id, assignee=wish.assignee, cancelled=False)
    if again := mine.filter(title=wish.title, **loop.UNSTARTED).first():
        return _with_more_said(again, wish, actor)
    children = Card.objects.filter(parent_links__parent=run.card_id, under=run.own_card.root_id or run.card_id)
    planned = children.filter(assignee=wish.assignee, made_by=None, reviews=None, **loop.UNSTARTED).first()
    if planned is None:
        return None
    record(planned, actor, "edited", fields=["body", "title"], previous={"title": planned.title, "body": planned.body})
    body = f"{wish.body}\n\n{planned.body}".strip()[:MAX_TEXT]
    update(planned, title=wish.title, body=body, title_shared=False, made_by=run, created_by=actor.name)
    for parent in wish.parents:
        if not path_between(planned.id, parent.id):
            add_link(parent, planned)
    return planned


def _with_more_said(card: Card | None, wish: Wish, actor: Actor) -> Card | None:
    """Nothing that an agent wrote for the card is lost."""
    if card and wish.body not in card.body:
        more = f"{card.body}\n\n{actor.name} added: {wish.title}\n\n{wish.body}".strip()
        update(card, body=more[:MAX_TEXT], made_by=actor.run)
        record(card, actor, "edited", fields=["body"])
    return card
