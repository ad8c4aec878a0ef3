"""Records are read with every row, and each column that is not touched is written back as it was."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from maxent_cvx import ModelError
from maxent_cvx.files import delimited, read_records, read_table, sheet, write_records

SURVEY = (
    "id,country,size,income,share,phone,remark,serial,Total\n"
    '007,NA,1,1200.50,1e-3,+4755,"said ""no"", twice",12345678901234567890,1\n'
    "010,Tromsø,4+,,0.10,+4766,=A1,2,2\n"
    ",SE,2,NA,2,,,3,3\n"
)


@pytest.mark.parametrize("copies", [1, 400])
def test_text_comes_back_byte_for_byte(copies, saved, tmp_path, monkeypatch):
    heading, *rows = SURVEY.splitlines(keepends=True)
    if copies > 1:  # so that it cannot be read row by row
        monkeypatch.setattr(delimited, "LARGE_TEXT", 0)
        monkeypatch.setattr(sheet, "MAX_SHEET_CELLS", 500)
    records = read_records(saved(heading + "".join(rows) * copies))
    assert list(records["id"][:2]) == ["007", "010"] and list(records["size"][:3]) == ["1", "4+", "2"]
    assert records["country"][0] == "NA" and records["serial"][0] == "12345678901234567890"
    assert np.array_equal(records["income"][:3], [1200.5, np.nan, np.nan], equal_nan=True)
    assert records["Total"].dtype == np.int64
    write_records(tmp_path / "out.csv", records.assign(raked=1 / 3), like=records)
    expected = heading[:-1] + ",raked\n" + "".join(f"{row[:-1]},{1 / 3}\n" for row in rows) * copies
    assert (tmp_path / "out.csv").read_text("utf-8") == expected


def test_rows_may_be_drawn_and_columns_changed(saved, tmp_path):
    records = read_records(saved("id;cost;n\n01;1.200,50;5\n02;0,50;6\n"))
    assert list(records["cost"]) == [1200.5, 0.5]
    drawn = records.loc[[1, 1, 0]].assign(n=[1.234, 2.5, 3])
    write_records(tmp_path / "out.csv", drawn, like=records)
    assert (tmp_path / "out.csv").read_text() == "id;cost;n\n02;0,50;1,2340\n02;0,50;2,5\n01;1.200,50;3\n"
    write_records(tmp_path / "out.csv", drawn, like=records, delimiter=",")
    assert (tmp_path / "out.csv").read_text() == "id,cost,n\n02,0.5,1.234\n02,0.5,2.5\n01,1200.5,3\n"


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".zip", ".xlsx", ".parquet", ".sav", ".dta"])
def test_records_pass_through_every_format(suffix, saved, tmp_path):
    records = read_records(saved(SURVEY))
    write_records(tmp_path / f"out{suffix}", records, like=records)
    back = read_records(tmp_path / f"out{suffix}")
    assert back.astype(object).fillna("").to_dict() == records.astype(object).fillna("").to_dict()


@pytest.mark.parametrize(
    "text",
    [
        "Survey of 2026\n\nid,sex,weight\n1,f,2.5\n\n2,m,1\nSource: a panel\n",
        "id,sex,weight\n1,f,2.5\n2,m,1\nTotal,,3.5\n",
        "id,sex,weight\n,,persons\n1,f,2.5\n2,m,1\n",
        "sep=;\nid;sex;weight;\r\n1; f ;2,5;\r\n2;m;1;\r\n",
    ],
)
def test_what_lies_round_the_records_is_left_out(text, saved):
    assert read_records(saved(text)).to_dict("list") == {"id": [1, 2], "sex": ["f", "m"], "weight": [2.5, 1]}


def test_options_name_text_and_missing_answers(saved):
    records = read_records(saved("zone,sex,age\n1,NA,99\n2,m,40\n"), text=["zone"], missing=["NA", 99])
    assert records.isna().sum().tolist() == [0, 1, 1] and list(records["zone"]) == ["1", "2"]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a,b,a\n1,2,3\n", {}, "more than one column is 'a'"),
        ("firm,n\nShell,40\nTotal,9\n", {}, "totals='keep'"),
        ("id;n\n1;1.234\n", {}, "ambiguous"),
        ("id,n\n1,2\n", {"layout": "wide"}, "no option 'layout'"),
    ],
)
def test_doubtful_records_are_refused(text, options, cause, saved):
    with pytest.raises(ModelError, match=cause):
        read_records(saved(text), **options)


def test_new_text_is_no_formula(tmp_path):
    write_records(tmp_path / "t.csv", pd.DataFrame({"=x": ["@cmd", "-1+1", "-5"]}))
    assert (tmp_path / "t.csv").read_text() == "'=x\n'@cmd\n'-1+1\n-5\n"


def test_a_workbook_keeps_the_type_of_each_cell(tmp_path):
    rows = [
        ("id", "born", "owner", "size", "Total"),
        ("007", datetime.datetime(1980, 5, 1), True, 1, "Total"),
        ("8", datetime.datetime(1990, 1, 2, 12, 30), False, "4+", None),
    ]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    records = read_records(tmp_path / "in.xlsx")
    assert list(records["size"]) == ["1", "4+"] and records["born"][0] == "1980-05-01"
    write_records(tmp_path / "out.xlsx", records, like=records)
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values) == rows


def test_parquet_keeps_its_types(tmp_path):
    frame = pd.DataFrame({"n": pd.array([2**60 + 1, None]), "sex": pd.Categorical(["f", "m"])})
    frame.set_axis(pd.Index(["007", "8"], name="id")).to_parquet(tmp_path / "in.parquet")
    records = read_records(tmp_path / "in.parquet")
    write_records(tmp_path / "out.parquet", records, like=records)
    back = pd.read_parquet(tmp_path / "out.parquet")
    assert list(back["id"]) == ["007", "8"] and back[["n", "sex"]].equals(frame)


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_and_declared_missing_answers_are_kept(kind, tmp_path):
    refused = 9 if kind == "sav" else "a"
    stored = pd.DataFrame({"id": ["007", "8", "9"], "sex": [2, 1, refused], "age": [30, 99, 41.0]})
    labels = {"sex": {1: "male", 2: "female", refused: "refused"}, "age": {99: "99 or more"}}
    missing = {"missing_ranges" if kind == "sav" else "missing_user_values": {"sex": [refused]}}
    source, result = tmp_path / f"in.{kind}", tmp_path / f"out.{kind}"
    write, read = (getattr(pyreadstat, f"{verb}_{kind}") for verb in ("write", "read"))
    write(stored, source, column_labels={"sex": "Your sex"}, variable_value_labels=labels, **missing)
    records = read_records(source)
    assert list(records["sex"].cat.categories) == ["male", "female"] and list(records["age"]) == [30, 99, 41]
    assert list(records["sex"][:2]) == ["female", "male"] and records["sex"].isna()[2]
    assert read_table(source, column="age").to_dict() == {"007": 30, "8": 99, "9": 41}
    write_records(result, records.assign(raked=[0.1, 0.2, 0.3]), like=records)
    back, about = read(result, user_missing=True)
    assert back.to_dict("list") == stored.to_dict("list") | {"raked": [0.1, 0.2, 0.3]}
    assert about.variable_value_labels == labels and about.column_names_to_labels["sex"] == "Your sex"
    other = tmp_path / ("other.dta" if kind == "sav" else "other.sav")
    for path in (other, tmp_path / "other.csv"):
        write_records(path, records, like=records)
        assert list(read_records(path)["sex"][:2]) == ["female", "male"]


def test_a_heading_that_spss_cannot_hold_is_named(tmp_path):
    with pytest.raises(ModelError, match="my weight"):
        write_records(tmp_path / "t.sav", pd.DataFrame({"my weight": [1.0]}))
    assert not list(tmp_path.iterdir())


def test_a_truth_value_can_be_named_as_missing(tmp_path):
    pd.DataFrame({"asked": [True, False, True]}).to_parquet(tmp_path / "r.parquet")
    assert read_records(tmp_path / "r.parquet", missing=["False"]).asked.isna().tolist() == [
        False,
        True,
        False,
    ]
