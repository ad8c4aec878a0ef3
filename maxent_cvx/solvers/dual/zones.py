"""The Newton system of records in zones, solved zone by zone and then tract by tract.

Every zone z applies the same weights W to its cells, so its readings have the Gram matrix W diag(x[z]) Wᵀ, and the
rows mix readings. The rows that lie within one zone are eliminated. What is left of the Gram matrices (their Schur
complements) is summed over each tract, and the tracts are then the zones of the next level.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
from maxent_cvx.core.layout import Axes, Layout
from maxent_cvx.core.operators import indicator, selection
from maxent_cvx.core.operators.contraction import DENSE_FROM, zone_table
from maxent_cvx.core.parallel import CHUNK, in_slabs
from maxent_cvx.solvers.dual.factorising import Solve, inverse_factors
from maxent_cvx.solvers.dual.hessian import Hessian
from maxent_cvx.solvers.dual.stack import Stack

FEW_RECORDS = 100
MOST_ENTRIES = 60_000_000  # in the Gram matrices of one level, or in the products of pairs of weights


@dataclass(frozen=True, eq=False)
class _Geography:
    rows: Ints  # zones × places: the rows that lie within each zone, and −1 in unused places
    inside: Sparse  # those rows, on the readings of all zones
    outside: Sparse  # all rows on those readings, with only the ones that are left for later levels filled
    tracts: Sparse | None  # the sum of the zones of each tract
    upward: Sparse | None  # each zone's part of its tract's readings, on its own readings

    def eliminated(self, grams: Floats, ridge: Floats, free: Bools) -> tuple[Floats, Floats | None, Floats]:
        """R with RᵀR the inverse of each zone's own block, R times its coupling, and the tracts' Gram matrices."""
        (zones, count), width = self.rows.shape, grams.shape[1]
        wider = 0 if self.upward is None else self.upward.shape[0] // zones
        root, coupling, rest = (
            np.empty((zones, *shape)) for shape in ((count, count), (count, width), (wider, wider))
        )

        def eliminate(slab: slice) -> None:
            is_free = np.append(free, False)[self.rows[slab]]
            inside = _of_zones(self.inside, slab, zones)
            inside.data *= is_free.ravel().repeat(np.diff(inside.indptr))
            half = _times(inside, grams[slab])
            own = inverse_factors(_times(inside, half.mT), np.where(is_free, ridge[self.rows[slab]], 1.0))
            np.multiply(own, is_free[:, None, :], out=root[slab])
            if wider:
                upward = _of_zones(self.upward, slab, zones)
                taken = np.matmul(own, half, out=coupling[slab])
                rest[slab] = _times(upward, _times(upward, grams[slab] - taken.mT @ taken).mT)

        in_slabs(eliminate, grams.shape, CHUNK // 2)
        if self.tracts is None:
            return root, None, rest
        return root, coupling, (self.tracts @ rest.reshape(zones, -1)).reshape(-1, wider, wider)


class Zones:
    """It leaves out rows whose weights are too wide, and is then only a preconditioner."""

    def __init__(self, layout: Layout, kept: Axes, weights: Floats, mix: Sparse, has_all_terms: bool) -> None:
        self._layout, self._kept, self._weights = layout, kept, weights
        self._levels: list[_Geography] = []
        self._covered = np.zeros(mix.shape[0], dtype=bool)
        self.width = width = len(weights)
        while mix is not None:
            level, mix, width = _split(mix, width)
            self._levels.append(level)
            self._covered[level.rows[level.rows >= 0]] = True
        self.is_whole = has_all_terms and bool(self._covered.all())

    @staticmethod
    def of(stack: Stack) -> Zones | None:
        kept = next((s.zone_axes for s in stack.sources.operators if s.zone_axes is not None), None)
        if kept is None:
            return None
        zones = int(np.prod([stack.layout.shape[axis] for axis in kept]))
        found = [(term, *form) for term in stack.terms if (form := term.source.by_zone(kept)) is not None]
        # A row for each record would make each zone's block as large as the square of its cells.
        found = [item for item in found if len(item[1]) < max(item[1].shape[1], FEW_RECORDS)]
        found.sort(key=lambda item: len(item[1]))
        widths = np.cumsum([len(weights) for _, weights, _ in found])
        found = found[: np.count_nonzero(zones * widths**2 <= MOST_ENTRIES)]
        if not found:
            return None
        width, mix = widths[len(found) - 1], None
        for (term, weights, readings), end in zip(found, widths, strict=False):
            columns = np.add.outer(np.arange(zones) * width, np.arange(end - len(weights), end)).ravel()
            own = sparse.csr_array(
                (np.ones(columns.size), (readings.ravel(), columns)), (term.source.rows, zones * width)
            )
            own = selection(term.rows, stack.count).T @ (own if term.mix is None else term.mix @ own)
            mix = own if mix is None else mix + own
        return Zones(
            stack.layout,
            kept,
            np.vstack([weights for _, weights, _ in found]),
            sparse.csr_array(mix),
            len(found) == len(stack.terms),
        )

    def solver(self, hessian: Hessian, ridge: Floats, free: Bools) -> Solve:
        grams = self._grams(zone_table(self._layout, self._kept, hessian.curvature))
        factors = []
        inverse_diagonal = 0.0 if self.is_whole else free / (hessian.diagonal + ridge + ~free)
        for level in self._levels:
            root, coupling, grams = level.eliminated(grams, ridge, free)
            factors.append((root, coupling))

        def solve(given: Floats) -> Floats:
            found = np.append(np.where(self._covered, 0.0, inverse_diagonal * given), 0.0)
            left = given
            halves = []
            for level, (root, coupling) in zip(self._levels, factors, strict=True):
                halves.append(np.matvec(root, left[level.rows]))
                if coupling is not None:
                    left = left - level.outside @ np.vecmat(halves[-1], coupling).ravel()
            for level, (root, coupling), half in reversed(
                list(zip(self._levels, factors, halves, strict=True))
            ):
                if coupling is not None:
                    half = half - np.matvec(
                        coupling, ((found[:-1] * self._covered) @ level.outside).reshape(len(half), -1)
                    )
                found[level.rows] = np.vecmat(half, root)
            return found[:-1]

        return solve

    def _grams(self, table: Any) -> Floats:
        """All of them are one product of the table with the products of pairs of weights, if those fit."""
        weights, width = self._weights, len(self._weights)
        if self._pairs is None:
            rows = (
                table[[z]].toarray()[0] if sparse.issparse(table) else table[z] for z in range(table.shape[0])
            )
            return np.array([(weights * row) @ weights.T for row in rows])
        if isinstance(self._pairs, np.ndarray):
            packed = table @ self._pairs
        else:
            slabs = in_slabs(lambda slab: table[slab] @ self._pairs, table.shape, 16 * table.shape[1])
            packed = np.vstack([slab.toarray() if sparse.issparse(slab) else slab for slab in slabs])
        place = np.zeros((width, width), np.intp)
        place[np.triu_indices(width)] = np.arange(packed.shape[1])
        return np.asarray(packed.take(np.maximum(place, place.T), axis=1))

    @cached_property
    def _pairs(self) -> Any:
        """Records × pairs of rows of the weights."""
        weights = sparse.csr_array(self._weights)
        first, second = np.triu_indices(len(self._weights))
        entries = np.square(np.bincount(weights.indices)).sum() / 2
        if self._levels[0].rows.shape[0] < 4 or entries > MOST_ENTRIES / 2:
            return None
        if entries >= 2 * DENSE_FROM * len(first) * weights.shape[1] <= MOST_ENTRIES:
            return (self._weights[first] * self._weights[second]).T
        return sparse.csr_array(weights[first].multiply(weights[second]).T)


def _of_zones(by_zone: Sparse, slab: slice, zones: int) -> Sparse:
    """A copy of some blocks of a block-diagonal matrix."""
    start, stop, _ = slab.indices(zones)
    rows, columns = (slice(start * size // zones, stop * size // zones) for size in by_zone.shape)
    return by_zone[rows, columns].copy()


def _times(by_zone: Sparse, blocks: Floats) -> Floats:
    """A block-diagonal matrix times a stack of blocks."""
    return np.asarray(by_zone @ blocks.reshape(-1, blocks.shape[2])).reshape(len(blocks), -1, blocks.shape[2])


def _places(groups: Ints, count: int) -> tuple[Ints, int]:
    """A place for each item within its group, and the size of the largest group."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups, minlength=count)
    places = np.empty(len(groups), np.intp)
    places[order] = np.arange(len(groups)) - (sizes.cumsum() - sizes).repeat(sizes)
    return places, max(int(sizes.max(initial=0)), 1)


def _split(mix: Sparse, width: int) -> tuple[_Geography, Sparse | None, int]:
    """The level of these zones, and the mix and the number of readings of the next, if there is one."""
    from scipy.sparse.csgraph import connected_components

    count, zones = mix.shape[0], mix.shape[1] // width
    reach = sparse.csr_array(abs(mix) @ selection(np.arange(zones).repeat(width), zones))  # rows × zones
    spans = np.diff(reach.indptr)
    local = np.flatnonzero(spans == 1)
    own = reach.indices[reach.indptr[local]]
    places, most = _places(own, zones)
    rows = np.full((zones, most), -1)
    rows[own, places] = local
    inside = selection(rows.ravel(), count) @ mix
    outside = sparse.csr_array(sparse.diags_array(1.0 * (spans > 1)) @ mix)
    if not (spans > 1).any():
        return _Geography(rows, inside, outside, None, None), None, 0
    # Tracts are the sets of zones that rows link. Rows across all of them wait, unless they are the last.
    linking = reach[
        np.flatnonzero(
            (spans > 1)
            & ((spans < spans.max()) | (spans[spans > 1].min() == spans.max()) | (spans < zones / 2))
        )
    ]
    graph = sparse.block_array([[None, linking.T], [linking, None]])
    labels = np.unique(connected_components(graph, directed=False)[1][:zones], return_inverse=True)[1]
    tracts, entries = int(labels.max()) + 1, outside.tocoo()
    zone = entries.col // width
    pairs, pair = np.unique(labels[zone] * np.int64(count) + entries.row, return_inverse=True)
    places, wider = _places(pairs // count, tracts)
    if zones * wider**2 > MOST_ENTRIES:
        return _Geography(rows, inside, outside, None, None), None, 0
    upward = sparse.csr_array(
        (entries.data, (zone * wider + places[pair], entries.col)), (zones * wider, zones * width)
    )
    above = sparse.csr_array(
        (np.ones(len(pairs)), (pairs % count, pairs // count * wider + places)), (count, tracts * wider)
    )
    return _Geography(rows, inside, outside, indicator(labels, tracts), upward), above, wider
