"""Rays from linear programs, for any constraints. HiGHS only proposes a ray; proof.py decides.

The rows are written out small: cells that they cannot tell apart share one column.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from maxent_cvx.analysis.conflicts.evidence import CandidateRay
from maxent_cvx.arrays import Bools, Floats, Sparse, sparse
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.operators import SparseMatrix, selection
from maxent_cvx.core.parallel import CHUNK
from maxent_cvx.core.priors import UniformPrior
from maxent_cvx.core.program import Block, CellBlock, Program
from maxent_cvx.core.proof import FarkasCheck, check_ray, row_bounds, widened
from maxent_cvx.core.standard_form import Polytope, StandardForm, power_of_two
from maxent_cvx.core.tolerances import LP_LOOSE, LP_NOISE, LP_TOLERANCE, ROUNDING
from maxent_cvx.solvers.control import Clock
from maxent_cvx.solvers.highs import LinearSolver

REFINEMENTS = 4  # each gains about ten digits on the solver's own tolerance
TOKEN = 1e-4  # the share of its natural size that a cell is rewarded for reaching


def merge(program: Program, most_entries: int, chosen: Bools | None = None) -> StandardForm | None:
    """The chosen rows that have a bound, or None if their matrix would have more entries than that.

    A column is the mean of its cells. Cells that are impossible, or that no such row reads, have none.
    """
    (low, high), size = row_bounds(program), program.layout.size
    bounded = (np.isfinite(low) | np.isfinite(high)) & (True if chosen is None else chosen)
    rows = np.flatnonzero(bounded)
    if len(rows) > most_entries // 4:
        return None
    operators = [
        block.operator if some.all() else block.operator.mixed(selection(np.flatnonzero(some), block.rows))
        for block, some in zip(program.blocks, program.split(bounded.astype(float)), strict=True)
        if some.any()
    ]
    most_columns = most_entries / max(sum(operator.entries for operator in operators) / max(size, 1), 1)
    marks = _marks(program, bounded)
    cells = np.flatnonzero((marks != 0) & program.effective_prior.possible(size))
    for sample in (cells[:: len(cells) // CHUNK + 1], cells):
        if len(distinct := np.unique(marks[sample])) > most_columns:
            return None
    column, example = np.full(size, -1), np.empty(len(distinct), np.intp)
    column[cells] = own = np.searchsorted(distinct, marks[cells])
    example[own], copies = cells, np.bincount(own, minlength=len(distinct))
    places = [example, program.layout.mirror_positions()[example]] if program.symmetric else [example]
    parts = (sum(map(operator.columns, places)) for operator in operators)
    matrix = sparse.vstack([sparse.csr_array((0, len(copies))), *parts], format="csr")
    matrix = sparse.csr_array(matrix @ sparse.diags_array(copies / len(places)))
    matrix.eliminate_zeros()
    lower, upper = (np.bincount(own, side[cells], len(copies)) / copies for side in program.cell_limits())
    ends = low[rows], high[rows], np.minimum(lower, upper), upper
    return StandardForm(matrix, *ends, program, rows, column, np.broadcast_to(0.0, size))


def check_merged(merged: Polytope, ray: Floats) -> FarkasCheck:
    """The check of a ray on the columns, which is far quicker than one on the cells."""
    blocks = (Block(SparseMatrix(merged.matrix), merged.low, merged.high),)
    bounds = (CellBlock(None, merged.lower, merged.upper),)
    return check_ray(Program(FullLayout((len(merged.lower),)), UniformPrior(), blocks, bounds), (ray,))


def _marks(program: Program, rows: Bools) -> Floats:
    """A random weighing of each column. Equal columns get equal marks, and others almost surely do not."""
    weights = program.split(np.random.default_rng(0).uniform(1, 2, len(rows)) * rows)
    for block, own in zip(program.blocks, weights, strict=True):
        if own.any() and not block.operator.is_partition:  # so that large weights do not drown the other rows
            sizes = block.operator.magnitude(np.ones(program.layout.size))
            own /= np.where(sizes > 0, sizes, 1)
    return program.adjoint(weights)


def linear_rays(merged: StandardForm, tol: float, work: int, clock: Clock) -> Iterator[CandidateRay]:
    if merged.rows.size and (ray := ElasticProgram(merged, tol, work, clock).conflict(merged)) is not None:
        yield CandidateRay(merged.multipliers(ray))
    if merged.rows.size and (ray := _exposing_ray(merged, work, clock)) is not None:
        yield CandidateRay(merged.multipliers(ray), only_forces=True)


def iterations(polytope: Polytope, work: int) -> int:
    """How many iterations that work pays for. Each costs about as much as 5,000 more entries would."""
    return int(work // (polytope.matrix.nnz + 5_000))


class ElasticProgram:
    """Minimises the rows' total violation. Its dual is a ray, under these bounds or any looser ones."""

    def __init__(self, own: Polytope, tol: float, work: int, clock: Clock) -> None:
        self._tol, self._clock, self._iterations = tol, clock, iterations(own, work)
        self.undecided = False  # whether any call found neither a proof nor a point
        self._load(own)

    def _load(self, own: Polytope) -> None:
        (self._rows, self._columns), scaled = own.scales, own.scaled()
        stretch = sparse.eye_array(len(own.low))
        self._solver = _with_columns(scaled, sparse.hstack([stretch, -stretch]), np.inf, self._clock)
        self._matrix = scaled.matrix
        self._cost = np.append(np.zeros(len(own.lower)), np.ones(2 * len(own.low)))

    def conflict(self, own: Polytope) -> Floats | None:
        """A ray that is proved to show a conflict beyond the tolerance, if one is found."""
        # Such a ray exists exactly if the bounds conflict after each is widened by the tolerance.
        low, high = widened(own.low / self._rows, own.high / self._rows, self._tol)
        lower, upper = widened(own.lower / self._columns, own.upper / self._columns, self._tol)
        point = np.zeros(len(lower))
        value = np.zeros(len(low))
        zoom = 1.0
        solver = self._solver
        for _ in range(REFINEMENTS):
            solver.rebound(*(zoom * end for end in (low - value, high - value, lower - point, upper - point)))
            optimum = solver.minimise(self._cost, self._iterations - solver.iterations)
            if optimum.status != "optimal":
                break
            point = np.clip(point + optimum.point[: len(lower)] / zoom, lower, upper)
            value, size = self._matrix @ point, abs(self._matrix) @ point
            for ray in _candidates(own, optimum.duals, self._rows) if optimum.value > 0 else ():
                check = check_merged(own, ray)
                rounding = ROUNDING * np.abs(ray * self._rows) @ size
                if check.proves_conflict(self._tol) and check.shortfall > rounding:
                    return ray
            missed = np.abs(value - np.clip(value, low, high))
            missed = missed[missed > max(ROUNDING, self._tol / 100) * size]
            if not missed.size:
                return None
            zoom = float(power_of_two(1 / max(missed.max(), 1e-80)))
        if optimum.value > LP_LOOSE and (own.scales[1] != self._columns).any():
            # A bound that is gone may have made its columns' units too small for them to reach a point.
            self._iterations -= solver.iterations
            self._load(own)
            return self.conflict(own)
        self.undecided |= not optimum.value <= LP_LOOSE
        return None


def _exposing_ray(own: Polytope, work: int, clock: Clock) -> Floats | None:
    """A candidate for one ray that holds at zero every column that no feasible point fills.

    The first small part of each column earns a reward, until it has been seen to be positive. When no more can be
    earned, the dual shows why for all the columns that are left.
    """
    scaled, width = own.scaled(), len(own.lower)
    doubted = np.flatnonzero((scaled.lower == 0) & (scaled.upper > 0))
    token = np.minimum(TOKEN, scaled.upper[doubted])
    scaled.upper[doubted] -= token
    solver = _with_columns(scaled, scaled.matrix[:, doubted], token, clock)
    unseen = np.ones(len(doubted), bool)
    while unseen.any():
        cost = np.append(np.zeros(width), -1.0 * unseen)
        optimum = solver.minimise(cost, iterations(own, work) - solver.iterations)
        seen = unseen & (optimum.point[width:] + optimum.point[doubted] > LP_TOLERANCE)
        if not seen.any():
            return ray if (ray := _ray(own, optimum.duals, own.scales[0])).any() else None
        unseen &= ~seen
    return None


def _with_columns(own: Polytope, columns: Sparse, upper: Floats | float, clock: Clock) -> LinearSolver:
    matrix = sparse.hstack([own.matrix, columns], format="csr")
    zeros = np.zeros(columns.shape[1])
    ends = np.append(own.lower, zeros), np.append(own.upper, zeros + upper)
    return LinearSolver(Polytope(matrix, own.low, own.high, *ends), clock, rescale=False)


def _candidates(own: Polytope, duals: Floats, sizes: Floats) -> Iterator[Floats]:
    """Rays from a solver's duals. A weight that the proof needs may be as small as the noise, or be lost in it."""
    for noise in (LP_NOISE, 0.0):
        yield (ray := _ray(own, duals, sizes, noise))
        # A column with no cap needs c ≥ 0. The row that holds it lowest can see to that at the least cost.
        lacking = np.where(np.isinf(own.upper), -check_merged(own, ray).coefficients, 0.0)
        holds = np.isfinite(own.high) & ((own.matrix < 0).sum(axis=1) == 0)
        entries, extra = own.matrix.tocoo(), np.zeros(len(ray))
        useful = holds[entries.row] & (lacking[entries.col] > 0)
        row, column, weight = entries.row[useful], entries.col[useful], entries.data[useful]
        order = np.argsort(own.high[row] / weight, kind="stable")
        best = order[np.unique(column[order], return_index=True)[1]]
        np.maximum.at(extra, row[best], lacking[column[best]] / weight[best])
        if extra.any():
            yield ray + extra


def _ray(own: Polytope, duals: Floats, sizes: Floats, noise: float = LP_NOISE) -> Floats:
    """The solver's duals in the user's units, without those below this share of the largest."""
    duals = np.where(np.isfinite(np.where(duals > 0, own.high, own.low)), duals, 0.0)
    ray = np.where(np.abs(duals) > noise * np.abs(duals).max(initial=0), duals, 0.0) / sizes
    return np.asarray(ray / (np.abs(ray).max(initial=0) or 1))
