"""Letting people in, and shutting them out. This group keeps no receipt, so a link in a reply is never stored."""

from datetime import timedelta
from typing import Annotated

from django.contrib.auth.models import User
from django.utils import timezone

from kanban.actor import Actor, founder, named
from kanban.errors import ForbiddenError, NotFoundError, RefusalError
from kanban.flow import fields
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, Line, Name, PositiveCount
from kanban.flow.people import CreateUser, link_base, tenant_url
from kanban.flow.sharing import find_tenant
from kanban.lifecycle.events import record_general
from kanban.lifecycle.pool import return_all_to_pool
from kanban.lifecycle.sign_ins import sign_out
from kanban.models import Invite, ShareLink
from kanban.queries import people as listed
from kanban.queries.documents import epoch
from kanban.queries.texts import table
from profiles import people
from profiles.models import Profile, SignInLink
from profiles.secrets import digest, new_secret

INVITE_LIFETIME = timedelta(days=7)
SHARE_LINK_SECONDS = 30 * 86400


class _AboutAUser(Command):
    group = "user"

    name: Annotated[Line, Arg("The user.", positional=True)]

    def find_user(self) -> User:
        if user := User.objects.filter(username=self.name).first():
            return user
        raise NotFoundError(f"There is no user {self.name}. `cockpit user list` shows them.")


class InviteUser(Command):
    """Print a link with which someone chooses a password. It works once, within 7 days.

    With --founder or --tenant it makes the user. Without, it is for a user who exists, and replaces their last invite.
    """

    group = "user"
    verb = "invite"

    name: Annotated[Name, Arg("The name that they sign in with.", positional=True)]
    founder: Annotated[bool, Arg("They operate the cockpit, and so can run code on its machine.")] = False
    tenant: Annotated[Name | None, Arg("They watch this tenant's work.", metavar="SLUG")] = None

    def run(self, actor: Actor) -> Reply:
        actor = named(actor)
        if self.founder or self.tenant:
            CreateUser.from_values(self.model_dump(include={"name", "founder", "tenant"})).run(actor)
        user = User.objects.filter(username=self.name).first()
        if user is None:
            raise NotFoundError(f"There is no user {self.name}. To make one, add --founder or --tenant SLUG.")
        if not user.is_active:
            raise RefusalError(f"{self.name} is deactivated. Run `cockpit user activate {self.name}` first.")
        secret, expires_at = new_secret("invite"), timezone.now() + INVITE_LIFETIME
        Invite.objects.update_or_create(
            {"digest": digest(secret), "made_by": actor.name, "expires_at": expires_at}, user=user
        )
        record_general(None, actor, "user_invited", name=self.name)
        url = f"{link_base(user)}/invite/{secret}/"
        return Reply(url, {"name": self.name, "url": url, "expires_at": epoch(expires_at)})


class SignOutUser(_AboutAUser):
    """Sign a user out of every browser, and revoke their unused invite and sign-in links."""

    verb = "sign-out"

    def run(self, actor: Actor) -> Reply:
        sign_out(self.find_user())
        record_general(None, actor, "user_signed_out", name=self.name)
        return Reply(f"{self.name} is signed out everywhere, and has no unused link.", {"name": self.name})


class DeactivateUser(_AboutAUser):
    """End a user's sign-ins, links and tokens. A founder's unfinished cards return to the pool."""

    verb = "deactivate"

    def run(self, actor: Actor) -> Reply:
        actor, user = named(actor), self.find_user()
        profile = Profile.objects.filter(user=user).first()
        if profile and profile.is_owner:
            raise RefusalError(f"{self.name} is the owner. Pass that on first, with `cockpit user make-owner NAME`.")
        if self.name == actor.name:
            raise RefusalError(f"You are {self.name}, and cannot deactivate yourself. Ask another founder.")
        User.objects.filter(pk=user.pk).update(is_active=False)
        sign_out(user)
        text, pooled = f"Deactivated {self.name}.", _retire(profile, actor) if profile else []
        if profile:
            text += f" Cards returned to the pool: {len(pooled)}."
        if shared := listed.share_links().filter(made_by=self.name).count():
            text += f" Share links that they made, and that still work: {shared}."
        record_general(None, actor, "user_deactivated", name=self.name)
        return Reply(text, {"name": self.name, "pooled": pooled})


class ActivateUser(_AboutAUser):
    """Let a deactivated user sign in again. Their old sign-ins and tokens stay ended."""

    verb = "activate"

    def run(self, actor: Actor) -> Reply:
        User.objects.filter(pk=self.find_user().pk).update(is_active=True)
        record_general(None, actor, "user_activated", name=self.name)
        return Reply(f"{self.name} can sign in again.", {"name": self.name})


class MakeOwner(_AboutAUser):
    """Pass the owner's role to another founder. The local command line then acts as them."""

    verb = "make-owner"

    def run(self, actor: Actor) -> Reply:
        owner = people.ensure_owner()
        if actor.name not in ("", owner.name):
            raise ForbiddenError(f"Only the owner, {owner.name}, can pass that role on. Ask them.")
        if people.find_founder(self.name) is None:
            raise NotFoundError(f"{self.name} is not an active founder. `cockpit user list` shows who is.")
        Profile.objects.filter(is_owner=True).update(is_owner=False)
        Profile.objects.filter(name=self.name).update(is_owner=True)
        record_general(None, founder(owner.name), "owner_changed", name=self.name)
        return Reply(f"{self.name} is the owner.", {"name": self.name, "previous": owner.name})


class ListUsers(Command):
    """List the founders and the tenants' users."""

    group = "user"
    verb = "list"
    writes = False

    def run(self, actor: Actor) -> Reply:
        found = listed.everyone()
        rows = [(each.name, each.role, each.tenant, each.state) for each in found]
        text = table(["NAME", "ROLE", "TENANT", "STATE"], map(list, rows))
        data = [dict(zip(("name", "role", "tenant", "state"), row, strict=True)) for row in rows]
        return Reply(text if rows else "No users. `cockpit user invite` makes one.", data)


class MakeShareLink(Command):
    """Print a link that opens a tenant's portal with no account. It is shown only this once."""

    group = "user"
    verb = "share-link"

    tenant: Annotated[Name, Arg("The tenant.", metavar="SLUG", positional=True)]
    label: Annotated[Line, Arg("Who it is for, to tell it from the others.")] = ""
    expires: Annotated[fields.Seconds, Arg("How long it works (30d).", metavar="DURATION")] = SHARE_LINK_SECONDS

    def run(self, actor: Actor) -> Reply:
        actor, secret = named(actor), new_secret("share")
        link = ShareLink.objects.create(
            tenant=find_tenant(self.tenant),
            label=self.label,
            digest=digest(secret),
            made_by=actor.name,
            expires_at=timezone.now() + timedelta(seconds=self.expires),
        )
        record_general(None, actor, "share_link_created", tenant=self.tenant, label=self.label)
        url = f"{tenant_url()}/s/{secret}/"
        return Reply(url, _link_document(link) | {"url": url})


class ListShareLinks(Command):
    """List the share links that still work, without their secrets."""

    group = "user"
    verb = "share-links"
    writes = False

    def run(self, actor: Actor) -> Reply:
        links = list(listed.share_links())
        rows = ([link.id, link.tenant_id, link.label, link.made_by, f"{link.expires_at:%F %R} UTC"] for link in links)
        text = table(["ID", "TENANT", "LABEL", "MADE BY", "EXPIRES"], rows)
        return Reply(
            text if links else "No share links. `cockpit user share-link` makes one.", list(map(_link_document, links))
        )


class RevokeShareLink(Command):
    """End a share link. Pages that are open on it close."""

    group = "user"
    verb = "revoke-link"

    link_id: Annotated[PositiveCount, Arg("As `cockpit user share-links` lists it.", "id", "ID", positional=True)]

    def run(self, actor: Actor) -> Reply:
        link = ShareLink.objects.filter(id=self.link_id).first()
        if link is None:
            raise NotFoundError(f"There is no share link {self.link_id}. `cockpit user share-links` lists them.")
        revoked = _link_document(link)
        link.delete()
        record_general(None, actor, "share_link_revoked", tenant=link.tenant_id, label=link.label)
        return Reply(f"Revoked the share link of {link.tenant_id}.", revoked)


def _retire(profile: Profile, actor: Actor) -> list[str]:
    """Returns the cards that went to the pool. Finished ones keep the name."""
    profile.tokens.all().delete()
    # They may have kept a link that they made for someone else. A sign-in link does not say who made it.
    Invite.objects.filter(made_by=profile.name).delete()
    SignInLink.objects.all().delete()
    return return_all_to_pool(profile, actor)


def _link_document(link: ShareLink) -> dict[str, object]:
    return {
        "id": link.id,
        "tenant": link.tenant_id,
        "label": link.label,
        "made_by": link.made_by,
        "expires_at": epoch(link.expires_at),
    }
