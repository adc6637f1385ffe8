"""Granting a slot: a `ready` card becomes `running`, and gets the row of its run."""

from kanban.actor import DISPATCHER
from kanban.dispatch.environment import run_token
from kanban.dispatch.processes import new_mark
from kanban.lifecycle import limits
from kanban.lifecycle.events import update
from kanban.lifecycle.moves import move
from kanban.machines.placement import lender_for, slots_on
from kanban.models import Card, Comment, Conversation, Machine, Result, Resume, Run, Status
from kanban.prepared import prepared
from kanban.transaction import announce, write
from profiles.models import Profile
from profiles.secrets import digest

_newest_comment = prepared(
    lambda card: Comment.objects.filter(card=card).order_by("-id").values_list("id", flat=True)[:1]
)


def claim_next(machine: Machine) -> Run | None:
    with write(quietly=True):
        while card := (slots := slots_on(machine)).next_card():
            announce()
            assert card.assignee is not None  # A constraint holds this for a ready card.
            if card.resume == Resume.GATES:
                return _start(card, card.assignee, machine, **_claims_to_check(card))
            if limit := next((limit for limit in limits.on_new_run(card) if limit.spent), None):
                limit.stop(card)
                continue
            lender = lender_for(slots, card.assignee, card.tried)
            return _start(card, card.assignee, machine, **engine_of(lender, card))
    return None


def new_run(subject: Card | Conversation, owner: Profile, machine: Machine, **fields: object) -> Run:
    mark = new_mark()
    token_digest = digest(run_token(mark)) if "engine" in fields else ""
    fields["card" if isinstance(subject, Card) else "conversation"] = subject
    run = Run.objects.create(
        board=subject.board, machine=machine, profile=owner.name, mark=mark, token_digest=token_digest, **fields
    )
    update(subject.board, last_turn=run.id)
    update(owner, last_turn=run.id)
    return run


def _start(card: Card, owner: Profile, machine: Machine, **fields: object) -> Run:
    run = new_run(card, owner, machine, **fields)
    says = {"run_id": run.id, "engine": run.engine or None, "lender": run.lender or None}
    # Counted now, so that a run which dies before it can say anything still counts.
    move(card, Status.RUNNING, DISPATCHER, "claimed", run=run, says=says, attempts=card.attempts + 1, not_before=None)
    return run


def engine_of(lender: Profile, card: Card) -> dict[str, object]:
    return {
        "lender": lender.name,
        "engine": lender.engine,
        "model": lender.model,
        "account": lender.account,
        "comments_seen": max(_newest_comment(card.id), default=0),
    }


def _claims_to_check(card: Card) -> dict[str, object]:
    return {"result": Result.COMPLETED, "summary": card.summary, "result_text": card.result, "metadata": card.metadata}
