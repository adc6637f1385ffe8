"""Import, export, backup and restore. Each card has a run, a comment and five events."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

from tests.benchmarks.features.measure import Measure
from tests.importers.homes import HermesBoard
from tests.support.api import Api
from tests.support.cockpit import Cockpit

USUAL_CARDS = 1000


class Observed(Measure):
    """Its `work` returns the seconds that were seen during another measure."""

    def median_ms(self):
        return 1000 * self.work()


def measures(cockpit, times):
    count, size = USUAL_CARDS * times, f"{USUAL_CARDS:,} cards"
    hermes = HermesBoard(cockpit.root / "hermes")
    hermes.fill(count)
    hermes.close()
    cockpit.serve().flow("create-board", "main")
    export, backup = cockpit.root / "boards.zip", cockpit.root / "cockpit.tar.gz"
    importing, waits = partial(cockpit.run, "import", "hermes", hermes.root), []

    def once(name, work):
        return Measure(name, size, work, rounds=1)

    yield once("`cockpit import hermes`", partial(_while_commanding, Api(cockpit), waits, importing))
    yield Observed("The slowest command sent to the server meanwhile", size, partial(max, waits))
    yield once("The same import, with nothing new", importing)
    yield once("`cockpit export`", partial(cockpit.run, "export", export))
    yield once("`cockpit backup`", partial(cockpit.run, "backup", backup))
    importer, restorer = Cockpit(cockpit.root / "importer"), Cockpit(cockpit.root / "restorer")
    importer.run("profile", "list")  # So that making the tables is not timed.
    yield once("`cockpit import` of that export", partial(importer.run, "import", export))
    yield once("`cockpit restore`", partial(restorer.run, "restore", backup))
    for each in (cockpit, importer, restorer):
        assert each.query("SELECT count(*) FROM kanban_card WHERE board_id = 'default'") == [(count,)]


def _while_commanding(api, waits, work):
    with ThreadPoolExecutor() as threads:
        working = threads.submit(work)
        while not wait([working], timeout=0.05).done:
            began = time.perf_counter()
            api("create", title="Made during the import", board="main")
            waits.append(time.perf_counter() - began)
        working.result()
