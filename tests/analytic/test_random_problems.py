"""Each closed form against the conditions for an optimum, on seeded problems that some table is known to satisfy."""

import numpy as np
import pytest

import maxent_cvx as mx


def summed(table, *axes):
    return table.sum(tuple(axis for axis in range(table.ndim) if axis not in axes))


def known_of(rng, expression, value, kinds=range(6)):
    """Something true of the value: all of it, a limit, a range, part of it, a floor or nothing."""
    high, low = (value * rng.uniform(*span, np.shape(value)) for span in ((1.05, 2), (0, 0.95)))
    part = np.where(rng.random(np.shape(value)) < 0.5, value, np.nan)
    choices = [expression == value, expression <= high, expression.between(low, high), expression == part]
    return [*choices, expression >= low, []][rng.choice(kinds)]


def limited(rng, expression, value):
    return known_of(rng, expression, value, range(3))


def random_table(rng, shape):
    return rng.lognormal(0, 1, shape) * rng.choice([1, 1e-9, 1e12])


def product(rng):
    table = random_table(rng, rng.integers(2, 6, rng.integers(2, 4)))
    first, *others = rng.permutation(table.ndim).tolist()
    known = [known_of(rng, mx.margin(axis), summed(table, axis)) for axis in others]
    known += [limited(rng, mx.margin(first), summed(table, first)), known_of(rng, mx.total(), table.sum())]
    return known, {"axes": table.shape}


def product_by_slice(rng):
    table = random_table(rng, rng.integers(2, 5, 3))
    known = [
        known_of(rng, mx.margin(0, 2), summed(table, 0, 2), [1, 2]),
        known_of(rng, mx.margin(2, 1), summed(table, 1, 2).T),
        known_of(rng, mx.margin(2), summed(table, 2)),
    ]
    return known, {"axes": table.shape}


def water_fill(rng):
    table = random_table(rng, rng.integers(2, 5, rng.integers(2, 4)))
    axis = int(rng.integers(table.ndim))
    known = [
        known_of(rng, mx.cells(), table, [1, 2]),
        known_of(rng, mx.margin(axis), summed(table, axis)),
        known_of(rng, mx.total(), table.sum()),
    ]
    return known, {"axes": table.shape}


def fixed_diagonal(rng):
    n, more = int(rng.integers(4, 9)), [(), (3,)][rng.integers(2)]
    table, symmetric = random_table(rng, (n, n, *more)), rng.random() < 0.3
    table = table + table.swapaxes(0, 1) if symmetric else table
    block = rng.permutation(n) % rng.integers(3, n + 1)
    inside = np.equal.outer(block, block).reshape(n, n, *[1] * len(more))
    slices = (2,) * len(more)
    known = [
        mx.cells() == np.where(inside, table, np.nan),
        mx.margin(0, *slices) == table.sum(1),
        mx.symmetric() if symmetric else mx.margin(1, *slices) == table.sum(0),
    ]
    return known, {"axes": table.shape}


def decomposable(rng):
    table, axes = random_table(rng, rng.integers(2, 4, 5)), rng.permutation(5)
    models = [[(0, 1), (2, 3), (1, 2)], [(0, 1, 2), (1, 2, 3), (4,)], [(0, 3), (1, 3), (2, 3), (3,)]]
    cliques = [sorted(axes[list(clique)].tolist()) for clique in models[rng.integers(3)]]
    return [mx.margin(*clique) == summed(table, *clique) for clique in cliques], {"axes": table.shape}


def rescaled_prior(rng):
    table = random_table(rng, rng.integers(2, 5, rng.integers(2, 4)))
    table.flat[0] = 0
    prior, axis = table * rng.lognormal(0, 1, table.shape), int(rng.integers(table.ndim))
    with np.errstate(divide="ignore"):
        options = [{"prior": prior}, {"log_prior": np.log(prior)}, {"prior": prior > 0}]
    options.append({"prior": prior, "objective": "relative_shape"})
    known = [limited(rng, mx.margin(axis), summed(table, axis)), known_of(rng, mx.total(), table.sum())]
    return known, options[rng.integers(4)]


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize(
    "family", [product, product_by_slice, water_fill, fixed_diagonal, decomposable, rescaled_prior]
)
def test_no_feasible_direction_improves_on_a_closed_form(family, seed):
    """A convex objective is least at x if and only if its gradient there, as a linear cost, is too."""
    constraints, options = family(np.random.default_rng(seed))
    problem = mx.Problem(constraints, **options)
    solution = problem.solve(method="analytic", tol=1e-12, cross_check=False)
    assert solution.rule in (family.__name__, "product")  # every cap may be slack
    assert problem.violations(solution.values).empty
    x = solution.values
    prior = np.exp(options["log_prior"]) if "log_prior" in options else options.get("prior", np.ones(x.shape))
    if options.get("objective") == "relative_shape":
        prior = prior * x.sum() / prior.sum()
    elif solution.objective == "G":
        prior = prior * x.sum()
    gradient = np.log(np.divide(x, prior, out=np.ones(x.shape), where=prior > 0))
    assert problem.range(mx.dot(gradient))[0] == pytest.approx((gradient * x).sum(), abs=1e-8 * x.sum())
