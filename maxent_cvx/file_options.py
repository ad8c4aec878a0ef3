"""The options of reading and writing. They are apart from `files`, so that --help loads no library."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from maxent_cvx.errors import ModelError
from maxent_cvx.options import OptionSet, option, setting

# Those of `ReadOptions` that apply to a file of records.
RECORD_OPTIONS = (
    "sheet",
    "range",
    "header",
    "delimiter",
    "encoding",
    "decimal",
    "thousands",
    "missing",
    "totals",
)


@dataclass(frozen=True, kw_only=True)
class ReadOptions(OptionSet):
    """How to read a file."""

    column: str | None = option("text", "the column that holds the values")
    keys: tuple[str, ...] | None = option("texts", "the columns that hold labels, one for each axis")
    layout: str | None = option("text", "how the rows are arranged", "wide", "long", "records", "bare")
    header: int | None = option("integer", "the number of the row that names the columns, or 0 for none")
    sheet: tuple[str, ...] | None = option(
        "texts", "the sheet of a workbook; several, or * for all, are an axis"
    )
    range: str | None = option("text", "the cells to read, such as B3:K12")
    matrix: tuple[str, ...] | None = option(
        "texts", "the matrix of an OMX or .npz file, or several as for sheet"
    )
    lookup: tuple[str, ...] | None = option("texts", "the OMX lookup of labels, or one for each axis")
    delimiter: str | None = option("text", "the character between cells, or 'tab'")
    encoding: str | None = option("text", "the encoding of text that is not Unicode, such as cp1250")
    decimal: str | None = option("text", "the decimal mark", ".", ",")
    thousands: str | None = option("text", "the mark between thousands", ",", ".", " ", "'")
    blank: float | None = option("number", "the number that a blank cell stands for")
    missing: tuple[str, ...] = option("texts", "cell contents to take as blank, such as 999999", default=())
    zero: tuple[str, ...] = option("texts", "cell contents to take as 0, such as a dash", default=())
    repeated: str = option(
        "text", "what to do with a repeated key", "error", "sum", "mean", "first", "last", default="error"
    )
    totals: str | None = option("text", "what to do with rows and columns named as totals", "drop", "keep")
    exclude: tuple[str, ...] = option("texts", "labels of rows and columns to leave out", default=())
    square: bool = option("flag", "keep only the labels that are on both axes", default=False)
    fill_down: bool = option("flag", "take a blank label as the one above it", default=False)
    lazy: bool = option("flag", "leave an OMX matrix on disk, and work on it with Dask", default=False)
    transpose: bool = option("flag", "swap the first two axes", default=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.delimiter not in (None, "tab", "\\t") and len((self.delimiter or "").strip('"\r\n')) != 1:
            wanted = f"one character or 'tab', not {self.delimiter!r}"
            raise ModelError(f"The option {setting('delimiter')} must be {wanted}.", option="delimiter")
        if self.decimal and self.decimal == self.thousands:
            raise ModelError(f"The options {setting('decimal')} and {setting('thousands')} must differ.")


@dataclass(frozen=True, kw_only=True)
class WriteOptions(OptionSet):
    """How to write a file."""

    layout: str | None = option("text", "a matrix, or a row for each cell", "wide", "long")
    column: str = option("text", "the heading of the values in long layout", default="value")
    sheet: str | None = option("text", "the sheet to add or replace, or an axis with a label for each sheet")
    matrix: str | None = option("text", "the same for the matrices of an OMX or .npz file")
    dtype: str | None = option("text", "the type of the numbers", "float64", "float32")
    lookup: tuple[str, ...] | None = option("texts", "the name of the OMX lookup, or one for each axis")
    delimiter: str | None = option("text", "the character between cells", ",", ";", "\t", "|", "tab")
    decimal: str = option("text", "the decimal mark", ".", ",", default=".")


@dataclass(frozen=True)
class DataFile:
    """A file with its options of reading or writing."""

    path: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
