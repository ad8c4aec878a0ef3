"""Which columns hold labels and which hold values: a matrix, a row for each cell, or survey records."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.files.header import Request
from maxent_cvx.files.numbers import holds_numbers, is_number
from maxent_cvx.files.table import SAMPLE, Table, text_of
from maxent_cvx.files.words import PAIR_HEADING, VALUE_HEADING, WEIGHT_HEADING, look
from maxent_cvx.limits import MAX_AXES

_WHOLE = re.compile(r"-?\d+")


@dataclass(frozen=True)
class Layout:
    """Without keys, rows go by position. In a wide layout the headings of the values are one more axis."""

    keys: list[int]
    values: list[int]
    wide: bool


def combined(codes: list[Ints]) -> Ints:
    """One code for each combination of codes."""
    key = np.zeros(len(codes[0]), np.int64)
    for column in codes:
        size = int(column.max(initial=0)) + 1
        if int(key.max(initial=0)) * size >= 2**62:
            key = np.unique(key, return_inverse=True)[1]
        key = key * size + column
    return key


def distinct_count(key: Ints) -> int:
    ordered = np.sort(key)
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + 1


class Columns:
    """What the columns of a table appear to be."""

    def __init__(self, table: Table, request: Request) -> None:
        self.table, self.request, self.options = table, request, request.options
        self.all = list(range(len(table.columns)))
        self._codes: dict[int, Ints] = {}

    @cached_property
    def words(self) -> list[int]:
        """The columns of text."""
        count = SAMPLE if len(self.all) < 100 else 8
        samples = enumerate(column.cells(count) for column in self.table.columns)
        return [j for j, cells in samples if not holds_numbers(cells, self.options)]

    @cached_property
    def named(self) -> list[int]:
        """The columns headed by the name of an axis."""
        return [j for j in self.all if self.request.names_axis(self.table.heading(j))]

    def is_headed(self, column: int, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.fullmatch(self.table.heading(column)))

    def may_label(self, column: int) -> bool:
        """Whether a column holds words or whole numbers."""
        texts = map(text_of, self.table.columns[column].cells(SAMPLE))
        return column in self.words or all(_WHOLE.fullmatch(t) or not is_number(t) for t in texts)

    def distinct(self, keys: list[int]) -> int:
        for key in set(keys) - self._codes.keys():
            self._codes[key] = self.table.columns[key].factorized()[0]
        return distinct_count(combined([self._codes[key] for key in keys]))

    def unique(self, keys: list[int]) -> bool:
        return bool(keys) and self.distinct(keys) == len(self.table)

    def are_records(self) -> bool:
        """Whether the rows are survey records: they have a weight, and an id or classes that repeat."""
        weighted = any(self.is_headed(j, WEIGHT_HEADING) for j in self.all)
        classes = [j for j in self.all if not self.is_headed(j, WEIGHT_HEADING)]
        if not weighted or len(self.all) < 3 or sum(self.is_headed(j, PAIR_HEADING) for j in classes) > 1:
            return False
        return any(j > 0 for j in self.words) and (self.unique([0]) or not self.unique(classes))

    def which_column(self, candidates: list[int]) -> ModelError:
        titles = listing(map(self.table.title, candidates), shown=8)
        return self.table.error(
            f"the values could be in any of the columns {titles}. Name one with the option column, and the "
            "columns of labels with the option keys."
        )


def choose_layout(table: Table, request: Request, *, text: bool) -> Layout:
    """The layout that the options, the caller's hints and the cells point to. `text` values are labels."""
    columns, options = Columns(table, request), request.options
    overflows = table.places[-1] >= (table.headings_end or inf) and not table.heading(-1)
    if overflows and (options.column or request.ndim == 1):  # as 1,200 with no quotes does
        raise table.unheaded(-1)
    keys = None if options.keys is None else [table.find(key) for key in options.keys]
    if options.column is not None and table.part is None:
        value = table.find(options.column)
        return Layout(_keys_of(value, columns, text) if keys is None else keys, [value], wide=False)
    if options.layout == "wide":
        keys = _row_keys(columns, text) if keys is None else keys
        return _checked(Layout(keys, [j for j in columns.all if j not in keys], wide=True), columns)
    if keys is None:
        keys = _text_keys(columns) if text else _number_keys(columns)
    rest = [j for j in columns.all if j not in keys]
    values = rest if text else [j for j in rest if j not in columns.words] or rest[-1:]
    if len(values) > 1 and (options.layout or request.ndim == max(len(keys), 1)):
        if len(table) == 1 and not options.layout:  # a vector that runs along a row
            return Layout(keys, values, wide=True)
        raise columns.which_column(values)
    if len(values) > 1 and not (text or request.ndim or options.keys) and columns.are_records():
        raise columns.which_column(values)
    wide = len(values) > 1 or request.ndim == len(keys) + 1 == 2
    return _checked(Layout(keys, values, wide), columns)


def _checked(layout: Layout, columns: Columns) -> Layout:
    if not layout.values:
        raise columns.table.error("no column is left for the values. Check the options keys and delimiter.")
    if len(layout.keys) > MAX_AXES:
        raise columns.table.error(
            f"{len(layout.keys)} columns hold labels, and the limit is {MAX_AXES} axes."
        )
    return layout


def _row_keys(columns: Columns, text: bool) -> list[int]:
    """The column of a matrix's row labels, if it has one."""
    table = columns.table
    if table.headings is None:
        labelled = 0 in columns.words and not text
        return [0] if labelled else []
    corner = table.heading(0)
    if not corner or 0 in columns.words or columns.request.is_heading(corner):
        return [0]
    if {text_of(cell) for cell in table.columns[0].cells()} & set(table.headings[1:]):
        return [0]
    like_the_rest = all(look(heading) == look(corner) for heading in table.headings[1:])
    counted = columns.may_label(0) and columns.unique([0])
    return [] if like_the_rest and (len(table) in (1, len(columns.all)) or not counted) else [0]


def _number_keys(columns: Columns) -> list[int]:
    """The columns of labels in a table of numbers, when no option names any column."""
    table, ndim, words = columns.table, columns.request.ndim, columns.words
    numeric = [j for j in columns.all if j not in words]
    *others, last = columns.all
    if not others:
        return []
    if len(columns.named) >= (ndim or 2) and len(columns.named) < len(columns.all):
        return columns.named
    if not numeric or (numeric == [0] and not columns.is_headed(0, VALUE_HEADING)):
        return others[: ndim or None]
    if len(numeric) == 1 or columns.options.layout:
        return _keys_of(numeric[-1], columns, text=False, records=False)
    if len(words) == 1 and _labels_come_late(words[0], columns):
        return words
    if table.headings is None and not words:
        return others if ndim == len(others) != 2 and len(table) > 1 else []
    a_list = len(table) > 1 and ndim != 2
    if ndim == len(others) > 2 or (last == 1 and (a_list or _row_keys(columns, text=False))):
        return others
    through_words = columns.all[: max((j for j in words if j < numeric[-1]), default=0) + 1]
    if ndim and ndim > 2:
        return columns.all[: max(ndim - 1, len(through_words))]
    keys = _with_numbered_keys(through_words, columns)
    if len(keys) > 1 and len(keys) < last and columns.unique([0]):
        return [0]  # a code with its name beside it
    return keys if len(keys) > 1 else _row_keys(columns, text=False)


def _labels_come_late(column: int, columns: Columns) -> bool:
    """Whether a matrix has its row labels in this column of words, and values in its first."""
    table = columns.table
    if columns.request.is_heading(table.heading(0)) or not table.heading(0) or not columns.unique([column]):
        return False
    is_square = table.heading(0) in table.columns[column].cells()
    return is_square or (columns.request.is_heading(table.heading(column)) and not columns.may_label(0))


def _with_numbered_keys(keys: list[int], columns: Columns) -> list[int]:
    """Add the next columns while they are labels that happen to be numbers, such as zones or ages."""
    table = columns.table
    *others, last = columns.all
    if len(others) > MAX_AXES or table.groups or any(is_number(table.heading(j)) for j in others[1:]):
        return keys
    if {text_of(cell) for cell in table.columns[0].cells(SAMPLE)} & {table.heading(j) for j in others[1:]}:
        return keys
    counts = columns.is_headed(last, VALUE_HEADING) and table.heading(last).casefold() != "total"
    for j in others[len(keys) :]:
        called = columns.is_headed(j, PAIR_HEADING) and columns.is_headed(j - 1, PAIR_HEADING)
        called = called and (table.heading(j) not in ("D", "I", "J", "O") or counts)
        if not (called or j in columns.named):
            labels = columns.may_label(j) and not columns.is_headed(j, VALUE_HEADING)
            if columns.unique(keys) and not (
                counts and labels and columns.request.is_heading(table.heading(j))
            ):
                break
            if not (counts and j == last - 1) and not (labels and (counts or not columns.unique([j]))):
                break
        keys = [*keys, j]
    return keys


def _text_keys(columns: Columns) -> list[int]:
    """The columns of labels in a table whose values are text too."""
    *others, _ = columns.all
    ndim = columns.request.ndim
    if len(others) < 2 or columns.options.layout == "long":
        return others
    if columns.table.headings is None and columns.request.ndim == 2 and len(others) > 2:
        return []
    if len(columns.named) >= (ndim or 2):
        return columns.named
    if columns.unique([0]) or ndim == 1:
        return [0]
    return others


def _keys_of(value: int, columns: Columns, text: bool, *, records: bool = True) -> list[int]:
    """The columns that say where each cell of the column `value` belongs. None do for numbered records."""
    ndim, layout = columns.request.ndim, columns.options.layout
    others = [j for j in columns.all if j != value]
    named = [j for j in columns.named if j != value]
    if not others:
        return []
    if named and len(named) >= (ndim or min(2, len(columns.request.axis_names))):
        return named
    pair = [j for j in others if columns.is_headed(j, PAIR_HEADING)]
    many = (ndim or 0) > 1 or (ndim is None and layout != "records" and (layout == "long" or len(pair) > 1))
    if not many and records:
        is_id = value != 0 and (columns.may_label(0) or len(others) == 1)
        if is_id and not columns.is_headed(0, WEIGHT_HEADING) and columns.unique([0]):
            return [0]
        weighted = any(columns.is_headed(j, WEIGHT_HEADING) for j in columns.all)
        if layout == "records" or (layout is None and weighted) or (text and value == 0):
            return []
    keys = _long_keys(value, others, columns)
    if many or not records or layout == "long" or columns.is_headed(value, VALUE_HEADING):
        return keys
    crowded = columns.distinct([0] if text else keys) <= len(columns.table) / 2
    return [] if crowded else keys[:1] if text else keys


def _long_keys(value: int, others: list[int], columns: Columns) -> list[int]:
    """The columns of words before the value, and as many more as it takes to tell the rows apart."""
    ndim = columns.request.ndim
    if len(others) == (ndim or 1) or (
        ndim is None and columns.options.layout == "long" and value == len(others)
    ):
        return others
    possible = [
        j for j in others if columns.may_label(j) and not columns.is_headed(j, VALUE_HEADING)
    ] or others
    if ndim:
        return possible[:ndim]
    sure = [j for j in possible if j in columns.words or columns.is_headed(j, PAIR_HEADING)]
    last_sure = max((j for j in sure if j < value or value == 0), default=possible[0])
    keys = [j for j in possible if j <= last_sure]
    for j in possible[len(keys) :]:
        if not columns.unique(keys) and (j < value or j in sure):
            keys.append(j)
    return keys
