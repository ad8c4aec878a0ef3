"""Workbooks, Parquet, OMX and arrays as other programs write them, and the limits on all files."""

import sys

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest

from maxent_cvx.errors import ModelError
from maxent_cvx.files import excel, read_data, reading, write_table
from maxent_cvx.model.data import Grid


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_sheets_and_ranges(workbook, cells):
    path = workbook(
        out=[["Trips"], [], ["zone", "n", None, "zone", "n"], [4071, 1.234, None, "A", 5]], back=[[1]]
    )
    with pytest.raises(ModelError, match=r"'out' and 'back'.*option sheet"):
        read_data(path)
    with pytest.raises(ModelError, match="Did you mean 'out'"):
        read_data(path, sheet="outs")
    assert cells(read_data(path, sheet="out", range="A:B")) == {"4071": 1.234}
    assert cells(read_data(path, range="out!$D$3:$E$4")) == {"A": 5}


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("#DIV/0!", "B3.*#DIV/0!"), ("=B2*2", "B3.*no saved value"), ("1.234", "B3.*ambiguous")],
)
def test_a_doubtful_cell_of_a_workbook_is_no_blank(cell, cause, workbook):
    with pytest.raises(ModelError, match=cause):
        read_data(workbook(data=[["zone", "n"], ["A", 1], ["B", cell]]))


def test_a_label_is_read_as_its_format_shows_it(workbook):
    path = workbook(data=[["zone", "n"], [7, 1], ["B", None]])
    book = openpyxl.load_workbook(path)
    book["data"]["A2"].number_format = "000"
    book.save(path)
    assert read_data(path).labels == (("007", "B"),)


@pytest.mark.parametrize("index", [["007", "NA"], [5, 3], range(1, 3)])
def test_parquet_from_pandas(index, tmp_path, cells):
    frame = pd.DataFrame({"a": [1, 2], "b": [0.5, None]}, pd.Index(index, name="zone"))
    frame.to_parquet(tmp_path / "t.parquet")
    p, q = map(str, index)
    assert cells(read_data(tmp_path / "t.parquet")) == {
        (p, "a"): 1,
        (p, "b"): 0.5,
        (q, "a"): 2,
        (q, "b"): None,
    }


def test_long_parquet_with_categories(tmp_path, cells):
    frame = pd.DataFrame({"sex": pd.Categorical(["f", "m", "f"]), "age": [1, 1, 2], "n": [5, 6, 7]})
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=2)
    assert cells(read_data(tmp_path / "t.parquet")) == {("f", "1"): 5, ("m", "1"): 6, ("f", "2"): 7}


def test_omx_lookups_and_missing_marks(tmp_path, cells):
    with h5py.File(tmp_path / "t.omx", "w") as file:
        file["data/car"] = [[1, -1], [3, 4]]
        file["data/car"].attrs["NA"] = -1
        file["lookup/taz"], file["lookup/district"] = [11, 12], [1, 1]
    with pytest.raises(ModelError, match="option lookup"):
        read_data(tmp_path / "t.omx")
    with pytest.raises(ModelError, match="repeats 1"):
        read_data(tmp_path / "t.omx", lookup="district")
    assert cells(read_data(tmp_path / "t.omx", lookup="taz")) == {
        (11, 11): 1,
        (11, 12): None,
        (12, 11): 3,
        (12, 12): 4,
    }
    assert cells(read_data(tmp_path / "t.omx", lookup="taz", exclude=11)) == {(12, 12): 4}


@pytest.mark.parametrize(("shuffle", "dtype"), [(True, "<f8"), (True, ">i2"), (False, ">f4")])
def test_a_large_compressed_omx_matrix(shuffle, dtype, tmp_path):
    values = np.random.default_rng(0).integers(0, 9, (1001, 1003)).astype(dtype)
    with h5py.File(tmp_path / "t.omx", "w") as file:
        file.create_dataset("data/m", data=values, chunks=(64, 300), compression=1, shuffle=shuffle)
    assert np.array_equal(read_data(tmp_path / "t.omx").values, values)


def test_omx_chunks_that_are_absent_or_not_compressed(tmp_path):
    with h5py.File(tmp_path / "t.omx", "w") as file:
        for name, chunks in (("absent", [(0, 0)]), ("raw", [(0, 0), (1, 0)])):
            matrix = file.create_dataset(
                f"data/{name}", (2, 2), float, chunks=(1, 2), compression=1, shuffle=True
            )
            for place in chunks:
                matrix.id.write_direct_chunk(place, np.array([1.0, 2.0]).tobytes(), filter_mask=3)
    assert read_data(tmp_path / "t.omx", matrix="*").values.tolist() == [[[1, 2], [0, 0]], [[1, 2], [1, 2]]]


def test_our_omx_follows_the_specification(tmp_path):
    write_table(
        tmp_path / "t.omx", Grid(np.eye(2), (("4071", "9"),) * 2, (None, None)), matrix="car", lookup="taz"
    )
    with h5py.File(tmp_path / "t.omx") as file:
        assert file.attrs["OMX_VERSION"] == b"0.2" and file.attrs["SHAPE"].tolist() == [2, 2]
        assert file["data/car"].chunks and file["lookup/taz"][()].tolist() == [4071, 9]


def test_a_pickled_array_is_not_loaded(tmp_path):
    np.save(tmp_path / "t.npy", np.array([{}], object))
    with pytest.raises(ModelError, match="cannot be read"):
        read_data(tmp_path / "t.npy")


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".parquet", ".omx", ".npy", ".npz", ".mtx"])
def test_a_file_of_another_format_is_named(suffix, saved):
    with pytest.raises(ModelError, match=rf"t\{suffix} cannot be read as"):
        read_data(saved("zone,n\nA,1\n", f"t{suffix}"))


@pytest.mark.parametrize(
    ("library", "name", "extra"), [("openpyxl", "t.xlsx", "excel"), ("h5py", "t.omx", "omx")]
)
def test_a_missing_extra_is_named(library, name, extra, saved, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ModelError, match=rf'pip install "\.\[{extra}\]"'):
        read_data(saved("", name))


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("tabel.csv", {}, "Did you mean 'table.csv'"),
        ("table.csv", {"colum": "n"}, "Did you mean 'column'"),
        ("table.csv", {"column": "trip"}, "Did you mean 'trips'"),
        ("table.csv", {"sheet": "a"}, "does not apply"),
        ("table.csv", {"blank": "none"}, "must be a number"),
        ("table.csv", {"layout": "tall"}, "choices"),
        ("table.csv", {"range": "A1-B2"}, "B3:K12"),
        ("table.csv", {"exclude": "Ashe"}, "Did you mean 'Ash'"),
    ],
)
def test_a_wrong_request_is_explained(name, options, cause, saved):
    with pytest.raises(ModelError, match=cause):
        read_data(saved("zone,trips\nAsh,1\n").with_name(name), **options)


def test_limits_are_checked_before_reading(tmp_path, saved, workbook, monkeypatch):
    with h5py.File(tmp_path / "t.omx", "w") as file:
        file.create_dataset("data/m", (10**6, 10**6), float, chunks=(10, 10))
    monkeypatch.setattr(excel, "MAX_UNPACKED_BYTES", 100)
    for path in (tmp_path / "t.omx", workbook(data=[[1]])):
        with pytest.raises(ModelError, match="limit"):
            read_data(path)
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 5)
    with pytest.raises(ModelError, match="limit"):
        read_data(saved("zone,n\nA,1\n"))


def test_a_cover_sheet_is_passed_over(tmp_path, cells):
    book = openpyxl.Workbook()
    book.active.append(["These figures are provisional."])
    book.create_sheet("Trips").append(["A", 5])
    book.save(tmp_path / "t.xlsx")
    assert cells(read_data(tmp_path / "t.xlsx")) == {"A": 5}


def test_numbers_that_parquet_holds_as_text(tmp_path):
    frame = pd.DataFrame({"o": list("abc"), "a": ["1", "", None], "b": ["$1", "$2", "$3"], "c": [None] * 3})
    frame.to_parquet(tmp_path / "t.parquet", index=False)
    expected = [[1, 1, np.nan], [np.nan, 2, np.nan], [np.nan, 3, np.nan]]
    assert np.array_equal(read_data(tmp_path / "t.parquet").values, expected, equal_nan=True)
