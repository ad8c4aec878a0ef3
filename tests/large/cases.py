"""A planted table, and ways to put tables on Dask."""

import dask.array as da
import numpy as np

import maxent_cvx as mx
from tests.planted import plant

RANDOM = np.random.default_rng(0)
PLACES = RANDOM.uniform(0, 20, 30)
COST = 1 + np.abs(PLACES[:, None] - PLACES)
PRIOR = np.exp(-0.1 * COST).astype(np.float32).astype(float)  # the same in either precision
FACTORS = np.outer(*RANDOM.lognormal(0, 0.5, (2, 30)))
TRUTH = PRIOR * FACTORS
ROWS, BOXES = ((7, 1, 22), (30,)), ((11, 19), (4, 26))


def lazy(values, chunks=BOXES):
    return da.from_array(values, chunks=chunks)


def ends(table):
    return [(mx.row_sum() == table.sum(1)).named("out"), (mx.col_sum() == table.sum(0)).named("in")]


def planted_on_dask(seed):
    """A conformance problem with its prior cut unevenly, or None if it is of a kind that Dask is refused."""
    planted, rng = plant(seed), np.random.default_rng(seed)
    key = "log_prior" if "log_prior" in planted.options else "prior"
    prior, first = planted.options.get(key), planted.constraints[0]
    if not isinstance(prior, np.ndarray) or first.text == "symmetric()":
        return None
    if (prior.dtype == bool or "objective" in planted.options) and first.kind != "equals":
        return None
    cuts = rng.integers(1, prior.shape)
    chunks = [
        (int(cut), n - int(cut)) if k < 2 else (n,)
        for k, (cut, n) in enumerate(zip(cuts, prior.shape, strict=True))
    ]
    planted.options[key] = lazy(prior, tuple(chunks))
    return planted


class Computed:
    """A solution as `Planted.faults` reads it."""

    def __init__(self, solution):
        self.values = solution.values.compute()
