"""Two more shapes of prepared query, for pages that are drawn again after every change."""

from collections.abc import Callable, Collection, Iterable
from functools import cache, lru_cache
from inspect import Parameter, Signature
from typing import Any, TypeVar

from django.db.models import F, QuerySet
from django.db.models.lookups import In

from kanban.prepared import prepared

Row = TypeVar("Row")


def compiled_for_each(build: Callable[..., QuerySet[Any, Row]]) -> Callable[..., list[Row]]:
    """Compiled once for each set of arguments, which must be hashable. The rows are always read afresh."""
    fetcher = lru_cache(maxsize=512)(lambda *arguments: prepared(lambda: build(*arguments)))
    return lambda *arguments: fetcher(*arguments)()


def among(key: str, ids: Iterable[Any]) -> In:
    """For a foreign key, whose own `__in` would turn each placeholder into text and match nothing."""
    return In(F(key), list(ids))


def compiled_for_ids(build: Callable[[Any], QuerySet[Any, Row]]) -> Callable[[Collection[str]], list[Row]]:
    """For a query on a list of ids. The list is padded to a power of two, so that few lengths are ever compiled."""

    @cache
    def fetcher(length: int) -> Callable[..., list[Row]]:
        def spread(*ids: Any) -> QuerySet[Any, Row]:
            return build(ids)

        slots = [Parameter(f"id{index}", Parameter.POSITIONAL_ONLY) for index in range(length)]
        spread.__signature__ = Signature(slots)  # type: ignore[attr-defined]
        return prepared(spread)

    def fetch(ids: Collection[str]) -> list[Row]:
        length = 1 << len(ids).bit_length()
        return fetcher(length)(*ids, *[""] * (length - len(ids))) if ids else []

    return fetch
