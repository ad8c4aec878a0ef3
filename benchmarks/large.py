"""Tables larger than memory, on worker processes of 1.5 GB each.

    python -m benchmarks.large [SCALE]

A scale below 1 shrinks each side, for a trial. The stores go in $MAXENT_STORES, or else in the temporary folder,
and take 7 GB. Each job has a client process of its own, so that its peak memory is that job's alone.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import Row

BETA, TOL = 0.1, 1e-9
BLOCK_CELLS = 8_000_000


def city(zones):
    """The prior of `tests.generators.city` from coordinates, in float32, and a drift of the truth from it."""
    import dask.array as da

    rng = np.random.default_rng(0)
    centres = rng.uniform(0, 60, (8, 2))
    places = centres[rng.integers(8, size=zones)] + rng.normal(0, 4, (zones, 2))
    productions, attractions = rng.lognormal(0, 1, zones), rng.lognormal(0, 1.4, zones)
    origins = np.column_stack([places, productions]).astype(np.float32)
    destinations = np.column_stack([places, attractions]).astype(np.float32)
    rows = da.from_array(origins, (min(BLOCK_CELLS // zones, zones // 4), 3))

    def gravity(beta):
        return rows.map_blocks(_gravity, destinations, beta, chunks=(rows.chunks[0], zones), dtype=np.float32)

    return gravity(BETA), gravity(1.1 * BETA), rng.lognormal(0, 0.2, (2, zones))


def _gravity(origins, destinations, beta):
    x, y, size = destinations.T.copy()
    cells = np.empty((len(origins), len(x)), np.float32)
    for row, (own_x, own_y, own_size) in zip(cells, origins, strict=True):
        row[:] = own_size * size * np.exp(-beta * (1 + np.sqrt((x - own_x) ** 2 + (y - own_y) ** 2)))
    return cells


def prepare(folder, zones, stored):
    """Write the truth's row and column sums and, if it is to be stored, the prior."""
    import dask

    from maxent_cvx.files import write_table

    prior, steeper, (by_row, by_column) = city(zones)
    truth = steeper * by_row[:, None] * by_column
    np.save(Path(folder, f"{zones}.npy"), dask.compute(truth.sum(axis=1), truth.sum(axis=0)))
    if stored:
        write_table(Path(folder, f"{zones}.zarr"), prior, dtype="float32")


def ours(prior, rows, columns):
    import maxent_cvx as mx
    from maxent_cvx.core import tasks

    passes, computed = [], tasks.computed
    tasks.computed = lambda lazy: passes.append(None) or computed(lazy)
    solution = mx.solve([mx.row_sum() == rows, mx.col_sum() == columns], prior=prior, tol=TOL)
    return len(passes), solution.certificate.residual


def plain(store, rows, columns):
    """IPF on factors, which reads the prior twice a sweep and writes nothing."""
    import dask.array as da

    prior, across, passes = da.from_zarr(store, "values"), np.ones(len(columns)), 1
    sums = prior.dot(across).compute()
    while True:
        down = rows / sums
        across = columns / da.dot(down, prior).compute()
        sums, passes = prior.dot(across).compute(), passes + 2
        if (residual := np.abs(down * sums / rows - 1).max()) <= TOL:
            return passes, residual


def peak_megabytes():
    """Of this process. Unlike getrusage, it does not count what the parent held."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def job(method, folder, zones, workers):
    """The scheduler runs in the client's process, and counts in its memory."""
    from distributed import Client

    store, sums = Path(folder, f"{zones}.zarr"), np.load(Path(folder, f"{zones}.npy"))
    options = {
        "threads_per_worker": 1,
        "memory_limit": "1.5GB",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with Client(n_workers=int(workers), scheduler_kwargs={"dashboard": False}, **options) as client:
        prior, before = str(store) if store.exists() else city(int(zones))[0], set(client.nthreads())
        start = time.perf_counter()
        passes, residual = {"ours": ours, "plain": plain}[method](prior, *sums)
        seconds = time.perf_counter() - start
        figures = {"seconds": seconds, "passes": passes, "residual": residual, "client": peak_megabytes()}
        figures["worker"] = max(client.run(peak_megabytes).values())
        print(json.dumps(figures | {"lost": len(before - set(client.nthreads()))}))


def measured(*arguments):
    command = [sys.executable, "-m", "benchmarks.large", "job", *map(str, arguments)]
    found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    found["fits"] = found["client"] < 500 and found["worker"] < 1500 and not found["lost"]
    found["notes"] = (
        "{passes} passes, residual {residual:.0e}; the client held {client:.0f} MB, and a worker {worker:.0f} MB"
    ).format(**found)
    return found


def run(scale=1.0):
    large, medium, computed = (round(scale * zones) for zones in (40_000, 16_000, 50_000))
    with tempfile.TemporaryDirectory(dir=os.environ.get("MAXENT_STORES")) as folder:
        prepare(folder, medium, stored=True)
        two, one, loop = (measured(m, folder, medium, n) for m, n in (("ours", 2), ("ours", 1), ("plain", 2)))
        name, seconds = f"{medium:,}² float32 in Zarr, β = {BETA}, two workers", two["seconds"]
        notes = f"{two['notes']}. The loop took {loop['passes']} passes to {loop['residual']:.0e}"
        yield Row(
            name, seconds, "plain IPF on Dask", loop["seconds"], "10×", loop["seconds"] >= 10 * seconds, notes
        )
        yield Row(name, seconds, "one worker", one["seconds"], "1.6×", one["seconds"] >= 1.6 * seconds)

        prepare(folder, large, stored=True)
        found, target = measured("ours", folder, large, 2), "40 passes, and a client under 500 MB"
        name, met = (
            f"{large:,}² float32 in Zarr, β = {BETA}, two workers",
            found["fits"] and found["passes"] <= 40,
        )
        yield Row(name, found["seconds"], target=target, met=met, notes=found["notes"])

        prepare(folder, computed, stored=False)
        found, name = measured("ours", folder, computed, 2), f"{computed:,}² from coordinates, two workers"
        yield Row(name, found["seconds"], target="the same memory", met=found["fits"], notes=found["notes"])


if __name__ == "__main__":
    if sys.argv[1:2] == ["job"]:
        job(*sys.argv[2:])
    else:
        for row in run(*map(float, sys.argv[1:])):
            print(row, flush=True)
