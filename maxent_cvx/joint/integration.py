"""The mean of a user's function, which may have jumps and kinks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.joint.quadrature import Quadrature, margin_of, open_grid, refine_worst
from maxent_cvx.joint.variables import Variable

MOST_INTEGRATED = 4  # continuous variables; the mean over more is sampled
_MOST_CELLS = 3_000_000
_MOST_NODES = 1200
_PROBES = 96


def plain_axis(variable: Variable, among: int) -> Quadrature:
    """An axis for a variable that no factor involves, in an integral over `among` variables."""
    if variable.discrete and variable.span[1] ** among <= _MOST_CELLS:
        return Quadrature.of_values(variable)
    return (
        Quadrature.even(variable, range(-6, 7, 2), 12) if among < 3 else Quadrature.even(variable, [-2, 2], 8)
    )


def adaptive_mean(
    axes: Sequence[Quadrature],
    function: Callable[..., Floats],
    table: Callable[[Sequence[Quadrature]], Floats],
) -> float:
    """`table` gives the probabilities at the nodes of any axes. The panels that matter are refined."""
    axes = cut_at_jumps([_for_functions(axis, len(axes)) for axis in axes], function)

    def terms(some: Sequence[Quadrature]) -> Floats:
        return table(some) * function(*open_grid([axis.variable.value(axis.nodes) for axis in some]))

    while True:
        coarse = terms(axes)
        if coarse.size > _MOST_CELLS / 2:
            return float(coarse.sum())
        changes = []
        for k, axis in enumerate(axes):
            fine = coarse if axis.exact else terms([*axes[:k], axis.finer, *axes[k + 1 :]])
            changes.append(axis.panel_change(margin_of(coarse, k), margin_of(fine, k)))
        mean = float(coarse.sum() + sum(change.sum() for change in changes))
        errors = [np.abs(change) for change in changes]
        finer = refine_worst(axes, errors, 1e-10 * np.abs(coarse).sum(), _MOST_CELLS, _MOST_NODES)
        if finer is None:
            return mean
        axes = finer


def cut_at_jumps(axes: Sequence[Quadrature], function: Callable[..., Floats]) -> list[Quadrature]:
    """The axes, with an edge wherever the function of their values jumps at one value of a variable."""
    variables = [axis.variable for axis in axes]
    return [axis if axis.exact else axis.cut(jumps_of(variables, k, function)) for k, axis in enumerate(axes)]


def _for_functions(axis: Quadrature, among: int) -> Quadrature:
    """The axis on a coordinate in which values are smooth. Discrete values are listed if they fit."""
    variable = axis.variable.for_functions()
    if variable.discrete and variable.span[1] ** among <= 1.5 * _MOST_CELLS:
        return Quadrature.of_values(variable)
    return axis if variable is axis.variable else replace(axis, variable=variable)


def jumps_of(variables: Sequence[Variable], place: int, function: Callable[..., Floats]) -> Floats:
    """Look along lines through random values of the other variables, then bisect where several jump."""
    levels = np.random.default_rng(0).uniform(-4, 4, (len(variables), _PROBES))

    def along(z: Floats) -> Floats:
        points = [z[:, None] if k == place else levels[k] for k in range(len(variables))]
        values = (v.quantile(p) for v, p in zip(variables, points, strict=True))
        return function(*values) + np.zeros(_PROBES)

    z = np.linspace(-6.01, 6, 601)
    steps = np.abs(np.diff(along(z), axis=0))
    beside = np.pad(steps, ((1, 1), (0, 0)), mode="edge")
    sudden = steps > 3 * np.maximum(beside[:-2], beside[2:]) + 1e-9 * steps.max(axis=0)
    found = np.flatnonzero(sudden.sum(axis=1) >= 3)
    if not found.size:
        return np.zeros(0)
    low, high = z[found], z[found + 1]
    for _ in range(42):
        middle = (low + high) / 2
        jumped = sudden[found] & (np.abs(along(middle) - along(low)) > steps[found] / 2)
        earlier = 2 * jumped.sum(axis=1) > sudden[found].sum(axis=1)
        low, high = np.where(earlier, low, middle), np.where(earlier, middle, high)
    real = (sudden[found] & (np.abs(along(high) - along(low)) > steps[found] / 2)).sum(axis=1) >= 3
    return variables[place].position_at(high[real])
