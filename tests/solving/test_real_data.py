"""Public data, against figures that others have published."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from scipy.special import xlogy

import maxent_cvx as mx
from maxent_cvx import col_sum, row_sum


def wide(path):
    return pd.read_csv(path, index_col=0).rename_axis(index="origin", columns="destination")


def column(path):
    return pd.read_csv(path, index_col=0).iloc[:, 0]


def test_interbank_exposures(data):
    folder = data / "worked_examples" / "interbank"
    known = [row_sum() == column(folder / "row_totals.csv"), col_sum() == column(folder / "col_totals.csv")]
    solution = mx.solve([*known, mx.diagonal() == 0])
    assert solution.rule == "fixed_diagonal"
    assert_allclose(solution.values, wide(folder / "published.csv"), atol=0.005)


@pytest.mark.parametrize("row", range(5))
def test_log_linear_models(data, row):
    model = pd.read_csv(data / "loglinear" / "published.csv").iloc[row]
    frame = pd.read_csv(data / "loglinear" / f"{model.table}.csv")
    counts = frame.set_index(list(frame.columns[:-1]))["count"]
    margins = [margin.split(":") for margin in model.margins.split()]
    known = [mx.margin(*axes) == counts.groupby(axes).sum() for axes in margins]
    if model.table == "occupational_status":
        table, scores = counts.unstack().to_numpy(), np.outer(range(1, 9), range(1, 9))
        known += [mx.diagonal() == np.diag(table), (mx.dot(scores) == (scores * table).sum()).named("scores")]
    solution = mx.solve(known, axes={name: sorted(set(frame[name])) for name in counts.index.names})
    fitted = solution.to_xarray().to_series().reindex(counts.index)
    # The published figure for hair and eyes comes from a fit that stopped early.
    expected, digits = (6.761250, 1e-6) if model.table == "hair_eye_color" else (model.G2, 0.005)
    assert 2 * xlogy(counts, counts / fitted).sum() == pytest.approx(expected, abs=digits)
    if model.table == "occupational_status":
        assert -solution.multiplier("scores") == pytest.approx(0.136974, abs=1e-6)


def test_austrian_gravity_model(data):
    flows, distance, fit = (
        wide(data / "gravity_austria" / f"{n}.csv") for n in ("flows", "distance", "published_fit")
    )
    travel = mx.dot(distance) == (flows * distance).to_numpy().sum()
    solution = mx.solve(
        [row_sum() == flows.sum(axis=1), col_sum() == flows.sum(), mx.diagonal() == 0, travel]
    )
    assert solution.multiplier(travel) == pytest.approx(0.00791533, abs=5e-9)
    assert_allclose(solution.values, fit, atol=1e-4)


def test_us_migration(data):
    before, after = (wide(data / "migration_us" / f"flows_{year}.csv") for year in (2015, 2016))
    solution = mx.solve([row_sum() == after.sum(axis=1), col_sum() == after.sum()], prior=before)
    error = (solution.to_pandas() - after).abs().to_numpy().sum() / after.to_numpy().sum()
    assert error == pytest.approx(0.2428, abs=5e-5)


def test_raked_schools(data):
    folder = data / "raking_schools"
    sample = pd.read_csv(folder / "sample.csv").rename_axis("school")

    def weights(*margins):
        known = []
        for names in margins:
            totals = pd.read_csv(folder / f"population_{'_by_'.join(names)}.csv", index_col=names)["total"]
            known.append(mx.cells().grouped(school=sample[names]) == totals)
        return mx.solve(known, prior=sample.pw).values

    raked = weights(["stype"], ["sch_wide"])
    assert np.average(sample.api00, weights=raked) == pytest.approx(641.23, abs=0.005)
    assert raked @ sample.enroll == pytest.approx(3_647_280, abs=0.5)
    raked = weights(["stype", "sch_wide"], ["comp_imp"])
    assert np.average(sample.api00, weights=raked) == pytest.approx(642.61, abs=0.005)


@pytest.fixture
def abilene(data):
    """(routing as a long frame, as a matrix, link loads, true demands)."""
    folder = data / "network_abilene"
    routing, demand = pd.read_csv(folder / "routing.csv"), wide(folder / "demand_first.csv")
    loads = column(folder / "link_loads_first.csv")
    matrix = routing.pivot(index="link", columns=["origin", "destination"], values="fraction")
    flows = pd.MultiIndex.from_product([demand.index, demand.columns])
    return routing, matrix.reindex(index=loads.index, columns=flows).fillna(0).to_numpy(), loads, demand


def test_abilene_from_its_link_loads(abilene):
    routing, matrix, loads, demand = abilene
    margins = [row_sum() == demand.sum(axis=1), col_sum() == demand.sum()]
    gravity, informed = mx.solve(margins), mx.solve([*margins, mx.linear(routing) == loads], cross_check=True)
    assert_allclose(matrix @ informed.values.ravel(), loads, rtol=1e-9)
    assert informed.cross_check.status == "agreed"
    # The truth meets the constraints, so its divergence from the gravity model splits at the answer (Csiszár).
    truth, x, q = demand.to_numpy(), informed.values, gravity.values
    assert xlogy(truth, truth / q).sum() == pytest.approx(
        xlogy(truth, truth / x).sum() + xlogy(x, x / q).sum()
    )


@pytest.mark.parametrize("method", ["dual", "conic"])
@pytest.mark.parametrize("seed", range(3))
def test_abilene_with_noise(abilene, method, seed):
    routing, matrix, loads, demand = abilene
    rng = np.random.default_rng(seed)
    noisy = [b * rng.normal(1, 0.02, len(b)) for b in (loads, demand.sum(axis=1), demand.sum())]
    pairs = list(zip([mx.linear(routing), row_sum(), col_sum()], noisy, strict=True))
    with pytest.raises(mx.InfeasibleError):
        mx.solve([expression == b for expression, b in pairs])
    solution = mx.solve([expression.near(b, sd=0.02 * b) for expression, b in pairs], method=method)
    stacked = np.vstack([matrix, np.kron(np.eye(12), np.ones(12)), np.kron(np.ones(12), np.eye(12))])
    least = nnls(stacked / np.concatenate(noisy)[:, None] * 1e7, np.ones(54))[1] / 0.02
    assert np.linalg.norm([move.in_sd for move in solution.moved]) == pytest.approx(least, rel=1e-7)
