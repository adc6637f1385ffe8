"""Calls to the cockpit, with a token. `http.client` knows no proxies, so none ever sees it."""

import contextlib
import http.client
import json
import os
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

_RESTART_PATIENCE_SECONDS = 600
_NOT_READY = (429, 502, 503, 504)


class BoardError(Exception):
    pass


def request(path: str, body: dict[str, Any] | None = None) -> Any:
    """As the run."""
    address, token = os.environ.get("COCKPIT_URL", ""), os.environ["COCKPIT_RUN_TOKEN"]
    return send(address, token, path, body, _RESTART_PATIENCE_SECONDS)


def send(address: str, token: str, path: str, body: dict[str, Any] | None, patience: float) -> Any:
    """It carries a key, so that sending it again while the server restarts repeats nothing."""
    url = urlsplit(address)
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    method, payload = ("GET", None) if body is None else ("POST", json.dumps(body))
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Idempotency-Key": os.urandom(16).hex(),
    }
    if not url.netloc:
        raise BoardError("COCKPIT_URL does not hold the cockpit's address.")
    deadline = time.monotonic() + patience
    kept = _keep(path, headers["Idempotency-Key"], payload) if payload else None
    while True:
        connection = kind(url.netloc, timeout=120)
        try:
            connection.request(method, f"{url.path.rstrip('/')}/api/{path}", payload, headers)
            response = connection.getresponse()
            if response.status not in _NOT_READY:
                content = response.read()
                if kept:
                    kept.unlink(missing_ok=True)
                return _reply(response.status, content)
            cause = f"HTTP {response.status}"
        except (OSError, http.client.HTTPException) as error:
            cause = str(error)
        finally:
            connection.close()
        if time.monotonic() >= deadline:
            raise BoardError(f"The cockpit at {url.geturl()} does not answer: {cause}. Is `cockpit serve` running?")
        time.sleep(0.25)


def _keep(path: str, key: str, body: str) -> Path | None:
    """The file from which a worker delivers the call, if the run ends before it is answered."""
    with contextlib.suppress(KeyError, OSError):
        file = Path(os.environ["COCKPIT_OUTBOX"], f"{time.time_ns()}-{key}.json")
        file.write_text(json.dumps({"path": path, "key": key, "body": body}))
        return file
    return None


def _reply(status: int, body: bytes) -> Any:
    try:
        reply = json.loads(body)
        if status == 200:
            return reply
        raise BoardError(reply["error"])
    except (ValueError, KeyError, TypeError):
        raise BoardError(f"The cockpit answered with HTTP {status}. Its log has the details.") from None
