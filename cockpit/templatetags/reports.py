"""What the partials in `reports/` need beyond their card."""

from typing import Any

from django import template

from cockpit.reports.downloads import shown_as
from kanban import palace
from kanban.models import Card, Status
from kanban.queries import handoff

register = template.Library()

_MAX_ITEMS = 50
_MAX_FILES = 100


@register.simple_tag
def handoff_of(card: Card) -> dict[str, Any]:
    found = handoff.handoff_of(card)
    artifacts = card.attachments.filter(is_artifact=True).order_by("-id")[:_MAX_FILES] if found["Artifacts"] else []
    newest = {each.filename: each for each in reversed(list(artifacts))}
    # Two paths that end in one name cannot be told apart here; the list of files has both.
    endings = [path.rpartition("/")[2] for path in found["Artifacts"]]
    kept = {name: newest[name] for name in endings if name in newest and endings.count(name) == 1}
    fields = [
        {
            "label": label,
            "is_path": label in ("Changed files", "Artifacts"),
            "entries": [
                (item, kept.get(item.rpartition("/")[2]) if label == "Artifacts" else None)
                for item in items[:_MAX_ITEMS]
            ],
            "more": max(0, len(items) - _MAX_ITEMS),
        }
        for label, items in found.fields.items()
    ]
    return {"fields": fields, "comment": found.comment}


@register.simple_tag
def files_of(card: Card) -> dict[str, Any]:
    newest = list(card.attachments.order_by("-id")[: _MAX_FILES + 1])
    told = card.events.filter(kind="artifacts_not_kept").last()
    superseded = told and card.runs.exclude(engine="").filter(started_at__gt=told.created_at).exists()
    return {
        "kept": [(each, bool(shown_as(each))) for each in newest[:_MAX_FILES]],
        "has_more": len(newest) > _MAX_FILES,
        "faults": told.payload["faults"] if told and not superseded else [],
    }


@register.simple_tag
def export_of(card: Card) -> palace.Export | None:
    return palace.export_of(card) if card.status == Status.ARCHIVED else None
