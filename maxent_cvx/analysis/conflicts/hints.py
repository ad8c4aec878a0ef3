"""Exact rays from approximate ones, for programs too large for a linear program on all their rows."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from maxent_cvx.analysis.conflicts.evidence import Lead
from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.operators import Groups, Margin, Matrix
from maxent_cvx.core.program import EMPTYING, Multipliers, Program, join
from maxent_cvx.core.proof import CANCELLED, pressed_bounds

WEIGHTED_ROWS = 4  # the most weighted sums whose ranges are tried without a hint


def usable(program: Program, hint: Multipliers) -> Multipliers:
    """The hint with a largest weight of about 1, and none on a bound that is not there."""
    weights = np.nan_to_num(join(hint))
    emptying = np.abs(weights) > math.sqrt(EMPTYING)
    weights[~emptying] /= np.abs(weights[~emptying]).max(initial=0) or 1
    weights[emptying] = np.sign(weights[emptying]) * 1e3
    low, high = join([b.low for b in program.blocks]), join([b.high for b in program.blocks])
    return program.split(np.where(np.isfinite(np.where(weights > 0, high, low)), weights, 0.0))


def weighted_sums(program: Program) -> Iterator[Multipliers]:
    """A ray on each bound of each weighted sum. Once completed, it gives the sum's range under one margin."""
    for k, block in enumerate(program.blocks):
        dense = any(isinstance(t.source, Matrix) and t.source.is_dense for t in block.operator.terms)
        for row in range(block.rows if dense and block.rows <= WEIGHTED_ROWS else 0):
            for sign, bound in ((1, block.high), (-1, block.low)):
                if np.isfinite(bound[row]):
                    ray = tuple(np.zeros(each.rows) for each in program.blocks)
                    ray[k][row] = sign
                    yield ray


def completed(program: Program, ray: Multipliers, most_blocks: int) -> Iterator[Lead]:
    """The ray with each sum of a margin weighted just enough that c ≥ 0 in all its cells that have no cap."""
    possible, (lower, upper) = program.effective_prior.possible(program.layout.size), program.box
    uncapped = possible if upper is None else possible & np.isinf(upper)
    if not uncapped.any():
        yield Lead(ray)
        return
    weights, coefficients = list(ray), program.adjoint(ray)
    coefficients[~uncapped] = np.inf
    for k, block in enumerate(program.blocks):
        source = block.operator.plain
        if most_blocks and isinstance(source, Margin | Groups) and np.isfinite(block.high).all():
            least = _least(source, coefficients)
            least = np.where(np.isfinite(least), least, 0.0)
            floor = np.where(np.isfinite(block.low), -np.inf, 0.0)
            shift = (
                np.maximum(weights[k] - (least if upper is None else np.minimum(least, 0)), floor)
                - weights[k]
            )
            weights[k], most_blocks = weights[k] + shift, most_blocks - 1
            most = pressed_bounds(program, tuple(weights))
            if lower is not None or most.sum() <= CANCELLED * np.abs(most).sum():
                yield Lead(tuple(weights))
            if most_blocks:
                coefficients += source.adjoint(shift)


def _least(source: Margin | Groups, cells: Floats) -> Floats:
    if isinstance(source, Margin) and isinstance(source.layout, FullLayout):
        others = tuple(axis for axis in source.layout.all_axes if axis not in source.axes)
        return np.asarray(source.layout.view(cells).min(axis=others)).ravel()
    least = np.full(source.count, np.inf)
    np.minimum.at(
        least, source.codes if isinstance(source, Groups) else source.layout.codes(source.axes), cells
    )
    return least


def suspects(program: Program, hint: Multipliers, most: int) -> Iterator[Bools]:
    """Ever larger sets of the rows that the hint moves most, each with the smallest block that fixes the total."""
    scores, totals = [], []
    for k, (block, weights) in enumerate(zip(program.blocks, hint, strict=True)):
        if block.operator.is_partition:  # its multipliers are known only up to a constant
            scores.append(np.abs(weights - np.median(weights)))
            totals += [(block.rows, k)] * block.is_exact
        else:
            scores.append(np.where(weights == 0, 0.0, np.inf) if block.rows == 1 else np.abs(weights))
    if totals and min(totals)[0] <= 100:
        scores[min(totals)[1]][:] = np.inf
    score = join(scores)
    order, count = np.argsort(-score, kind="stable"), 4
    while (size := np.isinf(score).sum() + count) < len(score) and count <= most:
        yield np.isin(np.arange(len(score)), order[:size])
        count *= 4
