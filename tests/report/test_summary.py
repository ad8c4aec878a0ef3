"""The summary says what was known, what came of it, and how the answer was checked."""

import json
from dataclasses import replace

import numpy as np
import pytest

import maxent_cvx as mx
from maxent_cvx import report
from maxent_cvx.model.violations import violations

BANKS = {"lender": list("KLM"), "borrower": list("KLM")}


def said(solution):
    return " ".join(solution.summary().split())


def test_it_names_the_bounds_that_bind():
    rows = (mx.row_sum() <= {"a": 1, "b": 50, "c": 50}).named("capacity")
    text = said(
        mx.solve(
            [rows, mx.total() == 21, mx.cell("b", "x") <= 9], axes={"from": list("abc"), "to": list("xy")}
        )
    )
    assert "3 × 2 (from × to), total 21" in text
    assert "capacity 3 upper bounds 1 binds: a" in text
    assert "at most 9 does not bind: 5" in text
    assert "residual" in text and "tolerance 1e-09" in text


def test_it_names_forced_cells():
    text = said(
        mx.solve([mx.row_sum() == [6, 2, 2], mx.col_sum() == [4, 3, 3], mx.diagonal() == 0], axes=BANKS)
    )
    assert "2 cells are forced to 0 by the constraints: (L, M) and (M, L)." in text


def test_it_lists_what_moved():
    counts = [
        mx.dot([1, 1, 0]).near(100, sd=5).named("first count"),
        mx.dot([1, 1, 0]).near(120, sd=10).named("second count"),
    ]
    text = said(mx.solve([counts, mx.dot([0, 1, 1]) == 104], prior=[26, 13, 26]))
    assert "first count 100 104 +4 +0.8" in text and "second count 120 104 -16 -1.6" in text


def test_it_says_how_blanks_zeros_and_absent_cells_were_taken(tmp_path):
    (tmp_path / "prior.csv").write_text(
        "age,mode,n\nchild,walk,4\nadult,walk,3\nadult,drive,3\nadult,bus,0\n"
    )
    (tmp_path / "modes.csv").write_text("mode,n\nwalk,50\ndrive,50\nbus,\n")
    prior, modes = (mx.read_table(tmp_path / name) for name in ("prior.csv", "modes.csv"))
    solution = mx.solve([mx.row_sum() == {"child": 20, "adult": 80}, mx.col_sum() == modes], prior=prior)
    assert solution.values == pytest.approx(np.array([[20, 0, 0], [30, 50, 0]]))
    assert "3 cells are impossible (1 zero, 2 absent)" in said(solution)
    assert "modes.csv: 1 blank cell taken as not known" in said(solution)


@pytest.mark.parametrize(
    ("constraints", "options", "matters"),
    [
        ([mx.row_sum() == [3, 4]], {}, False),
        ([mx.row_sum() == [3, None]], {}, True),
        ([mx.row_sum() <= [1, 1]], {}, False),
        ([mx.row_sum() <= [1, 100]], {}, True),
        ([mx.dot([[1, 1], [0, 0]]) == 3, mx.dot([[1, 1], [2, 2]]) == 11], {}, False),
        ([mx.dot([[1, 2], [3, 4]]) == 11], {}, True),
        ([mx.dot([[1, 2], [3, 4]]) == 11], {"objective": "relative_shape"}, False),
        ([mx.row_sum() == [3, None], mx.cell(1, 0) == 1, mx.cell(1, 1) == 2], {}, False),
    ],
)
def test_it_says_when_the_priors_size_affected_the_answer(constraints, options, matters):
    prior = np.array([[1.0, 2], [3, 4]])
    solution, larger = (mx.solve(constraints, prior=q, **options) for q in (prior, 1.5 * prior))
    assert np.allclose(solution.values, larger.values) != matters
    assert ("prior's size affected the answer" in said(solution)) == matters


def test_it_gives_what_is_proved_of_whole_numbers():
    solution = mx.solve([mx.row_sum() == 4, mx.col_sum() == 4], axes=(3, 3), integer=True)
    assert "whole numbers" in said(solution) and "stationarity" not in said(solution)
    assert solution.certificate.note and solution.certificate.note[1:] in said(solution)


def test_a_search_that_is_cut_short_is_not_called_certified(monkeypatch, page_of):
    monkeypatch.setattr("maxent_cvx.analysis.integers.totals.MAX_INTERVALS", 1)
    solution = mx.solve([mx.linear([[1, 1, 0], [0, 1, 1]]) == [1000, 1000]], axes=(3,), integer=True)
    page, gap = page_of(solution), solution.certificate.gap
    for text in (said(solution), page.source):
        assert "not proved" in text and "Certified" not in text and "stationarity" not in text.lower()
    assert gap > 0 and float(next(row[2] for row in page.rows if row[0] == "Gap")) == pytest.approx(
        gap, rel=0.06
    )


def test_a_label_cannot_drive_the_terminal():
    text = mx.solve([(mx.total() == 1).named("a\x1b[2Jb\nc")], axes=(2,)).summary()
    assert "\x1b" not in text and r"a\x1b[2Jb\nc" in text


def test_a_trillion_cells_are_described_without_being_built(page_of):
    sums = np.arange(1.0, 1_000_001)
    solution = mx.solve([mx.row_sum() == sums, mx.col_sum() == sums])
    assert "1,000,000 × 1,000,000" in said(solution) and "total 500,000,500,000" in said(solution)
    assert "mean of 5,000 × 5,000 cells" in page_of(solution).text


def test_the_account_is_strict_json():
    solution = mx.solve([mx.row_sum() == [0, 4], mx.col_sum() <= [1, 9]], axes=(2, 2))
    account = json.loads(json.dumps(solution._account.to_dict(), allow_nan=False))
    tight, loose = account["constraints"][1]["entries"]
    assert (tight["low"], tight["binds"], loose["binds"]) == (None, True, False)
    assert (tight["multiplier"], loose["slack"]) == pytest.approx((np.log(3), 6))


def test_a_rounded_table_says_what_it_misses(parsed):
    solution = mx.solve([mx.total() == 3, (mx.dot([0, 1]) == 1.5).named("cost")], axes={"good": ["a", "b"]})
    missed = violations(solution._statement, np.array([1.0, 2.0]))
    account = replace(solution._account, missed=missed, seed=4)
    assert "seed 4. The rounded table misses 1 entry." in " ".join(report.summary_text(account).split())
    page = parsed(report.solution_page(account))
    assert ["cost", "", "1.5", "2", "+0.5"] in page.rows and "Certified before rounding" in page.texts
    assert account.to_dict()["missed"] == [{"constraint": "cost", "labels": [], "target": 1.5, "value": 2}]


def test_bounds_on_a_huge_table_are_read_from_a_sample():
    sums = np.arange(1.0, 10_001)
    solution = mx.solve([mx.row_sum() == sums, mx.col_sum() == sums, mx.cells() <= 3])
    assert "100,000,000 upper bounds met" in said(solution)
