"""A rounding that is being mended: the way that each cell goes, and the sums that this gives."""

from __future__ import annotations

from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from maxent_cvx.analysis.rounding.sums import KeptSums
from maxent_cvx.arrays import Bools, Floats, Ints, Sparse
from maxent_cvx.core.program import join
from maxent_cvx.core.tolerances import TINY, UNIT_ROUND_OFF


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
        self.firm = self.hard & np.concatenate(
            [np.full(len(misses), not misses.any()) for misses in by_family]
        )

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
        signs, units = np.where(self.up[cells], -1.0, 1.0), join([sums.units for sums in self._families])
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
