"""Lengths of time as people type and read them."""

import re

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse_duration(text: str) -> int:
    compact = text.replace(" ", "").lower()
    if re.fullmatch(r"[0-9]{1,12}", compact):
        return int(compact)
    if not re.fullmatch(r"([0-9]{1,12}(\.[0-9]+)?[dhms])+", compact):
        raise ValueError(f"{text[:40]!r} is not a length of time. Give seconds, or something like 90s, 30m, 2h or 1d")
    return round(sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(r"([0-9.]+)([dhms])", compact)))


def format_duration(seconds: float) -> str:
    """The two largest units, such as `1h 30m`."""
    parts: list[tuple[int, str]] = []
    rest = max(0, round(seconds))
    for unit, size in _UNITS.items():
        amount, rest = divmod(rest, size)
        if amount or parts:
            parts.append((amount, unit))
    return " ".join(f"{amount}{unit}" for amount, unit in parts[:2] if amount) or "0s"
