"""Each piece of advice is followed as it is printed, and leads to the right answer."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

FIT = "fit --no-cross-check --rows rows.csv --cols cols.csv"


def solved(run, line):
    return json.loads(run(f"{line} --json").out)


@pytest.mark.parametrize("more", ["", ", times: -0.1", ", times: 2"])
def test_a_blank_cost_becomes_an_impossible_pair(run, more):
    Path("cost.csv").write_text("zone,own,rent\nnorth,1,2\nsouth,,3\n")
    text = Path("case.yaml").read_text() + f"log_prior: {{file: cost.csv{more}}}"
    Path("case.yaml").write_text(text)
    [advice] = re.findall(r"'(blank: .*?)'", run("solve case.yaml", code=2).err)
    Path("case.yaml").write_text(f"{text[:-1]}, {advice}}}")
    assert_allclose(solved(run, "solve case.yaml")["values"], [[30.6, 0.4], [0, 20]], rtol=1e-6)


def test_negative_weights_are_not_simply_sent_to_signed(run):
    Path("old.csv").write_text("zone,own,rent\nnorth,1,2\nsouth,-1,3\n")
    message = run(f"{FIT} --prior old.csv", code=2).err
    assert "--signed" in message and "another estimator" in message


def test_a_matrix_is_added_to_the_file_that_it_was_read_from(run):
    run(f"{FIT} -o demand.omx --output-matrix base")
    line = f"{FIT} --prior demand.omx -o demand.omx --output-matrix"
    assert "name both" in run(f"{line} new", code=2).err
    assert "is an input" in run(f"{line} base --prior-matrix base", code=2).err
    run(f"{line} new --prior-matrix base")
    for name in ("base", "new"):
        run(f"{FIT} --prior demand.omx --prior-matrix {name} -o out.csv")
        assert_allclose(pd.read_csv("out.csv", index_col=0), [[18.6, 12.4], [12, 8]])


def test_a_rounded_table_says_what_it_misses(run):
    Path("a.yaml").write_text(
        "axes: [2]\nconstraints: [{total: {equals: 3}}, {dot: {weights: [1, 4], equals: 6.6, name: cost}}]"
    )
    result = solved(run, "solve a.yaml --rounded")  # 1.8 and 1.2, so 2 and 1, or 1 and 2
    cost = result["values"][0] + 4 * result["values"][1]
    assert result["missed"] == [{"constraint": "cost", "labels": [], "target": 6.6, "value": cost}]
    assert cost in (6, 9)
    assert "cost" in run("solve a.yaml --rounded").out.partition("Rounded")[2]


def test_the_json_of_an_error_names_its_culprit(run):
    Path("a.yaml").write_text("axes: {x: [a, b]}\nconstraints: [{cells: {equals: {c: 1}, name: count}}]")
    result = json.loads(run("solve a.yaml --json", code=2).out)
    assert (result["constraint"], result["label"], result["option"]) == ("count", "c", None)


def test_an_encoding_that_was_guessed_is_told_even_when_quiet(run):
    Path("rows.csv").write_bytes("zone,trips\nŁódź,31\nsouth,20\n".encode("cp1250"))
    [line] = run(f"{FIT} -q").err.splitlines()
    assert line.startswith("maxent-cvx: ") and "--rows-encoding" in line
    assert solved(run, f"{FIT} --rows-encoding cp1250")["labels"]["zone"] == ["Łódź", "south"]


def test_a_target_that_whole_numbers_cannot_meet_is_rounded_instead(run):
    text = "axes: [2]\nconstraints: [{total: {equals: 4.5}}]\n"
    Path("a.yaml").write_text(text + "solve: {integer: true}")
    message = run("solve a.yaml", code=3).err
    [advice] = re.findall(r"round the answer with '(.*?)'", message)
    Path("a.yaml").write_text(f"{text}solve: {{{advice}}}")
    assert sum(solved(run, "solve a.yaml")["values"]) in (4, 5) and "between()" not in message
    Path("rows.csv").write_text("zone,trips\nnorth,30.5\nsouth,20.5\n")
    assert "without --integer and round the answer with --rounded" in run(f"{FIT} --integer", code=3).err
