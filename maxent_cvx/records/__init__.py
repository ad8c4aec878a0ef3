"""Survey weights and synthetic populations: thin layers that state records and targets as constraints."""

from maxent_cvx.records.population import Population
from maxent_cvx.records.raking import rake, raking_problem
from maxent_cvx.records.synthesis import synthesize

__all__ = ["Population", "rake", "raking_problem", "synthesize"]
