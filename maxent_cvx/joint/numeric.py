"""The numeric route: solve on a grid, check between its nodes, and refine where the check fails."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from maxent_cvx.errors import ConvergenceError, InfeasibleError
from maxent_cvx.joint.attainable import require_attainable
from maxent_cvx.joint.checking import measure
from maxent_cvx.joint.fits import Fit, Solved, solve_on
from maxent_cvx.joint.grids import MAX_CELLS, MAX_NODES, effort, first_axes
from maxent_cvx.joint.quadrature import Axis, refine_worst
from maxent_cvx.joint.structure import Group

AIM = 1e-6
PAIR_TOL = 1e-5  # for two variables tied by a correlation alone
GROUP_TOL = 1e-3
_MOST_ROUNDS = 25


def fit_numerically(group: Group, tol: float | None) -> Fit:
    solved, error = refine(group, tol)
    return solved.fit(error)


def tolerance(group: Group, tol: float | None) -> float:
    return tol or (PAIR_TOL if len(group.members) == 2 and not group.moments else GROUP_TOL)


def refine(group: Group, tol: float | None) -> tuple[Solved, float]:
    """Refine towards the aim while tables are cheap, and towards the tolerance up to the limit."""
    aim, tol, plan = tol or AIM, tolerance(group, tol), effort(group)
    solved = _first_solution(group, first_axes(group, min(aim, AIM)))
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        errors = measure(solved, plan.bulk)
        if errors.total <= aim or not rounds_left:
            break
        room = plan.cheap if errors.total <= tol else MAX_CELLS
        # What is left once the panels hold little of the error lies in the cells, and no panel can mend it.
        allowed = max(aim, errors.total / 10) / (4 * len(solved.axes))
        axes = refine_worst(solved.axes, errors.by_panel, allowed, room, MAX_NODES)
        if axes is None:
            break
        solved = _solve(group, axes, solved)
    require_accuracy(group, errors.total, tol)
    return solved, errors.total


def require_accuracy(group: Group, error: float, tol: float) -> None:
    if not error <= tol:
        raise ConvergenceError(
            f"The distribution of {group} was found only to an estimated error of {error:.1e}, and the "
            f"tolerance is {tol:.0e}. Pass a larger tol to accept that. Otherwise, weaker correlations, "
            "smoother moments, fewer known pairs or, for heavy tails, rank_correlation all make it easier."
        )


def _first_solution(group: Group, axes: Sequence[Axis]) -> Solved:
    """Near the edge of what is attainable, a coarse grid may have no answer though the marginals do."""
    while True:
        try:
            return solve_on(group, axes)
        except (InfeasibleError, ConvergenceError) as error:
            require_attainable(group)
            finer = [axis.refined(axis.orders > 1) for axis in axes]
            if not prod(map(len, axes)) < prod(map(len, finer)) <= effort(group).cheap:
                raise _too_near_the_edge(group) from error
            axes = finer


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
