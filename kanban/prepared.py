"""Queries on the paths of every run and command, compiled once.

Building a queryset and its SQL takes several times as long as the database takes to answer it.
"""

import copy
import inspect
from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import cache, lru_cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, F, Model, QuerySet
from django.db.models.lookups import In
from django.db.models.query import ModelIterable

Row = TypeVar("Row")


class _Argument(Expression):
    def __init__(self, position: int) -> None:
        super().__init__()
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]

    def __str__(self) -> str:
        raise TypeError("A lookup is turning a placeholder into text. For a foreign key's `__in`, use `among`.")


def prepared(build: Callable[..., QuerySet[Any, Row]]) -> Callable[..., list[Row]]:
    """`build` is called once, with placeholders, so it may only put its arguments into lookups.

    The result takes a key, a number or a time for each of them, and returns the rows.
    """

    @cache
    def compiled() -> tuple[Any, Any, str, tuple[Any, ...]]:
        count = len(inspect.signature(build).parameters)
        queryset: Any = build(*map(_Argument, range(count)))
        compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        if queryset._iterable_class is ModelIterable:
            converters = compiler.get_converters([column for column, *_ in compiler.select[: compiler.col_count]])
            compiler.get_converters = lambda _: converters
        return queryset, compiler, sql, tuple(parameters)

    def fetch(*arguments: object) -> list[Row]:
        template, compiler, sql, parameters = compiled()
        connection = connections[DEFAULT_DB_ALIAS]
        given = [connection.ops.adapt_datetimefield_value(it) if isinstance(it, datetime) else it for it in arguments]
        bound = [given[it.position] if isinstance(it, _Argument) else it for it in parameters]
        compiler = copy.copy(compiler)
        compiler.connection, compiler.as_sql = connection, lambda: (sql, bound)
        query = copy.copy(template.query)
        query.get_compiler = lambda *_, **__: compiler
        queryset: Any = QuerySet(template.model, query)
        queryset._fields = template._fields
        return list(template._iterable_class(queryset))

    return fetch


def prepared_for_each(build: Callable[..., QuerySet[Any, Row]]) -> Callable[..., list[Row]]:
    """Compiled once for each set of arguments, which must be hashable. The rows are always read afresh."""
    fetcher = lru_cache(maxsize=512)(lambda *arguments: prepared(lambda: build(*arguments)))
    return lambda *arguments: fetcher(*arguments)()


def among(key: str, ids: Iterable[Any]) -> In:
    """For a foreign key, whose own `__in` would turn each placeholder into text and match nothing."""
    return In(F(key), list(ids))


def prepared_for_ids(build: Callable[[Any], QuerySet[Any, Row]]) -> Callable[[Collection[str]], list[Row]]:
    """For a query on a list of ids. The list is padded to a power of two, so that few lengths are ever compiled."""

    @cache
    def fetcher(length: int) -> Callable[..., list[Row]]:
        def spread(*ids: Any) -> QuerySet[Any, Row]:
            return build(ids)

        slots = [inspect.Parameter(f"id{index}", inspect.Parameter.POSITIONAL_ONLY) for index in range(length)]
        spread.__signature__ = inspect.Signature(slots)  # type: ignore[attr-defined]
        return prepared(spread)

    def fetch(ids: Collection[str]) -> list[Row]:
        length = 1 << len(ids).bit_length()
        return fetcher(length)(*ids, *[""] * (length - len(ids))) if ids else []

    return fetch


def write_fields(row: Model, names: tuple[str, ...]) -> None:
    """As `row.save(update_fields=names)`, for a row that exists and a model that has no save hooks."""
    connection = connections[DEFAULT_DB_ALIAS]
    sql, fields = _update_of(type(row), names)
    if names:
        with connection.cursor() as cursor:
            cursor.execute(sql, [field.get_db_prep_save(getattr(row, field.attname), connection) for field in fields])


@cache
def _update_of(model: Any, names: tuple[str, ...]) -> tuple[str, list[Any]]:
    meta, quote = model._meta, connections[DEFAULT_DB_ALIAS].ops.quote_name
    fields = list(dict.fromkeys(map(meta.get_field, names)))
    assignments = ", ".join(f"{quote(field.column)} = %s" for field in fields)
    return f"UPDATE {quote(meta.db_table)} SET {assignments} WHERE {quote(meta.pk.column)} = %s", [*fields, meta.pk]
