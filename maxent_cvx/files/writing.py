"""Writing labelled data to a file of any format: whole, member by member, or as rows."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from maxent_cvx.arrays import Ints
from maxent_cvx.errors import ModelError
from maxent_cvx.file_options import WriteOptions
from maxent_cvx.files.atomic import atomic_write
from maxent_cvx.files.formats import LAZY_ENDINGS, PathLike, Target, format_of
from maxent_cvx.files.frames import axis_names, dense, is_sparse, label_texts
from maxent_cvx.files.words import LABEL, is_number, is_word, protect
from maxent_cvx.limits import require_gatherable
from maxent_cvx.model.data import Data, Grid, Long, as_data, as_numbers, in_memory, is_lazy
from maxent_cvx.options import setting

_BLOCK_CELLS = 50_000


def write_table(path: PathLike, data: Any, **options: Any) -> None:
    """Write a table in the format of the path's extension. The options are the fields of WriteOptions."""
    form = format_of(path, options, "tables")
    table = as_data(data, lazy=True) if not isinstance(data, Grid | Long) else data
    if is_lazy(table.values):
        require_streamed(path, table.values.size)
        real = os.path.realpath(os.path.expanduser(path))
        sources = (f"{real}#", f"{real}/{options.get('matrix') or 'values'}#")
        if any(name.startswith(sources) for name in table.values.dask.layers):
            raise ModelError(f"Cannot write {path}: the table is read from there. Choose another name.")
        table = as_data(table, lazy=Path(path).suffix.lower() in LAZY_ENDINGS)
    if options.get("dtype") in (np.float32, np.float64, float):
        options["dtype"] = np.dtype(options["dtype"]).name
    if table.values.dtype.kind in "iub":
        table = replace(table, values=table.values.astype(np.int64, copy=False))
    elif table.values.dtype not in (float, np.float32):
        table = as_numbers(table, "the table to write")
    if not table.shape or 0 in table.shape:
        raise ModelError(f"Cannot write {path}: the table has no cells.")
    usual = "float64" if table.values.dtype.kind == "f" else None
    with saving(path, options | {"dtype": options.get("dtype") or usual}) as target:
        form.function("write")(target, table)


def write_columns(path: PathLike, columns: Mapping[Any, Any], **options: Any) -> None:
    """Write columns of numbers, all of one length, under their names and with no row labels."""
    values = np.column_stack([np.asarray(column, float) for column in columns.values()])
    write_table(path, Samples(values, (None, list(map(str, columns))), (None, None)), **options)


def check_writable(path: PathLike | None, **options: Any) -> None:
    """Refuse an option or an extension that cannot be written, before any work is spent on the table."""
    WriteOptions.of(options)
    if path:
        format_of(path, options, "tables", "records")


def require_streamed(path: PathLike, cells: int) -> None:
    """Refuse to gather a large table on Dask for a format that is written from memory."""
    if Path(path).suffix.lower() not in LAZY_ENDINGS:
        require_gatherable(cells, f"Writing {path}", "Save the table as .zarr or .omx.")


@contextmanager
def saving(path: PathLike, options: Mapping[str, Any]) -> Iterator[Target]:
    checked = WriteOptions.of(options)
    with atomic_write(path) as temporary, np.errstate(over="raise"):
        target = Target(temporary, Path(path).expanduser(), checked)
        try:
            yield target
        except BadZipFile as error:
            raise target.error("it is damaged or has a password, so what it holds cannot be kept") from error
        except FloatingPointError as error:
            raise target.error("a number is too large for float32", f"Remove {setting('dtype')}.") from error


def members(data: Data, wanted: str | None, option: str, default: str) -> dict[str, Data]:
    """A table by the name of each matrix or sheet. `wanted` is that name, `*`, or an axis to split on."""
    unnamed, is_stack = wanted in (None, "*"), len(data.shape) > 2
    splitting = [option, "matrix", "sheet"][: 1 + 2 * is_stack] if unnamed else [wanted] * is_stack
    found = [data.names.index(name) for name in splitting if name in data.names] + [0] * (wanted == "*")
    if not found or len(data.shape) < 2:
        return {default if unnamed else str(wanted): data}
    axis = found[0]

    def others(items: Any) -> Any:
        return items and (*items[:axis], *items[axis + 1 :])

    def member(k: int) -> Data:
        rest = replace(data, labels=others(data.labels), names=others(data.names))
        if isinstance(rest, Grid):
            return replace(rest, values=np.moveaxis(rest.values, axis, 0)[k])
        entries = rest.codes[axis] == k
        codes = tuple(column[entries] for column in others(rest.codes))
        return replace(rest, values=rest.values[entries], codes=codes, sparse_shape=others(rest.sparse_shape))

    return {name: member(k) for k, name in enumerate(label_texts(data)[axis])}


def slabs(values: Any, dtype: str | None, cells: int = _BLOCK_CELLS) -> Iterator[tuple[slice, Any]]:
    """A few rows at a time in the type to be written, so that no second table is ever held."""
    step = max(cells * len(values) // max(values.size, 1), 1)
    for start in range(0, len(values), step):
        rows = slice(start, min(start + step, len(values)))
        yield rows, np.ascontiguousarray(in_memory(values[rows]), dtype)


class Samples(Grid):
    """Columns of numbers, whose rows are written with no labels."""


class Output(NamedTuple):
    """Rows to write. Without `codes`, they run through every combination of the labels in C order."""

    headings: list[str]
    labels: list[list[str]]
    values: Any  # two dimensions, with a row for each row of the file
    codes: Sequence[Ints] = ()
    dtype: str | None = None

    def blocks(self, cells: int = _BLOCK_CELLS) -> Iterator[tuple[Sequence[Ints], Any]]:
        """The codes of the labels and the numbers, for a few rows at a time."""
        for rows, values in slabs(self.values, self.dtype, cells):
            if self.codes or not self.labels:
                yield [column[rows] for column in self.codes], values
            else:
                yield np.unravel_index(np.arange(rows.start, rows.stop), [*map(len, self.labels)]), values


def laid_out(data: Data, target: Target, *, formulas: bool = True) -> Output:
    """Two full axes are wide unless asked otherwise, and all else is long.

    A label that would be misread gets an apostrophe. `formulas` says whether the format's text can be a formula.
    """
    options, names = target.options, axis_names(data)
    labels = [list(map(str, data.labels[1] or ()))] if isinstance(data, Samples) else label_texts(data)
    full = not is_sparse(data) and data.values.size == prod(data.shape)
    values, codes = data.values, ()
    if isinstance(data, Samples):
        headings = labels.pop()
    elif options.layout == "wide" or (options.layout is None and len(labels) == 2 and full):
        if len(labels) != 2:
            raise ModelError(f"The wide layout needs two axes, not {len(labels)}. Use the long one.")
        values, columns = dense(data), labels.pop()
        headings = [_corner(names, labels[0], columns, values.dtype.kind == "f"), *columns]
    else:
        headings = [*names, options.column + "_" * (options.column in names)]
        values, codes = values.reshape(-1, 1), getattr(data, "codes", ())
    headings, *labels = ([protect(x, formulas=formulas) for x in row] for row in (headings, *labels))
    return Output(headings, labels, values, codes, options.dtype)


def _corner(names: list[str], rows: list[str], columns: list[str], has_decimals: bool) -> str:
    """Both names in the corner show that numbers in the first row or the first column are labels."""
    numbered, worded = all(map(is_number, rows)), any(map(is_word, columns))
    unclear = not worded and (not numbered or len(columns) == 1)
    if numbered and not (rows == columns or LABEL.fullmatch(names[0])):
        unclear |= not has_decimals or len(rows) == 1 or not all(map(str.isdecimal, rows))
    return "\\".join(names) if unclear else names[0]
