"""A program as the closed forms read it: bounds on margins, and whatever is left over."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Axes, FullLayout
from maxent_cvx.core.program import Multipliers, Program

SMALL = 10_000  # cells; up to here a closed form is tried in the mere hope that other bounds are slack


@dataclass(frozen=True, eq=False)
class Facts:
    """The program has one block for each margin."""

    program: Program

    @cached_property
    def margins(self) -> dict[Axes, int]:
        """The block of each margin that something is known of. Under symmetry two margins share one."""
        found: dict[Axes, int] = {}
        for k, block in enumerate(self.program.blocks):
            axes = block.operator.axes
            if axes is not None and (block.high.min() < np.inf or block.low.max() > 0):
                found.setdefault(axes, k)
                if self.program.symmetric and axes[:1] == (0,) and 1 not in axes:
                    found.setdefault((1, *axes[1:]), k)
        return found

    @cached_property
    def others(self) -> list[int]:
        """The blocks that are not margins."""
        return [k for k, block in enumerate(self.program.blocks) if block.operator.axes is None]

    def bounds(self, axes: Axes) -> tuple[Floats, Floats]:
        """(low, high) for each entry of a margin: 0 and ∞ where nothing is known."""
        if axes not in self.margins:
            count = self.program.layout.margin_size(axes)
            return np.zeros(count), np.full(count, np.inf)
        block = self.program.blocks[self.margins[axes]]
        return np.maximum(block.low, 0.0), block.high

    def multipliers(
        self, on_margins: Mapping[Axes, Floats], on_blocks: Mapping[int, Floats] | None = None
    ) -> Multipliers:
        """A vector for each block, which is 0 but for these. A row that empties its cells has ∞."""
        vectors = [np.zeros(block.rows) for block in self.program.blocks]
        known = [(self.margins[axes], rows) for axes, rows in on_margins.items() if axes in self.margins]
        for k, rows in (*known, *(on_blocks or {}).items()):
            vectors[k] += rows
        return tuple(vectors)

    def lone_partitions(self) -> Iterator[int | None]:
        """Each block that splits the table into parts and may be all that binds, besides the total.

        None stands for the total alone. A failure costs passes over the table, so a large one risks none.
        """
        blocks, small = self.program.blocks, self.program.layout.size <= SMALL
        sums = sorted({k for axes, k in self.margins.items() if axes}.union(self.others))
        read = {k: [term.source.axes for term in blocks[k].operator.terms] for k in sums}
        for k in (k for k in sums if blocks[k].operator.is_partition):
            kept = set((blocks[k].is_exact and blocks[k].operator.axes) or ())
            rivals = [j for j in sums if j != k and any(a is None or not kept.issuperset(a) for a in read[j])]
            if not rivals or (small and not any(blocks[j].is_exact for j in rivals)):
                yield k
        if not sums or (small and not any(blocks[k].is_exact for k in sums)):
            yield None

    def flat_log_prior(self, *, everywhere: bool = False) -> float | None:
        """ln q, if it is the same in all the possible cells of a full table, or in every one."""
        prior, layout = self.program.prior, self.program.layout
        if not looks_flat(self.program, everywhere):
            return None
        logs = prior.log(1) if prior.is_uniform else self.program.effective_prior.log(layout.size)
        return float(logs.max()) if _is_flat(logs, everywhere) and logs.max() > -np.inf else None

    def log_scale(self, total: float) -> float:
        """What the answer's own total adds to ln q."""
        return math.log(total) if self.program.homogeneous and total > 0 else 0.0


def looks_flat(program: Program, everywhere: bool = False) -> bool:
    """Whether a full table's prior is the same in a sample of its cells, which spares most priors a full reading."""
    prior, layout = program.prior, program.layout
    if prior.is_uniform or not isinstance(layout, FullLayout):
        return isinstance(layout, FullLayout)
    positions = np.arange(0, layout.size, 1 + layout.size // 997)
    return _is_flat(prior.at(positions).log(len(positions)), everywhere)


def _is_flat(logs: Floats, everywhere: bool) -> bool:
    return bool((logs == logs.max(initial=-np.inf)).all(where=everywhere or logs > -np.inf))


def over(top: Floats, bottom: Floats) -> Floats:
    """The quotient, or 0 where the bottom is 0."""
    return np.asarray(top / np.where(bottom == 0, np.inf, bottom))


def finest(margins: Iterable[Axes]) -> list[Axes]:
    """The margins that are not sums of another one."""
    sets = {axes: set(axes) for axes in margins}
    return sorted(axes for axes, kept in sets.items() if not any(kept < other for other in sets.values()))
