"""Users and profiles. These are the owner's commands, and are not verbs of a board."""

from typing import Annotated, Self

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from pydantic import model_validator

from kanban.actor import Actor, named
from kanban.errors import NotFoundError, RefusalError, UsageError
from kanban.flow import fields
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, Engine, Line, Name, Text
from kanban.folders import public_url
from kanban.lifecycle.events import record_general
from kanban.lifecycle.pool import disown
from kanban.queries.documents import Document
from kanban.queries.lookup import find_profile, tenant_named
from kanban.queries.texts import table
from profiles import people
from profiles.models import Fallback, Profile, TenantUser, Variable


def tenant_url() -> str:
    """Where tenants reach their portal."""
    return str(settings.COCKPIT_TENANT_URL).rstrip("/") or public_url()


def link_base(user: User) -> str:
    """Where this user signs in."""
    return tenant_url() if TenantUser.objects.filter(user=user).exists() else public_url()


class CreateUser(Command):
    """Make a founder, with their profile, or a tenant's user, with the tenant."""

    group = "user"
    verb = "create"

    name: Annotated[Name, Arg("The name that they sign in with.", positional=True)]
    founder: Annotated[bool, Arg("They operate the cockpit.")] = False
    tenant: Annotated[Name | None, Arg("They watch this tenant's work.", metavar="SLUG")] = None

    @model_validator(mode="after")
    def _has_one_role(self) -> Self:
        if self.founder == bool(self.tenant):
            raise ValueError("Give one of --founder and --tenant SLUG")
        return self

    def run(self, actor: Actor) -> Reply:
        if User.objects.filter(username=self.name).exists():
            raise RefusalError(f"There is already a user {self.name}. `cockpit user link {self.name}` signs them in.")
        if self.tenant:
            TenantUser.objects.create(user=User.objects.create_user(self.name), tenant=tenant_named(self.tenant))
        else:
            people.make_founder(self.name)
        role = f"a user of tenant {self.tenant}" if self.tenant else "a founder"
        record_general(None, actor, "user_created", name=self.name, tenant=self.tenant)
        text = f"Created {self.name}, {role}. `cockpit user link {self.name}` prints a link that signs them in."
        return Reply(text, {"name": self.name, "founder": self.founder, "tenant": self.tenant})


class LinkUser(Command):
    """Print a link that signs a user in. It works once, within 24 hours."""

    group = "user"
    verb = "link"

    name: Annotated[Name | None, Arg("The user. Left out, it means the owner.", positional=True)] = None

    def run(self, actor: Actor) -> Reply:
        name = self.name or people.ensure_owner().name
        user = User.objects.filter(username=name, is_active=True).first()
        if user is None:
            raise NotFoundError(f"There is no user {name}. `cockpit user create {name} --founder` makes one.")
        url = link_base(user) + people.new_sign_in_path(user)
        return Reply(url, {"name": name, "url": url})


class DeleteUser(Command):
    """Delete a user. A founder's profile goes too, as with `cockpit profile delete`. No card or history is lost."""

    group = "user"
    verb = "delete"

    name: Annotated[Line, Arg("The user.", positional=True)]

    def run(self, actor: Actor) -> Reply:
        user = User.objects.filter(username=self.name).first()
        if user is None:
            raise NotFoundError(f"There is no user {self.name}. The admin site lists the users.")
        if profile := Profile.objects.filter(user=user).first():
            return DeleteProfile(name=profile.name).run(actor)
        user.delete()
        record_general(None, actor, "user_deleted", name=self.name)
        return Reply(f"Deleted user {self.name}.", {"name": self.name, "pooled": []})


class CreateProfile(Command):
    """Make an agent's profile. Given a founder's name, it gives that founder an agent of their own."""

    group = "profile"
    verb = "create"

    name: Annotated[Name, Arg("The name that cards are assigned to.", positional=True)]
    engine: Annotated[Engine, Arg("What runs its cards.")]
    command: Annotated[Text, Arg("The program with its arguments, or a prefix, shell-quoted.", metavar="ARGV")] = ""
    model: Annotated[Line, Arg("Left out, the engine's own default.")] = ""
    description: Annotated[Line, Arg("What it is good for.")] = ""
    instructions: Annotated[Text, Arg("Given to every run.", metavar="TEXT")] = ""
    fallbacks: Annotated[fields.Names, Arg("Lends its engine when this one is out.", "fallback", "PROFILE")] = []
    skills: Annotated[fields.Lines, Arg("A skill that every run loads.", "skill")] = []
    allowed_tools: Annotated[fields.Lines, Arg("A further permission rule for the engine.", "allow", "RULE")] = []
    variables: Annotated[
        list[Text], Arg("A variable that is no secret. Set keys in the admin site.", "env", "NAME=VALUE")
    ] = []
    capabilities: Annotated[fields.Names, Arg("Further tools: browser or debugger.", "capability", "NAME")] = []
    tools: Annotated[fields.JsonObject, Arg("Its own MCP servers, each a command under its name.", metavar="JSON")] = {}
    labels: Annotated[fields.Names, Arg("A label that the workers of its cards must have.", "label", "NAME")] = []
    reviewer: Annotated[bool, Arg("Its waiting card becomes the review of its parent.")] = False
    requires_review: Annotated[bool, Arg("All of its work is reviewed.")] = False
    confined: Annotated[bool, Arg("Its runs and their checks see only their workspace. Needs bubblewrap.")] = False
    changes_no_code: Annotated[bool, Arg("Its runs' edits never reach the project.")] = False
    max_running: Annotated[fields.PositiveCount | None, Arg("Live runs at once.", metavar="N")] = None
    max_runtime: Annotated[fields.Seconds | None, Arg("The time limit of one run (4h).", metavar="DURATION")] = None
    max_silence: Annotated[fields.Seconds | None, Arg("With no output or heartbeat (1h).", metavar="DURATION")] = None

    def run(self, actor: Actor) -> Reply:
        profile = Profile.objects.filter(name=self.name).first() or Profile(name=self.name)
        if profile.engine:
            raise RefusalError(f"There is already a profile {self.name}. Change it in the admin site.")
        lenders = [find_profile(name) for name in dict.fromkeys(self.fallbacks)]
        if profile in lenders:
            raise UsageError(f"--fallback: {self.name} cannot fall back on itself. Name another profile.")
        if idle := next((lender for lender in lenders if not lender.engine), None):
            raise RefusalError(f"{idle.name} has no engine to lend. Choose an agent's profile as the fallback.")
        settings = self.model_dump(
            exclude={"by", "fallbacks", "variables", "reviewer", "changes_no_code"}, exclude_none=True
        )
        for name, value in (
            settings | {"is_reviewer": self.reviewer, "changes_code": not self.changes_no_code}
        ).items():
            setattr(profile, name, value)
        try:
            profile.full_clean()
            profile.save()
            for name, equals, value in (variable.partition("=") for variable in self.variables):
                if not equals:
                    raise UsageError("--env: write each as NAME=VALUE.")
                variable = Variable(profile=profile, name=name, value=value, secret=False)
                variable.full_clean()
                variable.save()
        except ValidationError as error:
            raise UsageError(
                " ".join(f"{name}: {' '.join(faults)}" for name, faults in error.message_dict.items())
            ) from None
        Fallback.objects.bulk_create(
            Fallback(profile=profile, lender=lender, position=position) for position, lender in enumerate(lenders)
        )
        record_general(None, actor, "profile_created", name=self.name)
        return Reply(f"Created profile {self.name}, on the {self.engine} engine.", _profile_document(profile))


class DeleteProfile(Command):
    """Delete a profile. Its runs are stopped, and its unfinished cards return to the pool.

    Every card, run, comment and event is kept. A founder's profile goes with their user, who can no longer sign in.
    """

    group = "profile"
    verb = "delete"

    name: Annotated[Name, Arg("The profile.", positional=True)]

    @classmethod
    def objection(cls, profile: Profile, actor: Actor) -> str | None:
        if profile.is_owner:
            return f"{profile.name} is the owner, as whom the command line acts, and cannot be deleted."
        if role := profile.roles.first():
            return f"{profile.name} is a role on board {role.organization_id}. Take it out of that organization first."
        if profile.name == actor.name:
            return f"You are {profile.name}, and cannot delete yourself. Ask another founder."
        return None

    def run(self, actor: Actor) -> Reply:
        actor = named(actor)
        profile = find_profile(self.name)
        if objection := self.objection(profile, actor):
            raise RefusalError(objection)
        pooled, user = disown(profile, actor), profile.user
        profile.delete()
        if user:
            user.delete()
        record_general(None, actor, "profile_deleted", name=self.name)
        text = f"Deleted profile {self.name}. Cards returned to the pool: {len(pooled)}."
        return Reply(text, {"name": self.name, "pooled": pooled})


class ListProfiles(Command):
    """List the profiles."""

    group = "profile"
    verb = "list"
    writes = False

    def run(self, actor: Actor) -> Reply:
        profiles = [_profile_document(profile) for profile in Profile.objects.prefetch_related("fallbacks")]
        rows = (
            [
                each["name"],
                "founder" if each["founder"] else "agent",
                each["engine"],
                each["model"],
                ", ".join(each["fallbacks"]),
            ]
            for each in profiles
        )
        text = table(["NAME", "ROLE", "ENGINE", "MODEL", "FALLBACKS"], rows)
        return Reply(text if profiles else "No profiles. `cockpit profile create` makes one.", profiles)


def _profile_document(profile: Profile) -> Document:
    return {
        "name": profile.name,
        "founder": profile.user_id is not None,
        "engine": profile.engine or None,
        "model": profile.model or None,
        "description": profile.description,
        "fallbacks": [step.lender_id for step in profile.fallbacks.all()],
        "reviewer": profile.is_reviewer,
        "max_running": profile.max_running,
    }
