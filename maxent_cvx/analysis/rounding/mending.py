"""Mend a rounding by flipping the direction of some cells: by local search, and then by branch and bound.

The local search flips a few cells at a time, at random among the moves that lower the squared misses.
A good move leaves the sums that are met as they are. Each such row gets a random key, and each cell the sum of
its rows' keys, so two flips that cancel on all of them are neighbours once sorted. Pairing on half the rows and
then on all gives cycles of four cells (Wagner, "A Generalized Birthday Problem").
"""

from __future__ import annotations

from functools import cached_property, reduce
from itertools import cycle, islice

import numpy as np

from maxent_cvx.analysis.integers.branching import SearchBudget
from maxent_cvx.analysis.rounding.sums import KeptSums
from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
from maxent_cvx.core.program import join
from maxent_cvx.core.standard_form import Polytope
from maxent_cvx.core.tolerances import TINY, UNIT_ROUND_OFF, WHOLE
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.highs import Status

HARD = 1e6  # the weight of a hard sum's miss
SAMPLE = 300_000  # cells at most
CELLS_PER_SUM = 32
CELLS_ANYWHERE = 2_000
ROUNDS = 16  # on one sample
RELAXED_SHARES = (0.0, 0.1, 0.0, 0.3)  # of the sums that are met, which a move may disturb
PROGRESS = 0.9
PATIENCE = 2
MISSED_SHARE = 0.001  # of the soft sums, which may stay a unit off, as the last few cost the most
FREED_PER_UNIT = 16  # cells that branch and bound first gets for each unit by which a sum is off
FREED_ANYWHERE = 200


class Draw:
    """The cells at `positions` have fractions, and each goes `up` or down, together with its mirror if given.

    The rows of all the families are end to end, each in its own units, and measured from where it was at first.
    """

    def __init__(
        self, families: list[KeptSums], floors: Floats, positions: list[Ints], fractions: Floats, up: Bools
    ) -> None:
        self._families, self._floors, self._positions = families, floors, positions
        self.up, self.moved = up.copy(), np.abs(fractions - up)  # how far each cell is from its value
        table = self.table()
        start = join([sums.operator.apply(table) / sums.units for sums in families])
        self.low = join([sums.low for sums in families]) - start - UNIT_ROUND_OFF
        self.high = join([sums.high for sums in families]) - start + UNIT_ROUND_OFF
        self.hard = join([sums.hard.astype(float) for sums in families]) > 0
        self.values = np.zeros(len(start))
        self._starts = np.cumsum([len(sums.low) for sums in families])[:-1]
        # The families that the network kept stay kept: misses that spread to them are slow to gather again.
        by_family = np.split(self.misses * self.hard, self._starts)
        kept = [np.full(len(misses), not misses.any()) for misses in by_family]
        self.firm = self.hard & np.concatenate(kept)

    def table(self) -> Floats:
        table, raised = self._floors.copy(), np.flatnonzero(self.up)
        cells = np.concatenate([positions[raised] for positions in self._positions])
        table[cells] += 1  # once, if a cell is its own mirror
        return table

    @property
    def misses(self) -> Floats:
        return np.asarray(self.values - np.clip(self.values, self.low, self.high))

    @property
    def keeps_hard_sums(self) -> bool:
        return not self.misses[self.hard].any()

    def lots(self, wanted: Floats, anywhere: float, rng: np.random.Generator) -> Floats:
        """A lot for each cell. Those below 1 are about so many from each row, and so many more from anywhere.

        A cell's chance is in proportion to how far it was moved, which keeps the cells' means near their values.
        """
        rates = np.full(len(self._floors), anywhere / (self.moved.sum() or 1))
        by_family = np.split(wanted, self._starts)
        for sums, masses, own in zip(self._families, self._masses, by_family, strict=True):
            if own.any():
                rates += sums.operator.absolute().adjoint(own / np.maximum(masses, UNIT_ROUND_OFF))
        chances = self.moved * reduce(np.maximum, (rates[positions] for positions in self._positions))
        return np.asarray(rng.random(len(chances)) / (chances + TINY))

    def flips(self, cells: Ints) -> Sparse:
        """What flipping each of these cells adds to the rows, as cells × rows in CSR."""
        own, *mirrors = (positions[cells] for positions in self._positions)
        signs = np.where(self.up[cells], -1.0, 1.0)
        units = join([sums.units for sums in self._families])
        first, *others = (
            sparse.diags_array(weights)
            @ sparse.vstack([s.operator.columns(some) for s in self._families]).T.tocsr()
            for some, weights in [(own, signs), *((mirror, signs * (mirror != own)) for mirror in mirrors)]
        )
        return sparse.csr_array(sum(others, first) @ sparse.diags_array(1 / units))

    def flip(self, cells: Ints, change: Floats) -> None:
        self.up[cells] ^= True
        self.moved[cells] = 1 - self.moved[cells]
        self.values += change

    @cached_property
    def _masses(self) -> list[Floats]:
        table = np.zeros(len(self._floors))
        for positions in self._positions:
            table[positions] = self.moved
        return [sums.operator.magnitude(table) for sums in self._families]


def exchange(draw: Draw, rng: np.random.Generator) -> None:
    """Improve the draw in place, on one sample of the cells after another, until that stops paying."""
    stalls = 0
    growth = 1.0
    enough = int(MISSED_SHARE * np.count_nonzero(~draw.hard))
    while stalls < PATIENCE and (before := _penalties(draw, slice(None), draw.values).sum()) > enough:
        lots = draw.lots(growth * CELLS_PER_SUM * (draw.misses != 0), growth * CELLS_ANYWHERE, rng)
        cells = np.flatnonzero(lots < 1)
        if len(cells) > SAMPLE:
            cells = cells[lots[cells] < np.partition(lots[cells], SAMPLE)[SAMPLE]]
        flips, signs, in_cycles = draw.flips(cells), np.ones(len(cells)), False
        for share in islice(cycle(RELAXED_SHARES), ROUNDS):
            if not draw.misses.any():
                return
            kept = rng.random(len(draw.values)) >= share
            kept |= draw.hard if draw.keeps_hard_sums else draw.firm & (stalls == 0)
            moves = _proposals(draw, flips, signs, kept, in_cycles, rng)
            taken = moves[_accepted(draw, moves @ flips)]
            draw.flip(cells[taken.indices], (taken @ flips).sum(axis=0))
            signs[taken.indices] *= -1
            in_cycles ^= taken.shape[0] < 0.01 * np.abs(draw.misses).sum()
        stalled = _penalties(draw, slice(None), draw.values).sum() > PROGRESS * before
        is_large = len(cells) >= SAMPLE / (10 if draw.keeps_hard_sums else 1)
        stalls += stalled and (is_large or growth * CELLS_ANYWHERE > len(lots))
        growth *= 4 if stalled else 2


def _penalties(draw: Draw, rows: Ints | slice, values: Floats) -> Floats:
    misses = values - np.clip(values, draw.low[rows], draw.high[rows])
    return np.where(draw.hard[rows], HARD * (misses**2 + (misses != 0)), misses**2)


def _proposals(
    draw: Draw, flips: Sparse, signs: Floats, kept: Bools, in_cycles: bool, rng: np.random.Generator
) -> Sparse:
    """Moves × cells, with ±1 for each flip. The moves start downhill, share no cell, and are in random order."""
    misses, count = draw.misses, len(draw.values)
    keys = rng.integers(1, 1 << 36, count) * ((misses == 0) & (draw.high - draw.low < 2) & kept)

    def over_moves(weights: Floats) -> Floats:
        return np.asarray(np.append(signs * (flips @ weights), 0.0)[moves].sum(axis=0))

    moves: Ints = np.arange(len(signs))[None]
    for part in (keys * (rng.random(count) < 0.5), keys) if in_cycles else (keys,):
        moves = _paired(moves, over_moves(part.astype(float)), rng)
    downhill = np.flatnonzero(over_moves(np.where(draw.hard, HARD, 1) * misses) < 0)
    moves = moves[:, rng.permutation(downhill)[: 1000 + 2 * int(np.abs(misses).sum())]].T
    move, place = np.nonzero(moves >= 0)
    return sparse.csr_array((signs[moves[move, place]], (move, moves[move, place])), (len(moves), len(signs)))


def _paired(moves: Ints, keys: Floats, rng: np.random.Generator) -> Ints:
    """The moves whose key is 0, and random pairs whose keys cancel. A move is a column of cells, padded with −1."""
    order = np.argsort(np.abs(keys) + rng.random(len(keys)))
    ordered = keys[order]
    cancels = (ordered[:-1] == -ordered[1:]) & (ordered[1:] != 0)
    cancels[1:] &= ~cancels[:-1]
    first, alone = np.flatnonzero(cancels), moves[:, keys == 0]
    return np.block([[moves[:, order[first]], alone], [moves[:, order[first + 1]], np.full_like(alone, -1)]])


def _accepted(draw: Draw, changes: Sparse) -> Ints:
    """Moves that each do no harm, alone or after those before it."""

    def harmful(move: Ints, rows: Ints, before: Floats, steps: Floats) -> Bools:
        rise = _penalties(draw, rows, before + steps) - _penalties(draw, rows, before)
        return np.bincount(move, rise, changes.shape[0]) > WHOLE

    entries = changes.tocsc().tocoo()  # row by row of the sums, and in the order of the moves
    move, rows, steps = entries.row, entries.col, entries.data
    dropped = harmful(move, rows, draw.values[rows], steps)
    while True:
        kept = np.flatnonzero(~dropped[move])
        move, rows, steps = move[kept], rows[kept], steps[kept]
        earlier = steps.cumsum() - steps
        earlier -= earlier[np.maximum.accumulate(np.arange(len(rows)) * (np.diff(rows, prepend=-1) != 0))]
        dropped = harmful(move, rows, draw.values[rows] + earlier, steps)
        if not dropped.any():
            return np.unique(move)


def repair(draw: Draw, rng: np.random.Generator) -> Status:
    """Mend the hard sums in place, on ever larger samples of the cells. On all of them a failure is a proof."""
    hard, budget = np.flatnonzero(draw.hard), SearchBudget(Clock())
    lots = draw.lots(FREED_PER_UNIT * np.ceil(np.abs(draw.misses)) * draw.hard, FREED_ANYWHERE, rng)
    order, count = np.argsort(lots), int(np.count_nonzero(lots < 1)) + 1
    while budget.left > 0:
        free, everything, count = order[:count], count >= len(order), 3 * count
        flips = draw.flips(free).T.tocsr()
        rows = hard[(np.diff(flips.indptr)[hard] > 0) | (draw.misses[hard] != 0)]
        low, high = ((side - draw.values)[rows] for side in (draw.low, draw.high))
        polytope = Polytope(flips[rows], low, high, np.zeros(len(free)), np.ones(len(free)))
        # The first table found will do. The costs steer the search to one that undoes little of the draw.
        costs = 2 - draw.moved[free]
        found = budget.search(polytope, costs, len(free), brief=not everything, mip_rel_gap=1.0)
        if found.point is not None:
            draw.flip(free[found.point > 0], flips @ found.point)
            return "optimal"
        if everything:
            return found.status
    return "limit"
