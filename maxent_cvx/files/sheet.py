"""From rows of cells, as they lie in a file, to the table among them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.files.borders import doubled_headings, has_side_title
from maxent_cvx.files.header import Request, filled, first_table_row, has_headings
from maxent_cvx.files.numbers import is_number, is_word
from maxent_cvx.files.table import (
    FOOTNOTE_ROW,
    SAMPLE,
    Column,
    ListColumn,
    Row,
    Table,
    column_letters,
    text_of,
)
from maxent_cvx.files.words import ERROR_MARGIN, FOOTNOTE

MAX_SHEET_CELLS = 30_000_000
_RANGE = re.compile(r"([A-Z]{1,3})?(\d{1,9})?:([A-Z]{1,3})?(\d{1,9})?")


def table_in(lines: Iterable[tuple[int, Row]], request: Request, delimiter: str | None = None) -> Table:
    """The table in some numbered rows, without its titles, footnotes and empty rows and columns."""
    numbers, rows, left, lengths = _rectangle(lines, request)
    notes = []
    if not request.options.fill_down and has_side_title(rows):
        notes.append(f"Title column {column_letters(left)} left out.")
        rows = [row[1:] if filled(row[1:]) else row[:-1] for row in rows]
        left, lengths = left + 1, [length - 1 for length in lengths]
    lengths = lengths if delimiter else [0] * len(rows)  # only text shows where a row was ended
    if request.options.header is None and not request.options.keys and (both := doubled_headings(rows)):
        start, headed = both[0], True
        rows[start] = both[1]
    else:
        start, headed = _table_start(rows, numbers, request)
    heading_rows = rows[: start + 1] if headed else []
    body = [k for k in range(start + headed, len(rows)) if rows[k] not in heading_rows[-3:] or k == start]
    repeated = sorted({*numbers[start + headed :]} - {numbers[k] for k in body})
    left_out = {"Title": numbers[:start], "Repeated heading": repeated}
    if headed and len(body) > 1 and _holds_units(rows[body[0]], rows[body[1]]):
        left_out["Unit"] = [numbers[body.pop(0)]]
    end = _footnotes_start(rows, numbers, lengths, body, rows[start])
    left_out[FOOTNOTE_ROW] = [numbers[k] for k in body[end:]]
    body = body[:end]
    if not body:
        raise ModelError(f"{request.source} has headings but no rows of data.")
    columns: list[Column] = [ListColumn(cells) for cells in zip(*(rows[k] for k in body), strict=True)]
    headings = [text_of(cell) for cell in rows[start]] if headed else None
    places = list(range(left, left + len(columns)))
    row_numbers = np.array([numbers[k] for k in body])
    table = Table(request.source, headings, columns, row_numbers, places, delimiter, left_out, notes)
    if headed:
        table = replace(_with_corner(table), headings_end=left + lengths[start] if delimiter else None)
        table = _with_upper_headings(table, rows[max(start - 2, 0) : start], request)
    else:
        table.notes.append(f"Row {numbers[start]} was taken as data, not as headings.")
    return _without_spare_columns(table)


def _rectangle(
    lines: Iterable[tuple[int, Row]], request: Request
) -> tuple[list[int], list[Row], int, list[int]]:
    """The row numbers, rows of one length, first column and lengths as saved, of the cells in range."""
    top, bottom, left, right = _bounds(request)
    numbers, rows, width = [], [], 0
    for line, row in lines:
        if bottom is not None and line > bottom:
            break
        if line >= top and filled(row := row[left:right]):
            numbers.append(line)
            rows.append(row)
            width = max(width, len(row))
            if width * len(rows) > MAX_SHEET_CELLS:
                raise ModelError(
                    f"{request.source} has more than {MAX_SHEET_CELLS:,} cells, the limit for a table that "
                    "needs tidying. Save it as a plain rectangle in CSV, or as Parquet or OMX."
                )
    if not rows:
        where = f" in the range {request.options.range}" if request.options.range else ""
        raise ModelError(f"{request.source} holds no data{where}.")
    indents = sorted(next(j for j, cell in enumerate(row) if cell != "") for row in rows[:SAMPLE])
    wide = [next(j for j, cell in enumerate(row) if cell != "") for row in rows[:SAMPLE] if filled(row) > 1]
    indent = min(wide or indents)  # a title may begin to the left of its table
    if indent and any(filled(row[:indent]) and filled(row) > 1 for row in rows):
        indent = 0
    if indent:
        rows = [
            row[indent:] if filled(row[indent:]) else [cell for cell in row if cell != ""] for row in rows
        ]
    padded = [tuple(row) + ("",) * (width - indent - len(row)) for row in rows]
    return numbers, list(padded), left + indent, [len(row) for row in rows]


def _bounds(request: Request) -> tuple[int, int | None, int, int | None]:
    """The first and last row numbers, and the slice of columns, that the option range gives."""
    text = request.options.range or ":"
    match = _RANGE.fullmatch(text.upper().replace("$", "").replace(" ", ""))
    if match is None:
        raise ModelError(f"The range {text!r} for {request.source} is not of the form B3:K12, B:K or 3:12.")
    left, top, right, bottom = match.groups()
    first, last = (
        sum(26**k * (ord(letter) - ord("A") + 1) for k, letter in enumerate(reversed(letters or "")))
        for letters in (left, right)
    )
    return int(top or 1), int(bottom) if bottom else None, max(first - 1, 0), last or None


def _table_start(rows: Sequence[Row], numbers: list[int], request: Request) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row holds headings."""
    header = request.options.header
    if header:
        if header not in numbers:
            raise ModelError(
                f"In {request.source}, row {header} is empty or out of range, so it is no header."
            )
        return numbers.index(header), True
    start = first_table_row(rows[:SAMPLE], numbers, request)
    headed = header is None and has_headings(rows[start : start + SAMPLE], numbers[start], request)
    while not headed and start and numbers[start - 1] == numbers[start] - 1 and filled(rows[start - 1]) > 1:
        start -= 1  # a short first row of data, as in a triangle
    return start, headed


def _holds_units(row: Row, below: Row) -> bool:
    """Whether a row under the headings has no label, and no number where the next row has."""
    return row[0] == "" and below[0] != "" and any(map(is_number, below[1:])) and not any(map(is_number, row))


def _footnotes_start(
    rows: Sequence[Row], numbers: list[int], lengths: list[int], body: list[int], headings: Row
) -> int:
    """Where in `body` the footnotes begin. A last label with only blanks beside it is still a row."""
    numeric = any(is_number(cell) for k in body[:3] for cell in rows[k][1:])
    start = len(body)
    for position in range(len(body) - 1, 0, -1):
        k = body[position]
        row, first = rows[k], text_of(rows[k][0])
        prose = bool(FOOTNOTE.fullmatch(first))
        alone = set(row) <= {row[0], ""} and (numeric or prose or not filled(row[1:]))  # once on each page
        cut_short = lengths[k] < lengths[body[0]]
        remark = numeric and not any(map(is_number, row)) and any(map(is_word, row[1:]))
        sourced = _cites(row) and not _cites(rows[body[0]])
        if first in headings[1:] or not (alone or sourced or (prose and (remark or cut_short))):
            break
        after_gap = numbers[k] > numbers[k - 1] + 1
        if prose or cut_short or (after_gap and (" " in first or filled(headings) > 1)):
            start = position
    return start


def _cites(row: Row) -> bool:
    return text_of(row[0]).casefold().startswith(("source:", "note:", "notes:", "sources:"))


def _with_corner(table: Table) -> Table:
    """R writes a matrix's headings with nothing above the row labels, so that they start one cell early."""
    headings = table.headings or []
    if len(headings) < 3 or headings[-1] or not all(headings[:-1]) or "" in table.columns[-1].cells():
        return table
    return replace(table, headings=["", *headings[:-1]]) if headings[0] in table.columns[0].cells() else table


def _with_upper_headings(table: Table, above: Sequence[Row], request: Request) -> Table:
    """Use the rows above headings that repeat, as Estimate and MOE do under the name of each state."""
    lower = table.headings or []
    named = [heading for heading in lower[1:] if heading]
    if not above or filled(above[-1][1:]) < 2 or len(set(named)) > len(named) / 2:
        return table
    nearest = [
        next((text_of(c) for c in reversed(cells) if c != ""), "") for cells in zip(*above, strict=True)
    ]
    upper = [nearest[j] for j in accumulate((j * bool(text) for j, text in enumerate(nearest)), max)]
    wanted = request.options.column
    if wanted is not None and wanted not in named:
        raise table.error(f"no column is headed {wanted!r}. {suggestion(wanted, named)}")
    parts = {wanted} if wanted else {name for name in named if not ERROR_MARGIN.fullmatch(name)}
    first = next(j for j, name in enumerate(lower) if j and lower.count(name) > 1 and name)
    kept = [j for j, name in enumerate(lower) if j < first or name in parts]
    headings = [name or nearest[j] if j < first else name for j, name in enumerate(lower)]
    if len(parts) > 1:
        return replace(table, headings=headings, groups=upper).with_columns(kept)
    table.notes.append(f"The {parts.pop()!r} column under each heading was read.")
    table = replace(table, headings=[*headings[:first], *upper[first:]]).with_columns(kept)
    return replace(table, part=wanted)


def _without_spare_columns(table: Table) -> Table:
    """Drop columns with no heading and no numbers, and the copies of the labels on each printed page."""
    labels = table.columns[0].cells()

    def is_spare(j: int) -> bool:
        cells = table.columns[j].cells()
        if table.heading(j):
            return j > 0 and table.heading(j) == table.heading(0) and cells == labels
        remarks = j > 1 and table.headings is not None and not any(map(is_number, cells))
        return remarks or not filled(cells)

    return table.with_columns([j for j in range(len(table.columns)) if not is_spare(j)])
