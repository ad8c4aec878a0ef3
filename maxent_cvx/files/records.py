"""Records, such as a survey's, read as a frame and written back with every column as it was."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.extras import Deferred
from maxent_cvx.file_options import RECORD_OPTIONS
from maxent_cvx.files.formats import PathLike, format_of
from maxent_cvx.files.layout import Roles
from maxent_cvx.files.numbers import decimal_mark, narrowed, read_numbers
from maxent_cvx.files.reading import load, request_for
from maxent_cvx.files.table import SAMPLE, Column, FileTable
from maxent_cvx.files.totals import totals_in
from maxent_cvx.files.words import SURELY_TOTAL, is_word, restore, text_of
from maxent_cvx.files.writing import saving

pd = Deferred("pandas")
_CODE = r"^\s*(?:[+'=]|-?0[0-9]|[0-9]{16,}\s*$)"  # as a number, it would lose its zeros, sign or last digits


@dataclass(frozen=True)
class Original:
    """Records as their file holds them, before their numbers were read or their codes named."""

    columns: Any  # a frame
    options: dict[str, Any] = field(default_factory=dict)  # of writing, to give the same form again
    about: Any = None  # for the format's own use, such as what SPSS says of each variable


def read_records(path: PathLike, *, text: Collection[str] = (), **options: Any) -> Any:
    """A DataFrame with a row for each record, and a column for each heading.

    A column of a text file or a workbook is numbers only if all its cells are, none is a code such as 007,
    and `text` does not name it. A variable of SPSS or Stata with value labels is a Categorical of them.
    """
    for name in (name for name in options if name not in RECORD_OPTIONS):
        raise ModelError(f"Records have no option {name!r}. {suggestion(name, RECORD_OPTIONS)}", option=name)
    request = request_for(path, options, records=True)
    frame = _from_cells(content, text) if isinstance(content := load(request), FileTable) else content
    original = frame.attrs.pop("original", None)
    codes = pd.to_numeric(list(request.missing), errors="coerce")
    for name, column in frame.items() if request.missing else ():
        is_numeric = column.dtype.kind in "fiu"
        frame[name] = column.mask(
            column.isin(codes) if is_numeric else column.astype(str).isin(request.missing)
        )
    frame.attrs.update(source=request.source, notes=tuple(request.notes))
    object.__setattr__(frame, "_original", original)  # not in attrs, which pandas copies and saves
    return frame


def _from_cells(table: FileTable, text: Collection[str]) -> Any:
    request, names = table.request, list(map(restore, table.headings or ()))
    if not names or len(set(names)) < len(names):
        repeated = next((f"is {name!r}" for name in names if names.count(name) > 1), "is missing")
        raise table.error(f"the heading of more than one column {repeated}. Give each its own.")
    table = _without_total(table)
    numeric = [
        j
        for j, column in enumerate(table.columns)
        if names[j] not in text
        and not any(map(is_word, set(column.cells(SAMPLE)) - set(request.missing)))
        and not column.holding(_CODE).size
    ]
    decimal, numbers = decimal_mark(table, numeric), {}
    table = table.asking(decimal=decimal)
    for j in numeric:
        with suppress(ModelError):  # some cell is a word, as in the sizes 1, 2, 3 and 4+
            numbers[j] = narrowed(pd.Series(read_numbers(table, [j])[:, 0]))
    stored = {name: column.series() for name, column in zip(names, table.columns, strict=True)}
    columns = {name: numbers[j] if j in numbers else _as_text(stored[name]) for j, name in enumerate(names)}
    form = {"delimiter": table.delimiter, "decimal": decimal} if table.delimiter in tuple(",;\t|") else {}
    frame = pd.DataFrame(columns, copy=False)
    frame.attrs["original"] = Original(pd.DataFrame(stored, copy=False), form, table.unmarked)
    return frame


def _without_total(table: FileTable) -> FileTable:
    """A last row named Total is no record, if some column adds up to it."""
    label = text_of(table.columns[0].take(np.array([len(table) - 1])).cells()[0])
    if table.request.totals == "keep" or not SURELY_TOTAL.fullmatch(label):
        return table
    key = Column(["-"] * (len(table) - 1) + [label])
    no_values = np.empty((len(table), 0))
    return table.with_rows(~totals_in(table.asking(column="-"), Roles([0], []), [key], [], no_values)[0])


def _as_text(stored: Any) -> Any:
    column = stored.map(text_of, na_action="ignore") if stored.dtype == object else stored
    column = column.astype("string[pyarrow]").str.strip()
    guarded = column.str.match("['=]", na=False)
    return column.mask(guarded, column[guarded].map(restore)).mask(column == "")


def write_records(path: PathLike, frame: Any, *, like: Any = None, **options: Any) -> None:
    """Write a DataFrame's columns, without its index, in the format of the path's extension.

    `like` is the frame that `read_records` gave. A column that is still as it was there, row by row of the
    index, is written as that file had it: with its spelling, or its codes and value labels.
    """
    form = format_of(path, options, "records")
    original = getattr(like, "_original", None)
    written = frame.reset_index(drop=True).rename(columns=str)
    written.attrs.clear()
    kept = []
    is_same_format = original and format_of(like.attrs["source"], {}).name == form.name
    if original and is_same_format and (rows := like.index.get_indexer(frame.index)).min(initial=0) >= 0:
        has_tabs = ".tsv" in Path(like.attrs["source"]).name.lower()
        is_same_form = not any(options.values()) and has_tabs == (".tsv" in Path(path).name.lower())
        options = original.options if is_same_form else options
        for name in like.columns.intersection(written.columns):
            is_respelt = original.options and not is_same_form and like[name].dtype.kind in "fi"
            if not is_respelt and like[name].take(rows).reset_index(drop=True).equals(written[name]):
                written[name] = original.columns[name].take(rows).reset_index(drop=True)
                kept.append(name)
    with saving(path, options) as target:
        form.function("dump")(target, written, kept, original.about if original and kept else None)
