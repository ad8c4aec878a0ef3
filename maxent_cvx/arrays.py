"""Names for the array types in the source, and SciPy's sparse arrays."""

from __future__ import annotations

from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = Any  # a SciPy sparse array; SciPy ships no types


class _SparseModule:
    """scipy.sparse, once it is used. Importing it takes a fifth of the time of a small solve in a new process."""

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(import_module("scipy.sparse"), name))


sparse: Any = _SparseModule()
