import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

FILES = {
    "homes.csv": "id,tenure,rent,w,r1\n007,own,,1.50,1\n008,own,0.10,1.50,3\n7,rent,1e3,1,2\n",
    "persons.csv": "id,age\n007,old\n008,old\n008,young\n7,young\n",
    "targets.csv": "variable,level,percent\ntenure,own,50\ntenure,rent,50\n",
    "zones.csv": "zone,tract,homes\n01,T,2\n02,T,3\n",
    "by_zone.csv": "zone,variable,level,count\n01,tenure,rent,2\n02,tenure,rent,0\n",
    "by_tract.csv": "tract,variable,level,count\nT,age,young,5\n",
}
RAKE = "rake --records homes.csv --targets targets.csv --weight w"
SYNTHESIZE = "synthesize --records homes.csv --id id --zones zones.csv --total homes --controls by_zone.csv"


@pytest.fixture(autouse=True)
def inputs(run):
    for name, text in FILES.items():
        Path(name).write_text(text)


def lines(name):
    return Path(name).read_text(encoding="utf-8-sig").splitlines()


def test_rake_writes_the_records_as_they_were_with_their_weights(run):
    run(f"{RAKE} --replicates r1 -o out.csv --report page.html")
    assert [line.rsplit(",", 2)[0] for line in lines("out.csv")] == lines("homes.csv")
    assert_allclose(pd.read_csv("out.csv")[["raked_weight", "raked_r1"]], [[1, 0.75], [1, 2.25], [2, 3]])
    assert "tenure" in Path("page.html").read_text(encoding="utf-8")


def test_rake_with_members(run):
    Path("targets.csv").write_text(
        "variable,level,count\nage,old,5\nage,young,7\ntenure,own,5\ntenure,rent,4\n"
    )
    run(f"{RAKE} --members persons.csv --id id -o out.csv")
    assert_allclose(pd.read_csv("out.csv").raked_weight, [2, 3, 4], rtol=1e-7)


def test_rake_replaces_no_column_and_no_input(run):
    run(f"{RAKE} -o once.csv")
    again = "rake --records once.csv --targets targets.csv -o twice.csv"
    assert "--name" in run(again, code=2).err
    run(f"{again} --name second")
    assert lines("twice.csv")[0].endswith("raked_weight,second")
    assert "is an input" in run(f"{RAKE} -o homes.csv", code=2).err


def test_bounds_that_cannot_be_kept_are_a_conflict(run):
    assert "bounds" in run(f"{RAKE} --bounds 0.9 1.1 -o out.csv", code=3).err
    assert not Path("out.csv").exists()


def test_synthesize_writes_households_members_and_the_fit(run):
    printed = run(
        f"{SYNTHESIZE} --controls by_tract.csv --members persons.csv -o out.csv --fit-output fit.csv --json"
    )
    records = lines("homes.csv")
    assert lines("out.csv")[1:] == [f"01,{records[3]},{k}" for k in (1, 2)] + [
        f"02,{records[2]},{k}" for k in (3, 4, 5)
    ]
    assert lines("out_members.csv")[:4] == [
        "zone,id,age,synthetic_household",
        "01,7,young,1",
        "01,7,young,2",
        "02,008,old,3",
    ]
    assert list(pd.read_csv("fit.csv").value) == [2, 0, 5]
    assert [row["absolute_miss"] for row in json.loads(printed.out)["fit"]] == [0, 0]


def test_synthesize_writes_nothing_on_bad_input(run):
    Path("persons.csv").write_text("id,age\n07,old\n")
    assert "'07'" in run(f"{SYNTHESIZE} --members persons.csv -o out.csv", code=2).err
    assert not list(Path().glob("out*"))


def test_codes_with_a_decimal_point_keep_their_digits(run):
    Path("zones.csv").write_text("zone,homes\n4001.10,2\n4001.1,1\n")
    Path("by_zone.csv").write_text("zone,variable,level,count\n4001.10,tenure,rent,2\n4001.1,tenure,rent,1\n")
    run(f"{SYNTHESIZE} -o out.csv")
    assert [line.split(",")[0] for line in lines("out.csv")[1:]] == ["4001.10", "4001.10", "4001.1"]


def test_a_percentage_is_no_sd_for_a_count(run):
    Path("targets.csv").write_text("variable,level,count,sd\ntenure,own,50,5%\ntenure,rent,50,5%\n")
    assert "sd is a percentage" in run(f"{RAKE} -o out.csv", code=2).err


@pytest.mark.parametrize(
    ("column", "own", "rent", "sd"),
    [("percent", "90", "10", "2%"), ("percent", "90%", "10%", "2"), ("share", "0.9", "0.1", "2%")],
)
def test_an_sd_is_in_points_with_or_without_its_sign(run, column, own, rent, sd):
    Path("targets.csv").write_text(
        f"variable,level,{column},sd\ntenure,own,{own},{sd}\ntenure,rent,{rent},{sd}\n"
    )
    printed = run(f"{RAKE} --bounds 1 1 -o out.csv").out
    assert "χ² = 112.5 " in printed  # each share is held 15 points from its target
    assert "prior-sd" not in printed
