"""Writing labelled data to a file of any format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from maxent_cvx.errors import ModelError
from maxent_cvx.files.atomic import atomic_write
from maxent_cvx.files.formats import format_of
from maxent_cvx.files.options import Target, WriteOptions
from maxent_cvx.files.output import Samples
from maxent_cvx.files.reading import PathLike
from maxent_cvx.model.data import as_data, as_numbers


def write_table(path: PathLike, data: Any, **options: Any) -> None:
    """Write a table in the format of the path's extension. The options are the fields of WriteOptions."""
    table = as_data(data)
    if table.values.dtype.kind in "iub":
        table = replace(table, values=table.values.astype(np.int64, copy=False))
    elif table.values.dtype != float:
        table = as_numbers(table, "the table to write")
    if not table.shape or 0 in table.shape:
        raise ModelError(f"Cannot write {path}: the table has no cells.")
    checked, form = WriteOptions.of(options), format_of(Path(path), options, writing=True)
    with atomic_write(path) as temporary:
        target = Target(temporary, Path(path).expanduser(), checked)
        try:
            form.function("write")(target, table)
        except BadZipFile as error:
            raise target.error("it is damaged or has a password, so what it holds cannot be kept") from error


def write_columns(path: PathLike, columns: Mapping[Any, Any], **options: Any) -> None:
    """Write columns of numbers, all of one length, under their names and with no row labels."""
    values = np.column_stack([np.asarray(column, float) for column in columns.values()])
    write_table(path, Samples(values, (None, list(map(str, columns))), (None, None)), **options)


def check_writable(path: PathLike | None, **options: Any) -> None:
    """Refuse an option or an extension that cannot be written, before any work is spent on the table."""
    WriteOptions.of(options)
    if path:
        format_of(Path(path), options, writing=True)
