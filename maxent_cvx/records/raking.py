"""Raking: the weights nearest to the design weights that meet targets for the levels of some variables."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.core.tolerances import PRINTED, TINY
from maxent_cvx.errors import ModelError, listing, number
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.constraints import Constraint
from maxent_cvx.model.data import Grid, from_arrow
from maxent_cvx.options import Options, require_known, setting
from maxent_cvx.problem import Problem
from maxent_cvx.records.sample import Answers, Sample, counted_in
from maxent_cvx.records.sheets import Classes, Sheet, Targets, first, long_sheet, read_targets
from maxent_cvx.solution import Solution

FIGURES = ("count", "percent", "share")
NO_ANSWER = "(no answer)"
_OWN_AXES = ("group", "level", "replicate", "by", "self")


def rake(
    records: Any,
    targets: Any,
    *,
    weight: Hashable | None = None,
    by: Hashable | None = None,
    bounds: tuple[float | None, float | None] | None = None,
    members: Any = None,
    replicates: Sequence[Hashable] | None = None,
    **options: Any,
) -> Solution:
    """Weight records to known totals. The solution has a cell for each record, labelled by the frame's index.

    targets: {variable: {level: number}}, or a long frame with the columns variable, level, and count, percent or
        share. It may also have a column sd, and the `by` column.
    weight: the column of design weights, which are otherwise 1.
    by: a column whose groups are raked separately.
    bounds: (low, high), as multiples of the design weight.
    members: a frame of persons, with the records' index as a column. A variable of theirs counts persons.
    replicates: columns of replicate weights. They follow the design weights along a second axis.
    options: those of `Problem.solve`, and `id`, a column that labels the records in place of their index.
    """
    require_known(options, {**Options.declared(), "id": None})
    stated = {"weight": weight, "by": by, "bounds": bounds, "members": members, "replicates": replicates}
    return raking_problem(records, targets, id=options.pop("id", None), **stated).solve(**options)


def raking_problem(
    records: Any, targets: Any, *, id: Any, weight: Any, by: Any, bounds: Any, members: Any, replicates: Any
) -> Problem:
    """The problem that `rake` solves."""
    records = from_arrow(records)
    index_name = records.index.name if isinstance(records, pd.DataFrame) else None
    sample = Sample(records, members, index_name if id is None and members is not None else id)
    index = records.index if id is None else pd.Index(sample.records.column(id))
    if not index.is_unique:
        twice = index[index.duplicated()].tolist()[0]
        raise sample.records.error(f"the index {twice!r} is repeated. Give each record its own.", twice)
    axis = index.name if isinstance(index.name, str) and index.name not in ("", *_OWN_AXES) else "record"
    axes = {axis: range(index.start, index.stop, index.step) if isinstance(index, pd.RangeIndex) else index}
    prior, more = (
        sample.weights(weight),
        [] if replicates is None else np.array(replicates, object).ravel().tolist(),
    )
    if more:
        prior = np.stack([prior, *map(sample.weights, more)], axis=1)
        axes["replicate"] = ["weight" if weight is None else weight, *more]
    groups = None if by is None else sample.records.classes(by)
    survey = Survey(sample, axis, prior.reshape(sample.size, -1), by, groups)
    sheet = Sheet(long_sheet(targets) if isinstance(targets, Mapping) else targets, "the targets")
    constraints = survey.constraints(sheet, may_be_shares=isinstance(targets, Mapping))
    problem = Problem([constraints, _bounded(prior, bounds)], axes=axes, prior=prior)
    notes = (*sample.notes, *sheet.notes, *survey.notes, *problem._statement.notes)
    problem._statement = replace(problem._statement, is_survey=True, notes=notes)
    return problem


def _bounded(prior: Floats, bounds: Any) -> list[Constraint]:
    if bounds is None:
        return []
    try:
        low, high = (
            none if end is None else float(end) for end, none in zip(bounds, (0, np.inf), strict=True)
        )
    except (TypeError, ValueError):
        low = high = np.nan
    if not 0 <= low <= high or low == np.inf:
        raise ModelError(
            f"{setting('bounds')} takes a low and a high multiple of the design weight, such as 0.3 and 3, "
            f"not {bounds!r:.60}.",
            option="bounds",
        )
    return [ex.cells().between(low * prior, high * prior if high < np.inf else high).named("bounds")]


class Survey:
    """States targets as constraints. Its arrays are groups × levels × replicates, with one of each at least."""

    def __init__(self, sample: Sample, axis: str, weights: Floats, by: Any, groups: Classes | None) -> None:
        self.sample, self.axis, self.weights, self.by, self.groups = sample, axis, weights, by, groups
        self.within = ["group"] * bool(groups) + ["replicate"] * (weights.shape[1] > 1)
        self.shape = len(groups.labels) if groups else 1, weights.shape[1]
        self.notes: list[str] = []

    def constraints(self, sheet: Sheet, *, may_be_shares: bool) -> list[Constraint]:
        heading = next((name for name in FIGURES if sheet.heading(name) is not None), None)
        if heading is None:
            raise sheet.error("the targets need a column count, percent or share, beside variable and level.")
        area = self.by if self.groups and sheet.heading(self.by) is not None else None
        nowhere = Classes(np.zeros(0, np.intp), [])
        variables = list(read_targets(sheet, heading, area, self.groups or nowhere, "the records"))
        are_shares = _are_shares(variables) if may_be_shares else heading != "count"
        if self.groups and area is None and not are_shares:
            raise sheet.error(
                f"counts cannot serve every {self.by}. Add a column {self.by!r}, or give shares."
            )
        for g in first(~np.any([each.listed.any(axis=1) for each in variables], axis=0)):
            raise sheet.error(f"there is no target{self._in(g)}. Give it some, or drop its records.")
        sizes, constraints, has_size = self._sizes(), [], not are_shares
        for targets in variables:
            stated, gives_size = (
                self._stated(self._as_shares(targets), sizes) if are_shares else self._stated(targets)
            )
            constraints += stated
            has_size |= gives_size
        if not has_size:
            totals = (
                ex.cells().grouped(**{self.axis: self._group()}) if self.groups else ex.cells().sum(self.axis)
            )
            constraints.append((totals == self._data(sizes)).named("weighted total"))
        return constraints

    def _stated(self, targets: Targets, sizes: Floats | None = None) -> tuple[list[Constraint], bool]:
        """A variable's constraints, and whether they keep each group's size. `sizes` is given for shares."""
        name, answers, width = targets.variable, self.sample.answers(targets), len(targets.levels)
        occupied = np.bincount(answers.rows(self.groups), minlength=self.shape[0] * answers.width)
        occupied = occupied.reshape(-1, answers.width)
        self._require_fit(targets, answers, occupied)
        gaps = int(occupied[:, -1].sum())
        self.notes += [f"{name}: {gaps:,} gave no answer, and the shares hold among the others."] * bool(gaps)
        sums = self._sums(answers, answers.levels + [NO_ANSWER] * bool(gaps))
        values, sd = np.full((2, len(occupied), len(answers.levels) + bool(gaps), 1), np.nan)
        values[:, :width, 0], sd[:, :width, 0] = targets.values, targets.sd
        is_exact, is_complete = not (sd > 0).any(), not np.isnan(targets.values[targets.listed]).any()
        # The levels' own total is not known if it leaves out some records, or is a number of persons.
        is_relative = is_complete and (gaps > 0 or (sizes is not None and answers.owners is not None))
        if is_relative and is_exact:
            stated = [sums.proportional_to(self._data(values), within=self.within or None).named(name)]
            if sizes is None:
                totals = np.where(targets.listed.any(axis=1), np.nansum(targets.values, axis=1), np.nan)
                stated.append((sums.sum("level") == self._data(totals[:, None])).named(f"{name}, in all"))
            return stated, False
        scale: Any = 1.0 if sizes is None else sizes[:, None]
        if is_relative:  # a measurement needs a number, so those who answered keep the weight that they had
            before = (answers.tally(self.groups) @ self.weights).reshape(len(values), answers.width, -1)
            answered, in_all = (part.sum(axis=1, keepdims=True) for part in (before[:, :-1], before))
            scale = answered / np.maximum(in_all, TINY) if sizes is None else answered
        target = self._data(values * scale)
        relation = sums == target if is_exact else sums.near(target, self._data(np.nan_to_num(sd) * scale))
        return [relation.named(name)], is_exact and bool(targets.listed.any(axis=1).all())

    def _sums(self, answers: Answers, levels: list[str]) -> ex.Expression:
        """The weighted count of each level, in each group and replicate."""
        sums, axis, groups, codes = ex.cells(), self.axis, None, answers.codes
        if answers.owners is not None:
            kept = np.flatnonzero(np.arange(self.shape[0] * answers.width) % answers.width < len(levels))
            groups, codes = np.divmod(kept, answers.width)
            sums, axis = counted_in(answers.tally(self.groups)[kept], range(len(kept)), axis), "level"
        level = pd.Categorical.from_codes(codes, levels, validate=False)
        return sums.grouped(**{axis: self._group(groups) | {"level": level}})

    def _group(self, codes: Ints | None = None) -> dict[str, Any]:
        if not self.groups:
            return {}
        codes = self.groups.codes if codes is None else codes
        return {"group": pd.Categorical.from_codes(codes, self.groups.labels, validate=False)}

    def _data(self, values: Floats) -> Grid:
        """An array of groups × replicates, or with levels between them, on the axes that are in use."""
        names = ["group", *["level"] * (values.ndim == 3), "replicate"]
        values = np.broadcast_to(values, (self.shape[0], *values.shape[1:-1], self.shape[1]))
        values = values.squeeze(tuple(k for k in (0, -1) if names[k] not in self.within))
        return Grid(values, (None,) * values.ndim, tuple(n for n in names if n in ("level", *self.within)))

    def _sizes(self) -> Floats:
        if not self.groups:
            return np.asarray(self.weights.sum(axis=0, keepdims=True))
        return np.stack([np.bincount(self.groups.codes, column) for column in self.weights.T], axis=1)

    def _require_fit(self, targets: Targets, answers: Answers, occupied: Any) -> None:
        width = len(targets.levels)
        for g, k in np.argwhere((targets.values > 0) & (occupied[:, :width] == 0)):
            raise answers.empty_level(targets, k, self._in(g))
        listed = np.pad(targets.listed, ((0, 0), (0, len(answers.levels) - width)))
        for g, k in np.argwhere((occupied[:, :-1] > 0) & ~listed & listed.any(axis=1, keepdims=True)):
            raise ModelError(
                f"The level {answers.levels[k]!r} of {targets.variable!r} has records{self._in(g)}, but no target. "
                "Give it one, or merge it with another level. If it stands for no answer, make it blank "
                "in the records.",
                constraint=targets.variable,
                label=answers.levels[k],
            )

    def _as_shares(self, targets: Targets) -> Targets:
        sums, name, whole = (
            np.nansum(targets.values, axis=1, keepdims=True),
            targets.variable,
            _whole(targets),
        )
        for g, k in np.argwhere(targets.listed & np.isnan(targets.values)):
            where = self._in(g) * (len(sums) > 1)
            raise ModelError(
                f"The level {targets.levels[k]!r} of {name!r}{where} has no share. Give it one.",
                constraint=name,
                label=targets.levels[k],
            )
        for g, row in enumerate(targets.values):
            if targets.listed[g].any() and not _adds_up(row, whole):
                shares = listing(
                    (f"{level} {number(x)}" for level, x in zip(targets.levels, row, strict=True) if x == x),
                    shown=12,
                )
                raise ModelError(
                    f"The shares of {name!r}{self._in(g) * (len(sums) > 1)} add up to {number(sums[g, 0])}, not "
                    f"{number(whole)}, which is more than rounding explains: {shares}. Correct them, or add the "
                    "level that is missing.",
                    constraint=name,
                    label=name,
                )
        sums[sums == 0] = 1
        return replace(targets, values=targets.values / sums, sd=targets.sd / sums)

    def _in(self, group: int) -> str:
        return f" in the {self.by} {self.groups.labels[group]!r}" if self.groups else ""


def _adds_up(shares: Floats, whole: float) -> bool:
    """Whether they add up but for the rounding of their last digit, which is at most that of a whole percent."""
    percent = shares[~np.isnan(shares)] * (100 / whole)
    unit = next(
        (
            unit
            for unit in (1, 0.1, 0.01, 0.001)
            if np.allclose(np.round(percent / unit) * unit, percent, 0, PRINTED)
        ),
        0,
    )
    return bool(abs(percent.sum() - 100) <= len(percent) * (unit / 2 + PRINTED))


def _whole(targets: Targets) -> float:
    """What the shares are of. Under any heading, 48% may have been read as 0.48."""
    return 1.0 if np.nansum(targets.values, axis=1).max() < 10 else 100.0


def _are_shares(variables: list[Targets]) -> bool:
    """A dict holds shares if each variable comes to about 1 or 100, and one is of 1 or adds up but for rounding."""
    pairs = [(targets.values[0], _whole(targets)) for targets in variables]
    are_close = all(abs(np.nansum(values) / whole - 1) < 0.25 for values, whole in pairs)
    return are_close and any(whole == 1 or _adds_up(values, whole) for values, whole in pairs)
