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
    """`read_<kind>(path, request)` gives a FileTable or Data, and `write_<kind>(target, data)` saves."""

    name: str
    module: str
    kind: str
    options: tuple[str, ...] = ()  # those that mean something only to some formats
    writable: bool = True

    def function(self, verb: str) -> Any:
        return getattr(importlib.import_module(f"{__package__}.{self.module}"), f"{verb}_{self.kind}")


_TABLE = ("column", "keys", "layout", "decimal", "thousands", "repeated", "totals", "fill_down")
_TEXT = Format("text", "delimited", "delimited", (*_TABLE, "header", "range", "delimiter", "encoding"))
_XLSX = Format("an Excel workbook", "excel", "xlsx", (*_TABLE, "header", "range", "sheet"))

FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".dat"], _TEXT),
    ".xlsx": _XLSX,
    ".xlsm": replace(_XLSX, writable=False),
    ".xls": replace(_XLSX, kind="xls", writable=False),
    **dict.fromkeys([".parquet", ".pq"], Format("Parquet", "arrow", "parquet", _TABLE)),
    ".omx": Format("OMX", "omx", "omx", ("matrix", "lookup")),
    ".npy": Format("a NumPy array", "npy", "npy"),
    ".npz": Format("a NumPy or SciPy archive", "npy", "npz", ("matrix",)),
    ".mtx": Format("Matrix Market", "npy", "matrix_market"),
}


def format_of(path: Path, given: dict[str, Any], *, writing: bool = False) -> Format:
    """The format that a path's extension names, once it is known to take the options given."""
    usable = {suffix: form for suffix, form in FORMATS.items() if form.writable or not writing}
    form = usable.get(path.suffix.lower())
    if form is None:
        verb = "write" if writing else "read"
        raise ModelError(f"Cannot {verb} {path}: its extension must be one of {listing(usable, shown=20)}.")
    special = {option for other in FORMATS.values() for option in other.options}
    for option in sorted(special.intersection(given).difference(form.options)):
        if given[option] not in (None, False, "error", "drop"):
            cause = f"The option {setting(option)} does not apply to {path}, which is {form.name}."
            raise ModelError(f"{cause} Remove it.", option=option)
    return form
