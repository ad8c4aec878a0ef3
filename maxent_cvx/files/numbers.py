"""The numbers in a table's columns, whatever their decimal mark and their signs for a missing value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.files.table import FileTable
from maxent_cvx.files.words import DASHES, MISSING, UNSAVED_FORMULA, Cell, is_error, is_number, parse
from maxent_cvx.options import setting


def read_numbers(table: FileTable, columns: Sequence[int]) -> Floats:
    """The numbers in some columns, with NaN for a blank."""
    request, values = table.request, np.empty((len(columns), len(table)))
    if table.delimiter == "," and not (request.decimal or request.thousands):
        for k, column in enumerate(columns):
            if (plain := table.columns[column].plain(".")) is None:
                break
            values[k] = plain
        else:
            return values.T
    decimal = decimal_mark(table, columns)
    if decimal == ",":
        request.note("Numbers were read with a decimal comma.")
    for k, column in enumerate(columns):
        plain = table.columns[column].plain(decimal)
        values[k] = _spelled_numbers(table, column, decimal) if plain is None else plain
    return values.T


def decimal_mark(table: FileTable, columns: Sequence[int]) -> str:
    """The mark that the first telling cell shows. 1.234 alone tells nothing, but 0.234 and 1.234,5 do."""
    request, doubt = table.request, None
    if stated := request.decimal or {",": ".", ".": ","}.get(request.thousands or ""):
        return stated
    for column in columns:
        cells = table.columns[column]
        for row in map(int, cells.holding("[.,]")):
            text = str(cells.items[row]).strip()
            point, comma = parse(text, "."), parse(text, ",")
            if (point is None) != (comma is None):
                return "," if point is None else "."
            if point is not None and request.thousands:
                return "." if "." in text else ","
            doubt = doubt or (point is not None and (text, row, column, point, comma))
    if not doubt or table.delimiter == ",":  # where commas part the cells, points part the decimals
        return "."
    text, row, column, point, comma = doubt
    raise table.error(
        f"{table.cell_name(row, column)} holds {text!r}, which is ambiguous. Give the option "
        f"{setting('decimal', '.')} to read it as {point:.15g}, or {setting('decimal', ',')} for {comma:.15g}.",
        "decimal",
    )


def _spelled_numbers(table: FileTable, column: int, decimal: str) -> Floats:
    """Read cell by cell what is more than digits, and note each kind of spelling met."""
    request = table.request
    whole = table.columns[column]
    values = np.empty(len(table))
    rows = whole.holding(f"[^0-9{decimal}]")
    usual = np.delete(np.arange(len(table)), rows)
    if usual.size and (plain := whole.take(usual).plain(decimal)) is not None:
        values[usual] = plain
    else:  # a mark may be astray, as in 1.2.3
        rows = np.arange(len(table))
    cells = whole.take(rows).cells()
    known: dict[Cell, float] = {"": np.nan}
    notes = set()
    for row, cell in zip(rows.tolist(), cells, strict=True):
        if not isinstance(cell, str) or cell in known:
            continue
        value = parse(cell, decimal)
        if cell in request.zero or (cell in DASHES and request.blank == 0 and cell not in request.missing):
            value, note = 0.0, f"{cell!r} was taken as 0."
        elif cell in request.missing or cell.casefold() in MISSING:
            value, note = np.nan, f"{cell!r} was taken as blank."
        elif cell.casefold() in ("true", "false"):
            value = float(cell.casefold() == "true")
            note = "True and False were taken as 1 and 0."
        elif value is None:
            raise table.error(f"{table.cell_name(row, column)} {_fault(cell, decimal)}")
        elif cell.endswith("%"):
            note = "Percentages were taken as fractions of 1."
        else:
            mark = "," if decimal == "." else "."
            note = f"{mark!r} was taken as the mark between thousands." * (mark in cell)
        known[cell] = value
        notes.add(note)
    request.note(*sorted(notes - {""}))
    values[rows] = [known[cell] if isinstance(cell, str) else cell for cell in cells]
    return values


def _fault(text: str, decimal: str) -> str:
    if text == UNSAVED_FORMULA:
        return "holds a formula with no saved value. Open the workbook in a spreadsheet and save it again."
    if is_number(text):
        return (
            f"holds {text!r:.60}, but the decimal mark of this table is {decimal!r}. Write every number "
            f"the same way, or give the option {setting('decimal')}."
        )
    kind = "which may mean zero or not known" if text in DASHES else "which is not a number"
    kind = "a spreadsheet error" if is_error(text) else kind
    return (
        f"holds {text!r:.60}, {kind}. Correct it, or give the option {setting('missing', text[:60])} to take "
        f"it as blank or {setting('zero', text[:60])} to take it as 0. The options {setting('header')}, "
        f"{setting('range')} and {setting('exclude')} say where the table lies."
    )


def narrowed(column: Any) -> Any:
    """A pandas column of floats as integers, if it can be."""
    if not column.count() or not is_whole(column.dropna()):
        return column
    return column.astype("Int64" if column.hasnans else "int64")


def is_whole(values: Any) -> bool:
    """Whether floats can all be integers with no loss."""
    return bool(np.all((values == np.round(values)) & (np.abs(values) < 2**53)))
