"""Work on a large array a slab at a time, on several threads. NumPy releases the interpreter meanwhile."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")

CHUNK = (
    1 << 18
)  # numbers worked on at a time: they stay in cache, and threads seldom wait for the interpreter
THREADED_FROM = 1 << 19  # cells; below this, starting threads costs more than it saves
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
    if threads == 1:
        return [work(slab) for slab in slabs]
    settings = np.geterr()

    def share(k: int) -> list[Result]:
        with np.errstate(**settings):  # a new thread starts with NumPy's default settings
            return [work(slab) for slab in slabs[k * len(slabs) // threads : (k + 1) * len(slabs) // threads]]

    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(share, k) for k in range(1, threads)]
        return share(0) + [result for other in others for result in other.result()]
