"""Reading numbers and labels from a file of any format."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import combinations, compress
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx.core.parallel import in_slabs
from maxent_cvx.errors import MaxEntError, ModelError, counted, listing, number, suggestion
from maxent_cvx.file_options import ReadOptions
from maxent_cvx.files import frames
from maxent_cvx.files.assemble import assemble, prepared
from maxent_cvx.files.formats import LAZY_ENDINGS, PathLike, Request, format_of
from maxent_cvx.files.layout import Columns
from maxent_cvx.files.numbers import is_whole
from maxent_cvx.files.table import FileTable, combined, distinct_count
from maxent_cvx.files.words import column_letters, parse, text_of
from maxent_cvx.limits import require_storable
from maxent_cvx.model.align import transposed
from maxent_cvx.model.data import Data, Grid, Long, as_data, is_lazy, long_from_columns, relabelled
from maxent_cvx.options import setting

MAX_FILE_BYTES = 4_000_000_000


def read_data(
    path: PathLike, *, axis_names: Collection[str] = (), ndim: int | None = None, **options: Any
) -> Data:
    """The numbers in a file, with NaN for a blank. The options are the fields of ReadOptions.

    `axis_names` and `ndim`, the problem's axes and the number of them that the data should have, are
    hints that settle whether a table is wide or long.
    """
    return _read(request_for(path, options, axis_names=axis_names, ndim=ndim))


def read_labels(
    path: PathLike, *, axis_names: Collection[str] = (), ndim: int | None = None, **options: Any
) -> Data:
    """The cells of a file as text, with None for a blank: a group for each zone, record or cell."""
    return _read(request_for(path, options, axis_names=axis_names, ndim=ndim, text=True))


def read_axis(path: PathLike, **options: Any) -> list[str]:
    """The labels of an axis: the distinct ones in the first column or in `column`, or a matrix's rows."""
    content, request = _opened(request_for(path, options, text=True))
    if isinstance(content, FileTable) and not request.transpose:
        first = content.heading(0) if content.headings else column_letters(content.places[0])
        content = content.asking(column=request.column or first, keys=(), layout=None)
    data = _arranged(content, request)
    labels = data.labels[0] or (data.values.tolist() if len(data.shape) == 1 else None)
    if labels is None:
        raise request.error("the rows have no labels. List the labels instead.")
    return [str(label) for label in dict.fromkeys(labels) if label is not None]


def read_table(path: PathLike, *, text: bool | None = None, **options: Any) -> Any:
    """Read a file as a pandas object that a problem takes as it is.

    A matrix gives a DataFrame. A vector, a long table or one `column` of records gives a Series, and
    records with no `column` named give a DataFrame of them all. A sparse file without labels gives a SciPy
    sparse array. `attrs["notes"]` says how the file was read. With `text=True` the values are read as
    labels, as they are anyway if they hold words. The other options are those of docs/files.md.
    """
    if (request := request_for(path, options, text=bool(text))).several():
        return frames.as_read(_read(request), listed=True)
    content, request = _opened(request)
    if isinstance(content, FileTable) and text is None:
        columns = Columns(content)
        told = request.keys is not None or request.layout or not content.headings or content.groups
        if not request.column and (request.layout == "records" if told else columns.are_records()):
            return _records(columns)
        content = content.asking(text=columns.hold_text())
    return frames.as_read(_settled(_arranged(content, request), request))


def _records(columns: Columns) -> Any:
    """A frame of every column, indexed by the records' ids if they have any."""
    import pandas as pd

    table, series, key = columns.table, {}, None
    for j in reversed(columns.all):  # the other columns show whether the first is an id
        if table.heading(j) != key:
            padded = any(re.fullmatch(r"0\d+", text) for text in columns.texts(j))
            one = table.asking(column=table.heading(j), layout="records", text=padded or j in columns.words)
            data = _settled(_arranged(one, one.request), one.request)
            values, key = data.values, data.names[0]
            whole = values.dtype == float and is_whole(values)
            series[table.heading(j)] = values.astype(np.int64) if whole else values
    frame = pd.DataFrame(dict(reversed(series.items())), index=frames.indexes(data)[0])
    frame.attrs.update(source=data.source, notes=tuple(x for x in data.notes if " was read by " not in x))
    frame.attrs.update({} if data.labels[0] else {"positional": True})  # its RangeIndex holds no labels
    return frame


def request_for(path: PathLike, given: dict[str, Any], **known: Any) -> Request:
    """What is asked of a file, once it is known to exist and to take these options."""
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"A file is given by its path, not by {type(path).__name__}.")
    file, source = Path(os.path.expanduser(path)), os.fspath(path)
    request = Request(**vars(ReadOptions.of(given)), path=file, source=source, **known)
    require_file(file, source)
    format_of(path, given, records=request.records)
    return request


def require_file(file: Path, source: str) -> None:
    if not os.path.exists(file):
        beside = sorted(other.name for other in file.parent.glob("*"))
        hint = f" {suggestion(file.name, beside)}" if beside else ""
        raise ModelError(f"The file {source} does not exist.{hint}")
    if file.suffix.lower() in LAZY_ENDINGS and (file.is_file() or file.suffix.lower() == ".zarr"):
        return
    if not file.is_file():
        raise ModelError(f"{source} is a folder or a device, not a file.")
    if (size := file.stat().st_size) > MAX_FILE_BYTES:
        raise ModelError(f"{source} has {size:,} bytes, and the limit for a file is {MAX_FILE_BYTES:,}.")


def load(request: Request, verb: str = "read") -> Any:
    """A file's content as its format gives it."""
    form = format_of(request.path, {})
    try:
        content = form.function(verb)(request)
    except (MaxEntError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        cause = str(getattr(error, "strerror", None) or error)[:200]
        raise ModelError(
            f"{request.source} cannot be read as {form.name} ({cause}). Check that it is whole, has no "
            "password, and has the right extension."
        ) from error
    for kind, lines in content.left_out.items() if isinstance(content, FileTable) else ():
        if lines:
            content.request.note(f"{kind} row{'s' * (len(lines) > 1)} {listing(lines)} left out.")
    return content


def _opened(request: Request) -> tuple[FileTable | Data, Request]:
    """The content of one table, and the request as that leaves it."""
    content = load(request)
    return (prepared(content), content.request) if isinstance(content, FileTable) else (content, request)


def _read(request: Request) -> Data:
    if request.several():
        return _settled(_stacked(request), request)
    content, request = _opened(request)
    return _settled(_arranged(content, request), request)


def _settled(data: Data, request: Request) -> Data:
    """The data with its blanks as the options take them, and with the notes on how it was read."""
    values = data.values if data.values.dtype == object else _with_blanks(data.values, request)
    if isinstance(data, Long) and not data.sparse_shape and (cells := _cells(data, request)) > values.size:
        request.note(
            f"{cells - values.size:,} of the {cells:,} combinations of labels "
            f"{'is' if cells == values.size + 1 else 'are'} absent: impossible in a prior, not known in a "
            "target, and 0 among weights."
        )
    return replace(data, values=values, source=request.source, notes=tuple(request.notes))


def _stacked(request: Request) -> Data:
    """Several matrices or sheets along a first axis. Those with the same labels share one array."""
    axis = str(request.several())
    names = load(request, "list") if "*" in getattr(request, axis) else getattr(request, axis)
    if not names or len(set(names)) < len(names):
        raise request.error(f"the option {setting(axis)} must find some tables, each of them once.", axis)

    def read(name: str, into: Any = None) -> Data:
        one: dict[str, Any] = {axis: (name,), "ndim": request.ndim and request.ndim - 1, "into": into}
        return _arranged(*_opened(replace(request, **one)))

    parts = [first := read(names[0])]
    labels, axes = (tuple(names), *first.labels), (axis, *first.names)
    if is_lazy(first.values):
        parts += map(read, names[1:])
        if any((part.shape, part.labels) != (first.shape, first.labels) for part in parts):
            raise request.error("tables that are read lazily must all have the same labels.", axis)
        return replace(first, values=np.stack([part.values for part in parts]), labels=labels, names=axes)
    require_storable(len(names) * first.values.size, request.source)
    values = np.empty((len(names), *first.values.shape), first.values.dtype)
    alike = True
    for k, name in enumerate(names):
        parts[k:] = [part := read(name, values[k]) if k else first]
        sizes = [[n for n, x in zip(p.shape, p.labels, strict=True) if x is None] for p in (first, part)]
        if len(part.shape) != len(first.shape) or sizes[0] != sizes[1]:
            raise request.error(f"{names[0]!r} has the shape {first.shape}, and {name!r} {part.shape}.", axis)
        alike &= isinstance(first, Grid) and isinstance(part, Grid) and part.labels == first.labels
        if alike:
            values = values.astype(np.result_type(values, part.values), copy=False)
            values[k] = part.values
            parts[k] = replace(part, values=values[k])
    if alike:
        return replace(first, values=values, labels=labels, names=axes)
    keys = [np.repeat(np.array(names, object), [part.values.size for part in parts])]
    for d in range(len(first.shape)):
        texts = [np.array(frames.label_texts(x)[d], object)[frames.entry_codes(x)[d]] for x in parts]
        keys.append(np.concatenate(texts))
    return long_from_columns(keys, axes, np.concatenate([part.values.ravel() for part in parts]))


def _arranged(content: FileTable | Data, request: Request) -> Data:
    """One table by label, after the options that choose and order its labels."""
    data = assemble(content) if isinstance(content, FileTable) else _from_array(content, request)
    if (request.square or request.transpose) and len(data.shape) < 2:
        raise request.error(f"{setting('square')} and {setting('transpose')} need two axes, not one.")
    if request.square:
        shared = set(map(str, data.labels[0] or ())) & set(map(str, data.labels[1] or ()))
        data = _with_labels(data, (0, 1), shared.__contains__, request)
    if not data.values.size and isinstance(data, Grid):
        raise request.error(f"there are no cells{' with the same label on both axes' * request.square}.")
    if request.transpose:
        data = _transposed(data)
        request.note("Rows and columns were swapped on request.")
    return data


def _from_array(data: Data, request: Request) -> Data:
    """An array's values as real numbers or as text, without the labels that are excluded."""
    values = as_data(data, request.source, lazy=not request.text).values
    if request.text:
        cells = [None if item != item else text_of(item) for item in values.ravel().tolist()]
        data = replace(data, values=np.array(cells, object).reshape(values.shape))
    elif values.dtype.kind in "fiub":
        kept = {"b1": bool, "f4": np.float32}.get(values.dtype.str[1:], float)
        data = replace(data, values=values.astype(kept, copy=False))
    else:
        raise request.error(f"the values are of the type {values.dtype}, which is not real numbers.")
    if not request.exclude:
        return data
    request.require_excluded(str(label) for labels in data.labels for label in labels or ())
    return _with_labels(data, range(len(data.shape)), lambda text: text not in request.exclude, request)


def _with_labels(data: Data, axes: Iterable[int], wanted: Callable[[str], bool], request: Request) -> Data:
    """Only the wanted labels of some axes."""
    dropped: list[str] = []
    for d in axes:
        keep = np.array([wanted(str(label)) for label in data.labels[d] or ()])
        dropped += map(repr, compress(data.labels[d] or (), keep == 0))
        data = data if keep.all() else relabelled(data, d, np.where(keep, np.cumsum(keep) - 1, -1))
    if dropped:
        request.note(f"Left out on request: {listing(dict.fromkeys(dropped))}.")
    return data


def _transposed(data: Data) -> Data:
    order = [1, 0, *range(2, len(data.shape))]
    data = replace(transposed(data, order), lookups=data.lookups[::-1], swapped=True)
    if isinstance(data, Grid) or not data.sparse_shape:
        return replace(data, values=data.values.copy())
    entries, shape = np.lexsort(data.codes[::-1]), (*data.shape[1::-1], *data.shape[2:])  # back into C order
    codes = tuple(column[entries] for column in data.codes)
    return replace(data, values=data.values[entries], codes=codes, sparse_shape=shape)


def _cells(data: Long, request: Request) -> int:
    """The number of combinations of labels. A code and a name, which go one to one, make only one axis."""
    sizes = list(data.shape)
    for d, e in combinations(range(len(sizes) * (len(sizes) != request.ndim)), 2):
        apart = sizes[d] == sizes[e] and set(data.labels[d] or ()).isdisjoint(data.labels[e] or ())
        if apart and distinct_count(combined([data.codes[d], data.codes[e]])) == sizes[d]:
            sizes[e] = 1
    return prod(sizes)


def _with_blanks(values: Any, request: Request) -> Any:
    """Apply the options missing, zero and blank to numbers, and note how blanks and zeros were taken."""
    lazy = is_lazy(values)  # then counting would take a pass
    for texts, meaning, word in ((request.missing, np.nan, "blank"), (request.zero, 0.0, "0")):
        if codes := [code for text in texts if (code := parse(text, ".")) is not None]:
            coded = np.isin(values, codes)
            values = np.where(coded, meaning, values) if lazy or coded.any() else values
            if not lazy and coded.any():
                which = listing(map(number, codes))
                request.note(f"{counted(coded.sum(), 'cell')} of {which} taken as {word}.")
    flat = np.empty(0) if lazy else values.ravel("K")
    counts = in_slabs(lambda s: [np.count_nonzero(x) for x in (flat[s] == 0, np.isnan(flat[s]))], flat.shape)
    zeros, blanks = np.sum(counts, axis=0)
    if zeros:
        request.note(f"{counted(zeros, 'cell')} of 0 taken as zero, not as unknown.")
    if blanks:
        taken = "not known" if request.blank is None else number(request.blank, 15)
        request.note(f"{counted(blanks, 'blank cell')} taken as {taken}.")
    if request.blank is None or not (blanks or lazy):
        return values
    return np.where(np.isnan(values), request.blank, values)
