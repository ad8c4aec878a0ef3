"""One peer's job, in that peer's own interpreter: record_peers.py JOB ARGUMENT... It prints its time last."""

import json
import sys
import time

import numpy as np
import pandas as pd


def rimpy(records, targets, repeats):
    """Rakes the records in a Parquet file, and saves the weights beside it."""
    import rimpy

    frame, times = pd.read_parquet(records), []
    shares = {
        name: {json.loads(k): x for k, x in levels.items()} for name, levels in json.loads(targets).items()
    }
    for _ in range(int(repeats)):
        start = time.perf_counter()
        raked = rimpy.rake(frame, shares, convergence_threshold=1e-9)
        times.append(time.perf_counter() - start)
    np.save(f"{records}.npy", raked["weight"].to_numpy())
    return min(times)


def pymedm(folder, area):
    from pymedm import PMEDM

    def read(name):
        return pd.read_csv(f"{folder}/{name}_{area}.csv.gz", index_col=0, dtype={"GEOID": str})

    traits, weights, sheets = read("cind"), read("wt"), [read(name) for name in ("cg1", "cg2", "sg1", "sg2")]
    start = time.perf_counter()
    PMEDM(2019, traits.index, weights.to_numpy().ravel(), traits, *sheets, include_cg0=False).solve()
    return time.perf_counter() - start


if __name__ == "__main__":
    print({"rimpy": rimpy, "pymedm": pymedm}[sys.argv[1]](*sys.argv[2:]))
