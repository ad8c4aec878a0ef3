"""CSV and TSV files, plain or compressed. Arrow, which is slow to import, reads only the middle of a large one."""

from __future__ import annotations

import bz2
import csv
import gzip
import io
import lzma
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import PurePath
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from maxent_cvx.errors import ModelError, listing
from maxent_cvx.files import reading
from maxent_cvx.files.formats import TEXT_ENDINGS, Request, Target
from maxent_cvx.files.sheet import table_in
from maxent_cvx.files.table import SAMPLE, FileTable
from maxent_cvx.files.text import decode
from maxent_cvx.files.words import Row
from maxent_cvx.files.writing import laid_out
from maxent_cvx.model.data import Data

LARGE_TEXT = 300_000  # characters; past this, the rows at both ends show the table's form
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)  # Excel's first line
_LIKE_THOUSANDS = re.compile(rb"(?<!\d)[1-9]\d{0,2}\.\d{3}(?![\de])")
_QUOTED = r'"(?<![^\s,;|]")[^"]*+(?:""[^"]*+)*+"'  # a quotation mark opens only at the start of a cell
_MARK = b"\xef\xbb\xbf"  # without it Excel takes UTF-8 for a Windows encoding
_TABS = {"tab": "\t", "\\t": "\t"}
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNMEASURED_BYTES = 200_000_000  # more than this is measured before it is held in memory


def read_delimited(request: Request) -> FileTable:
    data, ending = _unpacked(request)
    text, encoding, notes = decode(data, request.source, request.encoding)
    unmarked = encoding == "utf_8" and not data.startswith(_MARK)
    declared = _DECLARED.match(text)
    del data  # its memory is needed
    text = text[declared.end() :] if declared else text
    delimiter = request.delimiter or (declared[1] if declared else _delimiter(text, ending))
    delimiter = _TABS.get(delimiter, delimiter)
    _require_closed(text, delimiter, request)
    if delimiter == " " or ('"' in text and ' "' in text):  # spaces before a cell would hide its quotes
        text = re.sub(rf"({_QUOTED})|(?<![^\r\n{re.escape(delimiter)}]) +", r"\1", text)
    table = _from_ends(text, delimiter, request) or table_in(_rows(text, delimiter), request, delimiter)
    request.note(*notes)
    return replace(table, unmarked=unmarked)


def _unpacked(request: Request) -> tuple[bytes, str]:
    """The bytes of a text file, and its extension without that of the compression."""
    path = request.path
    ending, name = path.suffix.lower(), path.stem
    if ending in TEXT_ENDINGS:
        return path.read_bytes(), ending
    with ExitStack() as opened:
        if ending == ".zip":
            archive = opened.enter_context(ZipFile(path))
            names = [name for name in _files(archive) if PurePath(name).suffix.lower() in TEXT_ENDINGS]
            names = names or _files(archive)
            if len(names) != 1:
                held = listing(map(repr, names)) or "none"
                raise request.error(f"there must be one table, not {held}. Unpack it.")
            name = names[0]
        file = opened.enter_context(archive.open(name) if ending == ".zip" else _OPENERS[ending](path))
        data, limit = file.read(_UNMEASURED_BYTES), reading.MAX_FILE_BYTES
        if file.seek(limit + 1) > limit:
            raise request.error(f"the text unpacks to more than {limit:,} bytes, the limit for a file.")
        if file.tell() > len(data):
            file.seek(0)
            data = file.read()
    return data, PurePath(name).suffix.lower()


def _files(archive: ZipFile) -> list[str]:
    return [name for name in archive.namelist() if not (name.endswith("/") or name.startswith("__MACOSX/"))]


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter):
        yield list(map(str.strip, row))


def _from_ends(text: str, delimiter: str, request: Request) -> FileTable | None:
    """A large table in the form that its first and last rows show, unless those between need tidying too."""
    if len(text) <= LARGE_TEXT or request.range:
        return None
    from maxent_cvx.files.arrow import with_middle

    width = (_widths(text, delimiter).most_common(1) or [(1, 0)])[0][0]
    with suppress(ModelError, ValueError):  # the whole file gives the right message, or shows no fault
        start, stop = _ends(text, min(max(LARGE_TEXT // 60 // width, 16), SAMPLE))
        head = list(_rows(text[:start], delimiter))
        ends = table_in([*head, *_rows(text[stop:], delimiter)], request, delimiter)
        if table := with_middle(ends, len(head), text, range(start, stop), width):
            return table
    request.notes.clear()
    return None


def _ends(text: str, lines: int) -> tuple[int, int]:
    """Where so many lines at the start of a text end, and so many at its end begin, outside any quotation."""
    newline, start, stop = "\n" if "\n" in text else "\r", 0, len(text)
    for k in range(1, 10 * lines):
        start, stop = text.find(newline, start) + 1 or stop, text.rfind(newline, 0, max(stop - 1, 0)) + 1
        if k >= lines and text.count('"', 0, start) % 2 == text.count('"', stop) % 2 == 0:
            return start, stop
    raise ValueError("every line may end inside a quotation")


def _widths(text: str, delimiter: str) -> Counter[int]:
    """How many of the first lines have each number of cells."""
    lines = re.sub(_QUOTED, "q", text[:200_000]).splitlines()[:100]
    return Counter(len(x.split()) if delimiter == " " else x.count(delimiter) + 1 for x in lines if x)


def _delimiter(text: str, ending: str) -> str:
    """The character that cuts most rows alike. Commas lose a tie, since they may be decimal marks."""

    def even_rows(delimiter: str) -> int:
        return max((count for width, count in _widths(text, delimiter).items() if width > 1), default=0)

    if even_rows(best := max("\t;|,", key=even_rows)):
        return best
    spaced = ending in (".txt", ".dat") or '" "' in text[:1000]  # as R's write.table does
    return " " if spaced and even_rows(" ") > 1 else ","


def _require_closed(text: str, delimiter: str, request: Request) -> None:
    if '"' in text and text.count('"') % 2:
        for found in re.finditer(rf'{_QUOTED}|("(?<![^\r\n{re.escape(delimiter)}]"))', text):
            if found[1]:
                line = len(text[: found.end()].splitlines())
                raise request.error(f"a quotation mark on line {line} is never closed. Close or remove it.")


@contextmanager
def _packing(target: Target) -> Iterator[Any]:
    """A binary file that compresses as its extension says, with no date or temporary name in it."""
    ending, name = target.name.suffix.lower(), target.name.stem
    with ExitStack() as opened:
        file: Any = opened.enter_context(target.path.open("wb"))
        if ending == ".zip":
            name += ".csv" * (PurePath(name).suffix.lower() not in TEXT_ENDINGS)
            old = _files(opened.enter_context(ZipFile(target.name))) if target.begins(b"PK") else []
            if others := set(old) - {name, target.name.stem}:
                raise target.error(f"it holds {listing(map(repr, sorted(others)))}, which would be lost")
            archive = opened.enter_context(ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1))
            file = archive.open(name, "w", force_zip64=True)
        elif ending == ".gz":
            file = gzip.GzipFile("", "wb", 1, file, mtime=0)
        elif ending in _OPENERS:
            file = _OPENERS[ending](file, "wb")
        yield opened.enter_context(file)


def _separator(target: Target) -> str:
    options = target.options
    usual = "\t" if ".tsv" in target.name.name.lower() else ";" if options.decimal == "," else ","
    return _TABS.get(options.delimiter or "", options.delimiter or usual)


def dump_delimited(target: Target, frame: Any, kept: list[str], unmarked: bool | None) -> None:
    from maxent_cvx.files.arrow import lines_of

    lines = list(lines_of(frame, kept, _separator(target), target.options.decimal))
    with _packing(target) as file:
        file.write(_MARK * (not (unmarked or all(map(bytes.isascii, lines)))))
        file.writelines(lines)


def write_delimited(target: Target, data: Data) -> None:
    options = target.options
    output = laid_out(data, target)
    separator = _separator(target).encode()
    if separator == options.decimal.encode():
        raise ModelError("A file with decimal commas needs another delimiter, such as ';'.")
    labels = [np.array([_quoted(text) for text in texts], dtype=object) for texts in output.labels]
    heading = separator.join(map(_quoted, output.headings))
    with _packing(target) as file:
        if not (heading.isascii() and all(cell.isascii() for texts in labels for cell in texts)):
            file.write(_MARK)
        file.write(heading + b"\n")
        for codes, values in output.blocks():
            cells: list[Sequence[bytes]] = [texts[k].tolist() for texts, k in zip(labels, codes, strict=True)]
            cells.append(_number_rows(values, separator, options.decimal.encode()))
            file.write(b"\n".join(map(separator.join, zip(*cells, strict=True))) + b"\n")


def _quoted(text: str) -> bytes:
    return ('"' + text.replace('"', '""') + '"' if re.search(r'[",;|\t\r\n]', text) else text).encode()


def _number_rows(values: Any, separator: bytes, decimal: bytes) -> list[bytes]:
    """Each row's numbers in the fewest digits that read back exactly, which is also how JSON writes them."""
    import orjson

    if not np.isfinite(values).all():
        rows = [",".join(map(repr, row)).replace("nan", "").encode() for row in values.tolist()]
    elif values.shape[1] == 1:
        rows = orjson.dumps(values.ravel(), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
    else:
        rows = [orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] for row in values]
    if separator == b",":
        return rows
    marks = bytes.maketrans(b",.", separator + decimal)
    text = _LIKE_THOUSANDS.sub(rb"\g<0>0", b"\n".join(rows))  # 1.234 would be ambiguous
    return text.translate(marks).split(b"\n")
