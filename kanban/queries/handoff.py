"""What a card's owner handed on, as fields, from whichever shape the agent gave it."""

import json
import re
from dataclasses import dataclass
from typing import Any

from django.db.models import F, Q

from kanban.models import Attachment, Card, Comment, Result
from kanban.prepared import among, prepared
from kanban.storage.places import whereabouts

MARKER = "review-required handoff"

# Each field's label, and the keys that agents use for it.
FIELDS = {
    "Changed files": ("changed_files", "files_changed", "changed_file", "modified_files"),
    "Artifacts": ("artifacts", "artifact_paths", "artifact", "artifact_path", "diff_path"),
    "Verification": ("verification", "verifications", "tests_run"),
    "Findings": ("findings",),
    "Decisions": ("decisions", "decision"),
    "Residual risk": ("residual_risk", "residual_risks", "risks", "risk"),
    "Retry notes": ("retry_notes", "retry_note"),
}
_LABELS = {key.replace("_", ""): label for label, keys in FIELDS.items() for key in keys}
_MAX_DEPTH = 5
_MAX_ATTACHMENTS = 100


@dataclass(frozen=True)
class Handoff:
    # By label. An empty list means that the agent said there is none, which differs from saying nothing.
    fields: dict[str, list[str]]
    comment: Comment | None = None  # The one that some of them came from.

    def __getitem__(self, label: str) -> list[str]:
        return self.fields.get(label, [])


_marked_comments = prepared(
    lambda ids: Comment.objects.filter(among("card", ids), Q(run=None) | Q(run__card=F("card")), body__icontains=MARKER)
)
newest_attachments = prepared(lambda card: Attachment.objects.filter(card=card).order_by("-id")[:_MAX_ATTACHMENTS])


def handoff_of(card: Card) -> Handoff:
    return handoffs_of([card])[card]


def handoffs_of(cards: list[Card]) -> dict[Card, Handoff]:
    commented = {comment.card_id for comment in _marked_comments([card.id for card in cards])}
    return {card: _handoff(card, handoff_comment(card) if card.id in commented else None) for card in cards}


def _handoff(card: Card, comment: Comment | None) -> Handoff:
    own = fields_in(card.metadata)
    commented = fields_in(object_in(comment.body)) if comment else {}
    merged = commented | own
    return Handoff(
        {label: merged[label] for label in FIELDS if label in merged}, comment if commented.keys() - own else None
    )


def handoff_comment(card: Card) -> Comment | None:
    """The newest, unless a later run has completed the card again. Other cards' agents cannot speak for this one."""
    comment = next((each for each in _marked_comments([card.id])[:-11:-1] if object_in(each.body)), None)
    if comment is None:
        return None
    completions = card.runs.filter(result=Result.COMPLETED, started_at__gt=comment.created_at).exclude(engine="")
    return None if completions.exists() else comment


def for_children(card: Card, reader: Card) -> list[str]:
    """Lines for the cards that follow, with what the card's own metadata does not tell them."""
    comment = handoff_comment(card)
    lines = [json.dumps(object_in(comment.body), ensure_ascii=False)] if comment else []
    newest = {each.filename: each for each in reversed(newest_attachments(card.id))}
    return lines + [f"The file {name} is kept at {whereabouts(each, reader)}" for name, each in newest.items()]


def object_in(text: str) -> dict[str, Any]:
    """The first JSON object in a text, with any prose or code fence around it."""
    decoder = json.JSONDecoder(strict=False)
    for start in list(re.finditer(r'\{\s*"', text))[:20]:
        try:
            found: dict[str, Any] = decoder.raw_decode(text, start.start())[0]
            json.dumps(found, ensure_ascii=False).encode()  # An escape may spell half a character.
        except (ValueError, RecursionError):
            continue
        return found
    return {}


def fields_in(metadata: Any) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for label, value in _labelled(metadata):
        found[label] = list(dict.fromkeys([*found.get(label, []), *_items(value)]))
    return found


def artifact_paths(metadata: Any) -> list[str]:
    paths = []
    for label, value in _labelled(metadata):
        for item in (value if isinstance(value, list) else [value]) if label == "Artifacts" else []:
            named = ([item["path"]] if "path" in item else item.values()) if isinstance(item, dict) else [item]
            paths += [path for path in named if isinstance(path, str) and path.strip() and path.isprintable()]
    return list(dict.fromkeys(paths))


def _labelled(metadata: Any, depth: int = 0) -> list[tuple[str, Any]]:
    pairs = []
    for key, value in metadata.items() if isinstance(metadata, dict) and depth < _MAX_DEPTH else ():
        name = re.sub("[^a-z]", "", key.lower())
        if name in ("handoff", "metadata"):
            pairs += _labelled(_decoded(value), depth + 1)
        elif name == "testsrun" and type(value) is int:
            pairs.append((_LABELS[name], f"tests run: {value}"))
        elif name in _LABELS and value is not None:
            pairs.append((_LABELS[name], _decoded(value)))
    return pairs


def _decoded(value: Any) -> Any:
    """Models often put JSON inside a string."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            decoded = json.loads(value)
            json.dumps(decoded, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            return value
        return decoded
    return value


def _items(value: Any, depth: int = 0) -> list[str]:
    if isinstance(value, list) and depth < _MAX_DEPTH:
        return [
            text
            for item in value
            for text in ([_phrase(item)] if isinstance(item, dict) else _items(item, depth + 1))
            if text
        ]
    if isinstance(value, dict):
        return [_phrase({key: item}) for key, item in value.items()]
    return [text] if (text := _phrase(value)) else []


def _phrase(value: Any, depth: int = 0) -> str:
    if isinstance(value, dict | list) and depth > _MAX_DEPTH:
        return "…"
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_phrase(item, depth + 1)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(_phrase(item, depth + 1) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value).strip()
