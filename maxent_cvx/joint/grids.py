"""The first grid for a group, planned from the ridge along which a strongly dependent density lies.

With weight exp(c·s·t), the ridge follows the monotone coupling, and holds about ∫ √(c ds dt) widths.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, log, prod

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ConvergenceError, ModelError
from maxent_cvx.joint.completion import starting_inverse
from maxent_cvx.joint.groups import Group
from maxent_cvx.joint.integration import cut_at_jumps
from maxent_cvx.joint.quadrature import Panel, Quadrature
from maxent_cvx.joint.variables import Variable, normal_mass
from maxent_cvx.limits import MAX_STORED_CELLS, require_storable
from maxent_cvx.options import setting

MAX_CELLS = 8_000_000
MAX_NODES = 1600
LEAST_NODES = 16  # what a variable that needs quadrature counts for, against the limit
_STEP = 1 / 8
_LEVELS = np.arange(-14, 14 + _STEP / 2, _STEP)
_MASSES = normal_mass(_LEVELS[:-1], _LEVELS[1:])


@dataclass(frozen=True)
class Resolution:
    """How finely to cut each variable, which must fall as they grow in number."""

    reach: float  # the normal score beyond which a tail is cut into cells
    tail_cells: int  # in one tail
    per_width: float  # nodes for each width of the ridge
    per_log: float  # nodes for each factor of e in the coordinate
    per_panel: int
    cheap: int  # cells in a table that is refined even when it is good enough
    bulk: float  # marginals are held to relative accuracy out to this tail probability
    # Standard deviations at which the last cell starts. Beyond, products lose their digits.
    farthest: float = 1e6


_RESOLUTIONS = (
    Resolution(6.25, 150, 1.6, 3.5, 5, 400_000, 1e-5),
    Resolution(5.5, 14, 1.6, 2.0, 4, 1_500_000, 1e-3),
    Resolution(4.75, 10, 1.3, 1.2, 3, 1_500_000, 1e-2),
)


def resolution(group: Group) -> Resolution:
    listed = _listed(group)
    values = prod(v.span[1] for v, own in zip(group.variables, listed, strict=True) if own)
    return _RESOLUTIONS[int(np.clip(listed.count(False) + np.log(values) // np.log(24) - 2, 0, 2))]


def least_cells(group: Group) -> int:
    """The size of the smallest table that could serve."""
    sizes = zip(group.variables, _listed(group), strict=True)
    return prod(max(int(v.span[1]), 2) if listed else LEAST_NODES for v, listed in sizes)


def require_within_limits(group: Group) -> None:
    if least_cells(group) > MAX_CELLS:
        most = int(np.log(MAX_CELLS) / log(least_cells(group)) * len(group.members))
        raise ModelError(
            f"What is known ties {len(group.members):,} variables together ({group}). Their table would pass "
            f"the limit of {MAX_CELLS:,} cells, which allows {most} such variables. Leave {setting('method')} and "
            f"{setting('match')} out, so that the answer is sampled, or leave some pairs unknown (NaN)."
        )
    count = least_cells(group) * (len(group.pairs) + len(group.moments))
    require_storable(count, "The table of what is known", "Leave some pairs unknown (NaN).")


def most_cells(group: Group) -> int:
    """The limit on a table, which is stored once for each statement."""
    statements = np.count_nonzero(~np.isnan(group.correlation)) // 2 + len(group.moments)
    return min(MAX_CELLS, MAX_STORED_CELLS // int(statements))


def fits_on_grid(group: Group) -> bool:
    return least_cells(group) <= most_cells(group)


def guess_multipliers(group: Group) -> Floats:
    """The λ of normal marginals whose correlations take the same shares of their attainable ranges."""
    ends = np.abs(group.ends)
    return np.asarray(np.nan_to_num(starting_inverse(group.correlation / ends, group.correlation) / ends))


def first_axes(group: Group, plan: Resolution, aim: float) -> list[Quadrature]:
    """Where the table would be too large, cells take over more of the tails."""
    strengths, listed = np.abs(guess_multipliers(group)), _listed(group)
    steps = [np.abs(np.diff(v.score(v.at_level(_LEVELS)))) for v in group.variables]
    pulls = [np.zeros(len(_MASSES)) for _ in steps]  # Σⱼ cᵢⱼ dtⱼ along the ridge
    slopes = [np.zeros(len(_MASSES)) for _ in steps]
    for i, j in [*group.pairs, *(pair[::-1] for pair in group.pairs)]:
        partner = steps[j][:: -1 if group.correlation[i, j] < 0 else 1]
        pulls[i] += strengths[i, j] * partner
        slopes[i] = np.maximum(slopes[i], partner * (1 + 2 * strengths[i, j]))
    for k in (k for moment in group.moments for k in group.places(moment.scope)):
        pulls[k] += _STEP / 2
        slopes[k] = np.maximum(slopes[k], _STEP)
    for reach in np.arange(plan.reach + bool(group.moments), 2.4, -0.25):
        axes = [
            Quadrature.of_values(v) if listed[k] else _axis(v, pulls[k], slopes[k], plan, reach, aim)
            for k, v in enumerate(group.variables)
        ]
        sizes = [len(axis) for axis in axes if not axis.exact]
        cells = prod(map(len, axes))
        fits = max(sizes, default=0) <= MAX_NODES and cells <= most_cells(group)
        if fits and (cells <= 1.5 * plan.cheap or not sizes or reach <= plan.reach - 1.5):
            return cut_for_moments(group, axes)
    raise ConvergenceError(
        f"The density of {group} lies along too narrow a ridge for a table of {most_cells(group):,} cells. Move the "
        "correlations further inside their attainable ranges, or leave some unknown (NaN)."
    )


def even_axis(variable: Variable, count: int) -> Quadrature:
    """`count` panels of two nodes, each with about the same variance within it."""
    demand = np.cbrt(_MASSES * np.diff(variable.at_level(_LEVELS)) ** 2)
    return Quadrature.even(variable, _divide(demand, slice(0, None), count)[1:-1], 2)


def _listed(group: Group) -> list[bool]:
    """Whether each variable gets a node for each of its values."""
    most = {2: 2000 if group.moments else 300, 3: 64}.get(len(group.members), 24)
    locked = {k for pair in group.locked for k in pair}
    return [v.discrete and (v.span[1] <= most or k in locked) for k, v in enumerate(group.variables)]


def _axis(
    variable: Variable, pull: Floats, slope: Floats, plan: Resolution, reach: float, aim: float
) -> Quadrature:
    t = variable.at_level(_LEVELS)
    step = np.abs(np.diff(variable.score(t)))
    demand = plan.per_width * np.sqrt(pull * step) + plan.per_log * np.diff(np.arcsinh(t))
    # A cell loses its own variance from the covariance. That loss is least with cells at this density.
    loss = np.cbrt(_MASSES * step * slope) * (np.maximum(-t[:-1], t[1:]) < plan.farthest)
    first, last = np.searchsorted(_LEVELS, [-reach, reach])
    tails = []
    for side, end in ((slice(0, first), _LEVELS[0]), (slice(last, None), _LEVELS[-1])):
        count = np.clip(ceil(np.sqrt(loss[side].sum() ** 3 / aim)), 1, plan.tail_cells)
        bounded = demand[side].sum() < 0.3 and np.ptp(t[:-1][side]) < 0.05
        tails.append([] if bounded else [*_divide(loss, side, count)[1:-1], np.copysign(reach, end)])
    middle = slice(first, last)
    count = ceil(demand[middle].sum() / 16 + 1e-9)
    order = ceil(demand[middle].sum() / count) + plan.per_panel
    cuts = [-np.inf, *sorted([*tails[0], *_divide(demand, middle, count)[1:-1], *tails[1]]), np.inf]
    edges = variable.position_at(np.array(cuts))
    edges[[0, -1]] = variable.span
    panels: list[Panel] = [
        (low, high, order if a < reach and b > -reach else 1)
        for (a, b), (low, high) in zip(pairwise(cuts), pairwise(edges), strict=True)
    ]
    return Quadrature.of(variable, panels)


def _divide(demand: Floats, part: slice, count: int) -> Floats:
    """Levels that cut a part into pieces of equal demand."""
    running = np.append(0, demand[part].cumsum())
    levels = _LEVELS[part.start : part.start + len(running)]
    return np.asarray(np.interp(np.linspace(0, running[-1], count + 1), running, levels))


def cut_for_moments(group: Group, axes: Sequence[Quadrature]) -> list[Quadrature]:
    axes = list(axes)
    for moment in group.moments:
        places = group.places(moment.scope)
        for k, axis in zip(places, cut_at_jumps([axes[k] for k in places], moment), strict=True):
            axes[k] = axis
    return axes
