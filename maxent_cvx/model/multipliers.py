"""Multipliers as users see them: by constraint and normalised, and as a start or held fixed in another problem."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.program import Block, Multipliers, Program
from maxent_cvx.core.tables import Answer
from maxent_cvx.core.tolerances import ROUNDING, TINY
from maxent_cvx.errors import ModelError, listing, suggestion
from maxent_cvx.model.constraints import Constraint, Relation, blamed, flatten
from maxent_cvx.model.data import Data, Long, as_numbers
from maxent_cvx.model.rows import PaddedLayout
from maxent_cvx.model.statement import Origin, Statement


def find_origins(statement: Statement, which: object) -> list[Origin]:
    """The origins of a constraint, of a group of them or of a name, in the order stated."""
    parts = {part.identity for part in flatten(which)} if isinstance(which, Constraint) else set()
    name = which if isinstance(which, str) else None
    if found := sorted(k for key in parts or [name or ""] for k in statement.places_of.get(key, ())):
        return [statement.as_stated[k] for k in found]
    if isinstance(which, Relation) and which.kind != "held":
        raise ModelError(f"{which!r} is not a constraint of the problem. Pass the same object, or name it.")
    if name and name != statement.symmetry:
        names = (origin.name for origin in statement.as_stated)
        raise ModelError(f"No constraint is named {name!r}. {suggestion(name, names)}")
    raise ModelError(f"{which!r:.60} has no multiplier. Only a relation, such as row_sum() == 5, has one.")


def origins_by_name(statement: Statement) -> dict[str, Origin]:
    """Each relation, apart from those on every cell. Where several share a name, each adds its place."""
    on_all = {o.order for o in statement.cell_origins if o.rows.count >= statement.program.layout.size}
    origins = [origin for origin in statement.as_stated if origin.order not in on_all]
    uses = Counter(origin.name for origin in origins)
    return {o.name + f" [constraint {o.order + 1}]" * (uses[o.name] > 1): o for o in origins}


def labelled_multipliers(statement: Statement, of: Callable[[int], Floats | None]) -> dict[str, Data]:
    """`of` gives λ by `Origin.order`. A class with no possible cell gets NaN: nothing was learnt of it."""
    program, found = statement.program, {}
    for name, origin in origins_by_name(statement).items():
        if (values := of(origin.order)) is None:
            continue
        if any(axis.observed for axis in origin.rows.axes):
            sizes = statement.bind(origin.constraint.expression).operator.absolute()
            possible = program.prior.possible(program.layout.size).astype(float)
            values = np.where(program.layout.apply(sizes, possible), values, np.nan)
        found[name] = origin.rows.labelled(origin.own_part(values))
    return found


def stated_multipliers(statement: Statement, program: Program, answer: Answer) -> dict[int, Floats]:
    """λ for each entry of each constraint that is a block, by `Origin.order`.

    Where two exact blocks each cover the table, the later one's λ averages 0 and the earlier takes the level.
    The average is weighted by the answer, and for margins is taken within each entry of their shared axes.
    """
    multipliers = [rows.copy() for rows in answer.multipliers]
    shape = program.layout.shape
    covering = [k for k, block in enumerate(program.blocks) if block.gives_total]
    for earlier, later in reversed(list(combinations(covering, 2))):
        first, second = program.blocks[earlier], program.blocks[later]
        codes = _shared_entries(second, first, shape)
        sizes = np.maximum(np.bincount(codes, second.low), TINY)
        level = np.bincount(codes, second.low * multipliers[later]) / sizes
        multipliers[later] -= level[codes]
        multipliers[earlier] += level[_shared_entries(first, second, shape)]
    for rows, zero in zip(multipliers, _empty_rows(program, answer), strict=False):
        rows[zero != 0] = zero[zero != 0] * np.inf
    return {origin.order: rows for origin, rows in zip(statement.origins, multipliers, strict=True)}


def _empty_rows(program: Program, answer: Answer) -> tuple[Floats, ...]:
    """The answer's zero rows, but for those of fixed cells alone, which empty nothing."""
    if not (program.cell_blocks and any(zero.any() for zero in answer.zero_rows)):
        return answer.zero_rows
    lower, upper = program.cell_limits()
    is_free = (lower < upper).astype(float)
    return tuple(
        zero
        * ((answer.table.read(b.operator) == 0) | (program.layout.apply(b.operator.absolute(), is_free) > 0))
        for b, zero in zip(program.blocks, answer.zero_rows, strict=True)
    )


def cell_multipliers(statement: Statement, program: Program, answer: Answer) -> dict[int, Floats]:
    """λ for each entry of each constraint on cells, by `Origin.order`. The first bound that binds takes it."""
    if not program.cell_blocks:
        return {}
    cells, size, total = answer.table.cells, program.layout.size, answer.table.total
    log_scale = math.log(total) if program.homogeneous and total > 0 else 0.0
    with np.errstate(all="ignore"):
        left = program.effective_prior.log(size) + log_scale - np.log(cells)
        left /= 1 if program.divergence.dispersion is None else program.divergence.dispersion
    left -= program.adjoint(answer.multipliers)
    if answer.zero_rows:
        # The row that holds the cell takes the multiplier.
        left[program.adjoint(_empty_rows(program, answer)) != 0] = 0
    left[np.isnan(left)] = 0
    found = {}
    for origin, block in zip(statement.cell_origins, program.cell_blocks, strict=True):
        at = slice(None) if block.positions is None else block.positions
        values, pressing = cells[at], left[at]
        binds = np.abs(values - np.where(pressing > 0, block.high, block.low)) <= ROUNDING * values
        own = np.where(binds, pressing, 0.0)
        left[at] = np.where(binds, 0.0, pressing)
        if program.symmetric:  # a bound holds a pair of cells, so one stated on only one presses twice
            mirror = program.layout.mirrored(np.arange(size), -1)[at]
            taken = np.zeros(size, dtype=bool)
            taken[at] = binds
            own, left[mirror[binds]] = own * np.where(taken[mirror], 1, 2), 0
        if origin.picked is not None and origin.coefficients is not None:
            own, picked = np.zeros(origin.rows.count), own / origin.coefficients
            own[origin.picked] = picked
        found[origin.order] = own
    return found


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


def _shared_entries(block: Block, other: Block, shape: tuple[int, ...]) -> Any:
    """For each row of a block that covers the table, its entry in the margin that it shares with another."""
    term, source = block.operator.terms[0], other.operator.terms[0].source
    own = term.source
    is_whole = all(b.rows == b.operator.terms[0].source.rows for b in (block, other))
    if not is_whole or own.axes is None or source.axes is None or own.is_cells or source.is_cells:
        return np.zeros(block.rows, np.intp)
    margin = FullLayout(tuple(shape[axis] for axis in own.axes))
    codes = margin.codes(tuple(k for k, axis in enumerate(own.axes) if axis in source.axes))
    return codes if term.mix is None else codes[term.mix.indices]
