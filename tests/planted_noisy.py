"""Random problems with measurements and known answers: with `prior_sd`, and with plain `near`.

With `prior_sd` the prior is x·exp(φ Aᵀλ), and a measurement is its value less sd²·λ. Plain `near` has prices y
too, whose Aᵀy is 0 but in cells that it holds at a bound, and a measurement is its value less sd²·y.
"""

import numpy as np
from scipy import sparse

import maxent_cvx as mx
from tests.planted import Planted, add_rows, expression, main


def plant_noisy(seed):
    """Even seeds have a `prior_sd`. The sds of one problem span up to eight orders of magnitude."""
    rng, is_penalised = np.random.default_rng(seed), seed % 2 == 0
    ndim = rng.choice([1, 2, 2, 2, 3])
    shape = tuple(rng.integers(2, [0, 40, 11, 5][ndim] + 1, ndim).tolist())
    symmetric = bool(ndim > 1 and rng.random() < 0.2)
    shape = (shape[0], shape[0], *shape[2:]) if symmetric else shape
    size, unit, orders = int(np.prod(shape)), 10.0 ** rng.uniform(-9, 12), rng.choice([0, 2, 8])

    def even(cells):
        return (cells + cells.reshape(shape).swapaxes(0, 1).ravel()) / 2 if symmetric else cells

    def some(*shares):
        return even(1.0 * (rng.random(size) < rng.choice(shares))) == 1

    possible = ~some(0, 0, 0.25)
    possible[[0, -1]] = True
    alive = unit * 10.0 ** (rng.choice([1, 4]) * even(rng.uniform(-0.5, 0.5, size))) * possible
    pressing = (
        even(rng.normal(size=size)) * some(0, 0, 0.4) * possible
    )  # positive at a cap, negative at a floor
    emptied = np.zeros(size, bool) if is_penalised else some(0, 0.3) & possible & (pressing == 0)
    emptied[0] = False
    x = alive * ~emptied
    planted = Planted([mx.symmetric()] * symmetric, {}, x.reshape(shape))
    potential, force = pressing.copy(), np.zeros(size)

    def measure(expr, matrix, form, prices, sd):
        value = matrix @ x
        planted.constraints.append(expr.near((value - sd**2 * prices).reshape(form), sd=sd.reshape(form)))
        planted.measured.append((matrix, value, np.maximum(np.abs(matrix) @ alive, np.abs(sd**2 * prices))))

    for k in range(rng.integers(1, 5)):
        expr, matrix, form = expression(rng, shape, covering=k == 0)
        count, largest = len(matrix), np.abs(matrix).max() or 1
        multipliers = rng.normal(size=count) * (rng.random(count) < 0.7) / largest
        sizes = np.maximum(np.abs(matrix) @ alive, 1e-3 * unit * largest)
        spread = 10.0 ** (orders * rng.uniform(-0.75, 0.25, (2, count)))
        if k and rng.random() < 0.4:
            add_rows(planted, rng, expr, matrix, form, multipliers)
        elif is_penalised:
            sd = np.sqrt(sizes * largest) * spread[0]
            multipliers /= np.maximum(spread[0], 1) ** 2
            measure(expr, matrix, form, multipliers, sd)
        elif rng.random() < 0.5:  # measured twice, so that the prices cancel, whatever their size
            sds = 0.1 * sizes * spread
            prices = rng.normal(size=count) * np.minimum(sds.max(axis=0), 0.1 * sizes) / sds.max(axis=0) ** 2
            measure(expr, matrix, form, prices, sds[0])
            measure(expr, matrix, form, -prices, sds[1])
        else:
            prices = rng.normal(size=count) * (rng.random(count) < 0.7) / (unit * largest)
            force += prices @ matrix
            measure(
                expr,
                matrix,
                form,
                prices,
                0.3 * np.sqrt(sizes * unit * largest) * spread[0] / 10 ** (orders / 4),
            )
        potential += multipliers @ matrix
    if not is_penalised:  # one more measurement, whose price balances the others in every free cell
        wanted = even(rng.uniform(0.1, 1, size)) * (emptied - np.sign(pressing) * some(0, 0.5))
        weights = wanted - unit * even(force)
        measure(
            mx.dot(weights.reshape(shape)), weights[None], (), np.array([1 / unit]), np.array([0.1 * unit])
        )
    if pressing.any():
        add_rows(planted, rng, mx.cells(), np.eye(size), shape, pressing, rng.choice(["between", "mixed"]))

    noise = rng.normal(size=size)
    dispersion = 10.0 ** (rng.choice([0, 1, 6]) * rng.uniform(-1, 0, size)) if is_penalised else 1.0
    prior = (alive * np.exp(dispersion * (even(potential) + noise - even(noise)))).reshape(shape)
    is_sparse = ndim == 2 and rng.random() < 0.2
    planted.options["prior"] = sparse.csr_array(prior) if is_sparse else prior
    if is_penalised:
        planted.options["prior_sd"] = np.sqrt(dispersion * prior.ravel()).reshape(shape)
    return planted


if __name__ == "__main__":
    main(plant_noisy)
