"""Proofs from a weighted sum of constraints: that nothing satisfies them, or that some cells must be zero.

A ray y weighs each row. The rows' bounds say that yᵀA x is at most Σ y·(high if y > 0 else low), and the
cells' bounds say that it is at least Σ c·(lower if c > 0 else upper), where c = Aᵀy. If the least is above
the most, nothing is feasible (Farkas's lemma). If they are equal, every cell with c ≠ 0 is at that bound, and
leaving those cells out is a step of facial reduction.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.parallel import in_slabs
from maxent_cvx.core.program import Block, CellBlock, Multipliers, Program, join
from maxent_cvx.core.tolerances import CANCELLED, DECISIVE, EPSILON, SHORT_SUM

CAUTION = 1e3  # how many times larger than its estimate a cell may be

# While a reduced program is in use, its ray gives that very program again. The certificate then knows the
# answer's prior for its own, and checks the factors in place of every cell.
_REDUCED: WeakKeyDictionary[Program, WeakValueDictionary[bytes, Program]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class FarkasCheck:
    coefficients: Floats  # c, over the stored cells
    shortfall: float  # least − most
    size: float  # of the terms in those two sums
    round_off: float = 0.0  # how much of the shortfall may be due to the coefficients that were taken as 0
    largest_terms: float = 0.0  # the largest |A|ᵀ|y| among those coefficients

    def proves_conflict(self, tol: float) -> bool:
        return self.shortfall > tol * self.size + self.round_off

    @property
    def is_tight(self) -> bool:
        return self.shortfall >= -CANCELLED * self.size and bool(np.isfinite(self.size))

    @property
    def pull(self) -> Floats:
        """The coefficients that are large enough to hold a cell at its bound. The rest are 0."""
        if not self.largest_terms:
            return self.coefficients
        return self.coefficients * (np.abs(self.coefficients) > DECISIVE * self.largest_terms)


def check_ray(program: Program, ray: Multipliers) -> FarkasCheck:
    most = active_bounds(program, ray)
    coefficients = program.adjoint(ray)
    lower, upper = program.box
    possible, round_off = program.effective_prior.possible(len(coefficients)), 0.0
    largest = 0.0
    if not _is_exact(program, ray):
        cancelling = program.magnitudes().adjoint([np.abs(rows) for rows in ray])
        cancelled = np.abs(coefficients) <= CANCELLED * cancelling
        if (levels := _unseen_levels(program, ray)) is not None:
            dropped = (np.abs(coefficients) + EPSILON * cancelling) * levels
            round_off = CAUTION * float(dropped.sum(where=cancelled & possible))
        coefficients[cancelled], largest = 0, float(cancelling.max(initial=0, where=cancelled & possible))

    def at_bounds(slab: slice) -> tuple[float, float]:
        own = coefficients[slab]
        falling = (own < 0) & possible[slab]
        floors = 0.0 if lower is None else (np.maximum(own, 0) * (lower[slab] if lower.ndim else lower)).sum()
        if upper is None:
            return floors, -np.inf if falling.any() else 0.0
        return floors, (own[falling] * (upper[slab][falling] if upper.ndim else upper)).sum()

    is_whole = not program.layout.in_memory
    least = np.array([at_bounds(slice(None))] if is_whole else in_slabs(at_bounds, coefficients.shape))
    size = float(np.abs(least).sum() + np.abs(most).sum())
    return FarkasCheck(coefficients, float(least.sum() - most.sum()), size, round_off, largest)


def reduced_to_face(program: Program, ray: Multipliers) -> Program | None:
    """The program with what a tight ray proves: its cells at their bounds and its rows exact. None if not tight."""
    known = _REDUCED.setdefault(program, WeakValueDictionary())
    key = join(ray).tobytes()
    if (reduced := known.get(key)) is not None:
        return reduced
    if not (check := check_ray(program, ray)).is_tight:
        return None
    pull, lower, cell_blocks = check.pull, program.box[0], program.cell_blocks
    forced = (pull > 0) & (True if lower is None else lower == 0)
    if cell_blocks:
        floors, caps = program.cell_limits()
        if (pinned := np.flatnonzero((pull != 0) & ~forced & (floors < caps))).size:
            values = np.where(pull[pinned] > 0, floors[pinned], caps[pinned])
            cell_blocks += (CellBlock(pinned, values, values),)
    blocks = tuple(_held(block, y, check) for block, y in zip(program.blocks, ray, strict=True))
    prior = program.prior.without(forced, program.layout.size)
    known[key] = reduced = replace(program, prior=prior, blocks=blocks, cell_blocks=cell_blocks)
    return reduced


def _held(block: Block, weights: Floats, check: FarkasCheck) -> Block:
    """The block with each row exact that the ray holds at a bound. As for cells, a weight must be decisive."""
    if block.is_exact or not weights.any():
        return block
    weights = weights * (np.abs(weights) * block.operator.largest() > DECISIVE * check.largest_terms)
    low, high = block.low, block.high
    return replace(block, low=np.where(weights > 0, high, low), high=np.where(weights < 0, low, high))


def widened(low: Floats, high: Floats, tol: float) -> tuple[Floats, Floats]:
    """Bounds moved apart by just over `tol` of their size. These conflict only if a ray proves it at `tol`."""
    share = 1.01 * tol
    return low * (1 - share * np.sign(low)), high * (1 + share * np.sign(high))


def row_bounds(program: Program) -> tuple[Floats, Floats]:
    return join([b.low for b in program.blocks]), join([b.high for b in program.blocks])


def active_bounds(program: Program, ray: Multipliers) -> Floats:
    """y × the bound that its sign picks, for each row with y ≠ 0."""
    weights, (low, high) = join(ray), row_bounds(program)
    used = np.flatnonzero(weights)
    return weights[used] * np.where(weights[used] > 0, high[used], low[used])


def zero_ray(program: Program) -> Multipliers:
    return tuple(np.zeros(block.rows) for block in program.blocks)


def _unseen_levels(program: Program, ray: Multipliers) -> Floats | None:
    """About how large each cell may be, if one of the ray's rows has both signs.

    The bounds of such a row do not show how large its cells are, so a tiny c there may matter.
    """
    used = [(block, y != 0) for block, y in zip(program.blocks, ray, strict=True) if y.any()]
    if all(block.operator.nonnegative_rows[rows].all() for block, rows in used):
        return None
    ones = np.ones(program.layout.size)
    asked, caps = program.cell_limits()
    for block, rows in used:  # each row's own solution of least norm
        need, squares = rows * np.maximum(block.low, -block.high).clip(0), block.operator.squares(ones)
        asked = np.maximum(
            asked, block.operator.absolute().adjoint(need / np.where(squares, squares, np.inf))
        )
    least = most = float(asked.max(initial=0))
    for block, rows in used:  # cells of the other sign must balance those, as a whole does a tiny share of it
        value, reach = block.operator.apply(asked), block.operator.magnitude(ones)
        miss = np.clip(value, block.low, block.high) - value
        balancing = (reach + np.sign(miss) * block.operator.apply(ones)) / 2
        rows = rows & (balancing > SHORT_SUM * reach)
        most = float((np.abs(miss[rows]) / balancing[rows]).max(initial=most))
    return _within_sums(program, caps).clip(least, most)


def _within_sums(program: Program, caps: Floats) -> Floats:
    """Each cell's cap, lowered to the upper bound of any plain sum that it is in."""
    for block in program.blocks:
        if (partition := block.operator.partition) is not None:
            caps = np.minimum(caps, np.append(block.high, np.inf)[partition.codes()])
    return caps


def _is_exact(program: Program, ray: Multipliers) -> bool:
    """Whether c is a sum of small whole numbers, which has no rounding."""
    return all(
        block.operator.partition is not None and ((y == y.round()) & (np.abs(y) < 1e9)).all()
        for block, y in zip(program.blocks, ray, strict=True)
        if y.any()
    )
