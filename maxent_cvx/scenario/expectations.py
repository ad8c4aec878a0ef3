"""The `expect:` section, held against what a run gave."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_cvx.errors import InfeasibleError, MaxEntError, ModelError, UnboundedError, suggestion
from maxent_cvx.model.data import as_data
from maxent_cvx.model.expressions import cell
from maxent_cvx.scenario.arrays import Scope
from maxent_cvx.scenario.figures import Figure, differences
from maxent_cvx.scenario.forms import Fields, Recipe

_ERRORS = {InfeasibleError: "infeasible", UnboundedError: "unbounded", ModelError: "invalid"}


def error_kind(error: MaxEntError) -> str:
    return next((name for kind, name in _ERRORS.items() if isinstance(error, kind)), "not solved")


@dataclass(frozen=True, eq=False)
class Expectations:
    """Its arrays are read only when they are checked: solving a scenario does not need them."""

    given: Fields
    scope: Scope

    def __post_init__(self) -> None:
        for key in self.given:
            if key in ("rtol", "atol") and not 0 <= self.given[key] < np.inf:
                raise self.given.at(key).error(f"{key!r} must be a number, 0 or more.")
            if "error" in self.given and key not in ("error", "message", "rtol", "atol"):
                raise self.given.at(key).error(f"An error leaves no answer to have {key!r}. Remove one.")

    @property
    def tolerances(self) -> tuple[float, float]:
        return self.given.get("rtol", 1e-6), self.given.get("atol", 0.0)

    def failures(self, outcome: Any, *, route: bool = True) -> list[str]:
        """Each that a result or an error does not meet. Without `route`, it does not count how that came."""
        given, failed = self.given, isinstance(outcome, MaxEntError)
        expected, got = given.get("error", "an answer"), error_kind(outcome) if failed else "an answer"
        if got != expected:
            return [f"expected {expected}, got {got}" + f": {outcome}" * failed]
        found = [] if failed else list(self._of_numbers(outcome))
        for key in ("method", "rule") if route else ():
            if key in given and given[key] != (taken := getattr(outcome.solution, key)):
                found.append(f"{key}: expected {given[key]}, got {taken}")
        for phrase in given.get("message", ()) if route else ():
            what, text = ("message", str(outcome)) if failed else ("summary", outcome.summary())
            if " ".join(phrase.split()) not in " ".join(text.split()):
                found.append(f"expected {phrase!r} in the {what}: {text}")
        return found

    def _of_numbers(self, result: Any) -> Iterator[str]:
        given = self.given
        whole = {key: wanted for key, wanted in given.items() if isinstance(wanted, Recipe)}
        figures = result.figures() if whole else {}
        for name, wanted in whole.items():
            if name not in figures:
                raise wanted.node.error(f"The sampled route gives no {name}. Leave it out.")
            yield from self._compared(name, figures[name], wanted, pairs=name != "values")
        for entry in given.get("cells", ()):
            with entry.node.blamed():
                chosen = cell(*entry["at"])
                yield from self._compared(chosen.text, result.value(chosen), entry["value"])
        for name, wanted in () if "multipliers" in whole else given.get("multipliers", {}).items():
            with wanted.node.blamed():
                yield from self._compared(f"multiplier of {name}", result.multiplier(name), wanted)
        if "integer" in given and given["integer"] != (is_whole := not (result.table.values % 1).any()):
            yield f"integer: {'every cell is' if is_whole else 'some cells are not'} whole"
        for name, wanted in given.get("answers", {}).items():
            if name not in result.answers:
                raise wanted.node.error(f"No question is named {name!r}. {suggestion(name, result.answers)}")
            yield from self._compared(name, result.answers[name], wanted)

    def _compared(self, title: str, figure: Figure, wanted: Recipe, pairs: bool = False) -> list[str]:
        expected = wanted(self.scope, len(figure.rows.axes))
        if pairs and figure.rows.axes and not expected.shape:  # one number is not meant for the diagonal
            expected = as_data(np.where(np.eye(figure.rows.shape[0]), np.nan, expected.values))
        with wanted.node.blamed():
            return differences(title, figure, expected, *self.tolerances)
