"""CSV and TSV files."""

from __future__ import annotations

import csv
import io
import mmap
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx.errors import ModelError
from maxent_cvx.files.header import Request
from maxent_cvx.files.options import WriteOptions
from maxent_cvx.files.output import Output
from maxent_cvx.files.sheet import table_in
from maxent_cvx.files.table import Row, Table
from maxent_cvx.files.text import decode
from maxent_cvx.files.words import protect

LARGE_BYTES = 1_000_000  # from here on, Arrow's speed repays the time to import it
MAX_UNTIDY_BYTES = 500_000_000
_END_BYTES, _END_LINES = 10_000, 16  # each end of a large file is sampled by this much of both
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)  # Excel's first line
_LIKE_THOUSANDS = re.compile(rb"(?<!\d)[1-9]\d{0,2}\.\d{3}(?![\de])")


def read_delimited(path: Path, request: Request) -> Table:
    size = path.stat().st_size
    if size > LARGE_BYTES and not request.options.range and (table := _read_large(path, request)):
        return table
    if size > MAX_UNTIDY_BYTES:
        raise ModelError(
            f"{request.source} is not a plain rectangle of cells, and at {size:,} bytes is past the limit of "
            f"{MAX_UNTIDY_BYTES:,} for a file that needs tidying. Remove its repeated headings and uneven rows."
        )
    return _table(decode(path.read_bytes(), request.source, request.options.encoding)[0], path, request)


def _read_large(path: Path, request: Request) -> Table | None:
    """Learn the table's form from the file's two ends, and leave the rest to Arrow if it has that form."""
    from maxent_cvx.files.arrow import read_like

    head, tail = _ends(path)
    if not tail or b"\0" in head:  # lines cannot be cut from the bytes of UTF-16
        return None
    try:
        text, encoding = decode(head + tail, request.source, request.options.encoding)
        ends = _table(text, path, request)
    except ModelError:
        return None  # the whole file gives the right message, or shows that there is no fault
    head_lines, last = len(head.splitlines()), int(ends.row_numbers[-1])
    if not ends.row_numbers[0] <= head_lines < last:
        return None
    below = b"".join(tail.splitlines(keepends=True)[last - head_lines :])
    return read_like(ends, path, encoding, path.stat().st_size - len(below))


def _ends(path: Path) -> tuple[bytes, bytes]:
    """Whole lines from the start of a file and from its end, or no end if the two would meet."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        front, back = _END_BYTES, max(len(data) - _END_BYTES, 0)
        for _ in range(_END_LINES):
            front, back = data.find(b"\n", front) + 1 or len(data), max(data.rfind(b"\n", 0, back), 0)
        return (data[:front], data[back + 1 :]) if front <= back else (b"", b"")


def _table(text: str, path: Path, request: Request) -> Table:
    declared = _DECLARED.match(text)
    text = text[declared.end() :] if declared else text
    delimiter = request.options.delimiter or (declared[1] if declared else _delimiter(text, path))
    return table_in(_lines(text, delimiter, request.source), request, delimiter)


def _reader(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _delimiter(text: str, path: Path) -> str:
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
    return " " if path.suffix.lower() in (".txt", ".dat") and even_rows(" ") > 1 else ","


def _lines(text: str, delimiter: str, source: str) -> Iterator[tuple[int, Row]]:
    reader, line, last = _reader(text, delimiter), 1, (1, [""])
    try:
        for row in reader:
            yield line, [cell.strip() for cell in row]
            last, line = (line, row or [""]), reader.line_num + 1
    except csv.Error as error:
        raise ModelError(f"In {source}, line {line} cannot be read ({error}). Check its quotes.") from error
    if "\n" in last[1][-1] and text.count('"') % 2:
        raise ModelError(
            f"In {source}, a quotation mark on line {last[0]} is never closed. Close or remove it."
        )


def write_delimited(path: Path, output: Output, options: WriteOptions) -> None:
    delimiter = options.delimiter or (
        "\t" if path.suffix.lower() == ".tsv" else ";" if options.decimal == "," else ","
    )
    if delimiter == options.decimal:
        raise ModelError("A file with decimal commas needs another delimiter, such as ';'.")
    separator = delimiter.encode()
    labels = [np.array([_quoted(text) for text in texts], dtype=object) for texts in output.labels]
    heading = separator.join(map(_quoted, output.headings))
    with path.open("wb") as file:
        if not (heading.isascii() and all(cell.isascii() for texts in labels for cell in texts)):
            file.write(b"\xef\xbb\xbf")  # without this mark Excel takes UTF-8 for a Windows encoding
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
    return (
        _LIKE_THOUSANDS.sub(rb"\g<0>0", b"\n".join(rows)).translate(marks).split(b"\n")
    )  # 1.234 is ambiguous
