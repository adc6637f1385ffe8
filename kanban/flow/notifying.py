"""Each founder's choice of what they are told of, and where."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, PrivateAttr

from kanban.actor import Actor, owner_name
from kanban.errors import NotFoundError, RefusalError, UsageError
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, FilledText, Name, Switch
from kanban.jobs import enqueue
from kanban.lifecycle.events import record_general
from kanban.models import Destination, Job, Subscription
from kanban.notifications import needs, sending
from kanban.notifications.needs import KINDS
from kanban.queries.documents import epoch
from kanban.queries.texts import table
from kanban.visits import newest_event

MAX_DESTINATIONS = 10

DestinationName = Annotated[Name, Arg("The name that you gave it.", "destination", "NAME", positional=True)]


class AddDestination(Command):
    """Send your notifications to mail, Slack, Telegram or any other service of Apprise. A name in use gets the URL."""

    verb = "add-destination"

    name: Annotated[Name, Arg("Your name for it, such as phone.", positional=True)]
    url: Annotated[FilledText, Field(repr=False), Arg("An Apprise URL. It is never shown again.", in_form=False)]

    _service: str = PrivateAttr()

    def inspect(self, actor: Actor) -> None:
        self._service = sending.service_of(self.url.strip())

    def run(self, actor: Actor) -> Reply:
        if Destination.objects.filter(profile=actor.name).exclude(name=self.name).count() >= MAX_DESTINATIONS:
            raise RefusalError(f"You have {MAX_DESTINATIONS} destinations, which is the limit. Remove one first.")
        fields = {"url": self.url.strip(), "service": self._service, "error": "", "sent_at": None}
        destination, _ = Destination.objects.update_or_create(
            fields, fields | {"cursor": newest_event()}, profile_id=actor.name, name=self.name
        )
        enqueue("notify", key=str(destination.id), destination=destination.id)
        record_general(None, actor, "destination_added", name=self.name, service=self._service)
        text = f"Notifications for {actor.name} now go to {self.name} ({self._service})."
        return Reply(text, {"name": self.name, "service": self._service})


class RemoveDestination(Command):
    """Stop sending your notifications to a destination, and forget its URL."""

    verb = "remove-destination"

    name: DestinationName

    def run(self, actor: Actor) -> Reply:
        destination = _find(self.name, actor)
        Job.objects.filter(key__in=[f"{kind}:{destination.id}" for kind in ("notify", "notify_test")]).delete()
        destination.delete()
        record_general(None, actor, "destination_removed", name=self.name)
        return Reply(f"Removed {self.name}.", {"name": self.name})


class TryDestination(Command):
    """Send a test message to one of your destinations."""

    verb = "test-destination"

    name: DestinationName

    def run(self, actor: Actor) -> Reply:
        destination = _find(self.name, actor)
        enqueue("notify_test", key=str(destination.id), destination=destination.id)
        return Reply(f"The dispatcher sends a test to {self.name}.", {"name": self.name})


class SetNotifications(Command):
    """Choose what you are told of, in the browser and at your destinations. A kind left out stays as it is."""

    verb = "set-notifications"

    wormhole: Annotated[Switch | None, Arg(KINDS["wormhole"][1])] = None
    gave_up: Annotated[Switch | None, Arg(KINDS["gave-up"][1])] = None
    merge_failed: Annotated[Switch | None, Arg(KINDS["merge-failed"][1])] = None
    review: Annotated[Switch | None, Arg(KINDS["review"][1])] = None
    plan: Annotated[Switch | None, Arg(KINDS["plan"][1])] = None
    finalize: Annotated[Switch | None, Arg(KINDS["finalize"][1])] = None

    def run(self, actor: Actor) -> Reply:
        given = self.model_dump(exclude={"by"}, exclude_none=True)
        if not given:
            raise UsageError("Say what to change, with a flag such as --finalize off.")
        before = needs.kinds_of(actor.name)
        switches = {kind: given.get(kind.replace("-", "_"), "on" if kind in before else "off") for kind in KINDS}
        kinds = [kind for kind in KINDS if switches[kind] == "on"]
        muted = [kind for kind in KINDS if kind not in kinds]
        Subscription.objects.update_or_create(profile_id=actor.name, defaults={"muted": muted})
        record_general(None, actor, "notifications_changed", kinds=kinds)
        return Reply(_told_of(actor.name, kinds), {"kinds": kinds})


class ShowNotifications(Command):
    """Show what you are told of, your destinations, and how the last message to each went."""

    verb = "notifications"
    writes = False

    def run(self, actor: Actor) -> Reply:
        founder = actor.name or owner_name() or "The owner"
        kinds, destinations = needs.kinds_of(founder), list(Destination.objects.filter(profile=founder))
        rows = [
            (each.name, each.service, each.error or ("sent" if each.sent_at else "none yet")) for each in destinations
        ]
        listing = table(("NAME", "SERVICE", "LAST MESSAGE"), rows) if rows else "There is no destination."
        documents = [
            {"name": each.name, "service": each.service, "sent_at": epoch(each.sent_at), "error": each.error or None}
            for each in destinations
        ]
        return Reply(f"{_told_of(founder, kinds)}\n{listing}", {"kinds": kinds, "destinations": documents})


def _told_of(founder: str, kinds: Sequence[str]) -> str:
    return f"{founder} is told of: {', '.join(kinds) or 'nothing'}."


def _find(name: str, actor: Actor) -> Destination:
    if destination := Destination.objects.filter(profile=actor.name, name=name).first():
        return destination
    raise NotFoundError(f"{actor.name} has no destination {name}. `cockpit flow notifications` lists them.")
