from django.db import models

from profiles.models import Profile


class Subscription(models.Model):
    """What a founder is told of. With no row, that is every kind."""

    profile = models.OneToOneField(Profile, models.CASCADE, primary_key=True, related_name="+")
    muted = models.JSONField(default=list)  # Kinds that are left out, so that a new kind is on for everyone.


class Destination(models.Model):
    """An Apprise URL that a founder's notifications go to. Each has its own place in the history."""

    profile = models.ForeignKey(Profile, models.CASCADE, related_name="+")
    name = models.CharField(max_length=64)
    service = models.CharField(max_length=100)
    url = models.TextField()  # A secret, which is never shown again.
    cursor = models.BigIntegerField()  # The newest event that it has been told of, or had no use for.
    sending_until = models.DateTimeField(null=True)  # Meanwhile no other machine sends to it.
    sent_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["profile", "name"], name="one_destination_per_name")]
