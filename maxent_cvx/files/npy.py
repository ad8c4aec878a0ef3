"""NumPy's .npy and .npz files, and SciPy's sparse .npz and Matrix Market files."""

from __future__ import annotations

import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx.errors import ModelError
from maxent_cvx.files.header import Request
from maxent_cvx.files.omx import choose_member
from maxent_cvx.files.options import WriteOptions
from maxent_cvx.files.output import dense, label_texts
from maxent_cvx.limits import MAX_LABELS, require_storable
from maxent_cvx.model.data import Data, Grid, Long, as_data

_NAMES = "axis_names"  # beside the values, an .npz file may hold these and labels_0, labels_1…


def read_npy(path: Path, request: Request) -> Data:
    mapped = np.load(path, mmap_mode="r", allow_pickle=False)
    require_storable(mapped.size, request.source)
    return as_data(np.array(mapped))


def read_npz(path: Path, request: Request) -> Data:
    with zipfile.ZipFile(path) as archive:
        require_storable(max((m.file_size for m in archive.infolist()), default=0) // 8, request.source)
    with np.load(path, allow_pickle=False) as file:
        if {"format", "shape", "data"} <= set(file):
            from scipy import sparse

            _require_shape(file["shape"].tolist(), request.source)
            matrix = sparse.load_npz(path)
            if hasattr(matrix, "check_format"):
                matrix.check_format()  # SciPy trusts the indices that it loads
            data = as_data(matrix)
        else:
            arrays = [name for name in file if name != _NAMES and not name.startswith("labels_")]
            data = as_data(file[choose_member(arrays, request.options.matrix, "matrix", request.source)])
        if _NAMES not in file:
            return data
        names = tuple(name or None for name in file[_NAMES].tolist())
        labels = [file[f"labels_{d}"].tolist() if f"labels_{d}" in file else None for d in range(len(names))]
    sizes = tuple(size if axis is None else len(axis) for axis, size in zip(labels, data.shape, strict=True))
    if sizes != data.shape:
        raise ModelError(f"In {request.source}, there are {sizes} labels for an array of shape {data.shape}.")
    return replace(data, labels=tuple(axis and tuple(axis) for axis in labels), names=names)


def read_matrix_market(path: Path, request: Request) -> Data:
    from scipy import io

    rows, columns, entries, *_ = io.mminfo(path)
    _require_shape([rows, columns], request.source)
    require_storable(entries, request.source)
    return as_data(io.mmread(path, spmatrix=False))


def _require_shape(shape: list[int], source: str) -> None:
    if max(shape) > MAX_LABELS:
        raise ModelError(f"{source} has an axis of {max(shape):,} labels, and the limit is {MAX_LABELS:,}.")


def to_sparse(data: Long) -> Any:
    from scipy import sparse

    matrix = sparse.coo_array((data.values, data.codes), shape=data.shape)
    return matrix.tocsr() if matrix.ndim == 2 else matrix


def write_npy(path: Path, data: Data, options: WriteOptions) -> None:
    with path.open("wb") as file:
        np.save(file, dense(data), allow_pickle=False)


def write_npz(path: Path, data: Data, options: WriteOptions) -> None:
    """A file that NumPy loads, or SciPy if it is sparse, with the labels as further arrays."""
    with path.open("wb") as file:
        if isinstance(data, Grid) or not data.sparse_shape:
            np.savez(file, **{options.matrix: dense(data)})
        else:
            from scipy import sparse

            sparse.save_npz(file, to_sparse(data), compressed=False)
    if all(labels is None for labels in data.labels):
        return
    arrays = {f"labels_{d}": texts for d, texts in enumerate(label_texts(data)) if data.labels[d] is not None}
    with zipfile.ZipFile(path, "a") as archive:
        for name, texts in {**arrays, _NAMES: [name or "" for name in data.names]}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.array(texts))


def write_matrix_market(path: Path, data: Data, options: WriteOptions) -> None:
    from scipy import io

    if len(data.shape) != 2:
        raise ModelError(
            f"A Matrix Market file has two axes, and this table has {len(data.shape)}. Use .npz."
        )
    with path.open("wb") as file:
        io.mmwrite(file, to_sparse(data) if isinstance(data, Long) and data.sparse_shape else dense(data))
