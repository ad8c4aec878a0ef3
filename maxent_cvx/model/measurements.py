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
    for origin, stated, solved in zip(
        statement.origins, statement.program.blocks, program.blocks, strict=True
    ):
        if stated.sd is not None:
            is_plain = solved.sd is None
            values = solved.low if is_plain else table.read(stated.operator)
            for row in np.flatnonzero((stated.sd > 0) & ~(is_plain & (values == stated.low))).tolist():
                target, value, sd = float(stated.low[row]), float(values[row]), float(stated.sd[row])
                found.append(
                    Move(
                        origin.name,
                        origin.rows.labels(row),
                        target,
                        value,
                        value - target,
                        (value - target) / sd,
                    )
                )
    return tuple(found)
