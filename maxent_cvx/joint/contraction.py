"""Integrals of a product of factors, one variable at a time, for a batch of points at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import TypeAlias

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.joint.factors import SLAB, GroupFactor
from maxent_cvx.limits import require_storable

Rule: TypeAlias = tuple[Floats, Floats]  # nodes and weights: a row for each point, or one row for all
_Part: TypeAlias = tuple[tuple[int, ...], Floats]  # variables, and an array with the batch before them


def fixed(t: Floats | float) -> Rule:
    """The rule that evaluates a variable instead of integrating over it."""
    return np.reshape(t, (-1, 1)), np.ones((1, 1))


def log_integral(factors: Sequence[GroupFactor], rules: Mapping[int, Rule]) -> Floats:
    batch = max((len(array) for rule in rules.values() for array in rule), default=1)
    cells = max((prod(rules[v][0].shape[1] for v in factor.scope) for factor in factors), default=1)
    step, logs = max(4 * SLAB // cells, 1), []
    for start in range(0, batch, step):
        rows = slice(start, start + step)
        some = {
            v: (t[rows] if len(t) > 1 else t, w[rows] if len(w) > 1 else w) for v, (t, w) in rules.items()
        }
        logs.append(contract(factors, some, ())[1])
    return np.concatenate(logs)


def contract(
    factors: Sequence[GroupFactor], rules: Mapping[int, Rule], kept: Sequence[int]
) -> tuple[Floats, Floats]:
    """The weighted table over the kept variables, as an array that peaks at 1 and the log of its scale."""
    sizes = {v: t.shape[1] for v, (t, _) in rules.items()}
    free = {v for v in sizes if sizes[v] > 1 or v in kept}
    parts: list[_Part] = []
    log_scale = np.zeros(1)
    for factor in factors:
        scope = tuple(v for v in factor.scope if v in free)
        require_storable(4 * prod(sizes[v] for v in scope), "This integral", "Ask about fewer variables.")
        logs = factor.log([_spread(rules[v][0], (v,) if v in free else (), scope) for v in factor.scope])
        peak = logs.max(axis=tuple(range(1, logs.ndim)), keepdims=True)
        log_scale = log_scale + peak.ravel()
        if scope:
            logs -= np.where(np.isfinite(peak), peak, 0)
            parts.append((scope, np.exp(logs, out=logs)))
    parts += [((v,), w) if v in free else ((), w[:, 0]) for v, (_, w) in rules.items()]
    hidden = free - set(kept)
    while hidden:
        chosen = min(hidden, key=lambda v: prod(sizes[u] for u in _neighbourhood(parts, v)))
        hidden.remove(chosen)
        left = tuple(sorted(_neighbourhood(parts, chosen) - {chosen}))
        table, log_peak = _scaled(_multiply([part for part in parts if chosen in part[0]], left))
        parts = [*(part for part in parts if chosen not in part[0]), (left, table)]
        log_scale = log_scale + log_peak
    table, log_peak = _scaled(_multiply(parts, tuple(kept)))
    return table, log_scale + log_peak


def _neighbourhood(parts: Sequence[_Part], variable: int) -> set[int]:
    return {v for scope, _ in parts if variable in scope for v in scope}


def _spread(array: Floats, scope: Sequence[int], wider: Sequence[int]) -> Floats:
    """The array with a dimension for each of more variables. Both scopes are in rising order."""
    sizes = dict(zip(scope, array.shape[1:], strict=False))
    return array.reshape(len(array), *(sizes.get(v, 1) for v in wider))


def _multiply(parts: Sequence[_Part], kept: tuple[int, ...]) -> Floats:
    """The product, summed over the variables that are not kept. The largest part goes in last, by BLAS."""
    *small, (last_scope, last) = sorted([((), np.ones(1)), *parts], key=lambda part: part[1].size)
    scope = sorted({v for own, _ in small for v in own})
    product = prod(_spread(array, own, scope) for own, array in small)
    labels = sorted({*scope, *last_scope})
    first, second, result = ([..., *map(labels.index, own)] for own in (scope, last_scope, kept))
    return np.asarray(np.einsum(product, first, last, second, result, optimize=True))  # type: ignore[arg-type]


def _scaled(table: Floats) -> tuple[Floats, Floats]:
    peak = table.max(axis=tuple(range(1, table.ndim)), keepdims=True)
    with np.errstate(divide="ignore"):
        return table / np.where(peak > 0, peak, 1), np.log(peak).ravel()
