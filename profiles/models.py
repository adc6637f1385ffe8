import hashlib
import shlex

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from django.db.models import F, Q

from profiles.capabilities import validate_capabilities, validate_tools

NAME_PATTERN = r"[a-z0-9][a-z0-9_-]{0,63}"
NAME_RULE = "use 1 to 64 lower-case letters, digits, '-' or '_', starting with a letter or digit"
validate_name = RegexValidator(rf"\A{NAME_PATTERN}\Z", f"Please {NAME_RULE}.")


class EngineName(models.TextChoices):
    HERMES = "hermes", "Hermes Agent"
    CLAUDE = "claude", "Claude Code"
    CODEX = "codex", "Codex"
    AGY = "agy", "agy (never run against the real program)"
    COMMAND = "command", "Any program"


class Tenant(models.Model):
    """A customer, whose users watch the cards that carry it."""

    slug = models.CharField(primary_key=True, max_length=64, validators=[validate_name])
    name = models.CharField(max_length=200, blank=True)

    class Meta:
        ordering = ["slug"]

    def __str__(self) -> str:
        return self.name or self.slug


class TenantUser(models.Model):
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tenant_user")
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="users")


class Profile(models.Model):
    """A name that can own cards. An agent's has an engine; a founder's has a user, and may have both."""

    name = models.CharField(primary_key=True, max_length=64, validators=[validate_name])
    description = models.CharField(max_length=500, blank=True)

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="profile")
    is_owner = models.BooleanField(default=False, help_text="The local command line acts as this founder.")
    time_zone = models.CharField(
        max_length=64, blank=True, help_text="Such as Europe/Paris. Empty means this machine's."
    )

    engine = models.CharField(max_length=16, choices=EngineName, blank=True)
    model = models.CharField(max_length=200, blank=True, help_text="Empty means the engine's own default.")
    command = models.TextField(
        blank=True, help_text="Shell-quoted words, run with no shell: the program, or a prefix such as `claudy zai`."
    )
    instructions = models.TextField(blank=True, help_text="Given to every run, before the card.")
    skills = models.JSONField(default=list, blank=True)
    allowed_tools = models.JSONField(default=list, blank=True, help_text="Further permission rules for the engine.")

    capabilities = models.JSONField(
        default=list, blank=True, validators=[validate_capabilities], help_text="Further tools: browser and debugger."
    )
    tools = models.JSONField(
        default=dict,
        blank=True,
        validators=[validate_tools],
        help_text="Its own MCP servers, each a command under its name.",
    )
    labels = models.JSONField(default=list, blank=True, help_text="Its cards run only on workers that have all these.")
    changes_code = models.BooleanField(default=True, help_text="If off, its runs' edits never reach the project.")

    confined = models.BooleanField(
        default=False, help_text="Its runs and their checks see only their workspace. Needs Linux and bubblewrap."
    )

    is_reviewer = models.BooleanField(default=False, help_text="Its waiting card becomes the review of its parent.")
    requires_review = models.BooleanField(default=False, help_text="All of its work is reviewed, in any workspace.")
    max_running = models.PositiveIntegerField(null=True, blank=True, validators=[MinValueValidator(1)])
    max_runtime = models.PositiveIntegerField(
        default=4 * 3600, validators=[MinValueValidator(1)], help_text="Seconds for one run, unless its card says."
    )
    max_silence = models.PositiveIntegerField(
        default=3600, validators=[MinValueValidator(1)], help_text="Seconds with no output and no heartbeat."
    )
    last_turn = models.BigIntegerField(
        default=0, editable=False, help_text="Its newest run, so that profiles take turns."
    )

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["is_owner"], condition=Q(is_owner=True), name="one_owner"),
            models.CheckConstraint(condition=Q(is_owner=False) | Q(user__isnull=False), name="owner_is_a_founder"),
            models.CheckConstraint(condition=Q(engine__in=["", *EngineName.values]), name="known_engine"),
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        try:
            words = self.argv
        except ValueError as error:
            raise ValidationError({"command": f"The command is not valid shell quoting: {error}."}) from error
        if self.engine == EngineName.COMMAND and not words:
            raise ValidationError({"command": "The command engine needs a command to run."})

    @property
    def is_deactivated(self) -> bool:
        return self.user is not None and not self.user.is_active

    @property
    def argv(self) -> list[str]:
        return shlex.split(self.command)

    @property
    def environment(self) -> dict[str, str]:
        return {variable.name: variable.value for variable in self.variables.all()}

    @property
    def account(self) -> str:
        """Equal for profiles with the same engine, command and variables, which therefore share a quota."""
        # A Hermes profile keeps its own provider and keys.
        own = self.name if self.engine == EngineName.HERMES else ""
        identity = repr((self.engine, own, self.argv, sorted(self.environment.items())))
        return hashlib.sha256(identity.encode()).hexdigest()[:32]

    @property
    def chain(self) -> list["Profile"]:
        """This profile, then those that lend it an engine when its own is out."""
        return [profile for profile in (self, *(step.lender for step in self.fallbacks.all())) if profile.engine]


class Variable(models.Model):
    """An environment variable that a profile's runs get."""

    profile = models.ForeignKey(Profile, models.CASCADE, related_name="variables")
    name = models.CharField(
        max_length=200, validators=[RegexValidator(r"\A[A-Za-z_][A-Za-z0-9_]*\Z", "Use letters, digits and '_'.")]
    )
    value = models.TextField(blank=True)
    secret = models.BooleanField(default=True, help_text="A secret value is never shown again.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["profile", "name"], name="one_value_per_variable")]

    def __str__(self) -> str:
        return self.name


class Skill(models.Model):
    """Know-how that every run of a profile is given, on any engine."""

    profile = models.ForeignKey(Profile, models.CASCADE, related_name="written_skills", db_index=False)
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    content = models.TextField()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["profile", "name"], name="one_skill_per_name")]

    def __str__(self) -> str:
        return self.name


class Fallback(models.Model):
    """A step of a profile's chain. The lender gives its engine and credentials, and never owns the card."""

    profile = models.ForeignKey(Profile, models.CASCADE, related_name="fallbacks")
    lender = models.ForeignKey(Profile, models.CASCADE, related_name="+")
    position = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["position", "id"]
        constraints = [
            models.UniqueConstraint(fields=["profile", "lender"], name="one_step_per_lender"),
            models.CheckConstraint(condition=~Q(profile=F("lender")), name="no_fallback_to_itself"),
        ]


class Cooldown(models.Model):
    """An account (see `Profile.account`) that is out of quota."""

    account = models.CharField(primary_key=True, max_length=32)
    until = models.DateTimeField()
    reason = models.TextField()


class Token(models.Model):
    """Lets a program act as one founder, or a Hermes profile's chats make and follow cards. Only the hash is stored."""

    profile = models.ForeignKey(Profile, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=200)
    digest = models.CharField(max_length=64, unique=True)
    for_chat = models.BooleanField(default=False)  # It then has no founder's verbs, whoever its profile is.
    created_at = models.DateTimeField(auto_now_add=True)


class SignInLink(models.Model):
    """Signs one user in, once. Only the hash is stored."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
