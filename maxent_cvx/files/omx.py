"""Open Matrix files: HDF5, with matrices in /data and their labels in /lookup."""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from maxent_cvx.core.parallel import in_threads
from maxent_cvx.errors import listing
from maxent_cvx.extras import require
from maxent_cvx.files.formats import Request, Target
from maxent_cvx.files.frames import axis_names, dense, label_texts
from maxent_cvx.files.words import text_of
from maxent_cvx.files.writing import members, slabs
from maxent_cvx.limits import MAX_STORED_CELLS
from maxent_cvx.model.data import Data, Grid, is_lazy
from maxent_cvx.model.stores import in_blocks
from maxent_cvx.options import setting

_LARGE_CELLS = 1_000_000
_CHUNK_CELLS = 32_768
_h5py = partial(require, "h5py", "omx", "An OMX file")


def read_omx(request: Request) -> Grid:
    with _h5py().File(path := request.path.resolve(), "r") as file:
        matrices, lookups = _datasets(file, "data"), _datasets(file, "lookup")
        name = request.member(matrices, "matrix")
        matrix = matrices[name]
        if matrix.ndim != 2 or matrix.dtype.kind not in "fiub":
            raise request.error(f"{name!r} is not a matrix of numbers.", "matrix")
        chosen = _chosen_lookups(lookups, matrix.shape, request)
        labels = tuple(_labels(lookups[lookup]) if lookup else None for lookup in chosen)
        for lookup, axis in zip(chosen, labels, strict=True):
            if axis and (label := Counter(axis).most_common(1)[0])[1] > 1:
                raise request.error(f"the lookup {lookup!r} repeats {label[0]!r}. Name another.", "lookup")
        by = listing(map(repr, dict.fromkeys(filter(None, chosen))))
        request.note(f"Zones were read by {'the lookup ' + by if by else 'position: there is no lookup'}.")
        values, marker = request.into, np.ravel(matrix.attrs.get("NA", []))
        if request.lazy or matrix.size > MAX_STORED_CELLS:
            values = in_blocks(partial(_read_part, path, name), matrix, f"{path}/{name}")
        else:
            if values is None or (values.shape, values.dtype) != (matrix.shape, matrix.dtype):
                values = np.empty(matrix.shape, matrix.dtype)
            _read_into(values, matrix)
        if marker.size == 1 and marker.dtype.kind in "fiu" and (marked := values == marker[0]).any():
            values = np.where(marked, np.nan, values)
            request.note(f"{marker[0]:g}, the matrix's own mark for a missing value, was taken as blank.")
        names = [*np.ravel(file.attrs.get("AXES", [])).tolist(), None, None][:2]
    kept = tuple(dict.fromkeys(map(str, chosen))) if all(chosen) else ()
    return Grid(values, labels, tuple(names), lookups=kept)


def _read_into(values: Any, matrix: Any) -> None:
    """HDF5 decompresses on one thread, so the usual kind of chunk is taken as it is stored."""
    places = [range(0, size, step) for size, step in zip(matrix.shape, matrix.chunks or (1, 1), strict=True)]
    filters = matrix.id.get_create_plist().get_nfilters(), matrix.shuffle, matrix.compression
    if filters != (2, True, "gzip") or matrix.id.get_num_chunks() < len(places[0]) * len(places[1]):
        matrix.read_direct(values)
        return
    (height, width), size = matrix.chunks, values.itemsize
    zlib = require("zlib_ng.zlib_ng", "omx", "An OMX file")  # it is a third faster than Python's own

    def read_band(row: int) -> None:
        band = values[row : row + height]
        skipped, stored = zip(*(matrix.id.read_direct_chunk((row, j)) for j in places[1]), strict=True)
        if any(skipped):  # a filter was not applied to some chunk
            band[:] = matrix[row : row + height]
            return
        # A shuffled chunk holds the first byte of each number, then the second, and so on.
        unpacked = b"".join(zlib.decompress(chunk, bufsize=size * height * width) for chunk in stored)
        planes = np.frombuffer(unpacked, np.uint8).reshape(len(stored), size, height, width)
        for k, plane in enumerate(planes.transpose(1, 2, 0, 3)):
            band.view(np.uint8)[:, k::size] = plane.reshape(height, -1)[: len(band), : band.shape[1]]

    in_threads(read_band, places[0])


def _read_part(path: Path, name: str, region: tuple[slice, ...]) -> Any:
    with _h5py().File(path, "r") as file:
        return file["data"][name][region]


def list_omx(request: Request) -> list[str]:
    with _h5py().File(request.path, "r") as file:
        return list(_datasets(file, "data"))


def _datasets(file: Any, group: str) -> dict[str, Any]:
    """The arrays that a group holds in this file itself: HDF5 can also point into other files."""
    found = {name: x for name, x in _own(_own(file).get(group, {})).items() if isinstance(x, _h5py().Dataset)}
    return {name: array for name, array in found.items() if not (array.external or array.is_virtual)}


def _own(group: Any) -> dict[str, Any]:
    return {name: group[name] for name in group if type(group.get(name, getlink=True)) is _h5py().HardLink}


def _fitting(lookups: dict[str, Any], axis: int, size: int) -> list[str]:
    """The lookups that may label an axis. DIM, where it is set, is 0 or 1, or from R, 'row' or 'col'."""

    def fits(lookup: Any) -> bool:
        side = np.ravel(lookup.attrs.get("DIM", lookup.attrs.get("dim", []))).astype(str).tolist()
        return bool(lookup.shape == (size,)) and not re.match(("1|col", "0|row")[axis], "".join(side).lower())

    return [name for name, lookup in lookups.items() if fits(lookup)]


def _chosen_lookups(lookups: dict[str, Any], shape: tuple[int, ...], request: Request) -> list[str | None]:
    wanted = [request.member(lookups, "lookup", name) for name in request.lookup or ()]
    chosen: list[str | None] = []
    for axis, size in enumerate(shape):
        fitting = _fitting(lookups, axis, size)
        if len(wanted) > 1:
            fitting = [wanted[axis]] * (lookups[wanted[axis]].shape == (size,))
        distinct = list({_labels(lookups[name]): name for name in fitting}.values())
        named = [name for name in wanted if name in fitting]
        only = replace(request, lookup=None).member(distinct, "lookup") if fitting and not named else None
        chosen.append(named[0] if named else only)
    for name in set(wanted) - set(chosen):
        raise request.error(f"the lookup {name!r} does not fit a matrix of the shape {shape}.", "lookup")
    return chosen


def _labels(lookup: Any) -> tuple[int | str, ...]:
    if lookup.dtype.kind in "SO":
        return tuple(text.decode() for text in lookup[()])
    return tuple(lookup[()].tolist() if lookup.dtype.kind in "iu" else map(text_of, lookup[()].tolist()))


class _Sink(io.FileIO):
    """A file that keeps a failed write to itself until it is closed, since HDF5 crashes after one."""

    failure: OSError | None = None

    def _attempt(self, action: Any, argument: Any, instead: int) -> int:
        try:
            return int(action(argument))
        except OSError as error:
            self.failure = error
            return instead

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        while rest:
            rest = rest[self._attempt(super().write, rest, len(rest)) :]
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        return self._attempt(super().truncate, size, 0)

    def __exit__(self, *_: object) -> None:
        self.close()
        if self.failure:
            raise self.failure


def write_omx(target: Target, table: Data) -> None:
    matrices = members(table, target.options.matrix, "matrix", "values")
    if any(len(matrix.shape) != 2 for matrix in matrices.values()):
        advice = f"Use CSV, or for three axes, give {setting('matrix')} the axis that names the matrices."
        raise target.error(f"an OMX matrix has two axes, and this table has {len(table.shape)}", advice)
    for part in (x for x in (*matrices, *(target.options.lookup or ())) if x in ("", ".") or "/" in x):
        raise target.error(f"{part!r} cannot name a part of an OMX file", "Use a name without '/'.")
    stopped = Event()
    with ThreadPoolExecutor(1) as thread:  # Ctrl-C reaches only the main thread, and would crash HDF5
        try:
            thread.submit(copy_context().run, _write_file, target, matrices, stopped).result()
        finally:
            stopped.set()  # after Ctrl-C, nothing more is written


def _write_file(target: Target, matrices: dict[str, Data], stopped: Event) -> None:
    """Add or replace matrices, in the order of the zones that the file has."""
    data, given = next(iter(matrices.values())), target.options.lookup
    texts = label_texts(data)
    zones = _zones_to_keep(target, data, matrices) if target.begins(b"\x89HDF") else None
    order: list[Any] = [slice(None)] * 2
    if zones and zones != texts:
        places = [{text: k for k, text in enumerate(axis)} for axis in texts]
        order = [[at[x] for x in axis] for at, axis in zip(places, zones, strict=True)]
        texts = zones
    names = given or data.lookups
    shared = texts[0] == texts[1] and len(names) < 2
    names = (*names, *(["zone"] if shared else axis_names(data))[len(names) :])
    # Whole chunks are written, so a cache of them would only copy each.
    with _Sink(target.path, "w+") as sink, _h5py().File(sink, "w", rdcc_nbytes=0) as file:
        if zones:
            with _h5py().File(target.name, "r") as old:
                _copy(old, file, {f"/data/{name}" for name in matrices})
        else:
            file.attrs.update(OMX_VERSION=np.bytes_("0.2"), SHAPE=np.array(data.shape, np.int32))
            file.attrs.update({"AXES": axis_names(data)} if any(data.names) else {})
        for name, matrix in matrices.items():
            values = dense(matrix)[order[0]][:, order[1]]
            _write_matrix(file.require_group("data"), name, values, target.options.dtype, stopped)
        lookups = file.require_group("lookup")
        for axis, lookup in enumerate(names[:2] if given or not len(lookups) else ()):
            is_labelled = any(data.labels[axis : axis + 1 + shared])
            if is_labelled and (lookup := lookup.replace("/", "_")) not in lookups:
                lookups[lookup] = zone_array(texts[axis])
                lookups[lookup].attrs.update({} if shared else {"DIM": axis})


def _zones_to_keep(target: Target, data: Data, replaced: Iterable[str]) -> list[list[str]] | None:
    """The older file's labels on each axis, or None if it holds only an earlier table with other zones."""
    with _h5py().File(target.name, "r") as file:
        matrices = _datasets(file, "data")
        lookups = _datasets(file, "lookup")
        zones = []
        for axis, texts in enumerate(label_texts(data)):
            known = [list(map(str, _labels(lookups[name]))) for name in _fitting(lookups, axis, len(texts))]
            as_is = texts in known or not known or data.labels[axis] is None
            zones += [texts] if as_is else [labels for labels in known if set(labels) == set(texts)][:1]
        if len(zones) == 2 and all(matrix.shape == data.shape for matrix in matrices.values()):
            return zones
        spare_lookups = sum("DIM" not in lookup.attrs for lookup in lookups.values()) > 1
        if spare_lookups or matrices.keys() - set(replaced) or {*file} - {"data", "lookup"}:
            raise target.error("it holds other matrices or lookups, whose zones are not this table's")
    return None


def _copy(old: Any, new: Any, replaced: set[str]) -> None:
    """A group's attributes and members, as they are stored, without the matrices that are replaced."""
    new.attrs.update(old.attrs)
    for name in (name for name in old if f"{old.name}/{name}" not in replaced):
        if not isinstance(link := old.get(name, getlink=True), _h5py().HardLink):
            new[name] = link
        elif old[name].name == "/data":
            _copy(old[name], new.create_group(name), replaced)
        else:
            old.copy(name, new)


def _write_matrix(group: Any, name: str, values: Any, dtype: str | None, stopped: Event) -> None:
    # Compressing a large table of distinct doubles saves a tenth of the space for most of the time.
    compress = values.size < _LARGE_CELLS or values.dtype.kind != "f"
    compress = compress or (not is_lazy(values) and np.mean(values[::16] == 0) > 0.5)
    filters = {"compression": "gzip", "compression_opts": 1, "shuffle": True} if compress else {}
    chunks = (min(max(_CHUNK_CELLS // values.shape[1], 1), len(values)), values.shape[1])
    matrix = group.create_dataset(name, values.shape, dtype or values.dtype, chunks=chunks, **filters)
    for rows, slab in slabs(values, dtype, (256 if is_lazy(values) else 16) * chunks[0] * chunks[1]):
        if stopped.is_set():
            raise KeyboardInterrupt
        matrix[rows] = slab


def zone_array(texts: list[str]) -> Any:
    """Zone numbers as integers, which transport programs expect, and other labels as UTF-8."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,8}", text) for text in texts):
        return np.array(list(map(int, texts)), np.int32)
    return np.array([text.encode() for text in texts])
