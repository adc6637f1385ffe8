"""The limit on any request's body. Daphne stores a whole body before the application hears of the request."""

import json
from typing import Any, cast

from daphne.http_protocol import HTTPFactory, WebRequest
from twisted.internet import reactor

MAX_BODY_BYTES = 64 * 1024 * 1024
# Closing at once would reset a client that is still sending, before it has read the refusal.
_LINGER_SECONDS = 5

_REFUSAL = json.dumps({"error": f"The request is over the limit of {MAX_BODY_BYTES >> 20} MiB. Send less at a time."})
_RESPONSE = (
    "HTTP/1.1 413 Content Too Large\r\nContent-Type: application/json\r\nConnection: close\r\n"
    f"Content-Length: {len(_REFUSAL)}\r\n\r\n{_REFUSAL}"
).encode()


class _LimitedRequest(WebRequest):  # type: ignore[misc]
    _received = 0
    _refused = False

    def gotLength(self, length: int | None) -> None:
        # Twisted would read a whole form into memory, and Django reads it again anyway.
        self._parsePOSTFormSubmission = False
        super().gotLength(length)
        if (length or 0) > MAX_BODY_BYTES:
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        self._received += len(data)
        if self._received > MAX_BODY_BYTES:
            self._refuse()
        if not self._refused:
            super().handleContentChunk(data)

    def process(self) -> Any:
        return self.channel.transport.loseConnection() if self._refused else super().process()

    def _refuse(self) -> None:
        if not self._refused:
            self._refused = True
            self.channel.transport.write(_RESPONSE)
            cast(Any, reactor).callLater(_LINGER_SECONDS, self.channel.transport.loseConnection)


class LimitedFactory(HTTPFactory):  # type: ignore[misc]
    def buildProtocol(self, addr: Any) -> Any:
        protocol = super().buildProtocol(addr)
        protocol.requestFactory = _LimitedRequest
        return protocol
