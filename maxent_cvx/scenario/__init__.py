"""Scenario files: a problem, its questions and its expected answer, as YAML."""

from maxent_cvx.scenario.scenario import ExpectationError, Scenario, load_scenario

__all__ = ["ExpectationError", "Scenario", "load_scenario"]
