"""What a founder chooses to show to a tenant."""

import base64
import hashlib
from pathlib import Path
from typing import Annotated

from pydantic import Field, PrivateAttr

from kanban.actor import Actor
from kanban.errors import NotFoundError, RefusalError, UsageError
from kanban.flow.command import Command, Reply
from kanban.flow.fields import AbsolutePath, Arg, CardId, FilledLine, FilledText, Line, Name, Text
from kanban.lifecycle.events import record, record_general, update
from kanban.models import Card, PortalBrand, Share
from kanban.queries.lookup import find_card
from kanban.queries.portal import NEUTRAL_TITLE
from kanban.queries.texts import table
from profiles.models import Tenant

MAX_LOGO_BYTES = 512 * 1024
_LOGO_TYPES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}


def find_tenant(slug: str) -> Tenant:
    if tenant := Tenant.objects.filter(slug=slug).first():
        return tenant
    raise NotFoundError(f"There is no tenant {slug}. A tenant comes into being with its first card or user.")


def why_unseen(card: Card) -> str:
    """Empty if its tenant sees the card."""
    if not card.tenant_id:
        return f"{card.id} has no tenant. Give it one, with `cockpit flow edit {card.id} --tenant SLUG`."
    if card.board.private:
        return f"Board {card.board_id} is private, so no tenant sees its cards. set-board can change that."
    if card.board.archived:
        return f"Board {card.board_id} is archived, so no tenant sees its cards. restore-board brings it back."
    return f"{card.id} was discarded, so its tenant no longer sees it." if card.cancelled else ""


class _AboutACard(Command):
    """Not in the action bar: these are offered beside what the tenant sees."""

    task_id: Annotated[CardId, Arg("The card.", "id", "ID", positional=True, picks="card", in_form=False)]


class _Sharing(_AboutACard):
    tenant: Annotated[
        Name | None, Arg("Who it is meant for. Refused if the card is another's.", metavar="SLUG", picks="tenant")
    ] = None

    def seen_card(self, actor: Actor) -> Card:
        card = find_card(self.task_id, actor)
        if objection := why_unseen(card):
            raise RefusalError(objection)
        if self.tenant not in (None, card.tenant_id):
            raise RefusalError(f"{card.id} is for {card.tenant_id}, not {self.tenant}. Check it, and try again.")
        return card


class ShareTitle(_Sharing):
    """Let the card's tenant see its title, in place of a neutral label."""

    verb = "share-title"

    def run(self, actor: Actor) -> Reply:
        card = self.seen_card(actor)
        _set_title_shared(card, actor, True)
        return Reply(f"{card.tenant_id} sees the title of {card.id}.", {"task_id": card.id})


class UnshareTitle(_AboutACard):
    """Show the card to its tenant under a neutral label, in place of its title."""

    verb = "unshare-title"

    def run(self, actor: Actor) -> Reply:
        card = find_card(self.task_id, actor)
        _set_title_shared(card, actor, False)
        return Reply(f'To a tenant, {card.id} reads "{NEUTRAL_TITLE}".', {"task_id": card.id})


class ShareUpdate(_Sharing):
    """Write an update that the card's tenant sees. Card ids in it are replaced."""

    verb = "share-update"

    text: Annotated[FilledText, Arg("The update, as plain text.", metavar="TEXT", positional=True, multiline=True)]

    def run(self, actor: Actor) -> Reply:
        card = self.seen_card(actor)
        share = Share.objects.create(card=card, tenant_id=str(card.tenant_id), text=self.text, shared_by=actor.name)
        record(card, actor, "update_shared", tenant=card.tenant_id, share=share.key)
        return Reply(f"Shared the update with {card.tenant_id}.", {"task_id": card.id, "share": share.key})


class ShareFile(_Sharing):
    """Let the card's tenant download one of its attachments. Its content is not changed, so read it first."""

    verb = "share-file"

    attachment_id: Annotated[
        int, Field(ge=1, lt=2**63), Arg("Its number, which `attachments` lists.", "attachment", "N", positional=True)
    ]
    note: Annotated[Text, Arg("Shown with the file, as plain text.", multiline=True)] = ""

    def run(self, actor: Actor) -> Reply:
        card = self.seen_card(actor)
        file = card.attachments.filter(id=self.attachment_id).first()
        if file is None:
            raise NotFoundError(
                f"{card.id} has no attachment {self.attachment_id}. `cockpit flow attachments {card.id}` lists them."
            )
        said = {"text": self.note, "shared_by": actor.name}
        share, _ = Share.objects.update_or_create(said, card=card, tenant_id=card.tenant_id, attachment=file)
        record(card, actor, "file_shared", tenant=card.tenant_id, share=share.key, filename=file.filename)
        return Reply(f"Shared {file.filename} with {card.tenant_id}.", {"task_id": card.id, "share": share.key})


class Unshare(_AboutACard):
    """Take an update or a file off the portal. The attachment stays with the card."""

    verb = "unshare"

    share: Annotated[FilledLine, Arg("Its key, which `shares` lists.", metavar="KEY", positional=True)]

    def run(self, actor: Actor) -> Reply:
        card = find_card(self.task_id, actor)
        share = card.shares.filter(key=self.share).first()
        if share is None:
            raise NotFoundError(f"{card.id} has no share {self.share}. `cockpit flow shares {card.id}` lists them.")
        # The history keeps what the tenant was told.
        record(card, actor, "unshared", tenant=share.tenant_id, share=share.key, note=share.text)
        share.delete()
        return Reply(f"{share.tenant_id} no longer sees it.", {"task_id": card.id, "share": self.share})


class ListShares(_AboutACard):
    """List the updates and files of a card that were shared."""

    verb = "shares"
    writes = False

    def run(self, actor: Actor) -> Reply:
        card = find_card(self.task_id, actor)
        fields = ("key", "tenant", "shared_by", "attachment__filename", "text")
        rows = list(card.shares.order_by("created_at").values_list(*fields))
        lines = ([*row[:3], row[3] or "", " ".join(row[4].split())[:60]] for row in rows)
        return Reply(
            table(["KEY", "TENANT", "BY", "FILE", "TEXT"], lines) if rows else f"Nothing of {card.id} was shared.",
            [dict(zip(("share", "tenant", "shared_by", "filename", "text"), row, strict=True)) for row in rows],
        )


class SetPortal(Command):
    """Set the name and logo at the top of the tenants' portal. What you leave out stays as it is."""

    verb = "set-portal"

    name: Annotated[Line | None, Arg("Such as your company's. An empty one clears it.")] = None
    file: Annotated[AbsolutePath | None, Arg("A PNG, JPEG, GIF, WebP or SVG of up to 512 KiB.", "logo", "PATH")] = None
    logo_base64: Annotated[str | None, Arg("The logo itself.", metavar="DATA", in_form=False)] = None
    no_logo: Annotated[bool, Arg("Remove the logo.")] = False
    tenant: Annotated[Name | None, Arg("Only for this tenant. Left out, for all.", metavar="SLUG", picks="tenant")] = (
        None
    )

    _logo: dict[str, object] = PrivateAttr(default_factory=dict)

    def inspect(self, actor: Actor) -> None:
        choices = sum((self.file is not None, self.logo_base64 is not None, self.no_logo))
        if choices > 1 or (choices == 0 and self.name is None):
            raise UsageError("Give --name, or one of --logo, --logo-base64 and --no-logo, or a name and one of them.")
        if self.no_logo:
            self._logo = {"logo": b"", "logo_type": "", "logo_version": ""}
        elif choices:
            content = self._read_logo()
            version = hashlib.sha256(content).hexdigest()[:16]
            self._logo = {"logo": content, "logo_type": _logo_type(content), "logo_version": version}

    def run(self, actor: Actor) -> Reply:
        changes = self._logo | ({} if self.name is None else {"name": self.name})
        PortalBrand.objects.update_or_create(changes, tenant=find_tenant(self.tenant) if self.tenant else None)
        record_general(None, actor, "portal_changed", tenant=self.tenant)
        return Reply(f"Changed the portal of {self.tenant or 'every tenant'}.", {"tenant": self.tenant})

    def _read_logo(self) -> bytes:
        if self.file is None:
            try:
                return base64.b64decode(self.logo_base64 or "", validate=True)
            except ValueError as error:
                raise UsageError(f"The logo is not base64 ({error}). Encode it again, or give a path.") from None
        try:
            if not Path(self.file).is_file():
                raise RefusalError(f"There is no file {self.file} on the cockpit's machine. Check the path.")
            with Path(self.file).open("rb") as source:
                return source.read(MAX_LOGO_BYTES + 1)
        except OSError as error:
            raise RefusalError(f"Cannot read {self.file}: {error.strerror}. Check the path.") from None


def _logo_type(content: bytes) -> str:
    if len(content) > MAX_LOGO_BYTES:
        raise RefusalError(f"The logo is over the limit of {MAX_LOGO_BYTES >> 10} KiB. Make it smaller.")
    if found := next((kind for opening, kind in _LOGO_TYPES.items() if content.startswith(opening)), ""):
        return found
    if content.startswith(b"RIFF") and content[8:12] == b"WEBP":
        return "image/webp"
    if b"<svg" in content[:2048]:
        return "image/svg+xml"
    raise RefusalError("The logo is not a PNG, JPEG, GIF, WebP or SVG image. Convert it to one of those.")


def _set_title_shared(card: Card, actor: Actor, shared: bool) -> None:
    if card.title_shared != shared:
        update(card, title_shared=shared)
        record(card, actor, "edited", fields=["title_shared"], previous_tenant=card.tenant_id)
