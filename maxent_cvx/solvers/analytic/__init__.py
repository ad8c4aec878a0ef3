"""The closed forms.

Each one solves the part of the information that it understands. If the rest holds at that table too, the
table is the answer, since nothing is better even under less information. So redundant constraints do no harm.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from maxent_cvx.core.certificate import residual
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.operators import Matrix
from maxent_cvx.core.presolve import merge_margins, presolve, use_known_total
from maxent_cvx.core.presolve.margins import AGREEING
from maxent_cvx.core.program import Block, Program
from maxent_cvx.core.tables import Answer, CellTable, ProductTable, Table
from maxent_cvx.solvers.analytic.decomposable import decomposable
from maxent_cvx.solvers.analytic.facts import Facts, has_rival_sums, looks_flat
from maxent_cvx.solvers.analytic.fixed_diagonal import fixed_diagonal
from maxent_cvx.solvers.analytic.product import product, sliced_product
from maxent_cvx.solvers.analytic.rescaled_prior import rescaled_prior
from maxent_cvx.solvers.analytic.spelling import copy_balanced, recognise_margins
from maxent_cvx.solvers.analytic.water_fill import water_fill
from maxent_cvx.solvers.control import Declined

__all__ = ["solve"]

HOPELESS_FROM = 500_000  # cells

_READING = (recognise_margins, merge_margins, use_known_total, copy_balanced, merge_margins)
_WITHOUT_PRIOR = (product, decomposable, sliced_product, water_fill, fixed_diagonal)
_NONE_FITS = Declined("no closed form covers this kind of information")


def solve(program: Program) -> Answer | Declined:
    """The first closed form that meets every constraint, with multipliers for the blocks as stated."""
    if program.custom or program.signs is not None:
        return Declined("no closed form covers custom constraints or a signed table")
    if program.layout.size > HOPELESS_FROM and any(map(_is_weighted_equality, program.blocks)):
        return _NONE_FITS
    flat = isinstance(program.layout, FullLayout) and looks_flat(program.prior)
    if not flat and has_rival_sums(program):
        return Declined("with a prior, there is a closed form for one margin only")
    rewrite = presolve(program, _READING)
    facts, nearest = Facts(program, rewrite.program), None
    rules = (*([rescaled_prior] if program.prior.values is not None else []), *(_WITHOUT_PRIOR * flat))
    for found in (found for rule in rules for found in rule(facts)):
        if isinstance(found, Declined):
            nearest = found
        elif residual(program, found.table) <= AGREEING:
            table = _exactly_symmetric(found.table) if program.symmetric else found.table
            forcing = tuple(map(rewrite.multipliers, found.forcing))
            return replace(rewrite.restore(found), table=table, forcing=forcing)
        else:
            nearest = Declined(f"the nearest closed form, {found.rule}, does not meet all the constraints")
    return nearest or _NONE_FITS


def _is_weighted_equality(block: Block) -> bool:
    """A closed form could meet one only by chance, and finding out takes passes over its weights."""
    source = block.operator.terms[0].source
    return isinstance(source, Matrix) and source.is_dense and block.is_exact


def _exactly_symmetric(table: Table) -> Table:
    """A table that is symmetric but for rounding, with that taken out."""
    layout = table.layout
    if isinstance(table, ProductTable) and isinstance(layout, FullLayout):
        rows, columns, *others = table.vectors
        both = np.sqrt(rows) * np.sqrt(columns)
        return ProductTable(layout, [both, both, *others])
    return CellTable(layout, (table.cells + layout.mirrored(table.cells, 0)) / 2)
