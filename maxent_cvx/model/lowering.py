"""Lowering: each constraint becomes, once, a block of the canonical program."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.core.program import Block, CellBlock, Program
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.limits import MAX_FIGURE, require_in_range
from maxent_cvx.model import mismatches, priors, targets
from maxent_cvx.model.axes import Axis, axis_position, unshared
from maxent_cvx.model.binding import Binder
from maxent_cvx.model.constraints import Constraint, Custom, Relation, Symmetric, blamed, titles
from maxent_cvx.model.data import Data, Long, is_lazy
from maxent_cvx.model.given_multipliers import with_held_multipliers
from maxent_cvx.model.statement import Origin, Statement
from maxent_cvx.model.table_axes import table_axes
from maxent_cvx.options import setting

MERGED_FROM = 20  # relations that each give some entries of one margin
_PICKS_CELLS = {"cells", "masked", "diagonal", "block", "selected"}


def lower(constraints: Sequence[Constraint], axes: Any, given: priors.GivenPrior) -> Statement:
    """If some multipliers are held, the constraints are lowered again, on a prior that includes them."""
    titled = list(zip(titles(constraints), constraints, strict=True))
    origins = [Origin(one, title, k) for k, (title, one) in enumerate(titled) if isinstance(one, Relation)]
    others = [(title, one) for title, one in titled if not isinstance(one, Relation)]
    held = [origin for origin in origins if origin.constraint.kind == "held"]
    stated = [origin for origin in origins if origin.constraint.kind != "held"]
    with blamed(option="axes" if axes is not None else given.option if given.data.shape else None):
        axes = table_axes(axes, given.data, stated, any(isinstance(one, Symmetric) for _, one in others))
    stated = stated if len(stated) < MERGED_FROM else _merged(stated)
    data = [x for origin in stated + held for x in origin.constraint.data]
    statement = _statement(stated, others, data, axes, given)
    if held:
        given = given._replace(data=with_held_multipliers(statement, held), kind="log_prior")
        return _statement(stated, others, data, axes, given)
    return statement


def _statement(
    origins: list[Origin], others: Any, data: list[Data], axes: tuple[Axis, ...], given: priors.GivenPrior
) -> Statement:
    """`others` are the titled constraints that are not relations, and `data` is all that the relations hold."""
    data = [*filter(None, (given.data, given.sd)), *data]
    tables = (x.values for x in data if is_lazy(x.values) and (x is given.data or len(x.shape) == len(axes)))
    notes, symmetry = [note for each in data for note in each.notes], None
    with blamed(option="signed" if given.kind == "none" else given.option):
        program, facts = priors.unconstrained(given, axes, next(tables, None))
        notes += mismatches.margin_notes(origins, axes, given.data, adds_up=given.kind in ("none", "prior"))
    for title, one in others:
        with blamed(title):
            program.layout.require_in_memory(title)
            if isinstance(one, Custom):
                program = replace(program, custom=(*program.custom, one.build))
            elif isinstance(one, Symmetric) and not symmetry:
                program, symmetry = _symmetric(program, axes, title), title
    _require_sds([origin for origin in origins if origin.constraint.kind == "near"], given.sd is not None)
    if given.sd is not None:
        with blamed(option="prior_sd"):
            dispersion, fixed = priors.dispersion(given.sd, axes, program)
        program = replace(program, dispersion=dispersion)
        origins = origins + [Origin(one, str(one.name), sys.maxsize) for one in fixed]
    on_sums, on_cells = _blocks(origins, axes, program, given.signed)
    program = replace(program, blocks=(*on_sums.values(),), cell_blocks=(*on_cells.values(),))
    _require_workable_unit(program)
    if facts.borrowed and (program.cell_blocks or program.custom or program.dispersion is not None):
        # Their multipliers and objective are read from the prior later, when a borrowed one may have changed.
        program = replace(program, prior=program.prior.copied(program.layout.size))
        facts.borrowed = False
    about = symmetry, facts, tuple(dict.fromkeys(notes)), given.data.lookups
    return Statement(axes, program, priors.objective_of(given), (*on_sums,), (*on_cells,), *about)


def _merged(origins: list[Origin]) -> list[Origin]:
    """Many unnamed relations of one kind, each with a dict for the same margin, become one with all the entries."""
    alike: dict[object, list[Origin]] = {}
    for origin in origins:
        one, data = origin.constraint, origin.constraint.target
        is_dict = isinstance(data, Long) and all(data.labels) and not (any(data.names) or data.source)
        is_plain = one.kind in ("equals", "at_most", "at_least") and not (one.name or data.rounding)
        is_part = is_dict and is_plain and one.expression.operation == "margin"
        key = (one.text, one.expression.given, one.kind, data.names) if is_part else origin
        alike.setdefault(key, []).append(origin)
    for parts in (parts for parts in alike.values() if len(parts) >= MERGED_FROM):
        whole = replace(parts[0].constraint, target=Long.joined([part.constraint.target for part in parts]))
        parts[:] = [Origin(whole, f"{whole.text} [{len(parts):,} constraints]", parts[0].order, (*parts,))]
    return sorted((origin for parts in alike.values() for origin in parts), key=lambda origin: origin.order)


def _blocks(
    origins: list[Origin], axes: tuple[Axis, ...], program: Program, signed: bool
) -> tuple[dict[Origin, Block], dict[Origin, CellBlock]]:
    """The blocks on sums and those on cells, in the order stated."""
    blocks: dict[Origin, Any] = {}

    def of_kind(kind: type) -> dict[Origin, Any]:
        return {x: blocks[x] for x in sorted(blocks, key=lambda x: x.order) if isinstance(blocks[x], kind)}

    def impossible() -> Any:
        return replace(program, cell_blocks=(*of_kind(CellBlock).values(),)).is_impossible(None)

    # Cells come first, as one that they fix at 0 needs no weight in the sums.
    waiting = sorted(origins, key=lambda origin: not origin.constraint.expression.operations <= _PICKS_CELLS)
    for origin in waiting:
        binder = Binder(axes, program.layout, impossible, origin.name)
        try:
            blocks[origin] = targets.block_of(origin, binder, program.signs, signed)
        except ModelError as error:
            waiting += origin.parts  # one by one they may repeat an entry, and a fault gets the right name
            if not origin.parts:
                error.constraint = error.constraint or origin.name
                raise
    return of_kind(Block), of_kind(CellBlock)


def _symmetric(program: Program, axes: Sequence[Axis], title: str) -> Program:
    first, second = axes[0], axes[axis_position(axes, 1, title)]
    if first.labels != second.labels:
        raise ModelError(
            f"{title} needs the same labels on the first two axes, but {first.name!r} has {len(first):,} and "
            f"{second.name!r} has {len(second):,}, and only one has {unshared(first.labels, second.labels)}."
        )
    program, layout, signs = replace(program, symmetric=True), program.layout, program.signs
    differs = signs is not None and layout.mirrored(signs, 0) != signs
    if signs is not None and (differs & program.effective_prior.possible(layout.size)).any():
        raise ModelError(f"{title} needs each cell of a signed prior to have the sign of its mirror cell.")
    return program


def _require_sds(measurements: Sequence[Origin], has_prior_sd: bool) -> None:
    default = [origin.name for origin in measurements if origin.constraint.second is None]
    if default and has_prior_sd:
        raise ModelError(
            f"With {setting('prior_sd')}, each measurement is weighed against the prior, so {default[0]} needs an sd "
            "of its own, in its units.",
            constraint=default[0],
        )
    if 0 < len(default) < len(measurements):
        raise ModelError(
            f"Some near constraints have an sd, but {listing(default)} has none. Give an sd for all or for "
            "none: the default sd only ranks the targets against each other, and is not in their unit.",
            constraint=default[0],
        )


def _require_workable_unit(program: Program) -> None:
    """The most that any constraint demands sets the size of the table. Failing that, the least that one allows."""
    blocks: list[Block | CellBlock] = [*program.blocks, *program.cell_blocks]
    size = max([targets.ends(block.low)[1] for block in blocks], default=0.0)
    if not size and program.homogeneous:
        allowed = (block.high.max(initial=0, where=block.high < np.inf) for block in blocks)
        size = min(filter(None, allowed), default=0.0)
    require_in_range(size, MAX_FIGURE, "the targets")
