"""From `cockpit serve` to its first answer."""

import itertools

from tests.benchmarks.features.measure import Measure
from tests.benchmarks.seeding import seed


def measures(cockpit, times):
    numbers = itertools.count()

    def stop():
        if cockpit.server:
            cockpit.stop()

    def serve_a_new_folder():
        cockpit.serve(COCKPIT_HOME=str(cockpit.root / f"new-{next(numbers)}"))

    yield Measure("Start-up: a new data folder", "empty", serve_a_new_folder, rounds=2, before=stop)
    stop()
    cockpit.flow("create-board", "main")
    seed(cockpit, "main", 1000 * times, ["triage"], None)
    size = f"{1000 * times:,} cards"
    yield Measure("Start-up: a command with no server", size, lambda: cockpit.run("profile", "list"), rounds=2)
    yield Measure("Start-up: an existing data folder", size, cockpit.serve, rounds=2, before=stop)
