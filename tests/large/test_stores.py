"""Zarr and OMX, in and out."""

import shlex
from functools import partial
from pathlib import Path

import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_allclose

import maxent_cvx as mx
from maxent_cvx.cli import main
from maxent_cvx.files import write_table
from tests.large.cases import BOXES, COST, FACTORS, PRIOR, TRUTH, ends, lazy

pytestmark = [
    pytest.mark.usefixtures("one_thread", "nothing_gathered"),
    pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:The data type"),
]
ZONES = [f"zone å{k}" for k in range(30)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("maxent_cvx.model.stores.BLOCK_BYTES", 2000)
    for name, axis in (("out.csv", 1), ("in.csv", 0)):
        pd.Series(TRUTH.sum(axis), pd.Index(ZONES, name="zone"), name="trips").to_csv(name)


def labelled(values):
    return xr.DataArray(values, {"origin": ZONES, "destination": ZONES}, name="trips")


def store(values=PRIOR, **options):
    return zarr.create_array("prior.zarr", data=values, chunks=(8, 16), **options)


@pytest.mark.parametrize("version", [2, 3])
def test_a_store_from_xarray_and_back_to_it(version):
    labelled(lazy(PRIOR, (16, 30))).to_zarr("prior.zarr", zarr_format=version)
    totals = [mx.row_sum() == mx.read_table("out.csv")[::-1], mx.col_sum() == mx.read_table("in.csv")]
    for prior in ("prior.zarr", mx.read_table("prior.zarr"), xr.open_zarr("prior.zarr")["trips"]):
        mx.solve(totals, prior=prior).save("new.zarr")
        xr.testing.assert_allclose(
            xr.open_zarr("new.zarr", consolidated=False)["values"], labelled(TRUTH), rtol=1e-7
        )
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "new.zarr", "out.csv", "prior.zarr"]


def test_uneven_blocks_and_blocks_of_zeros_are_written_in_full():
    values = PRIOR * (np.arange(30) >= 19)[:, None]
    write_table("new.zarr", lazy(values, BOXES), dtype="float32")
    read = mx.read_table("new.zarr")
    assert read.dtype == np.float32
    assert (read.to_numpy() == values).all()


@pytest.mark.parametrize(
    "opened",
    [
        str,
        mx.read_table,
        zarr.open,
        partial(da.from_zarr, inline_array=True),
        lambda path: 2 * da.from_zarr(path).T[:, ::-1],
    ],
)
@pytest.mark.parametrize("options", [{}, {"zarr_format": 2}, {"shards": (16, 16)}])
def test_an_absent_chunk_is_not_a_block_of_impossible_cells(opened, options):
    array = store(**options)
    Path("prior.zarr", array.metadata.encode_chunk_key((1, 1))).unlink()
    assert array[15 + ("shards" in options), 20] == 0  # as Zarr has it
    with pytest.raises(mx.ModelError, match=r"prior\.zarr.* missing.*blank=0"):
        mx.solve(ends(TRUTH), prior=opened("prior.zarr"))


def test_an_absent_chunk_under_xarray():
    labelled(lazy(PRIOR, 8)).to_zarr("prior.zarr", encoding={"trips": {"fill_value": 0.0}})
    Path("prior.zarr/trips/c/1/1").unlink()
    with pytest.raises(mx.ModelError, match="missing"):
        mx.Problem(ends(TRUTH), prior=xr.open_zarr("prior.zarr")["trips"])


def test_chunks_of_zeros_that_zarr_left_out_are_read_on_request():
    possible = np.ones((30, 30))
    possible[8:16, 16:] = 0
    store(PRIOR * possible)
    solution = mx.solve(ends(TRUTH * possible), prior=mx.read_table("prior.zarr", blank=0))
    assert_allclose(solution.values.compute(), TRUTH * possible, rtol=1e-7)


def test_a_damaged_chunk():
    store()
    Path("prior.zarr/c/2/0").write_bytes(b"cut short")
    with pytest.raises(mx.ModelError, match="data is whole"):
        mx.Problem(ends(TRUTH), prior="prior.zarr")


@pytest.mark.parametrize("name", ["new.zarr", "new.omx"])
def test_a_failed_save_keeps_the_old_table(name):
    store()
    solution = mx.solve(ends(TRUTH), prior="prior.zarr")
    solution.save(name)
    Path("prior.zarr/c/3/1").unlink()
    with pytest.raises(mx.ModelError, match="missing"):
        solution.save(name)
    assert_allclose(mx.read_table(name).to_numpy(), TRUTH, rtol=1e-7)
    assert not list(Path().glob(".*"))


def test_nothing_else_is_written_over():
    store()
    solution = mx.solve(ends(TRUTH), prior="prior.zarr")
    Path("folder.zarr").mkdir()
    xr.Dataset({"cars": labelled(PRIOR), "buses": labelled(PRIOR)}).to_zarr("modes.zarr")
    for name, cause in (("prior", "read from there"), ("folder", "no Zarr store"), ("modes", "other tables")):
        with pytest.raises(mx.ModelError, match=cause):
            solution.save(f"{name}.zarr")
    assert mx.read_table("modes.zarr", matrix="*").shape == (2, 30, 30)


def test_an_omx_file_past_the_limit_is_read_lazily_and_added_to(monkeypatch):
    write_table("trips.omx", labelled(PRIOR), matrix="old")
    monkeypatch.setattr("maxent_cvx.files.omx.MAX_STORED_CELLS", 850)
    solution = mx.solve(ends(TRUTH), prior=mx.read_table("trips.omx"))
    assert isinstance(solution.values, da.Array)
    with pytest.raises(mx.ModelError, match="read from there"):
        solution.save("trips.omx", matrix="old")
    solution.save("trips.omx", matrix="new")
    with h5py.File("trips.omx") as file:
        assert_allclose([file["data/old"], file["data/new"]], [PRIOR, TRUTH], rtol=1e-7)


def test_an_open_hdf5_file_serves_on_threads():
    with h5py.File("prior.h5", "w") as file:
        solution = mx.solve(ends(TRUTH), prior=lazy(file.create_dataset("trips", data=PRIOR)))
        assert_allclose(solution.values.compute(scheduler="threads"), TRUTH, rtol=1e-7)


def test_fit_from_a_lazy_omx_file(capsys):
    write_table("trips.omx", labelled(PRIOR.T).rename(origin="a", destination="b"))
    fit = "fit --rows out.csv --cols in.csv --prior trips.omx --prior-lazy --prior-transpose"
    assert main(shlex.split(f"{fit} -o new.zarr")) == 0
    assert_allclose(mx.read_table("new.zarr").to_numpy(), TRUTH, rtol=1e-7)
    for flag, cause in (
        ("-o new.csv", ".zarr or .omx"),
        ("--rounded", "--rounded needs"),
        ("--std", "std needs"),
    ):
        assert main(shlex.split(f"{fit} {flag}")) == 2
        assert cause in capsys.readouterr().err


def test_a_scenario_derives_its_prior_and_caps_lazily():
    write_table("cost.zarr", labelled(COST))
    deterrence = np.exp(-0.1 * COST)
    truth = deterrence * np.minimum(FACTORS, 2)
    for name, axis in (("out.csv", 1), ("in.csv", 0)):
        pd.Series(truth.sum(axis), pd.Index(ZONES, name="zone"), name="trips").to_csv(name)
    Path("case.yaml").write_text(
        "log_prior: {file: cost.zarr, times: -0.1}\n"
        "constraints:\n"
        "  - row_sum: {equals: {file: out.csv}}\n"
        "  - col_sum: {equals: {file: in.csv}}\n"
        "  - cells: {at_most: {of: prior, times: 2}}\n"
    )
    assert main(["solve", "case.yaml", "-o", "new.omx", "--json"]) == 0
    assert_allclose(mx.read_table("new.omx").to_numpy(), truth, rtol=1e-6)
