"""Multipliers as users see them: by constraint, and normalised."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate, combinations
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import FullLayout
from maxent_cvx.core.program import Block, Program, join
from maxent_cvx.core.proof import check_ray, reduced_to_face
from maxent_cvx.core.tables import Answer
from maxent_cvx.core.tolerances import TINY
from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.model.constraints import Constraint, Relation, flatten
from maxent_cvx.model.data import Data
from maxent_cvx.model.statement import Origin, Statement


def find_origins(statement: Statement, which: object) -> list[Origin]:
    """The origins of a constraint, of a group of them or of a name, in the order stated."""
    parts = {part.identity for part in flatten(which)} if isinstance(which, Constraint) else set()
    name = which if isinstance(which, str) else None
    if found := sorted(k for key in parts or [name or ""] for k in statement.places_of.get(key, ())):
        return [statement.as_stated[k] for k in found]
    if isinstance(which, Relation) and which.kind != "held":
        raise ModelError(f"{which!r} is not a constraint of the problem. Pass the same object, or name it.")
    if name and name != statement.symmetry:
        names = (origin.name for origin in statement.as_stated)
        raise ModelError(f"No constraint is named {name!r}. {suggestion(name, names)}")
    raise ModelError(f"{which!r:.60} has no multiplier. Only a relation, such as row_sum() == 5, has one.")


def origins_by_name(statement: Statement) -> dict[str, Origin]:
    """Each relation, apart from those on every cell. Where several share a name, each adds its place."""
    on_all = {o.order for o in statement.cell_origins if o.rows.count >= statement.program.layout.size}
    origins = [origin for origin in statement.as_stated if origin.order not in on_all]
    uses = Counter(origin.name for origin in origins)
    return {o.name + f" [constraint {o.order + 1}]" * (uses[o.name] > 1): o for o in origins}


def labelled_multipliers(statement: Statement, of: Callable[[int], Floats | None]) -> dict[str, Data]:
    """`of` gives λ by `Origin.order`. A class with no possible cell gets NaN: nothing was learnt of it."""
    program, found = statement.program, {}
    for name, origin in origins_by_name(statement).items():
        if (values := of(origin.order)) is None:
            continue
        if any(axis.observed for axis in origin.rows.axes):
            sizes = statement.bind(origin.constraint.expression).operator.absolute()
            possible = program.prior.possible(program.layout.size).astype(float)
            values = np.where(program.layout.apply(sizes, possible), values, np.nan)
        found[name] = origin.rows.labelled(origin.own_part(values))
    return found


def stated_multipliers(statement: Statement, program: Program, answer: Answer) -> dict[int, Floats]:
    """λ for each entry of each constraint that is a block, by `Origin.order`.

    Where two exact blocks each cover the table, the later one's λ averages 0 and the earlier takes the level.
    The average is weighted by the answer, and for margins is taken within each entry of their shared axes.
    """
    multipliers = _off_the_face(program, answer)
    shape = program.layout.shape
    covering = [k for k, block in enumerate(program.blocks) if block.gives_total]
    for earlier, later in reversed(list(combinations(covering, 2))):
        first, second = program.blocks[earlier], program.blocks[later]
        codes = _shared_entries(second, first, shape)
        sizes = np.maximum(np.bincount(codes, second.low), TINY)
        level = np.bincount(codes, second.low * multipliers[later]) / sizes
        multipliers[later] -= level[codes]
        multipliers[earlier] += level[_shared_entries(first, second, shape)]
    for rows, zero in zip(multipliers, _empty_rows(program, answer), strict=False):
        rows[zero != 0] = zero[zero != 0] * np.inf
    return {origin.order: rows for origin, rows in zip(statement.origins, multipliers, strict=True)}


def _left_to_cells(program: Program, answer: Answer, multipliers: Sequence[Floats]) -> Floats:
    """ln(q/x) / φ − Aᵀλ, which is the multiplier of each cell's own bound."""
    table, dispersion = answer.table, program.divergence.dispersion
    log_scale = math.log(table.total) if program.homogeneous and table.total > 0 else 0.0
    with np.errstate(all="ignore"):
        left = program.effective_prior.log(program.layout.size) + log_scale - np.log(table.cells)
        return (left if dispersion is None else left / dispersion) - program.adjoint(multipliers)


def _faces(program: Program, answer: Answer) -> list[Program]:
    """The program, and what is left of it after each ray. With no bounds, the rays hold cells only at 0."""
    has_bounds = program.cell_blocks or not all(block.is_exact for block in program.blocks)
    rays = answer.forcing if has_bounds else ()
    return list(accumulate(rays, lambda face, ray: reduced_to_face(face, ray) or face, initial=program))


def _off_the_face(program: Program, answer: Answer) -> list[Floats]:
    """The answer's multipliers plus the least of each ray with which every bound that it holds presses inwards.

    On the face those bounds are equalities, so λ may have either sign. No amount will do for a cell held at 0.
    """
    multipliers, faces = [rows.copy() for rows in answer.multipliers], _faces(program, answer)
    for ray, before, after in reversed(list(zip(answer.forcing, faces, faces[1:], strict=False))):
        pairs = zip(before.blocks, after.blocks, strict=True)
        held = join([(old.low < old.high) & (new.low == new.high) for old, new in pairs]).astype(bool)
        amount = (-join(multipliers)[held] / join(ray)[held]).max(initial=0)
        if program.cell_blocks:
            floors, caps = before.cell_limits()
            pull = check_ray(before, ray).pull
            is_held = (pull != 0) & (floors < caps) & (answer.table.cells > 0)
            left = np.where(is_held, _left_to_cells(program, answer, multipliers), 0)
            amount = (left / np.where(is_held, pull, 1)).max(initial=amount)
        multipliers = [own + amount * weights for own, weights in zip(multipliers, ray, strict=True)]
    return multipliers


def _empty_rows(program: Program, answer: Answer) -> tuple[Floats, ...]:
    """The answer's zero rows, but for those that empty nothing, as all their cells are held at other values."""
    if not (program.cell_blocks and any(zero.any() for zero in answer.zero_rows)):
        return answer.zero_rows
    floors, caps = _faces(program, answer)[-1].cell_limits()
    is_free = (floors < caps).astype(float)
    return tuple(
        zero
        * ((answer.table.read(b.operator) == 0) | (program.layout.apply(b.operator.absolute(), is_free) > 0))
        for b, zero in zip(program.blocks, answer.zero_rows, strict=True)
    )


def cell_multipliers(statement: Statement, program: Program, answer: Answer, tol: float) -> dict[int, Floats]:
    """λ for each entry of each constraint on cells, by `Origin.order`. The first bound that binds takes it."""
    if not program.cell_blocks:
        return {}
    cells, size = answer.table.cells, program.layout.size
    left = _left_to_cells(program, answer, _off_the_face(program, answer))
    if answer.zero_rows:
        # The row that holds the cell takes the multiplier.
        left[program.adjoint(_empty_rows(program, answer)) != 0] = 0
    left[np.isnan(left)] = 0
    found = {}
    for origin, block in zip(statement.cell_origins, program.cell_blocks, strict=True):
        at = slice(None) if block.positions is None else block.positions
        values, pressing = cells[at], left[at]
        binds = np.abs(values - np.where(pressing > 0, block.high, block.low)) <= tol * values
        own = np.where(binds, pressing, 0.0)
        left[at] = np.where(binds, 0.0, pressing)
        if program.symmetric:  # a bound holds a pair of cells, so one stated on only one presses twice
            mirror = program.layout.mirrored(np.arange(size), -1)[at]
            taken = np.zeros(size, dtype=bool)
            taken[at] = binds
            own, left[mirror[binds]] = own * np.where(taken[mirror], 1, 2), 0
        if origin.picked is not None and origin.coefficients is not None:
            own, picked = np.zeros(origin.rows.count), own / origin.coefficients
            own[origin.picked] = picked
        found[origin.order] = own
    return found


def _shared_entries(block: Block, other: Block, shape: tuple[int, ...]) -> Any:
    """For each row of a block that covers the table, its entry in the margin that it shares with another."""
    term, source = block.operator.terms[0], other.operator.terms[0].source
    own = term.source
    is_whole = all(b.rows == b.operator.terms[0].source.rows for b in (block, other))
    if not is_whole or own.axes is None or source.axes is None or own.is_cells or source.is_cells:
        return np.zeros(block.rows, np.intp)
    margin = FullLayout(tuple(shape[axis] for axis in own.axes))
    codes = margin.codes(tuple(k for k, axis in enumerate(own.axes) if axis in source.axes))
    return codes if term.mix is None else codes[term.mix.indices]
