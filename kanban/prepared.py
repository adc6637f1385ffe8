"""Queries on the paths of every run and command, compiled once.

Building a queryset and its SQL takes several times as long as the database takes to answer it.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, KeysView
from datetime import datetime
from functools import cache, lru_cache, partial
from typing import Any, Generic, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, F, Model, QuerySet
from django.db.models.lookups import In
from django.utils import timezone

Row = TypeVar("Row")

_SHAPES_KEPT = 512
_LISTS = (list, tuple, set, frozenset, dict, KeysView)


class _Placeholder(Expression):
    def __init__(self, read: Callable[[tuple[Any, ...]], Any]) -> None:
        super().__init__()
        self.read = read

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]

    def __str__(self) -> str:
        raise TypeError("A lookup is turning a placeholder into text. For a foreign key's `__in`, use `among`.")


# In a prepared query, the time at which it is run.
NOW: Any = _Placeholder(lambda _: timezone.now())


def prepared(build: Callable[..., QuerySet[Any, Row]]) -> Callable[..., list[Row]]:
    """The result takes what `build` takes, and returns the rows, always read afresh.

    A positional argument is a key, a number, a time or a list of ids. `build` gets a placeholder for it, which it may
    only put into lookups. Keyword arguments reach `build` as they are, and the query is compiled for each set of them.
    """

    @lru_cache(maxsize=_SHAPES_KEPT)
    def compiled(lengths: tuple[int | None, ...], /, **shape: Hashable) -> _Statement[Row]:
        return _Statement(build(*map(_placeholders, range(len(lengths)), lengths), **shape))

    def fetch(*values: Any, **shape: Hashable) -> list[Row]:
        if any(isinstance(value, _LISTS) and not value for value in values):
            return []
        padded = tuple(_padded(value) if isinstance(value, _LISTS) else value for value in values)
        lengths = tuple(len(value) if isinstance(value, list) else None for value in padded)
        return compiled(lengths, **shape).fetch(padded)

    return fetch


def prepared_for_each(build: Callable[..., QuerySet[Any, Row]]) -> Callable[..., list[Row]]:
    """For a query that all of its arguments shape."""
    fetch = prepared(lambda *, arguments: build(*arguments))
    return lambda *arguments: fetch(arguments=arguments)


def among(key: str, ids: Iterable[Any]) -> In:
    """For a foreign key, whose own `__in` would turn each placeholder into text and match nothing."""
    return In(F(key), list(ids))


def _padded(ids: Collection[Any]) -> list[Any]:
    """To a power of two, so that few lengths are ever compiled."""
    return [*ids, *[next(iter(ids))] * ((1 << (len(ids) - 1).bit_length()) - len(ids))]


def _placeholders(position: int, length: int | None) -> _Placeholder | list[_Placeholder]:
    if length is None:
        return _Placeholder(lambda values: values[position])
    return [_Placeholder(partial(_item, position, index)) for index in range(length)]


def _item(position: int, index: int, values: tuple[Any, ...]) -> Any:
    return values[position][index]


class _Statement(Generic[Row]):
    def __init__(self, queryset: QuerySet[Any, Row]) -> None:
        self.queryset: Any = queryset
        self.compiler = compiler = self.queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        try:
            self.sql, self.parameters = compiler.as_sql()
        except EmptyResultSet:
            self.sql = ""
            return
        converters = compiler.get_converters([column for column, *_ in compiler.select[: compiler.col_count]])
        compiler.get_converters = lambda _: converters
        compiler.has_composite_fields = lambda _: False

    def fetch(self, values: tuple[Any, ...]) -> list[Row]:
        if not self.sql:
            return []
        connection = connections[DEFAULT_DB_ALIAS]
        given = (it.read(values) if isinstance(it, _Placeholder) else it for it in self.parameters)
        bound = [connection.ops.adapt_datetimefield_value(it) if isinstance(it, datetime) else it for it in given]
        with connection.cursor() as cursor:
            cursor.execute(self.sql, bound)
            with connection.wrap_database_errors:
                rows = cursor.cursor.fetchall()
        return self._shaped(rows, connection) if rows else []

    def _shaped(self, rows: list[Any], connection: Any) -> list[Row]:
        """By Django, as if its own compiler had read them. Threads share the originals."""
        compiler = _twin(self.compiler)
        if compiler.has_extra_select:
            rows = [row[: compiler.col_count] for row in rows]
        compiler.connection, compiler.execute_sql = connection, lambda *_, **__: [rows]
        query = _twin(self.queryset.query)
        query.get_compiler = lambda *_, **__: compiler
        queryset: Any = QuerySet(self.queryset.model, query, using=DEFAULT_DB_ALIAS)
        queryset._fields = self.queryset._fields
        return list(self.queryset._iterable_class(queryset))


def _twin(original: Any) -> Any:
    """As `copy.copy`, in a fifth of its time."""
    twin = object.__new__(type(original))
    twin.__dict__ = original.__dict__.copy()
    return twin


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
