"""Review, by a founder or by a reviewer's card, and the rework that a rejection starts."""

from typing import Any

from django.db.models import Q

from kanban.actor import DISPATCHER, Actor, is_chat
from kanban.jobs import enqueue
from kanban.lifecycle import limits, wormholes
from kanban.lifecycle.creation import create_card, placed_under
from kanban.lifecycle.events import record, update
from kanban.lifecycle.graph import add_link, path_between, releases
from kanban.lifecycle.moves import FRESH_ATTEMPTS, give_back, move, queue, reconsider
from kanban.models import Card, Landing, Lane, Link, Resume, Run, Status
from kanban.models.card import UNFINISHED, CrewStep
from kanban.storage import pins
from kanban.teams import specs

SERVES_ANOTHER = Q(lane=Lane.HANDED_OUT) | Q(reviews__isnull=False) | Q(reworks__isnull=False)


def waiting_review_card(card: Card) -> Card | None:
    """Work that was handed out reaches a founder as one review, which no agent gives in their place."""
    if card.gathers and card.lane == Lane.FOUNDERS:
        return None
    children = Card.objects.filter(parent_links__parent=card, status__in=UNFINISHED).order_by("created_at")
    offered = children.filter(assignee__is_reviewer=True, status=Status.TODO, reviews=None)
    suitable = (child for child in offered if _may_review(child, card) and _waits_only_for(child, card))
    return children.filter(reviews=card).first() or next(suitable, None)


def _may_review(child: Card, card: Card) -> bool:
    """An agent chooses a reviewer only inside a plan of its own, whose whole a founder then reviews."""
    if f"{card.id}/" in child.ancestry:
        return False
    if card.lane == Lane.HANDED_OUT:
        return child.root_id == card.root_id
    return not (child.made_by_id or is_chat(child.created_by)) or child.assignee_id == card.board.reviewer_id


def _waits_only_for(child: Card, card: Card) -> bool:
    """A review sees one commit. A card that needs more than that holds is ordinary, and runs after all its parents."""
    others = Card.objects.filter(child_links__child=child).exclude(id=card.id)
    return all(releases(other, child) and (not other.unmerged or path_between(other.id, card.id)) for other in others)


def begin(card: Card, actor: Actor, run: Run | None = None) -> None:
    move(card, Status.REVIEW, actor, "review_requested", run=run, says={"summary": card.summary}, needs_review=False)
    reviewer = card.board.reviewer
    if not adopt_review_card(card) and reviewer and not card.gathers and reviewer.name != card.assignee_id:
        create_card(
            DISPATCHER,
            title=f"Review: {card.title}"[:300],
            assignee=reviewer,
            parents=[card],
            reviews=card,
            **like(card),
        )


def adopt_review_card(card: Card) -> bool:
    """Whether a card in `review`, or in rework, has a reviewer's card. One that has just been added becomes it."""
    review_card = waiting_review_card(card) if card.status == Status.REVIEW or card.resume == Resume.REVIEW else None
    if review_card and review_card.reviews_id is None:
        update(review_card, reviews=card, **_workspace_of(card))
        pins.inherit(review_card)
        reconsider(review_card)
    return review_card is not None


def finish(card: Card, actor: Actor, kind: str, run: Run | None = None) -> None:
    """Into `done`. No card above will answer for a lone `h` card, so it is archived, or shown to a founder."""
    alone = card.lane == Lane.HANDED_OUT and card.under_id is None
    if alone and (card.has_changes or card.needs_review):
        changes = {"lane": Lane.FOUNDERS, "needs_review": False}
        move(card, Status.REVIEW, actor, "review_requested", run=run, says={"lane": "q"}, **changes)
        return
    move(card, Status.DONE, actor, kind, run=run, says={"summary": card.summary, "commit": card.commit or None})
    if alone and not card.open_wormhole:
        archive(card, DISPATCHER)


def archive(card: Card, actor: Actor, *, drop: bool = False) -> None:
    """With the finished cards that only served it."""
    steps = [
        *card.descendants.filter(SERVES_ANOTHER, status=Status.DONE),
        *card.review_cards.filter(status=Status.DONE),
    ]
    for each in dict.fromkeys([card, *steps]):
        wormholes.close(each, actor, grant=False)
        move(each, Status.ARCHIVED, actor, "archived")
        enqueue("free_workspace", each, drop=drop)
    if card.crew_step == CrewStep.BUILD:
        specs.close_above(card, actor)


def approve(card: Card, actor: Actor) -> None:
    for review_card in card.review_cards.filter(status__in=UNFINISHED):
        wormholes.close(review_card, actor, grant=False)
        summary = f"Closed: {actor.name} approved {card.id}."
        move(review_card, Status.DONE, actor, "completed", says={"summary": summary}, summary=summary)
    finish(card, actor, "approved")
    if card.board.auto_merge and card.unmerged and card.status == Status.DONE and card.lane == Lane.FOUNDERS:
        request_landing(card, actor)


def request_landing(card: Card, actor: Actor) -> None:
    Landing.objects.filter(card=card).delete()
    # By role, since a founder's own agent acts under the founder's name.
    asker = actor if actor.role == "founder" else DISPATCHER
    Landing.objects.create(card=card, commit=card.commit, requested_by=asker.name)
    record(card, actor, "merge_requested", commit=card.commit)
    enqueue("land", card)


def accept(review_card: Card, actor: Actor, run: Run | None = None) -> None:
    """A reviewer's card is complete, which approves what it reviewed."""
    card = Card.objects.get(id=review_card.reviews_id or "")
    move(review_card, Status.DONE, actor, "completed", run=run, says={"summary": review_card.summary})
    if card.status == Status.REVIEW:
        approve(card, actor)


def reject(review_card: Card, actor: Actor, reason: str, run: Run | None = None) -> None:
    card = Card.objects.get(id=review_card.reviews_id or "")
    if card.status == Status.REVIEW:
        request_changes(card, actor, reason, run)
    review_card.refresh_from_db()
    if review_card.status != Status.TODO:
        queue(review_card, actor, "dependency_wait", run=run, **FRESH_ATTEMPTS)


def request_changes(card: Card, actor: Actor, reason: str, run: Run | None = None) -> Card:
    """Returns the one follow-up card. The original waits for it, and then comes back to `review` without a run."""
    limit = limits.on_rework(card)
    follow_up = _adopt_follow_up(card, run) or create_card(
        actor,
        title=f"Rework: {card.title}"[:300],
        assignee=card.assignee,
        triage=True,
        skills=card.skills,
        max_runtime=card.max_runtime,
        max_retries=card.max_retries,
        locks=[lock.name for lock in card.locks.all()],
        **like(card),
    )
    add_link(follow_up, card)
    says = {"reason": reason, "commit": card.commit or None, "follow_up": follow_up.id}
    changes = {"resume": Resume.REVIEW, "rounds": card.rounds + 1, "reviewed_commit": card.commit}
    move(card, Status.TODO, actor, "changes_requested", run=run, says=says, **changes)

    update(follow_up, held_by_person=card.held_by_person)
    give_back(follow_up, actor, "promoted", reworks=card, feedback=reason, **_workspace_of(card))
    pins.inherit(follow_up)
    if limit.spent:
        limit.stop(follow_up)
    return follow_up


def _adopt_follow_up(card: Card, run: Run | None) -> Card | None:
    unstarted = (Status.TRIAGE, Status.TODO, Status.READY)
    made = Card.objects.filter(made_by=run, assignee=card.assignee_id, status__in=unstarted, started_at=None)
    follow_up = made.order_by("created_at").first() if run else None
    if follow_up:
        while cycle := path_between(card.id, follow_up.id):
            Link.objects.filter(parent=cycle[-2], child=follow_up).delete()
        update(follow_up, lane=card.lane, **placed_under(card))
    return follow_up


def _workspace_of(card: Card) -> dict[str, Any]:
    return {"workspace_kind": card.workspace_kind, "workspace_path": card.workspace_path}


def like(card: Card) -> dict[str, Any]:
    return {
        **_workspace_of(card),
        "board": card.board,
        "lane": card.lane,
        "tenant_id": card.tenant_id,
        "priority": card.priority,
        "title_shared": False,
        "under": card,
    }


def offer_as_review(card: Card) -> None:
    """A reviewer's card that is queued under a card already in `review` still becomes its review."""
    if card.status == Status.TODO and card.assignee and card.assignee.is_reviewer:
        for parent in Card.objects.filter(child_links__child=card):
            adopt_review_card(parent)
        card.refresh_from_db()
