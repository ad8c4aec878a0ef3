"""The scenarios that ship with the project, by every engine that applies."""

from pathlib import Path

import jsonschema
import pytest
import yaml

from maxent_cvx.scenario import suite
from maxent_cvx.scenario.scenario import json_schema

FOLDER = Path(__file__).resolve().parents[2] / "scenarios"
each_example = pytest.mark.parametrize("path", suite.collect([FOLDER]), ids=lambda path: path.stem)


@each_example
def test_gives_its_expected_values(path):
    verdict = suite.Verdict(path, all_engines=True)
    assert (verdict.status, verdict.messages, verdict.note) == ("passed", [], "")
    if path.parent.name == "paper":
        assert verdict.engines == ["analytic", "dual", "conic"]
    if path.parent.name == "trades":
        assert verdict.engines[-2:] == ["dual", "conic"]


@pytest.fixture(scope="module")
def validator():
    jsonschema.Draft202012Validator.check_schema(json_schema())
    return jsonschema.Draft202012Validator(json_schema())


@each_example
def test_fits_the_schema(path, validator):
    validator.validate(yaml.safe_load(path.read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    "text",
    [
        "constraint: []",
        "constraints: [{row_sum: {equal: 3}}]",
        "constraints: [{row_sum: {equals: abc}}]",
        "constraints: [{cell: {equals: 3}}]",
        "constraints: [{total: {equals: 3}, cells: {at_most: 1}}]",
        "{constraints: [], prior: {file: a.csv, repeated: add}}",
        "{constraints: [], solve: {method: fast}}",
        "{joint: {marginals: [norm, norm]}, axes: [2, 2]}",
    ],
)
def test_schema_refuses_mistakes(text, validator):
    assert not validator.is_valid(yaml.safe_load(text))
