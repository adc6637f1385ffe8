import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Measure:
    name: str
    size: str
    work: Callable[[], object]
    rounds: int = 5
    before: Callable[[], object] = lambda: None  # Not timed.

    def median_ms(self):
        return statistics.median(self._once() for _ in range(self.rounds))

    def _once(self):
        self.before()
        began = time.perf_counter()
        self.work()
        return 1000 * (time.perf_counter() - began)
