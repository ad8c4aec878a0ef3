"""Whole numbers, rounding, ranges, spread and signed tables, each at a small and a large size."""

import multiprocessing
from collections.abc import Iterator
from pathlib import Path

import humanleague
import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.optimize import linprog
from scipy.sparse.csgraph import NegativeCycleError, bellman_ford, csgraph_from_dense

import maxent_cvx as mx
from benchmarks.harness import Row, best_time

PEER_SECONDS = 15
LP_SAMPLE = 20
CALM = Path(__file__).resolve().parents[2] / "shared" / "data" / "population_calm"
SEEDS = 30


def run() -> Iterator[Row]:
    yield whole_numbers(20)
    yield whole_numbers(300, target=5)
    yield rounding(40)
    yield large_rounding(2000)
    yield from map(zone_rounding, (2100, 21_000))
    if CALM.is_dir():
        yield household_rounding()
    yield frechet_ranges(2000)
    yield from map(ranges, (15, 80))
    yield from map(spread, (20, 1000))
    yield from map(signed, (70, 1000))


def counts(n, mean=20):
    """A table of counts with uneven margins, and a prior that is unlike it."""
    rng = np.random.default_rng(n)
    sizes = np.outer(rng.lognormal(0, 0.7, n), rng.lognormal(0, 0.7, n))
    return rng.poisson(mean * sizes / sizes.mean()), rng.lognormal(size=(n, n))


def margins(table):
    return [mx.row_sum() == table.sum(axis=1), mx.col_sum() == table.sum(axis=0)]


def same_margins(one, other):
    return all((one.sum(axis=axis) == other.sum(axis=axis)).all() for axis in (0, 1))


def square(n):
    return f"{n:,} × {n:,}"


def whole_numbers(n, target=None):
    table, prior = counts(n)
    seconds, values = best_time(lambda: mx.solve(margins(table), prior=prior, integer=True).values, 3)
    assert same_margins(values, table) and not has_better_cycle(values, prior)
    return Row(
        f"The most likely table of whole numbers, {square(n)} with a prior",
        seconds,
        target=f"{target} s" if target else "",
        met=seconds <= target if target else None,
        notes="Bellman–Ford finds no cycle of cells that improves it",
    )


def has_better_cycle(table, prior):
    n = len(table)
    costs = np.full((2 * n, 2 * n), np.inf)
    with np.errstate(divide="ignore"):
        costs[:n, n:], costs[n:, :n] = np.log((table + 1) / prior), np.log(prior / table).T
    try:
        bellman_ford(csgraph_from_dense(costs + 1e-11, null_value=np.inf), indices=0)
    except NegativeCycleError:
        return True
    return False


def timed_rounding(n):
    table, prior = counts(n)
    solution = mx.solve(margins(table), prior=prior)
    seconds, rounded = best_time(lambda: solution.rounded(0))
    assert same_margins(rounded, table) and np.abs(rounded - solution.values).max() < 1
    return seconds, table, np.array(solution.values)


def rounding(n):
    seconds, table, values = timed_rounding(n)
    theirs, (rounded, _) = best_time(lambda: humanleague.integerise(values), 3)
    kept = "keeps" if same_margins(rounded, table) else "loses"
    notes = f"humanleague {kept} the margins, and moves a cell by up to {np.abs(rounded - values).max():.1f}"
    return Row(f"Rounding {square(n)}", seconds, "humanleague", theirs, "faster", seconds < theirs, notes)


def large_rounding(n):
    seconds, _, values = timed_rounding(n)
    peer = multiprocessing.get_context("spawn").Process(target=integerise, args=(values,))

    def wait():
        peer.start()
        peer.join(PEER_SECONDS)

    theirs, _ = best_time(wait, 1)
    unfinished = peer.is_alive()
    peer.kill()
    peer.join()
    assert unfinished or peer.exitcode == 0
    notes = "humanleague was stopped unfinished, so the ratio is a lower bound" * unfinished
    met = seconds <= 10 and seconds < theirs
    return Row(f"Rounding {square(n)}", seconds, "humanleague", theirs, "10 s, and faster", met, notes)


def integerise(values):
    humanleague.integerise(values)


def zone_rounding(zones):
    rng = np.random.default_rng(zones)
    table = rng.poisson(3, (zones, 8, 6))
    known = [mx.margin(*sorted({0, 1, 2} - {axis})) == table.sum(axis=axis) for axis in range(3)]
    solution = mx.solve(known, prior=rng.lognormal(size=table.shape))
    seconds, rounded = best_time(lambda: solution.rounded(0), 3)
    assert all((rounded.sum(axis=axis) == table.sum(axis=axis)).all() for axis in range(3))
    return Row(
        f"Rounding {zones:,} × 8 × 6 with all its two-way margins", seconds, target="5 s", met=seconds <= 5
    )


def household_rounding():
    """How well whole households meet their controls, and how far a record's mean count is from its weight."""
    records, zones = (pd.read_csv(CALM / f"{name}.csv", dtype=str) for name in ("households", "zones"))
    tract, tracts = pd.factorize(zones.tract)
    totals, controls = zones.households.to_numpy(float), []
    known = [mx.margin("zone") == totals]
    for level, (name, areas) in enumerate([("zone", zones.zone), ("tract", tracts)]):
        for variable, rows in pd.read_csv(CALM / f"{name}_controls.csv", dtype=str).groupby("variable"):
            counts = rows.pivot(index=name, columns="level", values="count").loc[areas]
            classes = 1.0 * (records[variable].to_numpy()[:, None] == counts.columns.to_numpy())
            sums = mx.dot(pd.DataFrame(classes), over="record")
            sums = sums.grouped(zone=dict(enumerate(tract.tolist()))) if level else sums
            known.append(sums.near(counts.to_numpy(float), sd=1))
            controls.append((level, classes, counts.to_numpy(float)))
    prior = np.tile(records.weight.to_numpy(float), (len(zones), 1))
    solution = mx.solve(known, axes={"zone": len(zones), "record": len(records)}, prior=prior)
    times, uses, misses = [], [], np.zeros((SEEDS, 2))
    for seed in range(SEEDS):
        seconds, table = best_time(lambda seed=seed: solution.rounded(seed), 1)
        assert (table.sum(axis=1) == totals).all()
        times.append(seconds)
        uses.append(table.sum(axis=0))
        for level, classes, counts in controls:
            sums = table @ classes
            misses[seed, level] += np.abs(
                (np.eye(len(tracts))[tract].T @ sums if level else sums) - counts
            ).sum()
    variance = np.var(uses, axis=0, ddof=1).mean()
    bias = np.sqrt(
        max(np.square(np.mean(uses, axis=0) - solution.values.sum(axis=0)).mean() - variance / SEEDS, 0)
    )
    (in_zones, in_tracts), worst = misses.mean(axis=0), misses.max(axis=0)
    return Row(
        f"Rounding population_calm, {len(zones)} zones × {len(records):,} records: the median of {SEEDS} seeds",
        float(np.median(times)),
        target="misses under 39.4 and 17.4",
        met=bool((worst < [39.4, 17.4]).all()),
        notes=f"summed misses of {in_zones:.1f} in zones and {in_tracts:.1f} in tracts, at worst {worst[0]:.0f} and "
        f"{worst[1]:.0f}; a record's count has an sd of {np.sqrt(variance):.1f} and a bias of {bias:.2f}",
    )


def frechet_ranges(n):
    table, _ = counts(n)
    seconds, (low, high) = best_time(lambda: mx.Problem(margins(table)).range(mx.cells()))
    assert not low.any() and (high == np.minimum.outer(table.sum(axis=1), table.sum(axis=0))).all()
    return Row(
        f"The range of every cell, {square(n)} with known margins", seconds, notes="the Fréchet bounds"
    )


def ranges(n):
    table, prior = counts(n)
    allowed = prior > 0.6
    table = table * allowed
    seconds, ends = best_time(lambda: mx.Problem(margins(table), prior=allowed).range(mx.cells()), 3)

    rows, columns = np.nonzero(allowed)
    size = len(rows)
    matrix = sparse.csr_array((np.ones(2 * size), (np.r_[rows, n + columns], np.tile(np.arange(size), 2))))
    targets = np.r_[table.sum(axis=1), table.sum(axis=0)]
    sample = np.random.default_rng(0).choice(size, LP_SAMPLE, replace=False)

    def one_by_one():
        units = [np.eye(1, size, k)[0] for k in sample]
        return [
            [sign * linprog(sign * unit, A_eq=matrix, b_eq=targets).fun for unit in units] for sign in (1, -1)
        ]

    theirs, found = best_time(one_by_one, 3)
    assert np.allclose([end[allowed][sample] for end in ends], found, atol=1e-6)
    return Row(
        f"The range of every cell, {square(n)} with {1 - allowed.mean():.0%} of them impossible",
        seconds,
        "SciPy's linprog for each bound",
        theirs * size / LP_SAMPLE,
        notes=f"linprog's time is scaled up from {LP_SAMPLE} cells, on which the two agree",
    )


def spread(n):
    table, _ = counts(n)
    rows, columns, total = table.sum(axis=1), table.sum(axis=0), table.sum()
    solution = mx.solve(margins(table))
    seconds, found = best_time(lambda: solution.std(mx.cells()))
    exact = np.sqrt(solution.values * np.outer(total - rows, total - columns) / total / (total - 1))
    error = np.abs(found / exact - 1).max()
    assert error < 1 / total
    draws = min(10_000, 20_000_000 // n**2)
    law = stats.random_table(rows, columns, seed=0)
    theirs, sampled = best_time(lambda: law.rvs(draws).std(axis=0, ddof=1), 1)
    return Row(
        f"The standard deviation of every cell, {square(n)}",
        seconds,
        f"{draws:,} draws of SciPy's random_table",
        theirs,
        notes=f"against the hypergeometric law, our worst error is {error:.0e}, and the draws' median error is "
        f"{np.median(np.abs(sampled / exact - 1)):.0e}",
    )


def signed(n):
    rng = np.random.default_rng(n)
    prior = rng.lognormal(0, 1.5, (n, n)) * np.where(rng.random((n, n)) < 0.05, -1, 1)
    table = prior * np.outer(rng.lognormal(0, 0.3, n), rng.lognormal(0, 0.3, n)) ** np.sign(prior)
    seconds, ours = best_time(lambda: mx.solve(margins(table), prior=prior, signed=True).values)
    theirs, plain = best_time(lambda: gras(prior, table.sum(axis=1), table.sum(axis=0)))
    errors = [np.abs(values / table - 1).max() for values in (ours, plain)]
    assert max(errors) < 1e-6
    return Row(
        f"A signed table, {square(n)} with 5% of its cells negative",
        seconds,
        "the GRAS iteration in NumPy, with no certificate",
        theirs,
        *(("1×", seconds <= theirs) if n >= 1000 else ()),
        notes=f"worst cell against the planted table: {errors[0]:.0e}, and {errors[1]:.0e}",
    )


def gras(prior, rows, columns):
    """Each factor in turn is the positive root of p·f − n/f = target."""
    positive, negative = np.maximum(prior, 0), np.maximum(-prior, 0)
    s = np.ones(len(columns))
    p, n = positive @ s, negative @ s
    while True:
        r = (rows + np.sqrt(rows**2 + 4 * p * n)) / (2 * p)
        p, n = r @ positive, (1 / r) @ negative
        s = (columns + np.sqrt(columns**2 + 4 * p * n)) / (2 * p)
        p, n = positive @ s, negative @ (1 / s)
        if (np.abs(r * p - n / r - rows) <= 1e-9 * (r * p + n / r)).all():
            factors = np.outer(r, s)
            return positive * factors - negative / factors
