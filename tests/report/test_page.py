"""The page, the notebook display and the plot."""

import base64
import io
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import sparse, stats

import maxent_cvx as mx
from maxent_cvx import report
from maxent_cvx.core.tables import Table
from maxent_cvx.report.prior_table import PriorTable

NASTY = ["<script>alert(1)</script>", '"><img src=x onerror=y>', "&amp; $x^$ </svg>"]
pyplot.switch_backend("agg")


def drawn(solution):
    """The values in each heat map of the plot."""
    figure = solution.plot()
    pyplot.close(figure)
    return [image.get_array().filled(np.nan) for panel in figure.axes for image in panel.images]


def assert_inert(page):
    assert not page.tags & {"script", "img", "link", "iframe", "a"} and "http:" not in page.source
    for _, attributes in page.elements:
        assert not any(name.startswith("on") or name == "src" for name in attributes)
        assert attributes.get("xlink:href", "#").startswith(("data:", "#"))


def test_each_entry_has_its_target_value_slack_and_multiplier(page_of):
    costs = (mx.dot([[2, 6], [6, 2]]) == 300).named("cost")
    caps = mx.diagonal() <= {"a": 40}
    axes = {"from": ["a", "b"], "to": ["a", "b"]}
    page = page_of(mx.solve([mx.row_sum() == 50, mx.col_sum() == 50, costs, caps], axes=axes))
    assert ["cost", "300", "300", "0", "0.274653"] in page.rows
    assert ["a", "at most 40", "37.5", "2.5", "0"] in page.rows
    assert {"37.5", "12.5"} <= set(page.texts)


def test_the_change_is_from_the_prior(page_of):
    solution = mx.solve([mx.row_sum() == [6, 3.5]], prior=[[1, 3], [0, 7]])
    assert {"+50%", "-50%"} <= set(page_of(solution).texts)
    assert drawn(solution)[0] == pytest.approx(np.array([[1.5, 4.5], [np.nan, 3.5]]), nan_ok=True)


@pytest.mark.parametrize(
    "given", [{"prior": [[1e-9, 3e-9], [2e-9, 2e-9]]}, {"log_prior": np.log([[1, 3], [2, 2]]) - 2000}]
)
def test_a_prior_of_another_size_is_scaled_first(given, page_of):
    page = page_of(mx.solve([mx.row_sum() == [6, 2]], **given))
    assert page.texts.count("+50%") == 2 and "scaled to the answer's total" in page.text


def test_users_text_stays_text(page_of, parsed):
    axes = {NASTY[0]: NASTY, NASTY[2]: NASTY}
    solution = mx.solve([mx.row_sum().near([1, 2, 3]).named(NASTY[1]), mx.total() == 7], axes=axes, prior=1.0)
    for page in (page_of(solution, NASTY[0]), parsed(solution._repr_html_())):
        assert_inert(page)
        assert set(NASTY) <= {cell for row in page.rows for cell in row}
    figure = solution.plot()
    figure.savefig(io.BytesIO())
    pyplot.close(figure)


def test_three_axes_are_shown_in_pairs():
    prior = np.random.default_rng(0).uniform(1, 2, (2, 3, 4))
    first, _, second, _ = drawn(mx.solve([mx.total() == 1.5 * prior.sum()], prior=prior))
    assert first == pytest.approx(1.5 * prior.sum(2)) and second == pytest.approx(1.5 * prior.sum(1))


def test_one_axis_is_shown_as_bars(page_of):
    solution = mx.solve([mx.total() == 8], prior={"x": 1, "y": 4, "z": 0})
    assert {"1.6", "6.4", "+60%"} <= set(page_of(solution).texts)
    figure = solution.plot()
    assert [bar.get_width() for bar in figure.axes[0].patches] == pytest.approx([1.6, 6.4, 0])
    pyplot.close(figure)


def test_a_signed_table_keeps_its_signs(page_of):
    margins = [mx.row_sum() == [7.5, 14], mx.col_sum() == [10, 11.5]]
    page = page_of(mx.solve(margins, prior=[[4, -2], [2, 6]], signed=True))
    assert {"-0.5", "-75%", "+100%"} <= set(page.texts)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_few_large_cells_do_not_hide_the_rest(sign, page_of):
    prior = np.array([[1e6, 1, 10], [100, 1000, sign * 10]])
    solution = mx.solve([mx.total() == prior.sum()], prior=prior, signed=True)
    image = solution.plot().axes[0].images[0]
    pyplot.close("all")
    assert np.diff(image.norm(np.array([10, 100, 1000, 1e6]))).min() > 0.05
    assert "logarithmic" in page_of(solution).text
    assert drawn(solution)[0][1] == pytest.approx(prior[1])


def test_a_table_of_zeros(page_of):
    assert "-100%" in page_of(mx.solve([mx.total() == 0], prior=np.ones((2, 2)))).texts


@pytest.mark.parametrize("form", ["dense", "sparse", "factored"])
def test_a_large_table_is_drawn_as_means_of_blocks(form):
    rows, columns = np.linspace(1, 2, 401), np.linspace(3, 1, 3)
    table = np.outer(rows, columns)
    prior = {"dense": np.ones((401, 3)), "sparse": sparse.csr_array(np.ones((401, 3))), "factored": None}[
        form
    ]
    solution = mx.solve([mx.row_sum() == table.sum(1), mx.col_sum() == table.sum(0)], prior=prior)
    assert drawn(solution)[0] == pytest.approx(np.array([table[k : k + 3].mean(0) for k in range(0, 401, 3)]))


def test_the_page_is_small_at_3000_zones(page_of):
    random = np.random.default_rng(0)
    prior = random.random((3000, 3000))
    page = page_of(mx.solve([mx.row_sum() == random.uniform(1000, 2000, 3000)], prior=prior))
    assert len(page.source) < 750_000 and "250 of 3,000 targets" in page.text
    first = next(attributes["xlink:href"] for tag, attributes in page.elements if tag == "image")
    assert pyplot.imread(io.BytesIO(base64.b64decode(first.partition(",")[2]))).shape[:2] == (200, 200)
    assert_inert(page)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_borrowed_prior_is_compared_with_only_while_it_is_unchanged(dtype, page_of):
    prior = np.random.default_rng(0).uniform(1, 2, (600, 600)).astype(dtype)
    growth, sums = np.repeat([1.25, 0], 300), prior.sum(1, dtype=float)
    solution = mx.solve([mx.row_sum() == growth * sums], prior=prior)
    copy = pickle.loads(pickle.dumps(solution))
    assert solution.compare(mx.row_sum())["before"].values == pytest.approx(sums)
    assert drawn(solution)[1][:100, 7] == pytest.approx(1.25)

    prior[[400, 500]] = prior[[500, 400]]  # the total and the answer give no sign of this
    with pytest.raises(mx.ModelError, match="prior has been changed"):
        solution.compare(mx.row_sum())
    page = page_of(solution)
    assert "prior has been changed" in page.text and not {"Before", "Change from the prior"} & set(page.texts)
    assert copy.compare(mx.row_sum())["before"].values == pytest.approx(sums)


def test_an_infeasible_problem_shows_its_conflict(parsed):
    rows = (mx.row_sum() == {NASTY[0]: 6, "Birch": 5, "Cedar": 9}).named("supply")
    columns = (mx.col_sum() == {"Port": 8, "Mill": 7, "Dam": 5}).named("demand")
    with pytest.raises(mx.InfeasibleError) as caught:
        mx.solve(
            [rows, columns],
            axes={"from": [NASTY[0], "Birch", "Cedar"], "to": ["Port", "Mill", "Dam"]},
            prior=[[1, 0, 0], [1, 0, 0], [1, 1, 1]],
        )
    page = parsed(report.error_page(caught.value, "Freight"))
    assert_inert(page)
    assert str(caught.value) in page.text and "Infeasible" in page.texts
    assert any(row[0] == "supply" for row in page.rows)
    for member in caught.value.conflict.members:
        listed = [row[3] for row in page.rows if row[:2] == [member.constraint, *member.labels]]
        assert listed == [f"{member.value:g}"] if member.labels else member.constraint in page.text


def test_an_error_without_a_conflict(parsed):
    page = parsed(report.error_page(mx.UnboundedError("Nothing limits <b>.")))
    assert {"Unbounded", "Nothing limits <b>."} <= set(page.texts) and "The conflict" not in page.texts


def test_a_joint_distribution(parsed):
    joint = mx.joint_distribution({NASTY[0]: stats.norm(), "rain": stats.norm()}, correlation=0.6)
    page = parsed(report.joint_page(joint, "Weather"))
    assert_inert(page)
    # The rank correlation is (6 / π) asin(ρ / 2), and λ = −ρ / (1 − ρ²).
    assert [NASTY[0], "rain", "0.6", "0.58192", "-0.9375"] in page.rows


def test_a_continuous_variable_has_a_real_axis_and_its_marginal(parsed):
    joint = mx.joint_distribution(
        {"loss": stats.gamma(9, scale=10), "n": stats.binom(4, 0.5)}, correlation=0.3
    )
    assert {"50", "100", "150"} <= set(parsed(report.joint_page(joint)).texts)
    loss, _, _, count = report.joint_figure(joint, (0, 1)).axes
    pyplot.close("all")
    outline = loss.collections[0].get_paths()[0].vertices
    assert outline[outline[:, 1].argmax()] == pytest.approx([80, stats.gamma(9, scale=10).pdf(80)], rel=0.02)
    assert [bar.get_width() for bar in count.patches] == pytest.approx(np.array([1, 4, 6, 4, 1]) / 16)


def test_a_summary_imports_nothing_heavy(tmp_path):
    script = """
import sys, maxent_cvx as mx
solution = mx.solve([mx.row_sum() == [1, 2]], prior=[[1, 2], [3, 4]], cross_check=False)
solution.summary()
assert not {"jinja2", "matplotlib", "pandas"} & set(sys.modules)
solution.report("page.html"), solution._repr_html_()
assert not {"matplotlib.pyplot", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_large_table_is_read_only_through_sums_and_samples(monkeypatch, page_of):
    monkeypatch.setattr("maxent_cvx.report.account.READ_UP_TO", 10)
    prior = np.arange(1.0, 13).reshape(3, 4)
    solution = mx.solve([mx.row_sum() == 2 * prior.sum(1), mx.cells() <= 100], prior=prior)
    stored = solution._outcome.answer.table

    class Lazy(Table):
        layout, at, _read = stored.layout, stored.at, stored._read
        cells = property(lambda self: pytest.fail("the table was gathered"))

    monkeypatch.setattr(PriorTable, "cells", Lazy.cells)
    answer = replace(solution._outcome.answer, table=Lazy())
    lazy = mx.Solution(solution._statement, replace(solution._outcome, answer=answer))
    assert "total 156" in lazy.summary()
    assert ["A sample of the cells", "12", "2", "0", "1"] in page_of(lazy).rows


def test_a_sampled_joint_shows_no_more_digits_than_it_has(parsed):
    joint = mx.joint_distribution([stats.uniform(), stats.bernoulli(0.5)], correlation=0.5, method="sampled")
    page = parsed(report.joint_page(joint))
    (correlation,) = (row[2] for row in page.rows if row[0] == "variable 0")
    assert len(correlation) <= 5 and float(correlation) == pytest.approx(0.5, abs=0.01)
    assert {"sampled", "Error estimate"} <= set(page.texts)
