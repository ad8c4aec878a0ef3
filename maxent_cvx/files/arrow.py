"""Large CSV files and Parquet files, through Apache Arrow.

Arrow loads pandas when it converts to or from Python and NumPy objects, so a CSV file's cross as buffers.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.extras import require
from maxent_cvx.files.options import Request, Target
from maxent_cvx.files.output import laid_out
from maxent_cvx.files.table import Column, FileTable, Row, cell_of
from maxent_cvx.files.words import protect
from maxent_cvx.limits import require_storable
from maxent_cvx.model.data import Data

pa, pc, csv = (
    require(f"pyarrow{part}", None, "A large or Parquet file") for part in ("", ".compute", ".csv")
)


def _to_numpy(array: Any, dtype: type) -> Any:
    """The numbers of a chunked array, with NaN for a null."""
    array = array.cast(pa.from_numpy_dtype(dtype), safe=False).combine_chunks()
    valid, data = array.buffers()
    part = slice(array.offset, array.offset + len(array))
    values: Any = np.frombuffer(data, dtype)[part]
    if not array.null_count:
        return values
    return np.where(np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[part], values, np.nan)


class ArrowColumn(Column):
    """A column whose items are a chunked Arrow array."""

    def cells(self, count: int | None = None) -> Row:
        return [cell_of(item) for item in self.items[:count].to_pylist()]

    def plain(self, decimal: str) -> Floats | None:
        array = self.items
        if pa.types.is_string(array.type):
            if decimal == "," and pc.any(pc.match_substring(array, ".")).as_py():
                return None
            array = pc.ascii_trim_whitespace(
                pc.replace_substring(array, ",", ".") if decimal == "," else array
            )
        try:
            return cast(Floats, _to_numpy(array, np.float64))
        except pa.ArrowException:
            return None

    def holding(self, characters: str) -> Ints:
        if not pa.types.is_string(self.items.type):
            return np.arange(0)
        return np.flatnonzero(_to_numpy(pc.match_substring_regex(self.items, characters), np.int32) == 1)

    @cached_property
    def factorized(self) -> tuple[Ints, list[str]]:
        encoded = pc.dictionary_encode(self.items, null_encoding="encode").combine_chunks()
        merged, texts = Column(ArrowColumn(encoded.dictionary).cells()).factorized
        return merged[_to_numpy(pa.chunked_array([encoded.indices]), np.int32)], texts

    def take(self, rows: Ints) -> Column:
        buffers = [None, pa.py_buffer(rows.astype(np.int64))]
        return ArrowColumn(self.items.take(pa.Array.from_buffers(pa.int64(), len(rows), buffers)))


def read_like(ends: FileTable, data: Any, encoding: str) -> FileTable | None:
    """The table that ends where a CSV file's `data` does, or None if it needs more tidying than its `ends`."""
    first = int(ends.row_numbers[0])
    reading = csv.ReadOptions(
        skip_rows=first - 1,
        autogenerate_column_names=True,
        block_size=min(max(8_000 * len(ends.places), 1 << 22), 1 << 28),
        encoding="utf8" if encoding == "utf_8" else encoding,
    )
    parsing = csv.ParseOptions(delimiter=ends.delimiter, ignore_empty_lines=False)
    types = {f"f{place}": pa.string() for place in ends.places}
    converting = csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    try:
        body = csv.read_csv(pa.BufferReader(pa.py_buffer(data)), reading, parsing, converting)
        columns: list[Column] = [ArrowColumn(body.column(place)) for place in ends.places]
    except (pa.ArrowException, UnicodeError, IndexError):  # the lines are uneven
        return None
    codes, labels = columns[0].factorized
    if ends.heading(0) and ends.heading(0) in labels:  # the headings come again
        return None
    table = replace(ends, columns=columns, row_numbers=first + np.arange(len(body)))
    table = table.with_rows(np.array([label != "" or len(columns) == 1 for label in labels])[codes])
    kept = sum(len(table) - column.items.null_count for column in table.columns)
    if kept != sum(len(body) - column.null_count for column in body.columns):  # not all the rest is empty
        return None
    for column, known in zip(table.columns[:50], ends.columns, strict=False):
        if column.take(np.array([0, len(table) - 1])).cells() != [known.items[0], known.items[-1]]:
            return None
    footnotes = [line + table.row_numbers[-1] - ends.row_numbers[-1] for line in ends.left_out["Footnote"]]
    return replace(table, left_out=ends.left_out | {"Footnote": footnotes})


def read_parquet(path: Path, request: Request) -> FileTable:
    import pandas as pd

    metadata = require("pyarrow.parquet", None).read_metadata(path)
    require_storable(metadata.num_rows * metadata.num_columns, request.source)
    frame = pd.read_parquet(path)
    if frame.empty:
        raise request.error("there are no rows of data.")
    series = [frame.iloc[:, j] for j in range(frame.shape[1])]
    if (
        frame.index.name
        or frame.columns.dtype.kind == "i"
        or not frame.index.equals(pd.RangeIndex(len(frame)))
    ):
        series[:0] = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    headings = ["" if column.name is None else str(column.name).strip() for column in series]
    columns: list[Column] = []
    for column in series:
        typed = column.astype(float) if pd.api.types.infer_dtype(column) == "decimal" else column
        array = (
            pa.array(typed) if typed.dtype.kind in "fiub" else pa.array(typed.astype("string"), pa.string())
        )
        columns.append(
            ArrowColumn(pa.chunked_array(array if isinstance(array, pa.ChunkedArray) else [array]))
        )
    return FileTable(request, headings, columns, np.arange(1, len(frame) + 1), list(range(len(columns))))


def write_parquet(target: Target, data: Data) -> None:
    output = laid_out(data, target.options)
    labels = [pa.array([protect(text, formulas=False) for text in texts]) for texts in output.labels]
    headings = [protect(heading, formulas=False) for heading in output.headings]
    types = [pa.string()] * len(labels) + [pa.from_numpy_dtype(output.values.dtype)] * output.values.shape[1]
    schema, parquet = pa.schema(zip(headings, types, strict=True)), require("pyarrow.parquet", None)
    with parquet.ParquetWriter(target.path, schema, use_dictionary=headings[: len(labels)]) as file:
        for codes, values in output.blocks(cells=10_000_000):
            columns = [texts.take(k) for texts, k in zip(labels, codes, strict=True)]
            file.write_table(pa.Table.from_arrays([*columns, *values.T], schema=schema))
