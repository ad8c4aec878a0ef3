"""Rows and columns that are sums of the others, and so are not labels of an axis."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from maxent_cvx.arrays import Bools, Floats
from maxent_cvx.errors import listing, number
from maxent_cvx.files.table import Table
from maxent_cvx.files.words import LIKE_TOTAL, MAYBE_TOTAL, TOTAL

_ROUNDING = 0.01  # printed totals are rounded, and now and then mistyped


def find_totals(labels: Sequence[str], values: Floats, table: Table, kind: str) -> Bools:
    """Which labels name totals. `values` has a row for each, and no columns if there is nothing to add."""
    sure = np.array([bool(TOTAL.fullmatch(label)) for label in labels])
    likely = np.array([bool(LIKE_TOTAL.fullmatch(label)) for label in labels]) & ~sure
    possible = np.array([not label or bool(MAYBE_TOTAL.fullmatch(label)) for label in labels]) & ~sure
    parts = ~(sure | likely | possible)
    found = sure.copy()
    if not parts.any():
        return sure if not sure.all() else np.zeros_like(sure)
    for k in np.flatnonzero(likely | possible)[:1000]:
        found[k] = _adds_up(values, k, parts, fewest=1 if likely[k] else 2) if values.size else likely[k]
        if likely[k] and not found[k]:
            raise table.error(
                f"the {kind} {labels[k]!r} looks like a total, but is not the sum of the {kind}s beside it. "
                f"Give the option exclude={labels[k]!r} to leave it out, or totals='keep' if it is a label."
            )
    return found


def _adds_up(values: Floats, row: int, parts: Bools, fewest: int, tolerance: float = _ROUNDING) -> bool:
    """Whether in most columns a row is the sum of a run of parts that ends just above it or starts below."""
    step = max(values.shape[1] // 50, 1)
    values = np.nan_to_num(values[:, ::step], posinf=0.0, neginf=0.0)
    total = values[row]
    telling = total != 0
    if not telling.any():
        return bool(fewest == 1)
    for run in (values[:row][parts[:row]][::-1], values[row + 1 :][parts[row + 1 :]]):
        sums = np.cumsum(run[:, telling], axis=0)[fewest - 1 :]
        close = np.abs(sums - total[telling]) <= tolerance * np.abs(total[telling])
        if (close.mean(axis=1) > 0.7).any():
            return True
    return False


def matrix_totals(
    rows: Sequence[str], columns: Sequence[str], values: Floats, table: Table
) -> tuple[Bools, Bools]:
    """The rows and the columns of a matrix to leave out, with a note of each."""
    in_rows = find_totals(rows, values, table, "row")
    in_columns = find_totals(columns, values.T, table, "column")
    named, shared = in_columns.copy(), set(rows) & set(columns)
    if values.size and len(shared) > 4 and len(shared) >= len(rows) - 3:
        in_rows |= _unnamed_totals(rows, columns, values, in_rows)
        in_columns |= _unnamed_totals(columns, rows, values.T, in_columns)
    elif values.size and not (in_rows.any() or in_columns.any()) and _is_bordered(rows, columns, values):
        in_rows[-1] = in_columns[-1] = True
    note_totals(rows, in_rows, values[:, ~in_columns] if in_rows.any() else values, table, "row")
    note_totals(columns, in_columns, values[~in_rows].T if in_columns.any() else values, table, "column")
    zones = {row for row, total in zip(rows, in_rows, strict=True) if not total}
    if in_columns.any() and zones <= set(columns):
        in_columns |= _beyond_totals(columns, named if named.any() else in_columns, zones, table)
    return in_rows, in_columns


def _unnamed_totals(rows: Sequence[str], columns: Sequence[str], values: Floats, known: Bools) -> Bools:
    """Totals such as 'Outflow' at the edge of a table of flows between zones.

    A sum alone proves nothing: with row totals 1, 2, 3 and 6, the most likely table's last row is the sum
    of the others. So the row must also be no zone, and the table no such product.
    """
    place = {label: j for j, label in enumerate(columns)}
    found = np.zeros_like(known)
    for k in {0, len(rows) - 2, len(rows) - 1}:
        is_zone = rows[k] in place and not np.isnan(values[k, place[rows[k]]])
        if not is_zone and not known[k] and not rows[k].startswith("'"):
            others = ~known & (np.arange(len(rows)) != k)
            corner = np.nan_to_num(values[:6, :6], posinf=0.0, neginf=0.0)
            found[k] = (
                _adds_up(values, k, others, max(4, len(rows) // 2), 1e-3)
                and np.linalg.matrix_rank(corner) > 1
            )
    return found


def _is_bordered(rows: Sequence[str], columns: Sequence[str], values: Floats) -> bool:
    """Whether a few zones have sums both below and beside them, such as Attractions and Productions."""
    if len(rows) < 3 or set(rows[:-1]) != set(columns[:-1]) or rows[-1] == columns[-1]:
        return False
    cells = np.nan_to_num(values, posinf=0.0, neginf=0.0)
    return np.linalg.matrix_rank(cells[:-1, :-1]) > 1 and all(
        np.allclose(lines[:-1, :-1].sum(axis=0), lines[-1, :-1], rtol=1e-3, atol=0)
        for lines in (cells, cells.T)
    )


def _beyond_totals(columns: Sequence[str], totals: Bools, zones: set[str], table: Table) -> Bools:
    """Columns such as 'Net migration', which a column of totals parts from all the zones."""
    first, last = np.flatnonzero(totals)[[0, -1]]
    beyond = np.zeros_like(totals)
    for part in (slice(0, first), slice(last + 1, None)):
        beyond[part] = zones.isdisjoint(columns[part])
    if beyond.any():
        names = listing(repr(columns[j]) for j in np.flatnonzero(beyond).tolist())
        table.notes.append(f"Left out as lying beyond the totals, and not among the rows: {names}.")
    return beyond


def note_totals(labels: Sequence[str], totals: Bools, values: Floats, table: Table, kind: str) -> None:
    """Say which totals were left out, and whether a lone one disagrees with its cells."""
    found = np.flatnonzero(totals)
    if not found.size:
        return
    names = listing(repr(labels[k]) if labels[k] else "with no label" for k in found.tolist())
    note = f"Total {kind}{'s' * (found.size > 1)} {names} left out."
    if found.size == 1 and values.size and np.isfinite(values[found]).all() and not np.isinf(values).any():
        printed, summed = values[found].sum(), np.nansum(values[~totals])
        if abs(printed - summed) > 1e-9 * abs(printed):
            note += f" It comes to {number(printed)}, but the cells to {number(summed)}."
    table.notes.append(note)
