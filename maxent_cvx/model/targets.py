"""A relation as a block of the program: a low and a high for each row of its expression."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints, sparse
from maxent_cvx.core.operators import Margin, Operator, SparseMatrix, add, indicator, selection
from maxent_cvx.core.program import Block, CellBlock
from maxent_cvx.errors import ModelError
from maxent_cvx.limits import require_storable
from maxent_cvx.model.axes import axis_positions
from maxent_cvx.model.binding import Binder
from maxent_cvx.model.constraints import Relation
from maxent_cvx.model.mismatches import without_empty_classes
from maxent_cvx.model.rows import AffineMap, RowLabels
from maxent_cvx.model.statement import Origin
from maxent_cvx.options import setting

SHARED_AMONG = 10  # entries; the sum of a set of shares this small is always made from them
NO_LOW, NO_HIGH = np.array(-np.inf), np.array(np.inf)


def block_of(origin: Origin, binder: Binder, signs: Floats | None, signed: bool) -> Block | CellBlock:
    """The origin is told how the block's rows stand to the entries of its relation."""
    title = origin.name
    kind = origin.constraint.kind
    bound = binder.bind(origin.constraint.expression)
    if kind in ("near", "proportional_to"):
        if bound.operator.is_cells:
            binder.layout.require_in_memory(f"{title}.{kind}(...)")
        bound = bound.in_full([origin.constraint.target], f"the target of {title}")
    origin.rows = rows = bound.rows
    origin.constraint = relation = without_empty_classes(origin.constraint, rows.axes, title)
    if kind == "proportional_to":
        bound, known = _against_shares(origin, bound, binder)
        low, high = np.where(known, 0.0, NO_LOW), np.where(known, 0.0, NO_HIGH)
    else:
        low, high = interval(relation, rows, title, signed)
    sd = np.broadcast_to(_sd(relation, bound, title, low), rows.count) if kind == "near" else None
    if bound.offset is not None:
        low, high = low - bound.offset, high - bound.offset
    if unmet := demands_on_absent_cells(relation, rows, title):  # one empty row then shows the conflict
        place, value = unmet[0]
        empty = SparseMatrix(sparse.csr_array((1, binder.layout.size)))
        origin.rows = RowLabels(rows.axes, np.unravel_index([place], rows.shape))
        return Block(empty, *np.sort([[value], [np.copysign(np.inf, value)]], axis=0))
    operator = bound.operator if signs is None else bound.operator.signed(signs)
    if sd is None and (bounds := _as_cell_block(operator, low, high, origin)):
        return bounds
    low, high = [side if side.ndim else np.full(rows.count, side) for side in (low, high)]
    return Block(operator, low, high, sd, precision=precision(relation))


def interval(relation: Relation, rows: RowLabels, title: str, signed: bool) -> tuple[Floats, Floats]:
    """(low, high), each 0-d where it is the same for all rows."""
    low, high, kind = NO_LOW, NO_HIGH, relation.kind
    if kind in ("equals", "near"):
        low = high = rows.align(relation.target, f"the target of {title}", np.nan)
        least, most = ends(low)
        if least == 0 and most < np.inf:  # all are known, and none is negative
            return low, high
        rows.refuse(np.isinf(low), f"The target is infinite in {title}", "For an unknown one, use NaN")
        low, high = _known(low, NO_LOW), _known(low, NO_HIGH)
    if kind in ("at_least", "between"):
        low = _known(rows.align(relation.target, f"the lower bound of {title}", np.nan), NO_LOW)
        rows.refuse(low == np.inf, f"The lower bound is +inf in {title}", "For no bound, use NaN")
    if kind in ("at_most", "between"):
        data = relation.second or relation.target
        high = _known(rows.align(data, f"the upper bound of {title}", np.nan), NO_HIGH)
    if kind == "between":
        cause = "The lower bound {} is above the upper bound {} in " + title
        rows.refuse(low > high, cause, "Write between(low, high)", low, high)
    if high.min(initial=0) < 0:
        rows.refuse(high == -np.inf, f"The upper bound is −inf in {title}", "For no bound, use NaN")
        may_be_negative = relation.expression.operations & {"dot", "linear", "scaled", "sum"}
        if not (signed or kind == "near" or may_be_negative):
            unless = f"unless a prior has negative cells and {setting('signed', True)}"
            cause = "The value {} is negative in " + title
            rows.refuse(high < 0, cause, f"Cells are never negative, {unless}", high)
    return low, high


def demands_on_absent_cells(relation: Relation, rows: RowLabels, title: str) -> list[tuple[int, float]]:
    """The place and the value of a first bound on each side that 0 does not meet, among the entries with no row."""
    what, kind = f"the target of {title}", relation.kind
    if rows.listed is None or kind in ("near", "proportional_to"):
        return []
    floors = [] if kind == "at_most" else rows.first_unlisted(relation.target, 1, what)
    caps = [] if kind == "at_least" else rows.first_unlisted(relation.second or relation.target, -1, what)
    return floors + caps


def _sd(relation: Relation, bound: AffineMap, title: str, target: Floats) -> Floats:
    """The sd of each row of a measurement; 0 where there is no target."""
    known, rows = np.isfinite(target), bound.rows
    if relation.second is None:
        # The row's largest weight makes the sd scale with the weights' unit, as the target does.
        largest = bound.operator.largest()
        return np.sqrt(np.abs(np.where(known, target, 0.0))) * np.sqrt(np.where(largest > 0, largest, 1.0))
    sd = np.where(known, rows.align(relation.second, f"the sd of {title}", np.nan), 0.0)
    remedy = "Give each measurement an sd of 0 or more"
    rows.refuse(~(np.isfinite(sd) & (sd >= 0)), f"The sd is {{}} in {title}", remedy, sd)
    return sd


def shares(relation: Relation, rows: RowLabels, title: str, empty: Bools) -> tuple[Floats, Ints]:
    """Each entry's share, or NaN if it is not known, and the set in which the shares add up to 1."""
    if not rows.axes:
        raise ModelError(f"{title} is a single number, so it cannot be proportional_to anything.")
    what, data = f"the shares of {title}", relation.target
    given = np.broadcast_to(rows.align(data, what, np.nan), rows.count)
    if np.isnan(given).any():
        left_out = np.isnan(rows.align(replace(data, values=np.ones_like(data.values)), what, np.nan))
        rows.refuse(left_out & ~empty, f"No share is given in {title}", "If it is not known, give None")
    remedy = "Each share must be a number, 0 or more"
    rows.refuse((given < 0) | (given == np.inf), f"The share is {{}} in {title}", remedy, given)
    if not (given > 0).any():
        raise ModelError(f"The shares of {title} are all 0 or not known. At least one must be positive.")
    sets = rows.sets(axis_positions(rows.axes, relation.within, title))
    given = given / np.nanmax(given)
    with np.errstate(invalid="ignore"):  # nothing is known of a set whose shares are all 0
        return given / np.bincount(sets, np.nan_to_num(given))[sets], sets


def _against_shares(origin: Origin, bound: AffineMap, binder: Binder) -> tuple[AffineMap, Bools]:
    """expression − shares × the sum of the set's entries that have one, which `proportional_to` holds at 0."""
    layout, empty = binder.layout, binder.empty(bound)
    given, sets = shares(origin.constraint, bound.rows, origin.name, empty)
    # A positive share of an entry that can hold nothing would be met only by emptying the rest of its set.
    known = ~np.isnan(given)
    is_filled = np.bincount(sets, ~empty & known)[sets] > 0
    origin.shares, origin.empty = given, np.flatnonzero(empty & (given > 0) & is_filled)
    adding = sparse.csr_array(indicator(sets, int(sets.max()) + 1) * known)
    operator, mixed_size = bound.operator, int(np.square(np.bincount(sets)).sum())
    if known.all() and operator.is_partition and (operator.axes or not sets.any()):
        within = sorted(axis_positions(bound.rows.axes, origin.constraint.within, origin.name))
        whole: Operator = Margin(layout, tuple(operator.axes[k] for k in within) if operator.axes else ())
    elif layout.in_memory and mixed_size > max(operator.entries, SHARED_AMONG * len(sets)):
        layout.require_storable()  # reading the cells is cheaper than mixing each entry with all of its set
        whole = SparseMatrix(sparse.csr_array(adding @ operator.matrix()))
    else:
        require_storable(mixed_size, origin.name, "Use smaller sets of shares.")
        whole = operator.mixed(adding)
    sharing = sparse.csr_array(selection(sets, adding.shape[0]) * -np.nan_to_num(given)[:, None])
    offset = None if bound.offset is None else bound.offset + sharing @ (adding @ bound.offset)
    return AffineMap(add([operator, whole.mixed(sharing)]), bound.rows, offset), known


def precision(relation: Relation) -> float:
    """The relative round-off of a target in single precision. Whole numbers are exact while it has the digits."""
    values, rounding = relation.target.values, relation.target.rounding
    exact = not rounding or ((values == np.floor(values)) & (np.abs(values) * rounding < 2)).all()
    return 0.0 if exact else rounding


def ends(values: Floats) -> tuple[float, float]:
    """The least and the greatest of the values and 0, or NaN. On a few values, argmax is far quicker than max."""
    if isinstance(values, np.ndarray) and 0 < values.size < 1000:
        return min(values.item(values.argmin()), 0), max(values.item(values.argmax()), 0)
    return values.min(initial=0), values.max(initial=0)


def _known(values: Floats, unknown: Floats) -> Floats:
    return np.where(np.isnan(values), unknown, values) if np.isnan(values.min(initial=0)) else values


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
