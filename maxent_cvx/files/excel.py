"""Excel workbooks."""

from __future__ import annotations

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from math import isfinite
from pathlib import Path
from typing import Any

from maxent_cvx.errors import ModelError, listing, suggestion
from maxent_cvx.extras import require
from maxent_cvx.files.header import Request
from maxent_cvx.files.numbers import UNSAVED_FORMULA, is_number
from maxent_cvx.files.options import WriteOptions
from maxent_cvx.files.output import Output
from maxent_cvx.files.sheet import table_in
from maxent_cvx.files.table import Cell, Row, Table
from maxent_cvx.files.words import protect

MAX_UNPACKED_BYTES = 500_000_000
MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384
MAX_WRITTEN_CELLS = 10_000_000
_UNSAVED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def read_xlsx(path: Path, request: Request) -> Table:
    openpyxl = require("openpyxl", "excel", "An Excel workbook")
    with zipfile.ZipFile(path) as archive, warnings.catch_warnings():
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise ModelError(
                f"{request.source} unpacks to {unpacked:,} bytes, and the limit for a workbook is "
                f"{MAX_UNPACKED_BYTES:,}. Save the table as CSV, Parquet or OMX."
            )
        warnings.simplefilter("ignore", UserWarning)  # about styles and extensions that are not read
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs save a wrong size
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            used = [sheet.title for sheet in shown if _holds_table(sheet.values)]
            name, request = _choose_sheet([sheet.title for sheet in book.worksheets], used, request)
            # openpyxl shows a formula that was never calculated as a blank.
            unsaved = _UNSAVED.findall(archive.read(book[name]._worksheet_path))
            places = [openpyxl.utils.coordinate_to_tuple(cell.decode()) for cell in unsaved]
            return table_in(_xlsx_rows(book[name], places), request)


def _xlsx_rows(sheet: Any, unsaved: Sequence[tuple[int, int]]) -> Iterator[tuple[int, Row]]:
    columns_by_row: dict[int, list[int]] = {}
    for line, column in unsaved:
        columns_by_row.setdefault(line, []).append(column - 1)
    for line, row in enumerate(sheet.iter_rows(), start=1):
        cells = [_cell(cell.value, cell.number_format if type(cell.value) is int else "") for cell in row]
        for column in columns_by_row.get(line, ()):
            cells[column] = UNSAVED_FORMULA
        while cells and cells[-1] == "":  # formatting may reach far beyond the table
            cells.pop()
        yield line, cells


def _cell(value: Any, number_format: str = "") -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        padded = number_format.startswith("00") and not number_format.strip("0")  # shows 7 as 007
        return str(int(value)).zfill(len(number_format)) if padded else float(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value).strip()


def read_xls(path: Path, request: Request) -> Table:
    xlrd = require("xlrd", "excel", "An Excel workbook")

    def value(cell: Any) -> Cell:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return _cell(xlrd.error_text_from_code[cell.value])
        if cell.ctype == xlrd.XL_CELL_DATE:
            return _cell(xlrd.xldate_as_datetime(cell.value, book.datemode))
        return _cell(bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value)

    with xlrd.open_workbook(path, logfile=io.StringIO()) as book:
        shown = [sheet for sheet in book.sheets() if not sheet.visibility]
        used = [sheet.name for sheet in shown if _holds_table(map(sheet.row_values, range(sheet.nrows)))]
        name, request = _choose_sheet(book.sheet_names(), used, request)
        rows = ([value(cell) for cell in row] for row in book.sheet_by_name(name).get_rows())
        return table_in(enumerate(rows, start=1), request)


def _holds_table(rows: Iterable[Sequence[Any]]) -> bool:
    """Whether a sheet has more than lines of prose, such as a cover or a page of notes."""
    cells = ([cell for cell in map(_cell, row) if cell != ""] for row in rows)
    return any(len(row) > 1 or any(map(is_number, row)) for row in cells)


def _choose_sheet(names: list[str], used: list[str], request: Request) -> tuple[str, Request]:
    """The sheet to read, and the request with that sheet in its source."""
    in_range, _, cells = (request.options.range or "").rpartition("!")
    name = request.options.sheet or in_range.strip("'")
    if not name and len(used) > 1:
        raise ModelError(
            f"{request.source} has the sheets {listing(map(repr, used), shown=12)}. "
            "Name one with the option sheet."
        )
    name = name or (used or names)[0]
    found = [known for known in names if known.strip().casefold() == name.strip().casefold()]
    if not found:
        raise ModelError(f"{request.source} has no sheet {name!r}. {suggestion(name, names)}")
    source = f"{request.source} (sheet {found[0]!r})" if len(names) > 1 else request.source
    return found[0], replace(request, source=source, options=replace(request.options, range=cells or None))


def write_xlsx(path: Path, output: Output, options: WriteOptions) -> None:
    openpyxl = require("openpyxl", "excel", "An Excel workbook")
    _require_fit(output, options)
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(options.sheet)
    sheet.freeze_panes = f"{openpyxl.utils.get_column_letter(len(output.labels) + 1)}2"

    def typed(text: str, kind: str) -> Any:
        cell = openpyxl.cell.WriteOnlyCell(sheet, text)
        cell.data_type = kind  # openpyxl would take '=A1' for a formula, and round a number to 16 digits
        if kind == "s":
            cell.number_format = "@"
        return cell

    def number(value: float) -> Any:
        return typed(repr(value), "n") if isfinite(value) else None if value != value else repr(value)

    labels = [[protect(text, formulas=False) for text in texts] for texts in output.labels]
    sheet.append([typed(protect(heading, formulas=False), "s") for heading in output.headings])
    for codes, values in output.blocks():
        for *place, row in zip(*codes, values.tolist(), strict=True):
            keys = [typed(texts[k], "s") for texts, k in zip(labels, place, strict=True)]
            sheet.append([*keys, *map(number, row)])
    book.save(path)


def _require_fit(output: Output, options: WriteOptions) -> None:
    rows, columns = len(output.values) + 1, len(output.headings)
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_WRITTEN_CELLS:
        raise ModelError(
            f"The table has {rows:,} rows and {columns:,} columns, and the limits for a workbook are "
            f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_WRITTEN_CELLS:,} cells. "
            "Use CSV, Parquet or OMX."
        )
    if not re.fullmatch(r"[^\\/*?:\[\]]{1,31}", options.sheet):
        raise ModelError(
            f"A sheet's name has 1 to 31 characters and none of \\/*?:[], unlike {options.sheet!r}."
        )
    for texts in [output.headings, *output.labels]:
        for text in texts:
            if len(text) > 32_000 or re.search(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]", text):
                raise ModelError(f"A workbook cannot hold the label {text!r:.60}. Use CSV or Parquet.")
