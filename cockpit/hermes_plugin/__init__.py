"""The plugin that `cockpit hermes connect` copies into Hermes.

It runs in Hermes's own Python, so it uses only the standard library and relative imports.
"""

import os
from typing import Any

from . import commands


def register(ctx: Any) -> None:
    commands.register(ctx)
    # Ordinary chats keep Hermes's own tools.
    if os.environ.get("COCKPIT_RUN_TOKEN") and not commands.is_about_to_hand_over():
        from . import worker

        worker.register(ctx)
