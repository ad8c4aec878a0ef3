"""Finding the row of headings, below any titles, and telling it from a first row of data."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from maxent_cvx.errors import ModelError
from maxent_cvx.files.numbers import holds_numbers, is_number, is_word
from maxent_cvx.files.options import ReadOptions
from maxent_cvx.files.table import Row, text_of
from maxent_cvx.files.words import LABEL_HEADING, VALUE_HEADING, look

_COLUMNS_SEEN = 40  # enough to tell a heading from data
TITLE_ROWS = 30


@dataclass(frozen=True)
class Request:
    """What is asked of a file: the user's options, and what the caller knows of the problem."""

    source: str
    options: ReadOptions
    axis_names: tuple[str, ...] = ()
    ndim: int | None = None

    def names_axis(self, heading: str) -> bool:
        return heading.casefold() in map(str.casefold, self.axis_names)

    def is_heading(self, text: str) -> bool:
        """Whether the request or common usage shows this text to be a column's name."""
        named = text in (self.options.column, *(self.options.keys or ())) or self.names_axis(text)
        return named or bool(LABEL_HEADING.fullmatch(text))


def filled(row: Row) -> int:
    return len(row) - row.count("")


def first_table_row(rows: Sequence[Row], numbers: Sequence[int], request: Request) -> int:
    """The index of the first row that is no title. `rows` are the first few, of one length and not empty."""
    spans = [filled(row[1:]) for row in rows]
    usual = sorted(span for span in spans if span) or [0]
    first = next(k for k, span in enumerate(spans) if span >= 0.75 * usual[(len(usual) - 1) // 2])
    numeric = _numeric_columns(rows[first + 1 :], request.options)
    # A title may fill as many cells as the table does. Then a gap or a known name shows the real headings.
    for k in range(first + 1, min(len(rows) - 1, TITLE_ROWS)):
        if sum(any(is_number(row[j]) for j in numeric) for row in rows[first:k]) > 1:
            break
        apart = numbers[k] > numbers[k - 1] + 1 or request.is_heading(text_of(rows[k][0]))
        if apart and numeric and rows[k] != rows[first] and all(is_word(rows[k][j]) for j in numeric):
            return k
    one_short = (
        first and spans[first - 1] == spans[first] - 1 > 0 and numbers[first - 1] == numbers[first] - 1
    )
    return first - 1 if one_short and _heads(rows[first - 1], rows[first:], request) else first


def _heads(row: Row, body: Sequence[Row], request: Request) -> bool:
    """Whether a row that is one cell short is headings all the same: R leaves the corner out."""
    corner, side = text_of(row[0]), [text_of(below[0]) for below in body]
    data_follows = any(map(is_number, body[0][1:])) and not request.is_heading(side[0])
    return data_follows and (corner in side or request.is_heading(corner))


def _numeric_columns(body: Sequence[Row], options: ReadOptions) -> list[int]:
    """Those after the first column that hold numbers."""
    columns = islice(enumerate(zip(*body, strict=True)), 1, _COLUMNS_SEEN)
    return [j for j, cells in columns if any(map(is_number, cells)) and holds_numbers(cells, options)]


def has_headings(rows: Sequence[Row], line: int, request: Request) -> bool:
    """Whether the first of these rows, which is at `line` of the file, names the columns."""
    first, body = rows[0], [row for row in rows[1:] if row != rows[0]] or rows[1:]
    corner, side = text_of(first[0]), [text_of(row[0]) for row in body]
    if not body:
        return not any(map(is_number, first)) or (any(map(is_word, first[1:])) and request.is_heading(corner))
    could_be_label = re.search("[ _]", corner) and not request.names_axis(corner)  # Zone 1, State Street
    if request.is_heading(corner) and corner not in side and not could_be_label:
        return True
    if request.options.column in [text_of(cell) for cell in first] or (not corner and all(side)):
        return True
    numbered = not any(map(is_word, side))
    if numbered and is_word(corner):
        return True
    if len(first) == 1:
        alike = look(corner) in map(look, side) and not VALUE_HEADING.fullmatch(corner)
        return not numbered and not alike
    numeric = _numeric_columns(body, request.options)
    if any(is_word(first[j]) and first[j] not in request.options.missing for j in numeric):
        return True
    top = [text_of(cell) for cell in first[1:]]
    if len(top) > 2 and top[: len(side)] == side[: len(top)] and len(set(top)) == len(top) <= len(side) + 1:
        return len(side) > 2  # a square matrix of numbered zones, with a number in its corner
    if not numeric:  # a table of words has headings unless its first row is like the others
        coded = "9" in look(corner) and look(corner) in map(look, side)
        return not (numbered or coded or any(first[-1] == row[-1] for row in body))
    if numbered or len(numeric) < min(len(first), _COLUMNS_SEEN) - 1 or len(set(top) - {""}) < len(top):
        return False
    years = all(text.isdecimal() and 1900 <= int(text) <= 2100 for text in top)
    if years and (len(top) > 1 or look(corner) not in map(look, side)):
        return True
    if len(top) == 1:
        return False
    if look(corner) not in map(look, side):
        return True
    raise ModelError(
        f"In {request.source}, row {line} begins with {corner!r:.40} and then holds numbers, which may be "
        f"headings or data. Give the option header={line} if they are headings, or header=0 if they are data."
    )
