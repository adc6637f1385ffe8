from django.db import models


class Machine(models.Model):
    """A data folder with a dispatcher."""

    id = models.CharField(primary_key=True, max_length=16)
    name = models.CharField(max_length=255)
    max_runs = models.PositiveIntegerField()
    seen_at = models.DateTimeField(null=True)  # Null once it has stopped cleanly.
