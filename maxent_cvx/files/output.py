"""Labelled data laid out as the rows of a file: columns of labels, then columns of numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.errors import ModelError
from maxent_cvx.file_options import WriteOptions
from maxent_cvx.files.numbers import is_number, is_word
from maxent_cvx.files.words import LABEL, protect
from maxent_cvx.limits import require_storable
from maxent_cvx.model.data import Data, Grid, Long, in_memory

_BLOCK_CELLS = 50_000


@dataclass(frozen=True)
class Output:
    """Rows to write. Without `codes`, they run through every combination of the labels in C order."""

    headings: list[str]
    labels: list[list[str]]
    values: Any  # two dimensions, with a row for each row of the file
    codes: Sequence[Ints] | None = None
    dtype: str | None = None

    def blocks(self, cells: int = _BLOCK_CELLS) -> Iterator[tuple[Sequence[Ints], Any]]:
        """The codes of the labels and the numbers, for a few rows at a time."""
        for rows, values in slabs(self.values, self.dtype, cells):
            codes: Sequence[Ints] = ()
            if self.codes is not None:
                codes = [column[rows] for column in self.codes]
            elif self.labels:
                codes = np.unravel_index(np.arange(rows.start, rows.stop), tuple(map(len, self.labels)))
            yield codes, values

    def protected(self) -> Output:
        """For a format whose text is never a formula, with an apostrophe before a label such as Total."""
        rows = [[protect(x, formulas=False) for x in row] for row in (self.headings, *self.labels)]
        return replace(self, headings=rows[0], labels=rows[1:])

    def rows(self) -> Iterator[Sequence[str | float]]:
        """The headings, and then each row's labels and numbers."""
        yield self.headings
        for codes, values in self.blocks():
            for *place, row in zip(*codes, values.tolist(), strict=True):
                yield [*(texts[k] for texts, k in zip(self.labels, place, strict=True)), *row]


class Samples(Grid):
    """Columns of numbers, whose rows are written with no labels."""


def slabs(values: Any, dtype: str | None, cells: int = _BLOCK_CELLS) -> Iterator[tuple[slice, Any]]:
    """A few rows at a time in the type to be written, so that no second table is ever held."""
    step = max(cells * len(values) // max(values.size, 1), 1)
    for start in range(0, len(values), step):
        rows = slice(start, min(start + step, len(values)))
        yield rows, np.ascontiguousarray(in_memory(values[rows]), dtype)


def label_texts(data: Data) -> list[list[str]]:
    """Each axis's labels as text. Those of a positional axis are 0, 1, 2…"""
    pairs = zip(data.labels, data.shape, strict=True)
    return [list(map(str, range(size) if labels is None else labels)) for labels, size in pairs]


def axis_names(data: Data) -> list[str]:
    return [name or ("row", "col", f"axis{d}")[min(d, 2)] for d, name in enumerate(data.names)]


def entry_codes(data: Data) -> list[Any]:
    """The position on each axis of each value, in the order in which they are stored."""
    if isinstance(data, Long):
        return list(data.codes)
    small = [np.arange(size, dtype=np.min_scalar_type(-size - 1)) for size in data.shape]
    return [axis.ravel() for axis in np.meshgrid(*small, indexing="ij", copy=False)]


def dense(data: Data) -> Any:
    """A value for every cell. An absent one is 0 in a sparse array, and otherwise NaN."""
    if isinstance(data, Grid):
        return data.values
    require_storable(prod(data.shape), "The full table", "Write it in long layout, as CSV, Parquet or .npz.")
    if data.sparse_shape:
        values = np.zeros(data.shape, data.values.dtype)
    else:
        values = np.full(data.shape, np.nan, object if data.values.dtype.kind in "OUT" else float)
    values[data.codes] = data.values
    return values


def laid_out(data: Data, options: WriteOptions) -> Output:
    """Two full axes are wide unless asked otherwise, and all else is long."""
    if isinstance(data, Samples):
        return Output(list(map(str, data.labels[1] or ())), [], data.values, dtype=options.dtype)
    labels, names = label_texts(data), axis_names(data)
    full = isinstance(data, Grid) or (not data.sparse_shape and data.values.size == prod(data.shape))
    if options.layout == "wide" and len(labels) != 2:
        raise ModelError(f"The wide layout needs two axes, not {len(labels)}. Use the long one.")
    if options.layout == "wide" or (options.layout is None and len(labels) == 2 and full):
        rows, columns = labels
        values = dense(data)
        # Both names in the corner show that numbers in the first row or the first column are labels.
        numbered, worded = all(map(is_number, rows)), any(map(is_word, columns))
        unclear = not worded and (not numbered or len(columns) == 1)
        if numbered and not (rows == columns or LABEL.fullmatch(names[0])):
            unclear |= values.dtype.kind != "f" or len(rows) == 1 or not all(map(str.isdecimal, rows))
        corner = "\\".join(names) if unclear else names[0]
        return Output([corner, *columns], [rows], values, dtype=options.dtype)
    heading = options.column + "_" * (options.column in names)
    codes = data.codes if isinstance(data, Long) else None
    return Output([*names, heading], labels, data.values.reshape(-1, 1), codes, options.dtype)
