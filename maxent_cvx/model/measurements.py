"""How far the answer is from each measurement, in the user's labels."""

from __future__ import annotations

import numpy as np

from maxent_cvx.core.outcome import Move
from maxent_cvx.core.program import Program
from maxent_cvx.core.tables import Table
from maxent_cvx.model.statement import Statement


def moves(statement: Statement, program: Program, table: Table) -> tuple[Move, ...]:
    """With `prior_sd` every measurement is listed, and otherwise those whose target `program` has moved."""
    found = []
    stated_blocks = statement.program.blocks
    for origin, stated, solved in zip(statement.origins, stated_blocks, program.blocks, strict=True):
        if stated.sd is not None:
            values = solved.low if solved.sd is None else table.read(stated.operator)
            is_listed = (stated.sd > 0) & ((solved.sd is not None) | (values != stated.low))
            for k in np.flatnonzero(is_listed).tolist():
                target, value = float(stated.low[k]), float(values[k])
                in_sd = (value - target) / float(stated.sd[k])
                found.append(Move(origin.name, origin.rows.labels(k), target, value, value - target, in_sd))
    return tuple(found)
