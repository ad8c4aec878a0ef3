import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx

ANSWER = [[18.6, 12.4], [12, 8]]
COINS = "joint: {marginals: {a: {bernoulli: 0.5}, b: {bernoulli: 0.5}}, correlation: 0.6, samples: 50}"


def edit(old="", new="", more=""):
    Path("case.yaml").write_text(Path("case.yaml").read_text().replace(old, new) + more)


def test_prints_the_summary_and_a_small_table(run):
    out = run("solve case.yaml").out
    assert out.startswith("Homes\n")
    assert "Certified" in out
    assert ["north", "18.6", "12.4"] in [line.split() for line in out.splitlines()]
    assert run("solve case.yaml -q").out == ""


def test_two_axes_are_written_wide(run):
    assert "Wrote out.csv" in run("solve case.yaml -o out.csv").out
    table = pd.read_csv("out.csv", index_col=0)
    assert (list(table.index), list(table.columns)) == (["north", "south"], ["own", "rent"])
    assert_allclose(table, ANSWER)


@pytest.mark.parametrize("suffix", ["tsv", "xlsx", "parquet", "omx", "npy", "npz", "mtx"])
def test_other_formats(run, suffix):
    run(f"solve case.yaml -o out.{suffix}")
    assert_allclose(mx.read_table(f"out.{suffix}"), ANSWER)


def test_stdout_holds_only_the_table(run):
    done = run("solve case.yaml -o - --output-layout long --output-column n --output-decimal ,")
    assert done.out.splitlines()[0] == "zone;tenure;n"
    assert len(done.out.splitlines()) == 5
    assert "Certified" in done.err


def test_the_scenario_names_its_outputs(run):
    edit(
        more="output: {file: t.csv, layout: long, report: t.html}\n"
        "questions: {s: {value: total, output: {file: s.csv}}}"
    )
    run("solve case.yaml")
    assert_allclose(pd.read_csv("t.csv").value, np.ravel(ANSWER))
    assert pd.read_csv("s.csv").value[0] == pytest.approx(51)
    assert "Homes" in Path("t.html").read_text()


def test_options_for_another_format_are_left_out(run):
    edit(more="output: {sheet: homes, layout: long}")
    run("solve case.yaml -o out.csv")
    assert_allclose(pd.read_csv("out.csv").value, np.ravel(ANSWER))


def test_json(run):
    result = json.loads(run("solve case.yaml --json --method dual --value total").out)
    assert (result["status"], result["name"], result["method"]) == ("solved", "Homes", "dual")
    assert result["labels"] == {"zone": ["north", "south"], "tenure": ["own", "rent"]}
    assert_allclose(result["values"], ANSWER)
    assert result["certificate"]["residual"] <= 1e-9
    assert result["answers"]["value of total()"]["values"] == pytest.approx(51)


def test_a_conflict_goes_to_the_json_and_the_page_and_spares_the_table(run):
    edit("cols.csv", "short.csv")
    Path("out.csv").write_text("earlier")
    done = run("solve case.yaml --json --report page.html -o out.csv", code=3)
    result = json.loads(done.out)
    assert result["status"] == "infeasible"
    assert result["conflict"]
    for text in (done.err, result["message"], Path("page.html").read_text()):
        assert "51" in text
        assert "50" in text
    assert Path("out.csv").read_text() == "earlier"


def test_range_and_std(run):
    out = run("solve case.yaml --range '{cell: {at: [north, own]}}' --std-output sd.csv").out
    assert "range of cell(north, own): 10.6 to 30.6" in out  # the Fréchet bounds
    assert_allclose(pd.read_csv("sd.csv", index_col=0), np.sqrt(31 * 20 * 30.6 * 20.4 / 51**3), rtol=0.02)
    run("solve case.yaml --range --range-output range.csv")
    bounds = pd.read_csv("range.csv", index_col=[0, 1, 2]).value
    assert bounds["south", "rent"].to_dict() == pytest.approx({"low": 0, "high": 20})


def test_samples(run):
    Path("coins.yaml").write_text(COINS)
    run("solve coins.yaml -o few.csv --report page.html")
    assert pd.read_csv("few.csv").shape == (50, 2)
    result = json.loads(run("solve coins.yaml -o a.csv --samples 20000 --seed 3 --json").out)
    assert result["correlation"][0][1] == pytest.approx(0.6)
    samples = pd.read_csv("a.csv")
    assert (samples.a == samples.b).mean() == pytest.approx(0.8, abs=0.01)
    run("solve coins.yaml -o b.csv --samples 20000 --seed 3")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    assert "only with a table" in run("solve coins.yaml --integer", code=2).err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "usage:"),
        ("sovle case.yaml", "Did you mean 'solve'"),
        ("solve", "SCENARIO"),
        ("solve case.yaml other.yaml", "too many"),
        ("solve case.yaml --jsno", "Did you mean '--json'"),
        ("solve cas.yaml", "Did you mean 'case.yaml'"),
        ("solve case.yaml --method duel", "Did you mean 'dual'"),
        ("solve case.yaml --samples 5", "joint distribution"),
        ("solve case.yaml --seed -1", "--seed"),
        ("solve case.yaml --range cels", "Did you mean 'cells'"),
        ("solve case.yaml --save-multipliers a.csv", "extension .json"),
        ("solve case.yaml -o out.doc", "extension"),
        ("solve case.yaml -o nowhere/out.csv", "does not exist"),
        ("solve case.yaml -o rows.csv", "is an input"),
        ("solve case.yaml --report case.yaml", "is an input"),
        ("solve case.yaml -o a.csv --std-output a.csv", "two outputs"),
        ("solve case.yaml -o a.csv --output-layout tall", "'wide'"),
    ],
)
def test_invalid_input(run, line, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert words in run(line, code=2).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_unbounded_and_not_solved(run):
    Path("open.yaml").write_text("axes: [2]\nconstraints: [{cells: {at_least: 1}}]")
    assert json.loads(run("solve open.yaml --json", code=3).out)["status"] == "unbounded"
    Path("slow.yaml").write_text(
        "axes: [3]\nconstraints: [{total: {equals: 1}}, {dot: {weights: [1, 2, 4], equals: 3}}]"
    )
    assert "time" in run("solve slow.yaml --time-limit 0", code=4).err


def test_schema(run):
    schema = json.loads(run("schema").out)
    assert "constraint" in schema["$defs"]


def test_two_thousand_small_constraints_are_solved(run):
    """Work that grows with the square of their number would not heed the time limit."""
    sums = [
        f"- {side}: {{equals: {{{k}: {k + 1}}}}}\n" for side in ("row_sum", "col_sum") for k in range(1000)
    ]
    Path("many.yaml").write_text("axes: [1000, 1000]\nconstraints:\n" + "".join(sums))
    result = json.loads(run("solve many.yaml --json --value '{cell: {at: [999, 499]}}'").out)
    assert result["answers"]["value of cell(999, 499)"]["values"] == pytest.approx(1000 * 500 / 500_500)


def test_json_holds_an_objective_that_no_float_can(run):
    Path("huge.yaml").write_text("log_prior: [1000, 1000]\nconstraints: [{total: {equals: 4}}]")
    answer = json.loads(run("solve huge.yaml --json").out)
    assert answer["values"] == pytest.approx([2, 2])
    assert answer["objective_value"] in ("inf", "-inf")
