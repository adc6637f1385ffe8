"""Checking an exported value against its field, on its way to the stage."""

import base64
import json
import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from django.db import models

from kanban.importers.stage import staged
from profiles.models import NAME_PATTERN

Reader = Callable[[Any], Any]

# These become parts of paths and addresses.
_PATTERNS = {
    "kanban.Attachment.key": "[0-9a-f]{32}",
    "kanban.Board.slug": NAME_PATTERN,
    "kanban.Card.id": "t_[0-9a-f]{8}",
    "profiles.Profile.name": NAME_PATTERN,
    "profiles.Tenant.slug": NAME_PATTERN,
}
_encode = json.JSONEncoder(allow_nan=False).encode


def reader_for(field: "models.Field[Any, Any]") -> Reader:
    """It raises ValueError, TypeError or ValidationError. Null is never given to it."""
    if isinstance(field, models.ForeignKey):
        return reader_for(field.target_field)
    if isinstance(field, models.JSONField):
        return _encode
    if isinstance(field, models.DateTimeField):
        return _time
    if isinstance(field, models.BinaryField):
        return lambda value: base64.b64decode(value, validate=True)
    if isinstance(field, models.BooleanField):
        return _checked("true or false", lambda value: type(value) is bool)
    if isinstance(field, models.IntegerField):
        return _checked("a whole number", lambda value: type(value) is int and abs(value) < 2**62)
    if isinstance(field, models.FloatField):
        return _checked("a number", lambda value: type(value) in (int, float) and math.isfinite(value))
    if pattern := _PATTERNS.get(str(field)):
        matches = re.compile(pattern).fullmatch
        return _checked(f"of the form {pattern}", lambda value: type(value) is str and bool(matches(value)))
    if isinstance(field, models.CharField | models.TextField):
        return _checked("text with no NUL", lambda value: type(value) is str and b"\0" not in value.encode())
    return lambda value: staged(field, field.to_python(value))


def _checked(what: str, is_sound: Callable[[Any], bool]) -> Reader:
    def read(value: Any) -> Any:
        if not is_sound(value):
            raise ValueError(f"it must be {what}")
        return value

    return read


def _time(value: Any) -> str:
    moment = datetime.fromisoformat(value)
    if moment.tzinfo is None:
        raise ValueError("it must have a time zone, as in 2030-01-31T09:00:00Z")
    return str(moment.astimezone(UTC).replace(tzinfo=None))
