"""A row or column is dropped or taken for labels only on clear evidence. Otherwise an option is asked for."""

from decimal import Decimal

import h5py
import numpy as np
import pandas as pd
import pytest

import maxent_cvx as mx
from maxent_cvx.cli import main
from maxent_cvx.files import read_axis, read_data, read_labels, read_table


def lines(text):
    return text.replace(" / ", "\n") + "\n"


def grid(rows, columns, values):
    return {(r, c): v for r, row in zip(rows, values, strict=True) for c, v in zip(columns, row, strict=True)}


VECTORS = [
    ('"","zone","trips" / "1",3,10 / "2",1,20 / "3",2,70', {"3": 10, "1": 20, "2": 70}),
    ('"zone" "trips" / "1" 3 10 / "2" 1 20 / "3" 2 70', {"3": 10, "1": 20, "2": 70}),
    (",zone,jobs / 4,B,10 / 0,A,20", {"B": 10, "A": 20}),
    ("trips,zone / 10,102 / 20,101", {"102": 10, "101": 20}),
    ("New York,2000 / Boston,650 / New Haven,2700", {"New York": 2000, "Boston": 650, "New Haven": 2700}),
    ("Under 5,300 / 5-14,650 / 15+,2700", {"Under 5": 300, "5-14": 650, "15+": 2700}),
    ("state,2020 / Ohio,11799 / Utah,3271", {"Ohio": 11799, "Utah": 3271}),
    (
        "industry,jobs / Farming,120 / Retail,610 / Health,390 / All other industries,1005",
        {"Farming": 120, "Retail": 610, "Health": 390, "All other industries": 1005},
    ),
    ("z,n / A,5 / B,10 / C,20 / All Saints,30", {"A": 5, "B": 10, "C": 20, "All Saints": 30}),
    ("z,n / A,5 / B,10 / C,20 / All ages,35", {"A": 5, "B": 10, "C": 20}),
    ("z,n / A,5 / B, / C,20 / Total,35", {"A": 5, "B": None, "C": 20}),
    (
        "z,n / Farming,1 / Activities of households as employers,",
        {"Farming": 1, "Activities of households as employers": None},
    ),
    ("z,n / A,1 / (not stated),", {"A": 1, "(not stated)": None}),
    ("z,n / A,1 / B,2 / Figures are rounded", {"A": 1, "B": 2}),
    ("total / 5 /  / 7 / 8", {0: 5, 1: None, 2: 7, 3: 8}),
    ("5 /  / 7", {0: 5, 1: None, 2: 7}),
    ("total, / 5, / , / 7, / 8,", {0: 5, 1: None, 2: 7, 3: 8}),
    ("Trips, by zone /  / total / 5 / 7", {0: 5, 1: 7}),
    ("Trips by zone /  / 5 / 7 / 8", {0: 5, 1: 7, 2: 8}),
    ("Report / Exported,2024-05-01 /  / 5 / 7 / 8", {0: 5, 1: 7, 2: 8}),
    ("total / 5 / 7 / 8 /  / Source: ONS, 2020", {0: 5, 1: 7, 2: 8}),
    ("2.5, / 7, / 8,", {0: 2.5, 1: 7, 2: 8}),
    ("zone,cap /  / 1, / 2, / 3,", {"1": None, "2": None, "3": None}),
    ("zone,trips / 1,50 /  / 2, / 3, / 4,", {"1": 50, "2": None, "3": None, "4": None}),
]


@pytest.mark.parametrize("ndim", [None, 1])
@pytest.mark.parametrize(("text", "expected"), VECTORS)
def test_a_list_keeps_every_row_and_its_labels(text, expected, ndim, saved, cells):
    assert cells(read_data(saved(lines(text)), ndim=ndim)) == expected


TITANIC = grid(["1st", "2nd"], ["Male", "Female"], [[180, 145], [179, 106]])
MATRICES = [
    ('"Male" "Female" / "1st" 180 145 / "2nd" 179 106', TITANIC),
    ('"Male","Female" / "1st",180,145 / "2nd",179,106', TITANIC),
    ("Male\tFemale / 1st\t180\t145 / 2nd\t179\t106", TITANIC),
    ('"1" "2" / "1" 5 6 / "2" 7 8', grid("12", "12", [[5, 6], [7, 8]])),
    ('"4" "5" "6" / "1" 5 6 1 / "2" 7 8 2', grid("12", "456", [[5, 6, 1], [7, 8, 2]])),
    (",o,d,trips / 0,a,b,5 / 2,b,a,6 / 3,b,b,7", {("a", "b"): 5, ("b", "a"): 6, ("b", "b"): 7}),
    (",origin,destination,x / 0,1,2,5 / 2,2,1,6", {("1", "2"): 5, ("2", "1"): 6}),
    (",Industry,Services / 1,10,20 / 2,30,40", grid("12", ["Industry", "Services"], [[10, 20], [30, 40]])),
    (",1,2 / 1,,5 / 2,5,", grid("12", "12", [[None, 5], [5, None]])),
    (
        "0,5,7,9 / 5,0,3,4 / 7,3,0,2 / 9,4,2,0",
        grid(range(4), range(4), [[0, 5, 7, 9], [5, 0, 3, 4], [7, 3, 0, 2], [9, 4, 2, 0]]),
    ),
    (
        "m16,car / 0.5,771 / 1.5,125 / 0.5,864",
        grid(range(3), ["m16", "car"], [[0.5, 771], [1.5, 125], [0.5, 864]]),
    ),
    ("Band,a,b / 7,0.5,1.5 / 3,2.5,3.5", grid("73", "ab", [[0.5, 1.5], [2.5, 3.5]])),
    (
        "o,d,n / a,x,1 / a,y,2 / a,Total,3 / b,x,4 / b,Total,4 / Total,Total,7",
        {("a", "x"): 1, ("a", "y"): 2, ("b", "x"): 4},
    ),
]


@pytest.mark.parametrize(("text", "expected"), MATRICES)
def test_a_matrix_keeps_every_cell_and_its_labels(text, expected, saved, cells):
    assert cells(read_data(saved(lines(text), "table.txt"), ndim=2)) == expected


COUNTS = "m16,m25,car / 671,771,944 / 887,125,104 / 671,864,110"
DOUBTS = [
    ("Industry,120 / Farming,45 / Public services,610", {"header": 0}, 775),
    ("Industry,2000 / Farming,450 / Services,6100", {"header": 0}, 8550),
    ("Industry,10,30 / Farming,4,5 / Public services,6,1", {"header": 0}, 56),
    ("New York,2000 / Boston,650 / Chicago,2700", {"header": 0}, 5350),
    ("A, / B,20 / C,30", {"header": 0}, 50),
    ("Trips /  / 5 / 7 / 8", {"range": "3:"}, 20),
    ("Trips /  / 5 / 7 / 8", {"header": 1}, 20),
    (",1,2,3 / 4,,5,6 / 7,8,,9 / 1,2,3,", {"header": 0}, 51),
    (",5,7,9 / 5,,3,4 / 7,3,,2 / 9,4,2,", {"header": 0}, 60),
    ("z,n / A,10 / B,20 / All Saints,30", {"totals": "keep"}, 60),
    ("z,n / Aisne,10 / Oise,20 / Somme,30", {"totals": "keep"}, 60),
    ("firm,n / Shell,40 / Total,9 / BP,39", {"totals": "keep"}, 88),
    ("firm,n / Shell,40 / BP,39 / Total,9", {"totals": "keep"}, 88),
    ("firm,BP,Total,Eni / BP,,4,5 / Total,6,,7 / Eni,1,2,", {"totals": "keep"}, 25),
    ("sector,A,B,Total,Exports / A,1,2,3,9 / B,4,6,10,8", {"square": True}, 13),
    ("origin,North,South,Isles / North,100,30,<5 / South,40,300,<5 / Isles,5,9,70", {"zero": "<5"}, 554),
    ("origin,North,Isles,South / North,100,<5,30 / South,40,<5,300 / Isles,5,70,9", {"zero": "<5"}, 554),
    ("zone,ferry,car,bus / A,<5,1,2 / B,<5,3,4", {"zero": "<5"}, 10),
    ("zone,car,bus,ferry / A,1,2,x / B,3,4,x", {"zero": "x"}, 10),
    ("band,own,rent / 0.5,1.0,2.0 / 1.5,3.0,4.5", {"keys": "band"}, 10.5),
    (COUNTS, {"layout": "bare"}, 5147),
    (COUNTS.replace("671,864", "672,864"), {"layout": "bare"}, 5148),
]


@pytest.mark.parametrize("read", [read_table, read_data])
@pytest.mark.parametrize(("text", "advice", "total"), DOUBTS)
def test_a_doubt_is_refused_with_advice_that_settles_it(text, advice, total, read, saved):
    path, [(name, value)] = saved(lines(text)), advice.items()
    with pytest.raises(mx.ModelError, match=f"{name}={value!r}"):
        read(path)
    assert np.nansum(read(path, **advice).values) == total


def test_a_named_total_can_be_dropped_unchecked(saved, cells):
    assert cells(read_data(saved(lines("z,n / A,1 / B,2 / Total,9")), totals="drop")) == {"A": 1, "B": 2}


def test_another_column_may_show_that_a_row_is_a_total(saved, cells):
    path = saved(lines("zone,trips,cost / A,10,2.5 / B,30,4.5 / Total,40,4"))
    assert cells(read_data(path, column="cost")) == {"A": 2.5, "B": 4.5}


def test_a_firm_named_total_is_not_dropped_from_labels(saved):
    with pytest.raises(mx.ModelError, match="totals='keep'"):
        read_labels(saved(lines("firm,country / Shell,UK / Total,France")))
    with pytest.raises(mx.ModelError, match="totals='keep'"):
        read_axis(saved(lines("firm,n / Shell,40 / Total,9")))


def test_a_grouping_that_may_have_no_headings(saved, cells):
    path = saved(lines("Oslo,East / Bergen,West / Molde,West"))
    with pytest.raises(mx.ModelError, match="header=0"):
        read_labels(path)
    assert cells(read_labels(path, header=0))["Oslo"] == "East"


def test_an_id_keeps_its_zeros_in_any_column(saved):
    assert list(read_table(saved(lines("weight,sex,id / 1.5,f,007 / 2.5,m,010")))["id"]) == ["007", "010"]


@pytest.mark.parametrize("zones", [["2", "1"], ["South", "North"]])
@pytest.mark.parametrize("column", [[], ["--column", "population"]])
def test_totals_match_by_code_or_by_name(zones, column, saved, tmp_path):
    totals = saved(lines("code,name,population / 1,North,10 / 2,South,20"))
    prior = saved(lines(f"zone,{zones[0]},{zones[1]} / {zones[0]},1,1 / {zones[1]},1,1"), "prior.csv")
    expected = np.outer([20, 10], [20, 10]) / 30
    known = read_table(totals)
    solution = mx.solve([mx.row_sum() == known, mx.col_sum() == known], prior=read_table(prior))
    assert np.allclose(solution.values, expected)
    flags = [word.replace("--", side) for side in ("--rows-", "--cols-") for word in column]
    arguments = ["--rows", totals, "--cols", totals, "--prior", prior, "-o", tmp_path / "out.csv", *flags]
    assert main(["fit", "-q", *map(str, arguments)]) == 0
    assert np.allclose(read_table(tmp_path / "out.csv").loc[zones, zones], expected)


@pytest.mark.parametrize("text", [str, np.bytes_, lambda word: np.array([word.encode()])])
def test_omx_lookups_as_r_writes_them(text, tmp_path):
    with h5py.File(tmp_path / "t.omx", "w") as file:
        file["data/m"], file["lookup/short"] = np.eye(2), [1]
        for name, zones, side in (("home", [2, 1], "row"), ("work", [1, 2], "col")):
            file[f"lookup/{name}"] = zones
            file[f"lookup/{name}"].attrs["DIM"] = text(side)
    for options in ({}, {"lookup": "home"}, {"lookup": ["home", "work"]}):
        assert read_data(tmp_path / "t.omx", **options).labels == ((2, 1), (1, 2))
    with pytest.raises(mx.ModelError, match="'short' does not fit"):
        read_data(tmp_path / "t.omx", lookup="short")


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(np.arange(9).reshape(3, 3), range(1, 4), range(1, 4)),
        pd.DataFrame(np.arange(6).reshape(3, 2)),
        pd.DataFrame({"a": [1, 2], "b": [3, 5]}, pd.period_range("2020Q1", periods=2, freq="Q")),
        pd.DataFrame({"a": [Decimal("1.234"), Decimal("2.000")], "b": [3, 5]}, ["x", "y"]),
    ],
)
def test_parquet_is_read_as_pandas_reads_it(frame, tmp_path):
    frame.to_parquet(tmp_path / "t.parquet")
    data = read_data(tmp_path / "t.parquet")
    assert data.labels == tuple(tuple(map(str, axis)) for axis in frame.axes)
    assert np.array_equal(data.values, frame.to_numpy(float))


@pytest.mark.parametrize(("label", "encoding"), [("Łódź", "cp1250"), ("Москва", "cp1251")])
def test_text_that_is_not_unicode_is_said_to_be_in_doubt(label, encoding, saved):
    path, garbled = saved(f"zone,n\n{label},1\n".encode(encoding)), label.encode(encoding).decode("cp1252")
    with pytest.warns(UnicodeWarning, match=f"Windows-1252, giving '{garbled}'.*encoding"):
        assert garbled in read_data(path).notes[0]
    data = read_data(path, encoding=encoding)
    assert data.labels == ((label,),) and not data.notes


def test_matrix_market_numbers_are_read_to_their_end(saved):
    head = "%%MatrixMarket matrix coordinate real general\n% made, by hand\n1 1 1\n1 1 "
    assert read_data(saved(f"{head}1.5D+02\n", "t.mtx")).values.tolist() == [150]
    for number in ("1,5", "1.5+100", "1.5Q2"):
        with pytest.raises(mx.ModelError, match="line 4"):
            read_data(saved(f"{head}{number}\n", "t.mtx"))


@pytest.mark.parametrize(
    ("text", "ndim", "expected"),
    [
        ("size,zone,own,rent / 1,7,5.5,2 / 1,3,4.5,1", 3, {("1", "7", "own"): 5.5, ("1", "3", "rent"): 1}),
        ("jobs,origin,destination / 734,1,1 / 782,1,2", 2, {("1", "1"): 734, ("1", "2"): 782}),
    ],
)
def test_a_column_of_values_is_never_a_key(text, ndim, expected, saved, cells):
    assert expected.items() <= cells(read_data(saved(lines(text)), ndim=ndim)).items()


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("Trips, by zone\n5\n7\n8\n", "2:4"),
        ("Table 4\nTrips\nOslo, all modes\n\n5\n7\n8\n", "5:7"),
        ("trips\n5\n7\n8\n\nONS, 2020\n", "2:4"),
    ],
)
def test_a_comma_in_prose_does_not_turn_lone_numbers_into_labels_or_titles(text, lines, saved):
    with pytest.raises(mx.ModelError, match=f"range='{lines}'"):
        read_data(saved(text))
    assert read_data(saved(text), range=lines).values.tolist() == [5, 7, 8]
