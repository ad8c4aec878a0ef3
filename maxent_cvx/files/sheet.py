"""From rows of cells, as they lie in a file, to the table among them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from maxent_cvx.errors import suggestion
from maxent_cvx.files.header import doubled_headings, filled, first_table_row, has_headings, has_side_title
from maxent_cvx.files.numbers import is_number, is_word
from maxent_cvx.files.options import Request
from maxent_cvx.files.table import SAMPLE, Column, FileTable, Row, column_letters, text_of
from maxent_cvx.files.words import ERROR_MARGIN, FOOTNOTE
from maxent_cvx.options import setting

MAX_SHEET_CELLS = 30_000_000
_RANGE = re.compile(r"([A-Z]{1,3})?(\d{1,9})?:([A-Z]{1,3})?(\d{1,9})?")


def table_in(lines: Iterable[Row], request: Request, delimiter: str | None = None) -> FileTable:
    """The table in some rows, without its titles, footnotes and empty rows and columns."""
    numbers, rows, left = _in_range(lines, request)
    notes, width = [], max(map(len, rows))
    lengths = [len(row) if delimiter else width for row in rows]  # only text shows where a row was ended
    rows = [(*row, *[""] * (width - len(row))) for row in rows]
    if not (request.options.fill_down or request.records) and has_side_title(rows):
        notes.append(f"Title column {column_letters(left)} left out.")
        rows = [row[1:] if filled(row[1:]) else row[:-1] for row in rows]
        left, lengths = left + 1, [length - 1 for length in lengths]
    start, headings = _table_start(rows, numbers, lengths, request)
    first = start + (headings is not None)
    repeats: list[Row] = rows[:first][-3:] if headings else []
    repeats += [(*headings[:2], *[""] * (len(headings) - 2))] if headings and headings[2:] else []
    body = [k for k in range(first, len(rows)) if rows[k] not in repeats]
    repeated = sorted({*numbers[first:]} - {numbers[k] for k in body})
    left_out = {"Title": numbers[:start], "Repeated heading": repeated}
    if headings and len(body) > 1 and _holds_units(rows[body[0]], rows[body[1]]):
        left_out["Unit"] = [numbers[body.pop(0)]]
    end = _footnotes_start(rows, numbers, lengths, body, headings or ())
    left_out["Footnote"] = [numbers[k] for k in body[end:]]
    cells = {numbers[k]: rows[k] for k in body[:end]}
    if not cells:
        raise request.error("there are headings but no rows of data.")
    if len(rows[0]) == 1:  # a lone column goes by position, so an empty line in it is a blank cell
        spacing = int(np.gcd.reduce(np.diff(numbers))) if len(cells) > 2 else 1
        span = range(numbers[start] + spacing * (first - start), max(cells) + 1, spacing)
        cells = {line: cells.get(line, ("",)) for line in span if line not in repeated}
    columns = [Column(column) for column in zip(*cells.values(), strict=True)]
    places = list(range(left, left + len(columns)))
    table = FileTable(request, None, columns, np.array(list(cells)), places, delimiter, left_out, notes)
    if headings is None:
        notes.append(f"Row {numbers[start]} was taken as data, not as headings.")
        return _without_spare_columns(table)
    table = replace(table, headings=list(map(text_of, headings)), headings_end=left + lengths[start])
    above = [] if request.records else rows[max(start - 2, 0) : start]
    return _without_spare_columns(_with_upper_headings(table, above))


def _in_range(lines: Iterable[Row], request: Request) -> tuple[list[int], list[Row], int]:
    """The rows in range that are not empty, their numbers, and the place of the table's first column."""
    text = request.options.range or ":"
    match = _RANGE.fullmatch(text.upper().replace("$", "").replace(" ", ""))
    if match is None:
        raise request.error(f"the range {text!r} is not of the form B3:K12, B:K or 3:12.", "range")
    left, right = max(_column_number(match[1]) - 1, 0), _column_number(match[3]) or None
    numbers, rows, width = [], [], 0
    for line, row in enumerate(lines, start=1):
        if match[4] and line > int(match[4]):
            break
        if line >= int(match[2] or 1) and filled(row := row[left:right]):
            numbers.append(line)
            rows.append(row)
            width = max(width, len(row))
            if width * len(rows) > MAX_SHEET_CELLS:
                raise request.error(
                    f"there are more than {MAX_SHEET_CELLS:,} cells, the limit for a table that needs "
                    "tidying. Save it as a plain rectangle in CSV, or as Parquet or OMX."
                )
    if not rows:
        raise request.error(f"there is no data{f' in the range {text}' * (text != ':')}.")
    wide = [row for row in rows if filled(row) > 1] or rows  # a title may begin to the left of its table
    if indent := next(j for j in range(width) if any(filled(row[j : j + 1]) for row in wide)):
        rows = [row[indent:] if filled(row[indent:]) else [c for c in row if c != ""] for row in rows]
    return numbers, rows, left + indent


def _column_number(letters: str | None) -> int:
    return sum(26**k * (ord(letter) - ord("A") + 1) for k, letter in enumerate(reversed(letters or "")))


def _table_start(
    rows: Sequence[Row], numbers: list[int], lengths: list[int], request: Request
) -> tuple[int, Row | None]:
    """The index of the table's first row, and its headings if it has any."""
    header = request.options.header
    if header and header not in numbers:
        raise request.error(f"row {header} is empty or out of range, so it is no header.", "header")
    start = numbers.index(header) if header else first_table_row(rows[:SAMPLE], numbers, request)
    if header or (request.records and header is None):
        for k in [start - 1] * (start > 0 and not header) + [start]:
            if headings := _with_corner(rows[k : k + SAMPLE], lengths[k:], request):
                return k, headings
        return start, rows[start]
    if header is None and not request.options.keys and (both := doubled_headings(rows)):
        return both
    headed = header is None and has_headings(rows[start : start + SAMPLE], request)
    for k in [start] * (header is None) + [start - 1] * (header is None and start > 0 and not headed):
        if headings := _with_corner(rows[k : k + SAMPLE], lengths[k:], request):
            return k, headings
    while not headed and start and numbers[start - 1] == numbers[start] - 1:
        like_title = lengths[start - 1] < lengths[start] or not is_word(rows[start][0])
        if like_title and filled(rows[start - 1]) == 1:
            break
        start -= 1  # a row with few values, which a title would be set apart from
        headed = header is None and has_headings(rows[start : start + SAMPLE], request)
        headed = None if header is None and filled(rows[start]) == 1 else headed
    if headed is None:
        line = numbers[start]
        raise request.error(
            f"row {line}, which begins with {text_of(rows[start][0])!r:.40}, may be headings or data. Give the "
            f"option {setting('header', line)} if it is headings, or {setting('header', 0)} if it is data.",
            "header",
        )
    return start, rows[start] if headed else None


def _with_corner(rows: Sequence[Row], lengths: list[int], request: Request) -> Row | None:
    """R writes nothing above the row labels, so that its headings start one cell early. These are moved."""
    (*names, last), body = rows[0], rows[1:]
    if not (body and names and last == "" and "" not in names and any(map(is_number, body[0][1:]))):
        return None
    side = [text_of(row[0]) for row in body]
    cut_short = set(lengths[1 : len(rows)]) == {lengths[0] + 1} and len(set(side)) == len(side)
    # In `zone,trips` over `A,1,200`, it is the comma in the number that makes the rows longer.
    heads_labels = request.is_heading(text_of(names[0])) and not (side[0] == "1" and len(side) > 2)
    heads_labels |= len(names) == 1 and request.is_heading(side[0])  # a title, over the real headings
    like_data = is_word(names[0]) and len(names) > 1 and all(map(is_number, names[1:]))
    is_square = text_of(names[0]) in side and all(row[-1] != "" for row in body[:-1])
    fits = (cut_short and not heads_labels and not like_data) or (is_square and is_word(names[0]))
    return ("", *names) if fits and any(row[-1] != "" for row in body) else None


def _holds_units(row: Row, below: Row) -> bool:
    """Whether a row under the headings has no label and no number, and words where the next has numbers."""
    over = [cell for cell, other in zip(row[1:], below[1:], strict=True) if is_number(other)]
    worded = any(is_word(cell) or cell == "-" for cell in over)
    return row[0] == "" and below[0] != "" and worded and not any(map(is_number, row))


def _footnotes_start(
    rows: Sequence[Row], numbers: list[int], lengths: list[int], body: list[int], headings: Row
) -> int:
    """Where in `body` the footnotes begin. A last label with only blanks beside it is still a row."""
    numeric = any(is_number(cell) for k in body[:3] for cell in rows[k][1:])
    spacing = np.diff([numbers[k] for k in body[:SAMPLE]]).min(initial=len(rows) * 2 if len(body) > 2 else 1)
    start = len(body)
    for position in range(len(body) - 1, 0, -1):
        k = body[position]
        row, first = rows[k], text_of(rows[k][0])
        marked = FOOTNOTE.fullmatch(first) and not FOOTNOTE.fullmatch(text_of(rows[body[0]][0]))
        alone = set(row) <= {row[0], ""} and (numeric or not filled(row[1:]))  # it may be once on each page
        prose = marked and (not any(map(is_number, row)) or first.partition(":")[0].isalpha())
        if first in headings[1:] or not (alone or prose) or (len(row) == 1 and is_number(first)):
            break
        apart = numbers[k] > numbers[k - 1] + spacing and is_word(first) and (" " in first or len(row) > 1)
        if marked or apart or lengths[k] < lengths[body[0]]:
            start = position
    return start


def _with_upper_headings(table: FileTable, above: Sequence[Row]) -> FileTable:
    """Use the rows above headings that repeat, as Estimate and MOE do under the name of each state."""
    lower = table.headings or []
    counts = Counter(lower[1:])
    first = next((j for j, name in enumerate(lower) if j and name and counts[name] > 1), 1)
    named = [heading for heading in lower[first:] if heading]
    if not (above and named) or filled(above[-1][1:]) < 2 or len(set(named)) > len(named) / 2:
        return table
    nearest = [text_of(cells[-1] if cells[-1] != "" else cells[0]) for cells in zip(*above, strict=True)]
    upper = [nearest[j] for j in accumulate((j * bool(text) for j, text in enumerate(nearest)), max)]
    wanted = table.request.options.column
    if wanted is not None and wanted not in named:
        raise table.error(f"no column is headed {wanted!r}. {suggestion(wanted, named)}", "column")
    parts = {wanted} if wanted else {name for name in named if not ERROR_MARGIN.fullmatch(name)}
    kept = [j for j, name in enumerate(lower) if j < first or name in parts]
    headings = [name or nearest[j] if j < first else name for j, name in enumerate(lower)]
    if len(parts) > 1:
        return replace(table, headings=headings, groups=upper).with_columns(kept)
    table.notes.append(f"The {parts.pop()!r} column under each heading was read.")
    table = table.asking(totals="drop") if ERROR_MARGIN.fullmatch(wanted or "") else table  # these do not add
    return replace(table.asking(column=None), headings=[*headings[:first], *upper[first:]]).with_columns(kept)


def _without_spare_columns(table: FileTable) -> FileTable:
    """Drop columns with no heading and no numbers, and the copies of the labels on each printed page."""

    def is_spare(j: int) -> bool:
        cells = table.columns[j].cells()
        if table.heading(j):
            return j > 0 and table.heading(j) == table.heading(0) and cells == table.columns[0].cells()
        beyond = not table.request.records and any(map(table.heading, range(j)))
        return not filled(cells) or (beyond and j > 1 and not any(map(is_number, cells)))

    return table.with_columns([j for j in range(len(table.columns)) if not is_spare(j)])
