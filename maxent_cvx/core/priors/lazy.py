"""A prior on Dask. Whatever has a value for each cell is `LazyCells`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from maxent_cvx.core import tasks
from maxent_cvx.core.chunks import Chunk
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.priors import LinearPrior, LogPrior, Prior


@dataclass(frozen=True, eq=False)
class LazyPrior(Prior):
    values: Any
    is_log: bool = field(default=False, kw_only=True)  # type: ignore[misc]
    in_memory: ClassVar[bool] = False

    def linear(self, size: int) -> Any:
        return np.exp(self.values) if self.is_log else self.values.copy()

    def log(self, size: int) -> Any:
        return (self.values if self.is_log else np.log(self.values)) + self.log_factor

    def possible(self, size: int) -> Any:
        return self.values > (-np.inf if self.is_log else 0)

    def at(self, positions: Any) -> Prior:
        return (LogPrior if self.is_log else LinearPrior)(self.values[positions], log_factor=self.log_factor)

    def on(self, chunk: Chunk) -> Prior:
        return (LogPrior if self.is_log else LinearPrior)(self.values.on(chunk), log_factor=self.log_factor)

    def without(self, cells: Any, size: int) -> Prior:
        values = self.values.copy()
        values[cells] = -np.inf if self.is_log else 0.0
        return replace(self, values=values)

    def derived(self, cells: Any, *, is_log: bool = False) -> Prior:
        return LazyPrior(cells, is_log=is_log)

    def chunks(self, layout: Any, weight: float = 1) -> tuple[Chunk, ...]:
        """The first row of the first block, which shows along which axes all chunks are cut."""
        return (Chunk(layout.shape, (slice(1), *(slice(max(own)) for own in layout.blocks[1:]))),)

    def map(self, layout: Any, work: Callable[..., Any], *pieces: Any, weight: float = 1) -> list[Any]:
        return tasks.run(layout.blocks, layout.on_chunks(work, layout, self, *pieces).on)

    def fill(
        self, layout: Any, work: Callable[..., Any], *pieces: Any, weight: float = 1, into: Any = None
    ) -> tuple[Any, Iterator[Any]]:
        """Nothing is kept: the work is done again for each use of the cells, and for the results if they are read."""

        def results() -> Iterator[Any]:
            yield from self.map(layout, partial(_filled, work, 1), *pieces)

        return layout.on_chunks(partial(_filled, work, 0), layout, self, *pieces), results()


def _filled(work: Callable[..., Any], wanted: int, layout: Layout, prior: Prior, *pieces: Any) -> Any:
    out = np.empty(layout.size)
    return (out, work(layout, prior, out, *pieces))[wanted]
