from django.db import models

from kanban.models.board import Board


class SavedView(models.Model):
    """A way of looking at a board, by name. Every founder sees it."""

    board = models.ForeignKey(Board, models.CASCADE, related_name="saved_views", db_index=False)
    name = models.CharField(max_length=60)
    query = models.TextField(blank=True)  # What follows the "?" in the board's address.

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["board", "name"], name="one_view_per_name")]
