"""Two chains of ever coarser sums as a network, in which each cell and each sum is the flow on an arc."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from maxent_cvx.analysis.rounding.circulation import ONE, clear_bits, clear_squares
from maxent_cvx.analysis.rounding.sums import Sums
from maxent_cvx.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class _Level:
    codes: Ints  # the class of each cell that is being rounded
    count: int

    def parents(self, coarser: _Level) -> Ints:
        parents = np.zeros(self.count, np.intp)
        parents[self.codes] = coarser.codes
        return parents

    def refines(self, other: _Level) -> bool:
        return other.count == 1 or bool((self.parents(other)[self.codes] == other.codes).all())


class Network:
    """Takes each family of sums, in order, that nests with one of its two chains. `held` lists those."""

    def __init__(self, families: Iterable[Sums], positions: Ints) -> None:
        total = _Level(np.zeros(len(positions), np.intp), 1)
        self._chains, self.held = ([total], [total]), []
        for sums in families:
            classes = sums.classes()
            if classes is not None and self._insert(_Level(classes[0][positions], classes[1])):
                self.held.append(sums)

    def _insert(self, level: _Level) -> bool:
        # The longer chain comes first, to keep the other free for a family that crosses it.
        for chain in sorted(self._chains, key=len, reverse=True):
            place = next(k for k, member in enumerate(chain) if level.refines(member))
            if place == 0 or chain[place - 1].refines(level):
                chain.insert(place, level)
                return True
        return False

    def round(self, fractions: Floats, rng: np.random.Generator) -> Bools:
        """Which cells go up. Each does with the chance of its fraction, and each sum ends next to its value."""
        flows = np.rint(fractions * ONE).astype(np.int32)
        left, right = self._chains
        starts = np.cumsum([0, *(level.count for level in (*left, *right))])
        clear_squares(left[0].codes, right[0].codes, flows, rng)

        live = np.flatnonzero(flows & (ONE - 1))
        first_right = starts[len(left)]
        arcs: list[tuple[Ints, Ints, Ints]] = [
            (left[0].codes[live], first_right + right[0].codes[live], flows[live])
        ]
        for chain, offsets in ((left, starts), (right, starts[len(left) :])):
            for k, (level, coarser) in enumerate(pairwise(chain)):
                own, above = offsets[k] + np.arange(level.count), offsets[k + 1] + level.parents(coarser)
                through = np.zeros(level.count, np.int64)
                np.add.at(through, level.codes[live], flows[live].astype(np.int64))
                arcs.append((above, own, through) if chain is left else (own, above, through))
        arcs.append((starts[-1:] - 1, np.array([first_right - 1]), flows[live].sum(dtype=np.int64)[None]))
        tails, heads, amounts = (np.concatenate(parts) for parts in zip(*arcs, strict=True))
        clear_bits(tails, heads, amounts, rng)
        flows[live] = amounts[: len(live)]
        return np.asarray(flows == ONE)
