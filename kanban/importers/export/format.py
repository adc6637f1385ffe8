"""What an export holds. Every model is in EXPORTED or in LEFT_OUT, and a test keeps it so."""

import re
from typing import Any, Literal

from django.apps import apps
from django.db import models
from pydantic import BaseModel, NonNegativeInt

PRODUCT = "hermes-cockpit-export"
VERSION = 1
MANIFEST = "manifest.json"

# People come first: the rows of one who is already there decide what happens to later rows.
EXPORTED = (
    "auth.user",
    "profiles.tenant",
    "profiles.profile",
    "profiles.tenantuser",
    "profiles.variable",
    "profiles.fallback",
    "profiles.skill",
    "kanban.board",
    "kanban.remote",
    "kanban.machine",
    "kanban.stage",
    "kanban.hosting",
    "kanban.team",
    "kanban.member",
    "kanban.organization",
    "kanban.domain",
    "kanban.role",
    "kanban.card",
    "kanban.relation",
    "kanban.routine",
    "kanban.firing",
    "kanban.delivery",
    "kanban.mismatch",
    "kanban.cardlock",
    "kanban.cardlabel",
    "kanban.link",
    "kanban.run",
    "kanban.event",
    "kanban.comment",
    "kanban.attachment",
    "kanban.wormhole",
    "kanban.question",
    "kanban.landing",
    "kanban.job",
    "kanban.budget",
    "kanban.allowance",
    "kanban.plan",
    "kanban.planrevision",
    "kanban.conversation",
    "kanban.message",
    "kanban.savedview",
    "kanban.subscription",
    "kanban.share",
    "kanban.portalbrand",
    "kanban.importedname",
    "kanban.importedcard",
)

LEFT_OUT = {
    "admin.logentry": "It is the admin site's own list of recent changes.",
    "auth.group": "Roles come from profiles and tenants.",
    "auth.permission": "Migrating makes these.",
    "contenttypes.contenttype": "Migrating makes these.",
    "kanban.connector": "It holds a credential.",
    "kanban.cluster": "It holds a key.",
    "kanban.jobturn": "It only says what a worker is doing now.",
    "kanban.destination": "Its address is a credential.",
    "kanban.hostedapp": "It describes processes of one machine.",
    "kanban.installation": "Its switches belong to one data folder.",
    "kanban.invite": "It is a credential.",
    "kanban.receipt": "It only serves a request that is being sent again.",
    "kanban.sharelink": "It is a credential.",
    "kanban.signin": "It belongs to a session.",
    "kanban.storedblock": "Logs and attachments are exported as files.",
    "kanban.storedfile": "Logs and attachments are exported as files.",
    "kanban.visit": "It only marks what a founder has seen in this data folder.",
    "profiles.cooldown": "It is about credentials, which are not exported.",
    "profiles.signinlink": "It is a credential.",
    "profiles.token": "It is a credential.",
    "sessions.session": "It is a credential.",
}

# Fields that are never written, each with the value that an import gives it.
WITHHELD: dict[str, dict[str, Any]] = {
    "auth.user": {"password": "!"},  # Django's mark for a password that nothing matches.
    "kanban.card": {"files_on_id": None},  # Workspaces are not exported.
    "kanban.machine": {"seen_at": None, "last_contact": None, "reclaimed": {}},
    "kanban.run": {"mark": 0, "token_digest": "", "account": ""},
}

# Rows that are never written.
SECRET_ROWS = {"profiles.variable": models.Q(secret=True)}

# A log in a run's folder. The rest of that folder may hold the run's token.
LOG = re.compile(r"runs/([1-9]\d{0,17})/[a-z][a-z-]*/std(out|err)\.log(\.first|\.previous)?", re.ASCII)


class Manifest(BaseModel):
    format: Literal["hermes-cockpit-export"]
    version: int
    written_by: str
    written_at: str
    rows: dict[str, NonNegativeInt]  # By table.
    files: NonNegativeInt


def table_file(label: str) -> str:
    return f"tables/{label}.jsonl"


def fields_of(label: str) -> dict[str, "models.Field[Any, Any]"]:
    """Those that are written, by their keys."""
    fields = apps.get_model(label)._meta.concrete_fields
    return {field.attname: field for field in fields if field.attname not in WITHHELD.get(label, ())}
