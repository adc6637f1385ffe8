"""What came from Hermes, so that importing again adds only what is new.

These rows hold names, not links: something that was deleted here must not come back.
"""

from django.db import models

# The machine of every run that Hermes made. Its log is Hermes's plain output, and exists nowhere else here.
IMPORTED_MACHINE = "hermes"
# The actor of every event that an import adds. No profile can have this name.
IMPORTED_ACTOR = "Hermes"


class ImportedName(models.Model):
    """What a board, profile or tenant of Hermes is called here."""

    class Kind(models.TextChoices):
        BOARD = "board"
        PROFILE = "profile"
        TENANT = "tenant"

    kind = models.CharField(max_length=8, choices=Kind)
    source = models.TextField()
    name = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "name", "source"], name="one_import_per_name")]


class ImportedCard(models.Model):
    """The key is the card's board, id and time of creation in Hermes. It holds no path, so a home may be moved."""

    key = models.CharField(primary_key=True, max_length=200)
    card_id = models.CharField(max_length=10)
    seen = models.JSONField()  # A `kanban.importers.hermes.history.Seen`.
