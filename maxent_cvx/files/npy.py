"""NumPy's .npy and .npz files, and SciPy's sparse .npz and Matrix Market files."""

from __future__ import annotations

import re
import zipfile
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np

from maxent_cvx.arrays import sparse
from maxent_cvx.files.formats import Request, Target
from maxent_cvx.files.frames import dense, is_sparse, label_texts, to_sparse
from maxent_cvx.files.writing import members, slabs
from maxent_cvx.limits import MAX_LABELS, require_storable
from maxent_cvx.model.data import Data, as_data

_NAMES = "axis_names"  # beside the values, an .npz file may hold these and labels_0, labels_1…
_SPARSE = {"format", "shape", "data"}
_SPARSE_NAME = "matrix_name"  # a sparse archive holds one table, which SciPy does not name


def read_npy(request: Request) -> Data:
    mapped = np.load(request.path, mmap_mode="r", allow_pickle=False)
    require_storable(mapped.size, request.source)
    return as_data(np.array(mapped))


def read_npz(request: Request) -> Data:
    with zipfile.ZipFile(request.path) as archive:
        require_storable(max((m.file_size for m in archive.infolist()), default=0) // 8, request.source)
    with np.load(request.path, allow_pickle=False) as file:
        if set(file) >= _SPARSE:
            _require_shape(file["shape"].tolist(), request)
            if _SPARSE_NAME in file:
                request.member(file[_SPARSE_NAME].tolist(), "matrix")
            matrix = sparse.load_npz(request.path)
            if hasattr(matrix, "check_format"):
                matrix.check_format()  # SciPy trusts the indices that it loads
            data = as_data(matrix)
        else:
            data = as_data(file[request.member(_arrays(file), "matrix")])
        if _NAMES not in file:
            return data
        names = tuple(name or None for name in file[_NAMES].tolist())
        labels = [file[f"labels_{d}"].tolist() if f"labels_{d}" in file else None for d in range(len(names))]
    sizes = tuple(size if axis is None else len(axis) for axis, size in zip(labels, data.shape, strict=True))
    if sizes != data.shape:
        raise request.error(f"there are {sizes} labels for an array of shape {data.shape}.")
    return replace(data, labels=tuple(axis and tuple(axis) for axis in labels), names=names)


def list_npz(request: Request) -> list[str]:
    with np.load(request.path, allow_pickle=False) as file:
        return [] if set(file) >= _SPARSE else _arrays(file)


def _arrays(names: Any) -> list[str]:
    return [name for name in names if name != _NAMES and not name.startswith("labels_")]


def read_matrix_market(request: Request) -> Data:
    from scipy import io

    rows, columns, entries, *_ = io.mminfo(request.path)
    _require_shape([rows, columns], request)
    require_storable(entries, request.source)
    # SciPy ends a number, with no complaint, at the first character that it does not know.
    _, head, body = re.split(rb"\A((?:\s*%.*)*)", request.path.read_bytes(), maxsplit=1)
    body = body.lower().replace(b"d", b"e")  # Fortran's exponent
    if fault := re.search(rb"[^-+.\de\s](?<![infaty])|[\d.][-+]", body):
        line = (head + body[: fault.start()]).count(b"\n") + 1
        raise request.error(f"line {line} holds something that is not a number. Correct it.")
    return as_data(io.mmread(BytesIO(head + body), spmatrix=False))


def _require_shape(shape: list[int], request: Request) -> None:
    if max(shape) > MAX_LABELS:
        raise request.error(f"an axis has {max(shape):,} labels, and the limit is {MAX_LABELS:,}.")


def write_npy(target: Target, data: Data) -> None:
    with target.path.open("wb") as file:
        _write_array(file, dense(data), target.options.dtype)


def _write_array(file: Any, values: Any, dtype: str | None) -> None:
    """As np.save does, which loses an error in the last block that it writes."""
    header = {"descr": np.dtype(dtype or values.dtype).str, "fortran_order": False, "shape": values.shape}
    np.lib.format.write_array_header_1_0(file, header)
    for _, slab in slabs(values, dtype):
        file.write(slab.tobytes())


def write_npz(target: Target, data: Data) -> None:
    """A file that NumPy loads, or SciPy if it is sparse, with the labels as further arrays."""
    dtype = target.options.dtype
    tables = {} if is_sparse(data) else members(data, target.options.matrix, "matrix", "values")
    first = next(iter(tables.values()), data)
    texts = {f"labels_{d}": axis for d, axis in enumerate(label_texts(first)) if first.labels[d] is not None}
    kept = _other_members(target, tables, texts) if target.begins(b"PK") else {}
    if is_sparse(data):
        sparse.save_npz(target.path, to_sparse(data).astype(dtype or data.values.dtype), compressed=False)
    arrays: dict[str, Any] = texts | ({_NAMES: [name or "" for name in first.names]} if texts else {})
    if is_sparse(data) and target.options.matrix:
        arrays[_SPARSE_NAME] = [target.options.matrix]
    with zipfile.ZipFile(target.path, "a") as archive:
        for member, content in kept.items():
            archive.writestr(zipfile.ZipInfo(member), content)
        for key in (key for key in [*tables, *arrays] if f"{key}.npy" not in kept):
            with archive.open(f"{key}.npy", "w", force_zip64=True) as file:
                values = dense(tables[key]) if key in tables else np.array(arrays[key])
                _write_array(file, values, dtype if key in tables else None)


def _other_members(target: Target, tables: dict[str, Data], texts: dict[str, list[str]]) -> dict[str, bytes]:
    """What an older archive holds besides the arrays to replace. Its labels serve all of its arrays."""
    with np.load(target.name, allow_pickle=False) as old:
        was_sparse = set(old) >= _SPARSE
        held = old.get(_SPARSE_NAME, ["values"]) if was_sparse else _arrays(old)
        if set(held) <= set(tables or [target.options.matrix or "values"]):
            return {}
        labels = {key: old[key].tolist() for key in old if key.startswith("labels_")}
        if was_sparse or not tables or texts != labels:
            raise target.error("it holds other arrays, whose labels or storage are not this table's")
        return {
            key: old.zip.read(key) for key in old.zip.namelist() if key.removesuffix(".npy") not in tables
        }


def write_matrix_market(target: Target, data: Data) -> None:
    from scipy import io

    if len(data.shape) != 2:
        raise target.error(f"the format has two axes, and this table has {len(data.shape)}", "Use .npz.")
    matrix = to_sparse(data) if is_sparse(data) else dense(data)
    with target.path.open("wb") as file:
        io.mmwrite(file, matrix.astype(target.options.dtype or matrix.dtype, copy=False))
