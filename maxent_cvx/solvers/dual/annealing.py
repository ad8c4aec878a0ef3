"""Paths from a gentle program to one that is too steep for Newton steps, each solved from the last.

A steep prior is raised to a power t ≤ 1, and λ is then nearly linear in t. A dispersion φ is capped at t times its
largest, and λ is then nearly linear in 1/t.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.priors import Prior
from maxent_cvx.core.program import Program
from maxent_cvx.solvers.dual.bounds import RowBounds
from maxent_cvx.solvers.dual.dual_function import DualFunction
from maxent_cvx.solvers.dual.hessian import Hessian

STEEP = 30.0  # a prior whose logarithms reach this far from the data's is annealed if it gives trouble
GENTLE = 10.0


class Path(NamedTuple):
    eased: Callable[[float], Program]  # the program at t
    first: float  # a gentle t
    exponent: int  # λ is nearly linear in this power of t


def flatter_priors(program: Program) -> Path | None:
    """None if the prior is not steep. Its logarithms are taken from that of a typical cell."""
    least, most = log_range(program)
    centre = math.log(data_size(program) / max(program.layout.size, 1))

    def flattened(power: float) -> Program:
        logs = program.prior.fill(program.layout, _write_power, centre, power)[0]
        return replace(program, prior=program.prior.derived(logs, is_log=True).scaled(centre))

    steepness = max(most - centre, centre - least)
    return Path(flattened, GENTLE / steepness, 1) if steepness > STEEP else None


def firmer_priors(program: Program, bounds: RowBounds) -> Path | None:
    """It starts with all cells alike, and so firm that no measurement is far more precise than the prior."""
    if (dispersion := program.dispersion) is None:
        return None
    least = float(dispersion.min())
    most = float(dispersion.max())
    zeros = np.zeros(len(bounds.low))
    function = DualFunction(replace(program, cell_blocks=(), dispersion=np.array(least)), bounds.zero_rows)
    variances = Hessian(function.stack, function.curvature(function.at(zeros, zeros))).diagonal
    stiffness = float((variances / program.sds**2).max(initial=GENTLE, where=program.sds > 0))

    def capped(share: float) -> Program:
        return replace(program, dispersion=np.minimum(dispersion, share * most)[...])

    return Path(capped, least / most * GENTLE / stiffness, -1)


def data_size(program: Program) -> float:
    """A rough total for the table: the most that any one constraint speaks of."""
    if program.fixed_total:
        return abs(program.fixed_total)
    sizes = [_finite_sum(np.where(np.isfinite(b.high), b.high, b.low)) for b in program.blocks]
    sizes += [
        sum(program.prior.map(program.layout, _box_size, side)) for side in program.box if side is not None
    ]
    return max(sizes, default=0) or 1.0


def log_range(program: Program) -> tuple[float, float]:
    leasts, mosts = zip(*program.prior.map(program.layout, _chunk_log_range), strict=True)
    return min(leasts), max(mosts)


def _chunk_log_range(layout: Layout, prior: Prior) -> tuple[float, float]:
    logs = prior.log(layout.size)
    return float(logs.min(initial=np.inf, where=logs > -np.inf)), float(logs.max(initial=-np.inf))


def _finite_sum(side: Floats) -> float:
    return float(np.abs(side).sum(where=np.isfinite(side)))


def _box_size(layout: Layout, prior: Prior, side: Floats) -> float:
    return _finite_sum(side) * (1 if side.ndim else layout.size)


def _write_power(layout: Layout, prior: Prior, out: Floats, centre: float, power: float) -> None:
    np.multiply(prior.log(layout.size) - centre, power, out=out)
