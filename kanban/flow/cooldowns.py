"""The accounts that are out of quota."""

from typing import Annotated

from django.utils import timezone

from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, Name
from kanban.lifecycle.events import record_general
from kanban.queries.documents import epoch
from kanban.queries.lookup import find_profile
from kanban.queries.texts import table
from profiles.models import Cooldown, Profile
from profiles.people import time_zone_of


class ListCooldowns(Command):
    """List the accounts that are out of quota, and when each is tried again."""

    verb = "cooldowns"
    writes = False

    def run(self, actor: Actor) -> Reply:
        zone, sharers = time_zone_of(actor.name), _profiles_by_account()
        cooling = Cooldown.objects.filter(until__gt=timezone.now(), account__in=sharers).order_by("until")
        rows = [
            [", ".join(sharers[each.account]), f"{each.until.astimezone(zone):%F %H:%M %Z}", _gist(each.reason)]
            for each in cooling
        ]
        listed = [
            {"profiles": sharers[each.account], "until": epoch(each.until), "reason": each.reason} for each in cooling
        ]
        return Reply(table(["PROFILES", "UNTIL", "REASON"], rows) if rows else "No engine is out of quota.", listed)


class ClearCooldown(Command):
    """Try a profile's engine again now. This frees every profile that shares its account."""

    verb = "clear-cooldown"

    profile: Annotated[
        Name, Arg("A profile that is out of quota.", "agent", "PROFILE", positional=True, picks="profile")
    ]

    def run(self, actor: Actor) -> Reply:
        account = find_profile(self.profile).account
        if not Cooldown.objects.filter(account=account, until__gt=timezone.now()).delete()[0]:
            raise RefusalError(f"{self.profile} is not cooling down. `cockpit flow cooldowns` lists those that are.")
        freed = _profiles_by_account()[account]
        record_general(None, actor, "cooldown_cleared", profiles=freed)
        return Reply(f"{', '.join(freed)} can run again.", {"profiles": freed})


def _profiles_by_account() -> dict[str, list[str]]:
    sharers: dict[str, list[str]] = {}
    for profile in Profile.objects.prefetch_related("variables"):
        sharers.setdefault(profile.account, []).append(profile.name)
    return sharers


def _gist(reason: str) -> str:
    return " ".join(reason.split())[:120]
