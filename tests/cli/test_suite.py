import dataclasses
from pathlib import Path
from xml.etree import ElementTree

import pytest

import maxent_cvx as mx
from maxent_cvx.job import TableJob

SMALL = "axes: {x: [a, b]}\nconstraints: [{total: {equals: 4}}]\nsolve: {cross_check: false}\n"


@pytest.fixture
def suite(run):
    Path("suite/deeper").mkdir(parents=True)
    Path("suite/.hidden.yaml").write_text("not a scenario")
    Path("suite/good.yaml").write_text(SMALL + "expect: {values: [2, 2]}")
    Path("suite/deeper/bad.yml").write_text(SMALL.replace(" b]", ' "<b>\\x01"]') + "expect: {values: [2, 3]}")


def test_exit_codes_and_junit(run, suite):
    assert run("test suite/good.yaml").out.endswith("1 passed\n")
    out = run("test suite", code=1).out
    assert "expected 3, got 2" in out
    assert out.endswith("1 passed, 1 failed\n")
    Path("suite/broken.yaml").write_text("constraint: []")
    assert "good.yaml" not in run("test suite -q --junit results.xml", code=2).out
    results = ElementTree.parse("results.xml").find("testsuite")
    assert [results.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert "<b>\\x01: expected 3" in results.find("testcase[@name='bad.yml']/failure").text
    assert "line 1" in results.find("testcase[@name='broken.yaml']/error").get("message")


def test_nothing_to_run_is_not_a_pass(run):
    Path("empty").mkdir()
    assert "no scenario" in run("test empty", code=2).err
    assert "does not exist" in run("test absent.yaml", code=2).out


def test_baseline(run):
    Path("case.yaml").write_text(Path("case.yaml").read_text() + "questions: {r: {range: cells}}")
    assert "nothing to compare" in run("test case.yaml").out
    assert "recorded case.baseline.json" in run("test case.yaml --record").out
    Path("rows.csv").write_text("zone,trips\nsouth,20\nnorth,31\n")
    assert "nothing to compare" not in run("test .").out
    Path("rows.csv").write_text("zone,trips\nnorth,41\nsouth,10\n")
    out = run("test case.yaml", code=1).out
    assert "(south, rent): expected 8, got 4" in out
    assert "answer to r" in out
    Path("rows.csv").write_text("zone,trips\nnorth,41\nwest,10\n")
    assert "labels are not those" in run("test case.yaml", code=1).out
    run("test case.yaml --record")
    run("test case.yaml")
    Path("case.baseline.json").write_text("[")
    assert "--record" in run("test case.yaml", code=2).out


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("prior: {values: [[1, 0], [1, 3]], sparse: true}\nconstraints: [{total: {equals: 7}}]", "7", "9"),
        ("prior: {values: [[1, 0], [1, 3]], sparse: true}\nconstraints: []", "1, 0", "1, 2"),
        ("joint: {marginals: [norm, norm], correlation: 0.7}", "7", "9"),
    ],
)
def test_baselines_of_sparse_tables_and_distributions(run, text, old, new):
    Path("a.yaml").write_text(text)
    run("test a.yaml --record")
    run("test a.yaml")
    Path("a.yaml").write_text(text.replace(old, new))
    assert "against a.baseline.json" in run("test a.yaml", code=1).out


def test_a_failing_scenario_is_not_recorded(run, suite):
    run("test suite --record", code=1)
    assert [path.name for path in Path("suite").rglob("*.json")] == ["good.baseline.json"]


def test_an_engine_that_differs_is_caught(run, monkeypatch):
    Path("a.yaml").write_text(SMALL)
    assert "(analytic, dual, conic" in run("test a.yaml --all-engines").out
    honest = TableJob.run

    def run_with_a_faulty_dual(job, **options):
        if options.get("method") == "dual":
            job = dataclasses.replace(job, problem=job.problem.given(mx.cell("a") == 1))
        return honest(job, **options)

    monkeypatch.setattr(TableJob, "run", run_with_a_faulty_dual)
    out = run("test a.yaml --all-engines", code=1).out
    assert "by the dual method, values against the analytic method: 2 of 2 differ" in out
