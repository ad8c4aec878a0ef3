"""Multipliers that outlive their solve: kept by name, and held fixed in another problem."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.model.constraints import Constraint, FixedMultiplier, titles
from maxent_cvx.model.data import Data
from maxent_cvx.model.lowering import lower
from maxent_cvx.model.priors import GivenPrior
from maxent_cvx.model.statement import Origin, Statement


def origins_by_name(statement: Statement) -> dict[str, Origin]:
    """Each relation, apart from those on every cell. Where several share a name, each adds its place."""
    on_some_cells = [o for o in statement.cell_origins if o.rows.count < statement.program.layout.size]
    origins = sorted({o.order: o for o in (*statement.origins, *on_some_cells)}.items())
    uses = Counter(origin.name for _, origin in origins)
    return {o.name if uses[o.name] == 1 else f"{o.name} [constraint {k + 1}]": o for k, o in origins}


def labelled_multipliers(statement: Statement, by_order: Mapping[int, Floats]) -> dict[str, Data]:
    """A class with no possible cell gets NaN: nothing was learnt of it."""
    program, found = statement.program, {}
    for name, origin in origins_by_name(statement).items():
        if (values := by_order.get(origin.order)) is None:
            continue
        if any(axis.observed for axis in origin.rows.axes):
            sizes = statement.bind(origin.constraint.expression).operator.absolute()
            possible = program.prior.possible(program.layout.size).astype(float)
            values = np.where(program.layout.apply(sizes, possible), values, np.nan)
        found[name] = origin.rows.labelled(values)
    return found


def lower_calibrated(
    constraints: Sequence[Constraint], axes: Any, given: GivenPrior | None, *more: Any
) -> Statement:
    """`lower`, with ln q − Σ λ a as the log prior if some multipliers are fixed."""
    named = zip(titles(constraints), constraints, strict=True)
    fixed = [(title, one) for title, one in named if isinstance(one, FixedMultiplier)]
    statement = lower(constraints, axes, given, *more)
    if not fixed:
        return statement
    if statement.program.signs is not None:
        raise ModelError("A fixed multiplier cannot be applied to a signed table.", constraint=fixed[0][0])
    prior = statement.program.prior
    log_prior = prior.scaled(-prior.log_factor).log(statement.program.layout.size)  # q as it was given
    for title, constraint in fixed:
        try:
            log_prior -= _cost(statement, constraint, title, log_prior)
        except ModelError as error:
            error.constraint = title
            raise
    note = f"The prior includes the fixed multiplier of {listing(title for title, _ in fixed)}."
    data = replace(statement.labelled(log_prior), notes=(*statement.notes, note))
    return lower(
        constraints, statement.axes, GivenPrior(data, "log_prior", given.sd if given else None), *more
    )


def _cost(statement: Statement, constraint: FixedMultiplier, title: str, log_prior: Floats) -> Floats:
    """Aᵀλ. An infinite λ emptied its cells, and makes them impossible here."""
    sums, what = statement.bind(constraint.expression), f"the multiplier of {title}"
    values = np.broadcast_to(sums.rows.align(constraint.multiplier, what, np.nan), sums.rows.count)
    finite, sizes = np.isfinite(values), sums.operator.absolute()
    layout = statement.program.layout
    cost = layout.adjoint(sums.operator, np.where(finite, values, 0.0))
    if finite.all():
        return cost
    for row in np.flatnonzero(
        np.isnan(values) & (layout.apply(sizes, np.isfinite(log_prior).astype(float)) > 0)
    ):
        raise ModelError(
            f"In {what}, there is no value for {sums.rows.name(int(row)) or 'it'}, which has cells here. If it had "
            "none in the calibration, nothing was learnt of it: merge it with another, or give a value."
        )
    return np.where(layout.adjoint(sizes, np.isinf(values).astype(float)) > 0, np.inf, cost)
