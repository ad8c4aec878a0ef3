"""Exact rays from approximate ones, for programs too large for a linear program on all their rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from maxent_cvx.analysis.conflicts.evidence import CandidateRay
from maxent_cvx.arrays import Bools
from maxent_cvx.core.operators import Margin, Partition
from maxent_cvx.core.program import Multipliers, Program, join
from maxent_cvx.core.proof import active_bounds, row_bounds
from maxent_cvx.core.tolerances import CANCELLED

COMPLETED_BLOCKS = 2


def usable(program: Program, hint: Multipliers) -> Multipliers:
    """The hint with a largest weight of about 1, and none on a bound that is not there."""
    weights, (low, high) = join(hint), row_bounds(program)
    weights /= np.abs(weights[np.isfinite(weights)]).max(initial=0) or 1
    weights = np.nan_to_num(weights, posinf=1e3, neginf=-1e3)
    return program.split(np.where(np.isfinite(np.where(weights > 0, high, low)), weights, 0.0))


def completed(program: Program, ray: Multipliers) -> Iterator[CandidateRay]:
    """The ray with each sum of a margin weighted just enough that c ≥ 0 in all its cells that have no cap."""
    possible = program.effective_prior.possible(program.layout.size)
    lower, upper = program.box
    uncapped = possible if upper is None else possible & np.isinf(upper)
    if not uncapped.any():
        yield CandidateRay(ray)
        return
    weights, coefficients = list(ray), program.adjoint(ray)
    coefficients[~uncapped] = np.inf
    capped = [k for k, b in enumerate(program.blocks) if b.operator.is_partition and b.high.max() < np.inf]
    for k in capped[:COMPLETED_BLOCKS]:
        block = program.blocks[k]
        least = np.full(block.rows, np.inf)
        np.minimum.at(least, Partition(block.operator).codes(), coefficients)
        least[np.isposinf(least)] = 0
        raised = weights[k] - (least if upper is None else np.minimum(least, 0))
        raised = np.where(np.isfinite(block.low), raised, np.maximum(raised, 0))
        coefficients += block.operator.adjoint(raised - weights[k])
        weights[k] = raised
        most = active_bounds(program, tuple(weights))
        if lower is not None or most.sum() <= CANCELLED * np.abs(most).sum():
            yield CandidateRay(tuple(weights))


def _own_zone(program: Program, hint: Multipliers, k: int) -> Bools:
    """The rows of the zone in which the hint moves block k most. One zone shows a fault that all share."""
    operator, sizes = program.blocks[k].operator, np.abs(hint[k])
    cells = operator.absolute().adjoint(1.0 * (np.arange(operator.rows) == sizes.argmax()))
    zones = Margin(program.layout, operator.terms[0].source.zone_axes or ())
    outside = zones.adjoint(1.0 * (zones.apply(cells) == 0))
    return np.asarray(join([block.operator.magnitude(outside) for block in program.blocks]) == 0)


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
    if zoned := [k for k, b in enumerate(program.blocks) if b.operator.terms[0].source.zone_axes]:
        yield _own_zone(program, hint, max(zoned, key=lambda k: np.abs(hint[k]).max()))
    while (size := np.isinf(score).sum() + count) < len(score) and count <= most:
        yield np.isin(np.arange(len(score)), order[:size])
        count *= 4
