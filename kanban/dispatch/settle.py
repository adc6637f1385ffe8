"""The one transaction that ends a run: it moves the card, frees the slot and releases the children.

A founder's stop beats the run's result, and the result beats how the program ended.
"""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from kanban.actor import DISPATCHER, agent_of
from kanban.conversations import turns
from kanban.dispatch.slots import Slots
from kanban.lifecycle import gates, limits, reviews, wormholes
from kanban.lifecycle.events import record, update
from kanban.lifecycle.moves import FRESH_ATTEMPTS, give_back, queue
from kanban.models import Card, Conversation, Outcome, Plan, Question, Result, Resume, Run, Scope, Status
from kanban.organization import contracts, orchestration, tickets, verdicts
from kanban.plans import drafting
from kanban.prepared import prepared
from kanban.transaction import write
from profiles.models import Cooldown, Profile

DEFAULT_MAX_RETRIES = 2
DEFAULT_COOLDOWN = timedelta(minutes=5)
MAX_BACKOFF_SECONDS = 300


_whole_run = prepared(lambda run: Run.objects.filter(id=run).select_related("card__board", "card__assignee"))


@dataclass(frozen=True)
class Fault:
    """Something that is not the agent's doing, and that another attempt would not mend."""

    text: str
    scope: Scope = Scope.CARD
    subject: str = ""
    allowance: str = ""
    catch_up: bool = False
    moves_on: bool = False  # The card has been pinned to another worker, and only needs to be queued.


def settle(run_id: int, fault: Fault | None = None) -> None:
    with write():
        run = _whole_run(run_id)[0]
        if run.ended_at:
            return
        if run.conversation:
            _settle_turn(run.conversation, run, fault)
            return
        card = run.own_card
        if fault is None and run.failure == Outcome.WORKSPACE_FAILED:
            fault = Fault(run.error)
        if run.stopped_by:
            _end(run, Outcome.STOPPED, error=f"Stopped by {run.stopped_by}.")
            record(card, DISPATCHER, "stopped", run=run, by=run.stopped_by)
            if run.plan is None:
                _refund(card)
            elif run.plan.is_open:
                # The run was stopped and not its plan, as when its board is archived.
                drafting.conclude(run.plan, run, go_on=True)
        elif run.plan:
            _settle_planning(run.plan, run, fault)
        elif fault:
            _settle_fault(card, run, fault)
        elif run.result:
            _settle_result(card, run)
        else:
            _settle_failure(card, run)


def _end(run: Run, outcome: str, **changes: object) -> None:
    now = timezone.now()
    update(run, outcome=outcome, ended_at=now, closed_at=run.closed_at or now, token_digest="", step="", **changes)


def _refund(card: Card) -> None:
    update(card, attempts=max(0, card.attempts - 1))


def _keep_claims(card: Card, run: Run) -> None:
    needs_review = card.needs_review or run.wants_review
    update(card, summary=run.summary, result=run.result_text, metadata=run.metadata, needs_review=needs_review)


def _settle_result(card: Card, run: Run) -> None:
    agent = agent_of(run)
    if run.result == Result.COMPLETED:
        return _settle_completion(card, run)
    update(card, **FRESH_ATTEMPTS)
    if run.result == Result.REJECTED:
        _end(run, Outcome.REJECTED, error="")
        reviews.reject(card, agent, run.summary, run)
    elif run.result == Result.WAITING:
        _end(run, Outcome.WAITING, error="")
        if run.block_kind == tickets.PLANNED:
            return orchestration.take_plan(card, run)
        queue(card, agent, "dependency_wait", says={"reason": run.summary})
    elif run.result == Result.BLOCKED:
        _end(run, Outcome.BLOCKED, error="")
        wormholes.block(card, agent, run.summary, run.block_kind)
    else:
        _end(run, Outcome.BLOCKED, error="")
        if wormhole := card.open_wormhole:
            wormholes.block_on(wormhole, card, agent, run.summary)
        else:
            # The answer came before the run had ended.
            queue(card, DISPATCHER, "unblocked", run=run)
    return None


def _settle_completion(card: Card, run: Run) -> None:
    _keep_claims(card, run)
    if mismatch := contracts.unmet_by(run):
        _end(run, Outcome.CONTRACT_FAILED, error=mismatch.by_field)
        contracts.record_mismatch(mismatch, agent_of(run))
        return gates.send_back(card, DISPATCHER, Outcome.CONTRACT_FAILED, str(mismatch), run)
    if run.verify_passed is False:
        _end(run, Outcome.VERIFY_FAILED, error="")
        feedback = f"Verification failed.\n$ {run.verify_command}\n{run.verify_output}"
        return gates.send_back(card, DISPATCHER, "verify_failed", feedback, run)
    if run.failure == Outcome.CONFLICT:
        _end(run, Outcome.CONFLICT)
        # It spends no rework round: the work was sound, and only another card's merge can make it conflict again.
        return give_back(card, DISPATCHER, Outcome.CONFLICT, run=run, resume=Resume.WORK, feedback=run.error)
    _end(run, Outcome.COMPLETED, error="")
    if gates.must_gather(card, run):
        return gates.gather(card, run)
    if card.verify_command and card.verify_command != run.verify_command:
        # A founder set the command while the run was being settled.
        return queue(card, DISPATCHER, "solved", run=run, resume=Resume.GATES, **FRESH_ATTEMPTS)
    if card.board.organized:
        tickets.keep_for_a_founder(card.original)
    return None if verdicts.sends_back(card, run) else gates.pass_checks(card, agent_of(run), run)


def _settle_fault(card: Card, run: Run, fault: Fault, outcome: str = Outcome.WORKSPACE_FAILED) -> None:
    """It spends no attempt. Cards that share the fault wait under the wormhole of the first that met it."""
    _end(run, Outcome.VERIFY_FAILED if run.verify_passed is False else outcome, error=fault.text)
    _refund(card)
    if run.result == Result.COMPLETED and not contracts.unmet_by(run):
        _keep_claims(card, run)
        update(card, resume=Resume.GATES)
    if fault.catch_up:
        update(card.original, needs_catch_up=True)
    asked = Question.objects.filter(wormhole__closed_at=None, kind=Question.Kind.FAULT, scope=fault.scope)
    if fault.moves_on or (fault.subject and asked.filter(subject=fault.subject).exists()):
        queue(card, DISPATCHER, run.outcome, run=run, says={"error": fault.text})
    else:
        details = {"scope": fault.scope, "subject": fault.subject, "allowance": fault.allowance}
        wormholes.ask_and_block(
            card, DISPATCHER, fault.text, event=run.outcome, run=run, kind=Question.Kind.FAULT, **details
        )


def _settle_failure(card: Card, run: Run) -> None:
    failure = run.failure or Outcome.CRASHED
    if failure == Outcome.OVER_BUDGET:
        return _settle_over_budget(card, run)
    account_is_out = failure in (Outcome.QUOTA, Outcome.SIGN_IN, Outcome.SPAWN_FAILED)
    tried = card.tried if account_is_out else [*card.tried, run.lender]
    usable = Slots(run.machine_id, run.machine.max_runs).usable_chain(card.assignee) if card.assignee else []
    untried = [
        step for step in usable if step.name not in tried and not (account_is_out and step.account == run.account)
    ]

    if account_is_out and failure != Outcome.QUOTA and not untried:
        cause = "is not signed in" if failure == Outcome.SIGN_IN else "cannot start"
        text = f"The engine of {run.lender} {cause}. Mend that, then collapse this to resume its cards.\n\n{run.error}"
        return _settle_fault(card, run, Fault(text, Scope.ACCOUNT, run.account), failure)
    _end(run, failure)
    if account_is_out:
        _cool_down(run)
    says = {"error": run.error, "next": untried[0].name if untried else None}
    if untried or not tried:
        # The pass through the chain goes on, or waits for a quota: either way this was no attempt of its own.
        return queue(card, DISPATCHER, failure, run=run, says=says, tried=tried, attempts=max(0, card.attempts - 1))
    delay = timedelta(seconds=min(2 ** min(card.attempts, 20), MAX_BACKOFF_SECONDS))
    if card.attempts < (card.max_retries or DEFAULT_MAX_RETRIES):
        return queue(card, DISPATCHER, failure, run=run, says=says, tried=[], not_before=timezone.now() + delay)
    record(card, DISPATCHER, failure, run=run, **says)
    text = (
        f"Gave up after {card.attempts} failed attempt{'s' * (card.attempts != 1)}. "
        f"Retry it, give it to another profile, or discard it.\n\n{run.get_outcome_display()}: {run.error}"
    )
    return wormholes.ask_and_block(card, DISPATCHER, text, event="gave_up", run=run, kind=Question.Kind.GAVE_UP)


def _settle_planning(plan: Plan, run: Run, fault: Fault | None) -> None:
    """It moves no card and opens no wormhole: a failure is told on the card, and the founder may ask again."""
    failure, error = (Outcome.WORKSPACE_FAILED, fault.text) if fault else (run.failure or Outcome.CRASHED, run.error)
    if run.result and not plan.revision:
        failure, error = Outcome.NO_RESULT, drafting.take_last_words(plan, run)
    if plan.revision:
        _end(run, Outcome.COMPLETED, error="")
        return drafting.conclude(plan, run, go_on=False)
    _end(run, failure, error=error)
    return drafting.conclude(plan, run, go_on=_falls_back(run, set(plan.runs.values_list("lender", flat=True))))


def _settle_turn(conversation: Conversation, run: Run, fault: Fault | None) -> None:
    failure, error = (Outcome.WORKSPACE_FAILED, fault.text) if fault else (run.failure or Outcome.CRASHED, run.error)
    if run.stopped_by:
        _end(run, Outcome.STOPPED, error=f"Stopped by {run.stopped_by}.")
    elif run.result:
        _end(run, Outcome.COMPLETED, error="")
    else:
        _end(run, failure, error=error)
    failed = not (run.stopped_by or run.result)
    turns.conclude(conversation, run, go_on=failed and _falls_back(run, {*conversation.tried, run.lender}))


def _falls_back(run: Run, tried: set[str]) -> bool:
    """Whether another engine of its chain may take over from a planning run that has failed."""
    planner, failure = Profile.objects.filter(name=run.profile).first(), run.outcome
    if failure == Outcome.QUOTA:
        _cool_down(run)
    usable = Slots(run.machine_id, run.machine.max_runs).usable_chain(planner) if planner else []
    may_go_on = failure not in (Outcome.OVER_BUDGET, Outcome.WORKSPACE_FAILED)
    return may_go_on and any(step.name not in tried for step in usable)


def _settle_over_budget(card: Card, run: Run) -> None:
    _end(run, Outcome.OVER_BUDGET)
    _refund(card)
    queue(card, DISPATCHER, run.outcome, run=run, says={"error": run.error})
    for limit in limits.budgets(card, run.profile, run):
        already_asked = Question.objects.filter(wormhole__closed_at=None, allowance=limit.key).exists()
        if limit.spent and not already_asked and card.status in (Status.READY, Status.TODO):
            limit.stop(card)


def _cool_down(run: Run) -> None:
    now = timezone.now()
    until = run.resets_at if run.resets_at and run.resets_at > now else now + DEFAULT_COOLDOWN
    Cooldown.objects.update_or_create(account=run.account, defaults={"until": until, "reason": run.error})
