"""Timing shared by the benchmarks."""

import gc
import time
import tracemalloc
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One line of the results table. Times are seconds."""

    job: str
    ours: float
    peer: str = ""  # the fastest peer, or the baseline that the job is compared with
    theirs: float | None = None
    target: str = ""
    met: bool | None = None
    notes: str = ""  # the accuracy that each side reached, and the other peers' times
    is_cost: bool = False  # the baseline is a simpler job of ours, and the ratio says how much dearer this is


def best_time(call, repeats=5, budget=5.0):
    """The least wall time of up to `repeats` calls, stopping after `budget` seconds, and the last result."""
    times, result = [], None
    while len(times) < repeats and sum(times) < budget:
        result = None
        gc.collect()
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_bytes(call):
    """The most memory that Python and NumPy hold during a call, beyond what they held before."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
