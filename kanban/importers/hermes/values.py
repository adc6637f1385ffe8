"""Hermes's values as ours. SQLite lets any column hold anything, and each change is noted."""

import json
import math
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from kanban.flow.fields import MAX_NESTING

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_MAY_BE_UNSTORABLE = re.compile(r"\\u(0000|[dD])")
# Nearly every payload: printable ASCII with no escapes, and too few brackets to be nested deep.
_is_plain_object = re.compile(r"\{[ -Z\]-z|-~]*(?:[\[{][ -Z\]-z|-~]*){0,9}").fullmatch
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 (the stage holds UTC with no zone)
_LAST_SECOND = 10**11


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


_decoder = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return "" if value is None else str(value)


@lru_cache(maxsize=64)  # A card's rows share a few times.
def stamp(seconds: float | None) -> str | None:
    return None if seconds is None else str(_EPOCH + timedelta(0, seconds))


class Values:
    """Reads the values of one card or board, and keeps the notes on it."""

    def __init__(self) -> None:
        self.notes: list[tuple[str, str]] = []

    def note(self, what: str, detail: str = "") -> None:
        self.notes.append((what, detail))

    def text(self, value: Any, where: str) -> str:
        text = value if type(value) is str else as_text(value)
        if "\0" in text or (not text.isascii() and _UNSTORABLE.search(text)):
            self.note("NULs, and bytes that are not UTF-8, are replaced with \ufffd", where)
            return _UNSTORABLE.sub("\ufffd", text)
        return text

    def line(self, value: Any, where: str, limit: int) -> str:
        text = self.text(value, where)
        if len(text) <= limit and text.isprintable():
            return text
        line = _CONTROL.sub(" ", text).strip()
        line = line if len(line) <= limit else f"{line[: limit - 1]}…"
        if line != text:
            self.note("Too long or not one line, so shortened", where)
        return line

    def number(self, value: Any, where: str, lowest: int, highest: int) -> int | None:
        if value is None or (type(value) is int and lowest <= value <= highest):
            return value
        usable = isinstance(value, int | float)
        number = int(min(max(value, lowest), highest)) if usable else None
        self.note("Not a whole number in range", f"{where} {value!r:.70} became {'unset' if not usable else number}")
        return number

    def time(self, value: Any, where: str) -> float | None:
        if value is None or (isinstance(value, int | float) and 0 <= value < _LAST_SECOND):
            return value
        try:
            if isinstance(value, int | float):
                moment = datetime.fromtimestamp(value / 1000, UTC)  # Scripts write milliseconds.
            else:
                moment = datetime.fromisoformat(as_text(value))
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError, OSError):
            seconds = -1
        if 0 <= seconds < _LAST_SECOND:
            self.note("A time that is not in seconds", f"{where} {value!r:.70} was read as {stamp(seconds)} UTC")
            return seconds
        self.note("A time that cannot be read is left out", f"{where} {value!r:.70}")
        return None

    def json(self, value: Any, where: str) -> tuple[Any, str]:
        """The value, and its JSON. What is not JSON is kept as a string."""
        text = self.text(value, where)
        try:
            parsed = _decoder.decode(text or "null")
            if _MAY_BE_UNSTORABLE.search(text) or text.count("{") + text.count("[") > MAX_NESTING:
                parsed = self._storable(parsed, where, MAX_NESTING)
                text = json.dumps(parsed)
        except (ValueError, RecursionError):
            self.note("Invalid or too deeply nested JSON is kept as text", where)
            return text, json.dumps(text)
        return parsed, text

    def object(self, value: Any, where: str) -> tuple[dict[str, Any], str]:
        """What is not an object is kept under the key `value`."""
        if type(value) is str and _is_plain_object(value):
            try:
                parsed, end = _decoder.raw_decode(value)
                if end == len(value):
                    return parsed, value
            except ValueError:
                pass
        parsed, text = (None, "") if value is None else self.json(value, where)
        if isinstance(parsed, dict):
            return parsed, text
        if parsed is None:
            return {}, "{}"
        self.note('What is not a JSON object is kept under the key "value"', where)
        return {"value": parsed}, f'{{"value": {text}}}'

    def _storable(self, value: Any, where: str, depth: int) -> Any:
        if depth < 0:
            raise ValueError
        if isinstance(value, dict):
            return {self.text(key, where): self._storable(item, where, depth - 1) for key, item in value.items()}
        if isinstance(value, list):
            return [self._storable(item, where, depth - 1) for item in value]
        return self.text(value, where) if isinstance(value, str) else value
