"""Lowering: each constraint becomes, once, a block of the canonical program."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats, sparse
from maxent_cvx.core.operators import Operator, SparseMatrix
from maxent_cvx.core.program import Block, CellBlock, Program
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.limits import MAX_FIGURE, require_in_range
from maxent_cvx.model import expressions as ex
from maxent_cvx.model import mismatches, priors, targets
from maxent_cvx.model.axes import Axis, axis_position, unshared
from maxent_cvx.model.binding import Binder, RowLabels
from maxent_cvx.model.constraints import Constraint, Custom, Relation, Symmetric, blamed, titles
from maxent_cvx.model.data import Data, Long, is_lazy
from maxent_cvx.model.frame import table_axes
from maxent_cvx.model.groupings import Grouping
from maxent_cvx.model.multipliers import with_fixed_multipliers
from maxent_cvx.model.statement import Origin, Statement
from maxent_cvx.options import setting

MERGED_FROM = 20  # relations that each give some entries of one margin
_HOLDERS, _WITHOUT_DATA = (tuple, Constraint, ex.Expression, Grouping), (ex.BlockSum, ex.MarginSum)


def lower(constraints: Sequence[Constraint], axes: Any, given: priors.GivenPrior) -> Statement:
    """If some multipliers are fixed, the constraints are lowered again, on a prior that includes them."""
    with blamed(option="axes" if axes is not None else given.option if given.data.shape else None):
        axes = table_axes(axes, given.data, constraints)
    titled = list(zip(titles(constraints), constraints, strict=True))
    statement = _statement(titled, axes, given)
    if log_prior := with_fixed_multipliers(statement, titled):
        return _statement(titled, axes, given._replace(data=log_prior, kind="log_prior"))
    return statement


def _statement(titled: Sequence[Any], axes: tuple[Axis, ...], given: priors.GivenPrior) -> Statement:
    origins = [Origin(one, title, k) for k, (title, one) in enumerate(titled) if isinstance(one, Relation)]
    origins = origins if len(origins) < MERGED_FROM else _merged(origins)
    others = [(title, one) for title, one in titled if not isinstance(one, Relation)]
    held = _data([given.data, given.sd, *[origin.constraint for origin in origins], *others])
    tables = [x.values for x in held if is_lazy(x.values) and (x is given.data or len(x.shape) == len(axes))]
    notes, symmetry = [note for data in held for note in data.notes], None
    with blamed(option="signed" if given.kind == "none" else given.option):
        program, facts = priors.unconstrained(given, axes, tables[0] if tables else None)
        notes += mismatches.margin_notes(origins, axes, given.data, adds_up=given.kind in ("none", "prior"))
    for title, one in others:
        with blamed(title):
            if isinstance(one, Custom | Symmetric):
                program.layout.require_in_memory(title)
            if isinstance(one, Custom):
                program = replace(program, custom=(*program.custom, one.build))
            if isinstance(one, Symmetric) and not symmetry:
                program, symmetry = _symmetric(program, axes, title), title
    _require_sds([origin for origin in origins if origin.constraint.kind == "near"], given.sd is not None)
    if given.sd is not None:
        with blamed(option="prior_sd"):
            dispersion, fixed = priors.dispersion(given.sd, axes, program)
        program = replace(program, dispersion=dispersion)
        origins += [Origin(one, str(one.name), len(titled)) for one in fixed]
    blocks = _Blocks(axes, program, given.signed)
    # Cells come first, as one that they fix at 0 needs no weight in the sums.
    for origin in sorted(origins, key=lambda origin: not _picks_cells(origin.constraint.expression)):
        blocks.add(origin)
    program, on_sums, on_cells = blocks.in_order()
    _require_workable_unit(program)
    if facts.borrowed and (program.cell_blocks or program.custom or program.dispersion is not None):
        # Their multipliers and objective are read from the prior later, when a borrowed one may have changed.
        program, facts.borrowed = replace(program, prior=program.prior.copied(program.layout.size)), False
    about = symmetry, facts, tuple(dict.fromkeys(notes)), given.data.lookups
    return Statement(axes, program, priors.objective_of(given), on_sums, on_cells, *about)


def _merged(origins: list[Origin]) -> list[Origin]:
    """Many unnamed relations of one kind, each with a dict for the same margin, become one with all the entries."""
    alike: dict[object, list[Origin]] = {}
    for origin in origins:
        one, data = origin.constraint, origin.constraint.target
        is_dict = isinstance(data, Long) and all(data.labels) and not (any(data.names) or data.source)
        is_plain = one.kind in ("equals", "at_most", "at_least") and not (one.name or data.rounding)
        is_part = is_dict and is_plain and isinstance(one.expression, ex.MarginSum)
        key = (*vars(one.expression).values(), one.kind, data.names) if is_part else origin
        alike.setdefault(key, []).append(origin)
    for parts in (parts for parts in alike.values() if len(parts) >= MERGED_FROM):
        whole = replace(parts[0].constraint, target=Long.joined([part.constraint.target for part in parts]))
        parts[:] = [Origin(whole, f"{whole.text} [{len(parts):,} constraints]", parts[0].order, (*parts,))]
    return sorted((origin for parts in alike.values() for origin in parts), key=lambda origin: origin.order)


class _Blocks:
    """The blocks that relations add to a program, each under its origin."""

    def __init__(self, axes: tuple[Axis, ...], program: Program, signed: bool) -> None:
        self.axes, self.program, self.signed = axes, program, signed
        self.on_sums: dict[Origin, Block] = {}
        self.on_cells: dict[Origin, CellBlock] = {}

    def in_order(self) -> tuple[Program, tuple[Origin, ...], tuple[Origin, ...]]:
        """The program with the blocks so far, and the origins of its blocks and of its cell blocks."""
        sums, cells = [tuple(sorted(x, key=attrgetter("order"))) for x in (self.on_sums, self.on_cells)]
        blocks, bounds = [self.on_sums[x] for x in sums], [self.on_cells[x] for x in cells]
        return replace(self.program, blocks=tuple(blocks), cell_blocks=tuple(bounds)), sums, cells

    def add(self, origin: Origin) -> None:
        try:
            self._add(origin)
        except ModelError as error:
            if not origin.parts:
                error.constraint = error.constraint or origin.name
                raise
            for part in origin.parts:  # one by one they may repeat an entry, and a fault gets the right name
                self.add(part)

    def _add(self, origin: Origin) -> None:
        title, layout, signs = origin.name, self.program.layout, self.program.signs
        binder = Binder(self.axes, layout, lambda: self.in_order()[0].is_impossible(None), title)
        bound, kind, sd = binder.bind(origin.constraint.expression), origin.constraint.kind, None
        if kind in ("near", "proportional_to") and bound.operator.is_cells:
            layout.require_in_memory(f"{title}.{kind}(...)")
        bound = bound.in_full() if kind in ("near", "proportional_to") else bound
        origin.rows = rows = bound.rows
        origin.constraint = relation = mismatches.without_empty_classes(origin.constraint, rows.axes, title)
        if kind == "proportional_to":
            empty = binder.empty(bound)
            shares, sets = targets.shares(relation, rows, title, empty)
            # A positive share of an entry that can hold nothing would be met only by emptying the rest of its set.
            is_filled = np.bincount(sets, ~empty & (shares >= 0))[sets] > 0
            origin.shares, origin.empty = shares, np.flatnonzero(empty & (shares > 0) & is_filled)
            bound = targets.against_shares(bound, shares, sets, layout)
            low, high = (np.where(np.isnan(shares), side, 0.0) for side in (-np.inf, np.inf))
        else:
            low, high = targets.interval(relation, rows, title, self.signed)
        if kind == "near":
            sd = np.broadcast_to(targets.spread(relation, bound, title, low), rows.count)
        if bound.offset is not None:
            low, high = low - bound.offset, high - bound.offset
        operator = bound.operator if signs is None else bound.operator.signed(signs)
        if rows.listed is not None and kind not in ("near", "proportional_to"):
            self._demand_on_absent_cell(origin)
        if sd is None and (bounds := _as_cell_block(operator, low, high, origin)):
            self.on_cells[origin] = bounds
        else:
            low, high = [side if side.ndim else np.full(rows.count, side) for side in (low, high)]
            self.on_sums[origin] = Block(operator, low, high, sd, precision=targets.precision(relation))

    def _demand_on_absent_cell(self, origin: Origin) -> None:
        """A sparse table's absent cells have no rows. The first that is asked not to be 0 gets an empty row."""
        rows = origin.rows
        for place, value in targets.demands_on_absent_cells(origin.constraint, rows, origin.name)[:1]:
            empty = SparseMatrix(sparse.csr_array((1, self.program.layout.size)))
            cell = RowLabels(rows.axes, np.unravel_index([place], rows.shape))
            low, high = np.sort([[value], [np.copysign(np.inf, value)]], axis=0)
            self.on_sums[replace(origin, rows=cell)] = Block(empty, low, high)


def _as_cell_block(operator: Operator, low: Floats, high: Floats, origin: Origin) -> CellBlock | None:
    """Rows that each hold one cell are bounds on cells, however they were spelt. The origin is told which."""
    if operator.is_cells:
        return CellBlock(None, low, high)
    if operator.axes is not None or len(operator.terms) > 1 or not operator.terms[0].source.is_written_out:
        return None
    matrix = operator.matrix()
    lengths = np.diff(matrix.indptr)
    if lengths.max(initial=0) > 1 or not matrix.data.all() or np.unique(matrix.indices).size < matrix.nnz:
        return None
    low, high = np.broadcast_to(low, lengths.shape), np.broadcast_to(high, lengths.shape)
    if ((lengths == 0) & ((low > 0) | (high < 0))).any():
        return None  # a demand on a cell that is not stored stays a row, for the conflict to name
    origin.picked, origin.coefficients = np.flatnonzero(lengths), matrix.data
    ends = low[origin.picked] / matrix.data, high[origin.picked] / matrix.data
    return CellBlock(matrix.indices, np.minimum(*ends), np.maximum(*ends))


def _picks_cells(expression: ex.Expression) -> bool:
    if isinstance(expression, ex.Selected):
        return _picks_cells(expression.inner)
    return isinstance(expression, (ex.Cells, ex.Diagonal, ex.BlockSum))


def _data(parts: Iterable[object]) -> list[Data]:
    """All the data within some constraints."""
    found: list[Data] = []
    for part in parts:
        if isinstance(part, Data):
            found.append(part)
        elif isinstance(part, _HOLDERS) and not isinstance(part, _WITHOUT_DATA):
            found += _data(part if isinstance(part, tuple) else vars(part).values())
    return found


def _symmetric(program: Program, axes: Sequence[Axis], title: str) -> Program:
    first, second = axes[0], axes[axis_position(axes, 1, title)]
    if first.labels != second.labels:
        raise ModelError(
            f"{title} needs the same labels on the first two axes, but {first.name!r} has {len(first):,} and "
            f"{second.name!r} has {len(second):,}, and only one has {unshared(first.labels, second.labels)}."
        )
    program, layout, signs = replace(program, symmetric=True), program.layout, program.signs
    differs = signs is not None and layout.mirrored(signs, 0) != signs
    if signs is not None and (differs & program.effective_prior.possible(layout.size)).any():
        raise ModelError(f"{title} needs each cell of a signed prior to have the sign of its mirror cell.")
    return program


def _require_sds(measurements: Sequence[Origin], has_prior_sd: bool) -> None:
    default = [origin.name for origin in measurements if origin.constraint.second is None]
    if default and has_prior_sd:
        raise ModelError(
            f"With {setting('prior_sd')}, each measurement is weighed against the prior, so {default[0]} needs an sd "
            "of its own, in its units.",
            constraint=default[0],
        )
    if 0 < len(default) < len(measurements):
        raise ModelError(
            f"Some near constraints have an sd, but {listing(default)} has none. Give an sd for all or for "
            "none: the default sd only ranks the targets against each other, and is not in their unit.",
            constraint=default[0],
        )


def _require_workable_unit(program: Program) -> None:
    """The most that any constraint demands sets the size of the table. Failing that, the least that one allows."""
    blocks: list[Block | CellBlock] = [*program.blocks, *program.cell_blocks]
    size = max([targets.ends(block.low)[1] for block in blocks], default=0.0)
    if not size and program.homogeneous:
        allowed = (block.high.max(initial=0, where=block.high < np.inf) for block in blocks)
        size = min(filter(None, allowed), default=0.0)
    require_in_range(size, MAX_FIGURE, "the targets")
