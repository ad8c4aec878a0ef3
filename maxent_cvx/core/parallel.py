"""Work on a large array a slab at a time, on several threads. NumPy releases the interpreter meanwhile."""

from __future__ import annotations

import math
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")

CHUNK = 1 << 18  # numbers at a time: they stay in cache, and threads seldom wait for the interpreter
THREADED_FROM = 1 << 20  # cells; below this, waking a thread costs more than it saves
MOST_THREADS = 8  # memory, not arithmetic, is the limit beyond this


def thread_count() -> int:
    """The number of processors, or OMP_NUM_THREADS where that is set, as it is for BLAS."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(asked)) if asked.isdigit() else min(os.cpu_count() or 1, MOST_THREADS)


def in_slabs(work: Callable[[slice], Result], shape: tuple[int, ...], chunk: int = CHUNK) -> list[Result]:
    """Call `work` on slices of the first axis of an array of this shape, and return the results in order."""
    size = math.prod(shape)
    if size <= chunk:
        return [work(slice(None))]
    step = max(1, chunk * shape[0] // size)
    slabs = [slice(start, start + step) for start in range(0, shape[0], step)]
    threads = min(thread_count(), len(slabs)) if size >= THREADED_FROM else 1
    settings, waiting = np.geterr(), iter(range(len(slabs)))

    def take_turns() -> dict[int, Result]:
        """Each thread takes the next slab, so one that shares its core with BLAS holds up no other."""
        with np.errstate(**settings):  # another thread has NumPy's default settings
            return {k: work(slabs[k]) for k in waiting}

    helpers = [_pool(os.getpid()).submit(take_turns) for _ in range(threads - 1)]
    try:
        results = take_turns()
    finally:
        deque(waiting, maxlen=0)  # after an error or Ctrl-C, no more slabs are begun
    for helper in helpers:
        results |= {} if helper.cancel() else helper.result()
    return [results[k] for k in range(len(slabs))]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(MOST_THREADS - 1)
