"""Names for the array types in the source, and SciPy's sparse arrays."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from maxent_cvx.extras import Deferred

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = Any  # a SciPy sparse array; SciPy ships no types

sparse: Any = Deferred("scipy.sparse")  # importing it takes a fifth of a small solve in a new process
