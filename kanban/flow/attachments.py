"""Files kept with a card."""

import base64
import io
from typing import Annotated, BinaryIO, cast
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Sum
from django.template.defaultfilters import filesizeformat
from pydantic import Field, PrivateAttr

from kanban import attachments
from kanban.actor import Actor
from kanban.errors import ForbiddenError, NotFoundError, RefusalError, UsageError
from kanban.flow.command import CardCommand, Command, Reply
from kanban.flow.fields import Arg, FilledText, Line, Text
from kanban.lifecycle.events import record
from kanban.models import Attachment, Card
from kanban.queries.lookup import find_card
from kanban.storage import errands, files

# Far above honest use. They stop an agent that is stuck in a loop.
MAX_ATTACHMENTS = 500
MAX_ATTACHED_BYTES = 500 * 1024 * 1024

_Name = Annotated[Line, Arg("The name to keep it under.", "name", "NAME")]
_Type = Annotated[Line, Arg("Its media type. By default, guessed from its name.", metavar="TYPE")]


class _Attaching(CardCommand):
    open_to_runs = True

    _stored: Attachment = PrivateAttr()

    def inspect(self, actor: Actor) -> None:
        card = find_card(self.task_id, actor)
        if actor.run and actor.run.card_id != card.id:
            raise ForbiddenError(f"A run can attach only to its own card, {actor.run.card_id}. Comment on others.")
        held = card.attachments.aggregate(files=Count("*"), bytes=Sum("size", default=0))
        if held["files"] >= MAX_ATTACHMENTS or held["bytes"] >= MAX_ATTACHED_BYTES:
            raise RefusalError(
                f"{card.id} has reached the limit of {MAX_ATTACHMENTS} attachments or {MAX_ATTACHED_BYTES >> 20} MiB. "
                "A founder can detach some."
            )
        self._stored = self.store(card, actor)

    def store(self, card: Card, actor: Actor) -> Attachment:
        raise NotImplementedError

    def apply(self, card: Card, actor: Actor) -> Reply:
        kept = self._stored
        attachments.keep(kept, card, actor)
        return Reply(
            f"Attached {kept.filename} to {card.id} as attachment {kept.id} ({kept.size:,} bytes).",
            {"task_id": card.id, "attachment_id": kept.id, "filename": kept.filename, "size": kept.size},
        )


class Attach(_Attaching):
    """Keep a file of up to 25 MiB with a card. Give its path, or its name and its content in base64."""

    verb = "attach"

    path: Annotated[Text, Arg("The file. A run's must be inside its workspace.", metavar="PATH", positional=True)] = ""
    filename: _Name = ""
    content_type: _Type = ""
    content_base64: Annotated[str | None, Arg("The content itself.", "base64", "DATA", in_form=False)] = None

    def store(self, card: Card, actor: Actor) -> Attachment:
        if bool(self.path) == (self.content_base64 is not None):
            raise UsageError("Give either the file's path, or its name and its content in base64.")
        if self.content_base64 is None:
            return attachments.store_path(card, actor, self.path, self.filename, self.content_type)
        if not self.filename:
            raise UsageError("Content in base64 needs a file name. Give one.")
        encoded = "".join(self.content_base64.split())
        attachments.check_size(self.filename, len(encoded.rstrip("=")) * 3 // 4)
        try:
            content = base64.b64decode(encoded, validate=True)
        except ValueError as error:
            raise UsageError(f"The content is not base64 ({error}). Encode it again, or give a path.") from None
        return attachments.store(card.id, io.BytesIO(content), self.filename, self.content_type)


class AttachUrl(_Attaching):
    """Fetch a file of up to 25 MiB, and keep it with a card. Private and local addresses are refused."""

    verb = "attach-url"

    url: Annotated[FilledText, Arg("Its public http or https address.", metavar="URL", positional=True)]
    filename: _Name = ""
    content_type: _Type = ""

    def store(self, card: Card, actor: Actor) -> Attachment:
        from kanban.fetching import fetch  # TLS is slow to import.

        with fetch(self.url.strip()) as response:
            name = self.filename or unquote(urlsplit(self.url).path)
            attachments.check_size(attachments.safe_name(name), response.length or 0)
            content_type = self.content_type or response.headers.get("Content-Type", "")
            return attachments.store(card.id, cast(BinaryIO, response), name, content_type)


class ListAttachments(CardCommand):
    """List the files kept with a card, and where each is stored."""

    verb = "attachments"
    writes = False
    open_to_runs = True
    own_card_only = False

    def apply(self, card: Card, actor: Actor) -> Reply:
        kept = [attachments.document(each, actor.run.card if actor.run else None) for each in card.attachments.all()]
        if kept and actor.run and settings.COCKPIT_CLUSTER:
            errands.ask(actor.run.machine, "bring", card.id)
        lines = [
            f"{each['id']}  {each['filename']}  {filesizeformat(each['size'])}  by {each['uploaded_by']}  "
            f"{each['stored_path']}"
            for each in kept
        ]
        return Reply(
            "\n".join(lines) or f"{card.id} has no attachments.",
            {"task_id": card.id, "attachments": kept},
        )


class Detach(Command):
    """Delete an attachment and its file, for good."""

    verb = "detach"

    attachment_id: Annotated[
        int, Field(ge=1, lt=2**63), Arg("Its number, which `attachments` lists.", "attachment", "N", positional=True)
    ]

    def run(self, actor: Actor) -> Reply:
        attachment = Attachment.objects.select_related("card").filter(id=self.attachment_id).first()
        if attachment is None:
            raise NotFoundError(
                f"There is no attachment {self.attachment_id}. `cockpit flow attachments ID` lists a card's."
            )
        card, name, file = attachment.card, attachment.filename, attachment.path
        attachment.delete()
        record(card, actor, "attachment_removed", attachment_id=self.attachment_id, filename=name)
        transaction.on_commit(lambda: files.delete(file), robust=True)
        return Reply(f"Removed {name} from {card.id}.", {"task_id": card.id, "attachment_id": self.attachment_id})
