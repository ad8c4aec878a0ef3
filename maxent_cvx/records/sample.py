"""Records, their members, and the variables that a sheet of targets names."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from maxent_cvx.arrays import Bools, Floats, Ints, Sparse, sparse
from maxent_cvx.errors import ModelError, suggestion
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.data import Labels, as_data
from maxent_cvx.options import setting
from maxent_cvx.records.sheets import CROSSED, Classes, Sheet, first, text_key

NO_ANSWER = "(no answer)"
_NEGATIVE = (
    "Raking keeps the sign of a weight, and to let negative ones move is another estimator. Set them to 0, or use "
    "weights that are never negative."
)


@dataclass(frozen=True, eq=False)
class Targets:
    """A variable's targets, in a row for each area and a column for each level, and the answers to it.

    The levels are those of the targets, then any others, then `NO_ANSWER` if there are gaps.
    """

    name: str
    levels: list[str]
    codes: Ints  # the level of each record or, if they have `owners`, of each member
    owners: Ints | None
    gaps: int
    listed: Bools  # whether the sheet has the entry, even with a blank
    values: Floats  # NaN if not known
    sd: Floats  # NaN if not given

    @property
    def is_exact(self) -> bool:
        return not (self.sd > 0).any()

    def by_kind(self) -> Iterator[Targets]:
        """Parts whose areas are alike in having an sd or not, and in having a blank target or not."""
        kinds: Any = (self.sd > 0).any(axis=1) + 2 * (self.listed & np.isnan(self.values)).any(axis=1)
        for kind in np.unique(kinds[self.listed.any(axis=1)]):
            own = (kinds == kind)[:, None]
            values, sd = np.where(own, [self.values, self.sd], np.nan)
            yield replace(self, listed=self.listed & own, values=values, sd=sd)

    def rows(self, groups: Classes | None) -> Ints:
        """Each answer's class. Each group has one for each level."""
        if not groups:
            return self.codes
        own = groups.codes if self.owners is None else groups.codes[self.owners]
        return own * len(self.levels) + self.codes

    def tally(self, records: int, groups: Classes | None = None) -> Sparse:
        """How often each record (a column) counts in each class (a row)."""
        owners = np.arange(records) if self.owners is None else self.owners
        shape = len(self.levels) * (len(groups.labels) if groups else 1), records
        return sparse.csr_array((np.ones(len(owners)), (self.rows(groups), owners)), shape=shape)

    def error(self, message: str, level: int) -> ModelError:
        return ModelError(message, constraint=self.name, label=self.levels[level])

    def empty_level(self, k: int, where: str = "") -> ModelError:
        others = self.levels[self.listed.any(axis=0).sum() : -1 if self.gaps else None]
        return self.error(
            f"No record{where} has the level {self.levels[k]!r} of {self.name!r}, so its target cannot be met. "
            "Merge it with another level, or leave it out."
            + (f" Other levels have no target. {suggestion(self.levels[k], others)}" if others else ""),
            k,
        )


class Sample:
    """`id` is the column or index that names each record, and each member's record."""

    def __init__(self, records: Any, members: Any, id: Hashable | None) -> None:
        self.records, self.members = Sheet(records, "the records"), None
        self.size, self.notes = len(self.records.frame), [*self.records.notes]
        self.ids = None if id is None else self.records.ids(id)
        if members is None:
            return
        self.members = Sheet(members, "the members")
        self.notes += self.members.notes
        if self.ids is None:
            remedy = "name the column of ids that both have"
            raise ModelError(f"To match the members to their records, {remedy}.", option="id")
        own = self.members.classes(id)
        self.owners = self.ids.find(own.labels)[own.codes]
        for k in first(self.owners < 0):
            lost = own.labels[own.codes[k]]
            cause = f"data row {k + 1:,} belongs to the {id} {lost!r}, which is not among the records."
            raise self.members.error(f"{cause} Add that record, or drop its members.", lost)

    def weights(self, name: Hashable | None) -> Floats:
        weights = np.ones(self.size) if name is None else self.records.amounts(name, advice=_NEGATIVE)
        if name is None and "weight" in self.records.frame:  # it may be a body's weight
            how = setting("weight", "weight")
            self.notes.append(f"Every record starts at 1. To start at its weight, give {how}.")
        if not weights.any():
            raise self.records.error(f"every {name} is 0. At least one must be positive.", name)
        return weights

    def variables(self, sheet: Sheet, column: str, area: Any, areas: Any, of: str) -> Iterator[Targets]:
        """Those of a long sheet of targets. Its column `area`, if any, has labels of `areas`, which come from `of`."""
        variables, levels = sheet.classes("variable"), sheet.classes("level")
        figures = np.full((2, len(levels.codes)), np.nan)
        amounts = partial(sheet.amounts, required=False, per_cent=0.01 if column == "share" else 1)
        figures[0] = amounts(column)
        if sheet.heading("sd") is not None:
            figures[1], sd = amounts("sd"), sheet.column("sd")
            if column == "count" and sd.dtype.kind not in "fiu" and sd.astype(str).str.contains("%").any():
                raise sheet.error(
                    "an sd is a percentage, but its target is a count. Give it as a count too.", "sd"
                )
        places, count = np.zeros_like(levels.codes), 1
        if area is not None:
            own = sheet.classes(area)
            places, count = areas.find(own.labels)[own.codes], len(areas.labels)
            for lost in (own.labels[own.codes[k]] for k in first(places < 0)):
                hint = suggestion(lost, areas.labels)
                raise sheet.error(f"the {area} {lost!r} is not in {of}. {hint}", lost)
        for code, name in enumerate(variables.labels):
            rows = np.flatnonzero(variables.codes == code)
            columns, used = pd.factorize(levels.codes[rows])
            names, codes, owners, gaps = self._answers(name, [levels.labels[k] for k in used])
            times, tables = np.zeros((count, len(names)), int), np.full((2, count, len(names)), np.nan)
            np.add.at(times, (places[rows], columns), 1)
            tables[:, places[rows], columns] = figures[:, rows]
            for j, k in np.argwhere(times > 1):
                level = names[k]
                where = "" if area is None else f" in the {area} {areas.labels[j]!r}"
                raise sheet.error(f"the level {level!r} of {name!r}{where} is repeated. Give it once.", level)
            yield Targets(name, names, codes, owners, gaps, times > 0, *tables)

    def _answers(self, variable: str, levels: list[str]) -> tuple[list[str], Ints, Ints | None, int]:
        """The fields of a `Targets` that is a column, or several that are joined by colons."""
        names = [variable] if self._homes(variable) else variable.split(CROSSED)
        homes = list(map(self._home, names))
        owners = self.owners if self.members in homes else None
        columns = [home.classes(name, required=False) for home, name in zip(homes, names, strict=True)]
        for k, home in enumerate(homes):
            if owners is not None and home is self.records:  # members share their household's answer
                columns[k] = replace(columns[k], codes=columns[k].codes[owners])
        classes = reduce(Classes.crossed, columns)
        found = classes.find(levels)
        if codes := homes[0].frame.attrs.get("codes", {}).get(homes[0].heading(variable)):
            # In an SPSS or Stata file, a target may give a level's code in place of its label.
            named = {text_key(code): text_key(label) for code, label in codes.items()}
            found = np.where(found < 0, classes.find([named.get(x, x) for x in levels]), found)
        if np.bincount(found[found >= 0]).max(initial=0) > 1:
            raise ModelError(f"The targets of {variable!r} give a level twice, in two spellings.")
        others = sorted({*range(len(classes.labels))} - {*found})
        gaps = np.count_nonzero(classes.codes < 0)
        order = [*found, *others, -1]
        places = np.empty(len(classes.labels) + 1, np.intp)
        places[order] = np.arange(len(order))
        is_in_order = not gaps and (places[:-1] == np.arange(len(classes.labels))).all()
        levels = levels + [classes.labels[k] for k in others] + [NO_ANSWER] * bool(gaps)
        return levels, classes.codes if is_in_order else places.take(classes.codes), owners, int(gaps)

    def _homes(self, name: str) -> list[Sheet]:
        return [sheet for sheet in (self.records, self.members) if sheet and sheet.heading(name) is not None]

    def _home(self, name: str) -> Sheet:
        if len(homes := self._homes(name)) > 1:
            raise ModelError(f"Both the records and their members have {name!r}. Rename one.", label=name)
        if not homes:
            hint = suggestion(name, [*self.records.frame, *(self.members.frame if self.members else ())])
            raise self.records.error(f"there is no column for the variable {name!r}. {hint}", name)
        return homes[0]


def counted_in(tally: Sparse, levels: Labels, over: str) -> ex.Expression:
    """The weighted count of each row of a tally, along an axis `level`."""
    return ex.linear(replace(as_data(tally), labels=(levels, None), names=("level", None)), over=over)
