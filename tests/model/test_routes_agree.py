"""Labels that go wrong have the same outcome in Python, in a scenario and on the command line."""

import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx
from maxent_cvx.cli import main

ZONES = list("abc")
Q = pd.DataFrame(
    [[1.0, 9, 1], [1, 1, 9], [9, 1, 1]], pd.Index(ZONES, name="origin"), pd.Index(ZONES, name="destination")
)
ROWS, COLS = pd.Series([10, 20, 30], Q.index, name="trips"), pd.Series([25, 20, 15], Q.columns, name="trips")
SCENARIO = """\
name: Case
prior: {file: %s}
constraints:
  - row_sum: {equals: {file: rows.csv}}
  - col_sum: {equals: {file: cols.csv}}
"""


def scaled():
    """Q scaled to ROWS and COLS by the textbook's loop."""
    x = Q.to_numpy().copy()
    for _ in range(500):
        x *= (ROWS.to_numpy() / x.sum(1))[:, None]
        x *= COLS.to_numpy() / x.sum(0)
    return x


def long(table):
    return table.stack().rename("trips")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        if main([*line.split(), "-o", "out.csv"]):
            raise mx.ModelError(capsys.readouterr().err)
        return mx.read_table("out.csv")

    return run


@pytest.fixture(params=["python", "scenario", "command line"])
def fit(request, command):
    def run(prior, rows=ROWS, cols=COLS):
        rows.to_csv("rows.csv"), cols.to_csv("cols.csv")
        file = "prior.npy" if isinstance(prior, np.ndarray) else "prior.csv"
        if file == "prior.npy":
            np.save(file, prior)
            prior = mx.read_table(file)
        else:
            prior.to_csv(file)
        if request.param == "python":
            return mx.solve([mx.row_sum() == rows, mx.col_sum() == cols], prior=prior).to_pandas()
        Path("case.yaml").write_text(SCENARIO % file)
        flags = f"fit --rows rows.csv --cols cols.csv --prior {file}"
        return command("solve case.yaml" if request.param == "scenario" else flags)

    return run


@pytest.mark.parametrize("form", [pd.DataFrame.copy, long])
def test_a_prior_on_its_side_is_refused(fit, form):
    with pytest.raises(mx.ModelError, match=r"(?s)(?=.*origin)(?=.*destination)"):
        fit(form(Q.T))
    assert_allclose(fit(form(Q)), scaled(), rtol=1e-8)


def test_other_words_for_origin_and_destination_count(fit):
    with pytest.raises(mx.ModelError, match="transpose"):
        fit(long(Q.T.rename_axis(index="to", columns="from")))


@pytest.mark.parametrize("corner", ["origin", "zone"])
def test_a_name_that_is_no_axis_is_fine(fit, corner):
    prior = Q.rename_axis(index=corner, columns=None)
    assert_allclose(fit(prior, ROWS.rename_axis("zone"), COLS.rename_axis("zone")), scaled(), rtol=1e-8)


def test_totals_that_were_saved_with_no_name_serve_either_axis(fit):
    prior = Q.rename_axis(index=None, columns=None)
    assert_allclose(fit(prior, ROWS.rename_axis("row"), COLS.rename_axis("row")), scaled(), rtol=1e-8)


def test_a_margin_by_the_other_axis_is_refused():
    with pytest.raises(mx.ModelError, match=r"'destination'.*'origin'") as caught:
        mx.Problem(mx.margin("origin") == COLS, prior=Q)
    assert (caught.value.constraint, caught.value.label) == ("margin(origin)", "destination")
    north = dict.fromkeys(ZONES, "north")
    with pytest.raises(mx.ModelError, match="transpose"):
        mx.Problem(mx.row_sum().grouped(origin=north) == COLS.groupby(north).sum().rename_axis("to"), prior=Q)


def test_net_flows_and_the_diagonal_may_be_by_either_end():
    known = [mx.row_sum() - mx.col_sum() == 0 * COLS, mx.diagonal() == COLS]
    assert_allclose(np.diag(mx.solve(known, prior=Q).values), COLS)


def test_a_misspelt_label_is_no_new_zone(fit):
    prior = long(Q).reset_index()
    prior.loc[1, "origin"] = "A"
    with pytest.raises(mx.ModelError, match="both 'A' and 'a'"):
        fit(prior.set_index(["origin", "destination"]).trips)


def test_labels_that_differ_in_case_can_be_listed():
    known = [mx.row_sum() == {"a": 2, "A": None}, mx.total() == 6]
    assert_allclose(mx.solve(known, prior={"a": {"x": 1}, "A": {"x": 1}}).values, [[2], [4]])


def test_the_margins_of_a_crosstab_are_not_zones(fit):
    prior = Q.assign(All=Q.sum(axis=1))
    prior.loc["All"] = prior.sum()
    try:
        assert_allclose(fit(prior), scaled(), rtol=1e-8)  # a file's reader leaves out a sum of all its parts
    except mx.ModelError as error:
        assert "'All'" in str(error)
    with pytest.raises(mx.ModelError, match="'All' on origin and 'All' on destination"):
        mx.Problem(mx.total() == 60, prior=prior)
    with pytest.raises(mx.ModelError, match="'All'"):
        mx.Problem([mx.row_sum() == prior["All"], mx.col_sum() == prior.loc["All"]])


def test_a_letter_is_one_label_however_it_is_encoded(fit):
    composed, decomposed = (unicodedata.normalize(form, "Umeå") for form in ("NFC", "NFD"))
    prior = long(Q.rename(index={"a": composed}, columns={"a": decomposed})).reset_index()
    prior.loc[1, "origin"] = decomposed
    prior = prior.set_index(["origin", "destination"]).trips
    table = fit(prior, ROWS.rename({"a": decomposed}), COLS.rename({"a": composed}))
    assert_allclose(table, scaled(), rtol=1e-8)


def test_a_file_without_labels_takes_those_of_the_totals(fit):
    assert_allclose(fit(Q.to_numpy()).loc[ZONES, ZONES], scaled(), rtol=1e-8)
    with pytest.raises(mx.ModelError, match="ambiguous"):
        fit(Q.to_numpy(), cols=COLS[::-1])


@pytest.mark.parametrize("labels", [ZONES, [7, 8, 9]])
def test_totals_with_a_code_and_a_name_are_matched_by_either(fit, labels):
    keys = pd.MultiIndex.from_arrays([[7, 8, 9], ZONES], names=["code", "name"])
    prior = pd.DataFrame(Q.to_numpy(), pd.Index(labels, name="origin"), labels)
    assert_allclose(fit(prior, ROWS.set_axis(keys)[::-1], COLS.set_axis(keys)), scaled(), rtol=1e-8)


def test_two_keys_that_disagree_are_refused():
    totals = ROWS.set_axis(pd.MultiIndex.from_arrays([ZONES, ZONES[::-1]], names=["old", "new"]))
    with pytest.raises(mx.ModelError, match="'old' and 'new'"):
        mx.Problem(mx.row_sum() == totals, prior=Q)


ROUTES = pd.DataFrame({"link": [1, 2], "origin": [1, 2], "destination": [2, 0], "fraction": 1.0})


@pytest.fixture(params=["python", "scenario"])
def counted(request, command):
    """A flat prior with no names, fitted to counts on links."""

    def run(routes, counts):
        if request.param == "python":
            return mx.solve(mx.linear(routes) == counts, prior=np.ones((3, 3))).values
        routes.to_csv("routes.csv", index=False), np.save("prior.npy", np.ones((3, 3)))
        known = f"linear: {{matrix: {{file: routes.csv}}, equals: {counts}}}"
        Path("case.yaml").write_text(f"name: Case\nprior: {{file: prior.npy}}\nconstraints:\n  - {known}")
        return command("solve case.yaml").to_numpy()

    return run


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [0, 2, 1, 3], [1, 2, 0, 3]])
def test_the_columns_of_a_routing_table_go_by_their_headings(counted, order):
    assert_allclose(counted(ROUTES.iloc[:, order], {1: 5, 2: 7}), [[1, 1, 1], [1, 1, 5], [7, 1, 1]])


def test_so_they_do_for_a_stack_of_matrices_or_are_refused():
    routes, stack = (
        ROUTES.iloc[:, [0, 2, 1, 3]].astype({"link": str, "origin": str, "destination": str}),
        np.ones((1, 3, 3)),
    )
    known = mx.linear(routes, over=[1, 2]) == [[5, 7]]
    solution = mx.solve(known, axes={"matrix": 1, "row": 3, "col": 3}, prior=stack)
    assert_allclose(solution.values[0], [[1, 1, 1], [1, 1, 5], [7, 1, 1]])
    with pytest.raises(mx.ModelError, match="same names"):
        mx.Problem(
            mx.linear(routes) == 1,
            axes={"home": 3, "work": 3},
        )


def test_a_count_on_a_link_that_no_route_uses(counted):
    assert_allclose(counted(ROUTES, {1: 5, 3: 0})[1, 2], 5)
    with pytest.raises(mx.ModelError, match=r"link '?3'?, which is empty"):
        counted(ROUTES, {1: 5, 3: 4})


@pytest.mark.parametrize("weighted", [mx.dot(np.eye(3)), mx.linear(np.eye(9)[:1])])
def test_positions_are_refused_where_the_columns_are_in_another_order(weighted):
    with pytest.raises(mx.ModelError, match="ambiguous"):
        mx.Problem(weighted == 1, prior=pd.DataFrame(np.ones((3, 3)), [1, 2, 3], [3, 1, 2]))


def test_rows_and_columns_are_those_of_a_frame_with_several_levels():
    index = pd.MultiIndex.from_product([["NO", "SE"], ["farm", "mine", "shop"]], names=["country", "sector"])
    q = np.arange(1.0, 37).reshape(6, 6)
    prior = pd.DataFrame(q, index, index)
    assert_allclose(mx.solve(mx.col_sum() == 10, prior=prior).values.reshape(6, 6), 10 * q / q.sum(0))
    rows = pd.Series(2 * q.sum(1), index).swaplevel()
    assert_allclose(mx.solve(mx.row_sum() == rows, prior=prior).values.reshape(6, 6), 2 * q)


def test_so_they_are_in_a_scenario(command):
    Path("use.csv").write_text("country,sector,x,y\nNO,farm,1,2\nNO,mine,3,2\nSE,farm,4,1\nSE,mine,2,5\n")
    prior = "prior: {file: use.csv, layout: wide, keys: [country, sector]}"
    Path("case.yaml").write_text(f"name: Case\n{prior}\nconstraints:\n  - col_sum: {{equals: 20}}\n")
    assert_allclose(command("solve case.yaml"), [2, 4, 6, 4, 8, 2, 4, 10])


AGES = mx.cells().grouped(by=pd.Series(["18-24", "25-34", "25-34", "older"], name="age"))


@pytest.mark.parametrize(
    "stated",
    [
        AGES == {"25-34": 6, "35-44": 0},
        AGES.near({"25-34": 6, "35-44": 0}, sd={"25-34": 1, "35-44": 1}),
        AGES.between({"25-34": 6, "35-44": 0}, {"18-24": 9, "25-34": 9, "35-44": 9, "older": 9}),
        AGES.proportional_to({"18-24": 1, "25-34": 6, "35-44": 0, "older": 1}) & (mx.total() == 8),
    ],
)
def test_an_empty_class_meets_a_target_of_zero(stated):
    assert_allclose(mx.solve(stated, prior=np.ones(4)).values, [1, 3, 3, 1])


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        (AGES == {"18-24": 1, "25-34": 6, "35-44": 2, "older": 1}, r"age '35-44', which is empty.*Merge"),
        (AGES == {"older": 1, "oldre": 2}, r"empty.*Merge"),
        (AGES == {"oldre": 2}, "Did you mean 'older'"),
        (AGES == {"Older": 0}, "Did you mean 'older'"),
        (AGES <= {"seniors": 2}, "empty"),
    ],
)
def test_any_other_target_names_the_empty_class(stated, message):
    with pytest.raises(mx.ModelError, match=message):
        mx.Problem(stated, prior=np.ones(4))
