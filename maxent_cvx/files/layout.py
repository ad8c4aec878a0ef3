"""Which columns hold labels and which hold values: a matrix, a row for each cell, or survey records."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxent_cvx.errors import listing
from maxent_cvx.files import words
from maxent_cvx.files.table import SAMPLE, FileTable, combined, distinct_count
from maxent_cvx.files.words import VALUE, holds_numbers, is_number, is_word, look, parse, text_of
from maxent_cvx.limits import MAX_AXES
from maxent_cvx.options import setting

_WHOLE = re.compile(r"-?\d+(?:\.0)?")


@dataclass(frozen=True)
class Roles:
    """Without keys, rows go by position. In a wide layout the headings of the values are one more axis."""

    keys: list[int]
    values: list[int]
    wide: bool = False


class Columns:
    """What the columns of a table appear to be."""

    def __init__(self, table: FileTable) -> None:
        self.table, self.request = table, table.request
        self.all = list(range(len(table.columns)))
        self.named = [j for j in self.all if self.request.names_axis(table.heading(j))]
        self.weighted = any(self.is_headed(j, words.WEIGHT) for j in self.all)
        self.side = set(self.texts(0))

    def texts(self, column: int) -> list[str]:
        return [text_of(cell) for cell in self.table.columns[column].cells(SAMPLE if column == 0 else 50)]

    @cached_property
    def words(self) -> list[int]:
        """The columns of text, but not those of a matrix that are spoilt by cells such as `<5`."""
        count = SAMPLE if len(self.all) < 100 else 3
        texts = [
            j for j in self.all if not holds_numbers(self.table.columns[j].cells(count), self.request.marks)
        ]
        return [j for j in texts if j == 0 or self.heads_labels(j) or not self._is_spoilt(j)]

    def _is_spoilt(self, column: int) -> bool:
        faulty = any(is_number(text.lstrip("<>≤≥")) for text in self.texts(column))
        return self.unique([0]) and (faulty or self.table.heading(column) in self.side - {""})

    def heads_labels(self, column: int) -> bool:
        heading = self.table.heading(column)
        return self.request.is_heading(heading) and heading not in self.side

    def is_headed(self, column: int, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.fullmatch(self.table.heading(column)))

    def may_label(self, column: int) -> bool:
        """Whether a column holds words or whole numbers, or comes before the `value` of a saved table."""
        whole = self._is_whole(column) or self.table.heading(-1) == "value"
        return column in self.words or (whole and not self.is_headed(column, VALUE))

    def _is_whole(self, column: int) -> bool:
        return all(_WHOLE.fullmatch(text) or not is_number(text) for text in self.texts(column))

    def _is_paired(self, column: int) -> bool:
        """Whether a column is one of two such as origin and destination, and not of the zones I and J."""
        paired = [j for j in (column - 1, column + 1) if j in self.all and self.is_headed(j, words.PAIR)]
        is_zone = self.table.heading(column) in ("D", "I", "J", "O") and not self.is_headed(-1, VALUE)
        return bool(paired) and self.is_headed(column, words.PAIR) and not is_zone

    def _holds_labels(self, column: int) -> bool:
        """Whether a column has words, or numbers under a heading such as zone or age."""
        counts = self.is_headed(-1, VALUE) and self.table.heading(-1).casefold() != "total"
        hinted = counts or not self.table.heading(column).istitle() or len(self.all) == 2
        sure = column in self.words + self.named or self._is_paired(column)
        return sure or (hinted and self.heads_labels(column) and self.may_label(column))

    def distinct(self, keys: list[int]) -> int:
        return distinct_count(combined([self.table.columns[key].codes for key in keys]))

    def unique(self, keys: list[int]) -> bool:
        return self.distinct(keys) == len(self.table)

    def are_records(self) -> bool:
        """Whether the rows are survey records: they have a weight, and an id or classes that repeat."""
        classes = [j for j in self.all if not self.is_headed(j, words.WEIGHT)]
        listed = self.weighted and len(self.all) > 2 and classes and not any(map(self._is_paired, classes))
        return bool(listed) and any(self.words) and (self.unique([0]) or not self.unique(classes))

    def hold_text(self) -> bool:
        """Whether the values are labels, as in a grouping."""
        values = self.all if self.is_headed(0, VALUE) else self.all[1:] or [0]
        values = [self.table.find(self.request.column)] if self.request.column else values
        counted = len(values) == 1 and self.is_headed(values[0], VALUE)
        return not counted and set(values) <= set(self.words)

    def has_row_numbers(self) -> bool:
        """Whether the first column is the numbering that pandas and R put before a table with its own labels."""
        table = self.table
        unnamed = self.table.headings and self.is_headed(0, words.UNNAMED)
        if not unnamed or len(self.all) < 3 or not all(map(str.isdecimal, self.side)) or self.request.keys:
            return False
        top, second = set(map(table.heading, self.all[2:])), table.heading(1)
        saved_twice = second and self.is_headed(1, words.UNNAMED)
        if saved_twice or (is_word(second) and set(self.texts(1)) <= top and self.unique([1])):
            return True
        counts = self.is_headed(-1, VALUE) or second.islower()
        coded = self.is_headed(1, words.CODE) or self._is_paired(1) or (self.heads_labels(1) and counts)
        labelled = self.may_label(1) and (coded or 1 in self.words + self.named)
        is_zones = self.side & top or self.request.layout == "wide"
        return labelled and self.words != self.all[1:] and not is_zones

    def roles(self) -> Roles:
        """The layout that the options, the caller's hints and the cells point to."""
        table, request, ndim, text = self.table, self.request, self.request.ndim, self.request.text
        if table.places[-1] >= table.headings_end and not table.heading(-1) and (request.column or ndim == 1):
            raise table.unheaded(-1)  # as 1,200 with no quotes makes it
        value = None if request.column is None else table.find(request.column)
        if request.keys is not None or request.layout == "bare":
            keys = [table.find(key) for key in request.keys or ()]
        else:
            keys = self._first_column() if request.layout == "wide" else self._keys(value, text)
        rest = [j for j in self.all if j not in keys] if value is None else [value]
        if not rest or len(keys) > MAX_AXES:
            cause = f"more than {MAX_AXES} columns hold labels" if rest else "no column is left for values"
            raise table.error(f"{cause}. Check the options {setting('keys')} and {setting('delimiter')}.")
        if value is not None or request.layout == "wide":
            return Roles(keys, rest, wide=value is None)
        values = rest if text else [j for j in rest if not self._only_describes(j, keys)] or rest[-1:]
        is_list = request.layout in ("long", "records") or (ndim in (1, len(keys)) and len(table) + ndim > 2)
        if len(values) > 1 and (is_list or (not (text or ndim or request.keys) and self.are_records())):
            raise table.error(
                f"the values could be in any of the columns {listing(map(table.title, values), shown=8)}. Name one "
                f"with the option {setting('column')}, and the labels with the option {setting('keys')}.",
                "column",
            )
        return Roles(keys, values, wide=len(values) > 1 or ndim == len(keys) + 1 == 2)

    def _keys(self, value: int | None, text: bool) -> list[int]:
        """The columns of labels, where no option names them. `value` is the column of values, if one is named."""
        table, ndim, layout = self.table, self.request.ndim, self.request.layout
        named = [j for j in self.named if j != value]
        if (ndim or (1 if value and len(self.request.axis_names) == 1 else 2)) <= len(named) < len(self.all):
            return named
        last = value if value is not None else self.all[-1] if text else self._last_values()
        others = [j for j in self.all if j != last]
        listed = value is not None or bool(layout) or (set(others) <= set(self.words) and not text)
        if not others or (value is not None and self._by_position(value, text)):
            return []
        counts = listed or text or self.is_headed(last, VALUE)  # so there is one column of values
        needed = counts or len(others) == 1 or (self.may_label(others[-1]) and not self.unique(others[:-1]))
        is_list = ndim != 2 and (len(table) > 1 or counts) and (ndim or table.headings) and needed
        if len(others) == (ndim or 1) and (listed or is_list):
            return others
        if not (table.headings or listed) and (ndim == 2 < len(others) if text else not self.words):
            return []
        if not (listed or text) and len(self.words) == 1 and self._come_late(self.words[0]):
            return self.words
        keys = self._leading_keys(others[: 2 * MAX_AXES], last, listed, counts)
        if last and self.unique([0]):  # the other columns only describe the first, unless they are a pair
            if ndim == 1 and keys[:2] == [0, 1] and not (text or self.weighted) and self.unique([1]):
                is_named = "" not in table.columns[1].cells(-1)
                return keys[: 1 + is_named]  # a code and a name: either may match
            picked = (text or value is not None) and not any(map(self._is_paired, keys))
            keys = keys[:1] if (ndim or 1) + listed <= 2 and (picked or keys[-1:] < [last - 1]) else keys
        return keys[:ndim] if listed else keys if len(keys) > 1 or text else self._first_column()

    def _leading_keys(self, others: list[int], last: int, listed: bool, counts: bool) -> list[int]:
        """The columns that surely hold labels, those before them, and as many more as tell the rows apart."""
        table, ndim = self.table, self.request.ndim
        possible = [j for j in others if self.may_label(j) or self._holds_labels(j)] or others
        sure = [j for j in possible if self._holds_labels(j) and (j < last or last == 0)]
        sure = [j for j in sure if j < 3 or j in self.words or not self.unique(others[:j])]
        keys = [j for j in possible if j <= max(sure, default=possible[0] if listed else 0)]
        top = (table.headings or [])[1:last]
        is_matrix = table.groups or any(is_number(x) or x in self.side for x in top)
        for j in possible[len(keys) :] if keys and (listed or not is_matrix) else ():
            wanted = len(keys) < (ndim or 0) - (not listed) or (self.request.layout == "long" and j < last)
            is_axis_of_one = table.heading(last) == "value" and self.distinct([j]) == 1 < len(table)
            spare = self.unique(keys) or (self.unique([j]) and not counts) or 0 < last < j
            if spare and not (wanted or is_axis_of_one):
                break
            keys.append(j)
        return keys

    def _last_values(self) -> int:
        """The last column of numbers that are not labels."""
        numeric = [j for j in self.all if j not in self.words]
        measures = [j for j in numeric[-2 * MAX_AXES :] if not self._holds_labels(j)]
        if measures == [0] and not (self.is_headed(0, VALUE) or self._is_paired(self.all[-1])):
            return self.all[-1]
        return (measures if len(measures) == 1 else numeric or self.all)[-1]

    def _come_late(self, column: int) -> bool:
        """Whether a matrix has its row labels in this column of words, and values in its first."""
        headed = self.heads_labels(column) and not self.may_label(0)
        mirrored = self.table.heading(0) in set(self.texts(column)) - {""}
        return not self._holds_labels(0) and self.unique([column]) and (headed or mirrored)

    def _by_position(self, value: int, text: bool) -> bool:
        """Whether the rows that `value` is a column of are records with no id."""
        ndim, layout = self.request.ndim, self.request.layout
        pairs = not (ndim or layout) and any(map(self._is_paired, self.all))
        if (ndim or 1) > 1 or layout == "long" or pairs:
            return False
        if value != 0 and self.unique([0]) and not self.is_headed(0, words.WEIGHT):
            return not self.may_label(0) and len(self.all) > 2
        if layout or self.weighted or (text and value == 0):
            return True
        classes = [j for j in self.all[: value or None] if j != value and self.may_label(j)][:ndim]
        crowded = not classes or self.distinct(classes) <= len(self.table) / 2
        return crowded and not self.is_headed(value, VALUE)

    def _only_describes(self, column: int, keys: list[int]) -> bool:
        """Whether a column is names or remarks beside the table, and not a column of it with no number."""
        if column not in self.words:
            return False
        prose = any(re.search(r"[^\W\d]{2}", text) for text in self.texts(column)) and self.unique([column])
        in_matrix = len(keys) == 1 and self.request.ndim != 1 and not self.request.keys and not self.weighted
        return not in_matrix or prose or self.heads_labels(column) or self.is_headed(column, words.REMARK)

    def _first_column(self) -> list[int]:
        """The column of a matrix's row labels, if it has one."""
        table, corner = self.table, self.table.heading(0)
        if table.headings is None or 0 in self.words:
            return [0] * (0 in self.words)
        top, side = table.headings[1:], self.texts(0)
        mirrored = 2 * len(self.side & set(top)) > len(self.side)
        over_numbers = not is_number(corner) and all(map(is_number, top))
        if not corner or self.request.is_heading(corner) or mirrored or over_numbers or self._is_set_apart():
            return [0]
        steps = np.diff([parse(x, ".") or 0 for x in side if is_number(x)])
        whole = self._is_whole(0)
        if whole and (steps > 0).all() and len(steps) > (1 if (steps == 1).all() else 3):
            return [0]
        alike = len(table) in (1, len(self.all)) and all(look(text) == look(corner) for text in top)
        if alike or not (whole or (steps > 0).all()):
            return []
        if (whole and ((steps == 1).all() or len(top) == 1)) or self.request.layout:
            return [0]
        raise table.error(
            f"the column {corner!r} may hold labels or values. Give the option {setting('keys', corner)} if it "
            f"holds labels, or {setting('layout', 'bare')} if the rows have none.",
            "keys",
        )

    def _is_set_apart(self) -> bool:
        """Whether the first column is text beside stored numbers, or plain integers beside decimals."""
        first, *others = (column.cells(50) for column in self.table.columns[:9])
        stored = all(any(isinstance(cell, float) for cell in cells) for cells in others)
        decimals = sum(any(re.search(r"[.,]\d", text_of(cell)) for cell in cells) for cells in others)
        if stored and self.table.columns[0].holding(".").size == len(self.table):
            return bool(others) and self.unique([0])
        return all(text_of(cell).lstrip("-").isdecimal() for cell in first) and 2 * decimals > len(others)
