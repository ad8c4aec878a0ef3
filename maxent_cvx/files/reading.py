"""Reading numbers and labels from a file of any format."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx.errors import MaxEntError, ModelError, listing, suggestion
from maxent_cvx.files.assemble import absent_note, assemble
from maxent_cvx.files.formats import format_of
from maxent_cvx.files.header import Request
from maxent_cvx.files.numbers import settle_blanks
from maxent_cvx.files.options import ReadOptions, checked
from maxent_cvx.files.table import Table, text_of
from maxent_cvx.model.data import Data, Grid, Long

MAX_FILE_BYTES = 4_000_000_000


def read_data(
    path: str | os.PathLike[str], *, axis_names: Iterable[str] = (), ndim: int | None = None, **options: Any
) -> Data:
    """The numbers in a file, with NaN for a blank. The options are the fields of ReadOptions.

    `axis_names` and `ndim`, the problem's axes and the number of them that the data should have, are
    hints that settle whether a table is wide or long.
    """
    return finish(*open_file(path, options, axis_names, ndim), text=False)


def read_labels(
    path: str | os.PathLike[str], *, axis_names: Iterable[str] = (), ndim: int | None = None, **options: Any
) -> Data:
    """The cells of a file as text, with None for a blank: a group for each zone, record or cell."""
    return finish(*open_file(path, options, axis_names, ndim), text=True)


def read_axis(path: str | os.PathLike[str], **options: Any) -> list[str]:
    """The labels of an axis: the distinct ones in the first column or in `column`, or a matrix's rows."""
    content, request = open_file(path, options)
    if isinstance(content, Table) and not request.options.transpose:
        column = request.options.column
        content = content.with_columns([0 if column is None else content.find(column)])
        request = replace(request, options=replace(request.options, column=None, keys=None, layout=None))
    data = finish(content, request, text=True)
    labels = data.labels[0] or (data.values.tolist() if len(data.shape) == 1 else None)
    if labels is None:
        raise ModelError(f"{request.source} has no labels for its rows. List the labels instead.")
    return [str(label) for label in dict.fromkeys(labels) if label is not None]


def open_file(
    path: str | os.PathLike[str],
    given: dict[str, Any],
    axis_names: Iterable[str] = (),
    ndim: int | None = None,
) -> tuple[Table | Data, Request]:
    """A file's content as its format gives it, and the checked request."""
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"A file is given by its path, not by {type(path).__name__}.")
    request = Request(os.fspath(path), checked(ReadOptions, given), tuple(axis_names), ndim)
    file = Path(os.path.expanduser(path))
    require_file(file, request.source)
    form = format_of(file, given)
    try:
        return form.function(form.reader)(file, request), request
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
        beside = (
            sorted(os.listdir(file.parent))
            if os.access(file.parent, os.R_OK) and file.parent.is_dir()
            else []
        )
        raise ModelError(
            f"The file {source} does not exist. {suggestion(file.name, beside) if beside else ''}".strip()
        )
    if not file.is_file():
        raise ModelError(f"{source} is a folder or a device, not a file.")
    if (size := file.stat().st_size) > MAX_FILE_BYTES:
        raise ModelError(f"{source} has {size:,} bytes, and the limit for a file is {MAX_FILE_BYTES:,}.")


def finish(content: Table | Data, request: Request, *, text: bool) -> Data:
    """Labelled data from a file's content, after the options that apply to every format."""
    options = request.options
    if isinstance(content, Table):
        data, source = assemble(content, request, text=text), content.source
        notes = [
            f"{kind} row{'s' * (len(numbers) > 1)} {listing(numbers)} left out."
            for kind, numbers in content.left_out.items()
            if numbers
        ] + content.notes
    else:
        data, notes, source = _typed(content, request, text), list(content.notes), request.source
        if options.exclude:
            data = _with_labels(data, _all_but(data, options.exclude, source), notes)
    if (options.square or options.transpose) and len(data.shape) < 2:
        raise ModelError(f"{source} was read with one axis, and the options square and transpose need two.")
    if options.square:
        shared = set(map(str, data.labels[0] or ())) & set(map(str, data.labels[1] or ()))
        data = _with_labels(data, [shared, shared], notes)
    if not data.values.size and isinstance(data, Grid):
        raise ModelError(
            f"{source} has no cells to read{' with the same label on both axes' * options.square}."
        )
    if options.transpose:
        data = _transposed(data)
        notes.append("Rows and columns were swapped on request.")
    values = data.values if text else settle_blanks(data.values, options, notes)
    name = os.path.basename(source)
    notes = [f"{name}: {note}" for note in dict.fromkeys([*notes, *absent_note(data)])]
    return replace(data, values=values, source=source, notes=tuple(notes))


def _typed(data: Data, request: Request, text: bool) -> Data:
    values = data.values
    if text:
        cells = [None if item != item else text_of(item) for item in values.ravel().tolist()]
        return replace(data, values=np.array(cells, object).reshape(values.shape))
    if values.dtype.kind not in "fiub":
        raise ModelError(
            f"{request.source} holds values of the type {values.dtype}, which are not real numbers."
        )
    return data if values.dtype == bool else replace(data, values=values.astype(float, copy=False))


def _all_but(data: Data, excluded: Sequence[str], source: str) -> list[set[str]]:
    axes = [set(map(str, labels or ())) for labels in data.labels]
    known = set().union(*axes)
    for label in sorted(set(excluded) - known):
        raise ModelError(f"In {source}, there is no label {label!r} to exclude. {suggestion(label, known)}")
    return [axis.difference(excluded) for axis in axes]


def _with_labels(data: Data, wanted: Sequence[set[str]], notes: list[str]) -> Data:
    """Only the wanted labels of the first few axes."""
    dropped = []
    for d, (labels, chosen) in enumerate(zip(data.labels, wanted, strict=False)):
        if labels is None:
            continue
        keep = np.array([str(label) in chosen for label in labels])
        dropped += [repr(label) for label, kept in zip(labels, keep, strict=True) if not kept]
        remaining = tuple(label for label, kept in zip(labels, keep, strict=True) if kept)
        data = replace(data, labels=(*data.labels[:d], remaining, *data.labels[d + 1 :]))
        if isinstance(data, Grid):
            data = replace(data, values=data.values.compress(keep, axis=d))
            continue
        entries = keep[data.codes[d]]
        codes = [column[entries] for column in data.codes]
        codes[d] = (np.cumsum(keep) - 1)[codes[d]]
        shape = data.sparse_shape and (*data.shape[:d], len(remaining), *data.shape[d + 1 :])
        data = replace(data, values=data.values[entries], codes=tuple(codes), sparse_shape=shape)
    notes.extend([f"Left out on request: {listing(dict.fromkeys(dropped))}."] * bool(dropped))
    return data


def _transposed(data: Data) -> Data:
    def swapped(items: Sequence[Any]) -> tuple[Any, ...]:
        return (items[1], items[0], *items[2:])

    labels, names = swapped(data.labels), swapped(data.names)
    if isinstance(data, Grid):
        return Grid(np.ascontiguousarray(data.values.swapaxes(0, 1)), labels, names)
    codes = swapped(data.codes)
    if data.sparse_shape is None:
        return Long(data.values, codes, labels, names)
    order = np.lexsort(codes[::-1])
    return Long(
        data.values[order], tuple(c[order] for c in codes), labels, names, sparse_shape=swapped(data.shape)
    )
