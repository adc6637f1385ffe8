"""Everything between "the agent says done" and `done`: sub-cards, verification, and review or a team's QA."""

from kanban.actor import DISPATCHER, Actor
from kanban.lifecycle import limits, reviews
from kanban.lifecycle.creation import placed_under
from kanban.lifecycle.events import record, update
from kanban.lifecycle.graph import add_link, path_between
from kanban.lifecycle.moves import FRESH_ATTEMPTS, give_back, move, queue, reconsider
from kanban.lifecycle.results import says_fail
from kanban.models import Card, Lane, Link, Resume, Run, Status, WorkspaceKind
from kanban.models.card import FINISHED
from kanban.prepared import prepared
from kanban.teams import loop, verdicts

_handed_out = prepared(lambda card: Card.objects.filter(under=card, lane=Lane.HANDED_OUT, cancelled=False))


def needs_a_check_run(card: Card) -> bool:
    """Whether its gates do work outside the database, which only the dispatcher may."""
    in_worktree = card.original.workspace_kind == WorkspaceKind.WORKTREE and not card.reviews_id
    return bool(in_worktree or card.verify_command or handed_out(card))


def handed_out(card: Card) -> list[Card]:
    """The `h` cards directly under this one, whose work counts as its own."""
    return [subcard for subcard in _handed_out(card.id) if card.id not in (subcard.reviews_id, subcard.reworks_id)]


def must_gather(card: Card, run: Run) -> bool:
    """Only a run with no agent, started after they all finished, has their changes in its workspace."""
    if card.reviews_id and says_fail(run.metadata):
        return False  # What the reviewer made becomes the rework.
    subcards = handed_out(card)
    if run.engine or not subcards:
        return bool(subcards)
    parent_ids = set(card.parent_links.values_list("parent_id", flat=True))
    return any(subcard.status not in FINISHED or subcard.id not in parent_ids for subcard in subcards)


def gather(card: Card, run: Run) -> None:
    """Turns the card from what its `h` cards wait for into what waits for them."""
    subcards = handed_out(card)
    released = list(card.descendants.filter(lane=Lane.HANDED_OUT, parent_links__parent=card).exclude(reviews=card))
    Link.objects.filter(parent=card, child__in=released).delete()
    for subcard in subcards:
        if path_between(card.id, subcard.id):
            # It waits for this card through others, so it has to reach a founder on its own.
            update(subcard, **placed_under(None))
        else:
            add_link(subcard, card)
    with_code = card.descendants.filter(lane=Lane.HANDED_OUT, cancelled=False, workspace_kind=WorkspaceKind.WORKTREE)
    if card.original.workspace_kind != WorkspaceKind.WORKTREE and (coder := with_code.first()):
        update(card.original, workspace_kind=WorkspaceKind.WORKTREE, workspace_path=coder.workspace_path)
    update(card.original, gathers=True)
    says = {"parents": [subcard.id for subcard in subcards]}
    queue(card, DISPATCHER, "dependency_wait", run=run, says=says, resume=Resume.GATES, **FRESH_ATTEMPTS)
    for subcard in released:
        reconsider(subcard)


def pass_checks(card: Card, actor: Actor, run: Run | None = None) -> None:
    """The work is committed and verified. What is left is review."""
    if card.is_qa and run is None:
        verdicts.require(card, card.metadata)
    elif card.is_qa and (fault := verdicts.fault_in(card, card.metadata)):
        send_back(card, DISPATCHER, "sent_back", fault, run)
        return
    update(card, resume=Resume.WORK, feedback="", **FRESH_ATTEMPTS)
    if (card.crew_step or card.board.crewed) and loop.finish(card, actor, run):
        return
    if card.reviews_id:
        if says_fail(card.metadata):
            reviews.reject(card, actor, card.summary or card.result, run)
        else:
            reviews.accept(card, actor, run)
    elif card.reworks_id:
        move(card, Status.DONE, actor, "completed", run=run, says={"summary": card.summary})
    elif _needs_review(card):
        reviews.begin(card, actor, run)
    else:
        if _asks_for_review(card):
            # An `h` card with no reviewer's card: the founder's one review of the whole stands in.
            update(card.under.original if card.under else card, needs_review=True)
        reviews.finish(card, actor, "completed", run)


def _needs_review(card: Card) -> bool:
    if card.lane == Lane.HANDED_OUT:
        return reviews.waiting_review_card(card) is not None
    return _asks_for_review(card) or (card.has_changes and (card.board.reviews_changes or card.gathers))


def _asks_for_review(card: Card) -> bool:
    return card.needs_review or bool(card.assignee and card.assignee.requires_review)


def send_back(card: Card, actor: Actor, kind: str, feedback: str, run: Run | None = None) -> None:
    """A gate failed, so the same card goes round again."""
    loop.restart(card, actor)
    limit = limits.on_rework(card.original)
    update(card.original, rounds=card.original.rounds + 1)
    give_back(card, actor, kind, run=run, says={"round": card.original.rounds}, resume=Resume.WORK, feedback=feedback)
    if card.reworks:
        record(card.reworks, actor, "rework_failed", follow_up=card.id)
    if limit.spent:
        limit.stop(card, feedback[-2000:])
