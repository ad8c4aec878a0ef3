"""Numbers as people write them: decimal commas, thousands marks, and signs for a missing value."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.parallel import in_slabs
from maxent_cvx.errors import counted, listing, number
from maxent_cvx.file_options import ReadOptions
from maxent_cvx.files.table import Cell, FileTable
from maxent_cvx.files.words import SPREADSHEET_ERROR
from maxent_cvx.model.data import is_lazy
from maxent_cvx.options import setting

UNSAVED_FORMULA = "#FORMULA!"  # stands for a formula whose value the workbook does not hold
_MISSING = {"", "na", "n/a", "n.a.", "nan", "null", "none", "<na>", "..", "...", "…", ".", ":"}
_DASHES = {"-", "--", "–", "—", "−"}  # zero in some offices' tables, unknown in others'
_MARKS = str.maketrans("−–’\u00a0\u202f\u2009０１２３４５６７８９．，－", "--'   0123456789.,-")
_USUAL = re.compile(r"[0-9]+(?:[.,][0-9]*)?")
_CURRENCY = re.compile(r" ?[$€£¥₹] ?")


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?P<mark>[{thousands} '])(?:\d{{2,3}}(?P=mark))*\d{{3}}"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:(?:{digits})(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)


_GRAMMAR = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def parse(text: str, decimal: str) -> float | None:
    """The number that a text spells with this decimal mark, if it spells one."""
    text = _CURRENCY.sub("", text.translate(_MARKS)).removeprefix("'")
    if text.startswith("(") and text.endswith(")"):  # an accountant's negative
        text = "-" + text[1:-1]
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    if text.endswith("-"):
        text = "-" + text[:-1]
    match = _GRAMMAR[decimal].fullmatch(text)
    if match is None:
        return None
    return float((text.replace(match["mark"], "") if match["mark"] else text).replace(",", ".")) / scale


def is_number(cell: Cell) -> bool:
    if not isinstance(cell, str) or _USUAL.fullmatch(cell):
        return True
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def is_word(cell: Cell) -> bool:
    """Whether a cell is text that stands neither for a number nor for the lack of one."""
    if not isinstance(cell, str) or cell.casefold() in _MISSING or cell in _DASHES:
        return False
    return not is_number(cell) and not _is_error(cell)


def _is_error(text: str) -> bool:
    return bool(SPREADSHEET_ERROR.fullmatch(text)) or not text.strip("#")  # ### fills a narrow column


def is_whole(values: Any) -> bool:
    """Whether floats can all be integers with no loss."""
    return bool(np.all((values == np.round(values)) & (np.abs(values) < 2**53)))


def holds_numbers(cells: Iterable[Cell], options: ReadOptions) -> bool:
    """Whether a column is one of numbers, though a few of them may be mistyped."""
    marks = options.missing + options.zero
    return sum(1 if is_number(cell) else -(is_word(cell) and cell not in marks) for cell in cells) >= 0


def read_numbers(table: FileTable, columns: Sequence[int]) -> Floats:
    """The numbers in some columns, with NaN for a blank."""
    options, values = table.request.options, np.empty((len(columns), len(table)))
    if table.delimiter == "," and not (options.decimal or options.thousands):
        for k, column in enumerate(columns):
            if (plain := table.columns[column].plain(".")) is None:
                break
            values[k] = plain
        else:
            return values.T
    decimal = decimal_mark(table, columns)
    if decimal == ",":
        table.notes.append("Numbers were read with a decimal comma.")
    signs: set[str] = set()
    for k, column in enumerate(columns):
        plain = table.columns[column].plain(decimal)
        values[k] = _spelled_numbers(table, column, decimal, signs) if plain is None else plain
    table.notes.extend(sorted(signs))
    return values.T


def decimal_mark(table: FileTable, columns: Sequence[int]) -> str:
    """The mark that the first telling cell shows. 1.234 alone tells nothing, but 0.234 and 1.234,5 do."""
    options, doubt = table.request.options, None
    if stated := options.decimal or {",": ".", ".": ","}.get(options.thousands or ""):
        return stated
    for column in columns:
        cells = table.columns[column]
        for row in map(int, cells.holding("[.,]")):
            text = str(cells.items[row]).strip()
            point, comma = parse(text, "."), parse(text, ",")
            if (point is None) != (comma is None):
                return "," if point is None else "."
            if point is not None and options.thousands:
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


def narrowed(column: Any) -> Any:
    """A pandas column of floats as integers, if it can be."""
    if not column.count() or not is_whole(column.dropna()):
        return column
    return column.astype("Int64" if column.hasnans else "int64")


def _spelled_numbers(table: FileTable, column: int, decimal: str, signs: set[str]) -> Floats:
    """Read cell by cell what is more than digits, and add to `signs` a note for each kind of spelling met."""
    options, whole, values = table.request.options, table.columns[column], np.empty(len(table))
    rows = whole.holding(f"[^0-9{decimal}]")
    usual = np.delete(np.arange(len(table)), rows)
    if usual.size and (plain := whole.take(usual).plain(decimal)) is not None:
        values[usual] = plain
    else:  # a mark may be astray, as in 1.2.3
        rows = np.arange(len(table))
    cells = whole.take(rows).cells()
    known: dict[Cell, float] = {"": np.nan}
    for row, cell in zip(rows.tolist(), cells, strict=True):
        if not isinstance(cell, str) or cell in known:
            continue
        value = parse(cell, decimal)
        if cell in options.zero or (cell in _DASHES and options.blank == 0 and cell not in options.missing):
            value, note = 0.0, f"{cell!r} was taken as 0."
        elif cell in options.missing or cell.casefold() in _MISSING:
            value, note = np.nan, f"{cell!r} was taken as blank."
        elif cell.casefold() in ("true", "false"):
            value, note = float(cell.casefold() == "true"), "True and False were taken as 1 and 0."
        elif value is None:
            raise table.error(f"{table.cell_name(row, column)} {_fault(cell, decimal)}")
        elif cell.endswith("%"):
            note = "Percentages were taken as fractions of 1."
        else:
            mark = "," if decimal == "." else "."
            note = f"{mark!r} was taken as the mark between thousands." * (mark in cell)
        known[cell] = value
        signs.update([note] if note else [])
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
    kind = "which may mean zero or not known" if text in _DASHES else "which is not a number"
    kind = "a spreadsheet error" if _is_error(text) else kind
    return (
        f"holds {text!r:.60}, {kind}. Correct it, or give the option {setting('missing', text[:60])} to take "
        f"it as blank or {setting('zero', text[:60])} to take it as 0. The options {setting('header')}, "
        f"{setting('range')} and {setting('exclude')} say where the table lies."
    )


def settle_blanks(values: Floats, options: ReadOptions, notes: list[str]) -> Floats:
    """Apply the options missing, zero and blank to numbers, and note how blanks and zeros were taken."""
    lazy = is_lazy(values)  # then counting would take a pass
    for texts, meaning, word in ((options.missing, np.nan, "blank"), (options.zero, 0.0, "0")):
        if codes := [code for text in texts if (code := parse(text, ".")) is not None]:
            coded = np.isin(values, codes)
            values = np.where(coded, meaning, values) if lazy or coded.any() else values
            if not lazy and coded.any():
                which = listing(map(number, codes))
                notes.append(f"{counted(coded.sum(), 'cell')} of {which} taken as {word}.")
    flat = np.empty(0) if lazy else values.ravel("K")
    counts = in_slabs(lambda s: [np.count_nonzero(x) for x in (flat[s] == 0, np.isnan(flat[s]))], flat.shape)
    zeros, blanks = np.sum(counts, axis=0)
    if zeros:
        notes.append(f"{counted(zeros, 'cell')} of 0 taken as zero, not as unknown.")
    if blanks:
        taken = "not known" if options.blank is None else number(options.blank, 15)
        notes.append(f"{counted(blanks, 'blank cell')} taken as {taken}.")
    if options.blank is None or not (blanks or lazy):
        return values
    return np.where(np.isnan(values), options.blank, values)
