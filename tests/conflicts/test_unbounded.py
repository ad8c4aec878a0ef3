import numpy as np
import pytest

import maxent_cvx as mx

AXES = {"origin": ["a", "b"], "destination": ["a", "b"]}


@pytest.mark.parametrize(
    ("constraints", "options", "named"),
    [
        ([mx.row_sum() == {"a": 3}], {}, r"the cells \(b, a\) and \(b, b\),"),
        ([mx.row_sum() == {"a": 3}, mx.col_sum() <= {"b": 9}], {}, r"the cell \(b, a\),"),
        ([mx.row_sum() == {"a": 3}, mx.symmetric()], {}, r"the cell \(b, b\),"),
        (
            [mx.row_sum() == {"a": 3}],
            {"prior": np.array([[True, True], [False, True]])},
            r"the cell \(b, b\),",
        ),
        ([mx.row_sum() == mx.col_sum(), mx.diagonal() <= 4], {}, r"the cells \(a, b\) and \(b, a\),"),
        (
            [mx.row_sum() >= 1],
            {"prior": np.ones((2, 2)), "objective": "relative_shape"},
            "in the shape of the prior",
        ),
    ],
)
def test_the_cells_that_nothing_limits_are_named(constraints, options, named):
    with pytest.raises(mx.UnboundedError, match=named):
        mx.solve(constraints, axes=AXES, **options)


def test_a_huge_table_is_never_read():
    bounds = np.ones(1_000_000)
    bounds[5] = np.nan
    with pytest.raises(mx.UnboundedError, match=r"\(5, 0\), .* and 999,995 more"):
        mx.solve([mx.row_sum() <= bounds], axes=(1_000_000, 1_000_000))


def test_shares_pass_a_limit_on():
    solution = mx.solve([mx.row_sum() == {"a": 4}, mx.row_sum().proportional_to([1, 3])], axes=AXES)
    np.testing.assert_allclose(solution.values, [[2, 2], [6, 6]], rtol=1e-8)


def test_a_prior_shape_needs_only_one_limit():
    solution = mx.solve(
        [mx.row_sum() == {"a": 6}], axes=AXES, prior=[[1, 2], [3, 4]], objective="relative_shape"
    )
    np.testing.assert_allclose(solution.values, [[2, 4], [6, 8]], rtol=1e-8)


def test_a_conflict_comes_before_an_open_total():
    with pytest.raises(mx.InfeasibleError):
        mx.solve([mx.row_sum() == {"a": 3}, mx.cell("a", "b") == 4], axes=AXES)


def test_a_direction_of_growth_in_a_table_too_large_for_a_linear_program():
    with pytest.raises(mx.UnboundedError, match="Nothing limits the cells"):
        mx.solve([mx.row_sum() == mx.col_sum(), mx.row_sum() == {0: 3}], axes=(800, 800))


@pytest.mark.parametrize("known", [mx.row_sum().proportional_to([1, 1]), mx.row_sum() <= [0, 5]])
def test_a_shape_that_would_shrink_to_nothing_needs_a_total(known):
    options = {"prior": [[1.0, 2], [3, 4]], "objective": "relative_shape"}
    with pytest.raises(mx.ModelError, match="Nothing keeps the total above 0"):
        mx.solve(known, **options)
    second = mx.solve([known, mx.total() == 4], **options).values[1]
    assert second / second.sum() == pytest.approx([3 / 7, 4 / 7])


@pytest.mark.parametrize("options", [{}, {"prior": [[1, 2], [3, 4]], "objective": "relative_shape"}])
@pytest.mark.parametrize("others", [[], [mx.cells() <= 1], [mx.row_sum() <= 5]], ids=repr)
@pytest.mark.parametrize("negative", [-mx.cell(0, 0) == 4, -mx.cells() >= 4], ids=repr)
def test_a_cell_that_must_be_negative_is_a_conflict_whatever_the_total(negative, others, options):
    with pytest.raises(mx.InfeasibleError) as caught:
        mx.solve([negative, others], axes=(2, 2), **options)
    assert caught.value.conflict.shortfall == 4
