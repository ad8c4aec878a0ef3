"""Zarr stores as Dask arrays. Zarr reads a chunk that has no file as its fill value, which is usually 0."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from pickle import PicklingError
from typing import Any

import numpy as np

from maxent_cvx.errors import ModelError, listing
from maxent_cvx.extras import require
from maxent_cvx.limits import MAX_LAZY_CELLS
from maxent_cvx.options import setting

BLOCK_BYTES, BAND_BYTES = 1 << 25, 1 << 27  # of a block, and of one that is made larger to hold whole rows


def in_blocks(read: Callable[[Any], Any], stored: Any, source: str) -> Any:
    """A Dask array whose blocks are read(slices), and hold whole chunks of the stored array."""
    if stored.size > MAX_LAZY_CELLS:
        raise ModelError(f"{source} has {stored.size:,} cells, and the limit on Dask is {MAX_LAZY_CELLS:,}.")
    da = require("dask.array", "dask", "A table that is read lazily")
    shape = stored.shape
    unit = getattr(stored, "shards", None) or stored.chunks or (1, *shape[1:])
    band = unit[0] * int(np.prod(shape[1:])) * stored.dtype.itemsize
    wanted = (unit[0] * max(1, BLOCK_BYTES // band), *shape[1:]) if 0 < band <= BAND_BYTES else "auto"
    chunks = da.core.normalize_chunks(wanted, shape, BLOCK_BYTES, stored.dtype, unit)
    meta = np.empty((0,) * len(shape), stored.dtype)
    name = f"{source}#{uuid.uuid4().hex}"
    return da.map_blocks(partial(_read_block, read), name=name, chunks=chunks, meta=meta, dtype=meta.dtype)


def _read_block(read: Callable[[Any], Any], block_info: Any = None) -> Any:
    return read(tuple(slice(*ends) for ends in block_info[None]["array-location"]))


def tables_in(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A store's tables by name, and its arrays of labels, each of which is named after its own axis."""
    store = require("zarr", "dask", "A Zarr store").open(Path(path).expanduser().resolve(), mode="r")
    arrays = dict(store.arrays()) if hasattr(store, "arrays") else {"values": store}
    labels = {name: array for name, array in arrays.items() if _axis_names(array) == (name,)}
    return {name: array for name, array in arrays.items() if name not in labels and array.ndim}, labels


def read_store(path: Any, choose: Callable[[Collection[str]], str], blank: float | None = None) -> Any:
    """The fields of a Grid. `blank` lets an absent chunk stand for the fill value, if that is the same."""
    tables, labels = tables_in(path)
    array = tables[choose(tables)]
    fill = array.fill_value or 0
    is_meant = blank is not None and (fill == blank or np.isnan(fill))
    read = array.__getitem__ if is_meant else partial(_read_whole, array)
    names = _axis_names(array)
    found = tuple(
        tuple(_read_whole(labels[name], (slice(0, size),)).tolist()) if name in labels else None
        for name, size in zip(names, array.shape, strict=True)
    )
    return in_blocks(read, array, os.path.realpath(os.path.expanduser(path))), found, names


def _axis_names(array: Any) -> tuple[str | None, ...]:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return tuple(names or [None] * array.ndim)


def _read_whole(array: Any, region: tuple[slice, ...]) -> Any:
    sides = zip(region, array.shards or array.chunks, strict=True)
    for place in product(*(range(side.start // n, -(-side.stop // n)) for side, n in sides)):
        file = Path(array.store.root, array.path, array.metadata.encode_chunk_key(place))
        if not file.exists() and array.size > 1:
            raise _absent(f"The chunk {file} is", array)
    return array[region]


def require_every_chunk(lazy: Any) -> None:
    """For an array that was opened by other means, such as dask.array.from_zarr."""
    from maxent_cvx.core.tasks import pickled

    kind, held = require("zarr", "dask").Array, []
    for layer in (x for name, x in lazy.dask.layers.items() if "#" not in name):  # not from `in_blocks`
        with suppress(TypeError, PicklingError):  # an open HDF5 file cannot be pickled, but a store can
            held += pickled(layer, (kind, np.ndarray))[1]
    for array in held:
        if isinstance(array, kind) and (absent := array.nchunks - array.nchunks_initialized):
            raise _absent(f"Of the {array.nchunks:,} chunks of {array.store_path}, {absent:,} are", array)


def _absent(subject: str, array: Any) -> ModelError:
    fill = np.asarray(array.fill_value or 0).item()
    return ModelError(
        f"{subject} missing, and Zarr would take every cell there as {fill}. Restore the store. If chunks that "
        f"hold nothing else were left out on purpose, read it with the option {setting('blank', fill)}.",
        option="blank",
    )


def only_table(names: Collection[str]) -> str:
    if len(names) != 1:
        held = listing(map(repr, names)) or "no table"
        raise ModelError(f"The Zarr store holds {held}. Name one, as in read_table(path, matrix=...).")
    return next(iter(names))
