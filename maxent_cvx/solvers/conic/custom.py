"""The user's own CVXPY constraints: built, checked, rescaled and measured."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats, Sparse
from maxent_cvx.core.layout import ListLayout
from maxent_cvx.core.operators import indicator
from maxent_cvx.core.program import Program
from maxent_cvx.core.tolerances import TINY
from maxent_cvx.errors import ModelError
from maxent_cvx.limits import require_storable

EXAMPLE = "as in custom(lambda X: [X[0, 0] <= 2 * X[0, 1]])"
# Atoms with f(k·x) = k·f(x) for k > 0, in all their arguments together.
HOMOGENEOUS = {
    *("AddExpression", "NegExpression", "Sum", "index", "special_index", "reshape", "transpose"),
    *("Promote", "broadcast_to", "Hstack", "Vstack", "abs", "max", "min", "maximum", "minimum"),
    *("Pnorm", "PnormApprox", "norm1", "norm_inf", "normNuc", "sigma_max", "lambda_max", "sum_largest"),
    *("geo_mean", "GeoMean", "GeoMeanApprox", "rel_entr", "kl_div"),
}


def build(program: Program, table: Any) -> list[Any]:
    """The custom constraints on a CVXPY expression of the table."""
    constraints = []
    for k, function in enumerate(program.custom):
        title = f"custom constraint {k + 1}" if len(program.custom) > 1 else "the custom constraint"
        try:
            built = list(_flattened(function(table)))
        except Exception as error:
            raise ModelError(
                f"The function of {title} raised {type(error).__name__}: {error}. It is given the table as a "
                f"CVXPY expression of shape {program.layout.shape}, {EXAMPLE}."
            ) from error
        for constraint in built:
            _require_convex(constraint, title)
        constraints += built
    return constraints


def rescaled(constraint: Any) -> Any:
    """The same constraint with sides near 1 at the variables' present values, and so its inner cones too."""
    import cvxpy as cp

    size, kinds = _size(constraint), cp.constraints
    if not (size and isinstance(constraint, kinds.Inequality | kinds.Equality | kinds.SOC | kinds.PSD)):
        return constraint
    sides = [_divided(side, size) for side in constraint.args]
    if isinstance(constraint, cp.SOC):
        return cp.SOC(*sides, axis=constraint.axis)
    return type(constraint)(*sides)


def violation(program: Program, cells: Floats) -> float:
    """The worst violation over its constraint's size. One with variables of its own cannot be measured."""
    import cvxpy as cp

    layout = program.layout
    values = cells if program.signs is None else cells * program.signs
    table = cp.Variable(layout.shape)
    values = placing(layout) @ values if isinstance(layout, ListLayout) else values
    table.value = values.reshape(layout.shape)
    measurable = [c for c in build(program, table) if all(v is table for v in c.variables())]
    with np.errstate(all="ignore"):
        excesses = np.array([np.max(constraint.violation()) for constraint in measurable], dtype=float)
        sizes = np.array([_size(constraint) for constraint in measurable])
        table.value = np.full(layout.shape, np.abs(cells).mean())  # terms that cancel still have a size
        sizes = np.maximum(sizes, [_size(constraint) for constraint in measurable])
        return float(np.nan_to_num(excesses / np.maximum(sizes, TINY), nan=np.inf).max(initial=0))


def largest_constant(program: Program) -> float:
    import cvxpy as cp

    built = build(program, cp.Variable(program.layout.shape)) if program.custom else []
    return max((_magnitude(leaf) for c in built for leaf in (*c.constants(), *c.parameters())), default=0)


def placing(layout: ListLayout) -> Sparse:
    """The matrix that puts the stored cells in their places in the full table."""
    size = math.prod(layout.shape)
    require_storable(size, "The table as a CVXPY expression", "State the constraints with linear() instead.")
    return indicator(layout.places, size)


def _flattened(built: Any) -> Iterator[Any]:
    if isinstance(built, list | tuple | Iterator):
        for part in built:
            yield from _flattened(part)
    else:
        yield built


def _require_convex(constraint: Any, title: str) -> None:
    import cvxpy as cp

    if not isinstance(constraint, cp.Constraint):
        raise ModelError(
            f"The function of {title} must return CVXPY constraints, {EXAMPLE}, "
            f"not {type(constraint).__name__}."
        )
    if not constraint.is_dcp() or cp.Problem(cp.Minimize(0), [constraint]).is_mixed_integer():
        raise ModelError(
            f"CVXPY cannot show that {title} is convex. Write each as convex <= concave or affine == affine, "
            "with no integer variables."
        )
    leaves = (*constraint.constants(), *constraint.parameters())
    if not all(math.isfinite(_magnitude(leaf, np.nan)) for leaf in leaves):
        raise ModelError(f"In {title}, a number is missing or infinite, or a parameter has no value.")


def _magnitude(expression: Any, unknown: float = 0.0) -> float:
    with np.errstate(all="ignore"):
        value = expression.value
    largest = math.nan if value is None else float(abs(value).max() if np.ndim(value) else abs(value))
    return largest if math.isfinite(largest) else unknown


def _size(expression: Any) -> float:
    """The largest term of a constraint or a sum, at the variables' present values."""
    import cvxpy as cp

    if isinstance(expression, cp.Constraint) or type(expression).__name__ == "AddExpression":
        return max(map(_size, expression.args))
    return _magnitude(expression)


def _divided(expression: Any, size: float) -> Any:
    """expression / size, with the division moved as far inside as the atoms allow."""
    if expression.is_affine():
        return expression / size
    kind, arguments = type(expression).__name__, list(expression.args)
    if kind in HOMOGENEOUS:
        return expression.copy([_divided(argument, size) for argument in arguments])
    if kind in ("multiply", "MulExpression", "DivExpression"):
        k = int(arguments[0].is_constant())
        inner = _magnitude(arguments[k]) or 1.0
        arguments[k] = _divided(arguments[k], inner)
        return expression.copy(arguments) * (inner / size)
    if kind in ("log", "entr"):
        inner = _magnitude(arguments[0]) or 1.0
        scaled = expression.copy([_divided(arguments[0], inner)])
        shift = math.log(inner)
        return (scaled + shift if kind == "log" else inner * scaled - shift * arguments[0]) / size
    power = float(expression.p.value) if kind.lower().startswith("power") else 0.0
    degree = 2.0 if kind in ("quad_over_lin", "QuadForm") else power
    if degree:
        return expression.copy([_divided(arguments[0], size ** (1 / degree)), *arguments[1:]])
    return expression / size
