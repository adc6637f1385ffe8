"""What is secret here, and taking it out of values before they are stored or shown."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from kanban.masking import Masker, Stream
from kanban.prepared import prepared
from profiles.models import Variable

# Masking a shorter value would garble ordinary words.
SHORTEST_SECRET = 12
SHORTEST_NAMED_SECRET = 8
_SHORTEST_IN_A_FINDING = 6
_NAMES_A_SECRET = re.compile("KEY|TOKEN|SECRET|PASS|CREDENTIAL|DSN", re.IGNORECASE)

# Arguments that the product runs, opens or compares, and that would stop working if they were changed.
VERBATIM = frozenset(
    {
        *("verify", "setup", "command", "variables", "allowed_tools", "model", "skills", "url"),
        *("tools", "start_command", "check_command", "open_command", "stop_command", "restart_command"),
        *("path", "artifacts", "copy_files", "workspace", "base_branch", "commit", "idempotency_key"),
    }
)
# The columns that hold what people and agents wrote.
_PROSE = frozenset(
    {
        *("title", "body", "summary", "result", "metadata", "input", "feedback", "text", "choices", "answer", "note"),
        *("wanted", "context", "source"),
        *("reason", "detail", "payload", "error", "verify_output", "step", "denied", "description", "instructions"),
    }
)
# In metadata, these name files that the board must still find.
_FILE_LISTS = ("artifacts", "artifact_paths")

_secret_variables = prepared(lambda: Variable.objects.filter(secret=True).values_list("name", "value"))


def masker() -> Masker:
    """For the secret variables of every profile as they are now, and the usual shapes of keys."""
    return _masker_of(tuple(_secret_variables()))


def secrets_among(variables: Mapping[str, str]) -> tuple[bytes, ...]:
    """For a `Masker`: the values of those whose names say that they are secret."""
    named = tuple(each for each in variables.items() if _NAMES_A_SECRET.search(each[0]))
    return _masker_of(named, _SHORTEST_IN_A_FINDING).secrets


def redact(value: Any, using: Masker) -> Any:
    """Text, or any JSON."""
    if isinstance(value, dict):
        return {redact(key, using): item if key in _FILE_LISTS else redact(item, using) for key, item in value.items()}
    if isinstance(value, list):
        return [redact(item, using) for item in value]
    return using.text(value) if isinstance(value, str) else value


def redact_row(row: dict[str, Any], using: Masker) -> dict[str, Any]:
    """For rows that came by import, or were stored before their secret was known."""
    return {column: redact(value, using) if column in _PROSE else value for column, value in row.items()}


def redact_chunks(chunks: Iterable[bytes], using: Masker) -> Iterator[bytes]:
    stream = Stream(using)
    yield from map(stream.feed, chunks)
    yield stream.finish()


@lru_cache(maxsize=1)
def _masker_of(variables: tuple[tuple[str, str], ...], shortest_named: int = SHORTEST_NAMED_SECRET) -> Masker:
    secrets: set[str] = set()
    for name, value in variables:
        # Variables are secret by default, and those that name a folder or file are no keys.
        if value.startswith("/") and os.path.exists(value.partition(os.pathsep)[0]):  # noqa: PTH110
            continue
        shortest = shortest_named if _NAMES_A_SECRET.search(name) else SHORTEST_SECRET
        # Output is masked a line at a time.
        lines = (line.strip() for line in value.splitlines())
        secrets.update(spelling for line in lines if len(line) >= shortest for spelling in _spellings(line))
    return Masker(tuple(secret.encode(errors="replace") for secret in secrets))


def _spellings(value: str) -> set[str]:
    """As it is, in a URL, in JSON, and in JSON inside JSON, which is how engines print a tool's result."""
    spellings = {value}
    for _ in range(2):
        spellings |= {json.dumps(each, ensure_ascii=narrow)[1:-1] for each in spellings for narrow in (True, False)}
    return spellings | {json.dumps(value)[1:-1].replace("/", "\\/"), quote(value, safe="", errors="replace")}
