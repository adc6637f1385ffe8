"""The plugin that `cockpit hermes connect` copies into Hermes.

It runs in Hermes's own Python, so it uses only the standard library and relative imports.
"""

import os
from typing import Any

from . import commands


def register(ctx: Any) -> None:
    commands.register(ctx)
    if commands.is_about_to_hand_over():
        return
    if os.environ.get("COCKPIT_RUN_TOKEN"):
        from . import worker

        worker.register(ctx)
    elif not os.environ.get("HERMES_KANBAN_TASK"):
        # With a card, it is Hermes's own worker, or a run's program that lost its token. Neither gets a chat's view.
        from . import chat

        chat.register(ctx)
