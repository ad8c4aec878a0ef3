"""How a problem is to be solved."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

from maxent_cvx.errors import ModelError, suggestion

METHODS = ("auto", "analytic", "dual", "conic")


@dataclass(frozen=True)
class Options:
    method: str = "auto"
    solver: str | None = None
    tol: float = 1e-9
    cross_check: bool | str = "auto"
    time_limit: float | None = None
    progress: bool | None = None
    integer: bool = False

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ModelError(f"There is no method {self.method!r}. {suggestion(self.method, METHODS)}")
        if not (self.solver is None or isinstance(self.solver, str)):
            raise ModelError(f"solver must be a name such as 'CLARABEL', not {self.solver!r}.")
        if not (isinstance(self.tol, Real) and 1e-15 <= self.tol < 1):
            raise ModelError(f"tol must be a number from 1e-15 to below 1, not {self.tol!r}.")
        if self.cross_check not in (True, False, "auto"):
            raise ModelError(f"cross_check must be True, False or 'auto', not {self.cross_check!r}.")
        if not (self.time_limit is None or (isinstance(self.time_limit, Real) and self.time_limit >= 0)):
            raise ModelError(f"time_limit must be a number of seconds, not {self.time_limit!r}.")
