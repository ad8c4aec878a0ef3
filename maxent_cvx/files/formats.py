"""The formats by extension, and what their modules are handed: a Request to read, or a Target to write."""

from __future__ import annotations

import importlib
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from maxent_cvx.errors import ModelError, listing, suggestion
from maxent_cvx.file_options import ReadOptions, WriteOptions
from maxent_cvx.files.words import LABEL
from maxent_cvx.options import setting

PathLike: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class Format:
    """A module's functions `<verb>_<kind>`. The module is imported only when a file of its format is met.

    `read(request)` gives cells as a FileTable, an array as Data, or records whose columns have types as a DataFrame.
    `list(request)` names the matrices or sheets. `write(target, data)` saves a table, and `dump` saves records.
    """

    name: str
    module: str
    kind: str
    options: tuple[str, ...] = ()  # those that mean something only to some formats
    writes: tuple[str, ...] = ("tables",)

    def function(self, verb: str) -> Any:
        return getattr(importlib.import_module(f"{__package__}.{self.module}"), f"{verb}_{self.kind}")


_TABLE = ("column", "keys", "layout", "decimal", "thousands", "repeated", "totals", "fill_down")
_SHEET, _BOTH = (*_TABLE, "header", "range"), ("tables", "records")
_TEXT = Format("text", "delimited", "delimited", (*_SHEET, "delimiter", "encoding"), _BOTH)
_XLSX = Format("an Excel workbook", "excel", "xlsx", (*_SHEET, "sheet"), _BOTH)
_SPSS = Format("an SPSS file", "readstat", "variables", (*_TABLE, "encoding"), ("records",))

TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".dat")
LAZY_ENDINGS = (".zarr", ".omx")  # they can be read and written a block at a time
FORMATS = {
    **dict.fromkeys([*TEXT_ENDINGS, ".gz", ".bz2", ".xz", ".zip"], _TEXT),
    ".xlsx": _XLSX,
    ".xlsm": replace(_XLSX, writes=()),
    ".xls": replace(_XLSX, writes=()),
    **dict.fromkeys([".parquet", ".pq"], Format("Parquet", "arrow", "parquet", _TABLE, _BOTH)),
    ".sav": _SPSS,
    ".zsav": replace(_SPSS, writes=()),
    ".dta": replace(_SPSS, name="a Stata file"),
    ".omx": Format("OMX", "omx", "omx", ("matrix", "lookup", "lazy")),
    ".zarr": Format("a Zarr store", "zarr_store", "zarr", ("matrix",)),
    ".npy": Format("a NumPy array", "npy", "npy"),
    ".npz": Format("a NumPy or SciPy archive", "npy", "npz", ("matrix",)),
    ".mtx": Format("Matrix Market", "npy", "matrix_market"),
}


def format_of(path: PathLike, given: dict[str, Any], *writes: str, records: bool = False) -> Format:
    """The format that a path's extension names, once it is known to take the options given.

    It must also write one of `writes`, if any are given, or have columns if `records` are to be read.
    """
    usable = [x for x, form in FORMATS.items() if set(writes) & set(form.writes) or not writes]
    usable = [x for x in usable if "column" in FORMATS[x].options or not records]
    if (suffix := Path(path).suffix.lower()) not in usable:
        verb = "write" if writes else "read"
        raise ModelError(f"Cannot {verb} {path}: its extension must be one of {listing(usable, shown=30)}.")
    form = FORMATS[suffix]
    special = {option for other in FORMATS.values() for option in other.options}
    for option in sorted(special.intersection(given).difference(form.options)):
        if given[option] not in (None, False, "error", "drop"):
            cause = f"The option {setting(option)} does not apply to {path}, which is {form.name}."
            raise ModelError(f"{cause} Remove it.", option=option)
    return form


@dataclass(frozen=True, kw_only=True)
class Request(ReadOptions):
    """The user's options, and what the caller knows of the problem."""

    path: Path
    source: str  # as messages name the file
    axis_names: Collection[str] = ()
    ndim: int | None = None
    text: bool = False  # the values are labels
    records: bool = False  # every row under the headings is wanted, and no labels are looked for
    into: Any = None  # an array for the values, which a format may fill to spare a copy
    notes: dict[str, None] = field(default_factory=dict)  # an ordered set, which copies of a request share

    def __post_init__(self) -> None:
        """The options were checked as ReadOptions."""

    def names_axis(self, heading: str) -> bool:
        return heading.casefold() in map(str.casefold, self.axis_names)

    def is_heading(self, text: str) -> bool:
        """Whether the request or common usage suggests that this text is a column's name."""
        named = text in (self.column, *(self.keys or ())) or self.names_axis(text)
        return named or bool(LABEL.fullmatch(text))

    @property
    def marks(self) -> tuple[str, ...]:
        """The texts that stand for a number or for the lack of one."""
        return self.missing + self.zero

    def several(self) -> str | None:
        """The option that asks for several matrices or sheets, if one does."""
        given = {"matrix": self.matrix or (), "sheet": self.sheet or ()}
        return next((option for option, names in given.items() if len(names) > 1 or "*" in names), None)

    def note(self, *texts: str) -> None:
        self.notes.update(dict.fromkeys(f"{Path(self.source).name}: {text}" for text in texts))

    def error(self, message: str, option: str | None = None) -> ModelError:
        return ModelError(f"In {self.source}, {message}", option=option)

    def require_excluded(self, labels: Iterable[str]) -> None:
        """Refuse to exclude what is not among these labels."""
        for label in sorted(set(self.exclude).difference(known := dict.fromkeys(labels))):
            raise self.error(f"there is no row or column {label!r} to exclude. {suggestion(label, known)}")

    def member(self, names: Collection[str], option: str, wanted: str | None = None) -> str:
        """The sheet, matrix or lookup that an option names, or the file's only one."""
        if self.several():
            raise self.error(f"only one {option} can be read here.", option)
        wanted = wanted or (getattr(self, option) or [None])[0]
        if wanted is None and len(names) > 1:
            held = listing(map(repr, names), shown=12)
            every = f", or give {setting(option, '*')} for all" * (option != "lookup" and not self.records)
            raise self.error(f"there are {held}. Name one with the option {setting(option)}{every}.", option)
        for spell in (str, lambda text: text.strip().casefold()):
            for name in (name for name in names if wanted is None or spell(name) == spell(wanted)):
                return name
        raise self.error(f"there is no {option} {wanted or ''!r}. {suggestion(wanted, names)}", option)


@dataclass(frozen=True)
class Target:
    """A file to write at the temporary `path`. It then takes the place of `name`, which may not exist yet."""

    path: Path
    name: Path
    options: WriteOptions

    def begins(self, *signatures: bytes) -> bool:
        """Whether there is an older file of this format, whose other members must be kept."""
        if not self.name.exists():
            return False
        with self.name.open("rb") as file:
            return file.read(8).startswith(signatures)

    def error(self, cause: str, remedy: str = "Save to another file.") -> ModelError:
        return ModelError(f"Cannot write {self.name}: {cause}. {remedy}")
