"""Writing labelled data to a file of any format."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx.errors import ModelError
from maxent_cvx.files.atomic import atomic_write
from maxent_cvx.files.formats import format_of
from maxent_cvx.files.options import WriteOptions, checked
from maxent_cvx.files.output import Output, laid_out
from maxent_cvx.model.data import Data, Grid, as_data, as_numbers


def write_table(path: str | os.PathLike[str], data: Any, **options: Any) -> None:
    """Write a table in the format of the path's extension. The options are the fields of WriteOptions."""
    table = as_data(data)
    if table.values.dtype.kind in "iub":
        table = replace(table, values=table.values.astype(np.int64, copy=False))
    elif table.values.dtype != float:
        table = as_numbers(table, "the table to write")
    if not table.shape or 0 in table.shape:
        raise ModelError(f"Cannot write {path}: the table has no cells.")
    _write(path, table, None, options)


def write_columns(path: str | os.PathLike[str], columns: Mapping[Any, Any], **options: Any) -> None:
    """Write columns of numbers under their names, with no row labels."""
    lengths = {np.shape(column) for column in columns.values()}
    if len(lengths) != 1 or len(lengths.pop()) != 1:
        raise ModelError(f"Cannot write {path}: the columns must be lists of numbers, all of one length.")
    values = np.column_stack([np.asarray(column, float) for column in columns.values()])
    names = list(map(str, columns))
    _write(path, Grid(values, (None, names), (None, None)), Output(names, [], values), options)


def check_writable(path: str | os.PathLike[str] | None, **options: Any) -> None:
    """Refuse an option or an extension that cannot be written, before any work is spent on the table."""
    checked(WriteOptions, options)
    if path:
        format_of(Path(path), options, writing=True)


def _write(path: str | os.PathLike[str], data: Data, output: Output | None, given: dict[str, Any]) -> None:
    options = checked(WriteOptions, given)
    form = format_of(Path(path), given, writing=True)
    content = (output or laid_out(data, options)) if form.tabular else data
    with atomic_write(path) as temporary:
        form.function(str(form.writer))(temporary, content, options)
