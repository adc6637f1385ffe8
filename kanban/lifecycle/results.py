"""What a run tells the board. The card stays `running` until the dispatcher has settled the run."""

from typing import Any

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.lifecycle.events import record, update
from kanban.models import Card, Result, Run
from kanban.organization import contracts
from kanban.teams import verdicts


def record_result(card: Card, actor: Actor, result: Result, summary: str, **claims: Any) -> Run:
    run = card.live_run
    if run is None or run.closed_at:
        raise RefusalError(f"The run of {card.id} has ended and is being settled. Look at the card again in a moment.")
    if card.is_qa and result == Result.REJECTED:
        result, claims = Result.COMPLETED, {"metadata": {"verdict": verdicts.FAIL, "repro": summary}}
    if run.result:
        if (run.result, run.summary) == (result, summary):
            return run
        raise RefusalError(
            f"This run of {card.id} has already given its result ({run.result}), and the first one stands. "
            "Add a comment if there is more to say."
        )
    if card.is_qa and result == Result.COMPLETED:
        verdicts.require(card, claims.get("metadata", {}))
    if result == Result.COMPLETED:
        contracts.check_output(card, run.profile, claims.get("metadata", {}))
    update(run, result=result, result_by=actor.name, summary=summary, **claims)
    record(card, actor, "result_recorded", run=run, result=result, summary=summary)
    return run


def says_fail(metadata: dict[str, Any]) -> bool:
    return str(metadata.get("verdict", "")).strip().upper().startswith("FAIL")
