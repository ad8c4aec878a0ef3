"""Records, their members, and how many times each record counts in each level of a variable."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from maxent_cvx.arrays import Floats, Ints, Sparse
from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.data import Labels, as_data
from maxent_cvx.options import setting
from maxent_cvx.records.sheets import CROSSED, Classes, Sheet, Targets, text_key

_NEGATIVE = (
    "Raking keeps the sign of a weight, and to let negative ones move is another estimator. Set them to 0, or use "
    "weights that are never negative."
)


@dataclass(frozen=True, eq=False)
class Answers:
    """The answers to one variable, by the records or, if they have `owners`, by their members.

    The levels are those of the targets, then any others. A gap has the code after the last level.
    """

    levels: list[str]
    codes: Ints
    owners: Ints | None
    records: int

    @property
    def width(self) -> int:
        return len(self.levels) + 1

    def rows(self, groups: Classes | None) -> Ints:
        """Each answer's class. Each group has one for each level, and one for gaps."""
        if not groups:
            return self.codes
        return (groups.codes if self.owners is None else groups.codes[self.owners]) * self.width + self.codes

    def tally(self, groups: Classes | None = None) -> Sparse:
        """How often each record (a column) counts in each class (a row)."""
        owners = np.arange(self.records) if self.owners is None else self.owners
        shape = self.width * (len(groups.labels) if groups else 1), self.records
        return sparse.csr_array((np.ones(len(owners)), (self.rows(groups), owners)), shape=shape)

    def empty_level(self, targets: Targets, k: int, where: str = "") -> ModelError:
        level, others = targets.levels[k], self.levels[len(targets.levels) :]
        advice = "Merge it with another level, or leave it out."
        return ModelError(
            f"No record{where} has the level {level!r} of {targets.variable!r}, so its target cannot be met. "
            + (f"{advice} Other levels have no target. {suggestion(level, others)}" if others else advice),
            constraint=targets.variable,
            label=level,
        )


class Sample:
    """`id` is the column or index that names each record, and each member's record."""

    def __init__(self, records: Any, members: Any, id: Hashable | None) -> None:
        self.records, self.members = Sheet(records, "the records"), None
        self.size, self.notes = len(self.records.frame), self.records.notes
        self.owners: Ints = np.zeros(0, np.intp)
        self.ids = None if id is None else self.records.ids(id)
        if members is None:
            return
        self.members = Sheet(members, "the members")
        self.notes += self.members.notes
        if self.ids is None:
            raise ModelError(
                "To match the members to their records, name the column of ids that both have.", option="id"
            )
        own = self.members.classes(id)
        self.owners = self.ids.find(own.labels)[own.codes]
        if self.owners.min() < 0:
            lost = own.labels[own.codes[self.owners.argmin()]]
            raise self.members.error(
                f"data row {self.owners.argmin() + 1:,} belongs to the {id} {lost!r}, which is not among the records. "
                "Add that record, or drop its members.",
                lost,
            )

    def weights(self, name: Hashable | None) -> Floats:
        weights = np.ones(self.size) if name is None else self.records.amounts(name, advice=_NEGATIVE)
        if name is None and "weight" in self.records.frame:  # it may be a body's weight
            self.notes += (
                f"Every record starts at 1. To start at its weight, give {setting('weight', 'weight')}.",
            )
        if not weights.any():
            raise self.records.error(f"every {name} is 0. At least one must be positive.", name)
        return weights

    def answers(self, targets: Targets) -> Answers:
        """The answers to the targets' variable, which is a column, or several that are joined by colons."""
        sheets = [self.records, *filter(None, [self.members])]
        is_column = any(sheet.heading(targets.variable) is not None for sheet in sheets)
        names = [targets.variable] if is_column else targets.variable.split(CROSSED)
        homes = [self._home(name, sheets) for name in names]
        owners = self.owners if self.members in homes else None
        columns = [home.classes(name, required=False) for home, name in zip(homes, names, strict=True)]
        for k, home in enumerate(homes if owners is not None else ()):
            if home is self.records:  # members share their household's answer
                columns[k] = replace(columns[k], codes=columns[k].codes[self.owners])
        classes = reduce(Classes.crossed, columns)
        found = classes.find(targets.levels)
        if codes := homes[0].frame.attrs.get("codes", {}).get(homes[0].heading(targets.variable)):
            # In an SPSS or Stata file, a target may give a level's code in place of its label.
            named = {text_key(code): text_key(label) for code, label in codes.items()}
            found = np.where(found < 0, classes.find([named.get(x, x) for x in targets.levels]), found)
        if np.bincount(found[found >= 0]).max(initial=0) > 1:
            raise ModelError(f"The targets of {targets.variable!r} give a level twice, in two spellings.")
        others = np.setdiff1d(np.arange(len(classes.labels)), found)
        levels = targets.levels + [classes.labels[k] for k in others.tolist()]
        places = np.empty(len(classes.labels) + 1, np.min_scalar_type(-len(levels) - 2))
        places[np.concatenate([found, others, [-1]])] = np.arange(len(levels) + 1)
        return Answers(levels, places.take(classes.codes), owners, self.size)

    @staticmethod
    def _home(name: str, sheets: list[Sheet]) -> Sheet:
        homes = [sheet for sheet in sheets if sheet.heading(name) is not None]
        if len(homes) > 1:
            raise ModelError(
                f"Both the records and their members have {name!r}. Rename one of them.", label=name
            )
        if not homes:
            columns = (column for sheet in sheets for column in sheet.frame.columns)
            raise sheets[0].error(
                f"there is no column for the variable {name!r}. {suggestion(name, columns)}", name
            )
        return homes[0]


def counted_in(tally: Sparse, levels: Labels, over: str) -> ex.Expression:
    """The weighted count of each row of a tally, along an axis `level`."""
    return ex.linear(replace(as_data(tally), labels=(levels, None), names=("level", None)), over=over)
