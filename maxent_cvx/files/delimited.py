"""CSV and TSV files."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx.errors import ModelError
from maxent_cvx.files.options import Request, Target
from maxent_cvx.files.output import laid_out
from maxent_cvx.files.packed import packing, unpacked
from maxent_cvx.files.sheet import table_in
from maxent_cvx.files.table import FileTable, Row
from maxent_cvx.files.text import decode
from maxent_cvx.files.words import protect
from maxent_cvx.model.data import Data

LARGE_BYTES = 1_000_000  # from here on, Arrow's speed repays the time to import it
MAX_UNTIDY_BYTES = 500_000_000
_END_BYTES, _END_LINES = 10_000, 16  # each end of a large file is sampled by this much of both
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)  # Excel's first line
_LIKE_THOUSANDS = re.compile(rb"(?<!\d)[1-9]\d{0,2}\.\d{3}(?![\de])")
_MARK = b"\xef\xbb\xbf"  # without it Excel takes UTF-8 for a Windows encoding
_TABS = {"tab": "\t", "\\t": "\t"}


def read_delimited(path: Path, request: Request) -> FileTable:
    data, ending = unpacked(path, request)
    if (
        len(data) > LARGE_BYTES
        and not request.options.range
        and (table := _read_large(data, ending, request))
    ):
        return table
    if len(data) > MAX_UNTIDY_BYTES:
        raise request.error(
            f"the cells are not a plain rectangle, and {len(data):,} bytes are past the limit of "
            f"{MAX_UNTIDY_BYTES:,} for a file that needs tidying. Remove its repeated headings and uneven rows."
        )
    return _table(data, ending, request)[0]


def _read_large(data: bytes, ending: str, request: Request) -> FileTable | None:
    """Learn the table's form from whole lines at both ends, and leave the rest to Arrow if it has that form."""
    from maxent_cvx.files.arrow import read_like

    front, back = _END_BYTES, max(len(data) - _END_BYTES, 0)
    for _ in range(_END_LINES):
        front, back = data.find(b"\n", front) + 1 or len(data), max(data.rfind(b"\n", 0, back), 0)
    head, tail = data[:front], data[back + 1 :]
    if front > back or b"\0" in head:  # lines cannot be cut from the bytes of UTF-16
        return None
    try:
        ends, encoding = _table(head + tail, ending, request)
    except ModelError:
        return None  # the whole file gives the right message, or shows that there is no fault
    head_lines, last = len(head.splitlines()), int(ends.row_numbers[-1])
    if ends.delimiter == " " or not ends.row_numbers[0] <= head_lines < last:
        return None
    below = sum(map(len, tail.splitlines(keepends=True)[last - head_lines :]))
    return read_like(ends, memoryview(data)[: len(data) - below], encoding)


def _table(data: bytes, ending: str, request: Request) -> tuple[FileTable, str]:
    text, encoding, notes = decode(data, request.source, request.options.encoding)
    declared = _DECLARED.match(text)
    text = text[declared.end() :] if declared else text
    delimiter = request.options.delimiter or (declared[1] if declared else _delimiter(text, ending))
    delimiter = _TABS.get(delimiter, delimiter)
    table = table_in(_lines(text, delimiter, request), request, delimiter)
    table.notes.extend(notes)
    return replace(table, unmarked=encoding == "utf_8" and not data.startswith(_MARK)), encoding


def _reader(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _delimiter(text: str, ending: str) -> str:
    """The character that cuts most rows alike. Commas lose a tie, since they may be decimal marks."""

    def even_rows(delimiter: str) -> int:
        try:
            widths = Counter(len(row) for row in islice(_reader(text[:200_000], delimiter), 100))
        except csv.Error:
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    scores = {delimiter: even_rows(delimiter) for delimiter in "\t;|,"}
    best = max(scores, key=scores.__getitem__)
    if scores[best]:
        return best
    spaced = ending in (".txt", ".dat") or '" "' in text[:1000]  # as R's write.table does
    return " " if spaced and even_rows(" ") > 1 else ","


def _lines(text: str, delimiter: str, request: Request) -> Iterator[tuple[int, Row]]:
    reader, line, last = _reader(text, delimiter), 1, (1, [""])
    try:
        for row in reader:
            yield line, [cell.strip() for cell in row]
            last, line = (line, row or [""]), reader.line_num + 1
    except csv.Error as error:
        raise request.error(f"line {line} cannot be read ({error}). Check its quotes.") from error
    if "\n" in last[1][-1] and text.count('"') % 2:
        raise request.error(f"a quotation mark on line {last[0]} is never closed. Close or remove it.")


def _separator(target: Target) -> str:
    options = target.options
    usual = "\t" if ".tsv" in target.name.name.lower() else ";" if options.decimal == "," else ","
    return _TABS.get(options.delimiter or "", options.delimiter or usual)


def dump_delimited(target: Target, frame: Any, kept: list[str], unmarked: bool | None) -> None:
    from maxent_cvx.files.arrow import lines_of

    lines = list(lines_of(frame, kept, _separator(target), target.options.decimal))
    with packing(target) as file:
        file.write(_MARK * (not (unmarked or all(map(bytes.isascii, lines)))))
        file.writelines(lines)


def write_delimited(target: Target, data: Data) -> None:
    options, output, separator = target.options, laid_out(data, target.options), _separator(target).encode()
    if separator == options.decimal.encode():
        raise ModelError("A file with decimal commas needs another delimiter, such as ';'.")
    labels = [np.array([_quoted(text) for text in texts], dtype=object) for texts in output.labels]
    heading = separator.join(map(_quoted, output.headings))
    with packing(target) as file:
        if not (heading.isascii() and all(cell.isascii() for texts in labels for cell in texts)):
            file.write(_MARK)
        file.write(heading + b"\n")
        for codes, values in output.blocks():
            cells: list[Sequence[bytes]] = [texts[k].tolist() for texts, k in zip(labels, codes, strict=True)]
            cells.append(_number_rows(values, separator, options.decimal.encode()))
            file.write(b"\n".join(map(separator.join, zip(*cells, strict=True))) + b"\n")


def _quoted(label: str) -> bytes:
    text = protect(label)
    if re.search(r'[",;|\t\r\n]', text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode()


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
