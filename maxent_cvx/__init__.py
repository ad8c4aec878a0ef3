"""State what you know about a table; get the most likely table, or a plain account of why there is none."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maxent_cvx.errors import ConvergenceError as ConvergenceError
    from maxent_cvx.errors import CrossCheckError as CrossCheckError
    from maxent_cvx.errors import InfeasibleError as InfeasibleError
    from maxent_cvx.errors import MaxEntError as MaxEntError
    from maxent_cvx.errors import ModelError as ModelError
    from maxent_cvx.errors import UnboundedError as UnboundedError
    from maxent_cvx.files import read_multipliers as read_multipliers
    from maxent_cvx.files import read_table as read_table
    from maxent_cvx.joint import correlation_range as correlation_range
    from maxent_cvx.joint import expectation as expectation
    from maxent_cvx.joint import joint_distribution as joint_distribution
    from maxent_cvx.model.constraints import Constraint as Constraint
    from maxent_cvx.model.constraints import custom as custom
    from maxent_cvx.model.constraints import symmetric as symmetric
    from maxent_cvx.model.expressions import Expression as Expression
    from maxent_cvx.model.expressions import block_sum as block_sum
    from maxent_cvx.model.expressions import cell as cell
    from maxent_cvx.model.expressions import cells as cells
    from maxent_cvx.model.expressions import col_sum as col_sum
    from maxent_cvx.model.expressions import diagonal as diagonal
    from maxent_cvx.model.expressions import dot as dot
    from maxent_cvx.model.expressions import linear as linear
    from maxent_cvx.model.expressions import margin as margin
    from maxent_cvx.model.expressions import row_sum as row_sum
    from maxent_cvx.model.expressions import total as total
    from maxent_cvx.problem import Problem as Problem
    from maxent_cvx.problem import solve as solve
    from maxent_cvx.records import Population as Population
    from maxent_cvx.records import rake as rake
    from maxent_cvx.records import synthesize as synthesize
    from maxent_cvx.scenario import load_scenario as load_scenario
    from maxent_cvx.solution import Solution as Solution

__version__ = "0.1.0"

# Each name is loaded on first use, so that the command line starts without NumPy.
_EXPORTS = {
    "errors": "ConvergenceError CrossCheckError InfeasibleError MaxEntError ModelError UnboundedError",
    "files": "read_multipliers read_table",
    "joint": "correlation_range expectation joint_distribution",
    "model.constraints": "Constraint custom symmetric",
    "model.expressions": "Expression block_sum cell cells col_sum diagonal dot linear margin row_sum total",
    "problem": "Problem solve",
    "records": "Population rake synthesize",
    "scenario": "load_scenario",
    "solution": "Solution",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'maxent_cvx' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"maxent_cvx.{_MODULE_OF[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
