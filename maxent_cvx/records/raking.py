"""Raking: the weights nearest to the design weights that meet targets for the levels of some variables."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import PRINTED, TINY
from maxent_cvx.errors import ConvergenceError, InfeasibleError, ModelError, listing, number
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.constraints import Constraint
from maxent_cvx.model.data import Grid, from_arrow
from maxent_cvx.options import Options, require_known, setting
from maxent_cvx.problem import Problem
from maxent_cvx.records.sample import Sample, Targets, counted_in
from maxent_cvx.records.sheets import Classes, Sheet, first, text_key
from maxent_cvx.solution import Solution

FIGURES = ("count", "percent", "share")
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
    prior = sample.weights(weight)
    if more := [] if replicates is None else np.array(replicates, object).ravel().tolist():
        prior = np.stack([prior, *map(sample.weights, more)], axis=1)
        axes["replicate"] = ["weight" if weight is None else weight, *more]
    sheet = Sheet(_long_sheet(targets) if isinstance(targets, Mapping) else targets, "the targets")
    sample.notes += sheet.notes
    survey = Survey(sample, axis, prior.reshape(sample.size, -1), by)

    def problem_of(constraints: list[Constraint]) -> Problem:
        return Problem([constraints, _bounded(prior, bounds)], axes=axes, prior=prior)

    problem = problem_of(survey.constraints(sheet, problem_of, may_be_shares=isinstance(targets, Mapping)))
    problem._statement = replace(problem._statement, is_survey=True, notes=tuple(sample.notes))
    return problem


def _long_sheet(targets: Mapping[Any, Any]) -> Any:
    """{variable: {level: number}} as a long frame of counts."""
    for name in (name for name, levels in targets.items() if not hasattr(levels, "items")):
        raise ModelError(f"Give the targets of {name!r} as {{level: number}}.", label=name)
    rows = [(text_key(name), text_key(k), x) for name, levels in targets.items() for k, x in levels.items()]
    return pd.DataFrame(rows, columns=["variable", "level", "count"])


def _bounded(prior: Floats, bounds: Any) -> list[Constraint]:
    if bounds is None:
        return []
    try:
        low, high = (none if x is None else float(x) for x, none in zip(bounds, (0, np.inf), strict=True))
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

    def __init__(self, sample: Sample, axis: str, weights: Floats, by: Any) -> None:
        self.sample, self.axis, self.weights, self.by = sample, axis, weights, by
        self.groups = groups = None if by is None else sample.records.classes(by)
        self.within = ["group"] * bool(groups) + ["replicate"] * (weights.shape[1] > 1)
        sizes = [np.bincount(groups.codes, column) for column in weights.T] if groups else weights.sum(axis=0)
        self.sizes = np.reshape(sizes, (weights.shape[1], -1)).T  # groups × replicates

    def constraints(
        self, sheet: Sheet, problem_of: Callable[[Any], Problem], *, may_be_shares: bool
    ) -> list[Constraint]:
        heading = next((name for name in FIGURES if sheet.heading(name) is not None), None)
        if heading is None:
            raise sheet.error("the targets need a column count, percent or share, beside variable and level.")
        area = self.by if self.groups and sheet.heading(self.by) is not None else None
        variables = list(self.sample.variables(sheet, heading, area, self.groups, "the records"))
        are_shares = _are_shares(variables) if may_be_shares else heading != "count"
        if self.groups and area is None and not are_shares:
            advice = f"Add a column {self.by!r}, or give shares."
            raise sheet.error(f"counts cannot serve every {self.by}. {advice}")
        for g in first(~np.any([each.listed.any(axis=1) for each in variables], axis=0)):
            raise sheet.error(f"there is no target{self._in(g)}. Give it some, or drop its records.")
        variables = list(map(self._as_shares, variables)) if are_shares else variables
        for variable in variables:
            self._require_fit(variable)
            note = f"{variable.name}: {variable.gaps:,} gave no answer, and the shares hold among the others."
            self.sample.notes += [note] * bool(variable.gaps)
        variables = [part for variable in variables for part in variable.by_kind()]
        # A measurement needs a number, so its whole is taken from the weights that the other targets give.
        others = [x for x in variables if x.is_exact or not _is_relative(x, are_shares)]
        weights = self.weights
        if 0 < len(others) < len(variables):
            partial = problem_of(self._all_stated(others, are_shares, weights))
            with suppress(InfeasibleError, ConvergenceError):  # the whole problem then says why
                weights = partial.solve(cross_check=False).values
        return self._all_stated(variables, are_shares, weights.reshape(self.weights.shape))

    def _all_stated(self, variables: list[Targets], are_shares: bool, weights: Floats) -> list[Constraint]:
        constraints = [self._stated(each, are_shares, weights) for each in variables]
        keeps_size = (
            x.is_exact and x.listed.any(axis=1).all() and not _is_relative(x, are_shares) for x in variables
        )
        if not are_shares or any(keeps_size):
            return constraints
        by_group = {self.axis: self.groups.grouping("group")} if self.groups else {}
        totals = ex.cells().grouped(**by_group) if by_group else ex.cells().sum(self.axis)
        return [*constraints, (totals == self._data(self.sizes)).named("weighted total")]

    def _stated(self, variable: Targets, are_shares: bool, weights: Floats) -> Constraint:
        name, sums, is_relative = variable.name, self._sums(variable), _is_relative(variable, are_shares)
        values, sd = variable.values[..., None].copy(), np.nan_to_num(variable.sd[..., None])
        totals = np.where(variable.listed.any(axis=1, keepdims=True), np.nansum(values, axis=1), np.nan)
        if is_relative and variable.is_exact:
            stated = sums.proportional_to(self._data(values), within=self.within or None).named(name)
            if not are_shares:
                stated &= (sums.sum("level") == self._data(totals)).named(f"{name}, in all")
            return stated
        scale: Any = self.sizes[:, None] if are_shares else 1.0
        if is_relative:
            before = variable.tally(self.sample.size, self.groups) @ weights
            before = before.reshape(len(self.sizes), len(variable.levels), -1)
            answered = (before[:, :-1] if variable.gaps else before).sum(axis=1, keepdims=True)
            scale = np.repeat(answered, len(variable.levels), axis=1)
            if not are_shares:  # the last level is the others, who keep their part of the counts' total
                values[:, -1], sd[:, -1], scale[:, -1] = totals, np.linalg.norm(sd, axis=1), before[:, -1]
                scale /= np.maximum(before.sum(axis=1, keepdims=True), TINY)
        target = self._data(values * scale)
        relation = sums == target if variable.is_exact else sums.near(target, self._data(sd * scale))
        return relation.named(name)

    def _sums(self, variable: Targets) -> ex.Expression:
        """The weighted count of each level, in each group and replicate."""
        sums, axis, groups, codes = ex.cells(), self.axis, self.groups, variable.codes
        if variable.owners is not None:
            tally = variable.tally(self.sample.size, groups)
            sums, axis = counted_in(tally, range(tally.shape[0]), axis), "level"
            of_group, codes = np.divmod(np.arange(tally.shape[0]), len(variable.levels))
            groups = groups and Classes(of_group, groups.labels)
        classes = {"group": groups, "level": Classes(codes, variable.levels)}
        return sums.grouped(**{axis: [each.grouping(name) for name, each in classes.items() if each]})

    def _data(self, values: Floats) -> Grid:
        """An array of groups × replicates, or with levels between them, on the axes that are in use."""
        names = ["group", *["level"] * (values.ndim == 3), "replicate"]
        values = np.broadcast_to(values, (len(self.sizes), *values.shape[1:-1], self.sizes.shape[1]))
        values = values.squeeze(tuple(k for k in (0, -1) if names[k] not in self.within))
        return Grid(values, (None,) * values.ndim, tuple(n for n in names if n in ("level", *self.within)))

    def _require_fit(self, variable: Targets) -> None:
        occupied = np.zeros((len(self.sizes), len(variable.levels)), bool)
        listed = variable.listed
        occupied.ravel()[variable.rows(self.groups)] = True
        for g, k in np.argwhere((variable.values > 0) & ~occupied):
            raise variable.empty_level(k, self._in(g))
        occupied[:, -1] &= not variable.gaps
        for g, k in np.argwhere(occupied & ~listed & listed.any(axis=1, keepdims=True)):
            raise variable.error(
                f"The level {variable.levels[k]!r} of {variable.name!r} has records{self._in(g)}, but no target. "
                "Give it one, or merge it with another level. If it stands for no answer, make it blank "
                "in the records.",
                k,
            )

    def _as_shares(self, variable: Targets) -> Targets:
        name, levels, whole = variable.name, variable.levels, _whole(variable)
        sums = np.nansum(variable.values, axis=1, keepdims=True)
        for g in np.flatnonzero(variable.listed.any(axis=1)).tolist():
            row, where = variable.values[g], self._in(g) * (len(sums) > 1)
            for k in first(variable.listed[g] & np.isnan(row)):
                cause = f"The level {levels[k]!r} of {name!r}{where} has no share."
                raise variable.error(f"{cause} Give it one.", k)
            if not _adds_up(row, whole):
                shares = listing((f"{levels[k]} {number(x)}" for k, x in enumerate(row) if x == x), shown=12)
                raise ModelError(
                    f"The shares of {name!r}{where} add up to {number(sums[g, 0])}, not {number(whole)}, which is "
                    f"more than rounding explains: {shares}. Correct them, or add the level that is missing.",
                    constraint=name,
                    label=name,
                )
        sums[sums == 0] = 1
        return replace(variable, values=variable.values / sums, sd=variable.sd / sums)

    def _in(self, group: int) -> str:
        return f" in the {self.by} {self.groups.labels[group]!r}" if self.groups else ""


def _is_relative(variable: Targets, are_shares: bool) -> bool:
    """The levels' own total is not known if it leaves out some records, or is a number of persons."""
    is_complete = not np.isnan(variable.values[variable.listed]).any()
    return is_complete and (variable.gaps > 0 or (are_shares and variable.owners is not None))


def _adds_up(shares: Floats, whole: float) -> bool:
    """Whether they add up but for the rounding of their last digit, which is at most that of a whole percent."""
    percent = shares[~np.isnan(shares)] * (100 / whole)
    units = (10.0**-k for k in range(4) if (np.abs(percent.round(k) - percent) <= PRINTED).all())
    return bool(abs(percent.sum() - 100) <= len(percent) * (next(units, 0) / 2 + PRINTED))


def _whole(variable: Targets) -> float:
    """What the shares are of. Under any heading, 48% may have been read as 0.48."""
    return 1.0 if np.nansum(variable.values, axis=1).max() < 10 else 100.0


def _are_shares(variables: list[Targets]) -> bool:
    """A dict holds shares if each variable comes to about 1 or 100, and one is of 1 or adds up but for rounding."""
    pairs = [(variable.values[0], _whole(variable)) for variable in variables]
    are_close = all(abs(np.nansum(values) / whole - 1) < 0.25 for values, whole in pairs)
    return are_close and any(whole == 1 or _adds_up(values, whole) for values, whole in pairs)
