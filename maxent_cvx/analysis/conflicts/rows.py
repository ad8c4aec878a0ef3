"""Rows that the bounds on their own cells put out of reach, or only just within it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from maxent_cvx.analysis.conflicts.evidence import CandidateRay
from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.operators import Operator
from maxent_cvx.core.program import Program
from maxent_cvx.core.proof import zero_ray
from maxent_cvx.core.tables import CellTable
from maxent_cvx.core.tolerances import CANCELLED, ROUNDING
from maxent_cvx.solvers.control import Clock


def single_rows(program: Program, tol: float, clock: Clock) -> Iterator[CandidateRay]:
    possible = program.effective_prior.possible(program.layout.size)
    lower, upper = program.box
    floors = None if lower is None else program.layout.each(lower).copy()
    caps = None if upper is None else np.where(possible & np.isfinite(upper), upper, 0.0)
    uncapped = (possible if upper is None else possible & np.isinf(upper)).astype(float)
    tight = zero_ray(program)
    for k, block in enumerate(program.blocks):
        clock.check()
        at_floors, at_caps, endless = (
            _by_sign(program.layout, block.operator, cells) for cells in (floors, caps, uncapped)
        )
        rising, falling = np.where(endless > 0, np.inf, at_caps)
        least, most = at_floors[0] - falling, rising - at_floors[1]
        signed = ~block.operator.nonnegative_rows
        for sign, bound, gap in ((-1, block.low, block.low - most), (1, block.high, least - block.high)):
            size = np.abs(bound) + (rising + at_floors[1] if sign < 0 else falling + at_floors[0])
            if (broken := gap > tol * size).any():
                rays = zero_ray(program), zero_ray(program)
                rays[0][k][np.where(broken, gap, 0).argmax()] = rays[1][k][broken] = sign
                wider = (rays[1], float(gap[broken].sum())) if broken.sum() > 1 else None
                yield CandidateRay(rays[0], minimal=True, wider=wider)
            # A sum that is stated to be 0 needs no proof, and cells at their caps need no infinite multiplier.
            can_force = signed | ((bound > 0) & (sign > 0))
            tight[k][can_force & np.isfinite(gap) & (gap >= -ROUNDING * size)] = sign
    if any(weights.any() for weights in tight):
        yield CandidateRay(tight)


def _by_sign(layout: Layout, operator: Operator, cells: Floats | None) -> Floats:
    """What the positive coefficients of each row add up to at these cells, and what the negative ones do."""
    if cells is None:
        return np.zeros((2, operator.rows))
    table = CellTable(layout, cells)
    value, size = table.read(operator), table.magnitude(operator)
    halves = np.array([size + value, size - value]) / 2
    return np.where(halves > CANCELLED * size, halves, 0.0)
