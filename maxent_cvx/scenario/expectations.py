"""The `expect:` section, held against what a run gave."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_cvx.errors import InfeasibleError, MaxEntError, ModelError, UnboundedError, suggestion
from maxent_cvx.model.data import as_data
from maxent_cvx.model.expressions import cell
from maxent_cvx.scenario.arrays import Arrays
from maxent_cvx.scenario.figures import Figure, Tolerance, differences
from maxent_cvx.scenario.forms import Entries, Fields
from maxent_cvx.scenario.jobs import Result
from maxent_cvx.scenario.joint_format import EXPECT_JOINT
from maxent_cvx.scenario.table_job import TableResult

_ERRORS = {InfeasibleError: "infeasible", UnboundedError: "unbounded", ModelError: "invalid"}
_OF_ANY_OUTCOME = {"error", "message", "rtol", "atol"}


def error_kind(error: MaxEntError) -> str:
    return next((name for kind, name in _ERRORS.items() if isinstance(error, kind)), "not solved")


@dataclass(frozen=True, eq=False)
class Expectations:
    """Its arrays are read only when they are checked: solving a scenario does not need them."""

    given: Fields
    arrays: Arrays

    def __post_init__(self) -> None:
        given = self.given
        for key in ("rtol", "atol"):
            if not 0 <= given.get(key, 0) < np.inf:
                raise given.at(key).error(f"{key!r} must be a number, 0 or more.")
        for key in sorted(given.keys() - _OF_ANY_OUTCOME) if "error" in given else ():
            raise given.at(key).error(f"An error leaves no answer to have {key!r}. Remove one.")

    @property
    def tolerance(self) -> Tolerance:
        return Tolerance(**{key: self.given[key] for key in ("rtol", "atol") if key in self.given})

    def failures(self, outcome: Result | MaxEntError, *, route: bool = True) -> list[str]:
        """Each expectation that is not met. Without `route`, only the answer counts, not how it came."""
        expected = self.given.get("error")
        if isinstance(outcome, MaxEntError):
            if error_kind(outcome) != expected:
                return [f"expected {expected or 'an answer'}, got {error_kind(outcome)}: {outcome}"]
            return self._absent_from(str(outcome), "message") if route else []
        if expected:
            return [f"expected {expected}, got an answer"]
        found = [*(self._of_table(outcome) if isinstance(outcome, TableResult) else self._of_joint(outcome))]
        found += self._of_answers(outcome.answers)
        for key in ("method", "rule") if route else ():
            if key in self.given and self.given[key] != (taken := getattr(outcome.solution, key)):
                found.append(f"{key}: expected {self.given[key]}, got {taken}")
        if route and "message" in self.given:
            found += self._absent_from(outcome.summary(), "summary")
        return found

    def _absent_from(self, text: str, what: str) -> list[str]:
        phrases = self.given.get("message", [])
        return [
            f"expected {phrase!r} in the {what}: {text}"
            for phrase in (phrases if isinstance(phrases, list) else [phrases])
            if " ".join(phrase.split()) not in " ".join(text.split())
        ]

    def _compared(
        self, title: str, figure: Figure, parent: Entries, key: Any, pairs: bool = False
    ) -> list[str]:
        with parent.at(key).blamed():
            expected = self.arrays.numbers(parent, key, len(figure.rows.axes))
            if pairs and figure.rows.axes and not expected.shape:  # one number is not meant for the diagonal
                expected = as_data(np.where(np.eye(figure.rows.shape[0]), np.nan, expected.values))
            return differences(title, figure, expected, self.tolerance)

    def _of_table(self, result: TableResult) -> Iterator[str]:
        given = self.given
        if "values" in given:
            yield from self._compared("values", result.table, given, "values")
        for entry in given.get("cells", ()):
            with entry.node.blamed():
                chosen = cell(*entry["at"])
                yield from self._compared(chosen.text, result.value(chosen), entry, "value")
        for name in (expected := given.get("multipliers", ())):
            with expected.at(name).blamed():
                yield from self._compared(f"multiplier of {name}", result.multiplier(name), expected, name)
        if "integer" in given and given["integer"] != (whole := not (result.table.values % 1).any()):
            yield f"integer: {'every cell is' if whole else 'some cells are not'} whole"

    def _of_joint(self, result: Result) -> Iterator[str]:
        names = [name for name in self.given if name in EXPECT_JOINT]
        figures = result.figures() if names else {}
        for name in names:
            if name not in figures:
                raise self.given.at(name).error(f"The sampled route gives no {name}. Leave it out.")
            yield from self._compared(name, figures[name], self.given, name, pairs=True)

    def _of_answers(self, answers: Mapping[str, Figure]) -> Iterator[str]:
        expected = self.given.get("answers", ())
        for name in expected:
            if name not in answers:
                raise expected.at(name).error(f"No question is named {name!r}. {suggestion(name, answers)}")
            yield from self._compared(name, answers[name], expected, name)
