"""Saying where in a file a fault is, and what it is."""

from collections.abc import Mapping
from typing import Any

Place = tuple[str | int, ...]

_PLAINLY = {
    "missing": "It is required. Add it.",
    "string_type": "It must be text. Put it in quotes if it holds a colon or starts with [ or {.",
    "list_type": "It must be a list, such as [one, two].",
    "dict_type": "It must be a mapping, with `name: value` on each line.",
    "model_type": "It must be a mapping, with `field: value` on each line.",
    "bool_parsing": "It must be true or false.",
    "bool_type": "It must be true or false.",
    "int_parsing": "It must be a whole number.",
    "int_type": "It must be a whole number.",
}


def field_name(place: Place) -> str:
    """Such as `members[1].role`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:70]}" for step in place)
    return "".join(steps).removeprefix(".")


def in_words(fault: Mapping[str, Any]) -> str:
    """One of pydantic's, as a sentence about its field."""
    message: str = fault["msg"].removeprefix("Value error, ")
    if message.startswith("Input should"):
        message = message.replace("Input should", "It must", 1)
    return _PLAINLY.get(fault["type"], f"{message[0].upper()}{message[1:]}.")


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """For `json.loads`, which would silently keep the last."""
    kept: dict[str, Any] = {}
    for name, value in pairs:
        if kept.setdefault(name, value) != value:
            raise ValueError(f"one object gives {name[:70]!r} twice, with different values")
    return kept
