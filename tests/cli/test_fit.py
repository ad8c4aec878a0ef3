from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

FIT = "fit --no-cross-check -o out.csv --rows rows.csv"


def fitted():
    return pd.read_csv("out.csv", index_col=0)


def vectors(rows, cols):
    for name, values in (("rows.csv", rows), ("cols.csv", cols)):
        pd.Series(values, index=list("abcdef")[: len(values)], name="n").rename_axis("zone").to_csv(name)


def test_without_a_prior(run):
    run(f"{FIT} --cols cols.csv")
    assert_allclose(fitted(), [[18.6, 12.4], [12, 8]])


def test_a_prior_is_matched_by_label(run):
    Path("prior.csv").write_text(",rent,own\nsouth,2,1\nnorth,1,2\n")
    vectors([1, 1], [1, 1])
    Path("rows.csv").write_text("zone,n\nnorth,8\nsouth,15\n")
    Path("cols.csv").write_text("tenure,n\nown,7\nrent,16\n")
    run(f"{FIT} --cols cols.csv --prior prior.csv")  # the factors are (2, 3) and (1, 2)
    assert_allclose(fitted().loc[["north", "south"], ["own", "rent"]], [[4, 4], [3, 12]])


def test_a_prior_without_labels_takes_those_of_the_totals(run):
    np.save("prior.npy", [[1.0, 1.0], [0.0, 1.0]])
    run(f"{FIT} --cols cols.csv --prior prior.npy")
    assert fitted().loc["north"].to_dict() == pytest.approx({"own": 30.6, "rent": 0.4})


def test_totals_that_disagree_point_to_trust(run):
    assert "--trust rows" in run(f"{FIT} --cols short.csv", code=3).err
    assert not Path("out.csv").exists()


# With sd² = b, both sides move in proportion, and meet at the harmonic mean of their totals.
@pytest.mark.parametrize(("side", "total"), [("rows", 51), ("cols", 50), ("neither", 2 / (1 / 50 + 1 / 51))])
def test_trust(run, side, total):
    assert "Moved" in run(f"{FIT} --cols short.csv --trust {side}").out
    assert_allclose(fitted(), total * np.outer([31 / 51, 20 / 51], [0.6, 0.4]), rtol=1e-8)


def test_integer(run):
    vectors([4, 9], [8, 1, 1, 1, 1, 1])
    run(f"{FIT} --cols cols.csv --integer")
    assert Path("out.csv").read_text().splitlines()[1:] == ["a,4,0,0,0,0,0", "b,4,1,1,1,1,1"]


def test_rounded(run):
    vectors([4, 4, 4], [4, 4, 4])
    run(f"{FIT} --cols cols.csv --rounded --seed 2")
    assert set(fitted().to_numpy().flat) == {1, 2}
    assert list(fitted().sum()) == list(fitted().sum(axis=1)) == [4, 4, 4]


def test_signed(run):
    vectors([7.5, 14], [10, 11.5])
    Path("prior.csv").write_text(",a,b\na,4,-2\nb,2,6\n")
    assert "--signed" in run(f"{FIT} --cols cols.csv --prior prior.csv", code=2).err
    run(f"{FIT} --cols cols.csv --prior prior.csv --signed")
    assert_allclose(fitted(), [[8, -0.5], [2, 12]])


def test_symmetric_with_a_zero_diagonal(run):
    vectors([3, 4, 5], [3, 4, 5])
    run(f"{FIT} --cols cols.csv --symmetric --zero-diagonal")
    assert_allclose(fitted(), [[0, 1, 2], [1, 0, 3], [2, 3, 0]])


def test_reading_options_for_all_inputs_and_for_one(run):
    Path("ends.csv").write_text("zone;out;in\na;1.000;2.000\nb;3.000;2.000\n")
    prior = pd.DataFrame([["note", None, None], [None, "a", "b"], ["a", 1, None], ["b", 1, 1]])
    prior.to_excel("prior.xlsx", sheet_name="am", header=False, index=False)
    line = "fit -o out.csv --rows ends.csv --cols ends.csv --prior prior.xlsx --sheet am --prior-range A2:C4"
    assert "the option --rows-column, and" in run(line, code=2).err
    line += " --rows-column out --cols-column in --thousands . --delimiter ';'"
    assert "--prior-blank 0" in run(line, code=2).err
    run(line + " --prior-blank 0")
    assert_allclose(fitted(), [[1000, 0], [1000, 2000]])


def test_published_interbank_matrix(run, data):
    folder = data / "worked_examples" / "interbank"
    run(f"fit --rows {folder}/row_totals.csv --cols {folder}/col_totals.csv --zero-diagonal -o out.csv")
    assert_allclose(fitted(), pd.read_csv(folder / "published.csv", index_col=0), atol=0.005)


@pytest.mark.parametrize(
    ("prior", "advice"),
    [
        ("o,own,rent\nnorth,1,1\nsouth,1,-\n", '--prior-zero "-"'),
        ("o;own;rent\nnorth;1.200;1\nsouth;1;1\n", '--prior-decimal ","'),
        ("o,own,rent\nnorth,1,1\nsouth,1,signed=True\n", '--prior-zero "signed=True"'),
    ],
)
def test_the_advice_is_a_flag_that_works(prior, advice, run):
    Path("old.csv").write_text(prior)
    line = "fit --rows rows.csv --cols cols.csv --prior old.csv"
    assert advice in run(line, code=2).err
    run(f"{line} {advice}")


def test_labels_that_look_like_options_stay_as_they_are(run):
    Path("rows.csv").write_text("zone,trips\nmethod=1,31\nsigned=True,20\n")
    out = run("fit --rows rows.csv --cols cols.csv").out
    assert "method=1" in out and "signed=True" in out


def test_a_label_of_the_prior_with_no_total_is_named(run):
    Path("old.csv").write_text("o,own,rent\nnorth,1,2\nsouth,1,1\nAverage,1,1.5\n")
    Path("cols.csv").write_text("tenure,homes\nown,40\nrent,30\n")
    assert "row 'Average' got no total" in run("fit --rows rows.csv --cols cols.csv --prior old.csv").out


def test_totals_the_wrong_way_round(run):
    Path("old.csv").write_text("o,north,south\nown,1,2\nrent,1,1\n")
    line = "fit --rows rows.csv --cols cols.csv --prior old.csv"
    assert "Add --transpose" in run(line, code=2).err
    run(f"{line} --transpose")


@pytest.mark.parametrize(
    "outputs",
    ["-o old.csv --std row_sum --std-output s.omx", "--std-output old.csv -o t.xlsx --output-sheet a/b"],
)
def test_no_output_is_written_unless_all_can_be(outputs, run):
    Path("old.csv").write_text("as it was")
    before = set(Path().iterdir())
    run(f"fit --rows rows.csv --cols cols.csv --report page.html {outputs}", code=2)
    assert Path("old.csv").read_text() == "as it was" and set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("headings", "of_rows", "of_cols"), [("to,from", "zone", "zone"), ("work,home", "Home", "Work")]
)
def test_a_long_prior_on_its_side_is_not_guessed_at(headings, of_rows, of_cols, run):
    Path("old.csv").write_text(f"{headings},trips\nA,A,1\nB,A,1\nB,B,1\n")
    Path("rows.csv").write_text(f"{of_rows},trips\nA,5\nB,2\n")
    Path("cols.csv").write_text(f"{of_cols},trips\nA,1\nB,6\n")
    line = "fit --rows rows.csv --cols cols.csv --prior old.csv -o out.csv"
    assert "--no-transpose" in run(line, code=2).err
    run(f"{line} --no-transpose", code=3)  # A would send 5 to A alone, which takes 1
    run(f"{line} --transpose")
    assert_allclose(fitted(), [[1, 4], [0, 2]])


def test_a_misspelt_label_in_a_long_prior_is_no_new_zone(run):
    Path("old.csv").write_text("o,d,n\nnorth,own,1\nNorth,rent,1\nsouth,own,1\nsouth,rent,1\n")
    assert (
        "both 'North' and 'north'" in run("fit --rows rows.csv --cols cols.csv --prior old.csv", code=2).err
    )


@pytest.mark.parametrize(("heading", "more"), [("row", ""), ("origin", "--prior old.csv --symmetric")])
def test_one_file_serves_both_sides_whatever_its_heading(heading, more, run):
    Path("old.csv").write_text("origin,destination,n\na,a,1\na,b,1\nb,a,1\nb,b,1\n")
    Path("rows.csv").write_text(f"{heading},trips\na,3\nb,6\n")
    run(f"{FIT} --cols rows.csv {more}")
    assert_allclose(fitted(), [[1, 2], [2, 4]])
