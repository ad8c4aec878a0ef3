"""Judge the library's verdict on random edge problems by exact arithmetic.

For a long run: python -m tests.conflicts.verdicts COUNT [FIRST_SEED]
"""

import sys
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np

import maxent_cvx as mx
from tests.conflicts.edge_problems import Row, edge_problem
from tests.conflicts.exact import is_feasible

SLACK = Fraction(1, 2**28)  # about four times the default tolerance


def verdict(seed):
    """What the library said. An AssertionError means that it was false."""
    problem = edge_problem(seed)
    try:
        solution = mx.solve(problem.constraints, **problem.options, cross_check=False)
    except mx.InfeasibleError as error:
        _check_conflict(problem, error.conflict)
        return f"conflict: {error.conflict.kind}"
    except mx.UnboundedError:
        _check_unbounded(problem)
        return "unbounded"
    except mx.ConvergenceError:
        return "not solved"
    values, forced = solution.values, solution._outcome.forced
    if not isinstance(values, np.ndarray):
        values, forced = values.toarray(), np.flatnonzero(problem.allowed)[forced]
    _check_table(problem, values.ravel(), forced)
    return "table with forced zeros" if forced.size else "table"


def holds(problem, rows, *, zeros=True, symmetric=True, slack=0):
    """Whether some table meets these rows, each to within `slack` of its own size."""
    cells = np.arange(problem.allowed.size)
    mirror = cells.reshape(problem.shape).T.ravel() if symmetric and problem.symmetric else cells
    free = cells[(cells <= mirror) & (problem.allowed | (not zeros))]

    def folded(weights):
        return weights[free] + weights[mirror[free]] * (mirror[free] != free)

    inequalities = []
    for row in rows:
        weights, give = folded(row.weights * problem.signs.astype(object)), folded(row.terms) * slack
        if row.high < np.inf:
            inequalities.append((weights - give, Fraction(row.high)))
        if row.low > -np.inf:
            inequalities.append((-weights - give, -Fraction(row.low)))
    return is_feasible(inequalities)


def _check_conflict(problem, conflict):
    assert problem.nudge > 1e-15, "a table meets it to within rounding"
    assert conflict.shortfall > 0
    shape = {member.relation for member in conflict.members if member.side == "shape"}
    rests_on = {"zeros": "zeros" in shape, "symmetric": "symmetric" in shape}
    keys = [(member.constraint, member.labels) for member in conflict.members if member.side != "shape"]
    rows = [row for row in problem.rows if row.key in keys]
    assert len(rows) == len(keys), "a member is repeated, or was never stated"
    if "positive" in shape:  # shares are of a whole above 0
        names = {row.key[0] for row in rows if row.key[0] in problem.shares}
        assert names, "no member is a share"
        whole = sum(row.terms for row in problem.rows if row.key[0] in names) > 0
        rows.append(_at_least(whole, 1))
        shape.remove("positive")
    # In a signed table, huge cells that cancel could turn the rounding of a weight into any sum at all.
    largest = max((abs(end) for row in rows for end in (row.low, row.high) if np.isfinite(end)), default=0)
    sane = [_at_least(-problem.signs, -1e6 * largest)] * bool((problem.signs < 0).any())
    assert not holds(problem, [*rows, *sane], **rests_on), "the members do not conflict"
    # Where a sparse prior has no entry the library has no cell, so it cannot ask what would hold if it had.
    is_sparse = not isinstance(problem.options["prior"], np.ndarray)
    for row in rows:
        rest = [other for other in rows if other is not row]
        assert holds(problem, rest, **rests_on, slack=SLACK), f"{row.key} can be spared"
    for name in shape - ({"zeros"} if is_sparse else set()):
        assert holds(problem, rows, **{**rests_on, name: False}, slack=SLACK), f"{name} can be spared"


def _check_unbounded(problem):
    assert holds(problem, problem.rows, slack=SLACK), "there is no table at all"
    directions = [
        replace(row, low=row.low if np.isinf(row.low) else 0, high=row.high if np.isinf(row.high) else 0)
        for row in problem.rows
    ]
    assert holds(problem, [*directions, _at_least(problem.allowed, 1)], slack=SLACK), "the total has a limit"


def _check_table(problem, cells, forced):
    assert (cells * problem.signs >= 0).all() and not cells[~problem.allowed].any()
    if problem.symmetric:
        np.testing.assert_allclose(cells, cells.reshape(problem.shape).T.ravel(), rtol=1e-9)
    for row in problem.rows:
        value, size = row.weights.astype(float) @ cells, row.terms.astype(float) @ np.abs(cells)
        assert row.low - 2e-9 * size <= value <= row.high + 2e-9 * size, f"{row.key} is not met"
    empty = np.isin(np.arange(cells.size), forced)
    filled = _at_least(empty * problem.signs, 1e-7 * np.abs(cells).max() or 1e-300)
    sane = _at_least(-problem.signs, -100 * np.abs(cells).sum() or -np.inf)
    assert not holds(problem, [*problem.rows, filled, sane]), "a cell is said to be forced to 0, but is not"


def _at_least(weights, least):
    weights = weights.astype(int).astype(object)
    return Row((), weights, least, np.inf, np.abs(weights))


def main(count, first=0):
    counts = Counter()
    for seed in range(first, first + count):
        try:
            said = verdict(seed)
        except AssertionError as error:
            said = "FALSE"
            print(f"seed {seed}: {error}", flush=True)
        except Exception as error:  # a long run goes on, and fails at its end
            said = "CRASH"
            print(f"seed {seed}: {error!r}", flush=True)
        if said == "not solved":
            print(f"seed {seed}: not solved", flush=True)
        counts[said] += 1
    for said, times in counts.most_common():
        print(f"{times:6,}  {said}")
    return int("FALSE" in counts or "CRASH" in counts)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
