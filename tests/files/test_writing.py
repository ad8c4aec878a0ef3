"""What is written reads back unchanged, here and in other programs."""

import csv
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import sparse

from maxent_cvx.errors import ModelError
from maxent_cvx.files import atomic_write, read_data, read_table, write_columns, write_table
from maxent_cvx.files.words import protect, restore
from maxent_cvx.model.data import Grid, as_data

LABELS = (
    "007",
    "7",
    "NA",
    "=1+1",
    "-x",
    "-10",
    "@a",
    "'=b",
    "<script>",
    'a,"b";c',
    "Total",
    " pad ",
    "Å\nø",
    "#N/A",
)
NUMBERS = (0.1 + 0.2, 1 / 3, 5e-324, 1.7976931348623157e308, 1.234, 0.0, 123456789012345680.0)
TABULAR = [".csv", ".tsv", ".xlsx", ".parquet"]
with_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize("suffix", [*TABULAR, ".omx", ".npz"])
def test_awkward_labels_and_every_digit_read_back(suffix, tmp_path):
    grid = Grid(np.resize(NUMBERS, (len(LABELS),) * 2), (LABELS, LABELS[::-1]), ("origin", "destination"))
    write_table(tmp_path / f"t{suffix}", grid)
    back = read_data(tmp_path / f"t{suffix}")
    assert back.labels == grid.labels and back.names[0] == "origin"
    assert np.array_equal(back.values, grid.values)


label_lists = st.one_of(
    st.lists(st.integers(0, 20).map(str), min_size=1, max_size=4, unique=True),
    st.lists(
        st.sampled_from([*LABELS, "a", "b", "A", "0.5", "North", "South"]),
        min_size=1,
        max_size=4,
        unique=True,
    ),
)


@pytest.mark.parametrize("suffix", TABULAR)
@given(axes=st.lists(label_lists, min_size=1, max_size=3), named=st.booleans(), seed=st.integers(0, 99))
@with_files
def test_any_table_reads_back(suffix, axes, named, seed, tmp_path, cells):
    values = np.random.default_rng(seed).choice([1.0, 2.0, 1.234, 0.5], list(map(len, axes)))
    grid = Grid(values, tuple(axes), ("Band", "kind", "p")[: len(axes)] if named else (None,) * len(axes))
    write_table(tmp_path / f"t{suffix}", grid)
    assert cells(read_data(tmp_path / f"t{suffix}", ndim=len(axes))) == cells(grid)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".csv"])
@pytest.mark.parametrize("bands", [("7", "3", "12"), ("30", "10", "20")])
def test_the_first_release_left_the_corner_plain(suffix, bands, tmp_path):
    frame = pd.DataFrame({"band": bands, "own": [5.0, 9.0, 2.0], "rent": [4.0, 4.0, 1.0]})
    save = {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[suffix]
    save(tmp_path / f"t{suffix}", index=False)
    assert read_table(tmp_path / f"t{suffix}").to_dict() == frame.set_index("band").to_dict()


@pytest.mark.parametrize("suffix", TABULAR)
def test_a_saved_label_is_not_dropped_as_a_sum(suffix, tmp_path):
    series = pd.Series({"young": 1.0, "old": 2.0, "All": 3.0})
    write_table(tmp_path / f"t{suffix}", series)
    assert read_table(tmp_path / f"t{suffix}").to_dict() == series.to_dict()


def test_fractions_label_a_saved_long_table(saved, cells):
    path = saved("Band,kind,p,value\na,0.5,7,1.0\na,1.5,7,2.0\na,1.5,3,4.0\n")
    assert cells(read_data(path)) == {("a", "0.5", "7"): 1, ("a", "1.5", "7"): 2, ("a", "1.5", "3"): 4}


@given(st.text("'=+-@ \"0a\t") | st.text())
@settings(max_examples=300)
def test_protection_is_undone(label):
    assert restore(protect(label).strip()) == label


def test_no_label_is_a_formula(tmp_path):
    grid = Grid(np.ones((3, 1)), (("=SUM(A1)", "+cmd", "007"), ("@x",)), ("=name", None))
    write_table(tmp_path / "t.csv", grid)
    rows = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))
    assert not any(cell[0] in "=+@" for row in rows for cell in row)
    write_table(tmp_path / "t.xlsx", grid)
    column = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [(c.value, c.data_type) for c in column] == [
        (x, "s") for x in ("=name", "=SUM(A1)", "+cmd", "007")
    ]


def test_two_axes_are_wide_and_three_are_long(tmp_path):
    write_table(tmp_path / "t.csv", Grid(np.array([[1, 2]]), (("a",), ("x", "y")), ("from", "to")))
    assert (tmp_path / "t.csv").read_text() == "from,x,y\na,1,2\n"
    write_table(tmp_path / "t.csv", np.array([[[0.5, np.nan]]]), decimal=",")
    assert (tmp_path / "t.csv").read_text() == "row;col;axis2;value\n0;0;0;0,5\n0;0;1;\n"


@pytest.mark.parametrize("suffix", [*TABULAR, ".npz", ".mtx"])
def test_a_sparse_table_keeps_only_its_entries(suffix, tmp_path, cells):
    write_table(tmp_path / f"t{suffix}", sparse.csr_array([[0, 1 / 3], [2.0, 0]]))
    found = cells(read_data(tmp_path / f"t{suffix}"))
    assert {(int(i), int(j)): v for (i, j), v in found.items()} == {(0, 1): 1 / 3, (1, 0): 2}


def test_a_sparse_table_is_transposed_into_c_order(tmp_path):
    matrix = sparse.csr_array([[0, 1.5, 3], [2.0, 0, 0]])
    write_table(tmp_path / "t.npz", matrix)
    data = read_data(tmp_path / "t.npz", transpose=True)
    assert data.shape == (3, 2) and data.values.tolist() == [2, 1.5, 3]
    assert [codes.tolist() for codes in data.codes] == [[0, 1, 2], [1, 0, 0]]


def test_other_programs_read_our_arrays(tmp_path):
    matrix = sparse.csr_array([[0, 1.5], [2.0, 0]])
    for name in ("t.npz", "t.npy"):
        write_table(tmp_path / name, as_data(matrix))
    assert np.array_equal(sparse.load_npz(tmp_path / "t.npz").toarray(), np.load(tmp_path / "t.npy"))
    assert sparse.issparse(read_table(tmp_path / "t.npz"))
    assert read_table(tmp_path / "t.npz", text=True).to_dict() == {(0, 1): "1.5", (1, 0): "2"}


@pytest.mark.parametrize(
    ("suffix", "read"), [(".csv", pd.read_csv), (".xlsx", pd.read_excel), (".parquet", pd.read_parquet)]
)
def test_columns_of_samples(suffix, read, tmp_path):
    write_columns(tmp_path / f"t{suffix}", {"wind": [1.5, 2], "rain": [0, -3]})
    assert read(tmp_path / f"t{suffix}").to_dict("list") == {"wind": [1.5, 2], "rain": [0, -3]}


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "t.html"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "shape", "cause"),
    [
        ("t.xls", (2, 2), "extension"),
        ("no/t.csv", (2, 2), "does not exist"),
        ("t.omx", (2, 2, 2), "two axes"),
        ("t.xlsx", (1, 20_000), "16,384"),
    ],
)
def test_what_cannot_be_written_leaves_nothing(name, shape, cause, tmp_path):
    with pytest.raises(ModelError, match=cause):
        write_table(tmp_path / name, np.ones(shape))
    assert not list(tmp_path.iterdir())


def test_heavy_libraries_load_only_when_needed(tmp_path):
    script = """
import sys, numpy as np
from maxent_cvx.files import read_data, write_table
for size, unwanted in [(3, {"pandas", "scipy", "h5py", "openpyxl"}), (300, {"pandas", "scipy"})]:
    values = np.random.default_rng(0).random((size, size))
    write_table("t.csv", values)
    assert np.array_equal(read_data("t.csv").values, values)
    assert not unwanted & set(sys.modules), unwanted & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
