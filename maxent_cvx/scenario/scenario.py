"""A scenario: its problem, what it writes and what it expects, and how it is loaded."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from maxent_cvx.errors import MaxEntError, ModelError
from maxent_cvx.job import TableJob, TableResult
from maxent_cvx.problem import Problem
from maxent_cvx.scenario.arrays import Scope
from maxent_cvx.scenario.document import Node, parse_document, read_document
from maxent_cvx.scenario.expectations import Expectations
from maxent_cvx.scenario.forms import DEFINITIONS, INTEGER, Form, Recipe, either
from maxent_cvx.scenario.sections import VERSION, destination
from maxent_cvx.scenario.table import TABLE

if TYPE_CHECKING:
    from maxent_cvx.scenario.joint import JointJob, JointResult


class ExpectationError(MaxEntError, AssertionError):
    """A scenario did not give what it expects. `failures` has a message for each difference."""

    def __init__(self, message: str, failures: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.failures = failures


class Scenario:
    """Get one from `load_scenario`."""

    def __init__(self, path: Path, recipe: Recipe) -> None:
        given = recipe.given
        scope = Scope(path.parent)
        baseline = path.with_suffix(".baseline.json")
        self.path, self.name = path, str(given.get("name") or path.stem)
        self.expectations = Expectations(given.section("expect"), scope, baseline)
        output = given.section("output").made(scope)
        self.output = destination(output)
        self.report, self.multipliers = output.get("report"), output.get("multipliers")
        for question in given.section(
            "questions"
        ).values():  # a slip here is not the invalidity that is expected
            destination(question.given.section("output").made(scope))
        try:
            self._job: TableJob | JointJob | ModelError = recipe(scope)
        except ModelError as error:
            if self.expectations.given.get("error") != "invalid":
                raise
            self._job = error

    @property
    def job(self) -> TableJob | JointJob:
        """A scenario that expects to be invalid keeps its error until now."""
        if isinstance(self._job, ModelError):
            raise self._job
        return self._job

    @property
    def problem(self) -> Problem | None:
        """The table's problem, or None for a joint distribution."""
        return self.job.problem if isinstance(self.job, TableJob) else None

    def solve(self, **options: Any) -> Any:
        """The `Solution`, or the joint distribution. These options replace the scenario's own."""
        return self.job.run(**options).solution

    def check(self) -> Any:
        """Solve, and raise `ExpectationError` unless `expect` and any recorded baseline are met.

        Returns what `solve` gives, or the error where one was expected.
        """
        outcome = self.attempt()
        if failures := (*self.expectations.failures(outcome), *self.expectations.changes(outcome)):
            raise ExpectationError("\n".join([f"{self.path} is not as expected.", *failures]), failures)
        return outcome if isinstance(outcome, MaxEntError) else outcome.solution

    def attempt(self, **options: Any) -> TableResult | JointResult | MaxEntError:
        """The result with its questions answered, or the error that came instead."""
        try:
            result = self.job.run(**options)
            _ = result.answers
        except MaxEntError as error:
            return error
        return result

    def __repr__(self) -> str:
        return f"<Scenario {self.name!r} from {self.path}>"


def load_scenario(path: str | os.PathLike[str], define: Mapping[str, Any] | None = None) -> Scenario:
    """Read a scenario and the files that it names. A mistake is a `ModelError` with its file and line.

    `define` replaces values under the scenario's own `define`. Text is read as YAML.
    """
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"A scenario is given by its path, not by {type(path).__name__}.")
    path = Path(os.path.expanduser(path))
    document = read_document(path, {name: _value_set(name, value) for name, value in (define or {}).items()})
    # The version comes first, as a later format may have keys that would be refused as mistakes.
    node = document.value.get("version") if document.keys else None
    if node and (version := INTEGER.read(node, "'version'")) != VERSION:
        remedy = "Upgrade maxent-cvx." if version > VERSION else f"Write 'version: {VERSION}'."
        raise node.error(f"This scenario is in format {version}, and this release reads {VERSION}. {remedy}")
    form = _joint_form() if {"joint", "marginals"}.intersection(document.keys or ()) else TABLE
    return Scenario(path, form.read(document, "A scenario"))


def _value_set(name: str, value: Any) -> Node:
    try:
        text = value if isinstance(value, str) else json.dumps(value, default=str)
    except TypeError:
        raise ModelError(f"The keys of the value set for {name} must be text or plain numbers.") from None
    return parse_document(text, f"the value set for {name}")


def json_schema() -> dict[str, Any]:
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "maxent-cvx scenario"}
    named = {name: either("", *form.forms).schema for name, form in DEFINITIONS.items()}
    return {**heading, "type": "object", **either("", _joint_form(), TABLE).schema, "$defs": named}


def _joint_form() -> Form:
    from maxent_cvx.scenario.joint import JOINT  # scipy.stats is slow to import

    return JOINT
