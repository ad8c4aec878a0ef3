"""The certificate: a check of an answer against the program as stated.

It shares only the operators with the solvers, and tests those too: ⟨A x, λ⟩ must equal ⟨x, Aᵀλ⟩.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.divergence import Divergence
from maxent_cvx.core.layout import Axes, Layout
from maxent_cvx.core.passes import Potential, Readings, Sources
from maxent_cvx.core.priors import Prior
from maxent_cvx.core.program import Program, join
from maxent_cvx.core.proof import reduced_to_face
from maxent_cvx.core.tables import Answer, ProductTable, Table, measure
from maxent_cvx.core.tolerances import LEAST_MOVES, ROUNDING, TINY

LISTED_UP_TO = 10**7  # cells of a product that are written out to be checked one by one


@dataclass(frozen=True)
class Certificate:
    """How far an answer is from feasible and from optimal. A solution's figures are all within `tol`.

    residual: the worst violation of a constraint, over that constraint's own size.
    stationarity: the worst cell against clip(q·exp(−φ Aᵀλ)), or slack under a multiplier, relative to itself.
    gap: the duality gap over the total, which with a `prior_sd` is Σ x/φ + χ².
    moves: where plain `near` targets moved, how far the moves are from meeting the conditions for the least.
    proved_optimal: for whole numbers, whether no table is better. Then only the residual must be within `tol`.
    """

    residual: float
    stationarity: float
    gap: float
    tol: float
    note: str = ""
    worst_row: tuple[int, int] | None = field(default=None, repr=False)  # (block, row) of the worst violation
    proved_optimal: bool | None = None
    moves: float | None = None

    @property
    def passed(self) -> bool:
        optimality = () if self.proved_optimal is not None else (self.stationarity, self.gap)
        is_least = (self.moves or 0) <= max(self.tol, LEAST_MOVES)
        return is_least and all(figure <= self.tol for figure in (self.residual, *optimality))


def certify(program: Program, answer: Answer, tol: float) -> Certificate:
    table, multipliers, face = answer.table, join(answer.multipliers), program
    with np.errstate(all="ignore"):
        for ray in answer.forcing:
            proved = None if join(ray)[face.sds > 0].any() else reduced_to_face(face, ray)
            if proved is None:
                return Certificate(
                    math.inf, math.inf, math.inf, tol, "a cell is held at a bound without proof"
                )
            face = proved
        mask = face.potential(answer.zero_rows) if answer.zero_rows else None
        potential = replace(face.potential(answer.multipliers), zero_rows=mask)
        error, cells = _factor_error(face, table, potential), None
        if not error <= tol and not (isinstance(table, ProductTable) and table.layout.size > LISTED_UP_TO):
            cells = _check_cells(face, table, potential, multipliers)
        rows = RowValues(program, table, multipliers)
        violation, worst_row = _residual(program, table, rows, cells)
        rows = rows if face is program else RowValues(face, table, multipliers)
        slackness, gap = rows.slackness(multipliers, join(answer.zero_rows))
        total = table.total if cells is None else cells.total
        if cells is not None and (dispersion := face.divergence.dispersion) is not None:
            total += float(np.square(face.sds * multipliers).sum())  # χ²
            if cells.error > tol:
                cells = cells._replace(error=max(cells.error - _round_off(face, answer, dispersion), 0.0))
        if cells is not None:
            terms = max(float(np.abs(multipliers) @ rows.magnitude), TINY)
            mismatch = abs(float(multipliers @ rows.value) - cells.inner_product) / terms - ROUNDING
            error, gap = worst([cells.error, mismatch]), gap + cells.gap
    return Certificate(violation, worst([slackness, error]), gap / (total or 1), tol, "", worst_row)


def residual(program: Program, table: Table) -> float:
    """The worst relative violation of any constraint by any table."""
    with np.errstate(all="ignore"):
        return _residual(program, table, RowValues(program, table), None)[0]


class RowValues:
    """Every row's value and size at a table. Under a dispersion a measurement must miss by exactly sd²·λ."""

    def __init__(self, program: Program, table: Table, multipliers: Floats | None = None) -> None:
        is_penalised = program.dispersion is not None
        blocks = (program.hard if is_penalised and multipliers is None else program).blocks
        self.low, self.high = join([b.low for b in blocks]), join([b.high for b in blocks])
        self.value = join([table.read(b.operator) for b in blocks])
        self.magnitude = join([table.magnitude(b.operator) for b in blocks])
        self._soft = program.sds > 0 if is_penalised else False
        if is_penalised and multipliers is not None:
            miss = program.sds * (program.sds * multipliers)
            self.magnitude = np.maximum(self.magnitude, np.maximum(np.abs(miss), program.sds))
            self.low, self.high = self.low + miss, self.high + miss

    def violations(self) -> Floats:
        return _violations(self.value, self.low, self.high, self.magnitude)

    def slackness(self, multipliers: Floats, zero_rows: Floats) -> tuple[float, float]:
        """The worst relative slack of a row with a multiplier, and the rows' share of the duality gap."""
        # A multiplier whose sign has no bound to press on meets an infinite slack.
        signs = np.where(zero_rows != 0, zero_rows, multipliers) if zero_rows.size else multipliers
        bound = np.where(signs > 0, self.high, np.where(signs < 0, self.low, self.value))
        if not (np.isfinite(bound).all() and np.isfinite(multipliers).all()):
            return math.inf, math.inf
        slack = bound - self.value
        relative = np.abs(slack) / np.maximum(np.maximum(np.abs(bound), self.magnitude), TINY)
        if zero_rows.size and zero_rows[(relative > ROUNDING) | self._soft].any():
            return math.inf, math.inf
        gap = abs(float(multipliers @ np.where(relative > ROUNDING, slack, 0.0)))
        return float(relative.max(initial=0)), gap


def worst(figures: Iterable[Any]) -> float:
    """The largest figure. NaN counts as infinitely bad."""
    return max((float(figure) if figure == figure else math.inf for figure in figures), default=0.0)


def _violations(value: Floats, low: Any, high: Any, magnitude: Floats) -> Floats:
    nearest = np.minimum(np.maximum(value, low), high)
    return np.asarray(np.abs(value - nearest) / np.maximum(np.maximum(np.abs(nearest), magnitude), TINY))


def _round_off(program: Program, answer: Answer, dispersion: Floats) -> float:
    """That of φ Aᵀλ, whose terms are huge and cancel where a very loose prior meets measurements that disagree."""
    terms = program.magnitudes().adjoint([np.abs(rows) for rows in answer.multipliers]) * dispersion
    return min(ROUNDING / 4 * float(terms.max(initial=0, where=answer.table.cells > 0)), LEAST_MOVES)


def _level(program: Program, table: Table) -> float:
    return math.log(table.total) if program.homogeneous and table.total > 0 else 0.0


def _factor_error(program: Program, table: Table, potential: Potential) -> float:
    """How far the factors of a table are from exp(−Aᵀλ). Infinite if the factors alone cannot show it."""
    prior, mask = program.effective_prior, potential.zero_rows or Potential(())
    if table.factors is None or not table.prior.shares_cells_with(prior) or program.dispersion is not None:
        return math.inf
    potentials: dict[Axes | None, Floats] = {source.axes: vector for source, vector in potential.terms}
    emptied: dict[Axes | None, Floats] = {source.axes: vector for source, vector in mask.terms}
    if prior.is_log or None in potentials or None in emptied or any(v.min() < 0 for v in emptied.values()):
        return math.inf
    spread, level = 0.0, -prior.log_factor - _level(program, table)
    for axes in {*potentials, *emptied, *table.factors}:
        factor = table.factors.get(axes or (), 1.0)
        difference = np.atleast_1d(np.log(factor) + potentials.get(axes, 0.0))
        if axes in emptied:
            difference = np.where(emptied[axes] > 0, np.inf, difference)[(emptied[axes] == 0) | (factor != 0)]
            if not difference.size:
                return 0.0
        least, most = difference.min(), difference.max()
        spread, level = spread + (most - least) / 2, level + (most + least) / 2
    return worst([spread + abs(level)])


class _CellFigures(NamedTuple):
    violation: float
    error: float  # the worst cell against the primal map
    gap: float  # the cells' share of the duality gap
    total: float  # Σ x / φ
    inner_product: float  # ⟨x, Aᵀλ⟩


def _check_cells(program: Program, table: Table, potential: Potential, multipliers: Floats) -> _CellFigures:
    """One pass, which also reads every row."""
    prior = program.effective_prior.scaled(_level(program, table))
    sources = table.unread(term.source for block in program.blocks for term in block.operator.terms)
    pieces = table.cells, program.divergence, potential, sources, float(np.abs(multipliers).max(initial=0))
    chunks = prior.map(program.layout, _check_chunk, *pieces, weight=program.weight)
    table.remember(sources, [readings for _, readings in chunks])
    violations, errors, *sums = zip(*(figures for figures, _ in chunks), strict=True)
    return _CellFigures(
        worst(violations),
        worst(errors),
        *(math.fsum(parts) if np.isfinite(parts).all() else math.inf for parts in sums),
    )


def _check_chunk(
    layout: Layout,
    prior: Prior,
    cells: Floats,
    divergence: Divergence,
    potential: Potential,
    sources: Sources,
    largest_multiplier: float,
) -> tuple[_CellFigures, tuple[Readings, Readings]]:
    # The primal map is written out again here, so that no fault in the solvers' own can hide.
    finite = potential.cells(layout)
    expected = prior.log(layout.size)
    round_off = 0.0
    if prior.is_log:  # ln q − Aᵀλ is known only to the rounding of its terms, which matters past a million
        reach = np.abs(expected).max(initial=0, where=np.isfinite(expected))
        round_off = ROUNDING / 4 * min(reach, largest_multiplier)
    dispersion = divergence.dispersion
    expected -= finite if dispersion is None else dispersion * finite
    np.exp(expected, out=expected)
    if potential.zero_rows is not None:
        push = potential.zero_rows.cells(layout)
        expected[push > 0], expected[(push < 0) & prior.possible(layout.size)] = 0, np.inf
    for side, pick in ((divergence.lower, np.maximum), (divergence.upper, np.minimum)):
        if side is not None:
            pick(expected, side, out=expected)
    difference = np.abs(cells - expected)
    np.maximum(cells, expected, out=expected)
    relative = np.divide(difference, np.add(expected, TINY / ROUNDING, out=expected), out=expected)
    # Σ x ln(x/x̂) − x + x̂ is at most Σ (x − x̂)² / max(x, x̂) while each cell is within a factor of 2.
    gap = float(np.dot(difference if dispersion is None else difference / dispersion, relative))
    figures = _CellFigures(
        _impossible(layout, prior, cells),
        max(relative.max(initial=0) - round_off, 0.0),
        gap,
        (cells if dispersion is None else cells / dispersion).sum(),
        float(np.dot(cells, finite)),
    )
    return figures, measure(sources, cells)


def _residual(
    program: Program, table: Table, rows: RowValues, checked: _CellFigures | None
) -> tuple[float, tuple[int, int] | None]:
    violations, worst_row = rows.violations(), None
    figures = [violations.max(initial=0), *_cell_violations(program, table, checked)]
    if violations.size and not figures[0] < worst(figures):
        block, row = 0, int(violations.argmax())
        while row >= program.blocks[block].rows:
            block, row = block + 1, row - program.blocks[block].rows
        worst_row = block, row
    return worst(figures), worst_row


def _cell_violations(program: Program, table: Table, checked: _CellFigures | None) -> Iterator[float]:
    prior, layout = program.prior, program.layout
    if checked is not None:
        yield checked.violation
    elif table.factors is not None and table.prior.shares_cells_with(prior):
        yield float(not all(factor.min(initial=0) >= 0 for factor in table.factors.values()))
    else:
        yield from prior.map(layout, _impossible, table.cells)
    for block in program.cell_blocks:
        if block.positions is not None:
            yield _outside(layout, prior, table.at(block.positions), block.low, block.high)
        elif isinstance(table, ProductTable) and not (block.low.ndim or block.high.ndim):
            extremes = [math.prod(pick(vector) for vector in table.vectors) for pick in (np.min, np.max)]
            yield _outside(layout, prior, np.array(extremes), block.low, block.high)
        else:
            yield from prior.map(layout, _outside, table.cells, block.low, block.high)
    if program.symmetric:
        if isinstance(table, ProductTable):
            one, other = (vector / max(vector.sum(), TINY) for vector in table.vectors[:2])
        else:
            one, other = table.cells, layout.mirrored(table.cells, 0)
        yield _outside(layout, prior, one, other, other)


def _impossible(layout: Layout, prior: Prior, cells: Floats) -> float:
    """1 if a cell is negative, or is not 0 where the prior is; otherwise 0."""
    return float(not cells.min(initial=0) >= 0 or ((cells != 0) > prior.possible(layout.size)).any())


def _outside(layout: Layout, prior: Prior, values: Floats, low: Floats, high: Floats) -> float:
    wrong = np.flatnonzero((values < low) | (values > high))
    low, high = (side[wrong] if side.ndim else side for side in (low, high))
    return float(_violations(values[wrong], low, high, np.abs(values[wrong])).max(initial=0))
