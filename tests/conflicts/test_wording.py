"""Each kind of conflict gets its own sentence, with the names, labels and figures of its members."""

import csv
import json
import pickle
from datetime import date

import numpy as np
import pytest
from scipy import sparse

import maxent_cvx as mx
from maxent_cvx.analysis.conflicts.conflict import gap

TOWNS = {"origin": ["Ash", "Birch", "Cedar"], "destination": ["Port", "Mill", "Dam"]}
BANKS = {"lender": ["K", "L", "M"], "borrower": ["K", "L", "M"]}
ONE_WAY = np.array([[1, 0, 0], [1, 0, 0], [1, 1, 1]])


def refusal(constraints, **options):
    with pytest.raises(mx.InfeasibleError) as caught:
        mx.solve(constraints, **options)
    return str(caught.value), caught.value.conflict


def members(conflict):
    return {(member.constraint, *member.labels) for member in conflict.members}


def figures(conflict):
    return conflict.kind, pytest.approx(conflict.needed), pytest.approx(conflict.available)


@pytest.mark.parametrize("method", ["auto", "analytic", "dual", "conic"])
def test_unequal_totals_give_both_and_the_remedies(method):
    message, conflict = refusal(
        [
            mx.row_sum() == {"north": 31, "south": 20},
            (mx.col_sum() == {"own": 30, "rent": 20}).named("tenure"),
        ],
        method=method,
    )
    assert "row_sum() adds up to 51, but tenure adds up to 50, a difference of 1." in message
    assert all(remedy in message for remedy in ("proportional_to", "between", "near"))
    assert figures(conflict) == ("totals", 51, 50) and conflict.member_count == 4


def test_unequal_totals_list_only_the_entries_that_matter():
    _, conflict = refusal([mx.row_sum() == [60, 5], mx.col_sum() == [30, 20]])
    assert figures(conflict) == ("totals", 65, 50)
    assert members(conflict) == {("row_sum()", 0), ("col_sum()", 0), ("col_sum()", 1)}


def test_bounds_that_cannot_reach_the_total():
    message, _ = refusal([mx.row_sum() <= [4, 5], mx.total() == 10], axes=(2, 2))
    assert "row_sum() adds up to at most 9, but total() is 10" in message


def test_margins_that_disagree_on_a_shared_axis():
    axes = {"age": ["young", "old"], "car": ["yes", "no"], "job": ["yes", "no"]}
    message, conflict = refusal(
        [mx.margin("age", "car") == [[6, 4], [5, 5]], mx.margin("job", "age") == [[7, 4], [5, 4]]], axes=axes
    )
    assert (
        "disagree on age: for young, margin(age, car) adds up to 10, but margin(job, age) adds up to 12"
        in message
    )
    assert "also disagree for old" in message
    assert figures(conflict) == ("shared_axis", 12, 10)
    assert all("young" in member.labels for member in conflict.members)


@pytest.mark.parametrize("stored", [np.array, sparse.csr_array])
def test_origins_that_reach_too_few_destinations(stored):
    message, conflict = refusal(
        [mx.row_sum() == [6, 5, 9], mx.col_sum() == [8, 7, 5]], axes=TOWNS, prior=stored(ONE_WAY)
    )
    assert "Ash and Birch must send 11 in all (row_sum()), but can reach only Port, which takes 8" in message
    assert figures(conflict) == ("reach", 11, 8) and conflict.minimal
    expected = {("row_sum()", "Ash"), ("row_sum()", "Birch"), ("col_sum()", "Port"), ("the prior's zeros",)}
    assert members(conflict) == expected


def test_a_destination_that_too_few_origins_reach():
    prior = np.ones((9, 9))
    prior[1:, 4] = 0
    message, _ = refusal([mx.row_sum() == [2] * 9, mx.col_sum() == [1, 2, 2, 2, 3, 2, 2, 2, 2]], prior=prior)
    assert "col 4 must receive 3 (col_sum()), but can be reached only from row 0, which sends 2" in message


def test_a_bank_that_lends_more_than_the_others_borrow():
    message, conflict = refusal(
        [mx.row_sum() == [7, 2, 1], mx.col_sum() == [4, 3, 3], mx.diagonal() == 0], axes=BANKS
    )
    assert "K must send 7 (row_sum()), but can reach only L and M, which take 6 in all" in message
    assert members(conflict) == {
        ("row_sum()", "K"),
        ("col_sum()", "L"),
        ("col_sum()", "M"),
        ("diagonal()", "K"),
    }


def test_symmetry_is_a_member_only_where_it_matters():
    _, conflict = refusal([mx.row_sum() == [2, 3, 7], mx.symmetric(), mx.diagonal() == 0], axes=BANKS)
    assert figures(conflict) == ("reach", 7, 5) and ("symmetric()",) in members(conflict)
    _, conflict = refusal([mx.row_sum() == [2, 3, 7], mx.col_sum() == [3, 2, 7], mx.symmetric()], axes=BANKS)
    assert members(conflict) == {("row_sum()", "K"), ("col_sum()", "K"), ("symmetric()",)}
    _, conflict = refusal([mx.row_sum() == [2, 3, 7], mx.cell("K", "L") == 4, mx.symmetric()], axes=BANKS)
    assert figures(conflict) == ("floors", 4, 2) and "symmetric()" not in conflict.constraints


def test_a_target_on_an_empty_row_counts_the_other_empty_rows():
    prior = [[0, 0, 0], [0, 0, 0], [1, 1, 1]]
    message, conflict = refusal(
        [mx.row_sum() == [6, 5, 9], mx.col_sum() == [8, 7, 5]], axes=TOWNS, prior=prior
    )
    assert "row_sum() for Ash must be 6, but the prior is zero in every cell" in message
    assert "row_sum() for Birch as well, the shortfall is 11" in message
    assert figures(conflict) == ("empty", 6, 0)


@pytest.mark.parametrize("stored", [np.array, sparse.csr_array])
def test_a_target_on_an_impossible_cell(stored):
    _, conflict = refusal(
        [mx.row_sum() == [6, 5, 9], mx.cell("Ash", "Dam") == 5], axes=TOWNS, prior=stored(ONE_WAY)
    )
    assert figures(conflict) == ("empty", 5, 0)
    assert members(conflict) == {("cell(Ash, Dam)",), ("the prior's zeros",)}


def test_caps_that_are_too_tight():
    records = [f"r{k}" for k in range(10)]
    by_age = mx.cells().grouped(record=dict(zip(records, ["young"] * 2 + ["old"] * 8, strict=True)))
    constraints = [(by_age == {"young": 50, "old": 50}).named("age"), (mx.cells() <= 20).named("cap")]
    message, conflict = refusal(constraints, axes={"record": records}, prior=np.ones(10))
    assert "age for young must be 50, but its cells can reach only 40" in message
    assert "a cap of at least 25" in message
    assert members(conflict) == {("age", "young"), ("cap", "r0"), ("cap", "r1")}


def test_floors_that_overfill_a_row_are_no_more_than_it_takes():
    message, conflict = refusal([mx.row_sum() == [5, 40], mx.cells() >= 2], axes=(2, 10))
    assert figures(conflict) == ("floors", 6, 5) and conflict.member_count == 4
    assert "the shortfall is 15" in message


def test_crossed_bounds_on_a_cell():
    _, conflict = refusal(
        [mx.row_sum() == [6, 5, 9], mx.cells() <= 4, mx.cell("Ash", "Port") == 5], axes=TOWNS
    )
    assert figures(conflict) == ("cell", 5, 4)
    assert members(conflict) == {("cells()", "Ash", "Port"), ("cell(Ash, Port)",)}


def test_a_block_that_is_larger_than_its_rows():
    block = mx.block_sum(["Ash", "Birch"], ["Port", "Mill"])
    _, conflict = refusal([mx.row_sum() == [6, 5, 9], block == 12], axes=TOWNS)
    assert figures(conflict) == ("part", 12, 11) and conflict.member_count == 3


def test_two_counts_of_one_link_name_nothing_else():
    ab, ac, bc = map(mx.cell, ["AB", "AC", "BC"])
    constraints = [(ab + ac == 100).named("loop"), (ab + ac == 120).named("camera"), ac + bc == 104]
    message, conflict = refusal(constraints, axes={"flow": ["AB", "AC", "BC"]}, prior=[26, 13, 26])
    assert "loop is 100, but camera is 120, a difference of 20" in message and "BC" not in message
    assert members(conflict) == {("loop",), ("camera",)}


def test_a_total_cost_out_of_its_range():
    cost, margins = mx.dot([[2, 6], [6, 2]]), [mx.row_sum() == [50, 50], mx.col_sum() == [50, 50]]
    message, conflict = refusal([margins, (cost == 150).named("total cost")])
    assert "total cost must be 150" in message and "range is 200 to 600" in message
    assert figures(conflict) == ("range", 200, 150) and conflict.attainable == pytest.approx((200, 600))
    message, _ = refusal([margins, cost == 7 * mx.total()])
    assert "the mean must be 7" in message and "range is 2 to 6" in message


def test_a_mean_above_the_largest_value():
    message, conflict = refusal([mx.total() == 1, mx.dot([-10, 0, 10]) == 12], axes=(3,))
    assert "at most 10" in message and figures(conflict) == ("range", 12, 10)


def test_shares_are_listed_with_the_figures_that_they_contradict():
    constraints = [
        mx.row_sum() == {"Ash": 6},
        mx.total() == 10,
        mx.row_sum().proportional_to([1, 1, 2]).named("survey"),
    ]
    message, conflict = refusal(constraints, axes=TOWNS)
    assert conflict.kind == "combination" and set(conflict.constraints) == {"row_sum()", "total()", "survey"}
    assert "survey for Ash is 25% of its whole" in message


def test_signed_tables():
    _, conflict = refusal(
        [mx.row_sum() == [7.5, 14], mx.col_sum() == [10, 12.5]], prior=[[4, -2], [2, 6]], signed=True
    )
    assert figures(conflict) == ("totals", 22.5, 21.5)
    message, conflict = refusal(
        [mx.row_sum() == [7, 14], mx.col_sum() == [30, -9]], prior=[[-4, -2], [2, 6]], signed=True
    )
    assert "keeps the sign" in message and members(conflict) == {("row_sum()", 0)}


def test_a_small_conflict_beside_a_huge_row():
    prior = np.array([[1, 1, 1], [0, 1, 0], [0, 1, 0]])
    _, conflict = refusal([mx.row_sum() == [4e15, 2, 3], mx.col_sum() == [1e15, 4, 3e15]], prior=prior)
    assert figures(conflict) == ("reach", 5, 4)


def test_measurements_do_not_hide_a_conflict_among_hard_constraints():
    constraints = [mx.row_sum() == [6, 5, 9], mx.col_sum().near([8, 7, 5]), mx.cell("Ash", "Port") == 7]
    _, conflict = refusal(constraints, axes=TOWNS)
    assert members(conflict) == {("row_sum()", "Ash"), ("cell(Ash, Port)",)}


@pytest.mark.parametrize(("sides", "text"), [((0.3, 0.1), "0.2"), ((5, 5), "0"), ((0, 0), "0")])
def test_a_difference_is_shown_without_its_rounding(sides, text):
    assert gap(*sides) == text


def test_a_tiny_class_is_judged_at_its_homogeneous():
    margins = [mx.margin(0, 1) == [[1e-7 - 9e-16], [9]], mx.margin(0, 2) == [[1e-7], [9]]]
    _, conflict = refusal(margins, axes=(2, 1, 1))
    assert conflict.shortfall == pytest.approx(9e-16, rel=1e-6, abs=0)


def test_the_conflict_is_plain_data():
    days = {"day": [date(2024, 1, 1), date(2024, 1, 2)], "shift": np.array([7, 8])}
    with pytest.raises(mx.InfeasibleError) as caught:
        mx.solve([mx.row_sum() == [2, 3], mx.col_sum().between([1, 1], [2, 2])], axes=days)
    copy = pickle.loads(pickle.dumps(caught.value))
    facts = json.loads(json.dumps(copy.conflict.to_dict(), allow_nan=False))
    assert str(copy) == str(caught.value) and facts["shortfall"] == 1
    assert [(m["labels"], m["relation"], m["value"], m["side"]) for m in facts["members"]] == [
        (["2024-01-01"], "equals", 2, "needs"),
        (["2024-01-02"], "equals", 3, "needs"),
        ([7], "at_most", 2, "limits"),
        ([8], "at_most", 2, "limits"),
    ]
    assert len(copy.conflict.to_dict(limit=3)["members"]) == 3


@pytest.mark.parametrize(("table", "difference"), [(1, 900), (2, 1)])
def test_the_printed_totals_of_the_us_division_tables(data, table, difference):
    with open(data / "migration_us" / f"divisions_table{table}_messy.csv", encoding="utf-8") as file:
        rows = [
            [float(text.replace(",", "") or 0) for text in line[1:11]]
            for line in list(csv.reader(file))[1:11]
        ]
    printed = np.array(rows)
    leaving, arriving = printed[:9, 9], printed[9, :9]
    message, conflict = refusal([mx.row_sum() == leaving, mx.col_sum() == arriving], prior=printed[:9, :9])
    assert f"{leaving.sum():,.0f}" in message and f"{arriving.sum():,.0f}" in message
    assert (conflict.kind, conflict.shortfall) == ("totals", difference)
