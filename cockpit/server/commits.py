import asyncio
import contextlib
from collections.abc import Iterator

from kanban.transaction import committed


@contextlib.contextmanager
def commit_flag() -> Iterator[asyncio.Event]:
    """An event of the running loop, which a commit on any thread sets."""
    loop, flag = asyncio.get_running_loop(), asyncio.Event()

    def raise_flag(**_: object) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(flag.set)

    committed.connect(raise_flag)
    try:
        yield flag
    finally:
        committed.disconnect(raise_flag)
