"""Finding cards by their words. Triggers keep the database's full-text index, so no writer has to think of it."""

from kanban.search.finding import Hit, find

__all__ = ["Hit", "find"]
