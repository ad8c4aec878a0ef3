"""A rectangle of cells under headings: what CSV, Excel and Parquet files all become first."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeAlias, cast

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.files.words import restore
from maxent_cvx.model.data import factorize

Cell: TypeAlias = str | float  # stripped text, "" for a blank, or a number that the file itself stores as one
Row: TypeAlias = Sequence[Cell]

SAMPLE = 200  # rows that are enough to tell what a column holds
FOOTNOTE_ROW = "Footnote"
_PLAIN = {".": re.compile(r"[0-9.eE+-]*"), ",": re.compile(r"[0-9,eE+-]*")}


def text_of(cell: Cell) -> str:
    """A cell as a label. A spreadsheet's 4071.0 is 4071."""
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")


def column_letters(index: int) -> str:
    """A for 0, Z for 25, AA for 26."""
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


class Column(Protocol):
    """The cells under one heading."""

    def cells(self, count: int | None = None) -> Row:
        """The first `count` cells, or all."""

    def plain(self, decimal: str) -> Floats | None:
        """The numbers, with NaN for a blank, if no cell needs a closer look."""

    def holding(self, characters: str) -> Ints:
        """The rows whose text has a character of this class, such as [.,]."""

    def factorized(self) -> tuple[Ints, list[str]]:
        """Codes into the distinct texts, in order of first appearance."""

    def take(self, rows: Ints) -> Column: ...


@dataclass(frozen=True)
class ListColumn:
    """A column of Python objects."""

    items: Row

    def cells(self, count: int | None = None) -> Row:
        return self.items[:count]

    def plain(self, decimal: str) -> Floats | None:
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
        search = re.compile(characters).search
        return np.flatnonzero([isinstance(cell, str) and bool(search(cell)) for cell in self.items])

    def factorized(self) -> tuple[Ints, list[str]]:
        return cast("tuple[Ints, list[str]]", factorize([text_of(cell) for cell in self.items]))

    def take(self, rows: Ints) -> Column:
        return ListColumn([self.items[row] for row in rows.tolist()])


@dataclass(frozen=True)
class Table:
    """Columns with their headings, and where each cell lies in the file."""

    source: str
    headings: list[str] | None
    columns: list[Column]
    row_numbers: Ints  # in the file, from 1
    places: list[int]  # of the columns in the file, from 0
    delimiter: str | None = None  # None where the file is not delimited text
    left_out: dict[str, list[int]] = field(default_factory=dict)  # the numbers of other rows, by kind
    notes: list[str] = field(default_factory=list)  # added to by each step of reading
    headings_end: int | None = None  # the place at which a line of headings was ended
    groups: list[str] | None = None  # an upper row of headings, where the lower row repeats under each
    part: str | None = None  # the lower heading that the option column picked from each group

    def __len__(self) -> int:
        return len(self.row_numbers)

    def heading(self, column: int) -> str:
        return self.headings[column] if self.headings else ""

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

    def error(self, message: str) -> ModelError:
        return ModelError(f"In {self.source}, {message}")

    def unheaded(self, column: int) -> ModelError:
        row = next((k for k, cell in enumerate(self.columns[column].cells()) if cell != ""), 0)
        return self.error(
            f"{self.cell_name(row, column)} has no heading above it. Add one, or put quotes round any "
            "number or label in that row that holds the delimiter, or give the option range."
        )

    def find(self, name: str) -> int:
        """The column with this heading or, in a table without headings, this letter."""
        headings = [restore(heading) for heading in self.headings or ()]
        for spell in (str, str.casefold):
            found = [k for k, heading in enumerate(headings) if spell(heading) == spell(name.strip())]
            if len(found) > 1:
                raise self.error(f"{len(found)} columns are headed {name!r}. Pick one with the option range.")
            if found:
                return found[0]
        letters = [column_letters(place) for place in self.places]
        if name in letters and not headings:
            return letters.index(name)
        raise self.error(f"there is no column {name!r}. {suggestion(name, headings or letters)}")

    def with_rows(self, rows: Ints) -> Table:
        if len(rows) == len(self):
            return self
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])

    def with_columns(self, kept: Sequence[int]) -> Table:
        return replace(
            self,
            headings=self.headings and [self.headings[k] for k in kept],
            groups=self.groups and [self.groups[k] for k in kept],
            columns=[self.columns[k] for k in kept],
            places=[self.places[k] for k in kept],
        )
