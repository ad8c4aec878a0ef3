"""Writing labelled data to a file of any format."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from maxent_cvx.errors import ModelError
from maxent_cvx.file_options import WriteOptions
from maxent_cvx.files.atomic import atomic_write
from maxent_cvx.files.formats import LAZY_ENDINGS, format_of
from maxent_cvx.files.options import Target
from maxent_cvx.files.output import Samples
from maxent_cvx.files.reading import PathLike
from maxent_cvx.limits import require_gatherable
from maxent_cvx.model.data import Grid, Long, as_data, as_numbers, is_lazy
from maxent_cvx.options import setting


def write_table(path: PathLike, data: Any, **options: Any) -> None:
    """Write a table in the format of the path's extension. The options are the fields of WriteOptions."""
    form = format_of(Path(path), options, writing=True, records=False)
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


def write_columns(path: PathLike, columns: Mapping[Any, Any], **options: Any) -> None:
    """Write columns of numbers, all of one length, under their names and with no row labels."""
    values = np.column_stack([np.asarray(column, float) for column in columns.values()])
    write_table(path, Samples(values, (None, list(map(str, columns))), (None, None)), **options)


def check_writable(path: PathLike | None, **options: Any) -> None:
    """Refuse an option or an extension that cannot be written, before any work is spent on the table."""
    WriteOptions.of(options)
    if path:
        format_of(Path(path), options, writing=True)
