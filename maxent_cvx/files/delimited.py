"""CSV and TSV files."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx.errors import ModelError
from maxent_cvx.extras import require
from maxent_cvx.files.options import Request, Target
from maxent_cvx.files.output import laid_out
from maxent_cvx.files.packed import packing, unpacked
from maxent_cvx.files.sheet import table_in
from maxent_cvx.files.table import SAMPLE, FileTable, Row
from maxent_cvx.files.text import decode
from maxent_cvx.files.words import protect
from maxent_cvx.limits import require_storable
from maxent_cvx.model.data import Data

LARGE_CELLS = 50_000  # past this, the rows at both ends show the table's form
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)  # Excel's first line
_LIKE_THOUSANDS = re.compile(rb"(?<!\d)[1-9]\d{0,2}\.\d{3}(?![\de])")
_QUOTED = r'"(?<![^\s,;|]")[^"]*+(?:""[^"]*+)*+"'  # a quotation mark opens only at the start of a cell
_MARK = b"\xef\xbb\xbf"  # without it Excel takes UTF-8 for a Windows encoding
_TABS = {"tab": "\t", "\\t": "\t"}


def read_delimited(path: Path, request: Request) -> FileTable:
    data, ending = unpacked(path, request)
    text, encoding, notes = decode(data, request.source, request.options.encoding)
    unmarked, declared = encoding == "utf_8" and not data.startswith(_MARK), _DECLARED.match(text)
    text = text[declared.end() :] if declared else text
    delimiter = request.options.delimiter or (declared[1] if declared else _delimiter(text, ending))
    delimiter = _TABS.get(delimiter, delimiter)
    if not delimiter.isascii():  # Arrow cuts only at an ASCII character
        text, delimiter = re.sub(f'("[^"]*")|{delimiter}', lambda x: x[1] or "\x1f", text), "\x1f"
    text = _regular(text, delimiter, request)
    width = (_widths(text, delimiter).most_common(1) or [(1, 0)])[0][0]
    cells, lengths = _cells(text, delimiter, width, request.source)

    def lines(*spans: range) -> Iterator[tuple[int, Row]]:
        for span in spans:
            columns = (column.to_pylist() for column in cells[span.start : span.stop].columns)
            for k, row in zip(span, zip(*columns, strict=True), strict=False):
                yield k + 1, [cell.strip() if cell else "" for cell in row[: lengths[k]]]

    table, rows, end = None, range(len(cells)), min(max(LARGE_CELLS // 10 // width, 16), SAMPLE)
    if len(cells) > max(LARGE_CELLS // width, 2 * end) and not request.options.range:
        from maxent_cvx.files.arrow import with_middle

        with suppress(ModelError):  # the whole file gives the right message, or shows that there is no fault
            table = with_middle(table_in(lines(rows[:end], rows[-end:]), request, delimiter), cells, end)
    table = table or table_in(lines(*(rows[k : k + 5_000] for k in rows[::5_000])), request, delimiter)
    return replace(table, notes=table.notes + notes, unmarked=unmarked)


def _cells(text: str, delimiter: str, width: int, source: str) -> tuple[Any, dict[int, int]]:
    """A table of strings with a row for each of the text's, and the length of each. Most have `width` cells."""
    pa, csv = require("pyarrow", None), require("pyarrow.csv", None)
    uneven: list[Any] = []

    def set_aside(row: Any) -> str:
        uneven.append(row)
        return "skip"

    def parse(part: str, width: int, handler: Any = None) -> Any:
        types = dict.fromkeys(map(str, range(width)), pa.string())
        block = min(max(8_000 * width, 1 << 22), 1 << 28)
        # A thread of Arrow's may let go of the bytes late. Were they Python's, that would abort an exit.
        (copy := pa.BufferOutputStream()).write((part or "\n").encode())
        return csv.read_csv(
            copy.getvalue(),
            csv.ReadOptions(column_names=list(types), block_size=block, use_threads=not handler),
            csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values='"' in part,
                ignore_empty_lines=False,
                invalid_row_handler=handler,
            ),
            csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
        )

    try:
        return parse(text, width), defaultdict(lambda: width)
    except pa.ArrowInvalid:  # Arrow sets aside the rows of other lengths, and numbers them only in one thread
        even = parse(text, width, set_aside)
    lengths = defaultdict(lambda: width, {row.number - 1: row.actual_columns for row in uneven})
    count, widest = len(even) + len(uneven), max(width, *lengths.values())
    require_storable(count * widest, source)
    padded = parse(
        "".join(row.text + delimiter * (widest - row.actual_columns) + "\n" for row in uneven), widest
    )
    order = np.argsort(np.concatenate([np.delete(np.arange(count), list(lengths)), list(lengths)]))
    rows = pa.Array.from_buffers(pa.int64(), count, [None, pa.py_buffer(order.astype(np.int64))])
    return pa.concat_tables([even, padded], promote_options="default").take(rows), lengths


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


def _regular(text: str, delimiter: str, request: Request) -> str:
    """The text with no spaces before a cell, once each quotation is known to be closed."""
    if '"' in text and text.count('"') % 2:
        for found in re.finditer(rf'{_QUOTED}|("(?<![^\r\n{re.escape(delimiter)}]"))', text):
            if found[1]:
                line = len(text[: found.end()].splitlines())
                raise request.error(f"a quotation mark on line {line} is never closed. Close or remove it.")
    if delimiter == " " or ('"' in text and ' "' in text):
        return re.sub(rf"({_QUOTED})|(?<![^\r\n{re.escape(delimiter)}]) +", r"\1", text)
    return text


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
