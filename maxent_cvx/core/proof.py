"""Proofs from a weighted sum of constraints: that nothing satisfies them, or that some cells must be zero.

A ray y weighs each row. The rows' bounds say that yᵀA x is at most Σ y·(high if y > 0 else low), and the
cells' bounds say that it is at least Σ c·(lower if c > 0 else upper), where c = Aᵀy. If the least is above
the most, nothing is feasible. If they are equal, every cell with c ≠ 0 is at that bound.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.operators import Groups, Margin, Matrix
from maxent_cvx.core.parallel import in_slabs
from maxent_cvx.core.program import ROUNDING, Block, Multipliers, Program, join

# A coefficient or a shortfall below this share of the terms that cancel in it is taken as 0.
CANCELLED = 1e-12
CAUTION = 1e3  # how many times larger than its estimate a cell may be

# While a reduced program is in use, its ray gives that very program again. The certificate then knows the
# answer's prior for its own, and checks the factors in place of every cell.
_REDUCED: WeakKeyDictionary[Program, WeakValueDictionary[bytes, Program]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Weighing:
    coefficients: Floats  # c, over the stored cells
    shortfall: float  # least − most
    size: float  # of the terms in those two sums
    doubt: float = 0.0  # how much of the shortfall may be due to the coefficients that were taken as 0

    def proves_conflict(self, tol: float) -> bool:
        return self.shortfall > tol * self.size + self.doubt

    @property
    def is_tight(self) -> bool:
        return self.shortfall >= -CANCELLED * self.size and bool(np.isfinite(self.size))


def weigh(program: Program, ray: Multipliers) -> Weighing:
    most, ray = pressed_bounds(program, ray), tuple(map(_centred, program.blocks, ray))
    coefficients, (lower, upper), doubt = program.adjoint(ray), program.box, 0.0
    possible = program.effective_prior.possible(len(coefficients))
    if not _is_exact(program, ray):
        cancelling = program.magnitudes().adjoint([np.abs(rows) for rows in ray])
        cancelled = np.abs(coefficients) <= CANCELLED * cancelling
        if level := _unseen_level(program, ray):
            dropped = np.abs(coefficients) + np.finfo(float).eps * cancelling
            doubt = CAUTION * level * float(dropped.sum(where=cancelled & possible))
        coefficients[cancelled] = 0

    def at_bounds(slab: slice) -> tuple[float, float]:
        own = coefficients[slab]
        falling = (own < 0) & possible[slab]
        floors = 0.0 if lower is None else (np.maximum(own, 0) * (lower[slab] if lower.ndim else lower)).sum()
        if upper is None:
            return floors, -np.inf if falling.any() else 0.0
        return floors, (own[falling] * (upper[slab][falling] if upper.ndim else upper)).sum()

    least = np.array(in_slabs(at_bounds, coefficients.shape))
    size = float(np.abs(least).sum() + np.abs(most).sum())
    return Weighing(coefficients, float(least.sum() - most.sum()), size, doubt)


def weigh_margins(program: Program, ray: Multipliers) -> Weighing:
    """The same with no pass over the cells, for a ray on margins and groups that shows c ≥ 0 by itself.

    Each term of c is at least its own least value within each entry of the axes that all terms share.
    """
    shape = program.layout.shape
    terms = [(t, y) for b, y in zip(program.blocks, ray, strict=True) if y.any() for t in b.operator.terms]
    kept = [term.source.axes if isinstance(term.source, Margin) else () for term, _ in terms]
    least: Any = 0.0
    for (term, rows), axes in zip(terms, kept, strict=True):
        if isinstance(term.source, Matrix):
            return Weighing(np.zeros(0), -np.inf, np.inf)
        unshared = tuple(k for k, axis in enumerate(axes) if not all(axis in other for other in kept))
        weights = term.unmixed(rows)
        whole = len(unshared) == len(axes)
        least = least + (weights.min() if whole else weights.reshape([shape[a] for a in axes]).min(unshared))
    most = pressed_bounds(program, ray)
    return Weighing(np.zeros(0), -float(most.sum()) if np.min(least) >= 0 else -np.inf, np.abs(most).sum())


def crossed_cell(program: Program, tol: float) -> int | None:
    """The cell whose own lower bound is furthest above its upper one, which is a conflict that needs no ray."""
    lower, upper = program.cell_limits()
    upper = upper if program.box[1] is None else np.minimum(upper, program.box[1])  # it may be negative
    crossed = np.flatnonzero(lower > upper)
    excess = (lower[crossed] - upper[crossed]) / (lower[crossed] + np.abs(upper[crossed]))
    return int(crossed[excess.argmax()]) if excess.max(initial=0) > tol else None


def without_forced(program: Program, ray: Multipliers) -> Program | None:
    """The program with what a tight ray proves: its cells impossible and its rows exact. None if not tight."""
    known, key = _REDUCED.setdefault(program, WeakValueDictionary()), join(ray).tobytes()
    if (reduced := known.get(key)) is not None:
        return reduced
    weighing = weigh(program, ray)
    if not weighing.is_tight:
        return None
    lower = program.box[0]
    forced = (weighing.coefficients > 0) & (True if lower is None else lower == 0)
    blocks = tuple(
        replace(
            block, low=np.where(y > 0, block.high, block.low), high=np.where(y < 0, block.low, block.high)
        )
        for block, y in zip(program.blocks, ray, strict=True)
    )
    reduced = replace(program, prior=program.prior.without(forced, program.layout.size), blocks=blocks)
    known[key] = reduced
    return reduced


def widened(low: Floats, high: Floats, tol: float) -> tuple[Floats, Floats]:
    """Bounds moved apart by just over `tol` of their size. These conflict only if a ray proves it at `tol`."""
    share = 1.01 * tol
    return low * (1 - share * np.sign(low)), high * (1 + share * np.sign(high))


def pressed_bounds(program: Program, ray: Multipliers) -> Floats:
    """y × the bound that it presses on, for each row with y ≠ 0."""
    weights = join(ray)
    used = np.flatnonzero(weights)
    low, high = join([b.low for b in program.blocks]), join([b.high for b in program.blocks])
    return weights[used] * np.where(weights[used] > 0, high[used], low[used])


def _centred(block: Block, weights: Floats) -> Floats:
    """Weights that give the same c with less cancelling, if the rows add up to nothing, as those of shares do."""
    operator, ones = block.operator, np.ones(block.rows)
    if not weights.any() or operator.nonnegative_rows.all():
        return weights
    centred = weights - np.quantile(weights, 0.5, method="lower")
    centred[np.abs(centred) <= CANCELLED * np.abs(weights)] = 0
    if np.abs(centred).sum() >= np.abs(weights).sum():
        return weights
    is_null = (np.abs(operator.adjoint(ones)) <= ROUNDING * operator.absolute().adjoint(ones)).all()
    return centred if is_null else weights


def _unseen_level(program: Program, ray: Multipliers) -> float:
    """About the largest cell that the ray's rows ask for, if any row has both signs, and otherwise 0.

    The bounds of such a row do not show how large its cells are, so a tiny c there may matter.
    """
    used = [(block, y != 0) for block, y in zip(program.blocks, ray, strict=True) if y.any()]
    if all(block.operator.nonnegative_rows[rows].all() for block, rows in used):
        return 0.0
    level = 0.0 if program.box[0] is None else float(program.box[0].max(initial=0))
    for block, rows in used:
        reach = block.operator.absolute().apply(np.ones(program.layout.size))
        rows = rows & (reach > 0)
        level = float((np.maximum(block.low, -block.high)[rows] / reach[rows]).max(initial=level))
    return level


def _is_exact(program: Program, ray: Multipliers) -> bool:
    """Whether c is a sum of small whole numbers, which has no rounding."""
    return all(
        isinstance(block.operator.plain, Margin | Groups) and ((y == y.round()) & (np.abs(y) < 1e9)).all()
        for block, y in zip(program.blocks, ray, strict=True)
        if y.any()
    )
