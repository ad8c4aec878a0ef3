"""The certificate: a check of an answer against the program as stated, by code that no engine uses."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Axes
from maxent_cvx.core.operators import Margin
from maxent_cvx.core.parallel import in_slabs
from maxent_cvx.core.program import EMPTYING, ROUNDING, Block, Multipliers, Program, join
from maxent_cvx.core.proof import without_forced
from maxent_cvx.core.tables import Answer, ProductTable, Table

TINY = 1e-300  # below this a cell has lost its digits to underflow


@dataclass(frozen=True)
class Certificate:
    """How far an answer is from feasible and from optimal. A solution's three figures are all within `tol`.

    residual: the worst violation of a constraint, over that constraint's own size.
    stationarity: the worst cell against clip(q·exp(−Aᵀλ)), or slack under a multiplier, relative to itself.
    gap: the duality gap over the total.
    proved_optimal: for whole numbers, whether no table is better. Of the figures, only the residual applies.
    """

    residual: float
    stationarity: float
    gap: float
    tol: float
    note: str = ""
    worst_row: tuple[int, int] | None = field(default=None, repr=False)  # (block, row) of the worst violation
    proved_optimal: bool | None = None

    @property
    def passed(self) -> bool:
        is_optimal = self.proved_optimal is not None or (
            self.stationarity <= self.tol and self.gap <= self.tol
        )
        return self.residual <= self.tol and is_optimal


def certify(program: Program, answer: Answer, tol: float) -> Certificate:
    table, multipliers = answer.table, answer.multipliers
    if answer.zero_rows:
        multipliers = tuple(m + EMPTYING * z for m, z in zip(multipliers, answer.zero_rows, strict=True))
    with np.errstate(all="ignore"):
        rows = _Rows(program.blocks, table)
        residual, worst_row = _residual(program, table, rows)
        for ray in answer.forcing:
            proved = without_forced(program, ray)
            if proved is None:
                return Certificate(residual, math.inf, math.inf, tol, "a cell is held at 0 without proof")
            program, rows = proved, _Rows(proved.blocks, table)
        slackness, gap = rows.slackness(join(multipliers))
        total = table.total
        log_scale = math.log(total) if program.own_scale and total > 0 else 0.0
        error = _factor_error(program, table, multipliers, log_scale)
        if not error <= tol and (table.factors is None or not _is_too_large_to_list(table)):
            error, divergence = _cell_error(program, table, multipliers, log_scale)
            gap += divergence
    return Certificate(
        residual, _worst([slackness, error]), gap / total if total else gap, tol, "", worst_row
    )


def residual(program: Program, table: Table) -> float:
    """The worst relative violation of any constraint by any table."""
    with np.errstate(all="ignore"):
        return _residual(program, table, _Rows(program.blocks, table))[0]


class _Rows:
    """Every row's value and size at a table."""

    def __init__(self, blocks: tuple[Block, ...], table: Table) -> None:
        self.low, self.high = join([b.low for b in blocks]), join([b.high for b in blocks])
        self.value = join([table.read(b.operator) for b in blocks])
        self.magnitude = join([table.magnitude(b.operator) for b in blocks])

    def violations(self) -> Floats:
        return _violations(self.value, self.low, self.high, self.magnitude)

    def slackness(self, multipliers: Floats) -> tuple[float, float]:
        """The worst relative slack of a row with a multiplier, and the rows' share of the duality gap."""
        # A multiplier whose sign has no bound to press on meets an infinite slack.
        bound = np.where(multipliers > 0, self.high, np.where(multipliers < 0, self.low, self.value))
        if not (np.isfinite(bound).all() and np.isfinite(multipliers).all()):
            return math.inf, math.inf
        slack, size = bound - self.value, np.maximum(np.maximum(np.abs(bound), self.magnitude), TINY)
        relative = np.abs(slack) / size
        gap = abs(float(multipliers @ np.where(relative > ROUNDING, slack, 0.0)))
        return float(relative.max(initial=0)), gap


def _violations(value: Floats, low: Any, high: Any, magnitude: Floats) -> Floats:
    nearest = np.minimum(np.maximum(value, low), high)
    return np.asarray(np.abs(value - nearest) / np.maximum(np.maximum(np.abs(nearest), magnitude), TINY))


def _worst(figures: Iterable[Any]) -> float:
    """The largest figure. NaN counts as infinitely bad."""
    return max((float(figure) if figure == figure else math.inf for figure in figures), default=0.0)


def _is_too_large_to_list(table: Table) -> bool:
    return isinstance(table, ProductTable) and table.layout.size > 10**7


def _residual(program: Program, table: Table, rows: _Rows) -> tuple[float, tuple[int, int] | None]:
    violations, worst_row = rows.violations(), None
    figures = [violations.max(initial=0), *_cell_violations(program, table)]
    if violations.size:
        block, row = 0, int(violations.argmax())
        while row >= program.blocks[block].rows:
            block, row = block + 1, row - program.blocks[block].rows
        worst_row = (block, row) if not figures[0] < _worst(figures) else None
    return _worst(figures), worst_row


def _cell_violations(program: Program, table: Table) -> Iterable[float]:
    if table.factors is not None and table.prior.shares_cells_with(program.prior):
        yield float(not all(factor.min(initial=0) >= 0 for factor in table.factors.values()))
    else:
        cells = table.cells
        yield float(not cells.min(initial=0) >= 0)
        if program.prior.values is not None:
            yield float(((cells != 0) & ~program.prior.possible(len(cells))).any())
    for block in program.cell_blocks:
        if block.positions is not None:
            yield _outside(table.at(block.positions), block.low, block.high)
        elif isinstance(table, ProductTable) and not (block.low.ndim or block.high.ndim):
            extremes = [math.prod(pick(vector) for vector in table.vectors) for pick in (np.min, np.max)]
            yield _outside(np.array(extremes), block.low, block.high)
        else:
            yield _outside(table.cells, block.low, block.high)
    if program.symmetric:
        if isinstance(table, ProductTable):
            one, other = (vector / max(vector.sum(), TINY) for vector in table.vectors[:2])
        else:
            one, other = table.cells, program.layout.mirrored(table.cells, 0)
        yield _outside(one, other, other)


def _outside(values: Floats, low: Floats, high: Floats) -> float:
    wrong = np.flatnonzero((values < low) | (values > high))
    low, high = (side[wrong] if side.ndim else side for side in (low, high))
    return float(_violations(values[wrong], low, high, np.abs(values[wrong])).max(initial=0))


def _factor_error(program: Program, table: Table, multipliers: Multipliers, log_scale: float) -> float:
    """How far the factors of a table are from exp(−Aᵀλ). Infinite if the factors alone cannot show it."""
    if table.factors is None or not table.prior.shares_cells_with(program.prior) or program.prior.is_log:
        return math.inf
    potentials: dict[Axes, Any] = {}
    for block, rows in zip(program.blocks, multipliers, strict=True):
        for term in block.operator.terms if rows.any() else ():
            if not isinstance(term.source, Margin):
                return math.inf
            potentials[term.source.axes] = potentials.get(term.source.axes, 0.0) + term.unmixed(rows)
    if program.symmetric:
        if program.prior.values is not None or any(len(axes) > 1 for axes in potentials):
            return math.inf
        potentials[0,] = potentials[1,] = (potentials.get((0,), 0.0) + potentials.get((1,), 0.0)) / 2
    spread, level = 0.0, -program.prior.log_factor - log_scale
    for axes in {*potentials, *table.factors}:
        factor, potential = table.factors.get(axes, 1.0), potentials.get(axes, 0.0)
        emptied = np.atleast_1d((factor == 0) & (potential > math.sqrt(EMPTYING)))
        if emptied.all():
            return 0.0
        difference = np.atleast_1d(np.log(factor) + potential)[~emptied]
        least, most = difference.min(), difference.max()
        spread, level = spread + (most - least) / 2, level + (most + least) / 2
    return _worst([spread + abs(level)])


def _cell_error(
    program: Program, table: Table, multipliers: Multipliers, log_scale: float
) -> tuple[float, float]:
    """The worst cell against clip(q·exp(−Aᵀλ)), and the cells' share of the duality gap."""
    prior, (lower, upper) = program.effective_prior, program.box
    potential, cells, blur = program.adjoint(multipliers), table.cells, 0.0
    if prior.is_log and prior.values is not None:
        # ln q − Aᵀλ is known only to the rounding of its terms, which matters once they pass a million.
        pressed = np.abs(join(multipliers))
        reach = np.abs(prior.values).max(initial=0, where=np.isfinite(prior.values))
        blur = ROUNDING / 4 * min(reach, pressed.max(initial=0, where=pressed < math.sqrt(EMPTYING)))

    def check(slab: slice) -> tuple[float, float]:
        expected, actual = prior.log_factor + log_scale - potential[slab], cells[slab]
        if prior.values is not None:
            expected += prior.values[slab] if prior.is_log else np.log(prior.values[slab])
        np.exp(expected, out=expected)
        for side, pick in ((lower, np.maximum), (upper, np.minimum)):
            if side is not None:
                pick(expected, side[slab] if side.ndim else side, out=expected)
        difference = np.abs(actual - expected)
        relative = difference / (np.maximum(actual, expected, out=expected) + TINY / ROUNDING)
        # Σ x ln(x/x̂) − x + x̂ is at most Σ (x − x̂)² / max(x, x̂) while each cell is within a factor of 2.
        return relative.max(initial=0), float(difference @ relative)

    errors, divergences = zip(*in_slabs(check, cells.shape), strict=True)
    return max(_worst(errors) - blur, 0.0), _worst([sum(divergences)])
