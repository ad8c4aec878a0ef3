"""A synthetic population: its households and their members, and how well they fit the controls."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from maxent_cvx import files
from maxent_cvx.arrays import Ints, Sparse
from maxent_cvx.core.certificate import Certificate
from maxent_cvx.core.operators import indicator
from maxent_cvx.errors import amount, counted, error_size, signed
from maxent_cvx.records.sample import Sample, Targets
from maxent_cvx.records.sheets import Classes
from maxent_cvx.report.document import Listing, Section, as_html, as_text

FIT = ["geography", "area", "variable", "level", "target", "sd", "value"]
IN_SUMMARY, ON_PAGE = 5, 200  # of the largest misses


class Control(NamedTuple):
    """One variable's targets at one level of geography. `tally` counts each record in each level."""

    geography: str
    areas: Classes  # of the zones
    variable: Targets
    tally: Sparse


@dataclass(frozen=True, eq=False, repr=False)
class Population:
    """`counts` is a sparse array of the copies of each record (a column) in each zone (a row)."""

    counts: Sparse
    _zones: Any
    _sample: Sample
    _controls: Sequence[Control]
    certificates: tuple[Certificate, ...]  # of each independent part, before rounding
    notes: tuple[str, ...]

    @cached_property
    def households(self) -> Any:
        """A row for each household: its zone, then its record. With members, its number comes last."""
        frame = self._placed(self._sample.records.frame, self.record_rows, np.arange(len(self.record_rows)))
        return frame if self._sample.members else frame.iloc[:, :-1]

    @cached_property
    def members(self) -> Any:
        """A row for each person: the zone, the member's own row, then the household's number. None without members."""
        return self._sample.members and self._placed(self._sample.members.frame, *self._member_rows)

    @cached_property
    def record_rows(self) -> Ints:
        """The position among the records of each synthetic household."""
        return np.asarray(self.counts.indices.repeat(self.counts.data))

    @property
    def member_rows(self) -> Ints:
        """The position among the members of each synthetic person."""
        return self._member_rows[0]

    @cached_property
    def fit(self) -> Any:
        """Each control, with the columns geography, area, variable, level, target, sd and value."""
        parts = []
        for geography, areas, variable, tally in self._controls:
            values = (indicator(areas.codes, len(areas.labels)) @ self.counts @ tally.T).toarray()
            at = np.nonzero(~np.isnan(variable.values))
            area, level = np.array(areas.labels, object)[at[0]], np.array(variable.levels, object)[at[1]]
            columns = geography, area, variable.name, level, variable.values[at], variable.sd[at], values[at]
            parts.append(pd.DataFrame(dict(zip(FIT, columns, strict=True))))
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=FIT)

    def summary(self) -> str:
        """The size of the population, and its fit at each level of geography."""
        return as_text([Section("Population", self._headline), *self._sections(IN_SUMMARY)])

    def report(self, path: str | os.PathLike[str], title: str | None = None) -> None:
        """Write one self-contained HTML page about the fit."""
        misses = self._by_variable.groupby("geography", sort=False).absolute_miss.sum()
        cards = [("Households", amount(self.counts.sum()))]
        cards += [(f"Missed by {name}", amount(x)) for name, x in misses.items()]
        about = {"title": title or "A synthetic population", "verdict": "Certified before rounding"}
        files.write_text(path, as_html(self._sections(ON_PAGE), lead=self._headline, cards=cards, **about))

    def to_dict(self) -> dict[str, Any]:
        size = {"households": int(self.counts.sum()), "zones": len(self._zones)}
        return size | {"fit": self._by_variable.to_dict("records"), "notes": list(self.notes)}

    def __repr__(self) -> str:
        return f"<Population: {self._headline}>"

    @cached_property
    def _member_rows(self) -> tuple[Ints, Ints]:
        """Each synthetic person's row among the members, and among the synthetic households."""
        persons = indicator(self._sample.owners, self._sample.size)[self.record_rows].tocoo()
        return persons.col, persons.row

    def _placed(self, frame: Any, rows: Ints, households: Ints) -> Any:
        """Some rows of a frame, between their zone and their household's number, under headings that it lacks."""

        def free(name: Any) -> Any:
            return name if name not in frame.columns else free(f"synthetic_{name}")

        placed = frame.take(rows).reset_index(drop=frame.index.name in (None, *frame.columns))
        zones = np.arange(len(self._zones)).repeat(self.counts.sum(axis=1))[households]
        placed.insert(0, free(self._zones.name), self._zones.array.take(zones))
        placed[free("synthetic_household")] = households + 1
        return placed

    @property
    def _headline(self) -> str:
        uses = self.counts.sum(axis=0)
        return (
            f"{counted(uses.sum(), 'household')} in {counted(len(self._zones), 'zone')}, copied from "
            f"{np.count_nonzero(uses):,} of {counted(len(uses), 'record')}, at most {counted(uses.max(), 'time')} each"
        )

    @cached_property
    def _by_variable(self) -> Any:
        fit = self.fit.assign(miss=(self.fit.value - self.fit.target).abs())
        counts = {"controls": ("miss", "size"), "missed": ("miss", np.count_nonzero)}
        sizes = {
            "target": ("target", "sum"),
            "absolute_miss": ("miss", "sum"),
            "largest_miss": ("miss", "max"),
        }
        return fit.groupby(["geography", "variable"], sort=False).agg(**counts, **sizes).reset_index()

    def _sections(self, limit: int) -> list[Section]:
        rows = [(f"{row[0]}: {row[1]}", *map(amount, row[2:])) for row in self._by_variable.to_numpy()]
        fit = Listing(("Control", "Entries", "Missed", "Target", "Sum of misses", "Largest"), rows, 5)
        misses = (self.fit.value - self.fit.target).astype(float).abs()
        worst = self.fit.loc[misses[misses > 0].nlargest(limit).index].to_numpy()
        rows = [
            (f"{geography} {area}", f"{name} {level}", amount(target), amount(made), signed(made - target))
            for geography, area, name, level, target, _, made in worst
        ]
        largest = Listing(("Area", "Level", "Target", "Made", "Miss"), rows, 3)
        residual = error_size(max(certificate.residual for certificate in self.certificates))
        certified = f"before rounding, to a residual of {residual}. Each zone has its exact total."
        return [
            Section("Fit", fit),
            Section("Misses", largest, title="The largest misses"),
            Section("Notes", *dict.fromkeys(self.notes)),
            Section("Certified", certified),
        ]
