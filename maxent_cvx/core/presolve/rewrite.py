"""What a presolve step returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from maxent_cvx.core.program import Multipliers, Program
from maxent_cvx.core.tables import Answer, Table


@dataclass(frozen=True, eq=False)
class Rewrite:
    """A simpler program, with the maps from its multipliers and its table back to the original's.

    `carry` takes the original's multipliers forward, well enough for a warm start.
    """

    program: Program
    multipliers: Callable[[Multipliers], Multipliers]
    table: Callable[[Table], Table] = lambda table: table
    carry: Callable[[Multipliers], Multipliers] = lambda multipliers: multipliers

    def restore(self, answer: Answer) -> Answer:
        return replace(
            answer,
            table=self.table(answer.table),
            multipliers=self.multipliers(answer.multipliers),
            zero_rows=answer.zero_rows and self.multipliers(answer.zero_rows),
        )

    def then(self, later: Rewrite) -> Rewrite:
        return Rewrite(
            later.program,
            lambda multipliers: self.multipliers(later.multipliers(multipliers)),
            lambda table: self.table(later.table(table)),
            lambda multipliers: later.carry(self.carry(multipliers)),
        )
