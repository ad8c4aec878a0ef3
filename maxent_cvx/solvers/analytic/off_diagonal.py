"""The table with a zero diagonal and sums u and v, as xᵢⱼ = aᵢ bⱼ. Each row of u and v is a slice.

Give the diagonal the cells yᵢ = aᵢ bᵢ that it lacks, and the table is the plain product (u + y)(v + y)ᵀ / T.
So yᵢ is a root of y² − (T − uᵢ − vᵢ) y + uᵢ vᵢ, and T = Σ (u + y). Every node takes the smaller root, except
perhaps the leader, which has the largest √u + √v. The unknown here is the leader's other root R, the part of
T outside its row and column: T = u + v + R + u v / R is smooth where the leader changes roots.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.core.tolerances import AGREEING, EPSILON, ROUNDING


@dataclass(frozen=True, eq=False)
class OffDiagonal:
    rows: Floats
    columns: Floats
    leader: Bools  # one node in each slice
    starred: Bools  # the slices in which every cell outside the leader's row and column is 0


def off_diagonal(u: Floats, v: Floats) -> OffDiagonal | None:
    """None if the leader sends more than the others receive."""
    leader = np.arange(u.shape[1]) == (np.sqrt(u) + np.sqrt(v)).argmax(axis=1)[:, None]
    sent, received = u[leader], v[leader]
    # What the others send each other. Of its two forms, the one with the smaller terms has more digits.
    theirs = np.where(received <= sent, (u * ~leader).sum(axis=1), (v * ~leader).sum(axis=1))
    among_others = theirs - np.minimum(sent, received)
    if (among_others < -AGREEING * np.maximum(sent, received)).any():
        return None
    starred = among_others <= ROUNDING * theirs
    rows = np.where(leader, np.sqrt(u), _over(u, np.sqrt(received)[:, None]))
    columns = np.where(leader, np.sqrt(v), _over(v, np.sqrt(sent)[:, None]))
    rest = ~starred
    if rest.any():
        unit = u[rest].sum(axis=1, keepdims=True)
        found = _factors(u[rest] / unit, v[rest] / unit, leader[rest], among_others[rest] / unit[:, 0])
        rows[rest], columns[rest] = (factor * np.sqrt(unit) for factor in found)
    return OffDiagonal(rows, columns, leader, starred)


def _factors(u: Floats, v: Floats, leader: Bools, among_others: Floats) -> tuple[Floats, Floats]:
    from scipy.optimize.elementwise import find_root

    means = np.sqrt(u) * np.sqrt(v)
    own_mean, others = means[leader], means * ~leader
    # The leader's (√u + √v)² less each node's.
    lead = np.maximum(_ahead(u, v, leader) + _ahead(v, u, leader) + 2 * (own_mean[:, None] - means), 0)

    def missing_cells(outside: Floats, k: Ints) -> Floats:
        above = lead[k] + ((outside - own_mean[k]) ** 2 / outside)[:, None]  # T − (√u + √v)²
        bottom = above + 2 * others[k] + np.sqrt(above) * np.sqrt(above + 4 * others[k])
        return np.asarray(others[k] * _over(2 * others[k], bottom))

    def excess(log_ratio: Floats, k: Ints) -> Floats:
        """ln of what lies outside the leader's row and column, over R. R is `among_others` × the ratio."""
        found = missing_cells(among_others[k] * np.exp(log_ratio), k).sum(axis=1)
        return np.asarray(np.log1p(found / among_others[k]) - log_ratio)

    each, most = np.arange(len(u)), np.log1p(others.sum(axis=1) / among_others) + 1
    root = find_root(excess, (0, most), args=(each,), tolerances={"xatol": EPSILON}).x
    outside = among_others * np.exp(root)
    missing = missing_cells(outside, each)
    missing[leader] = own_mean**2 / outside
    root_total = np.sqrt((u + missing).sum(axis=1, keepdims=True))
    return (u + missing) / root_total, (v + missing) / root_total


def _ahead(u: Floats, v: Floats, leader: Bools) -> Floats:
    """The leader's u less each v. Where both are most of the total, what they leave of it has more digits."""
    own, rest = u[leader][:, None], (u * ~leader).sum(axis=1, keepdims=True)
    return np.asarray(np.where(own + v > 1, _sums_of_others(v) - rest, own - v))


def _sums_of_others(values: Floats) -> Floats:
    largest = np.arange(values.shape[1]) == values.argmax(axis=1)[:, None]
    rest = (values * ~largest).sum(axis=1, keepdims=True)
    return np.asarray(np.where(largest, rest, rest + (values[largest][:, None] - values)))


def _over(top: Floats, bottom: Floats) -> Floats:
    """The quotient, or 0 where the bottom is 0."""
    return np.asarray(top / np.where(bottom == 0, np.inf, bottom))
