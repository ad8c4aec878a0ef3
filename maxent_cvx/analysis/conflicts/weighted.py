"""The wording of any other conflict: how far the other members let one of them go."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from maxent_cvx.analysis.conflicts.evidence import Evidence
from maxent_cvx.analysis.conflicts.merged import merge
from maxent_cvx.analysis.conflicts.terms import Term, figure, subject
from maxent_cvx.analysis.conflicts.wording import LISTED, LOOSEN, Story, gap
from maxent_cvx.core.operators import Margin
from maxent_cvx.core.program import Program
from maxent_cvx.errors import listing
from maxent_cvx.model import expressions as ex
from maxent_cvx.solvers.control import Clock, OutOfTime

MOST_ENTRIES = 200_000  # in the matrix of a range that is worked out


def weighted_story(program: Program, evidence: Evidence, terms: list[Term], clock: Clock) -> Story:
    focus = max(terms, key=_interest)
    k = int(np.abs(focus.part.weights * focus.part.values).argmax())
    target = float(focus.part.values[k])
    if focus.part.relation == "proportional_to":
        target = 0.0
    step = evidence.shortfall / float(focus.part.weights[k])
    low, high = (-math.inf, target - step) if focus.needs else (target + step, math.inf)
    is_range = _is_weighted(focus) and len(focus.part) == 1 and sum(map(_is_weighted, terms)) == 1
    if not (is_range or evidence.minimal) and sum(len(term.part) for term in terms) > LISTED:
        return _tangle(evidence, terms)
    exact = None
    if is_range and focus.block is not None:
        with suppress(OutOfTime):  # the conflict is proved all the same
            exact = _attainable(program, focus, target, clock)
    low, high = exact or (low, high)
    what = subject(focus.origin, focus.entries[k : k + 1])
    if (mean := _as_mean(program, focus)) is not None:
        what = f"{what}: the mean"
        target, low, high = (mean[0] + value / mean[1] for value in (target, low, high))
    elif focus.origin.constraint.wording:
        what = f"{what}: the left side less the right"
    elif focus.part.relation == "proportional_to":
        what = f"{what}: the excess over its share"
    needed, available = (target, high) if focus.needs else (low, target)
    reach = f"at most {_tidy(high, target)}" if focus.needs else f"no less than {_tidy(low, target)}"
    given = "the other information" if is_range else "the other figures below"
    given = f"given {given} " * (sum(len(term.part) for term in terms) > 1)
    summary = (
        f"{what} must be {focus.verb}{figure(target)}, but {given}it can be {reach}, "
        f"a difference of {gap(needed, available)}."
    )
    if math.isfinite(high - low) and _tidy(low, target) != _tidy(high, target):
        summary += f" The attainable range is {_tidy(low, target)} to {_tidy(high, target)}."
    summary += " That limit is proved, but the true one may be tighter." * (is_range and not exact)
    summary += " The prior is zero in the cells that could help." * evidence.zeros
    summary += " Each cell keeps the sign that it has in the prior." * (program.signs is not None)
    if not is_range:
        return Story(
            "combination", summary, f"Correct, loosen or remove any one of them. {LOOSEN}", needed, available
        )
    advice = f"Check the target and the unit of its weights, or loosen the other constraints. {LOOSEN}"
    attainable = (low if math.isfinite(low) else None, high if math.isfinite(high) else None)
    return Story("range", summary, advice, needed, available, attainable)


def _tangle(evidence: Evidence, terms: list[Term]) -> Story:
    """A conflict that is too large to reduce, so that no one member of it stands for the whole."""
    names = listing(dict.fromkeys(term.part.constraint for term in terms))
    sized = [term for term in terms if term.needs and term.part.relation != "proportional_to"]
    needed = sum((float(term.part.weights @ term.part.values) for term in sized), 0.0)
    available = needed - evidence.shortfall
    summary = (
        f"No table meets {names} together. Weighted and added up, {sum(len(t.part) for t in terms):,} of their "
        f"figures need {figure(needed)} but allow only {figure(available)}, a shortfall of {gap(needed, available)}."
    )
    advice = f"Check first the members of error.conflict that have the largest weights. {LOOSEN}"
    return Story("combination", summary, advice, needed, available)


def _tidy(value: float, target: float) -> str:
    """A computed bound, without the digits that are only rounding."""
    return figure(value if abs(value) > 1e-13 * abs(target) else 0.0)


def _is_weighted(term: Term) -> bool:
    expression = term.origin.constraint.expression
    parts = expression.terms if isinstance(expression, ex.Sum) else (expression,)
    inner = [part.inner if isinstance(part, ex.Scaled) else part for part in parts]
    return not term.is_count and any(isinstance(part, ex.Dot | ex.Linear) for part in inner)


def _interest(term: Term) -> tuple[bool, ...] | tuple[int, ...]:
    """A conflict is told about a weighted sum if it has one, and else about the last plain figure stated."""
    is_figure = term.part.relation != "proportional_to", not term.origin.constraint.wording
    return (
        is_figure[0],
        _is_weighted(term),
        is_figure[1],
        term.block is not None,
        term.origin.order,
        term.needs,
    )


def _as_mean(program: Program, term: Term) -> tuple[float, float] | None:
    """(m, the total), if the constraint sets a weighted sum against m × a total that is known."""
    if term.block is None or not (_is_weighted(term) and program.fixed_total):
        return None
    operator = program.blocks[term.block].operator
    on_total = [t.mix for t in operator.terms if isinstance(t.source, Margin) and not t.source.axes]
    if operator.rows > 1 or len(operator.terms) != 2 or len(on_total) != 1 or on_total[0] is None:
        return None
    return -float(on_total[0].sum()), program.fixed_total


def _attainable(program: Program, term: Term, target: float, clock: Clock) -> tuple[float, float] | None:
    """The range of one row under all the other constraints, unless they are too large or conflict themselves."""
    from maxent_cvx.analysis.conflicts.linear import polytope
    from maxent_cvx.analysis.lp import LinearSolver

    merged = merge(program, MOST_ENTRIES)
    if merged is None:
        return None
    own = merged.rows == sum(block.rows for block in program.blocks[: term.block]) + term.entries[0]
    offset = target - float((merged.low if term.needs else merged.high)[own][0])
    others = replace(merged, low=np.where(own, -np.inf, merged.low), high=np.where(own, np.inf, merged.high))
    solver, weights = LinearSolver(polytope(others), clock), merged.matrix.T @ (1.0 * own)
    low, high = offset + solver.minimise(weights).value, offset - solver.minimise(-weights).value
    return (
        (low, high)
        if low <= high + 1e-12 * abs(high) and (target > high if term.needs else target < low)
        else None
    )
