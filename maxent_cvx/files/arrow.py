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
from maxent_cvx.files.header import Request, filled
from maxent_cvx.files.options import WriteOptions
from maxent_cvx.files.output import Output
from maxent_cvx.files.table import Column, Row, Table, text_of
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

    def factorized(self) -> tuple[Ints, list[str]]:
        encoded = pc.dictionary_encode(self.array, null_encoding="encode").combine_chunks()
        merged, texts = factorize([text_of(_cell(item)) for item in encoded.dictionary.to_pylist()])
        return merged[_to_numpy(pa.chunked_array([encoded.indices]))], cast("list[str]", texts)

    def take(self, rows: Ints) -> Column:
        return ArrowColumn(self.array.take(_from_numpy(rows)))


def read_like(start: Table, path: Path, encoding: str) -> Table | None:
    """A whole CSV file whose first lines gave the table `start`, or None if it needs more tidying."""
    csv = require("pyarrow.csv", None)
    first = int(start.row_numbers[0])
    if start.delimiter == " " or start.row_numbers[-1] != first + len(start) - 1:
        return None
    names = [f"f{place}" for place in range(start.places[-1] + 1)]
    try:
        body = csv.read_csv(
            path,
            csv.ReadOptions(
                skip_rows=first - 1,
                column_names=names,
                block_size=min(max(8_000 * len(names), 1 << 22), 1 << 28),
                encoding="utf8" if encoding == "utf_8" else encoding,
            ),
            csv.ParseOptions(delimiter=start.delimiter, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except (pa.ArrowException, UnicodeError):
        return None
    while len(body) and all(column[-1].as_py() is None for column in body.columns):
        body = body[:-1]
    columns = [ArrowColumn(body.column(place)) for place in start.places]
    last = [_cell(column.array[-1].as_py()) for column in columns[:50]]
    untidy = {"", start.heading(0)}.intersection(columns[0].factorized()[1]) or filled(last) < min(
        len(last), 2
    )
    if (
        untidy
        or len(columns) < len(names)
        or any(
            column.cells(3) != list(known.cells(3))
            for column, known in zip(columns[:50], start.columns, strict=False)
        )
    ):
        return None
    notes = [note for note in start.notes if not note.startswith("Footnote")]
    return replace(start, columns=list(columns), row_numbers=np.arange(first, first + len(body)), notes=notes)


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
