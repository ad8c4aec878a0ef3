"""Large CSV files and Parquet files, through Apache Arrow.

Arrow loads pandas when it converts to or from Python and NumPy objects, so arrays cross as buffers.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.errors import ModelError
from maxent_cvx.extras import require
from maxent_cvx.files.header import Request
from maxent_cvx.files.options import WriteOptions
from maxent_cvx.files.output import Output
from maxent_cvx.files.table import FOOTNOTE_ROW, Column, ListColumn, Row, Table, text_of
from maxent_cvx.files.words import protect
from maxent_cvx.limits import require_storable
from maxent_cvx.model.data import factorize

pa = require("pyarrow", None, "A Parquet file or a large CSV file")
pc = require("pyarrow.compute", None)


def _to_numpy(array: Any) -> Any:
    """The numbers of a chunked array, with NaN for a null."""
    array = array.combine_chunks()
    valid, data = array.buffers()
    part = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data, float if array.type == pa.float64() else np.int32)[part]
    if not array.null_count:
        return values
    return np.where(np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[part], values, np.nan)


def _from_numpy(values: Any) -> Any:
    values = np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def _from_texts(texts: Sequence[str]) -> Any:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def _cell(item: Any) -> str | float:
    if item is None or item != item:
        return ""
    return item if isinstance(item, float) else str(item).strip()


@dataclass(frozen=True)
class ArrowColumn:
    """A column held as a chunked Arrow array."""

    array: Any

    def cells(self, count: int | None = None) -> Row:
        return [_cell(item) for item in self.array[:count].to_pylist()]

    def plain(self, decimal: str) -> Floats | None:
        is_text = pa.types.is_string(self.array.type)
        array = pc.ascii_trim_whitespace(self.array) if is_text else self.array
        try:
            if decimal == "," and is_text:
                if pc.any(pc.match_substring(array, ".")).as_py():
                    return None
                array = pc.replace_substring(array, ",", ".")
            return cast(Floats, _to_numpy(array.cast(pa.float64(), safe=False)))
        except pa.ArrowException:
            return None

    def holding(self, characters: str) -> Ints:
        if not pa.types.is_string(self.array.type):
            return ListColumn(self.cells()).holding(characters)
        found = pc.match_substring_regex(self.array, characters).cast(pa.int32())
        return np.flatnonzero(_to_numpy(found) == 1)

    def factorized(self) -> tuple[Ints, list[str]]:
        encoded = pc.dictionary_encode(self.array, null_encoding="encode").combine_chunks()
        merged, texts = factorize([text_of(_cell(item)) for item in encoded.dictionary.to_pylist()])
        return merged[_to_numpy(pa.chunked_array([encoded.indices]))], cast("list[str]", texts)

    def take(self, rows: Ints) -> Column:
        return ArrowColumn(self.array.take(_from_numpy(rows)))


def read_like(ends: Table, path: Path, encoding: str, size: int) -> Table | None:
    """The table in a CSV file's first `size` bytes, or None if it needs more tidying than its `ends` did."""
    first = int(ends.row_numbers[0])
    body = None if ends.delimiter == " " else _read_csv(ends, path, encoding, size)
    if body is None or body.num_columns <= ends.places[-1]:
        return None
    codes, labels = ArrowColumn(body.column(ends.places[0])).factorized()
    if ends.heading(0) and ends.heading(0) in labels:  # the headings come again
        return None
    rows = np.flatnonzero(np.array([label != "" for label in labels])[codes])
    full = body if len(rows) == len(body) else body.take(_from_numpy(rows))
    places = set(ends.places)
    kept = sum(len(full) - full.column(j).null_count for j in places)
    if kept != sum(len(body) - column.null_count for column in body.columns):  # not all the rest is empty
        return None
    columns: list[Column] = [ArrowColumn(full.column(j)) for j in ends.places]
    corners = np.array([0, -1])
    for column, known in zip(columns[:50], ends.columns, strict=False):
        if column.take(corners % len(full)).cells() != known.take(corners).cells():
            return None
    unseen = first + int(rows[-1]) - int(ends.row_numbers[-1])
    footnotes = [line + unseen for line in ends.left_out[FOOTNOTE_ROW]]
    left_out = ends.left_out | {FOOTNOTE_ROW: footnotes}
    return replace(ends, columns=columns, row_numbers=first + rows, left_out=left_out)


def _read_csv(ends: Table, path: Path, encoding: str, size: int) -> Any:
    """Every line from the table's first row on, with null for a blank, or None if the lines are uneven."""
    csv = require("pyarrow.csv", None)
    reading = csv.ReadOptions(
        skip_rows=int(ends.row_numbers[0]) - 1,
        autogenerate_column_names=True,
        block_size=min(max(8_000 * len(ends.places), 1 << 22), 1 << 28),
        encoding="utf8" if encoding == "utf_8" else encoding,
    )
    parsing = csv.ParseOptions(delimiter=ends.delimiter, ignore_empty_lines=False)
    types = {f"f{place}": pa.string() for place in ends.places}
    converting = csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    try:
        with pa.OSFile(str(path)) as file:
            return csv.read_csv(file.get_stream(0, size), reading, parsing, converting)
    except (pa.ArrowException, UnicodeError):
        return None


def read_parquet(path: Path, request: Request) -> Table:
    parquet = require("pyarrow.parquet", None, "A Parquet file")
    with parquet.ParquetFile(path) as file:
        require_storable(file.metadata.num_rows * file.metadata.num_columns, request.source)
        body = file.read()
    if not body.num_rows:
        raise ModelError(f"{request.source} has no rows of data.")
    names = body.column_names
    index = (body.schema.pandas_metadata or {}).get("index_columns", [])  # pandas stores its index last
    order = [names.index(name) for name in index if name in names]
    order += [k for k in range(len(names)) if k not in order]
    headings = ["" if names[k].startswith("__index_level_") else names[k].strip() for k in order]
    columns: list[Column] = [ArrowColumn(_decoded(body.column(k))) for k in order]
    if len(index) == 1 and isinstance(counted := index[0], dict) and counted["name"]:  # a named RangeIndex
        numbers = np.arange(counted["start"], counted["stop"], counted["step"])
        headings.insert(0, counted["name"])
        columns.insert(0, ArrowColumn(pa.chunked_array([_from_numpy(numbers)])))
    return Table(request.source, headings, columns, np.arange(1, len(body) + 1), list(range(len(columns))))


def _decoded(array: Any) -> Any:
    array = array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array
    return array.cast(pa.string()) if pa.types.is_large_string(array.type) else array


def write_parquet(path: Path, output: Output, options: WriteOptions) -> None:
    parquet = require("pyarrow.parquet", None, "A Parquet file")
    labels = [_from_texts([protect(text, formulas=False) for text in texts]) for texts in output.labels]
    types = [pa.large_string()] * len(labels)
    types += [pa.from_numpy_dtype(output.values.dtype)] * output.values.shape[1]
    headings = [protect(heading, formulas=False) for heading in output.headings]
    schema = pa.schema(zip(headings, types, strict=True))
    with parquet.ParquetWriter(path, schema, use_dictionary=headings[: len(labels)]) as file:
        for codes, values in output.blocks(cells=10_000_000):
            columns = [texts.take(_from_numpy(k)) for texts, k in zip(labels, codes, strict=True)]
            file.write_table(pa.Table.from_arrays([*columns, *map(_from_numpy, values.T)], schema=schema))
