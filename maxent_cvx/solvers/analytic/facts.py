"""A program as the closed forms read it: bounds on margins, and whatever is left over."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Axes
from maxent_cvx.core.operators import Margin
from maxent_cvx.core.program import Multipliers, Prior, Program

SMALL = 10_000  # cells; up to here a closed form is tried in the mere hope that other bounds are slack
GLANCE = 16  # rows of a prior that are looked at before all of it is


@dataclass(frozen=True, eq=False)
class Facts:
    """`program` is `stated` with one plain block for each margin. The cells' bounds are the same in both."""

    stated: Program
    program: Program

    @cached_property
    def margins(self) -> dict[Axes, int]:
        """The block of each margin that something is known of. Under symmetry two margins share one."""
        found: dict[Axes, int] = {}
        for k, block in enumerate(self.program.blocks):
            source = block.operator.plain
            if isinstance(source, Margin) and (block.high.min() < np.inf or block.low.max() > 0):
                found.setdefault(source.axes, k)
                if self.program.symmetric and source.axes[:1] == (0,) and 1 not in source.axes:
                    found.setdefault((1, *source.axes[1:]), k)
        return found

    @cached_property
    def others(self) -> list[int]:
        """The blocks that are not margins."""
        return [k for k, b in enumerate(self.program.blocks) if not isinstance(b.operator.plain, Margin)]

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
        """A vector for each block, which is 0 but for these."""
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
        for k in (k for k in sums if blocks[k].operator.is_partition):
            source = blocks[k].operator.plain
            kept = source.axes if isinstance(source, Margin) and blocks[k].is_exact else ()
            rivals = [j for j in sums if j != k and not _is_read_from(self.program, j, kept)]
            if not rivals or (small and not any(blocks[j].is_exact for j in rivals)):
                yield k
        if not sums or (small and not any(blocks[k].is_exact for k in sums)):
            yield None

    @cached_property
    def flat_log_prior(self) -> float | None:
        """ln q, if it is the same in all the possible cells. This reads the whole prior."""
        prior = self.stated.effective_prior
        level = 0.0 if prior.values is None else float(prior.values.max())
        if prior.values is not None:
            if level == impossible_value(prior) or not _is_flat(prior.values, level, prior):
                return None
            level = level if prior.is_log else math.log(level)
        return level + self.program.prior.log_factor

    @cached_property
    def uniform_log_prior(self) -> float | None:
        """ln q, if it is the same in every cell."""
        values = self.stated.prior.values
        if values is not None:
            first = self.stated.layout.view(values)[:GLANCE]
            if first.min() != first.max() or values.min() != values.max():
                return None
        return self.flat_log_prior

    def log_scale(self, total: float) -> float:
        """What the answer's own total adds to ln q."""
        return math.log(total) if self.program.own_scale and total > 0 else 0.0


def impossible_value(prior: Prior) -> float:
    return -math.inf if prior.is_log else 0.0


def looks_flat(prior: Prior) -> bool:
    """Whether a sample of the possible cells have one value."""
    if prior.values is None:
        return True
    if len({*prior.values[:4].tolist()} - {impossible_value(prior)}) > 1:
        return False
    sample = prior.values[:: 1 + len(prior.values) // 997]
    return _is_flat(sample, sample.max(), prior)


def has_rival_sums(program: Program) -> bool:
    """Whether two sums cut across each other and are likely to bind, judged by their structure alone."""
    large = program.layout.size > SMALL
    if large and program.cell_blocks:
        return True
    sources = [term.source for b in program.blocks if large or b.is_exact for term in b.operator.terms]
    margins = finest(source.axes for source in sources if isinstance(source, Margin) and source.axes)
    return len(margins) + len({source for source in sources if not isinstance(source, Margin)}) > 1


def finest(margins: Iterable[Axes]) -> list[Axes]:
    """The margins that are not sums of another one."""
    sets = {axes: set(axes) for axes in margins}
    return sorted(axes for axes, kept in sets.items() if not any(kept < other for other in sets.values()))


def _is_flat(values: Floats, level: float, prior: Prior) -> bool:
    return bool(((values == level) | (values == impossible_value(prior))).all())


def _is_read_from(program: Program, block: int, axes: Axes) -> bool:
    terms = program.blocks[block].operator.terms
    return all(isinstance(term.source, Margin) and set(term.source.axes) <= set(axes) for term in terms)
