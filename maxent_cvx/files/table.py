"""A rectangle of cells under headings: what CSV, Excel and Parquet files all become first."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from typing import Any, cast

import numpy as np

from maxent_cvx.arrays import Bools, Floats, Ints
from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.files.formats import Request
from maxent_cvx.files.words import Row, column_letters, restore, text_of
from maxent_cvx.model.data import factorize
from maxent_cvx.options import setting

SAMPLE = 200  # rows that are enough to tell what a column holds
_PLAIN = {".": re.compile(r"[0-9.eE+-]*"), ",": re.compile(r"[0-9,eE+-]*")}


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
    is_dense = key.max(initial=0) < 4 * len(key)  # then counting is quicker than sorting
    return int(np.count_nonzero(np.bincount(key) if is_dense else np.diff(np.sort(key), prepend=-1)))


@dataclass(frozen=True)
class Column:
    """The cells under one heading."""

    items: Any

    def cells(self, count: int | None = None) -> Row:
        return cast(Row, self.items[:count])

    def plain(self, decimal: str) -> Floats | None:
        """The numbers, with NaN for a blank, if no cell needs a closer look."""
        cells = self.items
        if not _PLAIN[decimal].fullmatch("".join([cell for cell in cells if isinstance(cell, str)])):
            return None
        if decimal == ",":
            cells = [cell.replace(",", ".") if isinstance(cell, str) else cell for cell in cells]
        try:
            return np.array([np.nan if cell == "" else float(cell) for cell in cells])
        except ValueError:
            return None

    def holding(self, characters: str) -> Ints:
        """The rows whose text has a character of this class, such as [.,]."""
        search = re.compile(characters).search
        return np.flatnonzero([isinstance(cell, str) and bool(search(cell)) for cell in self.items])

    @cached_property
    def factorized(self) -> tuple[Ints, list[str]]:
        """Codes into the distinct texts, in order of first appearance."""
        return cast("tuple[Ints, list[str]]", factorize([text_of(cell) for cell in self.items]))

    @property
    def codes(self) -> Ints:
        return self.factorized[0]

    @property
    def labels(self) -> list[str]:
        return self.factorized[1]

    def by_label(self, function: Callable[[str], object], dtype: type = bool) -> Any:
        """A function of each row's text, which is called once for each distinct one."""
        return np.array(list(map(function, self.labels)), dtype)[self.codes]

    def texts(self) -> list[str]:
        return list(self.by_label(str, object))

    def series(self) -> Any:
        """The cells as the file has them, in a pandas Series."""
        import pandas as pd

        return pd.Series([None if cell == "" else cell for cell in self.items], dtype=object)

    def take(self, rows: Ints) -> Column:
        return Column([self.items[row] for row in rows.tolist()])


@dataclass(frozen=True)
class FileTable:
    """Columns with their headings, and where each cell lies in the file."""

    request: Request
    headings: list[str] | None
    columns: list[Column]
    row_numbers: Ints  # in the file, from 1
    places: list[int]  # of the columns in the file, from 0
    delimiter: str | None = None  # None where the file is not delimited text
    left_out: dict[str, list[int]] = field(default_factory=dict)  # the numbers of other rows, by kind
    headings_end: float = inf  # the place at which a line of headings was ended
    unmarked: bool = False  # the file is UTF-8 with no byte-order mark
    groups: list[str] | None = None  # an upper row of headings, where the lower row repeats under each

    def __len__(self) -> int:
        return len(self.row_numbers)

    def heading(self, column: int) -> str:
        return self.headings[column] if self.headings else ""

    def heading_rows(self) -> list[list[str]]:
        return [row for row in (self.groups, self.headings) if row]

    def title(self, column: int) -> str:
        """A column as a message names it."""
        return repr(self.heading(column)) if self.heading(column) else column_letters(self.places[column])

    def cell_name(self, row: int, column: int) -> str:
        line = self.row_numbers[row]
        within = [f"line {line}"] * bool(self.delimiter)
        within += [f"row {text_of(self.columns[0].cells(row + 1)[row])!r:.40}"] * (column > 0)
        within += [f"column {self.title(column)}"] * bool(self.heading(column))
        name = f"cell {column_letters(self.places[column])}{line}"
        return f"{name} ({', '.join(within)})" if within else name

    def error(self, message: str, option: str | None = None) -> ModelError:
        return self.request.error(message, option)

    def unheaded(self, column: int) -> ModelError:
        row = next((k for k, cell in enumerate(self.columns[column].cells()) if cell != ""), 0)
        return self.error(
            f"{self.cell_name(row, column)} has no heading above it. Add one, or put quotes round any "
            f"number or label in that row that holds the delimiter, or give the option {setting('range')}."
        )

    def find(self, name: str) -> int:
        """The column with this heading or, in a table without headings, this letter."""
        names = list(map(restore, self.headings) if self.headings else map(column_letters, self.places))
        for spell in (str, str.casefold):
            found = [k for k, heading in enumerate(names) if spell(heading) == spell(name.strip())]
            if len(found) > 1:
                raise self.error(f"several columns are headed {name!r}. Pick one with {setting('range')}.")
            if found:
                return found[0]
        raise self.error(f"there is no column {name!r}. {suggestion(name, names)}")

    def asking(self, **options: Any) -> FileTable:
        return replace(self, request=replace(self.request, **options))

    def with_rows(self, keep: Bools) -> FileTable:
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        return replace(self, columns=[c.take(rows) for c in self.columns], row_numbers=self.row_numbers[rows])

    def with_columns(self, kept: Sequence[int]) -> FileTable:
        return replace(
            self,
            headings=self.headings and [self.headings[k] for k in kept],
            groups=self.groups and [self.groups[k] for k in kept],
            columns=[self.columns[k] for k in kept],
            places=[self.places[k] for k in kept],
        )
