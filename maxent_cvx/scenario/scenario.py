"""A scenario: its problem, what it writes and what it expects, and how it is loaded."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from maxent_cvx.errors import MaxEntError, ModelError
from maxent_cvx.file_options import DataFile
from maxent_cvx.problem import Problem
from maxent_cvx.scenario import baseline
from maxent_cvx.scenario.arrays import Scope
from maxent_cvx.scenario.document import Node, parse_document, read_document
from maxent_cvx.scenario.expectations import Expectations
from maxent_cvx.scenario.forms import Either, Fields, Form, Schema
from maxent_cvx.scenario.scalars import INTEGER
from maxent_cvx.scenario.sections import VERSION, destination
from maxent_cvx.scenario.table import TABLE
from maxent_cvx.scenario.table_job import TableJob, TableResult

if TYPE_CHECKING:
    from maxent_cvx.scenario.joint_job import JointJob, JointResult

Job: TypeAlias = "TableJob | JointJob"
Result: TypeAlias = "TableResult | JointResult"


class ExpectationError(MaxEntError, AssertionError):
    """A scenario did not give what it expects. `failures` has a message for each difference."""

    def __init__(self, message: str, failures: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.failures = failures


@dataclass(frozen=True, eq=False, repr=False)
class Scenario:
    """Get one from `load_scenario`."""

    path: Path
    name: str
    _job: Job | ModelError  # an error only where the scenario expects to be invalid
    expectations: Expectations
    output: DataFile
    report: Path | None
    multipliers: Path | None  # where to save them

    @property
    def job(self) -> Job:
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
        if failures := self.failures(outcome):
            message = "\n".join([f"{self.path} is not as expected.", *failures])
            raise ExpectationError(message, tuple(failures))
        return outcome if isinstance(outcome, MaxEntError) else outcome.solution

    def attempt(self, **options: Any) -> Result | MaxEntError:
        """The result with its questions answered, or the error that came instead."""
        try:
            result = self.job.run(**options)
            _ = result.answers
        except MaxEntError as error:
            return error
        return result

    def failures(self, outcome: Result | MaxEntError) -> list[str]:
        found = self.expectations.failures(outcome)
        if isinstance(outcome, MaxEntError):
            return found
        return found + baseline.failures(self.path, outcome, *self.expectations.tolerances)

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
    recipe, scope, nothing = form.read(document, "A scenario"), Scope(path.parent), Fields(document, {})
    given, output = recipe.given, recipe.given.get("output", nothing)
    expectations = Expectations(given.get("expect", nothing), scope)
    questions = {name: question(path.parent) for name, question in given.get("questions", {}).items()}
    try:
        job = recipe(questions, scope)
    except ModelError as error:
        if expectations.given.get("error") != "invalid":
            raise
        job = error
    others = [output[key](path.parent) if key in output else None for key in ("report", "multipliers")]
    name = given.get("name") or path.stem
    return Scenario(path, name, job, expectations, destination(output, path.parent), *others)


def _value_set(name: str, value: Any) -> Node:
    text = value if isinstance(value, str) else json.dumps(value, default=str)
    return parse_document(text, f"the value set for {name}")


def json_schema() -> Schema:
    definitions: Schema = {}
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "maxent-cvx scenario"}
    body = Either([_joint_form(), TABLE]).schema(definitions)
    return {**heading, "type": "object", **body, "$defs": definitions}


def _joint_form() -> Form:
    from maxent_cvx.scenario.joint import JOINT  # scipy.stats is slow to import

    return JOINT
