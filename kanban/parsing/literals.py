"""Values that were written without quotes. They are text, except where a field holds JSON."""

import json
import math
import re
from typing import Any

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False}


class Unquoted(str):
    __slots__ = ()


def typed(value: Any) -> Any:
    """Only JSON's own spellings become numbers and booleans, so `007`, `no` and `2030-01-01` stay text."""
    if isinstance(value, dict):
        return {str(name): typed(item) for name, item in value.items()}
    if isinstance(value, list):
        return [*map(typed, value)]
    if not isinstance(value, Unquoted):
        return value
    if _NUMBER.fullmatch(value) and math.isfinite(number := json.loads(value)):
        return number
    return _WORDS.get(value.lower(), str(value))


def listed(value: Any) -> list[Any]:
    """People leave the brackets off a list of one."""
    return value if isinstance(value, list) else [value]
