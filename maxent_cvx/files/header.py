"""Finding the row of headings, below any titles, and telling it from a first row of data."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import islice

from maxent_cvx.files.numbers import holds_numbers, is_number, is_word
from maxent_cvx.files.options import Request
from maxent_cvx.files.table import Row, text_of
from maxent_cvx.files.words import VALUE, look

_COLUMNS_SEEN = 40  # enough to tell a heading from data
_TITLE_ROWS = 30


def filled(row: Row) -> int:
    return len(row) - row.count("")


def first_table_row(rows: Sequence[Row], numbers: Sequence[int], request: Request) -> int:
    """The index of the first row that is no title. `rows` are the first few, of one length and not empty."""
    spans = [filled(row[1:]) for row in rows]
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


def _numeric_columns(body: Sequence[Row], request: Request) -> list[int]:
    """Those after the first column that hold numbers."""
    columns = islice(enumerate(zip(*body, strict=True)), 1, _COLUMNS_SEEN)
    return [j for j, cells in columns if any(map(is_number, cells)) and holds_numbers(cells, request.options)]


def has_headings(rows: Sequence[Row], request: Request) -> bool | None:
    """Whether the first of these rows names the columns, or None if that is in doubt."""
    first, body = rows[0], [row for row in rows[1:] if row != rows[0]] or rows[1:]
    corner, *top = map(text_of, first)
    side = [text_of(row[0]) for row in body]
    if not body:
        return not any(map(is_number, first)) or (any(map(is_word, top)) and request.is_heading(corner))
    numeric = _numeric_columns(body, request)
    marks = request.options.missing + request.options.zero
    if any(
        is_word(first[j]) and re.search(r"[^\W\d]", top[j - 1]) and first[j] not in marks for j in numeric
    ):
        return True
    if request.options.column in (corner, *top) or corner in (request.options.keys or ()) or "\\" in corner:
        return True
    if not any(map(is_word, (corner, *side))) and (numeric or not top):
        return _heads_numbers(top, side, rows)
    if not corner and all(side):
        return True
    if corner in side:
        return False
    if numeric and any(map(is_number, top)):
        return _numbers_are_headings(corner, top, body, request)
    columns = [list(map(text_of, cells)) for cells in islice(zip(first, *body, strict=True), _COLUMNS_SEEN)]
    if any(column[0] in column[1:] for column in columns) or (numeric and not any(map(is_word, top))):
        return False
    if request.is_heading(corner) and not any(text[:5] == corner[:5] for text in side):  # Zone 1, Zone 2
        return True
    if VALUE.fullmatch(corner) or any(_stands_out(column[0], column[1:]) for column in columns):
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
    body, names = [row for row in body if filled(row) > 1] or body, [text for text in top if text]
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


def has_side_title(rows: Sequence[Row]) -> bool:
    """Whether the first column holds one word, such as Origin, beside a full column of labels."""
    wide = [row for row in rows if filled(row[1:]) > 1]
    titles = [row[0] for row in wide if row[0] != ""]
    beside_labels = len(wide) > 2 and wide[0][0] == "" and all(row[1] != "" for row in wide[1:])
    return beside_labels and len(titles) == 1 and is_word(titles[0])


def doubled_headings(rows: Sequence[Row]) -> tuple[int, Row] | None:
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
