"""The matrices or sheets of a file are an axis, numbers may be single precision, and text may be compressed."""

import gzip
import tracemalloc
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest

import maxent_cvx as mx
from maxent_cvx.files import delimited, read_data, read_table, reading, write_table
from maxent_cvx.model.data import Grid

TRIPS = np.arange(1, 13, dtype=np.float32).reshape(3, 2, 2)
NAMES, ZONES = ("bus", "car", "rail"), ("11", "12")


@pytest.fixture
def demand(tmp_path):
    with h5py.File(tmp_path / "demand.omx", "w") as file:
        file["lookup/taz"] = [11, 12]
        for name, matrix in zip(NAMES, TRIPS, strict=True):
            file[f"data/{name}"] = matrix
    return tmp_path / "demand.omx"


def test_matrices_are_a_first_axis(demand):
    data = read_data(demand, matrix="*")
    assert (data.names[0], data.labels) == ("matrix", (NAMES, (11, 12), (11, 12)))
    assert data.values.dtype == np.float32 and np.array_equal(data.values, TRIPS)
    chosen = read_data(demand, matrix=["rail", "bus"], transpose=True)
    assert np.array_equal(chosen.values, TRIPS[[2, 0]].swapaxes(1, 2))
    assert read_table(demand, matrix="*")["car", 12, 11] == 7


def test_a_solution_saves_back_with_its_lookup(demand, tmp_path):
    totals = dict(zip(NAMES, 2 * TRIPS.sum((1, 2), dtype=float), strict=True))
    solution = mx.solve([mx.margin("matrix") == totals], prior=read_table(demand, matrix="*"))
    solution.save(tmp_path / "out.omx", dtype=np.float32)
    with h5py.File(tmp_path / "out.omx") as file:
        assert list(file["lookup"]) == ["taz"] and file["data/car"].dtype == np.float32
        assert np.allclose([file["data"][name] for name in NAMES], 2 * TRIPS)


@pytest.mark.parametrize(("suffix", "option"), [(".omx", "matrix"), (".npz", "matrix"), (".xlsx", "sheet")])
@pytest.mark.parametrize(("axis", "split"), [("matrix", None), ("sheet", "*"), ("mode", "mode")])
def test_a_table_is_split_on_an_axis_wherever_it_lies(suffix, option, axis, split, tmp_path):
    table = Grid(np.moveaxis(TRIPS, 0, 1), (ZONES, NAMES, ZONES), ("origin", axis, "destination"))
    write_table(tmp_path / f"t{suffix}", table, **{option: split})
    back = read_data(tmp_path / f"t{suffix}", **{option: "*"})
    assert back.names[:2] == (option, "origin") and back.labels[0] == NAMES
    assert np.array_equal(back.values, TRIPS)


def test_sheets_are_matched_by_label(tmp_path, cells):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame([["These figures are provisional"]]).to_excel(book, header=False, index=False)
        pd.Series({"A": 1, "B": 2}, name="trips").to_excel(book, sheet_name="AM")
        pd.Series({"C": 5, "A": 3}, name="trips").to_excel(book, sheet_name="PM")
    data = read_data(tmp_path / "t.xlsx", sheet="*", ndim=2)
    assert cells(data) == {("AM", "A"): 1, ("AM", "B"): 2, ("PM", "C"): 5, ("PM", "A"): 3}
    write_table(tmp_path / "back.xlsx", data)
    assert cells(read_data(tmp_path / "back.xlsx", sheet="PM")) == {"C": 5, "A": 3}
    write_table(tmp_path / "t.xlsx", np.eye(3), sheet="matrix")
    with pytest.raises(mx.ModelError, match=r"'AM' has the shape \(2,\), and 'matrix' \(3, 3\)"):
        read_data(tmp_path / "t.xlsx", sheet="*")


@pytest.mark.parametrize("suffix", [".omx", ".npy", ".npz", ".mtx", ".csv", ".parquet", ".xlsx"])
def test_single_precision_is_written_on_request(suffix, tmp_path):
    values, path = np.array([[1 / 3, 2], [0.1, 1e-7]]), tmp_path / f"t{suffix}"
    write_table(path, values, dtype="float32")
    back = read_data(path).values
    assert np.array_equal(back.astype(np.float32), values.astype(np.float32)) and float(back[0, 0]) != 1 / 3
    with pytest.raises(mx.ModelError, match="too large for float32"):
        write_table(path, values * 1e39, dtype="float32")


@pytest.mark.parametrize("suffix", [".omx", ".npy"])
def test_single_precision_needs_no_second_table(suffix, tmp_path):
    values, path = np.ones((2000, 2000)), tmp_path / f"t{suffix}"
    tracemalloc.start()
    write_table(path, values, dtype="float32")
    written = tracemalloc.get_traced_memory()[1]
    assert read_table(path).to_numpy().dtype == np.float32
    read = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert written < 0.2 * values.nbytes and read < 0.7 * values.nbytes


@pytest.mark.parametrize("suffix", [".csv.gz", ".tsv.gz", ".csv.bz2", ".csv.xz", ".zip", ".csv.zip"])
def test_compressed_text_both_ways(suffix, tmp_path):
    frame, path = pd.DataFrame([[1.5, 2], [3, 4]], ["a", "b"], ["x", "y"]), tmp_path / f"t{suffix}"
    separator = "\t" if "tsv" in suffix else ","
    write_table(path, frame)
    assert pd.read_csv(path, index_col=0, sep=separator).to_dict() == frame.to_dict()
    (2 * frame).to_csv(path, sep=separator)
    assert read_table(path).to_dict() == (2 * frame).to_dict()


def test_the_limit_is_on_what_the_text_unpacks_to(saved, monkeypatch):
    path = saved(gzip.compress(b"1\n" * 5000), "t.csv.gz")
    monkeypatch.setattr(delimited, "_UNMEASURED_BYTES", 100)
    assert read_data(path).shape == (5000,)
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 9_999)
    with pytest.raises(mx.ModelError, match="unpacks to more than 9,999 bytes"):
        read_data(path)


def test_an_archive_of_several_files_is_neither_guessed_at_nor_emptied(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("am.csv", "1\n")
        archive.writestr("pm.csv", "2\n")
    with pytest.raises(mx.ModelError, match=r"not 'am\.csv' and 'pm\.csv'"):
        read_data(tmp_path / "t.zip")
    with pytest.raises(mx.ModelError, match="would be lost"):
        write_table(tmp_path / "t.zip", np.eye(2))
