"""The prior q, however it is stored."""

from maxent_cvx.core.priors.base import Prior
from maxent_cvx.core.priors.in_memory import LinearPrior, LogPrior, UniformPrior

__all__ = ["LinearPrior", "LogPrior", "Prior", "UniformPrior"]
