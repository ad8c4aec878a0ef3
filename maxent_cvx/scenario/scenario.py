"""A loaded scenario: its problem, what it writes, and what it expects."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from maxent_cvx.errors import MaxEntError, ModelError
from maxent_cvx.problem import Problem
from maxent_cvx.scenario import baseline
from maxent_cvx.scenario.expectations import Expectations
from maxent_cvx.scenario.jobs import Destination, Job, Result
from maxent_cvx.scenario.table_job import TableJob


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
    output: Destination
    report: Path | None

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
            raise ExpectationError(
                "\n".join([f"{self.path} is not as expected.", *failures]), tuple(failures)
            )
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
