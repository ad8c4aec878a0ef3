"""Population synthesis: whole copies of sample households in zones, fitted to controls at several levels."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from maxent_cvx import driver
from maxent_cvx.arrays import Floats, Ints, sparse
from maxent_cvx.core.operators import indicator
from maxent_cvx.core.tolerances import ROUNDING
from maxent_cvx.errors import ConvergenceError, InfeasibleError, ModelError, number, suggestion
from maxent_cvx.model import expressions as ex
from maxent_cvx.model.constraints import Constraint
from maxent_cvx.model.data import Data, Grid, as_data
from maxent_cvx.options import Options, setting
from maxent_cvx.problem import Problem
from maxent_cvx.records.population import Control, Population
from maxent_cvx.records.sample import Sample, counted_in
from maxent_cvx.records.sheets import UNHEADED, Classes, Sheet, first
from maxent_cvx.solution import Solution
from maxent_cvx.solvers.control import OutOfTime

# prior_sd² / prior, in units of sd². A control then misses by the logarithm of its factor over this: a few hundredths.
DISPERSION = 300


def synthesize(
    records: Any,
    zones: Any,
    controls: Any,
    *,
    id: Hashable,
    total: Hashable,
    weight: Hashable | None = None,
    members: Any = None,
    sampling_area: Hashable | None = None,
    cap: float | None = None,
    random_state: Any = 0,
    **options: Any,
) -> Population:
    """Fill each zone with whole copies of the records, so that the controls are met as closely as they can be.

    zones: a frame with the zone first, then its larger areas, and its exact number of households under `total`.
    controls: a frame, or a list of them. Each has a level of geography first, then variable, level, count and
        optionally sd.
    id, weight: the records' columns of ids and of weights.
    members: a frame of persons with the column `id`. A variable of theirs counts persons.
    sampling_area: a column of both the zones and the records. A zone draws only on the records of its own.
    cap: the most copies of a record in all zones, as a multiple of its weight.
    options: those of `Problem.solve`.
    """
    solving = Options.of(options)
    if cap is not None and not (isinstance(cap, int | float | np.number) and cap > 0):
        wanted = "a positive multiple of the weight"
        raise ModelError(f"{setting('cap')} must be {wanted}, not {cap!r:.60}.", option="cap")
    sample, region = Sample(records, members, id), Region(zones, total)
    weights = sample.weights(weight)
    frames = controls if isinstance(controls, list | tuple) else [controls]
    sample.notes += region.sheet.notes
    stated = [each for frame in frames for each in region.controls(Sheet(frame, "the controls"), sample)]
    of_zone, of_record = region.sampling_areas(sampling_area, sample, weights)
    zone_names, record_names = (np.array(ids.labels, object) for ids in (region.zones, sample.ids) if ids)
    largest_sd = max((control.variable.sd.max() for control in stated), default=0.0)
    generator, parts, certificates = np.random.default_rng(random_state), [], []
    for some_zones, some_records in _independent(of_zone, of_record, stated):
        totals, own_weights = region.totals[some_zones], weights[some_records]
        constraints = [(ex.margin("zone") == totals).named(str(total))]
        constraints += [each for control in stated for each in _near(control, some_zones, some_records)]
        if cap is not None and cap < np.inf:
            most = np.floor(cap * own_weights * (1 + ROUNDING))
            constraints.append((ex.margin("record") <= most).named("cap"))
        axes = {"zone": zone_names[some_zones], "record": record_names[some_records]}
        prior = _prior(own_weights, totals, of_zone[some_zones], of_record[some_records])
        solution = _fitted(constraints, axes, prior, largest_sd, solving)
        copies = sparse.coo_array(solution.rounded(generator))
        parts.append((copies.data, some_zones[copies.row], some_records[copies.col]))
        certificates.append(solution.certificate)
    counts, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    table = sparse.csr_array((counts, (rows, columns)), shape=(len(of_zone), sample.size))
    names = region.sheet.column(region.name)
    return Population(table, names, sample, stated, tuple(certificates), tuple(sample.notes))


class Region:
    """The zones, with their totals and their larger areas."""

    def __init__(self, zones: Any, total: Hashable) -> None:
        self.sheet = Sheet(zones, "the zones")
        self.name = self.sheet.first_heading()
        # Numbers with no heading are the zones themselves, unless the next column is a label for each zone.
        is_label = self.name != self.sheet.heading(total) and self.sheet.column(self.name).is_unique
        if self.name != self.sheet.frame.columns[0] and not is_label:
            raise self.sheet.error(UNHEADED)
        self.zones, self.totals = self.sheet.ids(self.name), self.sheet.amounts(total)
        for k in first(self.totals % 1):
            raise self._error(k, f"has {number(self.totals[k])} {total}. Give a whole number.")
        if not self.totals.any():
            raise self.sheet.error(f"every zone has 0 {total}, so there is nothing to make.")

    def areas(self, geography: Hashable) -> Classes:
        areas = self.sheet.classes(geography, required=False)
        for k in first(areas.codes < 0):
            raise self._error(k, f"is in no {geography}. Give it one.")
        return areas

    def controls(self, sheet: Sheet, sample: Sample) -> Iterator[Control]:
        geography = sheet.first_heading()
        if self.sheet.heading(geography) is None:
            cause = f"the first heading, {geography!r}, must be a column of {self.sheet.what}."
            raise sheet.error(f"{cause} {suggestion(geography, self.sheet.frame.columns)}", geography)
        areas = self.areas(geography)
        variables = list(sample.variables(sheet, "count", geography, areas, self.sheet.what))
        listed = np.any([variable.listed.any(axis=1) for variable in variables], axis=0)
        for k in first(~listed[areas.codes] & (self.totals > 0)):
            area = f"is in the {geography} {areas.labels[areas.codes[k]]!r}, which "
            cause = f"has no row in {sheet.what}. If nothing is known of it, give it a blank count."
            raise self._error(k, cause if self.sheet.heading(geography) == self.name else area + cause)
        sample.notes += sheet.notes
        for one in variables:
            tally, width = one.tally(sample.size), one.listed.any(axis=0).sum()  # other levels are free
            for k in first((np.diff(tally.indptr) == 0) & (one.values > 0).any(axis=0)):
                raise one.empty_level(k)
            gaps = f"{one.name}: {one.gaps:,} gave no answer, and count towards none of its controls."
            sample.notes += [gaps] * bool(one.gaps)
            one = replace(one, values=one.values[:, :width], sd=np.nan_to_num(one.sd[:, :width], nan=1.0))
            yield Control(str(geography), areas, one, tally[:width])

    def sampling_areas(self, name: Hashable | None, sample: Sample, weights: Floats) -> tuple[Ints, Ints]:
        """The code of each zone's sampling area, and of each record's, which is −1 if no zone is in it."""
        if name is None:
            return np.zeros(len(self.totals), np.intp), np.zeros(sample.size, np.intp)
        areas, own = self.areas(name), sample.records.classes(name)
        of_record = areas.find(own.labels)[own.codes]
        for k in first(~np.isin(areas.codes, of_record[weights > 0]) & (self.totals > 0)):
            area = areas.labels[areas.codes[k]]
            raise self._error(k, f"is in the {name} {area!r}, which has no record to draw on.")
        return areas.codes, of_record

    def _error(self, k: int, message: str) -> ModelError:
        return self.sheet.error(f"the {self.name} {self.zones.labels[k]!r} {message}", self.zones.labels[k])


def _independent(of_zone: Ints, of_record: Ints, controls: list[Control]) -> Iterator[tuple[Ints, Ints]]:
    """The zones and the records of each set of sampling areas that shares no control with another."""
    zones_in = indicator(of_zone, int(of_zone.max()) + 1)
    links = sparse.eye_array(zones_in.shape[0])
    for areas in dict.fromkeys(control.areas for control in controls):
        shared = zones_in @ indicator(areas.codes, len(areas.labels)).T
        links = links + shared @ shared.T
    count, parts = connected_components(links, directed=False)
    for part in range(count):
        records = np.flatnonzero((parts[of_record] == part) & (of_record >= 0))
        if records.size:
            yield np.flatnonzero(parts[of_zone] == part), records


def _prior(weights: Floats, totals: Floats, of_zone: Ints, of_record: Ints) -> Data:
    """Each record's weight in every zone of its sampling area. A prior of the answer's size is a good start."""
    weights = weights * (max(totals.mean(), 1) / (weights.sum() or 1))
    if not np.ptp(of_zone):
        return Grid(weights, (None,), ("record",))
    count = int(of_zone.max()) + 1
    return as_data(indicator(of_zone, count).T @ (indicator(of_record, count) * weights))


def _fitted(constraints: Any, axes: Any, prior: Data, largest_sd: float, options: Options) -> Solution:
    """Plain `near` is the limit of a large prior_sd. Short of that limit, the answer rounds to the same fit.

    It takes a tenth of the time, unless the controls disagree widely. Then the solve stalls, and the limit is taken.
    """
    if largest_sd:
        spread = replace(prior, values=largest_sd * np.sqrt(DISPERSION * prior.values))
        statement = Problem(constraints, axes=axes, prior=prior, prior_sd=spread)._statement
        try:
            return Solution(statement, driver.solve(statement, options, patience=1))
        except OutOfTime:
            raise
        except (ConvergenceError, InfeasibleError):
            pass
    return Problem(constraints, axes=axes, prior=prior).solve(**vars(options))


def _near(control: Control, zones: Ints, records: Ints) -> Iterator[Constraint]:
    geography, areas, variable, tally = control
    used, codes = np.unique(areas.codes[zones], return_inverse=True)
    sums = counted_in(tally[:, records], variable.levels[: tally.shape[0]], "record")
    if len(areas.labels) == len(areas.codes):
        used = used[codes]
    else:
        sums = sums.grouped(zone=Classes(codes, [areas.labels[k] for k in used]).grouping("area"))
    if not np.isnan(variable.values[used]).all():
        yield sums.near(variable.values[used], variable.sd[used]).named(f"{geography}: {variable.name}")
