"""The closed forms.

Each one solves the part of the information that it understands. If the rest holds at that table too, the
table is the answer, since nothing is better even under less information. So redundant constraints do no harm.
Nor does a form look for conflicts: where the sums conflict, whatever table it gives misses them.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from maxent_cvx.core.certificate import residual
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.presolve import merge_margins, presolve, use_known_total
from maxent_cvx.core.program import Program
from maxent_cvx.core.tables import Answer, CellTable, ProductTable, Table
from maxent_cvx.core.tolerances import AGREEING
from maxent_cvx.solvers.analytic.facts import SMALL, Facts, finest, looks_flat
from maxent_cvx.solvers.analytic.filling import UNBOUNDED
from maxent_cvx.solvers.analytic.forms import FORMS
from maxent_cvx.solvers.analytic.recognition import WRITTEN_UP_TO, copy_balanced, recognise_margins
from maxent_cvx.solvers.control import Declined

HOPELESS_FROM = 500_000  # cells; only by chance could a form meet dense weights, and finding out takes passes
NO_FORM = Declined("no closed form covers this kind of information")


def solve(program: Program) -> Answer | Declined:
    """The first closed form that meets every constraint, with multipliers for the blocks as stated."""
    if program.custom or program.signs is not None or program.dispersion is not None:
        return Declined("no closed form covers custom constraints, a signed table or a prior that may be off")
    if not program.prior.in_memory or (
        program.layout.size > HOPELESS_FROM
        and any(b.operator.terms[0].source.is_dense and b.is_exact for b in program.blocks)
    ):
        return NO_FORM
    flat = looks_flat(program)
    if not flat and _has_rival_sums(program):
        return Declined("with a prior, there is a closed form for one margin only")
    with np.errstate(all="ignore"):  # ln 0 is a zero row's multiplier, and a NaN fails the residual
        return _first_that_fits(program, WRITTEN_UP_TO if flat else SMALL)


def _first_that_fits(program: Program, limit: int) -> Answer | Declined:
    recognise, nearest = partial(recognise_margins, limit=limit), NO_FORM
    rewrite = presolve(program, [recognise, merge_margins, use_known_total, copy_balanced, merge_margins])
    facts = Facts(rewrite.program)
    for found in (found for form in FORMS for found in form.attempts(facts)):
        if isinstance(found, Declined):
            nearest = nearest if found is UNBOUNDED else found
        elif residual(program, found.table) <= AGREEING:
            table = _exactly_symmetric(found.table) if program.symmetric else found.table
            forcing = tuple(map(rewrite.multipliers, found.forcing))
            return replace(rewrite.restore(found.with_zero_rows()), table=table, forcing=forcing)
        else:
            nearest = Declined(f"the nearest closed form, {found.rule}, does not meet all the constraints")
    return nearest


def _has_rival_sums(program: Program) -> bool:
    """Whether two sums cut across each other and are likely to bind, judged by their structure alone."""
    large = program.layout.size > SMALL
    sources = {term.source for b in program.blocks if large or b.is_exact for term in b.operator.terms}
    margins = finest(source.axes for source in sources if source.axes)
    return (large and bool(program.cell_blocks)) or len(margins) + sum(s.axes is None for s in sources) > 1


def _exactly_symmetric(table: Table) -> Table:
    """A table that is symmetric but for rounding, with that taken out."""
    layout = table.layout
    if isinstance(table, ProductTable) and isinstance(layout, FullLayout):
        rows, columns, *others = table.vectors
        both = np.sqrt(rows) * np.sqrt(columns)
        return ProductTable(layout, [both, both, *others])
    return CellTable(layout, (table.cells + layout.mirrored(table.cells, 0)) / 2)
