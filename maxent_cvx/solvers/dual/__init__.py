"""The dual engine: scaling and Newton steps on the multipliers.

It minimises F(λ) = D*(−Aᵀλ) + Σ λ·(high if λ > 0 else low) + ½ Σ sd² λ², where D* is the conjugate of the
divergence. The gradient of F is each row's bound, plus sd² λ, less its value.
"""

from maxent_cvx.solvers.dual.engine import attempts
from maxent_cvx.solvers.dual.monitor import Monitor, Stall
from maxent_cvx.solvers.dual.nearest import Nearest, nearest

__all__ = ["Monitor", "Nearest", "Stall", "attempts", "nearest"]
