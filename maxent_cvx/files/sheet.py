"""From rows of cells, as they lie in a file, to the table among them: its headings, its body and its end."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, islice

import numpy as np

from maxent_cvx.errors import suggestion
from maxent_cvx.files import words
from maxent_cvx.files.formats import Request
from maxent_cvx.files.table import SAMPLE, Column, FileTable
from maxent_cvx.files.words import Row, filled, holds_numbers, is_number, is_word, look, text_of
from maxent_cvx.options import setting

MAX_SHEET_CELLS = 30_000_000
_COLUMNS_SEEN = 40  # enough to tell a heading from data
_TITLE_ROWS = 30
_RANGE = re.compile(r"([A-Z]{1,3})?(\d{1,9})?:([A-Z]{1,3})?(\d{1,9})?")


def table_in(lines: Iterable[Row], request: Request, delimiter: str | None = None) -> FileTable:
    """The table in some rows, without its titles, footnotes and empty rows and columns."""
    numbers, rows, left = _in_range(lines, request)
    is_bare = [len(row) == 1 and is_number(row[0]) and delimiter is not None for row in rows]
    after = len(np.trim_zeros(is_bare, "b"))
    if after and all(words.FOOTNOTE.fullmatch(text_of(row[0])) for row in rows[after:]):
        rows[after:] = [
            row[:1] for row in rows[after:]
        ]  # under a lone column, a comma only cuts prose in two
    width = max(map(len, rows))
    lengths = [len(row) if delimiter else width for row in rows]  # only text shows where a row was ended
    rows = [(*row, *[""] * (width - len(row))) for row in rows]
    if not (request.fill_down or request.records) and _has_side_title(rows):
        request.note(f"Title column {words.column_letters(left)} left out.")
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
    are_labels = filled((headings or ())[1:]) and all(is_bare[k] for k in body[:end])
    if (are_labels or sum(is_bare[:start]) > len(cells)) and not (request.header or request.records):
        first, last = np.compress(is_bare, numbers)[[0, -1]]
        raise request.error(
            f"the numbers from row {first} stand alone, but another row has several cells. If they are "
            f"the values, give the option {setting('range', f'{first}:{last}')}.",
            "range",
        )
    if not any(filled(row[1:]) for row in rows[start:]):  # in a lone column, an empty line is a blank cell
        spacing = int(np.gcd.reduce(np.diff(numbers))) if len(cells) > 2 else 1
        span = range(numbers[start] + spacing * (first - start), max(cells) + 1, spacing)
        if span[0] not in cells and not (request.header or request.records):
            raise request.error(
                f"row {numbers[start]} may be a title, or the heading of a column whose first value is blank. Give "
                f"the option {setting('range', f'{min(cells)}:')} for a title, or {setting('header', numbers[start])} "
                "for a heading.",
                "header",
            )
        cells = {line: cells.get(line, ("",) * len(rows[0])) for line in span if line not in repeated}
    columns = [Column(column) for column in zip(*cells.values(), strict=True)]
    places = list(range(left, left + len(columns)))
    table = FileTable(request, None, columns, np.array(list(cells)), places, delimiter, left_out)
    if headings is None:
        request.note(f"Row {numbers[start]} was taken as data, not as headings.")
        return _without_spare_columns(table)
    table = replace(table, headings=list(map(text_of, headings)), headings_end=left + lengths[start])
    above = [] if request.records else rows[max(start - 2, 0) : start]
    return _without_spare_columns(_with_upper_headings(table, above))


def _in_range(lines: Iterable[Row], request: Request) -> tuple[list[int], list[Row], int]:
    """The rows in range that are not empty, their numbers, and the place of the table's first column."""
    text = request.range or ":"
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
    header = request.header
    if header and header not in numbers:
        raise request.error(f"row {header} is empty or out of range, so it is no header.", "header")
    start = numbers.index(header) if header else _first_table_row(rows[:SAMPLE], numbers, lengths, request)
    if header or (request.records and header is None):
        for k in [start - 1] * (start > 0 and not header) + [start]:
            if headings := _with_corner(rows[k : k + SAMPLE], lengths[k:], request):
                return k, headings
        return start, rows[start]
    if header is None and not request.keys and (both := _doubled_headings(rows)):
        return both
    headed = header is None and _has_headings(rows[start : start + SAMPLE], request)
    for k in [start] * (header is None) + [start - 1] * (header is None and start > 0 and not headed):
        if headings := _with_corner(rows[k : k + SAMPLE], lengths[k:], request):
            return k, headings
    while not headed and start and numbers[start - 1] == numbers[start] - 1:
        like_title = lengths[start - 1] < lengths[start] or not is_word(rows[start][0])
        if like_title and filled(rows[start - 1]) == 1:
            break
        start -= 1  # a row with few values, which a title would be set apart from
        headed = header is None and _has_headings(rows[start : start + SAMPLE], request)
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


def _first_table_row(
    rows: Sequence[Row], numbers: Sequence[int], lengths: list[int], request: Request
) -> int:
    """The index of the first row that is no title. `rows` are the first few, of one length and not empty."""
    spans = [filled(row[1:]) for row in rows]
    lone = len(np.trim_zeros(spans, "b")) or 1  # from here on each row has one cell
    if lone <= 2 and _are_titles(rows, numbers, lengths, lone, request):
        return lone
    usual = sorted(span for span in spans if span) or [0]
    first = next(k for k, span in enumerate(spans) if span >= 0.75 * usual[(len(usual) - 1) // 2])
    numeric = _numeric_columns(rows[first + 1 :], request)
    # A title may fill as many cells as the table does. Then a gap or a known name shows the real headings.
    for k in range(first + 1, min(len(rows) - 1, _TITLE_ROWS)):
        if sum(any(is_number(row[j]) for j in numeric) for row in rows[first:k]) > 1:
            break
        apart = numbers[k] > numbers[k - 1] + 1 or request.is_heading(text_of(rows[k][0]))
        if apart and numeric and rows[k] != rows[first] and all(is_word(rows[k][j]) for j in numeric):
            return k
    return first


def _are_titles(
    rows: Sequence[Row], numbers: Sequence[int], lengths: list[int], count: int, request: Request
) -> bool:
    """Whether the first rows are prose, set apart above a lone column of numbers. A comma may cut prose in two."""
    if len(rows) < count + 3 or numbers[count] == numbers[count - 1] + 1 or not is_number(rows[count + 1][0]):
        return False
    first, *others = filter(None, map(text_of, rows[count - 1]))
    if not others:
        return (
            " " in first
            and is_word(first)
            and not (request.is_heading(first) or words.VALUE.fullmatch(first))
        )
    are_headings = request.is_heading(first) and is_word(others[0])
    return set(lengths[count : len(rows)]) == {1} and is_word(first) and not are_headings


def _numeric_columns(body: Sequence[Row], request: Request) -> list[int]:
    """Those after the first column that hold numbers."""
    columns = islice(enumerate(zip(*body, strict=True)), 1, _COLUMNS_SEEN)
    return [j for j, cells in columns if any(map(is_number, cells)) and holds_numbers(cells, request.marks)]


def _has_headings(rows: Sequence[Row], request: Request) -> bool | None:
    """Whether the first of these rows names the columns, or None if that is in doubt."""
    first, body = rows[0], [row for row in rows[1:] if row != rows[0]] or rows[1:]
    corner, *top = map(text_of, first)
    side = [text_of(row[0]) for row in body]
    if not body:
        return not any(map(is_number, first)) or (any(map(is_word, top)) and request.is_heading(corner))
    numeric = _numeric_columns(body, request)
    if any(
        is_word(first[j]) and re.search(r"[^\W\d]", top[j - 1]) and first[j] not in request.marks
        for j in numeric
    ):
        return True
    if request.column in (corner, *top) or corner in (request.keys or ()) or "\\" in corner:
        return True
    if not any(map(is_word, (corner, *side))) and (numeric or not any(top)):
        return _heads_numbers(top, side, rows)
    if not corner and all(side):
        return True
    if corner in side:
        return False
    if numeric and any(map(is_number, top)):
        return _numbers_are_headings(corner, top, body, request)
    columns = [list(map(text_of, cells)) for cells in islice(zip(first, *body, strict=True), _COLUMNS_SEEN)]
    if any(head in below for head, *below in columns if head) or (numeric and not any(map(is_word, top))):
        return False
    if request.is_heading(corner) and not any(text[:5] == corner[:5] for text in side):  # Zone 1, Zone 2
        return True
    if words.VALUE.fullmatch(corner) or any(any(below) and _stands_out(x, below) for x, *below in columns):
        return True
    return False if look(corner) in map(look, side) and (not top or "9" in look(corner)) else None


def _stands_out(text: str, below: list[str]) -> bool:
    """Whether a word is of another kind than those below it: over codes, or in lower case over capitals."""
    over_codes = len(set(map(look, below))) == 1 and "9" in look(below[0]) and below[0].isalnum()
    lower = text.islower() and not any(map(str.islower, below))
    return is_word(text) and (
        not any(map(is_word, below)) or ("9" not in look(text) and (over_codes or lower))
    )


def _heads_numbers(top: list[str], side: list[str], rows: Sequence[Row]) -> bool | None:
    """In a table with no word: numbered zones head it, but a symmetric matrix also repeats its first row."""
    size = min(len(top), len(side))
    mirrored = top[:size] == side[:size] and len(set(top)) == len(top) and all(map(str.isdecimal, top))
    symmetric = all(rows[i][j] == rows[j][i] for i in range(size + 1) for j in range(i))
    zones = mirrored and (not symmetric or size >= 10 or _counts_up(top))
    if rows[0][0] != "":
        return zones and size > 2
    if zones or not top or any(rows[k][k] != "" for k in range(size + 1)):
        return all(side)
    return True if set(top) == set(side) and not symmetric else None  # the corner may lie on a blank diagonal


def _numbers_are_headings(corner: str, top: list[str], body: Sequence[Row], request: Request) -> bool | None:
    """Whether a first row of a word and then numbers, such as `Industry,2000`, holds headings."""
    body = [row for row in body if filled(row) > 1] or body
    names = [text for text in top if text]
    side = [text_of(row[0]) for row in body]
    if len(set(names)) < len(names):
        return False
    known = request.names_axis(corner) or all(map(request.is_heading, re.split("[ _]", corner)))
    odd, alike = _stands_out(corner, side), look(corner) in map(look, side)
    odd |= known and ("/" in corner or all("9" in look(text) for text in side))
    years = all(text.isdecimal() and 1900 <= int(text) <= 2100 for text in names)
    shaped = set(names) <= set(side) or _counts_up(names) or names == ["0"]
    odd |= years and _counts_up(names)
    if (odd and (known or years or len(top) > 1 or request.ndim == 2)) or ((known or odd) and shaped):
        return True
    if known or odd or (years and not alike):
        return None
    return None if len(top) > 1 and not any(map(is_word, top)) else False


def _counts_up(texts: list[str]) -> bool:
    start = int(texts[0]) if texts and texts[0].isdecimal() else 0
    return len(texts) > 1 and texts == [str(start + k) for k in range(len(texts))]


def _has_side_title(rows: Sequence[Row]) -> bool:
    """Whether the first column holds one word, such as Origin, beside a full column of labels."""
    wide = [row for row in rows if filled(row[1:]) > 1]
    titles = [row[0] for row in wide if row[0] != ""]
    beside_labels = len(wide) > 2 and wide[0][0] == "" and all(row[1] != "" for row in wide[1:])
    return beside_labels and len(titles) == 1 and is_word(titles[0])


def _doubled_headings(rows: Sequence[Row]) -> tuple[int, Row] | None:
    """Where two rows of headings repeat the first two columns: the lower one's index, and one row for both.

    The rows go by the first column, so the columns go by the headings that match it.
    """
    if len(rows[0]) < 4:
        return None
    last_seen = {(text_of(row[0]), text_of(row[1])): k for k, row in enumerate(rows)}
    for k in range(1, min(len(rows) - 2, _TITLE_ROWS)):
        if rows[k][0] != "" and rows[k][0] in rows[k - 1][1:]:  # a zone's row, in a symmetric matrix
            continue
        for first, second in ((rows[k - 1], rows[k]), (rows[k], rows[k - 1])):
            pairs = list(zip(first[2:], second[2:], strict=True))
            if first[2] == "" or not any(map(is_word, pairs[0])) or first[2:] == second[2:]:
                continue
            shared = sum(last_seen.get((text_of(one), text_of(other)), 0) > k for one, other in set(pairs))
            if shared >= 2 and 2 * shared >= min(sum(last > k for last in last_seen.values()), len(pairs)):
                if len(set(first[2:])) < len(pairs) and "" not in first[2:]:  # two levels, as in NO and farms
                    return k, (*(("", "") if filled(rows[k + 1][2:]) else rows[k + 1][:2]), *rows[k][2:])
                return k, (*rows[k][:2], *(other if one == "" else one for one, other in pairs))
    return None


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
        marked = words.FOOTNOTE.fullmatch(first) and not words.FOOTNOTE.fullmatch(text_of(rows[body[0]][0]))
        alone = set(row) <= {row[0], ""} and (numeric or not filled(row[1:]))  # it may be once on each page
        after_gap = numbers[k] > numbers[k - 1] + spacing
        is_label = first.casefold() == "notes" and not (
            after_gap or any(map(is_word, row[1:]))
        )  # beside Bonds
        prose = marked and (
            not any(map(is_number, row)) or (first.partition(":")[0].isalpha() and not is_label)
        )
        if first in headings[1:] or not (alone or prose) or (len(row) == 1 and is_number(first)):
            break
        apart = after_gap and is_word(first) and (" " in first or len(row) > 1)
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
    wanted = table.request.column
    if wanted is not None and wanted not in named:
        raise table.error(f"no column is headed {wanted!r}. {suggestion(wanted, named)}", "column")
    parts = {wanted} if wanted else {name for name in named if not words.ERROR_MARGIN.fullmatch(name)}
    kept = [j for j, name in enumerate(lower) if j < first or name in parts]
    headings = [name or nearest[j] if j < first else name for j, name in enumerate(lower)]
    if len(parts) > 1:
        return replace(table, headings=headings, groups=upper).with_columns(kept)
    table.request.note(f"The {parts.pop()!r} column under each heading was read.")
    if words.ERROR_MARGIN.fullmatch(wanted or ""):  # these do not add
        table = table.asking(totals="drop")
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
