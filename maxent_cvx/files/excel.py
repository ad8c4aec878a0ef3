"""Excel workbooks."""

from __future__ import annotations

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from html import escape
from math import isfinite
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from maxent_cvx.errors import ModelError
from maxent_cvx.extras import require
from maxent_cvx.files.formats import Request, Target
from maxent_cvx.files.sheet import table_in
from maxent_cvx.files.table import FileTable
from maxent_cvx.files.words import UNSAVED_FORMULA, Cell, Row, cell_of, column_letters, filled, is_number
from maxent_cvx.files.writing import Output, laid_out, members
from maxent_cvx.model.data import Data

MAX_UNPACKED_BYTES = 500_000_000
MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384
MAX_WRITTEN_CELLS = 10_000_000
_UNSAVED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_SCHEMAS = "http://schemas.openxmlformats.org"
_RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
_BOOK, _LINKS, _TYPES = "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "[Content_Types].xml"
_MAIN, _STYLES = f"{_SCHEMAS}/spreadsheetml/2006/main", "xl/styles.xml"
_KIND = "application/vnd.openxmlformats-"
_NO_SHEETS = {
    _TYPES: f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
    f'<Override PartName="/{_STYLES}" ContentType="{_KIND}officedocument.spreadsheetml.styles+xml"/>'
    f'<Default Extension="rels" ContentType="{_KIND}package.relationships+xml"/>'
    f'<Override PartName="/{_BOOK}" ContentType="{_KIND}officedocument.spreadsheetml.sheet.main+xml"/></Types>',
    "_rels/.rels": f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
    f'<Relationship Id="book" Type="{_RELATION}/officeDocument" Target="{_BOOK}"/></Relationships>',
    _LINKS: f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
    f'<Relationship Id="styles" Type="{_RELATION}/styles" Target="styles.xml"/></Relationships>',
    _STYLES: f'<styleSheet xmlns="{_MAIN}"><fonts><font><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills><fill><patternFill patternType="none"/></fill></fills><borders><border/></borders>'
    '<cellStyleXfs><xf/></cellStyleXfs><cellXfs><xf numFmtId="0"/><xf numFmtId="14" applyNumberFormat="1"/>'
    '<xf numFmtId="22" applyNumberFormat="1"/></cellXfs>'  # a date, and a date with its time
    '<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>',
    _BOOK: f'<workbook xmlns="{_MAIN}"><bookViews><workbookView/></bookViews><sheets></sheets></workbook>',
}


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    # openpyxl warns of styles and extensions that it does not read.
    with zipfile.ZipFile(path) as archive, warnings.catch_warnings(action="ignore", category=UserWarning):
        if (unpacked := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_BYTES:
            raise ModelError(
                f"{path} unpacks to {unpacked:,} bytes, and the limit for a workbook is "
                f"{MAX_UNPACKED_BYTES:,}. Save the table as CSV, Parquet or OMX."
            )
        yield archive


@contextmanager
def _sheets(path: Path) -> Iterator[dict[str, tuple[bool, Callable[[], Iterator[Row]]]]]:
    """For each sheet by name, whether it is shown and a function that gives its rows."""
    if path.suffix.lower() == ".xls":
        with require("xlrd", "excel", "An Excel workbook").open_workbook(path, logfile=io.StringIO()) as book:
            yield {x.name: (not x.visibility, partial(_xls_rows, x)) for x in book.sheets()}
        return
    openpyxl = require("openpyxl", "excel", "An Excel workbook")
    with _opened(path), closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        yield {x.title: (x.sheet_state == "visible", partial(_xlsx_rows, x)) for x in book.worksheets}


def list_xlsx(request: Request) -> list[str]:
    """The sheets that are shown and have more than lines of prose, such as a cover or a page of notes."""
    with _sheets(request.path) as sheets:
        return [
            name
            for name, (shown, rows) in sheets.items()
            if shown and any(filled(row) > 1 or any(map(is_number, row)) for row in rows())
        ]


def read_xlsx(request: Request) -> FileTable:
    in_range, _, cells = (request.range or "").rpartition("!")
    wanted = (request.sheet or [in_range.strip("'")])[0]
    with _sheets(request.path) as sheets:
        names = list(sheets)
        names = names if wanted or len(names) < 2 else list_xlsx(request) or names[:1]
        name = request.member(names, "sheet", wanted)
        source = f"{request.source} (sheet {name!r})" if len(sheets) > 1 else request.source
        request = replace(request, range=cells or None, source=source)
        return table_in(sheets[name][1](), request)


def _xlsx_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs save a wrong size
    # openpyxl shows a formula that was never calculated as a blank.
    unsaved = set(map(bytes.decode, _UNSAVED.findall(sheet.parent._archive.read(sheet._worksheet_path))))
    for line, row in enumerate(sheet.iter_rows(), start=1):
        cells = [_cell(cell.value, cell.number_format if type(cell.value) is int else "") for cell in row]
        if unsaved:
            cells = [
                UNSAVED_FORMULA if f"{column_letters(j)}{line}" in unsaved else x for j, x in enumerate(cells)
            ]
        while cells and cells[-1] == "":  # formatting may reach far beyond the table
            cells.pop()
        yield cells


class _Typed(str):
    """A date or a truth value, which is text as a label, and itself when records are written back."""

    value: datetime.datetime | bool


def _cell(value: Any, number_format: str = "") -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        padded = number_format.startswith("00") and not number_format.strip("0")  # shows 7 as 007
        return str(int(value)).zfill(len(number_format)) if padded else float(value)
    if isinstance(value, datetime.datetime | bool):
        text = _Typed(str(value).removesuffix(" 00:00:00"))
        text.value = value
        return text
    return cell_of(value)


def _xls_rows(sheet: Any) -> Iterator[Row]:
    xlrd = require("xlrd", "excel")
    kinds = {
        xlrd.XL_CELL_ERROR: xlrd.error_text_from_code.get,
        xlrd.XL_CELL_DATE: partial(xlrd.xldate_as_datetime, datemode=sheet.book.datemode),
        xlrd.XL_CELL_BOOLEAN: bool,
    }
    for row in sheet.get_rows():
        yield [_cell(kinds[x.ctype](x.value) if x.ctype in kinds else x.value) for x in row]


def write_xlsx(target: Target, data: Data) -> None:
    tables = members(data, target.options.sheet, "sheet", "Table")
    _write_sheets(target, {name: laid_out(x, target, formulas=False) for name, x in tables.items()})


def dump_xlsx(target: Target, frame: Any, *_: Any) -> None:
    cells = frame.astype(object).where(frame.notna(), None).to_numpy()
    _write_sheets(target, {target.options.sheet or "Table": Output(list(frame), [], cells)})


def _write_sheets(target: Target, sheets: dict[str, Output]) -> None:
    """Add or replace sheets. The other parts are copied as bytes: openpyxl would lose charts and digits."""
    names = set(map(str.casefold, sheets))
    if len(names) < len(sheets):
        raise target.error("two sheets would differ only in the case of their names", "Rename one.")
    parts: dict[str, bytes] = {}
    if target.begins(b"PK", b"\xd0\xcf"):
        with _opened(target.name) as old:
            parts = {name: old.read(name) for name in old.namelist()}
    if _BOOK not in parts or _sheet_parts(parts).keys() <= names:
        parts = {part: xml.encode() for part, xml in _NO_SHEETS.items()}
    has_date_styles = parts.get(_STYLES) == _NO_SHEETS[_STYLES].encode()
    places = {_make_room(parts, name, target): output for name, output in sheets.items()}
    with zipfile.ZipFile(target.path, "w", zipfile.ZIP_DEFLATED) as archive:
        for part, content in parts.items():
            archive.writestr(zipfile.ZipInfo(part), content, archive.compression)  # with no date
        for part, output in places.items():
            with io.TextIOWrapper(archive.open(part, "w"), "utf-8", newline="") as file:
                file.writelines(_sheet_xml(output, target, has_date_styles))


def _sheet_parts(parts: dict[str, bytes]) -> dict[str, str]:
    """The part that holds each sheet, by its name in lower case."""
    links = {link.get("Id"): link.attrib["Target"] for link in ElementTree.fromstring(parts[_LINKS])}
    sheets = ElementTree.fromstring(parts[_BOOK]).iterfind("{*}sheets/*")
    found = {sheet.attrib["name"].casefold(): links[sheet.get(f"{{{_RELATION}}}id")] for sheet in sheets}
    return {name: link[1:] if link.startswith("/") else f"xl/{link}" for name, link in found.items()}


def _make_room(parts: dict[str, bytes], name: str, target: Target) -> str:
    """Take out the sheet of this name, or enter a new one in the workbook's lists. Give its part's name."""
    if not re.fullmatch(r"[^\\/*?:\[\]\0-\x1f]{1,31}", name):
        raise target.error(f"{name!r} cannot name a sheet", "Use 1 to 31 characters, and none of \\/*?:[].")
    if part := _sheet_parts(parts).get(name.casefold()):
        if re.search(rb"<(?:f|drawing|legacyDrawing|tableParts)[ >]|<chartsheet", parts.pop(part)):
            raise target.error(f"its sheet {name!r} has formulas, charts or comments", "Name another sheet.")
        used = rf"(?i)(?<!\w){re.escape(escape(name, quote=False))}(?:'|&apos;)?!".encode()
        if any(re.search(used, xml) for other, xml in parts.items() if re.search("sheets/|charts/", other)):
            raise target.error(f"formulas or charts use its sheet {name!r}", "Name another sheet.")
        return part
    number = 1 + max(map(int, re.findall(rb'sheetId="(\d+)"', parts[_BOOK])), default=0)
    part = f"xl/worksheets/sheet{number}{'_' * (f'xl/worksheets/sheet{number}.xml' in parts)}.xml"
    kind = f"{_KIND}officedocument.spreadsheetml.worksheet+xml"
    sheet = f'<sheet xmlns:r="{_RELATION}" name="{escape(name)}" sheetId="{number}" r:id="s{number}"/>'
    link = f'<Relationship Id="s{number}" Type="{_RELATION}/worksheet" Target="/{part}"/>'
    typed = f'<Override PartName="/{part}" ContentType="{kind}"/>'
    entries = (_BOOK, "sheets", sheet), (_LINKS, "Relationships", link), (_TYPES, "Types", typed)
    for listed, tag, entry in entries:
        if (end := f"</{tag}>".encode()) not in parts[listed]:
            raise target.error("it is in a form that no sheet can be added to")
        parts[listed] = parts[listed].replace(end, entry.encode() + end)
    return part


def _rows(output: Output) -> Iterator[Row]:
    yield output.headings
    for codes, values in output.blocks():
        for *place, row in zip(*codes, values.tolist(), strict=True):
            yield [*(texts[k] for texts, k in zip(output.labels, place, strict=True)), *row]


def _sheet_xml(output: Output, target: Target, has_date_styles: bool) -> Iterator[str]:
    """A worksheet with its headings and labels frozen. Text is never a formula, and numbers keep each digit."""
    rows, columns = len(output.values) + 1, len(output.headings)
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_WRITTEN_CELLS:
        raise target.error(
            f"the table has {rows:,} rows and {columns:,} columns, and the limits for a workbook are "
            f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_WRITTEN_CELLS:,} cells",
            "Use CSV or Parquet.",
        )

    def content(value: Any) -> str:
        value = value.value if isinstance(value, _Typed) else value
        if isinstance(value, bool):
            return f' t="b"><v>{value:d}</v>'
        if (isinstance(value, float) and isfinite(value)) or (isinstance(value, int) and abs(value) < 2**53):
            return f"><v>{value}</v>"
        if isinstance(value, datetime.date) and has_date_styles and not getattr(value, "tzinfo", None):
            days = require("openpyxl.utils.datetime", "excel").to_excel(value)
            return f' s="{1 + bool(days % 1)}"><v>{days}</v>'
        if len(text := str(value)) > 32_000 or re.search(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", text):
            raise target.error(f"a workbook cannot hold the text {text!r:.60}", "Use CSV or Parquet.")
        text = escape(text, quote=False).replace("\r", "&#13;")
        return f' t="inlineStr"><is><t xml:space="preserve">{text}</t></is>'

    letters = list(map(column_letters, range(columns)))
    pane = f'xSplit="{len(output.labels)}" ySplit="1" topLeftCell="{column_letters(len(output.labels))}2"'
    yield f'<worksheet xmlns="{_MAIN}"><sheetViews>'
    yield f'<sheetView workbookViewId="0"><pane {pane} state="frozen"/></sheetView></sheetViews><sheetData>'
    for line, row in enumerate(_rows(output), start=1):
        known = ((at, x) for at, x in zip(letters, row, strict=True) if x is not None and x == x)
        cells = "".join(f'<c r="{at}{line}"{content(x)}</c>' for at, x in known)
        yield f'<row r="{line}">{cells}</row>'
    yield "</sheetData></worksheet>"
