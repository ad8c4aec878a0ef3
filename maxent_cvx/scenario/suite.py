"""Scenarios as a regression suite."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from maxent_cvx.errors import MaxEntError, ModelError, listing
from maxent_cvx.scenario.scenario import Scenario, load_scenario

SUFFIXES = (".yaml", ".yml")


def collect(paths: Iterable[Path]) -> list[Path]:
    """Each file given, and the scenarios under each folder given, hidden ones aside."""
    paths, found = list(paths), []
    for path in paths:
        if not os.path.isdir(path):
            found.append(path)
        for folder, folders, names in os.walk(path):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            visible = (name for name in sorted(names) if not name.startswith("."))
            found += [Path(folder, name) for name in visible if name.lower().endswith(SUFFIXES)]
    if not found:
        raise ModelError(f"There is no scenario in {listing(paths)}. Their names end in .yaml or .yml.")
    return list(dict.fromkeys(found))


class Verdict:
    """How one scenario fares. It is `invalid` if it cannot be read, `failed` if it differs, or else `passed`."""

    def __init__(self, path: Path, *, all_engines: bool = False, record: bool = False) -> None:
        self.path, self.note = path, ""
        self.messages: list[str] = []
        self.engines: list[str] = []  # those that applied, where all were tried
        try:
            self._judge(load_scenario(path), all_engines, record)
            self.status = "failed" if self.messages else "passed"
        except MaxEntError as error:
            self.status, self.messages = "invalid", [str(error)]

    def _judge(self, scenario: Scenario, all_engines: bool, record: bool) -> None:
        outcome, expected = scenario.attempt(), scenario.expectations
        if isinstance(outcome, ModelError) and expected.given.get("error") != "invalid":
            raise outcome
        self.messages = [*expected.failures(outcome), *(() if record else expected.changes(outcome))]
        for method in scenario.job.engines if all_engines and not isinstance(outcome, ModelError) else ():
            self._judge_engine(scenario, method, outcome)
        if isinstance(outcome, MaxEntError) or self.messages:
            return
        if record:
            expected.record(outcome)
            self.note = f"recorded {expected.baseline.name}"
        elif not (expected.given.keys() - {"rtol", "atol"} or expected.baseline.exists()):
            self.note = "solved, with nothing to compare: add expect, or use --record"

    def _judge_engine(self, scenario: Scenario, method: str, usual: Any) -> None:
        outcome, expected = scenario.attempt(method=method), scenario.expectations
        if isinstance(outcome, ModelError):  # the problem is valid, so the method does not apply
            return
        self.engines.append(method)
        found = expected.failures(outcome, route=False)
        if not isinstance(outcome, MaxEntError) and not isinstance(usual, MaxEntError):
            earlier = {name: figure.data for name, figure in usual.figures().items()}
            found += expected.drift(outcome.figures(), earlier, f"the {usual.solution.method} method")
        self.messages += [f"by the {method} method, {text}" for text in found if text not in self.messages]
