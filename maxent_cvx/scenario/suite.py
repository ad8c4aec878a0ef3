"""Scenarios as a regression suite."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from maxent_cvx.errors import MaxEntError, ModelError, listing
from maxent_cvx.scenario.scenario import Scenario, load_scenario

SUFFIXES = (".yaml", ".yml")


@dataclass
class Verdict:
    """How one scenario fared. It is `invalid` if it could not be read, and `failed` if it differs."""

    path: Path
    status: Literal["passed", "failed", "invalid"] = "passed"
    messages: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    engines: list[str] = field(default_factory=list)  # those that applied, where all were tried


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


def run(path: Path, *, all_engines: bool = False, record: bool = False) -> Verdict:
    verdict = Verdict(path)
    try:
        _judge(load_scenario(path), verdict, all_engines, record)
        verdict.status = "failed" if verdict.messages else "passed"
    except MaxEntError as error:
        verdict.status, verdict.messages = "invalid", [str(error)]
    return verdict


def _judge(scenario: Scenario, verdict: Verdict, all_engines: bool, record: bool) -> None:
    outcome, expected = scenario.attempt(), scenario.expectations
    if isinstance(outcome, ModelError) and expected.given.get("error") != "invalid":
        raise outcome
    verdict.messages = [*expected.failures(outcome), *(() if record else expected.changes(outcome))]
    if all_engines and not isinstance(outcome, ModelError):
        for method in scenario.job.engines:
            _judge_engine(scenario, method, outcome, verdict)
    if isinstance(outcome, MaxEntError) or verdict.messages:
        return
    if record:
        expected.record(outcome)
        verdict.notes.append(f"recorded {expected.baseline.name}")
    elif not (expected.given.keys() - {"rtol", "atol"} or expected.baseline.exists()):
        verdict.notes.append("solved, with nothing to compare: add expect, or use --record")


def _judge_engine(scenario: Scenario, method: str, usual: Any, verdict: Verdict) -> None:
    outcome = scenario.attempt(method=method)
    if isinstance(outcome, ModelError):  # the problem is valid, so the method does not apply
        return
    verdict.engines.append(method)
    found = scenario.expectations.failures(outcome, route=False)
    if not isinstance(outcome, MaxEntError) and not isinstance(usual, MaxEntError):
        earlier = {name: figure.data for name, figure in usual.figures().items()}
        found += scenario.expectations.drift(
            outcome.figures(), earlier, f"the {usual.solution.method} method"
        )
    verdict.messages += [f"by the {method} method, {text}" for text in found if text not in verdict.messages]
