"""Collects scenario files as tests. Turn it on with `pytest -p maxent_cvx.pytest_plugin`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("maxent_scenarios", "patterns of the files that are scenarios", "args", ["*.yaml", "*.yml"])
    group = parser.getgroup("maxent-cvx")
    group.addoption("--maxent-all-engines", action="store_true", help="run every engine on each scenario")
    group.addoption("--maxent-record", action="store_true", help="record each scenario's baseline")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if any(map(file_path.match, parent.config.getini("maxent_scenarios"))) and file_path.name[0] != ".":
        return ScenarioFile.from_parent(parent, path=file_path)
    return None


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield ScenarioTest.from_parent(self, name=self.path.stem)


class ScenarioTest(pytest.Item):
    def runtest(self) -> None:
        from maxent_cvx.scenario import suite

        chosen = self.config.option
        verdict = suite.Verdict(self.path, all_engines=chosen.maxent_all_engines, record=chosen.maxent_record)
        if verdict.status != "passed":
            pytest.fail("\n".join(verdict.messages), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"scenario {self.name}"
