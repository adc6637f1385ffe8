"""Steering SQLite, which has no statistics here and may pick an index that leads through a board's whole history."""

from typing import Any

from django.db.models import Q


def unindexed(**lookups: Any) -> Q:
    """The same condition, negated twice, so that it is checked on the rows that another index has found."""
    return ~Q(~Q(**lookups))
