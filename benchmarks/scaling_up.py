"""Calibration, memory, and ways of stating or growing a problem that must not cost more than they should."""

import tempfile
from pathlib import Path

import numpy as np

import maxent_cvx as mx
from benchmarks import problems
from benchmarks.harness import Row, best_time, peak_bytes
from benchmarks.peers import TOL, compare, relative
from tests import generators


def margins(rows, cols):
    return [mx.row_sum() == rows, mx.col_sum() == cols]


def calibration(zones):
    """The observed matrix is an exact gravity model, so that every tool's criterion has the same answer."""
    from aequilibrae.distribution import GravityCalibration
    from aequilibrae.matrix import AequilibraeMatrix
    from caf.distribute.cost_functions import CostFunction
    from caf.distribute.gravity_model import SingleAreaGravityModelCalibrator
    from caf.toolkit.cost_utils import CostDistribution

    cost, observed, _ = generators.city(zones)
    rows, cols, travelled = observed.sum(1), observed.sum(0), (cost * observed).sum()

    def ours():
        return mx.solve([*margins(rows, cols), mx.dot(cost) == travelled]).values

    def aequilibrae():
        trips, skim = (AequilibraeMatrix(index=np.arange(1, zones + 1), index_name="zone") for _ in range(2))
        trips["trips"], skim["cost"] = observed, cost
        accuracy = {"max error": TOL, "convergence level": TOL, "max iterations": 5000, "max trip length": -1}
        accuracy["balancing tolerance"] = TOL * rows.sum()
        model = GravityCalibration(matrix=trips, impedance=skim, function="expo", parameters=accuracy)
        model.calibrate()
        return model.result_matrix["gravity"]

    def caf():
        def exponential(base_cost: np.ndarray, beta: float):
            return np.exp(-beta * base_cost)

        # It keeps 0.1 inside the bounds.
        function = CostFunction("exponential", {"beta": (-0.1, 1)}, exponential, {"beta": 0.05})
        bands = CostDistribution.from_data(observed, cost, bin_edges=np.linspace(0, cost.max() + 1, 21))
        with tempfile.TemporaryDirectory() as folder:
            model = SingleAreaGravityModelCalibrator(rows, cols, function, cost)
            start = {"beta": float(observed.sum() / travelled)}
            return model.calibrate(
                start, Path(folder, "log.csv"), target_cost_distribution=bands
            ).value_distribution

    def residual(table):
        return max(relative(table.sum(1), rows), relative((cost * table).sum(), travelled))

    job = f"calibrating {zones:,} zones to a mean cost"
    yield compare(job, ours, {"AequilibraE": aequilibrae, "caf.distribute": caf}, 10, residual)
    yield memory("that calibration", ours, observed, 2)


def memory(job, call, result, most):
    share = peak_bytes(call) / result.nbytes
    notes = f"peak: {share:.2f} × the float64 result"
    return Row(
        f"Memory: {job}", best_time(call, 2)[0], target=f"{most} × result", met=share <= most, notes=notes
    )


def forms_of_prior():
    prior, rows, cols = problems.gravity(3000, 0.1)
    for job, options in {
        "a float64 prior, 3,000²": {"prior": prior},
        "a float32 prior": {"prior": prior.astype(np.float32)},
        "a Fortran-order prior": {"prior": np.asfortranarray(prior)},
        "a log_prior": {"log_prior": np.log(prior)},
    }.items():
        yield memory(
            job, lambda options=options: mx.solve(margins(rows, cols), **options).values, prior, 1.25
        )


def cost_row(job, ours, baseline, theirs, most):
    ours, theirs = best_time(ours)[0], best_time(theirs)[0]
    return Row(job, ours, baseline, theirs, f"≤ {most}×", ours <= most * theirs, is_cost=True)


def one_by_one():
    prior, rows, cols = problems.gravity(1000, 0.1)

    def separately():
        each = [mx.row_sum() == {zone: total} for zone, total in enumerate(rows.tolist())]
        return mx.solve([*each, mx.col_sum() == cols], prior=prior)

    job = "a constraint for each of 1,000 zones"
    return cost_row(job, separately, "two constraints", lambda: mx.solve(margins(rows, cols), prior=prior), 5)


def local_flows():
    def fit(zones):
        prior, rows, cols = generators.local_flows(zones)
        return lambda: mx.solve(margins(rows, cols), prior=prior)

    return cost_row(
        "150,000 zones that each reach their 20 nearest", fit(150_000), "15,000 zones", fit(15_000), 14
    )


def run():
    yield from calibration(3000)
    yield from forms_of_prior()
    yield one_by_one()
    yield local_flows()
