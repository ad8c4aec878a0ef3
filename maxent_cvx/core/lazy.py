"""Tables on Dask. A value for each cell is a recipe, which a worker follows for one chunk at a time."""

from __future__ import annotations

import operator
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial, partialmethod
from typing import Any, ClassVar

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core import tasks
from maxent_cvx.core.chunks import Chunk
from maxent_cvx.core.layout import Axes, FullLayout
from maxent_cvx.core.operators import Operator
from maxent_cvx.core.passes import Potential, Readings, Sources
from maxent_cvx.errors import ModelError
from maxent_cvx.limits import require_gatherable


@dataclass(frozen=True, eq=False)
class LazyLayout(FullLayout):
    blocks: tasks.Blocks
    in_memory: ClassVar[bool] = False

    def require_in_memory(self, what: str, remedy: str = "") -> None:
        remedy = remedy or "Do without it or, if the table fits in memory, give it as a NumPy array."
        raise ModelError(f"{what} needs the whole table in memory, and this one is on Dask. {remedy}")

    def require_storable(self) -> None:
        self.require_in_memory("This kind of sum")

    def each(self, values: Any) -> Any:
        return LazyCells(self, partial(_broadcast, copy(values)))

    def expand(self, margin: Any, axes: Axes) -> Any:
        return LazyCells(self, partial(_expanded, margin, axes))

    def codes(self, axes: Axes) -> Ints:
        self.require_storable()
        return super().codes(axes)

    def apply(self, sums: Operator, cells: Any) -> Floats:
        if sums.is_cells:
            return cells  # type: ignore[no-any-return]
        sources = Sources(tuple(term.source for term in sums.terms))
        readings = sources.gathered(tasks.run(self.blocks, partial(_on, _read, (sources, cells))))
        return sum(map(lambda term, own: term.mixed(own), sums.terms, readings))  # type: ignore[return-value]

    def adjoint(self, sums: Operator, rows: Floats) -> Any:
        return Potential.of([sums], [rows]).cells(self)

    def on_chunks(self, function: Callable[..., Any], *pieces: Any) -> Any:
        """The cells that function(*pieces) gives on each chunk."""
        return LazyCells(self, partial(_on, function, tuple(map(_kept, pieces))))

    def view(self, cells: Any) -> Any:
        return tasks.as_array(self.blocks, cells.on)


class LazyCells(np.lib.mixins.NDArrayOperatorsMixin):
    """It stands in for a flat array. What is done cell by cell is put off, and anything else takes a pass."""

    ndim = 1

    def __init__(self, layout: LazyLayout, on: Callable[[Chunk], Any]) -> None:
        self.layout, self.on, self.size, self.shape = layout, on, layout.size, (layout.size,)

    @staticmethod
    def of(array: Any) -> Any:
        """The cells of a Dask array."""
        return LazyCells(LazyLayout(array.shape, array.chunks), partial(Chunk.of, piece=array))

    def __len__(self) -> int:
        return self.size

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        require_gatherable(self.size, "A value for each cell")
        return np.asarray(tasks.computed(self.layout.view(self)), dtype).ravel()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> Any:
        return self.layout.on_chunks(ufunc, *inputs) if method == "__call__" else NotImplemented

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is np.where:
            return self.layout.on_chunks(function, *arguments)
        if function is np.count_nonzero:
            return int((self != 0).sum())
        if function is np.flatnonzero:
            require_gatherable(int(np.count_nonzero(self)), "A list of the cells at fault")
            return np.sort(np.concatenate(self._pass(_nonzero)))
        return function(*(np.asarray(a) if isinstance(a, LazyCells) else a for a in arguments), **options)

    def __getitem__(self, key: Any) -> Any:
        """The key is all cells, a lazy mask, or positions."""
        if isinstance(key, slice) or key is ...:
            return copy(self)
        if isinstance(key, LazyCells):
            return self.layout.on_chunks(operator.getitem, self, key)
        which, values = map(np.concatenate, zip(*self._pass(_picked, np.ravel(key)), strict=True))
        return values[np.argsort(which)].reshape(np.shape(key))[()]

    def __setitem__(self, key: Any, values: Any) -> None:
        if isinstance(key, slice):
            self.on = values.on
        elif isinstance(key, LazyCells):
            self.on = self.layout.on_chunks(_put, self, key, values).on
        else:
            self.on = partial(_put_at, self.on, key, np.broadcast_to(values, key.shape))

    def copy(self) -> Any:
        return copy(self)

    def reshape(self, shape: tuple[int, ...]) -> Any:
        return self.layout.view(self).reshape(shape)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        return self.layout.on_chunks(partial(np.asarray, dtype=dtype), self)

    def argmax(self) -> int:
        return -int(max(self._pass(_peak))[1])

    def _reduced(self, reduce: Any, where: Any = ..., **options: Any) -> Any:
        return reduce(tasks.run(self.layout.blocks, partial(_on, partial(reduce, **options), (self[where],))))

    any, all = partialmethod(_reduced, np.any), partialmethod(_reduced, np.all)
    min = partialmethod(_reduced, np.min)
    max = partialmethod(_reduced, np.max)
    sum = partialmethod(_reduced, np.sum)

    def _pass(self, work: Callable[..., Any], *arguments: Any) -> list[Any]:
        return tasks.run(self.layout.blocks, partial(work, self.on, *arguments))


def _kept(piece: Any) -> Any:
    """A piece as it is now, whatever is assigned to its cells later."""
    return piece.copy() if isinstance(piece, LazyCells) else piece


def _on(function: Callable[..., Any], pieces: tuple[Any, ...], chunk: Chunk) -> Any:
    return function(*map(chunk.of, pieces))


def _read(sources: Sources, cells: Floats) -> Readings:
    return sources.placed(source.apply(cells) for source in sources.operators)


def _broadcast(values: Any, chunk: Chunk) -> Any:
    return np.broadcast_to(chunk.of(values), chunk.layout.size)


def _expanded(margin: Any, axes: Axes, chunk: Chunk) -> Any:
    return chunk.layout.expand(margin[chunk.entries(axes)], axes)


def _nonzero(on: Any, chunk: Chunk) -> Any:
    return chunk.in_table(np.flatnonzero(on(chunk)))


def _peak(on: Any, chunk: Chunk) -> tuple[Any, int]:
    values = on(chunk)
    return values.max(), -int(chunk.in_table(values.argmax()))


def _picked(on: Any, positions: Ints, chunk: Chunk) -> tuple[Ints, Any]:
    which, inside = chunk.find(positions)
    return which, on(chunk)[inside]


def _put(cells: Any, key: Any, values: Any) -> Any:
    cells = cells.copy()
    cells[key] = values
    return cells


def _put_at(on: Any, positions: Ints, values: Any, chunk: Chunk) -> Any:
    which, inside = chunk.find(positions)
    return _put(on(chunk), inside, values[which])
