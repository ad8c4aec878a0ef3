"""Scenario files: a problem, its questions and its expected answer, as YAML."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maxent_cvx.scenario.scenario import ExpectationError, Scenario, load_scenario

__all__ = ["ExpectationError", "Scenario", "load_scenario"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, since `fit` and `rake` run a job with no YAML."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.scenario"), name)
