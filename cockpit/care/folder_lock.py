import contextlib
import fcntl
import time
from collections.abc import Iterator

from cockpit.home import LOCK_NAME
from kanban.errors import RefusalError
from kanban.folders import home, public_url


@contextlib.contextmanager
def holding_data_folder() -> Iterator[None]:
    """One server or one restore has the folder at a time."""
    with (home() / LOCK_NAME).open("ab") as lock:
        # A command that is checking for a server holds the lock for an instant.
        for _ in range(40):
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.025)
        else:
            raise RefusalError(
                f"Another server, at {public_url()}, already has the data folder {home()}. "
                "Stop it, or set COCKPIT_HOME."
            )
        yield
