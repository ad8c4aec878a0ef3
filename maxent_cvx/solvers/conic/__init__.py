"""The conic engine: the only compiler to CVXPY, which is imported on first use."""

from __future__ import annotations

from maxent_cvx.solvers.conic.entropy import answers, nearest_table, to_cvxpy
from maxent_cvx.solvers.conic.newton import certify_custom
from maxent_cvx.solvers.conic.solvers import can_bear, require_solver

__all__ = ["answers", "can_bear", "certify_custom", "nearest_table", "require_solver", "to_cvxpy"]
