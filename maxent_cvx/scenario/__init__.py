"""Scenario files: a problem, its questions and its expected answer, as YAML."""

from maxent_cvx.scenario.loading import load_scenario
from maxent_cvx.scenario.scenario import ExpectationError, Scenario

__all__ = ["ExpectationError", "Scenario", "load_scenario"]
