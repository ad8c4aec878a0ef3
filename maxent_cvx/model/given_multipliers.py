"""Multipliers that users give: as a start, or to be held fixed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.core.program import Multipliers
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.model.constraints import blamed
from maxent_cvx.model.data import Data, Long, as_numbers
from maxent_cvx.model.multipliers import find_origins
from maxent_cvx.model.rows import PaddedLayout
from maxent_cvx.model.statement import Origin, Statement


def starting_multipliers(statement: Statement, start: Any) -> Multipliers:
    """A first λ, from (statement, multipliers) of an earlier solution or from a mapping by constraint."""
    first = {origin.order: np.zeros(origin.rows.count) for origin in statement.origins}
    if isinstance(start, Mapping):
        for which, given in start.items():
            for origin in (origin for origin in find_origins(statement, which) if origin.order in first):
                what = f"the start of {origin.name}"
                first[origin.order] += origin.rows.align(as_numbers(given, what), what, 0)
    elif isinstance(start, tuple) and start and isinstance(start[0], Statement):
        if start[0].program.layout.shape != statement.program.layout.shape:
            raise ModelError("start must be a solution for a table of the same shape.")
        unused = dict(zip(start[0].origins, start[1], strict=True))
        for new in statement.origins:
            alike = (x for x in unused if x.constraint.text == new.constraint.text)
            if old := next((x for x in alike if x.rows.count == new.rows.count), None):
                first[new.order][:] = values = unused.pop(old)
                with suppress(ModelError):  # by label, unless the labels differ
                    first[new.order][:] = new.rows.align(old.rows.labelled(values), "start", None)
    else:
        raise ModelError(f"start must be a solution or multipliers by constraint, not {start!r:.60}.")
    return tuple(np.where(np.isfinite(first[o.order]), first[o.order], 0.0) for o in statement.origins)


def with_held_multipliers(statement: Statement, held: Sequence[Origin]) -> Data:
    """The log prior ln q − Σ λ a. An infinite λ emptied its cells, and makes them impossible."""
    prior, layout = statement.program.prior, statement.program.layout
    if statement.program.signs is not None:
        raise ModelError("A fixed multiplier cannot be applied to a signed table.", constraint=held[0].name)
    log_prior = prior.scaled(-prior.log_factor).log(layout.size)  # q as it was given
    for origin in held:
        with blamed(origin.name):
            sums = statement.bind(origin.constraint.expression)
            what = f"the multiplier of {origin.name}"
            values = np.broadcast_to(sums.rows.align(origin.constraint.target, what, np.nan), sums.rows.count)
        log_prior -= layout.adjoint(sums.operator, np.where(finite := np.isfinite(values), values, 0.0))
        if finite.all():
            continue
        sizes = sums.operator.absolute()
        for row in np.flatnonzero(np.isnan(values) & (layout.apply(sizes, np.isfinite(log_prior) * 1.0) > 0)):
            raise ModelError(
                f"In {what}, there is no value for {sums.rows.name(int(row)) or 'it'}, which has cells here. If it had "
                "none in the calibration, nothing was learnt of it: merge it with another, or give a value.",
                constraint=origin.name,
            )
        log_prior = np.where(layout.adjoint(sizes, np.isinf(values) * 1.0) > 0, -np.inf, log_prior)
    note = f"The prior includes the fixed multiplier of {listing(origin.name for origin in held)}."
    data = statement.labelled(log_prior)
    if isinstance(layout, PaddedLayout):  # a cell that is left out is impossible, and one of 0 would not be
        data = Long(log_prior, layout.stored, data.labels, data.names, lookups=data.lookups)
    return replace(data, notes=(*statement.notes, note))
