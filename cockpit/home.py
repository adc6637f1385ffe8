"""Where the data folder is. The thin client imports this, so it uses only `os` and `sys`."""

import os
import sys


def data_folder() -> str:
    if chosen := os.environ.get("COCKPIT_HOME"):
        return os.path.abspath(os.path.expanduser(chosen))
    if sys.platform == "darwin":
        return os.path.expanduser("~/Library/Application Support/hermes-cockpit")
    return os.path.join(os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share"), "hermes-cockpit")


SOCKET_NAME = "cli.sock"
KEY_NAME = "owner.key"
LOCK_NAME = "server.lock"
