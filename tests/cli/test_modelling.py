"""A modeller's run: segments, noisy totals, several years, and a solve that is stopped and resumed."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import maxent_cvx as mx

RANDOM = np.random.default_rng(0)
SEGMENTS, ZONES = ["work", "shop", "school"], [11, 12, 13, 14]
PRIOR = RANDOM.uniform(1, 9, (3, 4, 4))
PLANTED = PRIOR * RANDOM.uniform(1, 3, (3, 4, 1)) * RANDOM.uniform(1, 3, (3, 1, 4))
FIT = "fit --rows out.csv --cols in.csv"


def save_ends(table, layout="wide"):
    for name, axis in (("out.csv", 2), ("in.csv", 1)):
        ends = pd.DataFrame(
            table.sum(axis).T, pd.Index(ZONES, name="zone"), pd.Index(SEGMENTS, name="purpose")
        )
        ends = ends.iloc[::-1, ::-1]
        (ends if layout == "wide" else ends.stack().rename("trips")).to_csv(name)


@pytest.fixture
def demand(run):
    with h5py.File("base.omx", "w") as file:
        file.attrs.update(OMX_VERSION=np.bytes_("0.2"), SHAPE=np.array([4, 4], np.int32))
        file["lookup/taz"] = ZONES
        for name, matrix in zip(SEGMENTS, PRIOR, strict=True):
            file.create_dataset(f"data/{name}", data=matrix, chunks=True)
    save_ends(PLANTED)


def matrices(path):
    with h5py.File(path) as file:
        assert list(file["lookup/taz"]) == ZONES
        return np.array([file["data"][name] for name in SEGMENTS])


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_every_matrix_of_a_file(run, demand, layout):
    save_ends(PLANTED, layout)
    out = run(f"{FIT} --prior base.omx --matrix '*' -o new.omx --report page.html").out
    assert "matrix × origin × destination" in out
    assert_allclose(matrices("new.omx"), PLANTED, rtol=1e-7)


def test_every_sheet_of_a_workbook(run, demand):
    with pd.ExcelWriter("base.xlsx") as book:
        for name, matrix in zip(SEGMENTS, PRIOR, strict=True):
            pd.DataFrame(matrix, pd.Index(ZONES, name="origin"), ZONES).to_excel(book, sheet_name=name)
    run(f"{FIT} --prior base.xlsx --sheet '*' -o new.xlsx")
    sheets = pd.read_excel("new.xlsx", sheet_name=None, index_col=0)
    assert list(sheets) == SEGMENTS
    assert_allclose(list(sheets.values()), PLANTED, rtol=1e-7)


def test_segments_with_no_lookup_take_the_zones_of_the_totals(run, demand):
    with h5py.File("base.omx", "a") as file:
        del file["lookup/taz"]
    for name in ("out.csv", "in.csv"):
        pd.read_csv(name)[::-1].to_csv(name, index=False)
    result = json.loads(run(f"{FIT} --prior base.omx --prior-matrix work shop school --json").out)
    assert result["labels"]["origin"] == list(map(str, ZONES))
    assert_allclose(result["values"], PLANTED, rtol=1e-7)


def test_segments_with_a_zero_diagonal(run, demand):
    save_ends(planted := PLANTED * (1 - np.eye(4)))
    run(f"{FIT} --prior base.omx --matrix '*' --zero-diagonal -o new.omx")
    assert_allclose(matrices("new.omx"), planted, rtol=1e-7)


def test_a_segment_with_no_totals_is_refused_and_the_advice_works(run, demand):
    for name in ("out.csv", "in.csv"):
        pd.read_csv(name).drop(columns="school").to_csv(name, index=False)
    message = run(f"{FIT} --prior base.omx --matrix '*'", code=2).err
    assert "'school'" in message and "--prior-matrix" in message
    result = json.loads(run(f"{FIT} --prior base.omx --prior-matrix work shop --json").out)
    assert_allclose(result["values"], PLANTED[:2], rtol=1e-7)


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_totals_of_a_segment_that_is_not_read_are_refused_and_the_advice_works(run, demand, layout):
    save_ends(PLANTED, layout)
    line = f"{FIT} --prior base.omx --json --matrix work shop"
    for side in ("rows", "cols"):
        advice = f" --{side}-exclude school\n"
        assert run(line, code=2).err.endswith(advice)
        line += advice
    assert_allclose(json.loads(run(line).out)["values"], PLANTED[:2], rtol=1e-7)


def test_segmented_totals_with_a_code_and_a_name_are_told_to_name_their_keys(run, demand):
    save_ends(PLANTED, "long")
    ends = pd.read_csv("out.csv")
    ends.assign(town="t" + ends.zone.astype(str))[["zone", "town", "purpose", "trips"]].to_csv(
        "out.csv", index=False
    )
    line = f"{FIT} --prior base.omx --json --matrix work shop school"
    assert "--rows-keys" in run(line, code=2).err
    assert_allclose(json.loads(run(f"{line} --rows-keys purpose zone").out)["values"], PLANTED, rtol=1e-7)


def test_segments_whose_totals_disagree_keep_their_own(run, demand):
    (pd.read_csv("in.csv", index_col=0) * [1.1, 0.9, 1.2]).to_csv("in.csv")
    assert "--trust rows" in run(f"{FIT} --prior base.omx --matrix '*'", code=3).err
    run(f"{FIT} --prior base.omx --matrix '*' --trust rows -o new.omx")
    assert_allclose(matrices("new.omx"), PLANTED, rtol=1e-6)


@pytest.mark.parametrize(
    "sds",
    [
        "--prior-sd 10% --rows-sd 12 --cols-sd 5%",
        "--prior-sd 10 --rows-sd 5% --cols-sd out.csv --cols-sd-column sd",
        "--prior-sd sd.csv --rows-sd 12 --cols-sd 12",
    ],
)
def test_measured_totals_are_weighed_against_the_prior(run, sds):
    Path("old.csv").write_text("zone,a,b\na,100,100\nb,100,100\n")
    Path("sd.csv").write_text("zone,a,b\na,10,10\nb,10,10\n")
    Path("out.csv").write_text("zone,trips,sd\na,240,12\nb,240,12\n")
    line = "fit --rows out.csv --cols out.csv --rows-column trips --cols-column trips --prior old.csv"
    cell = brentq(lambda x: np.log(x / 100) + 2 * (2 * x - 240) / 12**2, 100, 120)
    assert_allclose(json.loads(run(f"{line} {sds} --json").out)["values"], np.full((2, 2), cell))
    assert "GEH" in run(f"{line} {sds} --geh").out
    assert "Drop one" in run(f"{line} {sds} --trust rows", code=2).err
    assert "Add --cols-sd" in run(f"{line} --prior-sd 10% --trust rows", code=2).err
    assert "write 2.5, 5%" in run(f"{line} --prior-sd 0,3", code=2).err


def test_set_and_saved_multipliers(run):
    Path("a.yaml").write_text(
        "define: {n: &n 4}\naxes: [2]\nprior: 1\nconstraints: [{total: {equals: *n, name: all}}]\n"
        "output: {multipliers: a.json}"
    )
    assert "Wrote a.json" in run("solve a.yaml --set n=6").out
    assert mx.read_multipliers("a.json")["all"] == pytest.approx(-np.log(3))
    assert "NAME=VALUE" in run("solve a.yaml --set n", code=2).err
    assert "must be a number" in run("solve a.yaml --set n=many", code=2).err
