"""What a report says of a set of weights."""

import pandas as pd
import pytest
from matplotlib import pyplot

import maxent_cvx as mx


@pytest.mark.parametrize("unit", [1e-90, 1, 1e90])
def test_effective_size(unit):
    solution = mx.solve([mx.dot([1, 1, 0, 0]) == 6 * unit, mx.total() == 8 * unit], prior=[unit] * 4)
    assert solution.effective_size == pytest.approx(64 / 20)
    assert "The effective size is 3.2 of 4 cells, from 4 in the prior." in solution.summary()


def test_only_one_axis_with_a_prior_shows_it():
    assert "effective" not in mx.solve([mx.total() == 8], axes=(4,)).summary()
    assert "effective" not in mx.solve([mx.total() == 8], prior=[[1, 2], [3, 4]]).summary()
    assert mx.solve([mx.total() == 0], prior=[1, 2]).effective_size == 0


@pytest.mark.parametrize("replicates", [None, ["half"]])
def test_a_survey_has_its_design_effect_range_and_levels(replicates, page_of):
    records = pd.DataFrame({"sex": list("ffffmm"), "w": 2.0, "half": [4, 0, 4, 0, 4, 0]})
    solution = mx.rake(records, {"sex": {"f": 0.5, "m": 0.5}}, weight="w", replicates=replicates)
    assert solution.effective_size == pytest.approx(144 / 27)  # four weights of 1.5, and two of 3
    page = page_of(solution)
    for text in (" ".join(solution.summary().split()), page.text):
        assert "5.33333 of 6 records" in text and "design effect is 1.125" in text
        assert "run from 1.5 to 3" in text and "0.75 to 1.5 times the design weights" in text
    assert [row for row in page.rows if len(row) == 5 and row[0] == "sex"] == [
        ["sex", "f", "8 (66.7%)", "6 (50.0%)", "6 (50.0%)"],
        ["sex", "m", "4 (33.3%)", "6 (50.0%)", "6 (50.0%)"],
    ]
    figure = solution.plot()
    pyplot.close(figure)
    assert [bar.get_height() for bar in figure.axes[0].patches if bar.get_height()] == [4, 2]
