"""Which columns hold labels and which hold values: a matrix, a row for each cell, or survey records."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.errors import listing
from maxent_cvx.files.numbers import holds_numbers, is_number
from maxent_cvx.files.table import SAMPLE, FileTable, text_of
from maxent_cvx.files.words import (
    CODE_HEADING,
    PAIR_HEADING,
    REMARK_HEADING,
    VALUE_HEADING,
    WEIGHT_HEADING,
    look,
)
from maxent_cvx.limits import MAX_AXES
from maxent_cvx.options import setting

_WHOLE = re.compile(r"-?\d+(?:\.0)?")


@dataclass(frozen=True)
class Roles:
    """Without keys, rows go by position. In a wide layout the headings of the values are one more axis."""

    keys: list[int]
    values: list[int]
    wide: bool = False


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
    return int(np.count_nonzero(np.diff(np.sort(key)))) + 1


class Columns:
    """What the columns of a table appear to be."""

    def __init__(self, table: FileTable) -> None:
        self.table, self.request, self.options = table, table.request, table.request.options
        self.all = list(range(len(table.columns)))
        self.named = [j for j in self.all if self.request.names_axis(table.heading(j))]
        self.weighted = any(self.is_headed(j, WEIGHT_HEADING) for j in self.all)
        self.side = set(self.texts(0))

    def texts(self, column: int) -> list[str]:
        return [text_of(cell) for cell in self.table.columns[column].cells(SAMPLE if column == 0 else 50)]

    @cached_property
    def words(self) -> list[int]:
        """The columns of text. Beside one that tells the rows apart, `<5` is a fault among numbers."""
        count = SAMPLE if len(self.all) < 100 else 8
        texts = [j for j in self.all if not holds_numbers(self.table.columns[j].cells(count), self.options)]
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
        """Whether a column holds words or whole numbers, and is not headed as values are."""
        whole = all(_WHOLE.fullmatch(text) or not is_number(text) for text in self.texts(column))
        return column in self.words or (whole and not self.is_headed(column, VALUE_HEADING))

    def distinct(self, keys: list[int]) -> int:
        return distinct_count(combined([self.table.columns[key].factorized[0] for key in keys]))

    def unique(self, keys: list[int]) -> bool:
        return bool(keys) and self.distinct(keys) == len(self.table)

    def are_records(self) -> bool:
        """Whether the rows are survey records: they have a weight, and an id or classes that repeat."""
        classes = [j for j in self.all if not self.is_headed(j, WEIGHT_HEADING)]
        if (
            not self.weighted
            or len(self.all) < 3
            or sum(self.is_headed(j, PAIR_HEADING) for j in classes) > 1
        ):
            return False
        return any(j > 0 for j in self.words) and (self.unique([0]) or not self.unique(classes))

    def has_row_numbers(self) -> bool:
        """Whether the first column is the numbering that pandas and R put before a table with its own labels."""
        unnamed = self.table.headings and self.table.heading(0) in ("", "Unnamed: 0")
        if not unnamed or len(self.all) < 3 or self.options.layout == "wide" or self.options.keys:
            return False
        if not all(map(str.isdecimal, self.side)) or self.side & set(self.table.headings or ()):
            return False
        counts = self.is_headed(-1, VALUE_HEADING) or self.table.heading(1).islower()
        coded = self.is_headed(1, CODE_HEADING) or self._is_paired(1) or (self.heads_labels(1) and counts)
        return self.may_label(1) and self.words != self.all[1:] and (coded or 1 in self.words + self.named)

    def _is_paired(self, column: int) -> bool:
        """Whether a column is one of two such as origin and destination, and not of the zones I and J."""
        paired = [j for j in (column - 1, column + 1) if j in self.all and self.is_headed(j, PAIR_HEADING)]
        is_zone = self.table.heading(column) in ("D", "I", "J", "O") and not self.is_headed(-1, VALUE_HEADING)
        return bool(paired) and self.is_headed(column, PAIR_HEADING) and not is_zone

    def roles(self, *, text: bool) -> Roles:
        """The layout that the options, the caller's hints and the cells point to. `text` values are labels."""
        table, options, ndim = self.table, self.options, self.request.ndim
        if table.places[-1] >= table.headings_end and not table.heading(-1) and (options.column or ndim == 1):
            raise table.unheaded(-1)  # as 1,200 with no quotes makes it
        value = None if options.column is None else table.find(options.column)
        if options.keys is not None or options.layout == "bare":
            keys = [table.find(key) for key in options.keys or ()]
        elif value is not None:
            keys = self._keys_of(value, text)
        elif options.layout == "wide":
            keys = self._row_keys() if table.headings or not text else []
        else:
            keys = self._text_keys() if text else self._number_keys()
        if len(keys) > MAX_AXES:
            raise table.error(f"{len(keys)} columns hold labels, and the limit is {MAX_AXES} axes.")
        if ndim == 1 and keys[:1] == [0] and not (text or options.keys or self.weighted) and self.unique([0]):
            has_names = value != 1 and 1 in self.words and len(self.all) > 2
            named = has_names and self.unique([1]) and "" not in self.table.columns[1].cells(-1)
            keys = [0, 1] if named else [0]  # a code and a name: either may match the axis
        if value is not None:
            return Roles(keys, [value])
        rest = [j for j in self.all if j not in keys]
        if not rest:
            check = f"{setting('keys')} and {setting('delimiter')}"
            raise table.error(f"no column is left for the values. Check the options {check}.")
        if options.layout == "wide":
            return Roles(keys, rest, wide=True)
        values = rest if text else [j for j in rest if not self._only_describes(j, keys)] or rest[-1:]
        is_list = options.layout in ("long", "records") or (
            ndim in (1, len(keys)) and (len(table) > 1 or ndim != 1)
        )
        if len(values) > 1 and (is_list or (not (text or ndim or options.keys) and self.are_records())):
            raise table.error(
                f"the values could be in any of the columns {listing(map(table.title, values), shown=8)}. Name one "
                f"with the option {setting('column')}, and the labels with the option {setting('keys')}.",
                "column",
            )
        return Roles(keys, values, wide=len(values) > 1 or ndim == len(keys) + 1 == 2)

    def _only_describes(self, column: int, keys: list[int]) -> bool:
        """Whether a column is names or remarks beside the table, and not a column of it with no number."""
        if column not in self.words:
            return False
        prose = any(re.search(r"[^\W\d]{2}", text) for text in self.texts(column)) and self.unique([column])
        in_matrix = len(keys) == 1 and self.request.ndim != 1 and not self.options.keys and not self.weighted
        return not in_matrix or prose or self.heads_labels(column) or self.is_headed(column, REMARK_HEADING)

    def _row_keys(self) -> list[int]:
        """The column of a matrix's row labels, if it has one."""
        table, corner = self.table, self.table.heading(0)
        if table.headings is None or 0 in self.words:
            return [0] * (0 in self.words)
        top, side = table.headings[1:], self.texts(0)
        if not corner or self.request.is_heading(corner) or 2 * len(self.side & set(top)) > len(self.side):
            return [0]
        if not is_number(corner) and all(map(is_number, top)):
            return [0]
        if not all(_WHOLE.fullmatch(text) or not is_number(text) for text in side):
            return []
        steps = np.diff([float(text) for text in side if _WHOLE.fullmatch(text)])
        if (steps > 0).all() and len(steps) > (1 if (steps == 1).all() else 3):
            return [0]
        if len(table) in (1, len(self.all)) and all(look(text) == look(corner) for text in top):
            return []
        fractions = sum(any(re.search(r"[.,]\d", text) for text in self.texts(j)) for j in self.all[1:9])
        coded = any(re.match(r"0\d", text) for text in side) or 2 * fractions > len(top[:8])
        if coded or (steps == 1).all() or len(top) == 1 or self.options.layout:
            return [0]
        raise table.error(
            f"the column {corner!r} may hold labels or values. Give the option {setting('keys', corner)} if it "
            f"holds labels, or {setting('layout', 'bare')} if the rows have none.",
            "keys",
        )

    def _number_keys(self) -> list[int]:
        """The columns of labels in a table of numbers, when no option names any column."""
        table, ndim, words = self.table, self.request.ndim, self.words
        numeric, others = [j for j in self.all if j not in words], self.all[:-1]
        if not others:
            return []
        if (ndim or 2) <= len(self.named) < len(self.all):
            return self.named
        if not numeric or (numeric == [0] and not self.is_headed(0, VALUE_HEADING)):
            return others[: ndim or None]
        if (
            others == [0]
            and self.is_headed(0, VALUE_HEADING)
            and self.heads_labels(1)
            and not self.heads_labels(0)
        ):
            return [1]
        if len(numeric) == 1 or self.options.layout:
            return self._long_keys(numeric[-1])
        if len(words) == 1 and table.heading(0) and not self.heads_labels(0) and self.unique(words):
            late = self.heads_labels(words[0]) and not self.may_label(0)
            if late or table.heading(0) in self.texts(words[0]):  # the row labels come after some values
                return words
        if table.headings is None and not words:
            return others if ndim == len(others) != 2 and len(table) > 1 else []
        if ndim == len(others) > 2 or (others == [0] and len(table) > 1 and ndim != 2):
            return others
        keys = self.all[: max((j for j in words if j < numeric[-1]), default=0) + 1]
        if ndim and ndim > 2:
            return self.all[: max(ndim - 1, len(keys))]
        is_matrix = any(is_number(table.heading(j)) or table.heading(j) in self.side for j in others[1:])
        while len(keys) < len(others) <= MAX_AXES and not (is_matrix or table.groups) and self._extends(keys):
            keys.append(len(keys))
        if len(keys) > 1 and self.unique([0]) and len(keys) < len(others):
            return [0]  # a code with its name beside it
        return keys if len(keys) > 1 else self._row_keys()

    def _extends(self, keys: list[int]) -> bool:
        """Whether the next column is labels that happen to be numbers, such as zones or ages."""
        column, last = len(keys), self.all[-1]
        counts = self.is_headed(last, VALUE_HEADING) and self.table.heading(last).casefold() != "total"
        if column in self.named or self._is_paired(column):
            return True
        if self.unique(keys):
            return counts and self.may_label(column) and self.heads_labels(column)
        return (counts and column == last - 1) or (
            self.may_label(column) and (counts or not self.unique([column]))
        )

    def _text_keys(self) -> list[int]:
        """The columns of labels in a table whose values are text too."""
        others, ndim = self.all[:-1], self.request.ndim
        if len(others) < 2 or self.options.layout == "long":
            return others
        if self.table.headings is None and ndim == 2 and len(others) > 2:
            return []
        if len(self.named) >= (ndim or 2):
            return self.named
        return [0] if self.unique([0]) or ndim == 1 else others

    def _keys_of(self, value: int, text: bool) -> list[int]:
        """The columns that say where each cell of the column `value` belongs. None do for numbered records."""
        ndim, layout = self.request.ndim, self.options.layout
        others, named = ([j for j in among if j != value] for among in (self.all, self.named))
        if not others or (named and len(named) >= (ndim or min(2, len(self.request.axis_names)))):
            return named
        pair = sum(self.is_headed(j, PAIR_HEADING) for j in others) > 1
        if (ndim or 0) > 1 or (ndim is None and layout != "records" and (layout == "long" or pair)):
            return self._long_keys(value)
        is_id = (
            value != 0 and (self.may_label(0) or len(others) == 1) and not self.is_headed(0, WEIGHT_HEADING)
        )
        if is_id and self.unique([0]):
            return [0]
        if layout == "records" or (layout is None and self.weighted) or (text and value == 0):
            return []
        keys = self._long_keys(value)
        if layout == "long" or self.is_headed(value, VALUE_HEADING):
            return keys
        keys = keys[:1] if text else keys
        return keys if self.distinct(keys) > len(self.table) / 2 else []

    def _long_keys(self, value: int) -> list[int]:
        """The columns of words before the value, and as many more as it takes to tell the rows apart."""
        ndim, others = self.request.ndim, [j for j in self.all if j != value]
        if len(others) == (ndim or 1) or (
            not ndim and self.options.layout == "long" and value == len(others)
        ):
            return others
        possible = [j for j in others if self.may_label(j)] or others
        if ndim:
            return possible[:ndim]
        sure = [j for j in possible if j in self.words or self.is_headed(j, PAIR_HEADING)]
        last_sure = max((j for j in sure if j < value or value == 0), default=possible[0])
        keys = [j for j in possible if j <= last_sure]
        for j in possible[len(keys) :]:
            if not self.unique(keys) and (j < value or j in sure):
                keys.append(j)
        return keys
