"""The formats by extension. A format's module is imported only when a file of that format is met."""

from __future__ import annotations

import importlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from maxent_cvx.errors import ModelError, listing
from maxent_cvx.options import setting


@dataclass(frozen=True)
class Format:
    """A module's functions `<verb>_<kind>`, of which a format has those that it needs.

    `read(path, request)` gives a FileTable or Data, and `write(target, data)` saves Data. `list(path, request)`
    names the matrices or sheets. `dump` saves records, and `load` gives those of a `typed` format.
    """

    name: str
    module: str
    kind: str
    options: tuple[str, ...] = ()  # those that mean something only to some formats
    writes: tuple[str, ...] = ("tables",)
    typed: bool = False  # its columns have types of their own

    def function(self, verb: str) -> Any:
        return getattr(importlib.import_module(f"{__package__}.{self.module}"), f"{verb}_{self.kind}")


_TABLE = ("column", "keys", "layout", "decimal", "thousands", "repeated", "totals", "fill_down")
_SHEET, _BOTH = (*_TABLE, "header", "range"), ("tables", "records")
_TEXT = Format("text", "delimited", "delimited", (*_SHEET, "delimiter", "encoding"), _BOTH)
_XLSX = Format("an Excel workbook", "excel", "xlsx", (*_SHEET, "sheet"), _BOTH)
_SPSS = Format("an SPSS file", "readstat", "sav", (*_TABLE, "encoding"), ("records",), typed=True)

TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".dat")
LAZY_ENDINGS = (".zarr", ".omx")  # they can be read and written a block at a time
FORMATS = {
    **dict.fromkeys([*TEXT_ENDINGS, ".gz", ".bz2", ".xz", ".zip"], _TEXT),
    ".xlsx": _XLSX,
    ".xlsm": replace(_XLSX, writes=()),
    ".xls": replace(_XLSX, writes=()),
    **dict.fromkeys([".parquet", ".pq"], Format("Parquet", "arrow", "parquet", _TABLE, _BOTH, typed=True)),
    ".sav": _SPSS,
    ".zsav": replace(_SPSS, writes=()),
    ".dta": replace(_SPSS, name="a Stata file", kind="dta"),
    ".omx": Format("OMX", "omx", "omx", ("matrix", "lookup", "lazy")),
    ".zarr": Format("a Zarr store", "zarr_store", "zarr", ("matrix",)),
    ".npy": Format("a NumPy array", "npy", "npy"),
    ".npz": Format("a NumPy or SciPy archive", "npy", "npz", ("matrix",)),
    ".mtx": Format("Matrix Market", "npy", "matrix_market"),
}


def format_of(
    path: Path, given: dict[str, Any], *, writing: bool = False, records: bool | None = None
) -> Format:
    """The format that a path's extension names, once it is known to take the options given.

    `records` says whether the file holds records or a table, if that is known.
    """
    held = {None: _BOTH, True: ("records",), False: ("tables",)}[records]
    usable = {
        suffix: form
        for suffix, form in FORMATS.items()
        if (set(held) & set(form.writes) if writing else not records or "column" in form.options)
    }
    form = usable.get(path.suffix.lower())
    if form is None:
        verb = "write" if writing else "read"
        raise ModelError(f"Cannot {verb} {path}: its extension must be one of {listing(usable, shown=30)}.")
    special = {option for other in FORMATS.values() for option in other.options}
    for option in sorted(special.intersection(given).difference(form.options)):
        if given[option] not in (None, False, "error", "drop"):
            cause = f"The option {setting(option)} does not apply to {path}, which is {form.name}."
            raise ModelError(f"{cause} Remove it.", option=option)
    return form
