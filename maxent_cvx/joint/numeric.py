"""The numeric route: solve on a grid, check between its nodes, and refine where the check fails."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from maxent_cvx.errors import ConvergenceError, InfeasibleError
from maxent_cvx.joint.attainable import require_attainable
from maxent_cvx.joint.checking import Errors, measure
from maxent_cvx.joint.fits import Fit, Solved, solve_on
from maxent_cvx.joint.grids import MAX_CELLS, MAX_NODES, Effort, effort, first_axes
from maxent_cvx.joint.quadrature import Axis, refine_worst
from maxent_cvx.joint.structure import Group

AIM = 1e-6
PAIR_TOL = 1e-5  # for two variables tied by a correlation alone
GROUP_TOL = 1e-3
MOMENT_TOL = 1e-2  # a function with a slanting jump is integrated only to first order
_MOST_ROUNDS = 25
_THINNED_FROM = 30_000  # cells


def fit_numerically(group: Group, tol: float | None) -> Fit:
    solved, error = refine(group, tol)
    return solved.fit(error)


def tolerance(group: Group, tol: float | None) -> float:
    return tol or (MOMENT_TOL if group.moments else PAIR_TOL if len(group.members) == 2 else GROUP_TOL)


def refine(group: Group, tol: float | None) -> tuple[Solved, float]:
    aim, tol, plan = tol or AIM, tolerance(group, tol), effort(group)
    solved, errors = _refined(group, plan, aim, tol)
    if tol < errors.total < 4 * tol and errors.in_cells > tol / 2:  # twice the cells lose a quarter as much
        solved, errors = _refined(group, plan.for_heavy_tails(), aim, tol)
    require_accuracy(group, errors.total, tol)
    return solved, errors.total


def _refined(group: Group, plan: Effort, aim: float, tol: float) -> tuple[Solved, Errors]:
    """Refine towards the aim while tables are cheap, and towards the tolerance up to the limit."""
    try:
        planned = first_axes(group, plan, min(aim, AIM))
    except ConvergenceError:
        require_attainable(group)
        raise
    solved = _first_solution(group, planned)
    errors = measure(solved, plan.bulk)
    for _ in range(_MOST_ROUNDS):
        room = plan.cheap if errors.total <= tol else MAX_CELLS
        allowed = max(aim, errors.in_cells) / (4 * len(solved.axes))  # no panel can mend what the cells lose
        axes = refine_worst(solved.axes, errors.by_panel, allowed, room, MAX_NODES)
        if errors.total <= aim or axes is None:
            break
        solved = _solve(group, axes, solved)
        errors = measure(solved, plan.bulk)
    return solved, errors


def require_accuracy(group: Group, error: float, tol: float) -> None:
    if not error <= tol:
        raise ConvergenceError(
            f"The distribution of {group} was found only to an estimated error of {error:.1e}, and the "
            f"tolerance is {tol:.0e}. Pass a larger tol to accept that. Otherwise, weaker correlations, "
            "smoother moments, fewer known pairs or, for heavy tails, rank_correlation all make it easier."
        )


def _first_solution(group: Group, axes: Sequence[Axis]) -> Solved:
    """A large table starts from a thinner one, on which the many early steps are cheap.

    Near the edge of what is attainable, a grid may have no answer though a finer one has.
    """
    thin = [axis.thinned() for axis in axes]
    if len(axes) > 2 and _cells(axes) > max(_THINNED_FROM, 2 * _cells(thin)):
        try:
            rough = solve_on(group, thin)
        except (InfeasibleError, ConvergenceError):
            require_attainable(group)
        else:
            return _solve(group, axes, rough)
    while True:
        try:
            return solve_on(group, axes)
        except (InfeasibleError, ConvergenceError) as error:
            require_attainable(group)
            finer = [axis.refined(axis.orders > 1) for axis in axes]
            if not _cells(axes) < _cells(finer) <= effort(group).cheap:
                raise _too_near_the_edge(group) from error
            axes = finer


def _cells(axes: Sequence[Axis]) -> int:
    return prod(map(len, axes))


def _solve(group: Group, axes: Sequence[Axis], earlier: Solved) -> Solved:
    try:
        return solve_on(group, axes, earlier)
    except (InfeasibleError, ConvergenceError) as error:
        require_attainable(group)
        raise _too_near_the_edge(group) from error


def _too_near_the_edge(group: Group) -> ConvergenceError:
    return ConvergenceError(
        f"No distribution of {group} was found. What is known about them is at or near the edge of what "
        "their marginals allow, where there is no density. Move the correlations towards 0, or loosen the "
        "moments."
    )
