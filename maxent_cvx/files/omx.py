"""Open Matrix files: HDF5, with matrices in /data and their labels in /lookup."""

from __future__ import annotations

import re
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx.errors import ModelError, listing, suggestion
from maxent_cvx.extras import require
from maxent_cvx.files.header import Request
from maxent_cvx.files.options import WriteOptions
from maxent_cvx.files.output import axis_names, dense, label_texts
from maxent_cvx.files.table import text_of
from maxent_cvx.limits import require_storable
from maxent_cvx.model.data import Data, Grid

_LARGE_CELLS = 1_000_000
_CHUNK_CELLS = 32_768


def choose_member(names: Collection[str], wanted: str | None, option: str, source: str) -> str:
    """The member of a file that an option names, or its only one."""
    if wanted is None and len(names) == 1:
        return next(iter(names))
    if wanted is None and names:
        raise ModelError(
            f"{source} holds {listing(map(repr, names), shown=12)}. Name one with the option {option}."
        )
    if wanted is None or wanted not in names:
        raise ModelError(f"{source} has no {option} {wanted or ''!r}. {suggestion(wanted, names)}")
    return wanted


def read_omx(path: Path, request: Request) -> Grid:
    h5py = require("h5py", "omx", "An OMX file")
    source = request.source
    with h5py.File(path, "r") as file:
        matrices, lookups = (_datasets(file, group, h5py) for group in ("data", "lookup"))
        if not matrices:
            raise ModelError(f"{source} is not an OMX file: it has no matrix in /data.")
        name = choose_member(matrices, request.options.matrix, "matrix", source)
        matrix = matrices[name]
        if matrix.ndim != 2 or matrix.dtype.kind not in "fiub":
            raise ModelError(f"In {source}, {name!r} is not a matrix of numbers.")
        require_storable(matrix.size, f"The matrix {name!r} of {source}")
        chosen = [_lookup_name(lookups, axis, size, request) for axis, size in enumerate(matrix.shape)]
        labels = tuple(_labels(lookups[lookup], lookup, source) if lookup else None for lookup in chosen)
        values, notes = _values(matrix), []
        marker = np.ravel(matrix.attrs.get("NA", []))
        if marker.size == 1 and marker.dtype.kind in "fiu" and (marked := values == marker[0]).any():
            values = np.where(marked, np.nan, values)
            notes.append(f"{marker[0]:g}, the matrix's own mark for a missing value, was taken as blank.")
        names = [*np.ravel(file.attrs.get("AXES", [])).tolist(), None, None][:2]
    by = listing(map(repr, dict.fromkeys(filter(None, chosen))))
    notes.insert(
        0, f"Matrix {name!r} was read by {'the lookup ' + by if by else 'position: it has no lookup'}."
    )
    return Grid(values, labels, tuple(names), notes=tuple(notes))


def _datasets(file: Any, group: str, h5py: Any) -> dict[str, Any]:
    """The arrays that a group holds in this file itself: HDF5 can also point into other files."""

    def own(parent: Any, name: str) -> Any:
        return parent[name] if isinstance(parent.get(name, getlink=True), h5py.HardLink) else None

    parent = own(file, group)
    members = {name: own(parent, name) for name in parent} if isinstance(parent, h5py.Group) else {}
    return {
        n: m for n, m in members.items() if isinstance(m, h5py.Dataset) and not (m.external or m.is_virtual)
    }


def _lookup_name(lookups: dict[str, Any], axis: int, size: int, request: Request) -> str | None:
    def fits(lookup: Any) -> bool:
        return bool(
            lookup.shape == (size,) and lookup.attrs.get("DIM", lookup.attrs.get("dim", axis)) == axis
        )

    wanted = [choose_member(lookups, name, "lookup", request.source) for name in request.options.lookup or ()]
    if len(wanted) > 1 and lookups[wanted[axis]].shape != (size,):
        raise ModelError(f"In {request.source}, the lookup {wanted[axis]!r} does not have {size:,} labels.")
    if len(wanted) > 1:
        return wanted[axis]
    fitting = [name for name, lookup in lookups.items() if fits(lookup)]
    if wanted and wanted[0] in fitting:
        return wanted[0]
    return choose_member(fitting, None, "lookup", request.source) if fitting else None


def _labels(lookup: Any, name: str, source: str) -> Sequence[int | str]:
    if lookup.dtype.kind in "SO":
        labels = [text.decode() for text in lookup[()]]
    else:
        labels = lookup[()].tolist() if lookup.dtype.kind in "iu" else list(map(text_of, lookup[()].tolist()))
    seen: set[int | str] = set()
    for label in labels:
        if label in seen:
            raise ModelError(
                f"In {source}, the lookup {name!r} repeats {label!r}. Name another with the option lookup."
            )
        seen.add(label)
    return tuple(labels)


def _values(matrix: Any) -> Any:
    """Read a matrix. HDF5 inflates one chunk at a time, so large ones are inflated here on every core."""
    from maxent_cvx.core.parallel import in_slabs  # brings SciPy, which no other reading needs

    usual = matrix.compression == "gzip" and matrix.id.get_create_plist().get_nfilters() == 1 + matrix.shuffle
    if matrix.size < _LARGE_CELLS or not usual:
        return matrix[()]
    (height, width), dtype = matrix.chunks, matrix.dtype
    corners = [(i, j) for i in range(0, matrix.shape[0], height) for j in range(0, matrix.shape[1], width)]
    if matrix.id.get_num_chunks() < len(corners):
        return matrix[()]
    values, shuffled, size = np.empty(matrix.shape, dtype), matrix.shuffle, height * width * dtype.itemsize
    read, inflater = matrix.id.read_direct_chunk, zlib.decompressobj

    def inflate(corner: tuple[int, int]) -> None:
        part = np.s_[corner[0] : corner[0] + height, corner[1] : corner[1] + width]
        skipped_filters, packed = read(corner)
        if skipped_filters:
            values[part] = matrix[part]
            return
        raw = np.frombuffer(inflater().decompress(packed, size), np.uint8)
        if shuffled:  # the first bytes of all the numbers come first, then their second bytes
            raw = np.stack(list(raw.reshape(dtype.itemsize, -1)), axis=1)
        target = values[part]
        target[:] = raw.view(dtype).reshape(height, width)[: target.shape[0], : target.shape[1]]

    in_slabs(lambda slab: list(map(inflate, corners[slab])), (len(corners), height * width))
    return values


def write_omx(path: Path, data: Data, options: WriteOptions) -> None:
    h5py = require("h5py", "omx", "An OMX file")
    if len(data.shape) != 2:
        raise ModelError(
            f"An OMX matrix has two axes, and this table has {len(data.shape)}. Use CSV or Parquet."
        )
    for name in (options.matrix, *(options.lookup or ())):
        if name in ("", ".") or "/" in name:
            raise ModelError(f"{name!r} cannot name a part of an OMX file. Use a name without '/'.")
    values, (rows, columns) = dense(data), label_texts(data)
    # Compressing a large table of distinct doubles saves a tenth of the space for most of the time.
    compress = values.size < _LARGE_CELLS or values.dtype.kind != "f" or np.mean(values[::16] == 0) > 0.5
    filters = {"compression": "gzip", "compression_opts": 1, "shuffle": True} if compress else {}
    chunks = (min(max(_CHUNK_CELLS // len(columns), 1), len(rows)), len(columns))
    with h5py.File(path, "w") as file:
        file.attrs["OMX_VERSION"] = np.bytes_("0.2")
        file.attrs["SHAPE"] = np.array(values.shape, np.int32)
        if any(data.names):
            file.attrs["AXES"] = axis_names(data)
        file.create_dataset(f"data/{options.matrix}", data=values, chunks=chunks, **filters)
        lookups, given = file.create_group("lookup"), options.lookup or ()
        if rows == columns and len(given) < 2 and data.labels != (None, None):
            lookups[given[0] if given else "zone"] = _lookup(rows)
            return
        defaults = [name.replace("/", "_") for name in axis_names(data)]
        for axis, (name, texts) in enumerate(
            zip([*given, *defaults[len(given) :]], (rows, columns), strict=False)
        ):
            if data.labels[axis] is not None:
                lookups[name] = _lookup(texts)
                lookups[name].attrs["DIM"] = axis


def _lookup(texts: list[str]) -> Any:
    """Zone numbers as integers, which transport programs expect, and other labels as UTF-8."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,8}", text) for text in texts):
        return np.array(list(map(int, texts)), np.int32)
    return np.array([text.encode() for text in texts])
