"""What a report says of noisy measurements."""

import numpy as np

import maxent_cvx as mx

TWICE = np.repeat(np.eye(20), 2, axis=0)  # each cell is counted twice


def said(solution, **options):
    return " ".join(solution.summary(**options).split())


def counted_twice(errors, sd=1.0):
    """The answer is the mean of each pair, which lies 100 ± its error."""
    counts = 100 + np.repeat(errors, 2) * np.tile([1, -1], 20)
    return mx.solve([mx.linear(TWICE).near(counts, sd=sd).named("counts")], prior=np.full(20, 90.0))


def test_chi_square_and_the_faulty_ones(page_of):
    solution = counted_twice(np.r_[np.ones(19), 5])
    assert "χ² = 88 for 40 measurements" in said(solution)
    faulty = said(solution).partition("Likely faulty: ")[2].partition(").")[0]
    assert set(faulty.replace(")", "").split(" and ")) == {"counts 38 (-5 sd", "counts 39 (+5 sd"}
    misses = {row[0]: row[1:5] for row in page_of(solution).rows}
    assert misses["0"] == ["90", "near 101", "100", "-1"] and misses["39"] == ["90", "near 95", "100", "+5"]


def test_sound_measurements_raise_no_alarm():
    text = said(counted_twice(np.ones(20)))
    assert "χ² = 40 for 40 measurements." in text
    assert "faulty" not in text and "prior_sd" not in text


def test_sds_that_are_all_too_small_blame_no_single_count():
    text = said(counted_twice(np.full(20, 4)))
    assert "the sds are too small" in text and "Likely faulty" not in text


def test_fitting_noise_names_prior_sd(page_of):
    solution = counted_twice(np.ones(20), sd=10)
    for text in (said(solution), page_of(solution).text):
        assert "far more closely than their sds warrant (χ² = 0.4 for 40" in text and "prior_sd" in text


def test_emptied_cells_name_prior_sd():
    counts = mx.linear([[1, 0], [1, 1]]).near([12, 10], sd=1)  # the part is counted above the whole
    text = said(mx.solve([counts], prior=[5, 5]))
    assert "has emptied 1 cell" in text and "prior_sd" in text


def test_default_sds_or_no_prior_get_no_such_advice():
    assert "prior_sd" not in said(mx.solve([mx.total().near(10)], prior=[1, 2]))
    assert "prior_sd" not in said(mx.solve([mx.total().near(10, sd=1)], axes=(2,)))


def test_geh_on_request(tmp_path, parsed):
    counts = mx.linear([[1, 0], [0, 1]]).near([100, 1000]).named("counts")
    solution = mx.solve([counts, mx.cells() == [200, 1000]], prior=[1, 1])
    assert "GEH" not in said(solution)
    assert "+100 +10 8.16" in said(solution, geh=True)  # √(2 · 100² / 300)
    assert "GEH is below 5 for 1 of 2 (50%)" in said(solution, geh=True)
    solution.report(tmp_path / "page.html", geh=True)
    rows = parsed((tmp_path / "page.html").read_text(encoding="utf-8")).rows
    assert ["0", "1", "near 100", "200", "+10", "8.16"] in [row[:6] for row in rows]


def test_following_the_advice_weighs_the_measurements():
    counts = mx.linear([[1, 0], [1, 1]]).near([12, 10], sd=1)
    solution = mx.solve([counts], prior=[5, 5], prior_sd=3)
    first, second = solution.values
    assert second > 0.5 and "Caution" not in said(solution) and "weighed against the prior" in said(solution)
    assert f"χ² = {(first - 12) ** 2 + (first + second - 10) ** 2:.4g} for 2 measurements" in said(solution)


def test_misses_are_not_judged_by_sds_that_nobody_gave(tmp_path):
    solution = mx.solve([mx.row_sum() == [5000, 6000], mx.col_sum().near([4000, 5000])], axes=(2, 2))
    solution.report(tmp_path / "page.html")
    for text in (said(solution), (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert "No sds were given" in text and "χ²" not in text and "faulty" not in text
