"""Quantiles and tail means of a weighted sum, against the normal distribution."""

import re

import pytest
from scipy import stats

import maxent_cvx as mx

NORMALS = "joint: {marginals: {a: norm, b: norm, c: norm}, correlation: 0.5, %s}\nquestions: {it: %s}\n"


def answer(tmp_path, question, more=""):
    path = tmp_path / "sum.yaml"
    path.write_text(NORMALS % (more, question))
    return mx.load_scenario(path).job.run().answers["it"].values[0]


def test_a_given_variable_counts_at_its_value(tmp_path):
    found = answer(tmp_path, "{quantile: {level: 0.99, weights: {a: 10, c: 2}}}", "conditional: {a: 1}")
    assert found == pytest.approx(stats.norm(11, 3**0.5).ppf(0.99), abs=0.03)


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("{quantile: {level: 99.5}}", "line 2.*between 0 and 1"),
        ("{tail_mean: {level: 0.9, weights: {aa: 1}}}", "Did you mean 'a'"),
        ("{tail_mean: {level: 0.99995}}", "samples.*200000"),
    ],
)
def test_wrong_questions(tmp_path, question, words):
    with pytest.raises(mx.ModelError, match=words):
        answer(tmp_path, question)


def test_more_samples_reach_a_higher_level(tmp_path):
    found = answer(tmp_path, "{quantile: {level: 0.99995}}", "samples: 2000001")
    assert found == pytest.approx(stats.norm(0, 6**0.5).ppf(0.99995), rel=0.02)


def test_the_page_shows_the_answers(tmp_path):
    path, page = tmp_path / "sum.yaml", tmp_path / "page.html"
    questions = "{tail_mean: {level: 0.99}}, <b>: {correlation_range: [a, b]}"
    path.write_text(NORMALS % ("conditional: {a: 0}", questions))
    mx.load_scenario(path).job.run().report(page, "Sums")
    text = " ".join(re.sub("<[^>]*>", " ", page.read_text(encoding="utf-8")).split())
    shortfall = 2**0.5 * stats.norm.pdf(stats.norm.ppf(0.99)) / 0.01
    assert float(re.search(r"it tail mean of the sum at 0.99 (\S+)", text)[1]) == pytest.approx(
        shortfall, 0.01
    )
    assert "&lt;b&gt; correlation range -1 to 1" in text and "given a = 0" in text
