"""Lowering: each constraint becomes, once, a block of the canonical program."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Floats
from maxent_cvx.core.operators import Operator, SparseMatrix
from maxent_cvx.core.program import Block, CellBlock, Program
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.model import expressions as ex
from maxent_cvx.model import mismatches, reliability, targets
from maxent_cvx.model.align import arranged, entries
from maxent_cvx.model.axes import Axis, axis_position, unshared
from maxent_cvx.model.binding import Binder, RowLabels
from maxent_cvx.model.constraints import Constraint, Custom, Relation, Symmetric, titles
from maxent_cvx.model.data import Data, Grid, Long, is_lazy
from maxent_cvx.model.frame import table_axes
from maxent_cvx.model.groupings import Grouping
from maxent_cvx.model.priors import GivenPrior, choose_objective, lower_prior
from maxent_cvx.model.statement import Origin, Statement

_HOLDERS, _WITHOUT_DATA = (tuple, Constraint, ex.Expression, Grouping), (ex.BlockSum, ex.MarginSum)
Lowered = tuple[Block | CellBlock, Origin]


def lower(
    constraints: Sequence[Constraint], given_axes: Any, given: GivenPrior | None, objective: str, signed: bool
) -> Statement:
    names, data = titles(constraints), given.data if given and given.data.shape else None
    of_prior = given.kind.replace("mask", "prior") if given else None
    with _Blame(option=of_prior if given_axes is None else "axes"):
        axes = table_axes(given_axes, data, constraints)
    held = [*((given.data, given.sd) if given else ()), *constraints]
    parts = _data(tuple(held)) if "dask.array" in sys.modules else ()
    tables = (each.values for each in parts if is_lazy(each.values) and len(each.shape) == len(axes))
    with _Blame(option=of_prior or "signed"):
        like = given.data.values if given and is_lazy(given.data.values) else next(tables, None)
        layout, prior, signs, facts = lower_prior(given, axes, signed, like)
    for constraint, title in zip(constraints, names, strict=True):
        if isinstance(constraint, Symmetric | Custom):
            with _Blame(title):
                layout.require_in_memory(title)
    with _Blame(option="objective"):
        objective, prior, homogeneous = choose_objective(objective, layout, prior, facts)
    symmetry = next((t for c, t in zip(constraints, names, strict=True) if isinstance(c, Symmetric)), None)
    custom = tuple(c.build for c in constraints if isinstance(c, Custom))
    program = Program(layout, prior, (), (), symmetry is not None, homogeneous, signs, custom)
    if symmetry is not None:
        with _Blame(symmetry):
            _require_like_axes(axes, program, symmetry)
    if given and given.sd is not None:
        reliability.require_sds(constraints, names)
        with _Blame(option="prior_sd"):
            dispersion, fixed = reliability.dispersion(given.sd, axes, program)
        program, constraints, names = (
            replace(program, dispersion=dispersion),
            [*constraints, *fixed],
            names + titles(fixed),
        )
    relations = [(k, c) for k, c in enumerate(constraints) if isinstance(c, Relation)]
    _require_one_kind_of_sd([(names[k], c) for k, c in relations if c.kind == "near"])
    coverage = mismatches.Coverage(axes, data)
    for k, relation in relations:
        with _Blame(names[k]):
            coverage.add(relation, names[k])
    notes = [
        *(given.data.notes if given else ()),
        *(
            note
            for _, c in relations
            for each in _data((c.expression, c.target, c.second))
            for note in each.notes
        ),
    ]
    with _Blame(option=of_prior):
        notes += coverage.notes(adds_up=given is None or given.kind == "prior")

    # Cells come first, as one that they fix at 0 needs no weight in the sums.
    lowered: list[Lowered] = []
    for on_cells in (True, False):
        binder = Binder(axes, layout, program.is_impossible)
        for k, relation in relations:
            if _picks_cells(relation.expression) == on_cells:
                with _Blame(names[k]):
                    lowered += _lower_relation(relation, names[k], k, binder, signs, signed)
        lowered.sort(key=lambda pair: pair[1].order)
        program = replace(
            program,
            blocks=tuple(block for block, _ in lowered if isinstance(block, Block)),
            cell_blocks=tuple(block for block, _ in lowered if isinstance(block, CellBlock)),
        )
    targets.require_workable_unit(program)
    if facts.borrowed and (program.cell_blocks or program.dispersion is not None):
        # The multiplier of a cell's bound is read from the prior later, when a borrowed one may have changed.
        program, facts = replace(program, prior=prior.copied(layout.size)), replace(facts, borrowed=False)
    origins = tuple(origin for block, origin in lowered if isinstance(block, Block))
    return Statement(
        axes,
        program,
        objective,
        lookups=given.data.lookups if given else (),
        origins=origins,
        cell_origins=tuple(origin for block, origin in lowered if isinstance(block, CellBlock)),
        symmetry=symmetry,
        prior=facts,
        notes=tuple(dict.fromkeys(notes)),
    )


class _Blame:
    """Gives a ModelError that leaves the block its constraint or, failing that, its option."""

    def __init__(self, constraint: str | None = None, option: str | None = None) -> None:
        self.constraint, self.option = constraint, option

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, ModelError):
            error.constraint = error.constraint or self.constraint
            error.option = error.option or (None if error.constraint else self.option)


def _picks_cells(expression: ex.Expression) -> bool:
    if isinstance(expression, ex.Selected):
        return _picks_cells(expression.inner)
    return isinstance(expression, ex.Cells | ex.Diagonal | ex.BlockSum)


def with_signs(operator: Operator, signs: Floats | None) -> Operator:
    """An operator on a signed table, as one on the sizes of its cells."""
    return operator if signs is None else operator.signed(signs)


def _lower_relation(
    relation: Relation, title: str, order: int, binder: Binder, signs: Floats | None, signed: bool
) -> Iterator[Lowered]:
    bound = binder.bind(relation.expression, title)
    rows, sd = bound.rows, None
    if bound.operator.is_cells and relation.kind in ("near", "proportional_to"):
        binder.layout.require_in_memory(f"{title}.{relation.kind}(...)")
    relation = mismatches.without_empty_classes(relation, rows.axes, title)
    origin = Origin(relation, title, order, rows)
    if relation.kind == "proportional_to":
        empty = binder.empty(bound)
        shares, sets = targets.shares(relation, rows, title, empty)
        # A positive share of an entry that can hold nothing would be met only by emptying the rest of its set.
        is_filled = np.bincount(sets, ~empty & (shares >= 0))[sets] > 0
        origin = replace(origin, shares=shares, empty=np.flatnonzero(empty & (shares > 0) & is_filled))
        bound = targets.against_shares(bound, shares, sets, binder.layout)
        low, high = (np.where(np.isnan(shares), side, 0.0) for side in (-np.inf, np.inf))
    else:
        low, high = targets.interval(relation, rows, title, signed)
    if relation.kind == "near":
        sd = np.broadcast_to(targets.spread(relation, bound, title, low), rows.count)
    if bound.offset is not None:
        low, high = low - bound.offset, high - bound.offset
    operator = with_signs(bound.operator, signs)
    if rows.listed is not None and not rows.masked and relation.kind in ("equals", "at_least", "between"):
        yield from _demand_on_absent_cell(origin, binder)
    as_cells = _as_cell_block(operator, low, high, origin) if sd is None else None
    if not as_cells:
        low, high = (side if side.ndim else np.full(rows.count, side) for side in (low, high))
    yield as_cells or (Block(operator, low, high, sd, precision=targets.precision(relation)), origin)


def _as_cell_block(operator: Operator, low: Floats, high: Floats, origin: Origin) -> Lowered | None:
    """Rows that each hold one cell are bounds on cells, however they were spelt."""
    if operator.is_cells:
        return CellBlock(None, low, high), origin
    if len(operator.terms) > 1 or not operator.terms[0].source.is_written_out:
        return None
    matrix = operator.matrix()
    lengths = np.diff(matrix.indptr)
    if lengths.max(initial=0) > 1 or not matrix.data.all() or np.unique(matrix.indices).size < matrix.nnz:
        return None
    low, high = np.broadcast_to(low, lengths.shape), np.broadcast_to(high, lengths.shape)
    if ((lengths == 0) & ((low > 0) | (high < 0))).any():
        return None  # a demand on a cell that is not stored stays a row, for the conflict to name
    picked, coefficients = np.flatnonzero(lengths), matrix.data
    ends = low[picked] / coefficients, high[picked] / coefficients
    block = CellBlock(matrix.indices, np.minimum(*ends), np.maximum(*ends))
    return block, replace(origin, picked=picked, coefficients=coefficients)


def _demand_on_absent_cell(origin: Origin, binder: Binder) -> Iterator[Lowered]:
    """A sparse table's absent cells have no rows. One that is asked to be positive gets an empty row."""
    rows, target, what = origin.rows, origin.constraint.target, f"the target of {origin.name}"
    if rows.listed is None or not (target.values > 0).any():
        return
    if target.shape:
        places, values = entries(arranged(target, rows.axes, what), rows.axes, what)
    else:
        places = np.arange(min(rows.count + 1, math.prod(rows.shape)))
        values = np.broadcast_to(target.values, places.shape)
    unmet = np.flatnonzero((values > 0) & ~np.isin(places, np.ravel_multi_index(rows.listed, rows.shape)))[:1]
    if unmet.size:
        empty = SparseMatrix(sparse.csr_array((1, binder.layout.size)))
        cell = RowLabels(rows.axes, np.unravel_index(places[unmet], rows.shape))
        yield Block(empty, values[unmet], np.full(1, np.inf)), replace(origin, rows=cell)


def _data(part: Any) -> Iterator[Data]:
    """All the data within a constraint."""
    if isinstance(part, Grid | Long):
        yield part
    elif isinstance(part, _HOLDERS) and not isinstance(part, _WITHOUT_DATA):
        for item in part if isinstance(part, tuple) else vars(part).values():
            yield from _data(item)


def _require_like_axes(axes: Sequence[Axis], program: Program, title: str) -> None:
    first, second = axes[0], axes[axis_position(axes, 1, title)]
    if first.labels != second.labels:
        raise ModelError(
            f"{title} needs the same labels on the first two axes, but {first.name!r} has {len(first):,} and "
            f"{second.name!r} has {len(second):,}, and only one has {unshared(first.labels, second.labels)}."
        )
    if program.signs is not None:
        mirror = program.layout.mirrored(program.signs, 0)
        if (program.effective_prior.possible(program.layout.size) & (mirror != program.signs)).any():
            raise ModelError(
                f"{title} needs each cell of a signed prior to have the sign of its mirror cell."
            )


def _require_one_kind_of_sd(measurements: Sequence[tuple[str, Relation]]) -> None:
    default = [title for title, relation in measurements if relation.second is None]
    if 0 < len(default) < len(measurements):
        raise ModelError(
            f"Some near constraints have an sd, but {listing(default)} has none. Give an sd for all or for "
            "none: the default sd only ranks the targets against each other, and is not in their unit.",
            constraint=default[0],
        )
