"""Work on parts of a large array, on several threads. NumPy releases the interpreter meanwhile.

It does not for `@` with a short result, so work on a chunk uses `np.dot` for those.
"""

from __future__ import annotations

import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK = 1 << 18  # numbers at a time: they stay in cache
THREADED_FROM = 4  # chunks; for fewer, waking a thread costs more than it saves
BUFFER = 256  # numbers. NumPy copies shorter rows when it broadcasts, which takes twice as long as the sum
MOST_THREADS = 8  # memory, not arithmetic, is the limit beyond this

# The C allocator returns freed memory to the system until it has seen a block this large freed. Without this, the
# arrays of every chunk would be paged in afresh, which doubles the time of a pass.
np.empty(8 * CHUNK)

_LOCK = threading.Lock()
_LIMITS: list[Any] = []  # shared by all threads, as BLAS's own setting is


def thread_count() -> int:
    """The number of processors that this process may use, or OMP_NUM_THREADS where that is set, as for BLAS."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    if asked.isdigit():
        return max(1, int(asked))
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, _container_quota(), MOST_THREADS)


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The results in order, so that their sum does not depend on the number of threads."""
    threads = min(thread_count(), len(items)) if len(items) >= THREADED_FROM else 1
    settings, waiting = np.geterr(), iter(range(len(items)))

    def take_turns() -> dict[int, Result]:
        """Each thread takes the next item, so one that shares its core with BLAS holds up no other."""
        with np.errstate(**settings):  # another thread has NumPy's default settings
            np.setbufsize(BUFFER)  # until this block ends
            return {k: work(items[k]) for k in waiting}

    with serial_blas():
        helpers = [_pool(os.getpid()).submit(take_turns) for _ in range(threads - 1)]
        try:
            results = take_turns()
        finally:
            deque(waiting, maxlen=0)  # after an error or Ctrl-C, no more items are begun
        for helper in helpers:
            results |= {} if helper.cancel() else helper.result()
    return [results[k] for k in range(len(items))]


def in_slabs(work: Callable[[slice], Result], shape: tuple[int, ...], chunk: int = CHUNK) -> list[Result]:
    """Call `work` on slices of the first axis of an array of this shape."""
    size = math.prod(shape)
    if size <= chunk:
        return [work(slice(None))]
    step = max(1, chunk * shape[0] // size)
    return in_threads(work, [slice(start, start + step) for start in range(0, shape[0], step)])


@contextmanager
def serial_blas() -> Iterator[None]:
    """NumPy's and SciPy's BLAS threads would spin against each other and ours. The last caller to leave frees them."""
    libraries = _blas_libraries("scipy.linalg" in sys.modules)
    with _LOCK:
        _LIMITS.append(libraries.limit(limits=1))
    try:
        yield
    finally:
        with _LOCK:
            _LIMITS.pop().restore_original_limits()


@cache
def _blas_libraries(has_scipy: bool) -> ThreadpoolController:
    """Only those that are loaded are found."""
    return ThreadpoolController().select(user_api="blas")


@cache
def _container_quota() -> int:
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return math.ceil(int(quota) / int(period))
    except (OSError, ValueError):  # there is no such file, or the quota is "max"
        return MOST_THREADS


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(MOST_THREADS - 1)
