"""Reading numbers and labels from a file of any format."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import combinations, compress
from math import prod
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from maxent_cvx.errors import MaxEntError, ModelError, listing, suggestion
from maxent_cvx.file_options import ReadOptions
from maxent_cvx.files.assemble import assemble, prepared
from maxent_cvx.files.formats import LAZY_ENDINGS, format_of
from maxent_cvx.files.numbers import settle_blanks
from maxent_cvx.files.options import Request
from maxent_cvx.files.segments import stacked
from maxent_cvx.files.table import FileTable, column_letters, combined, distinct_count, text_of
from maxent_cvx.model.data import Data, Grid, Long, as_data, relabelled
from maxent_cvx.options import setting

MAX_FILE_BYTES = 4_000_000_000
PathLike: TypeAlias = str | os.PathLike[str]


def read_data(
    path: PathLike, *, axis_names: Iterable[str] = (), ndim: int | None = None, **options: Any
) -> Data:
    """The numbers in a file, with NaN for a blank. The options are the fields of ReadOptions.

    `axis_names` and `ndim`, the problem's axes and the number of them that the data should have, are
    hints that settle whether a table is wide or long.
    """
    return read_all(request_for(path, options, axis_names, ndim), text=False)


def read_labels(
    path: PathLike, *, axis_names: Iterable[str] = (), ndim: int | None = None, **options: Any
) -> Data:
    """The cells of a file as text, with None for a blank: a group for each zone, record or cell."""
    return read_all(request_for(path, options, axis_names, ndim), text=True)


def read_axis(path: PathLike, **options: Any) -> list[str]:
    """The labels of an axis: the distinct ones in the first column or in `column`, or a matrix's rows."""
    content, request = open_file(request_for(path, options))
    if isinstance(content, FileTable) and not request.options.transpose:
        first = content.heading(0) if content.headings else column_letters(content.places[0])
        content = content.asking(column=request.options.column or first, keys=(), layout=None)
    data = finish(content, request, text=True)
    labels = data.labels[0] or (data.values.tolist() if len(data.shape) == 1 else None)
    if labels is None:
        raise request.error("the rows have no labels. List the labels instead.")
    return [str(label) for label in dict.fromkeys(labels) if label is not None]


def request_for(
    path: PathLike, given: dict[str, Any], axis_names: Iterable[str] = (), ndim: int | None = None
) -> Request:
    """What is asked of a file, once it is known to exist and to take these options."""
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"A file is given by its path, not by {type(path).__name__}.")
    request = Request(os.fspath(path), ReadOptions.of(given), tuple(axis_names), ndim)
    require_file(Path(os.path.expanduser(path)), request.source)
    format_of(Path(path), given)
    return request


def segment_option(request: Request) -> str | None:
    """The option that asks for several matrices or sheets, if one does."""
    given = {"matrix": request.options.matrix or (), "sheet": request.options.sheet or ()}
    return next((option for option, names in given.items() if len(names) > 1 or "*" in names), None)


def read_all(request: Request, *, text: bool) -> Data:
    """One table, or several along a first axis that is named `matrix` or `sheet`."""
    option = segment_option(request)
    if option is None:
        return finish(*open_file(request), text=text)
    names = getattr(request.options, option)
    names = load("list", request) if "*" in names else names
    if not names or len(set(names)) < len(names):
        raise request.error(f"the option {setting(option)} must find some tables, each of them once.", option)
    each = replace(request, ndim=request.ndim and request.ndim - 1)

    def read(name: str, into: Any) -> Data:
        return _arranged(*open_file(replace(each.asking(**{option: name}), into=into)), text)

    return _settled(stacked(names, read, option, request), request, text)


def open_file(request: Request) -> tuple[FileTable | Data, Request]:
    """A file's content as its format gives it, and the request as that leaves it."""
    content = load("read", request)
    return (prepared(content), content.request) if isinstance(content, FileTable) else (content, request)


def load(verb: str, request: Request) -> Any:
    if verb != "list" and (option := segment_option(request)):
        raise request.error(f"only one {option} can be read here.", option)
    form = format_of(Path(request.source), {})
    try:
        return form.function(verb)(Path(os.path.expanduser(request.source)), request)
    except (MaxEntError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        cause = str(getattr(error, "strerror", None) or error)[:200]
        raise ModelError(
            f"{request.source} cannot be read as {form.name} ({cause}). Check that it is whole, has no "
            "password, and has the right extension."
        ) from error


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


def finish(content: FileTable | Data, request: Request, *, text: bool) -> Data:
    """Labelled data from a file's content, after the options that apply to every format."""
    return _settled(_arranged(content, request, text), request, text)


def _arranged(content: FileTable | Data, request: Request, text: bool) -> Data:
    options = request.options
    if isinstance(content, FileTable):
        data, notes = assemble(content, text=text), content.all_notes()
    else:
        data, notes = _typed(content, request, text), list(content.notes)
        if options.exclude:
            known = {str(label) for labels in data.labels for label in labels or ()}
            for label in sorted(set(options.exclude) - known):
                raise request.error(f"there is no label {label!r} to exclude. {suggestion(label, known)}")
            data = _with_labels(data, range(len(data.shape)), lambda text: text not in options.exclude, notes)
    if (options.square or options.transpose) and len(data.shape) < 2:
        raise request.error(f"{setting('square')} and {setting('transpose')} need two axes, not one.")
    if options.square:
        shared = set(map(str, data.labels[0] or ())) & set(map(str, data.labels[1] or ()))
        data = _with_labels(data, (0, 1), shared.__contains__, notes)
    if not data.values.size and isinstance(data, Grid):
        raise request.error(f"there are no cells{' with the same label on both axes' * options.square}.")
    if options.transpose:
        data = _transposed(data)
        notes.append("Rows and columns were swapped on request.")
    return replace(data, notes=request.headed(notes))


def _settled(data: Data, request: Request, text: bool) -> Data:
    notes: list[str] = []
    values = data.values if text else settle_blanks(data.values, request.options, notes)
    if isinstance(data, Long) and not data.sparse_shape and (cells := _cells(data, request)) > values.size:
        notes.append(
            f"{cells - values.size:,} of the {cells:,} combinations of labels "
            f"{'is' if cells == values.size + 1 else 'are'} absent: impossible in a prior, not known in a "
            "target, and 0 among weights."
        )
    return replace(data, values=values, source=request.source, notes=data.notes + request.headed(notes))


def _cells(data: Long, request: Request) -> int:
    """The number of combinations of labels. A code and a name, which go one to one, make only one axis."""
    sizes = list(data.shape)
    for d, e in combinations(range(len(sizes) * (len(sizes) != request.ndim)), 2):
        apart = sizes[d] == sizes[e] and set(data.labels[d] or ()).isdisjoint(data.labels[e] or ())
        if apart and distinct_count(combined([data.codes[d], data.codes[e]])) == sizes[d]:
            sizes[e] = 1
    return prod(sizes)


def _typed(data: Data, request: Request, text: bool) -> Data:
    values = as_data(data, request.source, lazy=not text).values
    if text:
        cells = [None if item != item else text_of(item) for item in values.ravel().tolist()]
        return replace(data, values=np.array(cells, object).reshape(values.shape))
    if values.dtype.kind not in "fiub":
        raise request.error(f"the values are of the type {values.dtype}, which is not real numbers.")
    kept = {"b1": bool, "f4": np.float32}.get(values.dtype.str[1:], float)
    return replace(data, values=values.astype(kept, copy=False))


def _with_labels(data: Data, axes: Iterable[int], is_wanted: Callable[[str], bool], notes: list[str]) -> Data:
    """Only the wanted labels of some axes."""
    dropped: list[str] = []
    for d in axes:
        keep = np.array([is_wanted(str(label)) for label in data.labels[d] or ()])
        dropped += map(repr, compress(data.labels[d] or (), keep == 0))
        data = data if keep.all() else relabelled(data, d, np.where(keep, np.cumsum(keep) - 1, -1))
    notes.extend([f"Left out on request: {listing(dict.fromkeys(dropped))}."] * bool(dropped))
    return data


def _transposed(data: Data) -> Data:
    def swapped(items: Sequence[Any]) -> tuple[Any, ...]:
        return (items[1], items[0], *items[2:])

    data = replace(data, labels=swapped(data.labels), names=swapped(data.names), lookups=data.lookups[::-1])
    if isinstance(data, Grid):
        return replace(data, values=data.values.swapaxes(0, 1).copy())
    order = np.lexsort(swapped(data.codes)[::-1]) if data.sparse_shape else slice(None)
    codes, shape = tuple(x[order] for x in swapped(data.codes)), data.sparse_shape and swapped(data.shape)
    return replace(data, values=data.values[order], codes=codes, sparse_shape=shape)
