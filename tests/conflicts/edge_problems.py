"""Random problems at the edge of feasibility, each stated twice: to the library, and as plain rows of numbers."""

from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations

import numpy as np
from scipy import sparse

import maxent_cvx as mx

NUDGES = [0, 0, 1e-16, 1e-12, 1e-10, 1e-8, 1e-8, 1e-6, 1e-3, 0.05, 0.3, 0.3, 1, 1]


@dataclass
class Row:
    key: tuple  # (constraint, labels), as a member of a conflict has them
    weights: np.ndarray
    low: float
    high: float
    terms: np.ndarray  # the sizes of the weights before any cancel


@dataclass
class EdgeProblem:
    shape: tuple
    allowed: np.ndarray
    signs: np.ndarray
    symmetric: bool
    nudge: float  # how far a target was moved from the planted table, over its size
    rows: list = field(default_factory=list)
    constraints: list = field(default_factory=list)
    shares: set = field(default_factory=set)  # the names of the constraints that state shares
    options: dict = field(default_factory=dict)


def edge_problem(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 6, 2)) if rng.random() < 0.75 else tuple(rng.integers(2, 4, 3))
    symmetric = len(shape) == 2 and rng.random() < 0.15
    shape = tuple(map(int, (shape[0], shape[0]) if symmetric else shape))
    table, allowed = _planted(rng, shape, symmetric)
    signed = not symmetric and rng.random() < 0.1
    signs = np.where(allowed & signed & (rng.random(shape) < 0.25), -1, 1)
    problem = EdgeProblem(shape, allowed.ravel(), signs.ravel(), symmetric, rng.choice(NUDGES))
    sums = list(_sums(rng, shape, table))
    nudged = rng.integers(len(sums))
    for k, (expression, matrix, labels) in enumerate(sums):
        values = matrix @ (signs * table).ravel()
        values = _nudged(rng, values, problem.nudge, table.max(), signed) if k == nudged else values
        _state(rng, problem, f"c{k}", expression, matrix, labels, values, signed)
    problem.constraints += [mx.symmetric()] * symmetric
    prior = signs * allowed * rng.uniform(0.2, 5, shape) * (table.max() or 1)
    form = rng.random()
    if not signed and form < 0.35:
        prior = allowed if form < 0.2 else sparse.coo_array(prior)
    problem.options = {"axes": shape, "prior": prior, "signed": signed}
    return problem


def _planted(rng, shape, symmetric):
    """A table with zeros in cells that are allowed, often because its blocks leave them no choice."""
    table = rng.integers(1, 10, shape) * (rng.random(shape) < rng.choice([0.4, 0.8, 1])) * 1.0
    allowed = (table > 0) | (rng.random(shape) < rng.choice([0.3, 1]))
    if rng.random() < 0.6:
        first, second = np.meshgrid(*(rng.integers(0, 3, size) for size in shape), indexing="ij")[:2]
        table, allowed = table * (first == second), allowed & (first <= second)
    if rng.random() < 0.5:
        table *= rng.uniform(0.5, 2, shape)
    if rng.random() < 0.25:  # rows of very different sizes
        table *= 10.0 ** rng.integers(-4, 5, (shape[0],) + (1,) * (len(shape) - 1))
    table *= 10.0 ** rng.choice([0, rng.integers(-15, 16), rng.integers(-100, 101)], p=[0.3, 0.6, 0.1])
    return (table + table.T, allowed | allowed.T) if symmetric else (table, allowed)


def _sums(rng, shape, table):
    """(expression, its matrix, its labels)."""
    size, units = table.size, np.eye(table.size).reshape(*shape, -1)
    margins = list(combinations(range(len(shape)), rng.integers(1, len(shape))))
    for axes in [axes for axes in margins if rng.random() < 0.85] or [()]:
        matrix = units.sum(axis=tuple(set(range(len(shape))) - set(axes))).reshape(-1, size)
        yield mx.margin(*axes) if axes else mx.total(), matrix, list(np.ndindex(*(shape[a] for a in axes)))
    for kind in rng.permutation(6)[: rng.choice([0, 0, 1, 1, 2, 3])]:
        if kind == 0:
            yield mx.total(), np.ones((1, size)), [()]
        elif kind == 1:
            yield mx.cells(), np.eye(size), list(np.ndindex(*shape))
        elif kind == 2:  # often least at the planted table
            weights = rng.integers(-2, 3) + rng.integers(0, 9, shape) * ((table == 0) | (rng.random() < 0.5))
            weights = weights * 10.0 ** rng.integers(-3, 4)
            yield mx.dot(weights), weights.reshape(1, size), [()]
        elif kind == 3:
            matrix = (rng.random((3, size)) < 0.4) * rng.choice([1, 1, 1, 0.5], (3, size))
            yield mx.linear(sparse.csr_array(matrix)), matrix, [(0,), (1,), (2,)]
        elif kind == 4:
            block = [sorted(set(rng.integers(0, length, 2).tolist())) for length in shape]
            yield mx.block_sum(*block), units[np.ix_(*block)].reshape(-1, size).sum(axis=0)[None], [()]
        else:
            cell = tuple(int(rng.integers(length)) for length in shape)
            yield mx.cell(*cell), units[cell][None], [()]


def _nudged(rng, values, nudge, largest, signed):
    """One target moved, and mostly another by as much the other way, so that the total stays."""
    values, (one, other) = values.copy(), rng.integers(len(values), size=2)
    step = nudge * (abs(values[one]) or largest * (nudge > 1e-9))
    # A step that is only rounding in one target would be a true change in a much smaller one.
    least = step if nudge > 1e-15 or not nudge else abs(values[one])
    if rng.random() < 0.7 and one != other and (abs(values[other]) >= least or (signed and nudge > 1e-9)):
        values[[one, other]] += step, -step
    else:
        values[one] += step * (rng.choice([-1, 1]) if signed or values[one] >= step else 1)
    return values


def _state(rng, problem, name, expression, matrix, labels, values, signed):
    on_cells = expression.text == "cells()"
    kind = rng.choice(["==", "<=", ">=", "between", "shares"], p=[0.65, 0.14, 0.07, 0.07, 0.07])
    kind = rng.choice(["<=", "<=", ">=", "between"]) if on_cells else kind
    if kind == "shares" and (labels == [()] or signed or not values.any()):
        kind = "=="
    slack = np.abs(values).max() * (rng.random((2, len(values))) < 0.3) * rng.random((2, len(values)))
    known = rng.random(len(values)) < (rng.choice([0.3, 1]) if on_cells else 0.95)
    low = np.where(known & (kind != "<="), values - slack[0] * (kind != "=="), -np.inf)
    high = np.where(known & (kind != ">="), values + slack[1] * (kind != "=="), np.inf)

    def shaped(numbers):
        return numbers.reshape(np.array(labels[-1], int) + 1)

    terms = np.abs(matrix)
    if kind == "shares":
        constraint, exact = expression.proportional_to(shaped(values)), _fractions(matrix)
        problem.shares.add(name)
        expected = np.outer(_fractions(values) / _fractions(values).sum(), exact.sum(axis=0))
        matrix, terms, low, high = exact - expected, exact + expected, 0 * values, 0 * values
    elif kind == "==":
        constraint = expression == shaped(np.where(known, values, np.nan))
    else:
        ends = shaped(low), shaped(high)
        constraint = {"<=": expression <= ends[1], ">=": expression >= ends[0]}.get(
            kind, expression.between(*ends)
        )
    problem.constraints.append(constraint.named(name))
    for row in zip(labels, _fractions(matrix), low, high, _fractions(terms), strict=True):
        problem.rows.append(Row((name, row[0]), *row[1:]))


_fractions = np.vectorize(Fraction, otypes=[object])
