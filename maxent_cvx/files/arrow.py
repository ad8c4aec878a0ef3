"""The cells of CSV and Parquet files, through Apache Arrow.

Arrow loads pandas when it converts to or from Python and NumPy objects, so a CSV file's cross as buffers.
"""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, cast

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.extras import Deferred, require
from maxent_cvx.files.formats import Request, Target
from maxent_cvx.files.table import Column, FileTable
from maxent_cvx.files.words import Row, cell_of
from maxent_cvx.files.writing import laid_out
from maxent_cvx.limits import require_storable
from maxent_cvx.model.data import Data

pa = require("pyarrow", None)
pc = require("pyarrow.compute", None)
pd = Deferred("pandas")
_PIECE = 1 << 18  # characters that stay in cache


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
            array = pc.replace_substring(array, ",", ".") if decimal == "," else array
        for is_padded in (False, True):  # trimming would copy every column
            with suppress(pa.ArrowException):
                array = pc.ascii_trim_whitespace(array) if is_padded else array
                return cast(Floats, _to_numpy(array, np.float64))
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
        return pd.Series(pd.array(self.items, "string[pyarrow]"))

    def take(self, rows: Ints) -> Column:
        buffers = [None, pa.py_buffer(rows.astype(np.int64))]
        return ArrowColumn(self.items.take(pa.Array.from_buffers(pa.int64(), len(rows), buffers)))


def _parsed(text: str, part: range, delimiter: str | None, width: int) -> Any:
    """Part of a text as a table of strings, with a null for a blank. It is a ValueError if a row has another width."""
    reader = require("pyarrow.csv", None)
    types = dict.fromkeys(map(str, range(width)), pa.string())
    # A thread of Arrow's may let go of the bytes late. Were they Python's, that would abort an exit.
    copy = pa.FixedSizeBufferWriter(room := pa.allocate_buffer(len(part) * (1 if text.isascii() else 4)))
    copy.writelines(text[k : min(k + _PIECE, part.stop)].encode() for k in part[::_PIECE])
    return reader.read_csv(
        room[: copy.tell()],
        reader.ReadOptions(column_names=list(types), block_size=min(max(8_000 * width, 1 << 22), 1 << 28)),
        reader.ParseOptions(delimiter=delimiter, newlines_in_values='"' in text, ignore_empty_lines=False),
        reader.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
    )


def _padded(rows: Iterable[Row], width: int) -> Any:
    """The same from rows, some of which may be short."""
    csv.writer(text := io.StringIO()).writerows([*row, *[""] * (width - len(row))] for row in rows)
    return _parsed(text.getvalue(), range(text.tell()), ",", width)


def with_middle(ends: FileTable, line: int, text: str, part: range, width: int) -> FileTable | None:
    """A table with the rows of part of a text put in after a line, or None if they need more than that."""
    cut = np.count_nonzero(ends.row_numbers <= line)
    width = max(width, ends.places[-1] + 1)
    try:
        cells = _parsed(text, part, ends.delimiter, width)
    except ValueError:  # Arrow takes only rows of one length, and a delimiter in ASCII
        lines = io.StringIO(text[part.start : part.stop], newline="")
        cells = _padded(csv.reader(lines, delimiter=ends.delimiter or ","), width)
    others = (cells.column(j) for j in set(range(width)) - set(ends.places))
    if cut in (0, len(ends)) or any(x.null_count < len(cells) for x in others):
        return None
    edges = _padded(zip(*(column.items for column in ends.columns), strict=True), len(ends.places))
    middle = cells.select(ends.places).rename_columns(edges.column_names)
    numbers = ends.row_numbers[:cut], line + 1 + np.arange(len(cells)), ends.row_numbers[cut:] + len(cells)
    table = replace(
        ends,
        columns=list(map(ArrowColumn, pa.concat_tables([edges[:cut], middle, edges[cut:]]).columns)),
        row_numbers=np.concatenate(numbers),
        left_out={kind: [k + len(cells) * (k > line) for k in rows] for kind, rows in ends.left_out.items()},
    )
    if middle.column(0).null_count and len(ends.places) > 1:
        is_filled = reduce(pc.or_, (column.items.is_valid() for column in table.columns))
        table = table.with_rows(_to_numpy(is_filled, np.int8) == 1)
    # The headings may come again, or a line have only spaces.
    corner = ends.heading(0)
    inner = table.columns[0].items[cut : len(table) - len(ends) + cut]
    labels = ArrowColumn(pa.chunked_array([inner.unique()]))
    is_blank = labels.items.null_count and not (corner and len(ends.places) > 1)
    return None if is_blank or labels.holding(rf"^\s*(\Q{corner}\E)?\s*$").size else table


def read_parquet(request: Request) -> Any:
    metadata = require("pyarrow.parquet", None).read_metadata(request.path)
    require_storable(metadata.num_rows * metadata.num_columns, request.source)
    native = require("pyarrow.fs", None).LocalFileSystem()  # its threads must hold no file object of Python's
    types = {"dtype_backend": "numpy_nullable"} if request.records else {}
    frame = pd.read_parquet(str(request.path.resolve()), filesystem=native, **types)
    return frame.reset_index(drop=not any(frame.index.names)) if request.records else table_of(frame, request)


def table_of(frame: Any, request: Request) -> FileTable:
    """A DataFrame's columns, after those of its index unless that only counts the rows."""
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
    is_numeric = column.dtype.kind in "fiub"
    array = pa.array(column) if is_numeric else pa.array(column.astype("string"), pa.string())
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
    output = laid_out(data, target, formulas=False)
    labels, headings = list(map(pa.array, output.labels)), output.headings
    numbers = pa.from_numpy_dtype(np.dtype(output.dtype or output.values.dtype))
    types = [pa.string()] * len(labels) + [numbers] * output.values.shape[1]
    schema = pa.schema(zip(headings, types, strict=True))
    parquet = require("pyarrow.parquet", None)
    with parquet.ParquetWriter(target.path, schema, use_dictionary=headings[: len(labels)]) as file:
        for codes, values in output.blocks(cells=10_000_000):
            columns = [texts.take(k) for texts, k in zip(labels, codes, strict=True)]
            file.write_table(pa.Table.from_arrays([*columns, *values.T], schema=schema))
