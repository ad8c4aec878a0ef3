"""A program together with the user's names for its parts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.priors.survey import survey
from maxent_cvx.core.program import Program
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.binding import Binder
from maxent_cvx.model.constraints import Relation
from maxent_cvx.model.data import Data, Long
from maxent_cvx.model.rows import NO_ROWS, AffineMap, RowLabels


@dataclass(eq=False)
class Origin:
    """The constraint that a block came from. Row k of a block is entry k of `rows`.

    A cell block's entry k is entry `picked[k]` of `rows` (k if None), which is `coefficients[k]` × the cell.
    """

    constraint: Relation
    name: str  # the user's, or else the expression's text
    order: int  # its place among the constraints as stated
    parts: tuple[Origin, ...] = ()  # the constraints that were merged into this one
    rows: RowLabels = NO_ROWS  # this and the rest are set as the constraint is lowered
    picked: Ints | None = None
    coefficients: Floats | None = None
    shares: Floats | None = None  # for proportional_to, each entry's share of its set; NaN if not known
    empty: Ints | None = None  # the entries that have a positive share and no possible cell

    def label(self, k: int) -> str:
        """The labels of the block's entry k, or '' for a single number."""
        return self.rows.name(k if self.picked is None else int(self.picked[k]))

    def own_part(self, multipliers: Floats) -> Floats:
        """A part of a merged relation has the λ of only the entries that it gives."""
        given = self.rows.align(self.constraint.target, self.name, np.nan) if self.parts else 0
        return np.where(np.isnan(given), 0, multipliers)


@dataclass(eq=False)
class PriorFacts:
    """What was seen of the prior when the problem was stated. A large prior is borrowed and may since differ."""

    kind: str  # "none", "mask", "prior" or "log_prior"
    total: float = np.nan  # Σ |q|
    zeros: int = 0
    absent: int = 0  # left out of a long or sparse prior
    borrowed: bool = False
    fingerprint: float = 0.0


@dataclass(frozen=True, eq=False)
class Statement:
    axes: tuple[Axis, ...]
    program: Program
    objective: str  # "entropy", "G", "relative_entropy" or "relative_shape"
    origins: tuple[Origin, ...]  # one for each block
    cell_origins: tuple[Origin, ...]  # one for each cell block
    symmetry: str | None  # the name of the symmetry constraint
    prior: PriorFacts
    notes: tuple[str, ...]  # how files were read
    lookups: tuple[str, ...]  # those of the prior's OMX file
    is_survey: bool = False  # the cells are the weights of records, with any replicates along a second axis

    @property
    def relations(self) -> list[Origin]:
        """An origin for each relation, in the order stated."""
        return sorted([*self.origins, *self.cell_origins], key=lambda origin: origin.order)

    @cached_property
    def as_stated(self) -> list[Origin]:
        """`relations`, with each part of a merged one in its place. A part has the rows and order of the whole."""
        stated = ((part, whole) for whole in self.relations for part in whole.parts or [whole])
        return [replace(whole, constraint=part.constraint, name=part.name) for part, whole in stated]

    @cached_property
    def places_of(self) -> dict[str | bytes, list[int]]:
        """The places in `as_stated` of each name, and of each constraint's identity."""
        places: dict[str | bytes, list[int]] = {}
        for k, origin in enumerate(self.as_stated):
            for key in (origin.name, origin.constraint.identity):
                places.setdefault(key, []).append(k)
        return places

    def bind(self, expression: Any) -> AffineMap:
        """An expression over the table as users see it, with its signs."""
        program, title = self.program, getattr(expression, "text", "")
        return Binder(self.axes, program.layout, lambda: program.is_impossible(None), title).bind(expression)

    def has_intact_prior(self) -> bool:
        """Whether the prior is still what it was. A borrowed one is read again to find out."""
        program, facts = self.program, self.prior
        return not facts.borrowed or survey(program.layout, program.prior).fingerprint == facts.fingerprint

    @cached_property
    def cell_rows(self) -> RowLabels:
        return RowLabels.of_cells(self.axes, self.program.layout)

    def cell_name(self, position: int) -> str:
        return self.cell_rows.name(position)

    def labelled(self, cells: Any) -> Data:
        """Values for the stored cells, with their labels."""
        data = replace(self.cell_rows.labelled(cells), lookups=self.lookups)
        return replace(data, sparse_shape=data.shape) if isinstance(data, Long) else data
