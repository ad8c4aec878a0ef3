"""The formats by extension. A format's module is imported only when a file of that format is met."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from maxent_cvx.errors import ModelError, listing


@dataclass(frozen=True)
class Format:
    """A tabular format reads a Table and writes an Output; the others read and write labelled data."""

    name: str
    module: str
    reader: str
    writer: str | None
    tabular: bool
    options: tuple[str, ...] = ()  # those that mean something only to some formats

    def function(self, name: str) -> Callable[..., Any]:
        return cast(
            "Callable[..., Any]", getattr(importlib.import_module(f"{__package__}.{self.module}"), name)
        )


_TABLE = ("column", "keys", "layout", "decimal", "thousands", "repeated", "totals", "fill_down")
_SHEET = (*_TABLE, "header", "range")
_TEXT = Format(
    "delimited text",
    "delimited",
    "read_delimited",
    "write_delimited",
    True,
    (*_SHEET, "delimiter", "encoding"),
)
_XLSX = Format("an Excel workbook", "excel", "read_xlsx", "write_xlsx", True, (*_SHEET, "sheet"))
_PARQUET = Format("Parquet", "arrow", "read_parquet", "write_parquet", True, _TABLE)

FORMATS = {
    ".csv": _TEXT,
    ".tsv": _TEXT,
    ".txt": _TEXT,
    ".dat": _TEXT,
    ".xlsx": _XLSX,
    ".xlsm": Format(_XLSX.name, "excel", "read_xlsx", None, True, _XLSX.options),
    ".xls": Format(_XLSX.name, "excel", "read_xls", None, True, _XLSX.options),
    ".parquet": _PARQUET,
    ".pq": _PARQUET,
    ".omx": Format("OMX", "omx", "read_omx", "write_omx", False, ("matrix", "lookup")),
    ".npy": Format("a NumPy array", "npy", "read_npy", "write_npy", False),
    ".npz": Format("a NumPy or SciPy archive", "npy", "read_npz", "write_npz", False, ("matrix",)),
    ".mtx": Format("Matrix Market", "npy", "read_matrix_market", "write_matrix_market", False),
}


def format_of(path: Path, given: dict[str, Any], *, writing: bool = False) -> Format:
    """The format that a path's extension names, once it is known to take the options given."""
    usable = {suffix: form for suffix, form in FORMATS.items() if form.writer or not writing}
    form = usable.get(path.suffix.lower())
    if form is None:
        verb = "write" if writing else "read"
        raise ModelError(f"Cannot {verb} {path}: its extension must be one of {listing(usable, shown=20)}.")
    special = {option for other in FORMATS.values() for option in other.options}
    for option in sorted(special.intersection(given).difference(form.options)):
        if given[option] not in (None, False, "error", "drop"):
            raise ModelError(
                f"The option {option} does not apply to {path}, which is {form.name}. Remove it."
            )
    return form
