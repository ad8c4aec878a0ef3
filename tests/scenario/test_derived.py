"""Arrays that a scenario derives, and values that are set from outside."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import maxent_cvx as mx

COST = np.array([[1.0, 2], [4, 8]])
ZONES = "axes: {origin: &z [a, b], destination: *z}\n"
PURPOSES = "axes: {purpose: [work, shop], origin: &z [a, b], destination: *z}\n"
FREE = "\nconstraints: []\nsolve: {cross_check: false}"


@pytest.fixture(autouse=True)
def costs(write):
    write("cost.csv", "origin,a,b\na,1,2\nb,4,8\n")
    write("long.csv", "origin,destination,minutes\nb,b,8\na,a,1\na,b,2\nb,a,4\n")
    write("k.csv", "origin,b,a\nb,3,1\na,1,2\n")


@pytest.mark.parametrize("file", ["cost.csv", "long.csv"])
@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        ("log_prior: {file: F, log: true, times: -2}", COST**-2),
        (
            "log_prior: {file: F, times: -0.1, plus: {file: F, log: true, times: 0.5}}",
            COST**0.5 * np.exp(-0.1 * COST),
        ),
        (
            "log_prior: {file: F, log: true, times: {file: F, log: true, times: -0.5}}",
            np.exp(-0.5 * np.log(COST) ** 2),
        ),
        ("prior: {file: F, times: {file: k.csv}}", COST * [[2, 1], [1, 3]]),
        ("prior: {file: F, times: [[1, 0], [2, 3]]}", COST * [[1, 0], [2, 3]]),
        ("prior: {values: [[1, 0], [2, 3]], times: {file: F}}", COST * [[1, 0], [2, 3]]),
        ("prior: {file: F, times: {values: [2, 3], axes: [origin]}}", COST * [[2], [3]]),
        ("prior: {file: F, times: {values: {b: 3, a: 2}, axes: [origin]}}", COST * [[2], [3]]),
        ("prior: {file: F, times: {values: {b: 3, a: 2}, axes: [destination]}}", COST * [2, 3]),
    ],
)
def test_with_no_constraint_the_answer_is_the_derived_prior(load, file, prior, expected):
    assert_allclose(load(ZONES + prior.replace("F", file) + FREE).solve().values, expected)


@pytest.mark.parametrize("file", ["cost.csv", "long.csv"])
def test_a_beta_for_each_purpose_with_one_skim(load, file):
    betas = "{values: {shop: -0.3, work: -0.1}, axes: [purpose]}"
    prior = f"log_prior: {{file: {file}, axes: [origin, destination], times: {betas}}}"
    assert_allclose(load(PURPOSES + prior + FREE).solve().values, np.exp([-0.1 * COST, -0.3 * COST]))


def test_an_infinite_cost_on_an_impossible_cell_is_accepted_everywhere(load):
    scenario = load("""
        define: {cost: &cost [[1, .inf], [4, 8]]}
        axes: [2, 2]
        log_prior: {values: *cost, log: true, plus: {values: *cost, times: -1}}
        constraints:
          - total: {equals: 10}
          - dot: {weights: *cost, equals: 50}
          - cells: {grouped: {by: {values: *cost, bins: [0, 5]}}, proportional_to: [6, 4]}
          - cells: {at_most: {of: prior, times: {values: *cost, times: 1e6}}}
    """)
    assert_allclose(scenario.solve().values, [[2, 0], [4, 4]], rtol=1e-7)  # 2 + 4·4 + 4·8 = 50


@pytest.mark.parametrize("shares", ["[3, 0, 1]", "[3, null, 1]", "{0: 3, 4: 1}", "{0: 3, 2.5: 0, 4: 1}"])
def test_an_empty_band_needs_no_share(load, shares):
    bands = "grouped: {by: {file: cost.csv, bins: [0, 2.5, 4]}}"
    text = (
        f"{ZONES}constraints: [{{total: {{equals: 8}}}}, {{cells: {{{bands}, proportional_to: {shares}}}}}]"
    )
    assert_allclose(load(text).solve(cross_check=False).values, [[3, 3], [1, 1]])


def test_over_still_divides(load):
    text = "constraints: [{dot: {weights: [2, 2], over: 4, equals: 3}}]"
    assert_allclose(load(f"axes: [2]\n{text}").solve().values, [3, 3])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("prior: {values: [[1, -1], [1, 1]], log: true}", r"0 or more, but the value at \(0, 1\) is -1"),
        ("prior: {file: cost.csv, times: {values: {a: 2}, axes: [origin]}}", "nothing is given for b"),
        ("prior: {file: cost.csv, times: {a: {a: 1, c: 2}}}", "no label 'c'"),
        ("questions: {q: {value: {cells: {grouped: {by: {file: cost.csv, bins: [2, 4]}}}}}}", "starts at 2"),
        ("questions: {q: {value: {cells: {grouped: {by: {file: cost.csv, bins: [0, 0]}}}}}}", "rising order"),
        ("questions: {q: {value: {cells: {over: origin}}}}", "under 'sum'"),
        ("questions: {q: {value: {cells: {sel: {origin: c}}}}}", "no label 'c'"),
        ("prior_sd: 1", "prior"),
    ],
)
def test_mistake(load, text, words):
    with pytest.raises(mx.ModelError, match=f"line 2: .*{words}"):
        load(ZONES + text + FREE)


@pytest.mark.parametrize(
    "sd",
    ["{of: prior, times: 0.1}", "{of: prior, times: 0.1, plus: 5}", "{values: [1, 1], plus: {of: prior}}"],
)
def test_a_share_of_a_signed_prior_is_a_size(sd, load):
    text = f"prior: [50, -50]\nsigned: true\nprior_sd: {sd}\nconstraints: [{{total: {{equals: 75}}}}]"
    assert_allclose(load(text).solve().values, [100, -25])  # equal sds, so the factors are f and 1 / f


def test_transposing_against_the_heading_is_refused(load):
    """The file's rows are origins, so matching by name would only turn it back."""
    with pytest.raises(mx.ModelError, match="transpose contradicts the headings"):
        load(ZONES + "prior: {file: cost.csv, transpose: true}" + FREE).solve()
    named = "prior: {file: cost.csv, transpose: true, axes: [origin, destination]}"
    assert_allclose(load(ZONES + named + FREE).solve().values, COST.T)


YEARS = """
define:
  year: &year 2030
  cap: &cap {at_most: 100}
  unused: 1
axes: {zone: [a, b]}
constraints:
  - cells: {equals: {file: ends.csv, column: *year}}
  - total: {<<: *cap}
"""


def test_set_replaces_a_value_wherever_it_is_used(write):
    write("ends.csv", "zone,2030,2040\na,1,3\nb,2,4\n")
    path = write("years.yaml", YEARS)
    assert_allclose(mx.load_scenario(path).solve().values, [1, 2])
    assert_allclose(mx.load_scenario(path, {"year": 2040}).solve().values, [3, 4])
    for cap in ("{at_most: 2}", {"at_most": 2}):
        with pytest.raises(mx.InfeasibleError):
            mx.load_scenario(path, {"cap": cap}).solve()
    for wrong, words in [
        ({"yaer": 1}, "Did you mean 'year'"),
        ({"unused": 2}, "nothing to set"),
        ({"cap": {(1, 2): 3}}, "keys"),
    ]:
        with pytest.raises(mx.ModelError, match=words):
            mx.load_scenario(path, wrong)
    with pytest.raises(mx.ModelError, match=r"the value set for year.* runs no code"):
        mx.load_scenario(path, {"year": "!!python/object/apply:os.getcwd []"})


def test_a_list_along_an_axis_is_in_the_order_of_the_table_and_not_of_the_file(load):
    prior = "prior: {file: k.csv, times: {values: [2, 3], axes: [origin]}}"
    assert_allclose(load(ZONES + prior + FREE).solve().values, [[4, 2], [3, 9]])
