"""The one thing that scaling asks of a prior: a partition's sums, once every partition's factor is applied."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Axes, FullLayout, Layout, ListLayout
from maxent_cvx.core.operators import Operator
from maxent_cvx.core.parallel import CHUNK, in_slabs, serial_blas
from maxent_cvx.core.passes import Potential, Readings, Sources, multiply
from maxent_cvx.core.priors import Prior

LIGHT = 0.25  # the weight of a product, which makes no array of a chunk's size and so takes larger chunks
IN_CACHE = 96_000  # cells that are read twice while a core's own cache holds them


class Kernel:
    """Any partitions. The cells are worked out a chunk at a time, and not kept."""

    fits_first = False

    def __init__(self, layout: Layout, prior: Prior, sources: Sequence[Operator]) -> None:
        self._layout, self._prior, self._sources = layout, prior, sources

    def sums(self, k: int, factors: Sequence[Floats]) -> Floats:
        others = Potential(
            tuple(pair for j, pair in enumerate(zip(self._sources, factors, strict=True)) if j != k)
        )
        wanted = Sources((self._sources[k],))
        return factors[k] * wanted.gathered(self._prior.map(self._layout, _scaled_sums, others, wanted))[0]

    def both_sums(
        self, factors: Sequence[Floats], unfitted: Floats, low: Floats, high: Floats
    ) -> list[Floats]:
        """If `fits_first`: the first partition's sums, and the second's once the first is fitted to its bounds."""
        raise NotImplementedError


def kernel_for(layout: Layout, prior: Prior, sources: Sequence[Operator]) -> Kernel:
    is_full = isinstance(layout, FullLayout)
    wide = tuple(axis for axis in layout.all_axes if layout.shape[axis] > 1 or not is_full)
    margins = [
        tuple(axis for axis in source.axes if axis in wide) for source in sources if source.axes is not None
    ]
    if len(margins) == len(sources) == 2:
        first, second = margins
        if wide in (first + second, second + first) and (is_full or len(first) == len(second) == 1):
            return MatrixKernel(layout, prior, sources, wide != first + second)
        if isinstance(layout, FullLayout) and prior.in_memory:
            return TensorKernel(layout, prior, sources)
    return Kernel(layout, prior, sources)


class MatrixKernel(Kernel):
    """Rows and columns of a dense or sparse matrix: a product with a vector.

    Where the chunks hold whole rows, each is fitted and added to the columns while it is in cache.
    """

    def __init__(
        self, layout: Layout, prior: Prior, sources: Sequence[Operator], is_transposed: bool
    ) -> None:
        super().__init__(layout, prior, sources)
        self._is_transposed = is_transposed
        self._matrices: tuple[Floats, ...] = ()
        if chunks := prior.chunks(layout):
            self.fits_first = sources[1].on(chunks[0])[1].rows == sources[1].rows
        elif isinstance(layout, ListLayout):
            matrix = layout.matrix(prior.linear(layout.size))
            self._matrices = (matrix.T, matrix) if is_transposed else (matrix, matrix.T)
        else:
            matrix = np.asarray(_matrix(layout, prior, sources[0].rows, is_transposed), float)
            self._matrices = matrix, matrix.T

    def sums(self, k: int, factors: Sequence[Floats]) -> Floats:
        if self._matrices:
            return factors[k] * self._matrices[k].dot(factors[1 - k])  # type: ignore[no-any-return]
        wanted = Sources((self._sources[k],))
        other = Potential(((self._sources[1 - k], factors[1 - k]),))
        with serial_blas():
            chunks = self._prior.map(
                self._layout, _product, other, wanted, self._is_transposed != k, weight=LIGHT
            )
        return factors[k] * wanted.gathered(chunks)[0]

    def both_sums(
        self, factors: Sequence[Floats], unfitted: Floats, low: Floats, high: Floats
    ) -> list[Floats]:
        first, second = self._sources
        vectors = Potential(((second, factors[1]), (first, np.column_stack([unfitted, low, high]))))
        wanted = Sources((first, second))
        chunks = self._prior.map(
            self._layout, _fitted_products, vectors, wanted, self._is_transposed, weight=LIGHT
        )
        return [factor * own for factor, own in zip(factors, wanted.gathered(chunks), strict=True)]


class TensorKernel(Kernel):
    """Two margins of a full table: a stack of matrices, one for each entry of the axes that both keep."""

    def __init__(self, layout: FullLayout, prior: Prior, sources: Sequence[Operator]) -> None:
        super().__init__(layout, prior, sources)
        self._axes = [source.axes or () for source in sources]
        shared = tuple(axis for axis in self._axes[0] if axis in self._axes[1])
        own = [tuple(axis for axis in axes if axis not in shared) for axes in self._axes]
        self._orders, self._is_second = [shared + axes for axes in own], own[0] > own[1]
        parts = (shared, *sorted(own))  # in this order a table of zones needs no copy
        kept = tuple(sorted(sum(parts, ())))
        cells = self._reordered(layout.margin(prior.linear(layout.size), kept), kept, sum(parts, ()))
        self._stack = cells.reshape([layout.margin_size(axes) for axes in parts])

    def sums(self, k: int, factors: Sequence[Floats]) -> Floats:
        stack, other = self._stack, 1 - k
        weights = self._reordered(factors[other], self._axes[other], self._orders[other])
        weights = weights.reshape(len(stack), -1)
        matrices = stack if k == self._is_second else stack.transpose(0, 2, 1)
        # BLAS is quicker on a large matrix, but is called once for each.
        product = np.matvec if stack[0].size > 1000 else partial(np.einsum, "sab,sb->sa")
        parts = in_slabs(lambda slab: product(matrices[slab], weights[slab]), stack.shape, 2 * CHUNK)
        return factors[k] * self._reordered(np.concatenate(parts), self._orders[k], self._axes[k])

    def _reordered(self, values: Floats, axes: Axes, order: Axes) -> Floats:
        shaped = values.reshape([self._layout.shape[axis] for axis in axes])
        return shaped.transpose([axes.index(axis) for axis in order]).ravel()


def _scaled_sums(layout: Layout, prior: Prior, factors: Potential, wanted: Sources) -> Readings:
    return wanted.placed([wanted.operators[0].apply(multiply(layout, prior, factors))])


def _matrix(layout: Layout, prior: Prior, rows: int, is_transposed: bool) -> Floats:
    values = prior.shaped(layout)
    return values.reshape(-1, rows).T if is_transposed else values.reshape(rows, -1)


def _product(
    layout: Layout, prior: Prior, other: Potential, wanted: Sources, is_transposed: bool
) -> Readings:
    return wanted.placed(
        [np.dot(_matrix(layout, prior, wanted.operators[0].rows, is_transposed), other.terms[0][1])]
    )


def _fitted_products(
    layout: Layout, prior: Prior, vectors: Potential, wanted: Sources, is_transposed: bool
) -> Readings:
    across, (unfitted, low, high) = vectors.terms[0][1], vectors.terms[1][1].T
    matrix = _matrix(layout, prior, len(low), is_transposed)
    step = max(IN_CACHE // len(across), 1)
    rows, columns = np.empty(len(low)), np.zeros(len(across))
    for start in range(0, len(low), step):
        own = slice(start, start + step)
        slab = np.asarray(matrix[own], float)
        sums = np.dot(slab, across, out=rows[own])
        columns += np.dot(np.fmin(np.fmax(unfitted[own], low[own] / sums), high[own] / sums), slab)
    return wanted.placed([rows, columns])
