"""`prior_sd`: how far each cell of the prior may be off."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import ListLayout
from maxent_cvx.core.program import Program
from maxent_cvx.core.tolerances import ROUNDING
from maxent_cvx.errors import ModelError, number
from maxent_cvx.limits import MAX_FIGURE
from maxent_cvx.model.align import align, cell_name
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.constraints import Constraint, Relation
from maxent_cvx.model.data import Data, Long, entry_name, flat_values
from maxent_cvx.model.expressions import cells
from maxent_cvx.options import setting


def dispersion(sd: Data, axes: Sequence[Axis], program: Program) -> tuple[Floats, list[Constraint]]:
    """φ = sd² / q for each stored cell, and the constraint that fixes the cells whose sd is 0, if there are any."""
    layout, name = program.layout, setting("prior_sd")
    if program.homogeneous:
        raise ModelError(
            f"{name} is in the prior's units, which 'relative_shape' ignores. Leave one of them out."
        )
    given = flat_values(sd)
    if not 0 <= given.min(initial=0) <= given.max(initial=0) < np.inf:
        first = int((~((given >= 0) & (given < np.inf))).argmax())
        raise ModelError(
            f"{name} is {number(given[first])}{entry_name(sd, first)}. Give each cell a number, 0 or more, "
            "such as 0.3 times the size of its prior. 0 fixes the cell."
        )
    prior = program.prior.linear(layout.size)
    spread = align(
        sd, axes, name, absent=np.nan, at=layout.stored if isinstance(layout, ListLayout) else None
    )
    with np.errstate(all="ignore"):
        found = spread / prior
        found *= spread
    fixed: list[Constraint] = []
    if not 1 / MAX_FIGURE < found.min(initial=1) <= found.max(initial=1) < MAX_FIGURE:
        is_free, is_fixed = (found > 1 / MAX_FIGURE) & (found < MAX_FIGURE), (spread == 0) & (prior > 0)
        for wrong in np.flatnonzero(~is_free & ~is_fixed & program.prior.possible(layout.size))[:1]:
            where = cell_name(axes, layout.coords(wrong))
            cause = "is missing" if np.isnan(found[wrong]) else "is out of all proportion to the prior"
            raise ModelError(f"{name} {cause} at {where}. Give a number for each cell that the prior allows.")
        found[~is_free] = found[is_free.argmax()] if is_free.any() else 1.0
        if (at := np.flatnonzero(is_fixed)).size:
            mask = Long(
                np.ones(at.size),
                layout.coords(at),
                tuple(a.labels for a in axes),
                tuple(a.name for a in axes),
            )
            values = prior[at] * (1 if program.signs is None else program.signs[at])
            fixed.append((cells(mask) == values).named("the cells whose prior_sd is 0"))
    is_same = found.size and found.max() <= found.min() * (1 + ROUNDING)
    return np.array(found[0]) if is_same else found, fixed


def require_sds(constraints: Sequence[Constraint], titles: Sequence[str]) -> None:
    for constraint, title in zip(constraints, titles, strict=True):
        if isinstance(constraint, Relation) and constraint.kind == "near" and constraint.second is None:
            raise ModelError(
                f"With {setting('prior_sd')}, each measurement is weighed against the prior, so {title} needs an sd "
                "of its own, in its units.",
                constraint=title,
            )
