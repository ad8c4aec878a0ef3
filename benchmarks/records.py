"""Survey weights, small areas and synthetic populations.

Each peer needs an environment of its own. Give its interpreter in RIMPY_PYTHON, PYMEDM_PYTHON and
POPULATIONSIM_PYTHON; a row says so where one is not given. `python -m benchmarks.records JOB...` runs some jobs.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import maxent_cvx as mx
from benchmarks.harness import Row, best_time

DATA = Path(os.environ.get("REFERENCE_DATA", Path(__file__).parents[2] / "shared" / "data"))
PEERS = Path(__file__).with_name("record_peers.py")
KNOX_OBJECTIVES = {"4701601": 3649.179649, "4701603": 7210.787092}
LEVELS = (2, 6, 5, 9, 4)  # of a survey's variables: sex, age, education, region and the like


def interpreter(peer):
    return os.environ.get(f"{peer.upper()}_PYTHON")


def absent(peer):
    return f"{peer} was not run, as {peer.upper()}_PYTHON is not set"


def process(*command, folder=None):
    """The wall time, the peak memory in GB and the last line of output of a command."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=output, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0)
        lines = output.read().splitlines()
    if child.returncode:
        raise RuntimeError("\n".join(lines[-20:]))
    return seconds, usage.ru_maxrss / 1e6, lines[-1] if lines else ""


def synthesized(folder, out):
    """Runs the command on the files of a folder."""
    flags = ["--records", folder / "households.csv", "--id", "household", "--weight", "weight"]
    flags += ["--zones", folder / "zones.csv", "--total", "households", "-o", out, "-q"]
    flags += ["--controls", folder / "zone_controls.csv", folder / "tract_controls.csv"]
    flags += ["--sampling-area", "area"] * ("area" in pd.read_csv(folder / "zones.csv", nrows=0))
    return process(sys.executable, "-m", "maxent_cvx", "synthesize", *flags)[:2]


def misses(folder, households):
    """Σ |miss| in zones and in tracts, and whether each zone has its total, counted from the households."""
    zones = pd.read_csv(folder / "zones.csv", dtype=str).set_index("zone")
    made = households.assign(tract=households.zone.map(zones.tract))
    sums = []
    for level in ("zone", "tract"):
        controls = pd.read_csv(folder / f"{level}_controls.csv", dtype=str)
        counts = made.melt(level, controls.variable.unique(), value_name="level").value_counts()
        wanted = controls.set_index([level, "variable", "level"])["count"].astype(float)
        sums.append((counts.reindex(wanted.index, fill_value=0) - wanted).abs().sum())
    sizes = made.zone.value_counts().reindex(zones.index, fill_value=0)
    return *sums, bool((sizes == zones.households.astype(int)).all())


def calm(scratch):
    folder = DATA / "population_calm"
    ours = min(synthesized(folder, scratch / "calm.csv")[0] for _ in range(2))
    in_zones, in_tracts, exact = misses(folder, pd.read_csv(scratch / "calm.csv", dtype=str))
    notes, theirs, met = (
        f"misses of {in_zones:g} and {in_tracts:g}, totals {'exact' if exact else 'missed'}; ",
        None,
        None,
    )
    if python := interpreter("PopulationSim"):
        job = shutil.copytree(folder / "populationsim", scratch / "populationsim")
        job.chmod(0o755), (job / "output").mkdir()
        command = [Path(python).with_name("populationsim"), "-c", "configs", "-d", "data", "-o", "output"]
        theirs = min(process(*command, folder=job)[0] for _ in range(2))
        drawn = pd.read_csv(job / "output" / "final_expanded_household_ids.csv", dtype=str)
        drawn = drawn.rename(columns={"TAZ": "zone", "hh_id": "household"})
        its = misses(folder, drawn.merge(pd.read_csv(folder / "households.csv", dtype=str)))
        met = exact and theirs >= 8 * ours and in_zones <= its[0] / 10 and in_tracts <= its[1] / 10
    notes += f"its misses are {its[0]:g} and {its[1]:g}" if python else absent("PopulationSim")
    yield Row(
        "`population_calm`, file to file",
        ours,
        "PopulationSim",
        theirs,
        "8×, a tenth of its misses",
        met,
        notes,
    )


def knox_alone(area):
    """Prints the time of one area's solve, and the relative error of the objective that the answer has."""

    def read(name):
        return pd.read_csv(DATA / "small_area_knox" / f"{name}_{area}.csv.gz", index_col=0).rename_axis(
            index=None
        )

    traits, weights = read("cind").reset_index(drop=True), read("wt").to_numpy().ravel()
    (blocks, blocks_sd), (tracts, tracts_sd) = ((read(f"cg{k}"), read(f"sg{k}")) for k in (2, 1))
    tract_of, q = pd.Series(blocks.index // 10, blocks.index), weights / len(blocks)
    prior, sd = (pd.Series(x).rename_axis("record") for x in (q, np.sqrt(q * weights.mean())))
    start = time.perf_counter()
    sums = mx.dot(traits, over="record")
    known = [
        sums.near(blocks, blocks_sd),
        sums.grouped(zone=tract_of).near(tracts, tracts_sd),
        mx.total() == weights.sum(),
    ]
    x = mx.solve(known, axes={"zone": blocks.index, "record": len(q)}, prior=prior, prior_sd=sd).values
    seconds = time.perf_counter() - start
    made = pd.DataFrame(x @ traits.to_numpy(float), blocks.index, traits.columns)
    squares = (((made - blocks) / blocks_sd) ** 2).sum().sum() + (
        ((made.groupby(tract_of).sum() - tracts) / tracts_sd) ** 2
    ).sum().sum()
    objective = (x * np.log(np.maximum(x, 1e-300) / q) - x + q).sum() / weights.mean() + squares / 2
    print(seconds, abs(objective / KNOX_OBJECTIVES[area] - 1))


def knox(_):
    for area in KNOX_OBJECTIVES:
        _, peak, line = process(
            sys.executable, "-c", f"import benchmarks.records as b; b.knox_alone('{area}')"
        )
        ours, error = map(float, line.split())
        notes, theirs, met = f"objective to {error:.0e}, {peak:.2f} GB; ", None, None
        if python := interpreter("pymedm"):
            _, its_peak, line = process(python, PEERS, "pymedm", DATA / "small_area_knox", area)
            theirs = float(line)
            met = theirs >= 15 * ours and error <= 1e-8 and peak < 1
        notes += f"it takes {its_peak:.1f} GB" if python else absent("pymedm")
        yield Row(f"`small_area_knox`, {area}", ours, "pymedm", theirs, "15×, 1e-8, under 1 GB", met, notes)


def survey(size):
    """Records whose answers are correlated, and targets in percent that they are well off."""
    rng = np.random.default_rng(size)
    common = rng.normal(size=size)
    frame, targets = {}, {}
    for k, count in enumerate(LEVELS):
        score = common + 1.5 * rng.normal(size=size)
        frame[f"v{k}"] = 1 + np.digitize(score, np.quantile(score, np.arange(1, count) / count))
        targets[f"v{k}"] = dict(enumerate((100 * rng.dirichlet(np.full(count, 20))).tolist(), 1))
    return pd.DataFrame(frame), targets


def worst_share(frame, targets, weights):
    shares = (np.bincount(frame[name], weights)[1:] / weights.sum() for name in targets)
    return max(
        abs(100 * own / list(levels.values()) - 1).max()
        for own, levels in zip(shares, targets.values(), strict=True)
    )


def by_rimpy(scratch, frame, targets):
    frame.to_parquet(path := scratch / "survey.parquet")
    seconds = float(process(interpreter("rimpy"), PEERS, "rimpy", path, json.dumps(targets), 5)[2])
    return seconds, worst_share(frame, targets, np.load(f"{path}.npy"))


def raking(scratch):
    for size in (200_000, 1_000_000):
        frame, targets = survey(size)
        ours, weights = best_time(lambda: mx.rake(frame, targets).values)  # noqa: B023
        theirs, its_error = by_rimpy(scratch, frame, targets) if interpreter("rimpy") else (None, None)
        notes = f"shares to {worst_share(frame, targets, weights):.0e}; "
        notes += f"its to {its_error:.0e}" if theirs else absent("rimpy")
        yield Row(
            f"raking {size:,} records", ours, "rimpy", theirs, "2×", theirs and theirs >= 2 * ours, notes
        )


def replicates(scratch):
    frame, targets = survey(20_000)
    starts = np.random.default_rng(0).choice([0.5, 1.5], (80, len(frame)))
    wide = frame.join(pd.DataFrame(starts.T).add_prefix("r"))
    margins = [
        (frame[name].to_numpy() - 1, np.array(list(levels.values())) / 100)
        for name, levels in targets.items()
    ]

    def loop(weights):
        total, error = weights.sum(), 1
        while error > 1e-9:
            error = 0
            for codes, shares in margins:
                factors = total * shares / np.bincount(codes, weights)
                weights, error = weights * factors[codes], max(error, abs(factors - 1).max())
        return weights

    ours, weights = best_time(lambda: mx.rake(wide, targets, replicates=[f"r{k}" for k in range(80)]).values)
    looped, expected = best_time(lambda: [loop(start) for start in starts])
    # rimpy takes no design weights, so it is timed from equal ones, once for each replicate.
    times = {"a NumPy loop": looped} | (
        {"a loop of rimpy": 80 * by_rimpy(scratch, frame, targets)[0]} if interpreter("rimpy") else {}
    )
    peer = min(times, key=times.get)
    notes = f"weights agree to {abs(weights[:, 1:].T / expected - 1).max():.0e}; "
    notes += f"the other takes {max(times.values()):.3g} s" if interpreter("rimpy") else absent("rimpy")
    yield Row(
        "80 replicates of 20,000 records", ours, peer, times[peer], "3×", times[peer] >= 3 * ours, notes
    )


def abilene(_):
    folder = DATA / "network_abilene"
    routing, loads = (
        pd.read_csv(folder / "routing.csv"),
        pd.read_csv(folder / "link_loads_hourly.csv", index_col=0),
    )
    nodes = list(pd.read_csv(folder / "demand_first.csv", index_col=0).index)
    demands = pd.read_csv(folder / "demands_hourly.csv", index_col=0).to_numpy(float).reshape(-1, 12, 12)
    axes = {"origin": nodes, "destination": nodes}

    def solved(hours, loads, demands):
        known = [
            mx.margin(*hours, "origin") == demands.sum(-1),
            mx.margin(*hours, "destination") == demands.sum(-2),
        ]
        return mx.solve([*known, mx.linear(routing, over=list(axes)) == loads], axes=hours | axes).values

    ours, together = best_time(lambda: solved({"time": loads.index}, loads, demands))
    theirs, apart = best_time(lambda: [solved({}, loads.iloc[k], demands[k]) for k in range(len(loads))])
    notes = f"the tables agree to {abs(together - apart).max() / together.max():.0e} of the largest cell"
    yield Row(
        "Abilene's 168 hours as one table", ours, "our own loop", theirs, "10×", theirs >= 10 * ours, notes
    )


def made_up_region(folder, areas):
    """Each sampling area has 1,250 zones in tracts of 25, 2,500 sample households and 60,000 households.

    The 30 controls are counted from a population that leans its own way in each zone.
    """
    rng, counts = np.random.default_rng(0), {"zone": (4, 4, 5, 4), "tract": (4, 4, 5)}
    common = rng.normal(size=2_500 * areas)
    records = pd.DataFrame({"household": np.arange(len(common)), "area": np.arange(areas).repeat(2_500)})
    records["weight"] = rng.integers(5, 44, len(records))
    for level, several in counts.items():
        for k, count in enumerate(several):
            score = common + 1.5 * rng.normal(size=len(common))
            records[f"{level}{k}"] = np.digitize(score, np.quantile(score, np.arange(1, count) / count))
    numbers = np.arange(1_250 * areas)
    zones = pd.DataFrame({"zone": numbers, "tract": numbers // 25, "area": numbers // 1_250})
    zones["households"] = rng.multinomial(60_000 * areas, rng.dirichlet(np.full(len(zones), 2)))
    drawn = []
    for area, size in zip(zones.area, zones.households, strict=True):
        own = slice(2_500 * area, 2_500 * (area + 1))
        odds = records.weight.to_numpy()[own] * np.exp(rng.normal(0, 0.5) * common[own])
        drawn.append(own.start + rng.choice(2_500, size, p=odds / odds.sum()))
    truth = records.iloc[np.concatenate(drawn)].assign(
        **{name: zones[name].to_numpy().repeat(zones.households) for name in counts}
    )
    folder.mkdir()
    records.to_csv(folder / "households.csv", index=False), zones.to_csv(folder / "zones.csv", index=False)
    for level, several in counts.items():
        tables = {
            f"{level}{k}": truth.groupby([level, f"{level}{k}"]).size().unstack(fill_value=0)
            for k in range(len(several))
        }
        long = pd.concat(tables, axis=1, names=["variable", "level"]).melt(
            value_name="count", ignore_index=False
        )
        long.to_csv(folder / f"{level}_controls.csv")


def region(scratch):
    times = {}
    for areas in (2, 20):
        made_up_region(folder := scratch / f"region{areas}", areas)
        times[areas], peak = synthesized(folder, scratch / "region.csv")
    in_zones, in_tracts, exact = misses(folder, pd.read_csv(scratch / "region.csv", dtype=str))
    growth = times[20] / times[2]
    notes = f"{peak:.1f} GB; {growth:.1f}× the time of a tenth of the zones; misses of {in_zones:,g} and {in_tracts:,g}"
    met = exact and times[20] <= 120 and peak <= 4 and growth <= 12
    yield Row(
        "a region of 25,000 zones and 1,200,000 households",
        times[20],
        target="2 minutes, 4 GB, linear",
        met=met,
        notes=notes,
    )


def run(jobs=(calm, knox, raking, replicates, abilene, region)):
    with tempfile.TemporaryDirectory() as scratch:
        for job in jobs:
            if job in (calm, knox, abilene) and not DATA.is_dir():
                print(f"{job.__name__} was not run, as the reference data is not in {DATA}")
            else:
                yield from job(Path(scratch))


if __name__ == "__main__":
    for row in run([globals()[name] for name in sys.argv[1:]]) if sys.argv[1:] else run():
        print(row, flush=True)
