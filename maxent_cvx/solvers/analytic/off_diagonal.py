"""The table with a zero diagonal and sums u and v, as xᵢⱼ = aᵢ bⱼ. Each row of u and v is a slice.

Give the diagonal the cells yᵢ = aᵢ bᵢ that it lacks, and the table is the plain product (u + y)(v + y)ᵀ / T.
So yᵢ is a root of y² − (T − uᵢ − vᵢ) y + uᵢ vᵢ, and T = Σ (u + y). Every node takes the smaller root, except
perhaps the leader, which has the largest √u + √v. The unknown here is the leader's other root R, the part of
T outside its row and column: T = u + v + R + u v / R is smooth where the leader changes roots.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.core.tolerances import AGREEING, ROUNDING
from maxent_cvx.solvers.analytic.facts import over

ROOT_STEPS = 100


def off_diagonal(u: Floats, v: Floats) -> tuple[Floats, Floats, Bools, Bools]:
    """a, b, each slice's leader, and the slices where it leaves the others less than nothing, or nothing
    though two of them could have traded.
    """
    leader = np.arange(u.shape[1]) == (np.sqrt(u) + np.sqrt(v)).argmax(axis=1)[:, None]
    sent, received = u[leader], v[leader]
    # What the others send each other. Of its two forms, the one with the smaller terms has more digits.
    theirs = np.where(received <= sent, (u * ~leader).sum(axis=1), (v * ~leader).sum(axis=1))
    among_others = theirs - np.minimum(sent, received)
    rows = np.where(leader, np.sqrt(u), over(u, np.sqrt(received)[:, None]))
    columns = np.where(leader, np.sqrt(v), over(v, np.sqrt(sent)[:, None]))
    rest = among_others > ROUNDING * theirs
    if rest.any():
        unit = u[rest].sum(axis=1, keepdims=True)
        found = _factors(u[rest] / unit, v[rest] / unit, leader[rest], among_others[rest] / unit[:, 0])
        rows[rest], columns[rest] = (factor * np.sqrt(unit) for factor in found)
    senders, receivers = (u > 0) & ~leader, (v > 0) & ~leader
    pairs = senders.sum(axis=1) * receivers.sum(axis=1) - (senders & receivers).sum(axis=1)
    starved = ~rest & ((pairs > 0) | (among_others < -AGREEING * np.maximum(sent, received)))
    return rows, columns, leader, starved


def _factors(u: Floats, v: Floats, leader: Bools, among_others: Floats) -> tuple[Floats, Floats]:
    means = np.sqrt(u) * np.sqrt(v)
    own_mean, others = means[leader], means * ~leader
    # The leader's (√u + √v)² less each node's.
    lead = np.maximum(_ahead(u, v, leader) + _ahead(v, u, leader) + 2 * (own_mean[:, None] - means), 0)

    def missing_cells(outside: Floats) -> Floats:
        above = lead + ((outside - own_mean) ** 2 / outside)[:, None]  # T − (√u + √v)²
        bottom = above + 2 * others + np.sqrt(above) * np.sqrt(above + 4 * others)
        return np.asarray(others * over(2 * others, bottom))

    def excess(log_ratio: Floats) -> Floats:
        """ln of what lies outside the leader's row and column, over R. R is `among_others` × the ratio."""
        found = missing_cells(among_others * np.exp(log_ratio)).sum(axis=1)
        return np.asarray(np.log1p(found / among_others) - log_ratio)

    outside = among_others * np.exp(_falling_root(excess, np.log1p(others.sum(axis=1) / among_others)))
    missing = missing_cells(outside)
    missing[leader] = own_mean**2 / outside
    root_total = np.sqrt((u + missing).sum(axis=1, keepdims=True))
    return (u + missing) / root_total, (v + missing) / root_total


def _ahead(u: Floats, v: Floats, leader: Bools) -> Floats:
    """The leader's u less each v. Where both are most of the total, what they leave of it has more digits."""
    own, rest = u[leader][:, None], (u * ~leader).sum(axis=1, keepdims=True)
    largest = np.arange(v.shape[1]) == v.argmax(axis=1)[:, None]
    left = (v * ~largest).sum(axis=1, keepdims=True) + (v[largest][:, None] - v)  # Σ v less each v
    return np.asarray(np.where(own + v > 1, left - rest, own - v))


def _falling_root(function: Callable[[Floats], Floats], right: Floats) -> Floats:
    """Where a function that is ≥ 0 at 0 and ≤ 0 at `right` is 0, by false position with the Illinois rule.

    SciPy's `find_root` takes as long as all the rest of a small solve, and its `brentq` does one slice at a time.
    """
    old, new = np.zeros(len(right)), right
    old_value, new_value = function(old), function(new)
    for _ in range(ROOT_STEPS):
        open_ = (old_value * new_value < 0) & (np.abs(new_value) > ROUNDING / 16 * (1 + new))
        if not open_.any():
            break
        point = new - (new - old) * over(new_value * open_, new_value - old_value)
        value = function(point)
        crossed = value * new_value < 0
        old_value = np.where(crossed, new_value, np.where(open_, old_value / 2, old_value))
        old, new, new_value = np.where(crossed, new, old), point, value
    return np.where(np.abs(old_value) < np.abs(new_value), old, new)
