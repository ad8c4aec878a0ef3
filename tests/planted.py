"""Random problems with known answers. Each constraint's matrix is built here with NumPy, not by the library.

The answer x and the multipliers λ are chosen first. The prior is then x·exp(Aᵀλ), and each target is its row's
value where λ ≠ 0 and slack where λ = 0.
"""

import sys
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from unittest import mock

import numpy as np
from scipy import sparse

import maxent_cvx as mx

OBJECTIVES = ("prior", "prior", "sparse", "log_prior", "relative_shape", "G", "G", "entropy")
THRESHOLDS = {
    "core.presolve.equal_columns.MERGED_FROM": 0,
    "core.presolve.split.APART_FROM": 1,
    "core.priors.base.CHUNK": 128,
    "core.priors.in_memory.CHUNK": 128,
    "driver.near.LARGE_FROM": 0,
    "driver.search.SCREENED_FROM": 0,
    "solvers.dual.newton_system.ALWAYS_DIRECT_UP_TO": 0,
    "solvers.dual.scaling.SMALL": 0,
    "solvers.dual.scaling_blocks.GATHERED_FROM": 0,
    "solvers.dual.stack.WRITTEN_OUT_UP_TO": 0,
}


@dataclass
class Planted:
    constraints: list
    options: dict
    answer: np.ndarray
    rows: list = field(default_factory=list)  # (matrix, low, high, size of each row's terms)
    measured: list = field(default_factory=list)  # (matrix, the value that it must have, its size)

    def faults(self, solution):
        """What is wrong with a solution, by this file's own arithmetic."""
        values = solution.values
        x = (values.toarray() if sparse.issparse(values) else values).ravel()
        found = []
        if np.abs(x - self.answer.ravel()).max() > 1e-5 * self.answer.max():
            found.append("cells")
        for matrix, low, high, sizes in self.rows:
            value = matrix @ x
            if (np.abs(value - np.clip(value, low, high)) > 2e-9 * (sizes @ x)).any():
                found.append("rows")
        if any((np.abs(matrix @ x - value) > 1e-5 * sizes).any() for matrix, value, sizes in self.measured):
            found.append("misses")
        return found


def margin_matrix(shape, axes):
    coords = np.indices(shape).reshape(len(shape), -1)
    codes = np.ravel_multi_index([coords[a] for a in axes], [shape[a] for a in axes])
    return one_hot(codes)


def one_hot(codes):
    return (np.arange(codes.max() + 1)[:, None] == codes).astype(float)


def expression(rng, shape, covering=False):
    """(expression, its matrix, the shape of its value)."""
    size, kinds = int(np.prod(shape)), ["margin"] * 3 + ["groups"]
    if not covering:
        kinds += ["dot", "linear", "sparse", "block", "total"]
        kinds += ["difference", "diagonal"] * (len(shape) == 2 and shape[0] == shape[1])
    kind = rng.choice(kinds)
    if kind == "margin" and len(shape) > 1:
        axes = rng.permutation(len(shape))[: rng.integers(1, len(shape))].tolist()
        return mx.margin(*axes), margin_matrix(shape, axes), tuple(shape[a] for a in axes)
    if kind in ("margin", "groups"):
        codes = np.unique(rng.integers(0, rng.integers(2, 6), size), return_inverse=True)[1]
        return mx.cells().grouped(by=codes.reshape(shape)), one_hot(codes), (codes.max() + 1,)
    if kind == "dot":
        weights = rng.normal(rng.choice([0, 2]), 1, size) * 10.0 ** rng.integers(-3, 4)
        return mx.dot(weights.reshape(shape)), weights[None], ()
    if kind in ("linear", "sparse"):
        matrix = rng.normal(size=(rng.integers(1, 6), size)) if kind == "linear" else np.ones((5, size))
        matrix *= rng.random(matrix.shape) < 0.4
        matrix = np.vstack([matrix, matrix[0] + matrix[-1]])  # a redundant row
        return mx.linear(matrix if kind == "linear" else sparse.csr_array(matrix)), matrix, (len(matrix),)
    if kind == "block":
        sides = [np.sort(rng.permutation(n)[: rng.integers(1, n + 1)]).tolist() for n in shape]
        inside = np.zeros(shape)
        inside[np.ix_(*sides)] = 1
        return mx.block_sum(*sides), inside.reshape(1, -1), ()
    if kind == "difference":
        factor = rng.choice([1.0, 0.5])
        matrix = margin_matrix(shape, [0]) - factor * margin_matrix(shape, [1])
        return mx.row_sum() - factor * mx.col_sum(), matrix, (shape[0],)
    if kind == "diagonal":
        return mx.diagonal(), np.eye(size)[:: shape[0] + 1], (shape[0],)
    return mx.total(), np.ones((1, size)), ()


def plant(seed):
    rng = np.random.default_rng(seed)
    objective = rng.choice(OBJECTIVES)
    ndim = 2 if objective == "sparse" else rng.choice([1, 2, 2, 2, 3, 4])
    shape = tuple(rng.integers(2, [0, 60, 13, 6, 4][ndim] + 1, ndim).tolist())
    symmetric = bool(ndim > 1 and rng.random() < 0.2)
    if symmetric or (ndim == 2 and rng.random() < 0.4):
        shape = (shape[0], shape[0], *shape[2:])
    size, scale = int(np.prod(shape)), 10.0 ** rng.uniform(-9, 12)

    def mirrored(cells):
        return cells.reshape(shape).swapaxes(0, 1).ravel() if symmetric else cells

    def even(cells):
        return (cells + mirrored(cells)) / 2

    possible = even(1.0 * (rng.random(size) > rng.choice([0, 0, 0.25]))) == 1
    possible[[0, -1]] = True
    span = rng.choice([0.5, 2, 6]) * np.log(10)  # cells lie within this many orders of the middle
    reach = rng.choice([1, 30, 3000]) if objective == "log_prior" else 1 if "G" in objective else 2
    blocks = [expression(rng, shape, covering=k == 0) for k in range(rng.integers(1, 5))]
    multipliers = [
        rng.normal(size=len(matrix)) * (rng.random(len(matrix)) < 0.7) * reach / (np.abs(matrix).max() or 1)
        for _, matrix, _ in blocks
    ]
    # A cell's own multiplier: positive at a cap, negative at a floor.
    pressing = even(rng.normal(size=size)) * (even(1.0 * (rng.random(size) < rng.choice([0, 0, 0.4]))) == 1)
    has_prior = objective not in ("G", "entropy")
    if not has_prior:
        multipliers[0] = multipliers[0] * span / 2

    shares = expression(rng, shape, covering=True) if rng.random() < 0.25 else None
    tilt = None if shares is None else rng.normal(size=len(shares[1]))
    potential = (
        even(sum(m @ matrix for m, (_, matrix, _) in zip(multipliers, blocks, strict=True))) + pressing
    )
    potential += 0 if shares is None else even(tilt @ shares[1])
    if has_prior:
        by_axis = np.indices(shape)[0].ravel() * rng.integers(2)  # so that whole rows are small
        logs = span * even(rng.uniform(-0.5, 0.5, size) + rng.uniform(-0.5, 0.5, shape[0])[by_axis])
    else:
        logs = -potential
    x = np.exp(logs - logs[possible].max()) * possible * scale
    if shares is not None:  # its rows are M − shares·1ᵀM
        potential -= tilt @ (shares[1] @ x) / x.sum()

    # Where the objective fixes the prior's size, the first block takes up the level.
    noise = rng.normal(size=size)
    log_prior = np.log(x, where=possible, out=np.full(size, -np.inf)) + potential + noise - even(noise)
    if objective == "relative_shape":
        multipliers[0] += np.log(x.sum()) - np.logaddexp.reduce(log_prior)
    elif not has_prior:
        multipliers[0] += (np.log(x.sum()) if objective == "G" else -1) - (np.log(x[0]) + potential[0])
    options = {
        "prior": {"prior": np.exp(np.minimum(log_prior, 700)).reshape(shape)},
        "log_prior": {"log_prior": log_prior.reshape(shape)},
        "G": {"prior": possible.reshape(shape)} if not possible.all() else {"axes": shape},
    }
    options["relative_shape"] = {"prior": options["prior"]["prior"] * 37, "objective": "relative_shape"}
    options["entropy"] = {**options["G"], "objective": "entropy"}
    options["sparse"] = {"prior": sparse.csr_array(options["prior"]["prior"].reshape(shape[0], -1))}

    planted = Planted([mx.symmetric()] * symmetric, options[objective], x.reshape(shape))
    for (expr, matrix, form), own in zip(blocks, multipliers, strict=True):
        add_rows(planted, rng, expr, matrix, form, own)
    if shares is not None:
        expr, matrix, form = shares
        parts = matrix @ x / x.sum()
        planted.constraints.append(expr.proportional_to(7 * parts.reshape(form)))
        planted.rows.append((matrix - parts[:, None], 0, 0, matrix + parts[:, None]))
    if pressing.any():
        add_rows(planted, rng, mx.cells(), np.eye(size), shape, pressing, rng.choice(["between", "mixed"]))
    if objective == "relative_shape" and np.ptp(log_prior[possible] - np.log(x[possible])) < 1e-12:
        planted.constraints.append(
            mx.total() <= x.sum()
        )  # all multiples of the prior tie, and the largest is taken
    return planted


def add_rows(planted, rng, expr, matrix, form, multipliers, style=None):
    x = planted.answer.ravel()
    value, count = matrix @ x, len(matrix)
    sizes = np.abs(matrix)
    value[np.abs(value) < 1e-15 * (sizes @ x)] = 0  # as a row less its column is under symmetry
    slack = (sizes @ x) * rng.uniform(0.01, 1, (2, count))
    slack[rng.random((2, count)) < 0.5] = np.inf
    style = style or rng.choice(["equals", "between", "mixed"])
    exact = np.full(count, style == "equals") | ((rng.random(count) < 0.3) & (style == "mixed"))
    low = np.where(exact | (multipliers < 0), value, value - np.nan_to_num(slack[0], posinf=np.inf))
    high = np.where(exact | (multipliers > 0), value, value + np.nan_to_num(slack[1], posinf=np.inf))
    planted.constraints.append(
        expr == value.reshape(form)
        if style == "equals"
        else expr.between(low.reshape(form), high.reshape(form))
    )
    # A difference of margins counts each of its terms in full.
    if matrix.min() < 0 and "row_sum" in expr.text:
        sizes = margin_matrix(planted.answer.shape, [0]) + margin_matrix(planted.answer.shape, [1])
    planted.rows.append((matrix, low, high, sizes))


@contextmanager
def without_shortcuts():
    """Every size threshold at its least, so that a small problem takes the routes of a large one."""
    with ExitStack() as patches:
        for name, value in THRESHOLDS.items():
            patches.enter_context(mock.patch(f"maxent_cvx.{name}", value))
        yield


def tally(plant, first, count):
    """How each problem ends under the default settings."""
    ends = Counter()
    for seed in range(first, first + count):
        planted = plant(seed)
        try:
            solution = mx.solve(planted.constraints, **planted.options, cross_check=False)
            end = "wrong" if planted.faults(solution) else solution.method
        except mx.MaxEntError as error:
            end = type(error).__name__
        if end not in ("analytic", "dual"):
            print(f"seed {seed}: {end}", flush=True)
        ends[end] += 1
    return ends


def main(plant):
    """The arguments are the count, the first seed, and optionally `large` for the routes of large problems."""
    with without_shortcuts() if sys.argv[3:] else nullcontext():
        print(dict(tally(plant, int(sys.argv[2]), int(sys.argv[1]))))


if __name__ == "__main__":
    main(plant)
