"""The dual engine: scaling and Newton steps on the multipliers.

It minimises F(λ) = Σ φ(ln q − Aᵀλ) + Σ λ·(high if λ > 0 else low), where φ′(u) = clip(eᵘ, cell bounds) is the
cell. The gradient of F is each row's bound less its value.
"""

from maxent_cvx.solvers.dual.driver import attempts
from maxent_cvx.solvers.dual.monitor import Monitor, Stall
from maxent_cvx.solvers.dual.nearest import nearest_table

__all__ = ["Monitor", "Stall", "attempts", "nearest_table"]
