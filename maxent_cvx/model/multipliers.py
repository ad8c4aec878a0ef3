"""Multipliers as users see them: by constraint, in their units, and normalised where they are not unique."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.program import Block, Multipliers, Program
from maxent_cvx.core.tables import Answer
from maxent_cvx.core.tolerances import ROUNDING, TINY
from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.model.constraints import Constraint, Relation, flatten
from maxent_cvx.model.data import Grid, as_numbers
from maxent_cvx.model.statement import Origin, Statement


def find_origins(statement: Statement, which: object) -> list[Origin]:
    """The origins of a constraint, of a group of them or of a name, in the order stated."""
    origins = sorted({o.order: o for o in (*statement.origins, *statement.cell_origins)}.values(), key=_order)
    if isinstance(which, Constraint):
        identities = {part.identity for part in flatten(which)}
        found = [origin for origin in origins if origin.constraint.identity in identities]
        if found:
            return found
        if isinstance(which, Relation):
            raise ModelError(
                f"{which!r} is not one of the problem's constraints. Pass the same object, or name it."
            )
    elif isinstance(which, str):
        found = [origin for origin in origins if origin.name == which]
        if found:
            return found
        if which != statement.symmetry:
            raise ModelError(
                f"No constraint is named {which!r}. {suggestion(which, (o.name for o in origins))}"
            )
    raise ModelError(f"{which!r:.60} has no multiplier. Only a relation, such as row_sum() == 5, has one.")


def stated_multipliers(statement: Statement, program: Program, answer: Answer) -> dict[int, Floats]:
    """λ for each entry of each constraint that is a block, by `Origin.order`."""
    multipliers = normalised(program, answer)
    for rows, zero in zip(multipliers, answer.zero_rows, strict=False):
        rows[zero != 0] = zero[zero != 0] * np.inf
    return {origin.order: rows for origin, rows in zip(statement.origins, multipliers, strict=True)}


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
        left[program.adjoint(answer.zero_rows) != 0] = 0  # the row that holds the cell takes the multiplier
    left[np.isnan(left)] = 0
    found = {}
    for origin, block in zip(statement.cell_origins, program.cell_blocks, strict=True):
        at = slice(None) if block.positions is None else block.positions
        values, pressing = cells[at], left[at]
        binds = np.abs(values - np.where(pressing > 0, block.high, block.low)) <= ROUNDING * values
        own = np.where(binds, pressing, 0.0)
        left[at] = np.where(binds, 0.0, pressing)
        if (
            program.symmetric
        ):  # a bound holds a pair of cells, so one that is stated on only one presses twice
            mirror, taken = program.layout.mirrored(np.arange(size), -1)[at], np.zeros(size, dtype=bool)
            taken[at] = binds
            own, left[mirror[binds]] = own * np.where(taken[mirror], 1, 2), 0
        if origin.picked is not None and origin.coefficients is not None:
            own, picked = np.zeros(origin.rows.count), own / origin.coefficients
            own[origin.picked] = picked
        found[origin.order] = own
    return found


def normalised(program: Program, answer: Answer) -> Multipliers:
    """Where two exact blocks each cover the table, the later one's λ averages 0 and the earlier takes the level.

    The average is weighted by the answer, and for margins is taken within each entry of their shared axes.
    """
    multipliers = [rows.copy() for rows in answer.multipliers]
    covering = [k for k, block in enumerate(program.blocks) if block.gives_total]
    for earlier, later in reversed(list(combinations(covering, 2))):
        first, second = program.blocks[earlier], program.blocks[later]
        codes = _shared_entries(second, first, program.layout.shape)
        level = np.bincount(codes, second.low * multipliers[later]) / np.maximum(
            np.bincount(codes, second.low), TINY
        )
        multipliers[later] -= level[codes]
        multipliers[earlier] += level[_shared_entries(first, second, program.layout.shape)]
    return tuple(multipliers)


def starting_multipliers(statement: Statement, start: Any) -> Multipliers:
    """A first λ, from (statement, multipliers) of an earlier solution or from a mapping by constraint."""
    first = {origin.order: np.zeros(origin.rows.count) for origin in statement.origins}
    if isinstance(start, Mapping):
        for which, given in start.items():
            for origin in find_origins(statement, which):
                what = f"the start of {origin.name}"
                if origin.order in first:
                    first[origin.order] += origin.rows.align(as_numbers(given, what), what, 0)
    elif isinstance(start, tuple) and start and isinstance(start[0], Statement):
        earlier, multipliers = start
        if earlier.program.layout.shape != statement.program.layout.shape:
            raise ModelError("start must be a solution for a table of the same shape.")
        unused = dict(zip(earlier.origins, multipliers, strict=True))
        for origin in statement.origins:
            twin = next((old for old in unused if _is_twin(old, origin)), None)
            if twin is not None:
                first[origin.order] = _relabelled(unused.pop(twin), twin, origin)
    else:
        raise ModelError(
            f"start must be an earlier solution or multipliers by constraint, not {start!r:.60}."
        )
    return tuple(np.where(np.isfinite(first[o.order]), first[o.order], 0.0) for o in statement.origins)


def _order(origin: Origin) -> int:
    return origin.order


def _shared_entries(block: Block, other: Block, shape: tuple[int, ...]) -> Any:
    """For each row of a block that covers the table, its entry in the margin that it shares with another."""
    term, source = block.operator.terms[0], other.operator.terms[0].source
    own, is_whole = term.source, all(b.rows == b.operator.terms[0].source.rows for b in (block, other))
    if not is_whole or own.axes is None or source.axes is None or own.is_cells or source.is_cells:
        return np.zeros(block.rows, np.intp)
    margin = FullLayout(tuple(shape[axis] for axis in own.axes))
    codes = margin.codes(tuple(k for k, axis in enumerate(own.axes) if axis in source.axes))
    return codes if term.mix is None else codes[term.mix.indices]


def _is_twin(old: Origin, new: Origin) -> bool:
    return old.constraint.text == new.constraint.text and old.rows.count == new.rows.count


def _relabelled(multipliers: Floats, old: Origin, new: Origin) -> Floats:
    """An earlier block's λ in the order of the new block's labels, if it has them all."""
    pairs = list(zip(new.rows.axes, old.rows.axes, strict=False))
    if old.rows.listed is not None or not pairs or not all(now.has_labels(was.labels) for now, was in pairs):
        return multipliers
    labels = tuple(axis.labels for axis in old.rows.axes)
    data = Grid(multipliers.reshape(old.rows.shape), labels, (None,) * len(labels))
    return np.asarray(new.rows.align(data, "start", 0))
