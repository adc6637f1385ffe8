from django.db import models


class Machine(models.Model):
    """A data folder with a dispatcher. Among several machines it is called a worker."""

    id = models.CharField(primary_key=True, max_length=16)
    name = models.CharField(max_length=255)
    max_runs = models.PositiveIntegerField()
    seen_at = models.DateTimeField(null=True)  # Null once it has stopped cleanly.

    # What it says of itself as a worker. With no `last_contact` it is none: it never joined, or it was removed.
    last_contact = models.DateTimeField(null=True)
    host = models.CharField(max_length=255, blank=True)
    data_folder = models.TextField(blank=True)
    version = models.CharField(max_length=64, blank=True)
    engines = models.JSONField(default=list)
    labels = models.JSONField(default=list)
    unready = models.JSONField(default=dict)  # By name, what its own Hermes lacks for members of teams.
    trouble = models.TextField(blank=True)  # Why it can take no work.

    # What founders decided.
    draining = models.BooleanField(default=False)
    reclaimed = models.JSONField(default=dict)  # By id, the marks of runs taken from it, until it has ended them.


class Cluster(models.Model):
    """What the processes of several machines must agree on. There is at most one row."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    signing_key = models.CharField(max_length=128)  # So that any web process accepts a session that another signed.
    version = models.CharField(max_length=64)  # That of the web process which started last.

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_cluster")]


class CardLabel(models.Model):
    """The card runs only on a worker that has this label."""

    card = models.ForeignKey("Card", models.CASCADE, related_name="labels", db_index=False)
    name = models.CharField(max_length=64)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["card", "name"], name="one_label_per_name")]
