"""What several machines share through the database, where one machine has only its data folder."""

from django.db import models
from django.utils import timezone

from kanban.models.run import Run


class StoredFile(models.Model):
    """A log or an attachment, under the name that it has in a data folder."""

    name = models.CharField(max_length=200, unique=True)
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="stored_logs")
    size = models.BigIntegerField(default=0)
    growing = models.BooleanField(default=False)  # Its last line may be unfinished.
    changed_at = models.DateTimeField(default=timezone.now)


class StoredBlock(models.Model):
    """All but the last of a file are the same size, so a place in the file says which to read."""

    file = models.ForeignKey(StoredFile, models.CASCADE, related_name="blocks", db_index=False)
    number = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["file", "number"], name="one_block_per_place")]


class Remote(models.Model):
    """Where every machine can clone the repository that boards and cards name by this path."""

    path = models.TextField(unique=True)
    url = models.TextField()
