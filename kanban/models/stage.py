from django.db import models

from kanban.models.board import Board


class Stage(models.Model):
    """A column of a board's own. With neither a status nor a verb it is only a place, and nothing acts on it."""

    board = models.ForeignKey(Board, models.CASCADE, related_name="stages", db_index=False)
    name = models.CharField(max_length=60)
    position = models.PositiveIntegerField()
    statuses = models.JSONField(default=list)  # It shows the cards in these.
    verb = models.CharField(max_length=40, blank=True)  # Moving a card here runs this.

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["board", "name"], name="one_stage_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def mapping(self) -> str:
        return self.verb or ",".join(self.statuses)

    @property
    def as_typed(self) -> str:
        return f"{self.name}={self.mapping}".removesuffix("=")
