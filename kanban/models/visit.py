from django.db import models

from profiles.models import Profile


class Visit(models.Model):
    """A founder's latest stay at the workbench, and where the one before it ended. The numbers are events' ids."""

    founder = models.OneToOneField(Profile, models.CASCADE, primary_key=True, related_name="+")
    seen = models.BigIntegerField()
    seen_at = models.DateTimeField()
    previous = models.BigIntegerField()
    previous_at = models.DateTimeField()
