import asyncio
import contextlib
from collections.abc import Iterator

from kanban.transaction import committed


@contextlib.contextmanager
def commit_flag(ignoring: object = ...) -> Iterator[asyncio.Event]:
    """An event of the running loop, which a commit on any thread sets. `ignoring` is a sender of `committed`."""
    loop, flag = asyncio.get_running_loop(), asyncio.Event()

    def raise_flag(sender: object, **_: object) -> None:
        if sender is ignoring:
            return
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(flag.set)

    committed.connect(raise_flag)
    try:
        yield flag
    finally:
        committed.disconnect(raise_flag)
