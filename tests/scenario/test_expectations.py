"""Each kind of expectation can fail, and says how."""

import pytest

import maxent_cvx as mx
from maxent_cvx.scenario import ExpectationError

# The answer is [[2, 6], [0, 5]]. The prior's rows are scaled by 2 and 1, so λ = (−ln 2, 0).
CASE = """
axes: {x: [a, b], y: [p, q]}
prior: [[1, 3], [0, 5]]
constraints: [{row_sum: {equals: [8, 5], name: rows}}]
solve: {cross_check: false}
questions: {all: {range: total}}
expect: """


@pytest.mark.parametrize(
    "expect",
    [
        "{values: [[2, 6], [0, 5]], method: analytic, rule: rescaled_prior, message: rows}",
        "{values: {b: {q: 5.000001}}}",
        "{values: [[2.1, null], [null, null]], rtol: 0.1}",
        "{cells: [{at: [b, p], value: 0.01}], atol: 0.02}",
        "{multipliers: {rows: {a: -0.69314718, b: 0}}, answers: {all: [13, 13]}}",
    ],
)
def test_met(load, expect):
    assert load(CASE + expect).check().shape == (2, 2)


@pytest.mark.parametrize(
    ("expect", "words"),
    [
        (
            "{values: [[2.1, 6], [0, 4]]}",
            "2 of 4 differ. The worst:\n  (b, q): expected 4, got 5 (+1, +0.25 relative)\n  (a, p)",
        ),
        ("{values: {b: {q: 5.0001}}}", "(b, q): expected 5.0001"),
        ("{values: [[0, 6], [0, 5]]}", "(a, p): expected 0, got 2"),
        ("{values: [[.inf, 6], [0, 5]]}", "(a, p): expected inf, got 2"),
        ("{cells: [{at: [a, q], value: 7}]}", "cell(a, q): expected 7, got 6"),
        ("{multipliers: {rows: [0.69314718, 0]}}", "multiplier of rows: 1 of 2 differ"),
        ("{answers: {all: {high: 14}}}", "high: expected 14, got 13"),
        ("{method: conic}", "method: expected conic, got analytic"),
        ("{rule: null}", "got rescaled_prior"),
        ("{message: forced to zero}", "expected 'forced to zero' in the summary"),
        ("{error: infeasible}", "expected infeasible, got an answer"),
        ("{error: invalid}", "expected invalid, got an answer"),
    ],
)
def test_not_met(load, expect, words):
    with pytest.raises(ExpectationError) as caught:
        load(CASE + expect).check()
    assert words in str(caught.value)
    assert isinstance(caught.value, AssertionError)


@pytest.mark.parametrize(
    ("expect", "words"),
    [
        ("{values: [[null, null], [null, null]]}", "nothing would be checked"),
        ("{values: [1, 2, 3]}", "must be 2 × 2"),
        ("{cells: [{at: [a, qq], value: 1}]}", "Did you mean 'q'"),
        ("{multipliers: {row: 1}}", "Did you mean 'rows'"),
        ("{answers: {al: 1}}", "Did you mean 'all'"),
    ],
)
def test_an_expectation_that_cannot_be_checked_is_a_mistake(load, expect, words):
    with pytest.raises(mx.ModelError, match=f"line 6: .*{words}"):
        load(CASE + expect).check()


def test_a_small_row_is_judged_by_its_own_size(load):
    with pytest.raises(ExpectationError, match=r"2 of 4 differ"):
        load("""
            constraints: [{row_sum: {equals: [4e12, 4]}}, {col_sum: {equals: [1000000000001, 3000000000003]}}]
            solve: {cross_check: false}
            expect: {values: [[999999999997, 3000000000003], [4, 0]]}
        """).check()


def test_a_cell_that_a_sparse_table_lacks_is_zero(load):
    with pytest.raises(ExpectationError, match=r"\(b, p\): expected 1, got 0"):
        load(
            CASE.replace("[[1, 3], [0, 5]]", "{values: [[1, 3], [0, 5]], sparse: true}")
            + "{values: {b: {p: 1}}}"
        ).check()


def test_whole_numbers(load):
    with pytest.raises(ExpectationError, match="some cells are not whole"):
        load("axes: [3]\nconstraints: [{total: {equals: 4}}]\nexpect: {integer: true}").check()


def test_expected_errors(load):
    clash = "axes: [2]\nconstraints: [{total: {equals: 4}}, {cells: {at_most: 1}}]\n"
    assert isinstance(load(clash + "expect: {error: infeasible}").check(), mx.InfeasibleError)
    with pytest.raises(ExpectationError, match="expected unbounded, got infeasible"):
        load(clash + "expect: {error: unbounded}").check()
    with pytest.raises(ExpectationError, match="expected an answer, got infeasible"):
        load(clash).check()
    invalid = load("prior: [1, -1]\nconstraints: []\nexpect: {error: invalid, message: negative}")
    assert isinstance(invalid.check(), mx.ModelError)
    with pytest.raises(mx.ModelError, match="negative"):
        _ = invalid.problem


def test_a_mistyped_output_is_not_the_invalidity_that_is_expected(load):
    asked = "questions: {all: {value: total, output: {file: all.typo}}}"
    with pytest.raises(mx.ModelError, match=r"Cannot write .*all\.typo"):
        load(f"prior: [1, 2]\nconstraints: []\n{asked}\nexpect: {{error: invalid}}")


def test_joint_expectations_can_fail(load):
    with pytest.raises(ExpectationError) as caught:
        load(
            "joint: {marginals: [norm, norm], correlation: 0.6}\nexpect: {multipliers: 1, mutual_information: 1}"
        ).check()
    assert "(x1, x2): expected 1, got -0.9375" in str(caught.value)
    assert "mutual_information: expected 1, got 0.22314" in str(caught.value)


def test_a_marginal_without_a_variance(load):
    heavy = "joint: {marginals: [cauchy, norm], rank_correlation: 0.5}\nexpect: "
    load(heavy + "{rank_correlation: 0.5, mutual_information: 0.1394411}").check()  # that of two uniforms
    with pytest.raises(mx.MaxEntError, match="expected 1, got nan"):
        load(heavy + "{covariance: 1}").check()
