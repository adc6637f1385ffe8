"""Finding secrets in bytes, in linear time. `redaction` knows which values are secret.

Every run's keeper loads this, so it imports nothing: `re` alone would cost more than the rest of the keeper.
"""

MASK = b"[secret]"

_LOWER, _UPPER, _DIGITS = b"abcdefghijklmnopqrstuvwxyz", b"ABCDEFGHIJKLMNOPQRSTUVWXYZ", b"0123456789"
_PLAIN = _LOWER + _UPPER + _DIGITS
_TOKEN = _PLAIN + b"_-"
_USER_AND_PASSWORD = _TOKEN + b".~%!*+=:"

# How it starts, its alphabet, the shortest rest, and what the rest must hold one of, so that long names are spared.
_SHAPES = [
    (prefix, alphabet, shortest, telling)
    for prefixes, alphabet, shortest, telling in (
        (b"run_", _DIGITS + b"abcdef", 64, _PLAIN),
        (b"founder_ chat_ link_ invite_ share_", _TOKEN, 43, _UPPER),
        (b"sk- xoxb- xoxp- xoxa- xapp- glpat- github_pat_", _TOKEN, 20, _UPPER + _DIGITS),
        (b"ghp_ gho_ ghu_ ghs_ ghr_ npm_ hf_ gsk_ xai-", _PLAIN, 30, _PLAIN),
        (b"sk_live_ sk_test_ rk_live_ whsec_", _PLAIN, 20, _PLAIN),
        (b"AKIA ASIA", _UPPER + _DIGITS, 16, _PLAIN),
        (b"AIza pypi-AgE", _TOKEN, 35, _PLAIN),
        (b"eyJ ya29.", _TOKEN + b".", 60, b"."),
    )
    for prefix in prefixes.split()
]
_KEY_HEADER_END = b"PRIVATE KEY-----"
_SHORTEST_PASSWORD = 12
# Longer than any key of a known shape.
_REACH = 16 * 1024
_LONGEST_HELD = 256 * 1024

Span = tuple[int, int]


class Masker:
    def __init__(self, secrets: tuple[bytes, ...] = ()) -> None:
        self.secrets = secrets
        signs = (b"://", _KEY_HEADER_END, *(shape[0] for shape in _SHAPES), *secrets)
        self._signs = [sign.decode(errors="replace") for sign in signs]  # Every secret holds one of these.

    def text(self, text: str) -> str:
        if len(text) < len(MASK) or not any(map(text.__contains__, self._signs)):
            return text
        data = text.encode(errors="surrogatepass")
        spans = self.spans(data)
        return _masked(data, spans).decode(errors="surrogatepass") if spans else text

    def spans(self, data: bytes) -> list[Span]:
        """In order, with those that overlap joined."""
        scan = _Scan(data)
        found = [*scan.private_keys(), *scan.passwords()]
        for secret in self.secrets:
            found += scan.exactly(secret)
        for shape in _SHAPES:
            if shape[0] in data:
                found += scan.shaped(*shape)
        joined: list[Span] = []
        for start, end in sorted(found):
            if joined and start < joined[-1][1]:
                joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
            else:
                joined.append((start, end))
        return joined


class Stream:
    """Masks output that comes in pieces. An unfinished line is held back, as it may end in half a secret."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._reach = max([_REACH, *map(len, masker.secrets)])
        self._held = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        self._held += chunk
        overlong = len(self._held) > _LONGEST_HELD + self._reach
        if b"\n" not in chunk and not overlong:
            return b""
        data = bytes(self._held)
        cut = data.rfind(b"\n") + 1
        if overlong:
            cut = max(cut, len(data) - self._reach)
        header = data.rfind(b"-----BEGIN", max(0, cut - _REACH), cut)
        if header >= 0 and _KEY_HEADER_END in data[header : header + 60] and b"-----END" not in data[header:cut]:
            cut = data.rfind(b"\n", max(0, header - _REACH), header) + 1 or header
        spans = [span for span in self._masker.spans(data) if span[0] < cut]
        if spans and spans[-1][1] > cut:
            # One that fills all that is held cannot wait for its end.
            cut = spans[-1][1] if overlong and spans[-1][0] < self._reach else spans.pop()[0]
        del self._held[:cut]
        return _masked(data[:cut], spans)

    def finish(self) -> bytes:
        data, self._held = bytes(self._held), bytearray()
        return _masked(data, self._masker.spans(data)) if data else b""


class _Scan:
    """Each search goes on from the end of what it last looked at, which keeps it linear."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._members: dict[bytes, bytes] = {}

    def exactly(self, secret: bytes) -> list[Span]:
        spans, end = [], 0
        while (start := self.data.find(secret, end)) >= 0:
            end = start + len(secret)
            spans.append((start, end))
        return spans

    def shaped(self, prefix: bytes, alphabet: bytes, shortest: int, telling: bytes) -> list[Span]:
        spans, end = [], 0
        while (start := self.data.find(prefix, end)) >= 0:
            end = rest = start + len(prefix)
            if self._starts_a_word(start):
                end = self._end_of_run(alphabet, rest)
                run = self.data[rest:end]
                if len(run) >= shortest and len(run.translate(None, telling)) < len(run) and not _is_a_name(run):
                    spans.append((start, end))
        return spans

    def passwords(self) -> list[Span]:
        """Those inside URLs."""
        spans, end = [], 0
        while (start := self.data.find(b"://", end)) >= 0:
            end = self._end_of_run(_USER_AND_PASSWORD, start + 3)
            colon = self.data.find(b":", start + 3, end)
            if self.data[end : end + 1] == b"@" and 0 <= colon < end - _SHORTEST_PASSWORD:
                spans.append((colon + 1, end))
        return spans

    def private_keys(self) -> list[Span]:
        spans, end = [], 0
        while (header := self.data.find(_KEY_HEADER_END, end)) >= 0:
            start = header + len(_KEY_HEADER_END)
            if (end := self.data.find(b"-----", start)) < 0:
                break
            # With a quote in between, they are two strings of some code or JSON.
            if self.data.startswith(b"-----END", end) and end - start > 40 and b'"' not in self.data[start:end]:
                spans.append((start, end))
        return spans

    def _starts_a_word(self, at: int) -> bool:
        before = self.data[max(0, at - 2) : at]
        after_an_escape = before[:1] == b"\\" or (before[1:] == b"m" and before[:1] in b"[" + _DIGITS)
        return not before[-1:].isalnum() or after_an_escape

    def _end_of_run(self, alphabet: bytes, start: int) -> int:
        if alphabet not in self._members:
            self._members[alphabet] = self.data.translate(bytes(byte in alphabet for byte in range(256))) + b"\0"
        return self._members[alphabet].index(0, start)


def _is_a_name(run: bytes) -> bool:
    """Four or more words and numbers, as in a branch, a test's name or a URL. A random key is never that tidy."""
    parts = [part.rstrip(_DIGITS) for part in run.replace(b"_", b"-").split(b"-")]
    words = [part for part in parts if part]
    tidy = (word.isalpha() and (word.islower() or word.isupper() or word.istitle()) for word in words)
    return len(parts) >= 4 and len(words) >= 3 and all(tidy)


def _masked(data: bytes, spans: list[Span]) -> bytes:
    edges = [0, *(edge for span in spans for edge in span), len(data)]
    return MASK.join(data[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
