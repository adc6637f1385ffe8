"""What a role must be given, and what it must hand back. A mismatch is refused by field, and recorded."""

import json
from typing import Any

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.lifecycle.events import record, record_general, update
from kanban.models import Board, Card, Mismatch, Role, Run, Side
from kanban.organization import schemas
from kanban.organization.roles import role_on

KEPT_FOR_A_BOARD = 2000

_WAYS_ON: dict[str, str] = {
    Side.INPUT: "Mend `input` (--input JSON, or `cockpit flow edit ID --input JSON`), and try again.",
    Side.OUTPUT: "Mend `metadata` (`cockpit flow solve ID --metadata JSON`), and complete the card again.",
}
# `solve` stores these arguments in the metadata, which a contract that allows no other keys need not foresee.
_ADDED_BY_SOLVE = {(name, schemas.NOT_ALLOWED) for name in ("artifacts", "created_cards")}


class MismatchError(RefusalError):
    """The command changes nothing, so whoever catches this calls `record_mismatch` in a write of its own."""

    def __init__(self, role: Role, side: Side, faults: list[tuple[str, str]], card: Card | None, label: str) -> None:
        self.role, self.side, self.faults, self.card_id = role, side, faults, card.id if card else None
        self.by_field = "; ".join(f"{name} {problem}" for name, problem in faults)
        schema = role.inputs if side == Side.INPUT else role.outputs
        super().__init__(
            f"{label or 'This'} breaks the {side} contract of {role.profile_id}: {self.by_field}. "
            f"{_WAYS_ON[side]} The contract is {in_words(schema)}."
        )


def describe(role: Role) -> list[str]:
    """For the role's own runs."""
    lines = []
    if role.inputs:
        lines.append(f"Your card's input meets this contract: {in_words(role.inputs)}.")
    if role.outputs:
        lines.append(
            "Complete your card with `metadata` (`cockpit flow solve ID --summary TEXT --metadata JSON`) that meets "
            f"this contract: {in_words(role.outputs)}. Anything else is refused, and so is exiting without it."
        )
    return lines


def in_words(schema: schemas.Schema) -> str:
    if schema.keys() - {"type", "required"}:
        return f"the JSON Schema {json.dumps(schema, ensure_ascii=False)}"
    keys = schema.get("required")
    return f"an object with the key{'s' * (len(keys) > 1)} {', '.join(keys)}" if keys else "any object"


def check_input(
    board: Board, profile: str | None, given: dict[str, Any], card: Card | None = None, label: str = ""
) -> None:
    """`card` is the one that changes hands, if it exists. A review is of the work, and has no input."""
    role = None if card and card.reviews_id else role_on(board, profile)
    if role and (faults := schemas.faults(role.inputs, given)):
        raise MismatchError(role, Side.INPUT, faults, card, label)


def needs_input(board: Board, profile: str | None) -> bool:
    role = role_on(board, profile)
    return bool(role and schemas.faults(role.inputs, {}))


def hand_over(card: Card, profile: str, new_input: dict[str, Any] | None) -> None:
    """Before a card gets this owner."""
    check_input(card.board, profile, card.input if new_input is None else new_input, card)
    if new_input is not None:
        update(card, input=new_input)


def check_output(card: Card, profile: str, metadata: dict[str, Any]) -> None:
    if mismatch := _output_mismatch(card, profile, metadata):
        raise mismatch


def unmet_by(run: Run) -> MismatchError | None:
    """Of a run that ended as completed, perhaps by only exiting. One with no engine repeats what was checked before."""
    return _output_mismatch(run.own_card, run.profile, run.metadata) if run.engine else None


def _output_mismatch(card: Card, profile: str, metadata: dict[str, Any]) -> MismatchError | None:
    role = None if card.reviews_id else role_on(card.board, profile)
    if role and (faults := [each for each in schemas.faults(role.outputs, metadata) if each not in _ADDED_BY_SOLVE]):
        return MismatchError(role, Side.OUTPUT, faults, card, "")
    return None


def record_mismatch(error: MismatchError, actor: Actor) -> None:
    """Under the write lock. It is told on the card that it is about, else on the card of the run that sent it."""
    board = Board.objects.get(slug=error.role.organization_id)
    card_id = error.card_id or (actor.run and actor.run.card_id)
    card = Card.objects.filter(id=card_id).first() if card_id else None
    facts = {"role": error.role.profile_id, "side": error.side.value}
    Mismatch.objects.create(board=board, card=card, sender=actor.name, faults=error.faults, **facts)
    if too_old := board.mismatches.order_by("-id").values_list("id", flat=True)[KEPT_FOR_A_BOARD:].first():
        board.mismatches.filter(id__lte=too_old).delete()
    if card:
        record(card, actor, "contract_mismatch", run=None, error=error.by_field, **facts)
    else:
        record_general(board, actor, "contract_mismatch", error=error.by_field, **facts)
