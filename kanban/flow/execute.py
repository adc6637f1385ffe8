"""The one door for commands: check the actor, take the write lock, apply, and commit."""

import json
from dataclasses import replace
from functools import cache

from django.db.models import Q
from django.utils import timezone

from kanban.actor import Actor, agent_of, founder, named
from kanban.errors import ForbiddenError, RefusalError, UsageError
from kanban.flow import chats
from kanban.flow.command import CardCommand, Command, Reply
from kanban.flow.fields import is_free_text
from kanban.lifecycle import wormholes
from kanban.lifecycle.events import record, update
from kanban.lifecycle.limits import LimitError
from kanban.lifecycle.results import record_result
from kanban.models import Card, Comment, Question, Receipt, Result, Run
from kanban.organization import contracts, orchestration
from kanban.prepared import prepared
from kanban.queries.context import quote_comment
from kanban.queries.lookup import find_card
from kanban.redaction import VERBATIM, masker, redact
from kanban.transaction import write
from profiles import people
from profiles.secrets import digest

_receipts = prepared(lambda key, claim: Receipt.objects.filter(Q(key=key) | Q(key=claim)))
_run = prepared(lambda run: Run.objects.filter(id=run).select_related("card", "board"))
_open_questions = prepared(
    lambda card: Question.objects.filter(wormhole__card=card, wormhole__closed_at=None).values_list("id", flat=True)
)
_unseen_comments = prepared(
    lambda card, run: Comment.objects.filter(
        card=card, id__gt=Run.objects.filter(id=run).values("comments_seen")
    ).exclude(run=run)[:20]
)


def execute(command: Command, actor: Actor, *, seen: str = "", request_key: str = "") -> Reply:
    """Raises `RefusalError`, having changed nothing.

    `seen` is the card's `fingerprint` when the preview was drawn. A request that is sent again with the same
    `request_key` gets its first reply, and repeats nothing.
    """
    _check_allowed(command, actor)
    if command.writes:
        command = _redacted(command)
        command.inspect(actor)
        try:
            with write():
                reply = _once(command, _identify(command, actor), seen, request_key)
        except contracts.MismatchError as error:
            with write():
                contracts.record_mismatch(error, _identify(command, actor) if actor.role == "owner" else actor)
            raise
        except LimitError as error:
            _open_wormhole(error, actor)
            raise
    else:
        reply = command.run(_identify(command, actor))
    return replace(reply, notices=_deliver_comments(actor.run)) if actor.run and actor.run.card_id else reply


def bound_key(key: str, request: object) -> str:
    """A `request_key` that is refused if the same key comes with another request, which is any JSON."""
    return f"{key}\n{digest(json.dumps(request, sort_keys=True))}" if key else ""


def fingerprint(card: Card) -> str:
    """What a founder's decision rests on. If any of it changes, their form is stale."""
    facts = {
        "status": card.status,
        "owner": card.assignee_id or "nobody",
        "commit": card.commit[:12] or "none",
        "round": card.rounds,
        "questions": max(_open_questions(card.id), default=None),
    }
    return json.dumps(facts)


def proposal_of(run: Run) -> str:
    """The one verb with which a planning run writes."""
    return "propose-ticket" if run.conversation_id else "propose-plan"


def open_to_planning(command: type[Command], proposal: str) -> bool:
    return command.verb == proposal or (command.open_to_runs and not command.writes)


def _check_allowed(command: Command, actor: Actor) -> None:
    if actor.role == "chat":
        chats.check_allowed(command)
    elif actor.run:
        _check_open_to(actor.run, command)
    else:
        return
    for parameter in command.parameters():
        if parameter.arg.founders_only and parameter.name in command.model_fields_set:
            raise ForbiddenError(f"Only a founder can choose {parameter.label}. Leave it out.")


def _check_open_to(run: Run, command: Command) -> None:
    if run.is_planning:
        if not open_to_planning(type(command), proposal := proposal_of(run)):
            raise ForbiddenError(
                f"A planning run cannot {command.verb}: it can only read, and propose a plan. "
                f"Use kanban_{proposal.replace('-', '_')}, or `cockpit flow {proposal}`."
            )
    elif not (command.open_to_runs or (command.verb == "propose-plan" and orchestration.may_propose(run))):
        raise ForbiddenError(f"Only a founder can {command.verb}. Ask for it with a wormhole on your card.")


def _redacted(command: Command) -> Command:
    written = {name: value for name in _free_text_of(type(command)) if (value := getattr(command, name))}
    if not written:
        return command
    using = masker()
    try:
        changes = {name: clean for name, value in written.items() if (clean := redact(value, using)) != value}
    except RecursionError:
        raise UsageError("An argument is nested too deeply. Flatten it.") from None
    return command.model_copy(update=changes) if changes else command


@cache
def _free_text_of(command: type[Command]) -> list[str]:
    multiline = {parameter.name for parameter in command.parameters() if parameter.arg.multiline}
    return [
        name
        for name, info in command.model_fields.items()
        if name not in VERBATIM and (name in multiline or any(map(is_free_text, [info.annotation, *info.metadata])))
    ]


def _identify(command: Command, actor: Actor) -> Actor:
    if actor.role == "owner":
        if command.by is None:
            # A read needs no name, and the first founder may be the one that this command makes.
            anonymous = not command.writes or command.group in ("user", "profile")
            return actor if anonymous else named(actor)
        if people.find_founder(command.by) is None:
            raise ForbiddenError(
                f"{command.by} is not a founder. `cockpit user create {command.by} --founder` makes them one."
            )
        return founder(command.by)
    if command.by not in (None, actor.name):
        raise ForbiddenError(f"Your credential is {actor.name}'s, so --by cannot be {command.by}. Leave it out.")
    if actor.run is None:
        return actor
    # Read again under the lock: a founder may have stopped the run since its token was checked.
    (run,) = _run(actor.run.id)
    if run.stopped_by or run.closed_at or run.ended_at:
        raise ForbiddenError(
            f"This run of {run.card_id or run.conversation_id} has been stopped, and can do nothing more. Exit now."
        )
    if command.writes:
        update(run, heartbeat_at=timezone.now())
    return agent_of(run)


def _once(command: Command, actor: Actor, seen: str, request_key: str) -> Reply:
    key = digest(repr((actor.name, actor.run and actor.run.id, request_key, command))) if request_key else ""
    # A second receipt says which request the key belongs to. One request may hold several commands.
    given, _, request = request_key.partition("\n")
    claim = digest(repr((actor.name, actor.run and actor.run.id, given))) if request else ""
    receipts = {receipt.key: receipt for receipt in _receipts(key, claim)} if key else {}
    if key in receipts:
        return Reply(receipts[key].text, receipts[key].data)
    if claim in receipts and receipts[claim].text != request:
        raise RefusalError("This Idempotency-Key was used for a request with other arguments. Send a new key.")
    if seen and isinstance(command, CardCommand):
        _check_fresh(find_card(command.task_id, actor), seen)
    reply = command.run(actor)
    # Replies about users hold secrets, which are never stored.
    if key and command.group != "user":
        claims = [Receipt(key=claim, text=request, data={})] if claim and claim not in receipts else []
        Receipt.objects.bulk_create([Receipt(key=key, text=reply.text, data=reply.data), *claims])
    return reply


def _check_fresh(card: Card, seen: str) -> None:
    current = fingerprint(card)
    if current == seen:
        return
    try:
        before, now = dict(json.loads(seen)), json.loads(current)
    except (ValueError, TypeError):
        raise RefusalError("This form is damaged. Reload the page, and try again.") from None
    changes = [
        "its open questions changed" if fact == "questions" else f"its {fact} went from {before.get(fact)} to {value}"
        for fact, value in now.items()
        if before.get(fact) != value
    ]
    raise RefusalError(
        f"{card.id} changed after this preview was drawn: {'; '.join(changes)}. Check it, and try again."
    )


def _open_wormhole(error: LimitError, actor: Actor) -> None:
    with write():
        card = Card.objects.get(id=error.card_id)
        run = card.live_run if actor.run else None
        if run is None:
            error.limit.stop(card)
            return
        wormholes.ask(card, actor, error.limit.question, blocking=True, **error.limit.details)
        if not (run.result or run.closed_at):
            record_result(card, actor, Result.ASKED, error.limit.question)


def _deliver_comments(run: Run) -> tuple[str, ...]:
    comments = _unseen_comments(run.card_id, run.id)
    if comments:
        with write():
            update(run, comments_seen=comments[-1].id)
            record(run.own_card, agent_of(run), "comments_delivered", count=len(comments))
    return tuple(map(quote_comment, comments))
