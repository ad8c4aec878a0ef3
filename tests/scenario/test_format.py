"""What a scenario can say."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import maxent_cvx as mx
from maxent_cvx.files import write_table

QUIET = "\nsolve: {cross_check: false}"
KNOWN = """
axes: {from: &z [a, b], to: *z}
prior: [[1, 2], [3, 4]]
constraints: [{total: {equals: 10}}]
solve: {cross_check: false}
"""


def test_labels_stay_as_typed_and_numbers_are_numbers(load):
    labels = ["NO", "010", "10", "08", "7:30", "1.10", "NA", "null", "2027-01-02"]
    targets = ["1e6", "2E-3", "1_000", "+4", ".5", "6.", "3/4", '"8"', "1.5e+2"]
    pairs = ", ".join(f"{label}: {target}" for label, target in zip(labels, targets, strict=True))
    scenario = load(
        f"axes: {{x: [{', '.join(labels)}]}}\nconstraints:\n- cells: {{equals: {{{pairs}}}}}{QUIET}"
    )
    assert list(scenario.problem.axes["x"]) == labels
    assert_allclose(scenario.solve().values, [1e6, 2e-3, 1000, 4, 0.5, 6, 0.75, 8, 150])


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("total", 10),
        ("{total: {times: 2, over: 4, plus: 1, minus: 0.5}}", 5.5),
        ("{row_sum: {minus: col_sum}}", [-1, 1]),
        ("{row_sum: {times: {b: 2, a: 10}}}", [30, 14]),
        ("{margin: {axes: [to, from]}}", [[1, 3], [2, 4]]),
        ("{margin: {axes: 1}}", [4, 6]),
        ("diagonal", [1, 4]),
        ("{cells: {where: [[false, true], [true, false]]}}", [2, 3]),
        ("{cells: {where: {[b, a]: true}}}", [3]),
        ("{cell: {labels: [b, a]}}", 3),
        ("{block_sum: {labels: [null, [b]]}}", 6),
        ("{dot: {weights: {a: {b: 10}}}}", 20),
        ("{dot: {weights: {of: prior, times: 2}}}", 60),
        ("{linear: {matrix: [[1, 1, 0, 0], [0, 0, 0, 2]]}}", [3, 8]),
        ("{linear: {matrix: {[L, a, b]: 1, [L, b, a]: 2}}}", [8]),
        ("{cells: {grouped: {by: [[10, 2], [2, 10]]}}}", [5, 5]),
        ("{row_sum: {grouped: {from: [10, 2]}}}", [7, 3]),
        ("{row_sum: {grouped: {from: {sex: [f, m], age: [old, young]}}}}", [[3, 0], [0, 7]]),
        ("{sum: {terms: [{cells: {times: {of: prior}}}], grouped: {to: [all, all]}}}", [[5], [25]]),
        ("{sum: {terms: [row_sum, {diagonal: {times: -1}}]}}", [2, 3]),
    ],
)
def test_expressions(load, expression, value):
    result = load(f"{KNOWN}questions: {{it: {{value: {expression}}}}}").attempt()
    assert result.answers["it"].data.values.ravel().tolist() == pytest.approx(np.ravel(value).tolist())


@pytest.mark.parametrize(
    ("constraint", "values"),
    [
        ("cells: {at_least: {a: 6}}", [6, 3, 3]),
        ("cells: {at_most: [2, .inf, null]}", [2, 5, 5]),
        ("cells: {at_least: {a: 7}, at_most: {b: 1}}", [7, 1, 4]),
        ("cells: {between: [null, {c: 1}]}", [5.5, 5.5, 1]),
        ("cells: {proportional_to: {values: [1, 2, 3], times: 7}}", [2, 4, 6]),
        ("cells: {near: [2, 4, 3], sd: [1, 1, 1]}", [3, 5, 4]),
        ("cell: {at: [a], equals: {total: {over: 2}}}", [6, 3, 3]),
        ("cell: {at: [a], between: [{cell: {at: [b], plus: 12}}, total]}", [12, 0, 0]),
        ("[[{cell: {at: [a], equals: 2}}], {cell: {at: [b], equals: 1}}]", [2, 1, 9]),
    ],
)
def test_relations(load, constraint, values):
    scenario = load(f"axes: {{x: [a, b, c]}}\nconstraints:\n- total: {{equals: 12}}\n- {constraint}{QUIET}")
    assert_allclose(scenario.solve().values, values, atol=1e-7)


def test_labels_that_are_words_of_the_format(load):
    scenario = load("""
        axes: {x: [file, of, total, values, times]}
        constraints:
          - cells: {equals: {file: 1, of: 2}}
          - cells: {equals: {total: 3}}
          - cells: {equals: {values: 4, times: 5}}
    """)
    assert_allclose(scenario.solve(cross_check=False).values, [1, 2, 3, 4, 5])


def test_any_axis_can_be_grouped(load):
    sums = "cells: {grouped: {self: [x, x, y]}, equals: {x: 4, y: 1}}"
    scenario = load(f"axes: {{self: [a, b, c]}}\nconstraints:\n- {sums}{QUIET}")
    assert_allclose(scenario.solve().values, [2, 2, 1])


def test_names_groups_anchors_and_merges(load):
    problem = load("""
        version: 1
        define: {cap: &cap {at_most: 5, name: cap}}
        axes: {x: {from: 3, to: 4}, y: 2}
        constraints:
          - all_of:
              name: census
              constraints: [{row_sum: {equals: {3: 1, 4: 2}}}, {col_sum: {<<: *cap, at_most: 2}}]
          - symmetric: false
    """).problem
    assert [constraint.name for constraint in problem.constraints] == ["census", "cap"]
    assert {name: list(labels) for name, labels in problem.axes.items()} == {"x": [3, 4], "y": [0, 1]}
    assert problem.constraints[1].target.values == 2


@pytest.mark.parametrize(
    ("prior", "objective", "values"),
    [
        ("prior: [true, false, true]", "G", [3, 0, 3]),
        ("prior: {values: [5, 0, 1], mask: true}", "G", [3, 0, 3]),
        ("prior: [5, 0, 1]\nobjective: relative_shape", "relative_shape", [5, 0, 1]),
        ("log_prior: [-1000, -.inf, -1000]", "relative_entropy", [3, 0, 3]),
    ],
)
def test_priors(load, prior, objective, values):
    solution = load(f"{prior}\nconstraints: [{{total: {{equals: 6}}}}]{QUIET}").solve()
    assert solution.objective == objective
    assert_allclose(solution.values, values)


def test_sparse_prior_with_questions(load):
    solution = load("""
        prior: {values: [[1, 0], [1, 3]], sparse: true}
        constraints: [{row_sum: {equals: [2, 8]}}]
        solve: {method: dual, start: {row_sum(): [0.5, 0.5]}}
        questions: {r: {range: cells}}
        expect:
          values: [[2, 0], [2, 6]]
          answers: {r: {low: [[2, 0], [0, 0]], high: [[2, 0], [8, 8]]}}
    """).check()
    assert sparse.issparse(solution.values)
    assert solution.method == "dual"


TABLE = pd.DataFrame([[1.0, 2.0], [3.0, 4.0]], index=["1", "2"], columns=["1", "2"])


@pytest.mark.parametrize(
    ("name", "written", "options"),
    [
        ("p.csv", {}, ""),
        ("p.tsv", {"layout": "long"}, ""),
        ("p.csv", {"decimal": ","}, "decimal: ',', delimiter: ;"),
        ("p.xlsx", {"sheet": "2027"}, "sheet: 2027, range: 'A1:C3'"),
        ("p.parquet", {"layout": "long"}, "keys: [row, col], column: value"),
        ("p.omx", {"matrix": "cars"}, "matrix: cars"),
        ("p.npy", {}, ""),
        ("p.npz", {}, ""),
        ("p.mtx", {}, ""),
    ],
)
def test_every_file_format(load, tmp_path, name, written, options):
    write_table(tmp_path / name, TABLE, **written)
    solution = load(
        f"prior: {{file: {name}, {options}}}\nconstraints: [{{total: {{equals: 20}}}}]{QUIET}"
    ).solve()
    assert_allclose(sparse.csr_array(solution.values).toarray(), [[2, 4], [6, 8]])


def test_reading_options_and_paths_from_the_scenario(load, write, monkeypatch, tmp_path_factory):
    write("data/p.csv", "from,to,n\na,a,1\na,a,1\na,b,-\nb,a,\nb,b,6\nx,a,9\n")
    write("data/total.csv", "what,n\nall,20\n")
    write("zones.csv", "zone,name\nb,Bay\na,Ash\n")
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    solution = load(r"""
        axes: {from: &z {file: zones.csv}, to: *z}
        prior: {file: data\p.csv, repeated: sum, zero: '-', blank: 2, exclude: [x]}
        constraints: [{total: {equals: {file: data/total.csv}}}]
    """).solve(cross_check=False)
    assert_allclose(solution.values, [[12, 4], [0, 4]])


def test_records_cross_classified_from_a_file(load, write):
    write("sample.csv", "sex,age,weight\nf,2,1\nf,10,1\nm,2,1\nm,2,3\nm,10,1\n")
    write("people.csv", "age,sex,n\n10,f,6\n2,f,5\n2,m,8\n10,m,7\n")
    load("""
        axes: [record]
        prior: {file: sample.csv, column: weight}
        constraints:
          - cells: {grouped: {record: {file: sample.csv, column: [sex, age]}}, equals: {file: people.csv}}
        expect: {values: [5, 6, 2, 6, 7]}
    """).check()


def test_the_problem_is_an_ordinary_one(load):
    more = load(KNOWN).problem.given(mx.cell("a", "a") == 0)
    assert_allclose(more.solve().values, np.array([[0, 2], [3, 4]]) * 10 / 9)


def test_joint_moments_observations_and_conditionals(load, write):
    write("seen.csv", "wind,rain\n1.5,0\n1.5,1\n3,1\n4,0\n")
    scenario = load("""
        joint:
          marginals:
            rain: {observations: {file: seen.csv, column: rain}}
            late: {bernoulli: 0.5}
          moments:
            - expectation: {powers: {rain: 1, late: 2}, at_least: 0.4}
          conditional: {rain: 1}
        questions:
          late in the rain: {pdf: [1]}
        expect:
          correlation: {rain: {late: 0.6}}
          covariance: [[0.25, 0.15], [0.15, 0.25]]
          answers: {late in the rain: 0.8}
    """)
    assert scenario.problem is None
    assert scenario.check().names == ("rain", "late")


def test_published_gravity_model_from_its_files(load, data):
    folder = data / "gravity_austria"
    flows, distance = (pd.read_csv(folder / f"{name}.csv", index_col=0) for name in ("flows", "distance"))
    load(f"""
        prior: {{file: {folder}/flows.csv, mask: true}}
        constraints:
          - row_sum: {{equals: {flows.sum(axis=1).to_dict()}}}
          - col_sum: {{equals: {flows.sum().to_dict()}}}
          - dot: {{weights: {{file: {folder}/distance.csv}}, equals: {(flows * distance).sum().sum()}, name: km}}
        expect: {{multipliers: {{km: 0.00791533}}, values: {{file: {folder}/published_fit.csv}}, rtol: 1e-5}}
    """).check()


def test_published_raking_from_its_files(load, data):
    folder = data / "raking_schools"
    load(f"""
        define: {{sample: &sample {{file: {folder}/sample.csv}}}}
        axes: [school]
        prior: {{<<: *sample, column: pw}}
        constraints:
          - cells:
              grouped: {{school: {{<<: *sample, column: stype}}}}
              equals: {{file: {folder}/population_stype.csv}}
          - cells:
              grouped: {{school: {{<<: *sample, column: sch_wide}}}}
              equals: {{file: {folder}/population_sch_wide.csv}}
        questions:
          pupils: {{value: {{dot: {{weights: {{<<: *sample, column: enroll}}}}}}}}
        expect: {{answers: {{pupils: 3647280}}}}
    """).check()


def test_measured_link_loads_from_their_files(load, data):
    folder = data / "network_abilene"
    solution = load(f"""
        axes: {{origin: &routers {{file: {folder}/demand_first.csv}}, destination: *routers}}
        constraints:
          - linear: {{matrix: {{file: {folder}/routing.csv}}, near: {{file: {folder}/link_loads_first.csv}}}}
          - diagonal: {{equals: 0}}
    """).solve()
    routing, table = pd.read_csv(folder / "routing.csv"), solution.to_pandas()
    carried = routing.fraction * [
        table.at[pair] for pair in zip(routing.origin, routing.destination, strict=True)
    ]
    loads = pd.read_csv(folder / "link_loads_first.csv", index_col=0).iloc[:, -1]
    assert_allclose(carried.groupby(routing.link).sum()[loads.index], loads, rtol=1e-8)
