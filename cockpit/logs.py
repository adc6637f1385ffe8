"""Logs never hold a link or a token that lets someone in, whichever library wrote the line."""

import logging
import re

_SECRET = re.compile(r"\b(link|invite|share|founder|chat|run)_[\w-]{43,}|(/(?:login|invite|s)/)[^\s/'\"?]{20,}")


class MaskingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _SECRET.sub(lambda found: f"{found[2] or ''}[hidden]", super().format(record))
