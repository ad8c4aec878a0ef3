"""The cells of CSV and Parquet files, through Apache Arrow.

Arrow loads pandas when it converts to or from Python and NumPy objects, so a CSV file's cross as buffers.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, cast

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.extras import require
from maxent_cvx.files.options import Request, Target
from maxent_cvx.files.output import laid_out
from maxent_cvx.files.table import Column, FileTable, Row, cell_of
from maxent_cvx.limits import require_storable
from maxent_cvx.model.data import Data

pa, pc = require("pyarrow", None), require("pyarrow.compute", None)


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

    def series(self) -> Any:
        import pandas as pd

        return pd.Series(pd.array(self.items, "string[pyarrow]"))

    def take(self, rows: Ints) -> Column:
        buffers = [None, pa.py_buffer(rows.astype(np.int64))]
        return ArrowColumn(self.items.take(pa.Array.from_buffers(pa.int64(), len(rows), buffers)))


def with_middle(ends: FileTable, cells: Any, seen: int) -> FileTable | None:
    """The table of which `seen` rows at each end were read, or None if those between need tidying too."""
    first, last = ends.row_numbers[[0, -1]].tolist()
    middle, corner = cells[seen : len(cells) - seen], ends.heading(0)
    others = (middle.column(j) for j in set(range(cells.num_columns)) - set(ends.places))
    if first > seen or last <= len(cells) - seen or any(x.null_count < len(middle) for x in others):
        return None
    keep = np.isin(np.arange(1, len(cells) + 1), ends.row_numbers)
    labels, keep[seen:-seen] = ArrowColumn(middle.column(ends.places[0])), True
    if labels.items.null_count and len(ends.places) > 1:
        filled = reduce(pc.or_, (middle.column(place).is_valid() for place in ends.places))
        keep[seen:-seen] = _to_numpy(filled, np.int8) == 1
    blank = labels.items.null_count > np.count_nonzero(~keep[seen:-seen])
    if (blank and not corner) or labels.holding(rf"^\s*(\Q{corner}\E)?\s*$").size:
        return None  # the headings may come again, or a line have only spaces
    columns: list[Column] = [ArrowColumn(cells.column(place)[first - 1 : last]) for place in ends.places]
    return replace(ends, columns=columns, row_numbers=np.arange(first, last + 1)).with_rows(
        keep[first - 1 : last]
    )


def load_parquet(path: Path, request: Request) -> tuple[Any, None]:
    frame = _parquet_frame(path, request, dtype_backend="numpy_nullable")
    return frame.reset_index(drop=not any(frame.index.names)), None


def read_parquet(path: Path, request: Request) -> FileTable:
    return table_of(_parquet_frame(path, request), request)


def _parquet_frame(path: Path, request: Request, **options: Any) -> Any:
    metadata = require("pyarrow.parquet", None).read_metadata(path)
    require_storable(metadata.num_rows * metadata.num_columns, request.source)
    native = require("pyarrow.fs", None).LocalFileSystem()  # its threads must hold no file object of Python's
    return require("pandas", None).read_parquet(str(path.resolve()), filesystem=native, **options)


def table_of(frame: Any, request: Request) -> FileTable:
    """A DataFrame's columns, after those of its index unless that only counts the rows."""
    import pandas as pd

    if frame.empty:
        raise request.error("there are no rows of data.")
    series, index = [frame.iloc[:, j] for j in range(frame.shape[1])], frame.index
    if index.name or frame.columns.dtype.kind == "i" or not index.equals(pd.RangeIndex(len(frame))):
        series[:0] = [index.get_level_values(level) for level in range(index.nlevels)]
    headings = ["" if column.name is None else str(column.name).strip() for column in series]
    typed = (x.astype(float) if pd.api.types.infer_dtype(x) == "decimal" else x for x in series)
    columns: list[Column] = [ArrowColumn(_array(column)) for column in typed]
    return FileTable(request, headings, columns, np.arange(1, len(frame) + 1), list(range(len(columns))))


def _array(column: Any) -> Any:
    """A pandas column as a chunked array of numbers, or else of text."""
    array = (
        pa.array(column) if column.dtype.kind in "fiub" else pa.array(column.astype("string"), pa.string())
    )
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def lines_of(frame: Any, kept: list[str], delimiter: str, decimal: str) -> Iterator[bytes]:
    """Records as delimited text. Arrow's own writer would put every text in quotes."""

    def cells(column: Any, as_it_is: bool) -> Any:
        texts = _array(column.astype(str) if column.dtype == bool else column).cast(pa.string()).fill_null("")
        if column.dtype.kind == "f" and delimiter != ",":  # 1.234 would be ambiguous
            texts = pc.replace_substring_regex(texts, r"^(-?[1-9]\d{0,2}\.\d{3})$", r"\10")
        if column.dtype.kind == "f" and decimal == ",":
            texts = pc.replace_substring(texts, ".", ",")
        elif column.dtype.kind in "fiu":
            return texts
        elif not as_it_is:
            texts = pc.replace_substring_regex(texts, r"^([=@]|[+-][\d.]*[^\d.])", r"'\1")  # not a formula
        unsafe = pc.match_substring_regex(texts, f'["\r\n{delimiter}]' + "|^$" * (frame.shape[1] == 1))
        if not pc.any(unsafe).as_py():
            return texts
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        return pc.if_else(unsafe, quoted, texts)

    yield delimiter.join(cells(frame.columns, False).to_pylist()).encode() + b"\n"
    for start in range(0, len(frame), 100_000):
        block = frame.iloc[start : start + 100_000]
        lines = pc.binary_join_element_wise(*(cells(x, name in kept) for name, x in block.items()), delimiter)
        yield "\n".join([*lines.to_pylist(), ""]).encode()


def dump_parquet(target: Target, frame: Any, *_: Any) -> None:
    frame.to_parquet(target.path, index=False)


def write_parquet(target: Target, data: Data) -> None:
    output = laid_out(data, target.options).protected()
    labels, headings = list(map(pa.array, output.labels)), output.headings
    numbers = pa.from_numpy_dtype(np.dtype(output.dtype or output.values.dtype))
    types = [pa.string()] * len(labels) + [numbers] * output.values.shape[1]
    schema, parquet = pa.schema(zip(headings, types, strict=True)), require("pyarrow.parquet", None)
    with parquet.ParquetWriter(target.path, schema, use_dictionary=headings[: len(labels)]) as file:
        for codes, values in output.blocks(cells=10_000_000):
            columns = [texts.take(k) for texts, k in zip(labels, codes, strict=True)]
            file.write_table(pa.Table.from_arrays([*columns, *values.T], schema=schema))
