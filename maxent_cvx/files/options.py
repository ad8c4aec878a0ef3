"""The options of reading and writing: one definition for Python, scenarios and the command line."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from maxent_cvx.errors import ModelError, listing, suggestion


def _option(kind: str, help: str, *choices: str, default: Any = None) -> Any:
    """`kind` is text, texts (one or a list), number, integer or flag."""
    return field(default=default, metadata={"kind": kind, "help": help, "choices": choices})


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Each field's metadata holds its `kind`, `help` and `choices`."""

    column: str | None = _option("text", "the column that holds the values")
    keys: tuple[str, ...] | None = _option("texts", "the columns that hold labels, one for each axis")
    layout: str | None = _option(
        "text", "a matrix, a row for each cell, or a row for each record", "wide", "long", "records"
    )
    header: int | None = _option("integer", "the number of the row that names the columns, or 0 for none")
    sheet: str | None = _option("text", "the sheet of a workbook")
    range: str | None = _option("text", "the cells to read, such as B3:K12")
    matrix: str | None = _option("text", "the matrix of an OMX file, or the array of an .npz file")
    lookup: tuple[str, ...] | None = _option("texts", "the OMX lookup of labels, or one for each axis")
    delimiter: str | None = _option("text", "the character between cells, or 'tab'")
    encoding: str | None = _option("text", "the text encoding, if not UTF-8, UTF-16 or Windows-1252")
    decimal: str | None = _option("text", "the decimal mark", ".", ",")
    thousands: str | None = _option("text", "the mark between thousands", ",", ".", " ", "'")
    blank: float | None = _option("number", "the number that a blank cell stands for")
    missing: tuple[str, ...] = _option("texts", "cell contents to take as blank, such as 999999", default=())
    zero: tuple[str, ...] = _option("texts", "cell contents to take as 0, such as a dash", default=())
    repeated: str = _option(
        "text", "what to do with a repeated key", "error", "sum", "mean", "first", "last", default="error"
    )
    totals: str = _option(
        "text", "what to do with rows and columns of totals", "drop", "keep", default="drop"
    )
    exclude: tuple[str, ...] = _option("texts", "labels of rows and columns to leave out", default=())
    square: bool = _option("flag", "keep only the labels that are on both axes", default=False)
    fill_down: bool = _option("flag", "take a blank label as the one above it", default=False)
    transpose: bool = _option("flag", "swap the first two axes", default=False)


@dataclass(frozen=True)
class WriteOptions:
    """How to write a file."""

    layout: str | None = _option("text", "a matrix, or a row for each cell", "wide", "long")
    column: str = _option("text", "the heading of the values in long layout", default="value")
    sheet: str = _option("text", "the name of the sheet", default="Table")
    matrix: str = _option("text", "the name of the OMX matrix", default="values")
    lookup: tuple[str, ...] | None = _option("texts", "the name of the OMX lookup, or one for each axis")
    delimiter: str | None = _option("text", "the character between cells", ",", ";", "\t", "|", "tab")
    decimal: str = _option("text", "the decimal mark", ".", ",", default=".")


Options = TypeVar("Options", ReadOptions, WriteOptions)


def checked(kind: type[Options], given: Mapping[str, Any]) -> Options:
    """Options from keywords. None stands for the default."""
    known = {option.name: option.metadata for option in fields(kind)}
    for name in given.keys() - known.keys():
        raise ModelError(f"There is no file option {name!r}. {suggestion(name, known)}")
    values = {name: _value(name, value, known[name]) for name, value in given.items() if value is not None}
    if values.get("delimiter") in ("tab", "\\t"):
        values["delimiter"] = "\t"
    if len(values.get("delimiter", ",")) != 1 or values.get("delimiter") in ('"', "\n", "\r"):
        raise ModelError(f"The option delimiter must be one character or 'tab', not {values['delimiter']!r}.")
    if "decimal" in values and values["decimal"] == values.get("thousands"):
        raise ModelError("The options decimal and thousands must differ.")
    return kind(**values)


def _value(name: str, value: Any, about: Mapping[str, Any]) -> Any:
    kind, choices = about["kind"], about["choices"]
    if choices and value not in choices:
        allowed = listing(map(repr, choices), shown=8)
        raise ModelError(f"The option {name} cannot be {value!r}. The choices are {allowed}.")
    try:
        if kind == "texts":
            return tuple(map(str, value if isinstance(value, list | tuple | set) else [value]))
        if kind == "text" and isinstance(value, str | int):
            return str(value)
        if kind == "number":
            return float(value)
        if kind == "integer" and value is not None and int(value) >= 0:
            return int(value)
        if kind == "flag" and value in (True, False):
            return bool(value)
    except (TypeError, ValueError, OverflowError):
        pass
    wanted = {"number": "a number", "integer": "a whole number from 0", "flag": "true or false"}
    raise ModelError(f"The option {name} must be {wanted.get(kind, 'text')}, not {value!r:.60}.")
