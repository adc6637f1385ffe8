"""Times imports and an export, beside a real server: `python -m tests.benchmarks.importing [CARDS]`."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from tests.importers.homes import HermesBoard
from tests.support.api import Api
from tests.support.cockpit import COCKPIT, Cockpit


def measure(label, cockpit, *words):
    started = time.monotonic()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([COCKPIT, *map(str, words)], env=cockpit.env, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        assert status == 0, output.read().decode()
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(
        f"{label}: {time.monotonic() - started:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU), "
        f"{megabytes:.0f} MB, at load {os.getloadavg()[0]:.1f}",
        flush=True,
    )


def time_commands(api, waits, stop):
    while not stop.wait(0.25):
        started = time.monotonic()
        try:
            api("create", title="Made during the import", board="main")
        except OSError as error:
            print(f"  a command sent to the server failed: {error}")
        waits.append(time.monotonic() - started)


def main(count):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        hermes = HermesBoard(root / "hermes")
        hermes.fill(count)
        hermes.close()
        print(f"{count:,} cards, each with a run, a comment and five events, on {os.cpu_count()} cores")
        cockpit, empty = Cockpit(root / "first"), Cockpit(root / "second")
        try:
            cockpit.serve().run("flow", "create-board", "main")
            waits, stop = [], threading.Event()
            founder = threading.Thread(target=time_commands, args=(Api(cockpit), waits, stop))
            founder.start()
            try:
                measure("import hermes", cockpit, "import", "hermes", hermes.root)
            finally:
                stop.set()
                founder.join()
            print(f"  the slowest of {len(waits)} commands sent to the server meanwhile: {max(waits):.1f} s")
            measure("the same again", cockpit, "import", "hermes", hermes.root)
            measure("export", cockpit, "export", root / "export.zip")
            measure("import of that export", empty, "import", root / "export.zip")
            for each in (cockpit, empty):
                assert each.query("SELECT count(*) FROM kanban_card WHERE board_id = 'default'") == [(count,)]
        finally:
            cockpit.close()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
