"""What a QA card's owner must say, in whichever shape an agent says it."""

import re
from typing import Any

from kanban.errors import RefusalError
from kanban.models import Card
from kanban.models.card import FINISHED, CrewStep
from kanban.queries.handoff import artifact_paths, fields_in
from kanban.storage import team_folders

PASS, FAIL = "PASS", "FAIL"
HOW = (
    'Complete it with the metadata {"verdict": "PASS", "evidence": ["a file that you saved, or what you saw"]} or '
    '{"verdict": "FAIL", "repro": "the steps, what you expected and what happened"}.'
)

_EVIDENCE = ("evidence", "evidencepath", "evidencepaths", "evidencefiles", "screenshots")
_REPRO = ("repro", "reprosteps", "reproduction", "reproductionsteps", "stepstoreproduce")
_FILE_NAME = re.compile(r"[\w~./-]+\.[A-Za-z]\w{1,4}")
_NOTHING = ("", "none", "n/a", "no", "yes", "-")


def verdict_in(metadata: dict[str, Any]) -> str:
    """PASS, FAIL or nothing. A PASS with a rider, such as "PASS except on phones", is no verdict."""
    said = " ".join(_under(metadata, ("verdict",))).upper().strip(" .!")
    return PASS if said in (PASS, "PASSED") else FAIL if said.startswith(FAIL) else ""


def evidence_in(metadata: dict[str, Any]) -> list[str]:
    return list(dict.fromkeys([*_under(metadata, _EVIDENCE), *artifact_paths(metadata)]))


def repro_in(metadata: dict[str, Any]) -> str:
    return "\n".join(_under(metadata, _REPRO))


def fault_in(card: Card, metadata: dict[str, Any]) -> str:
    verdict = verdict_in(metadata)
    if not verdict:
        return f"{card.id} is a QA card, and needs a verdict. {HOW}"
    if verdict == PASS and not (evidence_in(metadata) or card.attachments.filter(uploaded_by=card.assignee_id)):
        return f"A PASS on {card.id} needs evidence. {HOW}"
    if verdict == FAIL and not repro_in(metadata):
        return f"A FAIL on {card.id} needs a repro, which the builder works from. {HOW}"
    return ""


def require(card: Card, metadata: dict[str, Any]) -> None:
    if fault := fault_in(card, metadata):
        raise RefusalError(fault)


def evidence_files(card: Card, metadata: dict[str, Any]) -> list[str]:
    """Those that must exist and be copied. One in the team's folder outlives the card as it is."""
    named = list(filter(_FILE_NAME.fullmatch, _under(metadata, _EVIDENCE))) if card.is_qa else []
    held = team_folders.held_among(card, named)
    return [name for name in named if name not in held]


def mark_of(card: Card) -> str | None:
    """Where a finished card of the loop stands, in a word or two."""
    if card.crew_step is None or card.cancelled or card.status not in FINISHED:
        return None
    if card.crew_step == CrewStep.BUILD:
        return "shipped" if card.shipped_at else "not shipped"
    if card.crew_step == CrewStep.QA:
        return {PASS: "QA passed", FAIL: "QA failed"}.get(verdict_in(card.metadata))
    return None


def _under(metadata: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    values = [value for key, value in metadata.items() if re.sub("[^a-z]", "", key.lower()) in keys]
    items = (item for value in values for item in fields_in({"findings": value}).get("Findings", []))
    return [item for item in items if item.lower() not in _NOTHING]
