"""Twelve matrices balanced from OMX to OMX, against the script that one would otherwise write.

Each time is that of a whole process, with its imports. `python -m benchmarks.segments 300` is a quick trial.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import openmatrix
import pandas as pd

from benchmarks.harness import Row

RUNS = 3
SEGMENTS = [f"segment{k:02}" for k in range(12)]
OURS = "-m maxent_cvx fit --prior prior.omx --matrix * --rows rows.csv --cols cols.csv -o ours.omx"
THEIRS = """
import numpy as np, openmatrix, pandas as pd
from aequilibrae.distribution.cython.ipf_core import ipf_core

rows, cols = (pd.read_csv(name, index_col=0) for name in ("rows.csv", "cols.csv"))
with openmatrix.open_file("prior.omx") as prior, openmatrix.open_file("theirs.omx", "w", filters={}) as out:
    for name in prior.list_matrices():
        table = np.array(prior[name])
        ends = (side[name].to_numpy(copy=True) for side in (rows, cols))
        ipf_core(table, *ends, max_iterations=100_000, tolerance=1e-9)
        out[name] = table
    out.create_mapping("zone", prior.map_entries("zone"))
"""


def run(zones=3_000):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        factors = _write_inputs(folder, zones)
        ours, memory = min(_process(OURS.split(), folder / "ours.omx") for _ in range(RUNS))
        theirs, their_memory = min(_process(["-c", THEIRS], folder / "theirs.omx") for _ in range(RUNS))
        errors = [_worst_error(folder, side, factors) for side in ("ours", "theirs")]
    if max(errors) > 1e-6:
        raise AssertionError(f"An answer differs from the planted one: {errors}")
    notes = (
        f"{memory:.2f} GB against {their_memory:.2f} GB; worst relative error of a cell {errors[0]:.0e} "
        f"against {errors[1]:.0e}; neither compresses its output"
    )
    job, met = f"12 segments of {zones:,} zones from OMX to OMX", 2 * ours <= theirs and memory < 3
    yield Row(job, ours, "openmatrix + AequilibraE", theirs, "2× faster, under 3 GB", met, notes)


def _process(arguments, output):
    """Its seconds, and its peak memory in GB. Each side writes a new file, as we would add to an old one."""
    output.unlink(missing_ok=True)
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], cwd=output.parent, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise AssertionError(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def _write_inputs(folder, zones):
    """Gravity priors from long trips to short ones. Each answer is its prior times known factors."""
    random, labels = np.random.default_rng(0), pd.RangeIndex(1, zones + 1, name="zone")
    x, y = random.random((2, zones))
    distance = np.hypot(x[:, None] - x, y[:, None] - y)
    factors = dict(zip(SEGMENTS, random.lognormal(sigma=0.3, size=(12, 2, zones)), strict=True))
    rows, cols = {}, {}
    with openmatrix.open_file(str(folder / "prior.omx"), "w") as file:
        for name, beta in zip(SEGMENTS, np.linspace(2, 13, 12), strict=True):
            prior = np.round(100 * np.exp(-beta * distance) * random.lognormal(size=distance.shape) + 1e-4, 4)
            file[name], (down, across) = prior, factors[name]
            rows[name], cols[name] = down * (prior @ across), across * (down @ prior)
        file.create_mapping("zone", list(labels))
    pd.DataFrame(rows, labels).to_csv(folder / "rows.csv")
    pd.DataFrame(cols, labels).to_csv(folder / "cols.csv")
    return factors


def _worst_error(folder, side, factors):
    with (
        openmatrix.open_file(str(folder / "prior.omx")) as prior,
        openmatrix.open_file(str(folder / f"{side}.omx")) as out,
    ):
        ratios = (np.array(out[name]) / np.array(prior[name]) / np.outer(*factors[name]) for name in SEGMENTS)
        return max(np.abs(ratio - 1).max() for ratio in ratios)


if __name__ == "__main__":
    print(*run(*map(int, sys.argv[1:])))
