"""Wide, long and record tables are told apart."""

import numpy as np
import pandas as pd
import pytest

from maxent_cvx.errors import ModelError
from maxent_cvx.files import read_axis, read_data, read_labels, read_table, to_pandas, to_xarray
from maxent_cvx.model.data import Grid, Long, as_data

AM_PM = "o,d,am,pm\n1,1,5,6\n1,2,7,8\n2,1,9,4\n"


@pytest.mark.parametrize(
    ("text", "hints", "expected"),
    [
        ("1,2\n3,4\n", {}, {(0, 0): 1, (0, 1): 2, (1, 0): 3, (1, 1): 4}),
        ("1,2\n3,4\n", {"ndim": 1}, {"1": 2, "3": 4}),
        ("5\n6\n", {}, {0: 5, 1: 6}),
        ("5,6,7\n", {"ndim": 1}, {0: 5, 1: 6, 2: 7}),
        ("total\n5\n6\n", {}, {0: 5, 1: 6}),
        ("zone,1,2\n1,5,6\n2,7,8\n", {}, {("1", "1"): 5, ("1", "2"): 6, ("2", "1"): 7, ("2", "2"): 8}),
        (
            "zone,own,rent\n1,5,6\n2,5,8\n",
            {},
            {("1", "own"): 5, ("1", "rent"): 6, ("2", "own"): 5, ("2", "rent"): 8},
        ),
        ("A,B\n0.5,1\n2,3\n", {"ndim": 2}, {(0, "A"): 0.5, (0, "B"): 1, (1, "A"): 2, (1, "B"): 3}),
        ('"A","B"\n"A",1,2\n"B",3,4\n', {}, {("A", "A"): 1, ("A", "B"): 2, ("B", "A"): 3, ("B", "B"): 4}),
        ("origin,destination,x\n1,2,5\n2,1,6\n", {}, {("1", "2"): 5, ("2", "1"): 6}),
        ("p,q,x\n1,2,5\n2,1,6\n", {"axis_names": ["p", "q"]}, {("1", "2"): 5, ("2", "1"): 6}),
        ("p,q,x\n1,2,5\n2,1,6\n", {"layout": "long"}, {("1", "2"): 5, ("2", "1"): 6}),
        ("1,2,5\n2,1,6\n", {"layout": "long"}, {("1", "2"): 5, ("2", "1"): 6}),
        ("a,b,5\nb,a,6\n", {}, {("a", "b"): 5, ("b", "a"): 6}),
        ("sex,age,people\nf,1,5\nf,2,6\nm,1,7\n", {}, {("f", "1"): 5, ("f", "2"): 6, ("m", "1"): 7}),
        ("count,sex,job\n5,f,x\n6,m,x\n", {}, {("f", "x"): 5, ("m", "x"): 6}),
        (
            "link,origin,destination,fraction\n1,1,2,1\n2,2,1,1\n",
            {},
            {("1", "1", "2"): 1, ("2", "2", "1"): 1},
        ),
        (AM_PM, {"column": "pm"}, {("1", "1"): 6, ("1", "2"): 8, ("2", "1"): 4}),
        (AM_PM, {"column": "pm", "keys": "o", "repeated": "sum"}, {"1": 14, "2": 4}),
        ("zone,out,in\nA,1,2\nB,3,4\n", {"column": "in"}, {"A": 2, "B": 4}),
        ("code,name,total\nA,Ash,1\nB,Birch,2\n", {"ndim": 1}, {("A", "Ash"): 1, ("B", "Birch"): 2}),
        ("zone,a,b\nA,1,2\n", {"transpose": True}, {("a", "A"): 1, ("b", "A"): 2}),
        ("zone,A,x\nA,1,2\ny,3,4\n", {"square": True}, {("A", "A"): 1}),
        ("A,B,place\n1,2,A\n3,4,B\n", {}, {("A", "A"): 1, ("A", "B"): 2, ("B", "A"): 3, ("B", "B"): 4}),
        ("Place,2020,2021\nOslo,1,2\n", {}, {("Oslo", "2020"): 1, ("Oslo", "2021"): 2}),
        ("place,n\nOise,1\nSomme,7\nNord,2\n", {}, {"Oise": 1, "Somme": 7, "Nord": 2}),
        ("zone,year,pop\nA,2020,2\nB,2021,4\n", {}, {("A", "2020"): 2, ("B", "2021"): 4}),
        ("kind,n\nBonds,1\nBills,3\n\nNotes,2021\nSource,2021\n", {}, {"Bonds": 1, "Bills": 3}),
        ("kind,a,b\nBonds,1,2\nNotes,3,4\n", {"column": "b"}, {"Bonds": 2, "Notes": 4}),
        ("zone,a,Total\nA,1,1\nB,2,2\n", {}, {("A", "a"): 1, ("B", "a"): 2}),
        (
            ",f,,m,\nzone,own,rent,own,rent\nA,1,2,3,4\n",
            {},
            {("A", "f", "own"): 1, ("A", "f", "rent"): 2, ("A", "m", "own"): 3, ("A", "m", "rent"): 4},
        ),
    ],
)
def test_layouts(text, hints, expected, saved, cells):
    assert cells(read_data(saved(text), **hints)) == expected


@pytest.mark.parametrize(("text", "ndim"), [("zone,out,in\nA,1,2\nB,3,4\n", 1), (AM_PM, 2)])
def test_several_columns_of_values_ask_for_one(text, ndim, saved):
    with pytest.raises(ModelError, match="option column"):
        read_data(saved(text), ndim=ndim)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("o,d,trips\n1,2,5\n2,1,6\n1,2,7\n", {}),
        ("o,d,trips\n1,2,5\n2,1,6\n1,2,7\n", {"column": "trips"}),
        ("zone,own,rent\nA,1,2\nB,3,4\nA,5,6\n", {}),
        ("zone,out,in\nA,1,2\nB,3,4\nA,5,6\n", {"column": "out", "ndim": 1}),
    ],
)
def test_a_repeated_key_is_not_taken_for_another_layout(text, options, saved):
    with pytest.raises(ModelError, match="repeated, in lines 2 and 4"):
        read_data(saved(text), **options)


@pytest.mark.parametrize("hints", [{}, {"ndim": 1, "axis_names": ["record"]}])
@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("id,stype,pw\n9,E,2\n8,H,3\n7,E,4\n", ("9", "8", "7")),
        ("sex,stype,pw\nf,E,2\nf,H,3\nm,E,4\n", None),
        ("pw,stype\n2,E\n3,H\n4,E\n", None),
        ("stype,pw\nE,2\nH,3\nE,4\nTotal,9\n", None),
    ],
)
def test_the_columns_of_records_line_up(text, labels, hints, saved):
    weights = read_data(saved(text), column="pw", **hints)
    classes = read_labels(saved(text), column="stype", **hints)
    assert (weights.values.tolist(), classes.values.tolist()) == ([2, 3, 4], ["E", "H", "E"])
    assert weights.labels == classes.labels == (labels,)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("zone,district\n007,01\n8,1\n", {"007": "01", "8": "1"}),
        ("zone,district,\n1,East,\n2,West,\n", {"1": "East", "2": "West"}),
        ("b1,East\nb2,East\nb3,West\n", {"b1": "East", "b2": "East", "b3": "West"}),
        ("b1,West\nb2,East\nb3,East\n", {"b1": "West", "b2": "East", "b3": "East"}),
        ("block,side\nb1,NA\nb2,\nb1,NA\n", {"b1": "NA", "b2": None}),
        (
            ",A,B\nA,in,far\nB,far,in\n",
            {("A", "A"): "in", ("A", "B"): "far", ("B", "A"): "far", ("B", "B"): "in"},
        ),
        ("o,d,band\nA,A,in\nA,B,far\n", {("A", "A"): "in", ("A", "B"): "far"}),
    ],
)
def test_groupings(text, expected, saved, cells):
    assert cells(read_labels(saved(text))) == expected


def test_a_zone_in_two_districts_is_refused(saved):
    with pytest.raises(ModelError, match="'b1' is repeated"):
        read_labels(saved("zone,district\nb1,East\nb1,West\n"))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("zone\nA\nB\n", {}),
        ("A\nB\n", {}),
        ("zone,total\nA,1\nB,2\nTotal,3\n", {}),
        ("id,zone\n1,A\n2,B\n3,A\n", {"column": "zone"}),
        ("zone,A,B\nx,1,2\n", {"transpose": True}),
    ],
)
def test_the_labels_of_an_axis(text, options, saved):
    assert read_axis(saved(text), **options) == ["A", "B"]


def test_read_table_keeps_absent_cells_absent(saved, cells):
    series = read_table(saved("age,mode,count\nchild,walk,4\nadult,walk,3\nadult,drive,3\n"))
    data = as_data(series)
    assert cells(data) == {("child", "walk"): 4, ("adult", "walk"): 3, ("adult", "drive"): 3}
    assert data.names == ("age", "mode") and data.source.endswith("table.csv")
    assert "1 of the 4 combinations of labels is absent" in data.notes[-1]


def test_read_table_gives_frames_groupings_and_records(saved):
    assert read_table(saved("zone,a,b\nA,1,2\n")).loc["A", "b"] == 2
    assert read_table(saved("zone,district\n1,East\n2,West\n")).to_dict() == {"1": "East", "2": "West"}
    assert read_table(saved("zone,district\n1,01\n"), text=True).to_dict() == {"1": "01"}
    assert as_data(read_table(saved("1,2\n3,4\n"))).labels == (None, None)
    records = read_table(saved("id,sex,age,weight\n1,f,30,2.5\n2,m,40,1\n"))
    assert records.to_dict("list") == {"sex": ["f", "m"], "age": [30, 40], "weight": [2.5, 1]}


def test_pandas_and_xarray_views_are_labelled_copies():
    grid = Grid(np.arange(8.0).reshape(2, 2, 2), (("a", "b"), None, (7, 3)), ("x", None, "z"))
    series, array = to_pandas(grid), to_xarray(grid)
    assert series["b", 0, 3] == array.sel(x="b", col=0, z=3) == 5
    series.iloc[0] = array[0, 0, 0] = 99
    assert grid.values[0, 0, 0] == 0


@pytest.mark.parametrize("rows", [3, 9_000_000])
def test_a_sparse_table_is_a_wide_frame_with_zeros(rows):
    data = Long(
        np.array([5.0]), (np.array([1]), np.array([0])), (None, None), (None, None), sparse_shape=(rows, 3)
    )
    frame = to_pandas(data)
    assert isinstance(frame, pd.DataFrame) and frame.iloc[:2, :2].to_numpy().tolist() == [[0, 0], [5, 0]]


@pytest.mark.parametrize("names", [["country", "sector"], None])
def test_two_levels_on_both_sides_as_pandas_saves_them(names, tmp_path, cells):
    index = pd.MultiIndex.from_product([["NO", "SE"], ["farms", "mills"]], names=names)
    frame = pd.DataFrame(np.arange(16.0).reshape(4, 4), index, index)
    frame.to_csv(tmp_path / "t.csv")
    data = as_data(read_table(tmp_path / "t.csv"))
    assert cells(data) == {(*i, *j): frame.loc[i, j] for i in index for j in index} and data.row_levels == 2
