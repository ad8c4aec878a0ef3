"""The contract of a prior: a map over chunks of the table. tests/core/test_priors.py checks it.

The prior decides how the table is cut and where the work runs, so every pass over the cells goes through it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.chunks import Chunk, cut
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.parallel import CHUNK, in_threads

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Prior(ABC):
    """q is exp(log_factor) times what is stored. Methods that take `size` give a value for each stored cell."""

    log_factor: float = field(default=0.0, kw_only=True)

    is_uniform: ClassVar[bool] = False  # q is the same in every cell, and nothing is stored
    is_log: ClassVar[bool] = False  # q may be too large or too small for a float, so read it with `log`
    in_memory: ClassVar[bool] = True  # otherwise only chunks of the table may be held

    @abstractmethod
    def linear(self, size: int) -> Floats:
        """q without its factor. The array may be the prior's own, and must not be changed."""

    @abstractmethod
    def log(self, size: int) -> Floats:
        """ln q as a new array, with −∞ in impossible cells."""

    @abstractmethod
    def possible(self, size: int) -> Bools: ...

    @abstractmethod
    def at(self, positions: Ints) -> Prior:
        """The prior of some cells, in memory."""

    @abstractmethod
    def on(self, chunk: Chunk) -> Prior:
        """The prior of a chunk, in its own type and order."""

    @abstractmethod
    def without(self, cells: Bools | Ints, size: int) -> Prior:
        """The same prior with these cells made impossible."""

    def shaped(self, layout: Layout) -> Floats:
        """`linear` as the layout's view, in the prior's own order and type of number."""
        return np.asarray(layout.view(self.linear(layout.size)))

    def scaled(self, log_factor: float) -> Self:
        """q times exp(log_factor)."""
        return replace(self, log_factor=self.log_factor + log_factor)

    def shares_cells_with(self, other: Prior) -> bool:
        """Whether the two are known to differ by no more than a factor."""
        return type(self) is type(other) and all(
            value is vars(other)[name] for name, value in vars(self).items() if name != "log_factor"
        )

    def copied(self, size: int) -> Prior:
        """The same prior in memory of its own."""
        return self.without(np.zeros(0, np.intp), size)

    def derived(self, cells: Any, *, is_log: bool = False) -> Prior:
        """A prior that stores the array which `fill` gave."""
        from maxent_cvx.core.priors.in_memory import LinearPrior, LogPrior

        return LogPrior(cells) if is_log else LinearPrior(cells)

    def chunks(self, layout: Layout, weight: float = 1) -> tuple[Chunk, ...]:
        """How `map` cuts the table; not at all if it is small. The work reads `weight` numbers for each cell."""
        return cut(layout, int(CHUNK / weight))

    def map(
        self, layout: Layout, work: Callable[..., Result], *pieces: Any, weight: float = 1
    ) -> list[Result]:
        """work(layout, prior, *pieces) for each chunk, with that chunk's part of each argument (see `Chunk.of`)."""
        chunks = self.chunks(layout, weight)
        if not chunks:
            return [work(layout, self, *pieces)]
        return in_threads(lambda chunk: work(chunk.layout, self.on(chunk), *map(chunk.of, pieces)), chunks)

    def fill(
        self, layout: Layout, work: Callable[..., Result], *pieces: Any, weight: float = 1, into: Any = None
    ) -> tuple[Any, Iterable[Result]]:
        """`map` for work(layout, prior, out, *pieces) that writes its cells to `out`. Also gives all those cells.

        `into` is an array from an earlier call, which may be written over.
        """
        layout.require_storable()
        cells = np.empty(layout.size) if into is None else into
        chunks = self.chunks(layout, weight)
        if not chunks:
            return cells, [work(layout, self, cells, *pieces)]

        def write(chunk: Chunk) -> Result:
            place = cells.reshape(chunk.shape)[chunk.index]
            out = place.ravel()  # a copy, unless the chunk is a run of cells
            result = work(chunk.layout, self.on(chunk), out, *map(chunk.of, pieces))
            if not place.flags.c_contiguous:
                place[...] = out.reshape(place.shape)
            return result

        return cells, in_threads(write, chunks)
