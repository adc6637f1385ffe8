"""Times each feature at its usual size and at ten times that: `python -m tests.benchmarks.features [AREA ...]`.

An area is a module here. Its `measures(cockpit, times)` fills a fresh installation to `times` the usual size, and
yields a Measure for each thing that a user waits for.
"""

import argparse
import importlib
import pkgutil
import tempfile
from pathlib import Path

from tests.support.cockpit import Cockpit

AREAS = sorted({found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)])} - {"__main__", "measure"})


def timed(area, times):
    measures = importlib.import_module(f"tests.benchmarks.features.{area}").measures
    with tempfile.TemporaryDirectory() as root:
        cockpit = Cockpit(Path(root))
        try:
            return {each.name: (each.size, each.median_ms()) for each in measures(cockpit, times)}
        finally:
            cockpit.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"any of {', '.join(AREAS)}; all, if none is named")
    print("| Feature | Usual size | ms | At ten times | Growth |\n|---|---|---|---|---|")
    for area in parser.parse_args().areas or AREAS:
        usual, large = timed(area, 1), timed(area, 10)
        for name, (size, before) in usual.items():
            after = large[name][1]
            print(f"| {name} | {size} | {before:,.0f} | {after:,.0f} | {after / before:.1f} |", flush=True)


if __name__ == "__main__":
    main()
