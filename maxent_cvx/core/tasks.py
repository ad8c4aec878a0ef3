"""A pass over a table as Dask tasks: one for each block, which it takes in chunks that stay in cache.

The work is pickled once, with a gap for each Dask array in it. A task fills the gaps with its own blocks.
"""

from __future__ import annotations

import io
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np

from maxent_cvx.core.chunks import Chunk
from maxent_cvx.core.parallel import CHUNK
from maxent_cvx.errors import MaxEntError, ModelError

Blocks = tuple[tuple[int, ...], ...]  # the lengths of the blocks along each axis, which Dask calls `chunks`
Work = Callable[[Chunk], Any]

MERGED = 16  # results that one task adds up


def run(blocks: Blocks, work: Work) -> list[Any]:
    """work(chunk) for each chunk, in an order that no scheduler changes."""
    parts = list(_tasks(_results, blocks, work).to_delayed().flat)
    while len(parts) > 1:
        parts = [dask.delayed(_merged)(*parts[k : k + MERGED]) for k in range(0, len(parts), MERGED)]
    return computed(parts[0])  # type: ignore[no-any-return]


def as_array(blocks: Blocks, cells: Work) -> Any:
    return _tasks(_cells, blocks, cells)


def computed(lazy: Any) -> Any:
    try:
        return lazy.compute()
    except (MaxEntError, MemoryError):
        raise
    except Exception as error:  # from any store's library, from the user's own function, or from the cluster
        raise ModelError(
            f"Dask could not work through the table ({type(error).__name__}: {error!s:.300}). Check that the data "
            "is whole, and that each worker can reach it, has maxent-cvx, and has memory for a few blocks."
        ) from error


def pickled(value: Any, kind: type | tuple[type, ...]) -> tuple[bytes, list[Any]]:
    """The value with a numbered gap for each object of this kind, and those objects."""
    found: dict[int, tuple[int, Any]] = {}

    class WithGaps(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, item: Any) -> int | None:
            return found.setdefault(id(item), (len(found), item))[0] if isinstance(item, kind) else None

    WithGaps(file := io.BytesIO()).dump(value)
    return file.getvalue(), [item for _, item in found.values()]


def _tasks(task: Any, blocks: Blocks, work: Work) -> Any:
    packed, arrays = pickled((blocks, work), da.Array)
    arrays = [array.rechunk(blocks) for array in arrays] or [da.zeros([*map(sum, blocks)], chunks=blocks)]
    name, meta = f"maxent-{uuid.uuid4().hex}", np.empty((0,) * len(blocks))
    shared = dask.delayed(packed, name=f"work-{name}")  # so that it goes to each worker once
    return da.map_blocks(task, *arrays, packed=shared, name=name, meta=meta)


@dataclass
class _LoadedBlock:
    values: Any
    first_row: int

    def on(self, chunk: Chunk) -> Any:
        rows = chunk.positions(0) - self.first_row
        return np.asarray(self.values[rows[0] : rows[-1] + 1], float, order="C").ravel()


def _worked(arrays: tuple[Any, ...], packed: bytes, place: tuple[int, ...]) -> Iterator[Any]:
    loaded = [_LoadedBlock(array, 0) for array in arrays]

    class Filling(pickle.Unpickler):
        def persistent_load(self, gap: int) -> _LoadedBlock:
            return loaded[gap]

    blocks, work = Filling(io.BytesIO(packed)).load()
    rows, *others = (slice(sum(own[:k]), sum(own[: k + 1])) for own, k in zip(blocks, place, strict=True))
    for block in loaded:
        block.first_row = rows.start
    step = max(1, CHUNK * len(arrays[0]) // max(arrays[0].size, 1))
    for start in range(rows.start, rows.stop if arrays[0].size else 0, step):
        with np.errstate(all="ignore"):
            yield work(Chunk(tuple(map(sum, blocks)), (slice(start, min(start + step, rows.stop)), *others)))


def _cells(*arrays: Any, packed: bytes, block_id: tuple[int, ...] = ()) -> Any:
    return np.concatenate([np.zeros(0), *_worked(arrays, packed, block_id)]).reshape(arrays[0].shape)


def _results(*arrays: Any, packed: bytes, block_id: tuple[int, ...] = ()) -> list[Any]:
    return _merged(_worked(arrays, packed, block_id))


def _merged(*parts: Iterable[Any]) -> list[Any]:
    """The results end to end. `Readings` of the same rows are added to the first, so that those are sent once."""
    firsts: dict[Any, list[Any]] = {}

    def folded(result: Any, path: tuple[int, ...]) -> Any:
        if type(result) is tuple:
            return tuple(folded(part, (*path, k)) for k, part in enumerate(result))
        if not isinstance(result, list):
            return result
        readings = list(result)
        for k, (place, rows) in enumerate(result):
            key = (place.start, place.stop) if isinstance(place, slice) else place.tobytes()
            if (first := firsts.setdefault((path, k, key), readings)) is not readings:
                first[k], readings[k] = (place, first[k][1] + rows), (slice(0), 0.0)
        return readings

    return [folded(result, ()) for part in parts for result in part]
