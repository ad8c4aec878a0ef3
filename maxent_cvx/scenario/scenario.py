"""A scenario: its problem, what it writes and what it expects, and how it is loaded."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from maxent_cvx import files
from maxent_cvx.errors import MaxEntError, ModelError
from maxent_cvx.problem import Problem
from maxent_cvx.scenario import baseline
from maxent_cvx.scenario.arrays import Arrays
from maxent_cvx.scenario.document import Node, parse_document, read_document
from maxent_cvx.scenario.expectations import Expectations
from maxent_cvx.scenario.format import SCENARIO
from maxent_cvx.scenario.forms import INTEGER, Fields
from maxent_cvx.scenario.grammar import VERSION
from maxent_cvx.scenario.jobs import DataFile, Job, Question, Result
from maxent_cvx.scenario.table_job import TableJob
from maxent_cvx.scenario.table_reader import read_table_job

_OTHER_OUTPUTS = {"report": (".html", ".htm"), "multipliers": (".json",)}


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
        return found + baseline.failures(self.path, outcome, self.expectations.tolerance)

    def __repr__(self) -> str:
        return f"<Scenario {self.name!r} from {self.path}>"


def load_scenario(path: str | os.PathLike[str], define: Mapping[str, Any] | None = None) -> Scenario:
    """Read a scenario and the files that it names. A mistake is a `ModelError` with its file and line.

    `define` replaces values under the scenario's own `define`. Text is read as YAML.
    """
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"A scenario is given by its path, not by {type(path).__name__}.")
    path = Path(os.path.expanduser(path))
    texts = {
        name: x if isinstance(x, str) else json.dumps(x, default=str) for name, x in (define or {}).items()
    }
    document = read_document(
        path, {name: parse_document(text, f"the value set for {name}") for name, text in texts.items()}
    )
    _require_known_version(document)
    given: Fields = SCENARIO.read(document, "A scenario")
    nothing, arrays = Fields(document, {}), Arrays(path.parent)
    expectations = Expectations(given.get("expect", nothing), arrays)
    questions = {name: _question(asked, path.parent) for name, asked in given.get("questions", {}).items()}
    job: Job | ModelError
    try:
        job = _job(given, questions, arrays)
    except ModelError as error:
        if expectations.given.get("error") != "invalid":
            raise
        job = error
    output = given.get("output", nothing)
    others = [_output_path(output, key, path.parent) for key in _OTHER_OUTPUTS]
    return Scenario(
        path, given.get("name") or path.stem, job, expectations, _destination(output, path.parent), *others
    )


def _require_known_version(document: Node) -> None:
    """This comes first, as a later format may have keys that would be refused as mistakes."""
    node = document.value.get("version") if isinstance(document.value, dict) else None
    if node and (version := INTEGER.read(node, "'version'")) != VERSION:
        remedy = "Upgrade maxent-cvx." if version > VERSION else f"Write 'version: {VERSION}'."
        raise node.error(
            f"This scenario is in format {version}, and this release reads format {VERSION}. {remedy}"
        )


def _job(given: Fields, questions: Mapping[str, Question], arrays: Arrays) -> Job:
    if "joint" not in given:
        return read_table_job(given, questions, arrays)
    from maxent_cvx.scenario.joint_job import read_joint_job  # scipy.stats is slow to import

    return read_joint_job(given["joint"], questions, arrays)


def _question(given: Fields, folder: Path) -> Question:
    [kind] = given.keys() - {"output"}
    output = _destination(given["output"], folder) if "output" in given else DataFile()
    return Question(kind, given[kind], output, given.node)


def _destination(given: Fields, folder: Path) -> DataFile:
    options = {key: value for key, value in given.items() if key in files.WriteOptions.declared()}
    path = _output_path(given, "file", folder)
    with given.node.blamed():
        files.check_writable(path, **options)
    return DataFile(path, options)


def _output_path(given: Fields, key: str, folder: Path) -> Path | None:
    """A scenario may come from anyone, so it writes only within its own folder."""
    if key not in given:
        return None
    path: Path = folder / given[key].replace("\\", "/")
    if "\0" in given[key] or not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise given.at(key).error(
            f"{given[key]!r} is outside the scenario's folder. To write there, give it on the command line."
        )
    if key in _OTHER_OUTPUTS and path.suffix.lower() not in _OTHER_OUTPUTS[key]:
        raise given.at(key).error(f"Give {given[key]!r} the extension {_OTHER_OUTPUTS[key][0]}.")
    return path
