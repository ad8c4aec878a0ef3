"""A save replaces only what it names, and one that fails leaves the old file and nothing else."""

import signal
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.chart import BarChart, Reference
from scipy import sparse

from maxent_cvx import ModelError
from maxent_cvx.cli import main
from maxent_cvx.files import read_data, read_table, write_table

TABLE = pd.DataFrame([[1 / 3, 2.0], [0.1 + 0.2, 4.0]], ["11", "12"], ["11", "12"])
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")


@pytest.fixture
def demand(tmp_path):
    with h5py.File(tmp_path / "demand.omx", "w") as file:
        file["data/car"], file["data/bus"], file["lookup/taz"] = np.eye(2), np.ones((2, 2)), [11, 12]
        file["data/car"].attrs["period"] = "AM"
    return tmp_path / "demand.omx"


@pytest.mark.parametrize("name", ["new", "bus"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_matrix_joins_the_others_in_their_order(name, order, demand):
    write_table(demand, TABLE.iloc[::order], matrix=name)
    with h5py.File(demand) as file:
        assert set(file["data"]) == {"car", "bus", name} and list(file["lookup"]) == ["taz"]
        assert np.array_equal(file["data/car"], np.eye(2)) and file["data/car"].attrs["period"] == "AM"
        assert np.array_equal(file["data"][name], TABLE)


@pytest.mark.parametrize("table", [TABLE.rename(index={"11": "13"}), np.ones((3, 3))])
def test_a_matrix_of_other_zones_is_refused(table, demand):
    before = demand.read_bytes()
    with pytest.raises(ModelError, match="zones"):
        write_table(demand, table, matrix="new")
    assert demand.read_bytes() == before and list(demand.parent.iterdir()) == [demand]


@pytest.mark.parametrize("suffix", [".omx", ".xlsx", ".npz"])
def test_an_earlier_answer_alone_in_its_file_is_replaced(suffix, tmp_path):
    other = pd.DataFrame(np.eye(3), list("abc"), list("xyz"))
    for table in (TABLE, other, TABLE.iloc[::-1, ::-1], TABLE):
        write_table(tmp_path / f"t{suffix}", table)
        back = read_table(tmp_path / f"t{suffix}").rename(index=str, columns=str)
        assert back.to_dict() == table.to_dict()


@pytest.mark.parametrize(("suffix", "option"), [(".omx", "matrix"), (".xlsx", "sheet"), (".npz", "matrix")])
def test_members_are_added_and_replaced_one_by_one(suffix, option, tmp_path):
    path = tmp_path / f"t{suffix}"
    for name, factor in (("AM", 1), ("P&M", 2), ("night", 3), ("P&M", 4)):
        write_table(path, TABLE * factor, **{option: name})
    for name, factor in (("AM", 1), ("P&M", 4), ("night", 3)):
        assert np.array_equal(read_data(path, **{option: name}).values, TABLE * factor)


@pytest.mark.parametrize("second", [sparse.csr_array(np.ones((2, 2))), np.ones((2, 2))])
def test_a_sparse_archive_is_not_replaced_by_a_matrix_of_another_name(second, tmp_path):
    path = tmp_path / "t.npz"
    write_table(path, sparse.csr_array(np.eye(2)), matrix="car")
    with pytest.raises(ModelError, match="other arrays"):
        write_table(path, second, matrix="bus")
    with pytest.raises(ModelError, match="bus"):
        read_table(path, matrix="bus")
    assert np.array_equal(read_table(path, matrix="car").toarray(), np.eye(2))
    write_table(path, second, matrix="car")
    assert read_data(path).values.sum() == 4


def test_the_command_line_adds_a_matrix(demand, saved):
    totals = str(saved("zone,trips\n11,2\n12,6\n"))
    assert (
        main(["fit", "-q", "--rows", totals, "--cols", totals, "-o", str(demand), "--output-matrix", "new"])
        == 0
    )
    with h5py.File(demand) as file:
        assert len(file["data"]) == 3 and np.allclose(file["data/new"], [[0.5, 1.5], [1.5, 4.5]])


def test_a_workbook_keeps_its_charts_and_formulas(tmp_path):
    book, chart, path = openpyxl.Workbook(), BarChart(), tmp_path / "t.xlsx"
    book.active.append([1, 2])
    book.create_sheet("Sums").append(["=SUM(Sheet!A1:B1)"])
    chart.add_data(Reference(book.active, 1, 1, 2, 1))
    book["Sums"].add_chart(chart)
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        before = {
            name: archive.read(name) for name in archive.namelist() if "sheets/" in name or "chart" in name
        }
    write_table(path, TABLE, sheet="PM")
    with zipfile.ZipFile(path) as archive:
        assert {name: archive.read(name) for name in before} == before
    assert openpyxl.load_workbook(path).sheetnames == ["Sheet", "Sums", "PM"]
    for sheet in ("Sheet", "Sums"):  # the saved values of the formulas would be wrong, or the chart lost
        with pytest.raises(ModelError, match="Name another sheet"):
            write_table(path, TABLE, sheet=sheet)


def test_a_damaged_workbook_is_not_replaced(saved):
    with pytest.raises(ModelError, match="damaged"):
        write_table(saved(b"PK\x03\x04half", "t.xlsx"), TABLE)


def python(script, folder):
    return subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, timeout=120
    )


@posix
def test_a_full_disk_gives_one_line_and_keeps_the_old_file(tmp_path):
    suffixes = ["npy", "npz", "mtx", "csv", "parquet", "omx", "xlsx"]
    for suffix in suffixes:
        write_table(tmp_path / f"out.{suffix}", np.eye(2))
    for size in (20, 150):
        totals = np.random.default_rng(0).random(size)
        write_table(tmp_path / f"{size}.csv", pd.Series(totals).rename_axis("zone"))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    script = f"""
import resource, sys
from maxent_cvx.cli import main
sys.dont_write_bytecode = True
for totals, limit in (("150.csv", 20_480), ("20.csv", 1024)):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    for suffix in {suffixes}:
        print(main(["fit", "-q", "--rows", totals, "--cols", totals, "-o", "out." + suffix]))
"""
    done = python(script, tmp_path)
    assert (done.returncode, done.stdout.split()) == (0, ["2"] * 14), done.stderr
    assert [line.count("File too large") for line in done.stderr.splitlines()] == [1] * 14, done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@posix
def test_records_on_a_full_disk_leave_nothing(tmp_path):
    script = """
import resource, sys, numpy, pandas
from maxent_cvx import ModelError, files
sys.dont_write_bytecode = True
frame = pandas.DataFrame({"weight": numpy.random.default_rng(0).random(300)})
resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048))
for suffix in ("csv", "csv.gz", "zip", "xlsx", "parquet", "sav", "dta"):
    try:
        files.write_records("out." + suffix, frame)
    except ModelError:
        print("refused")
"""
    done = python(script, tmp_path)
    assert (done.stdout.split(), done.stderr) == (["refused"] * 7, "") and not list(tmp_path.iterdir())


@posix
def test_ctrl_c_inside_hdf5_keeps_the_old_file(demand):
    script = """
import os, signal, time, numpy
from maxent_cvx.files import omx, write_table
signal.signal(signal.SIGINT, signal.default_int_handler)
write = omx._Sink.write
def interrupted(self, data):
    omx._Sink.write = write
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(0.05)
    return write(self, data)
omx._Sink.write = interrupted
try:
    write_table("demand.omx", numpy.eye(2), matrix="new")
except KeyboardInterrupt:
    print("interrupted")
"""
    before, done = demand.read_bytes(), python(script, demand.parent)
    assert (done.returncode, done.stdout, done.stderr) == (0, "interrupted\n", "")
    assert demand.read_bytes() == before and list(demand.parent.iterdir()) == [demand]


@posix
def test_termination_leaves_no_temporary_file(tmp_path):
    script = """
import signal
from maxent_cvx import files
with files.written_together():
    files.write_text("one.html", "whole")
    with files.atomic_write("two.csv"):
        signal.raise_signal(signal.SIGTERM)
"""
    assert python(script, tmp_path).returncode == -signal.SIGTERM
    assert not list(tmp_path.iterdir())
