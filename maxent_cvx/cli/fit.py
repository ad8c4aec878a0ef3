"""`maxent-cvx fit`. A prior with three axes holds a matrix for each segment, such as a trip purpose."""

from __future__ import annotations

import shlex
from argparse import Namespace
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx.cli.command import Command
from maxent_cvx.cli.flags import SIDES
from maxent_cvx.errors import InfeasibleError, MaxEntError, ModelError, listing
from maxent_cvx.file_options import DataFile
from maxent_cvx.files import read_data
from maxent_cvx.job import TableJob
from maxent_cvx.model.align import transposed
from maxent_cvx.model.axes import DIRECTIONS, Axis
from maxent_cvx.model.constraints import Constraint, symmetric
from maxent_cvx.model.data import Data
from maxent_cvx.model.expressions import col_sum, diagonal, margin, row_sum
from maxent_cvx.options import Options, ProblemOptions, RoundingOptions, option_syntax
from maxent_cvx.problem import Problem

_SEGMENT_NAMES = {".omx": "matrix", ".xlsx": "sheet"}  # the axis that such a file is split on
_TRANSPOSE = "Add --transpose to turn the prior round, or --no-transpose if it is right as it lies."
_TRUST = "To let totals move as little as they must, add --trust rows, --trust cols or --trust neither."


def fit(arguments: Namespace) -> None:
    names = dict.fromkeys((arguments.rows.name, arguments.cols.name))
    with Command(arguments, f"Fit to {' and '.join(names)}") as command:
        try:
            command.run(TableJob(_Balancing(command).problem()))
        except MaxEntError as error:
            is_whole = any(map(command.chosen(Options, RoundingOptions).get, ("integer", "rounded")))
            is_exact = not (arguments.trust or arguments.rows_sd or arguments.cols_sd or is_whole)
            if error.option == "transpose" or (isinstance(error, InfeasibleError) and is_exact):
                error.args = (f"{error}\n{_TRANSPOSE if error.option == 'transpose' else _TRUST}",)
            raise


class _Balancing:
    """The problem that the flags state."""

    def __init__(self, command: Command) -> None:
        self.command, self.flags, prior = command, command.flags, command.input("prior")
        # Where the user has said which way round the prior lies, no heading has a say.
        self.is_oriented = prior.path and prior.options.keys() & {"keys", "transpose"}
        # The position of the segments' axis. These two constraints take the first two.
        self.segment = 2 if self.flags["symmetric"] or self.flags["zero_diagonal"] else 0
        self.prior = self._table("prior") if prior.path else None
        self.segmented = self.prior if self.prior and len(self.prior.shape) == 3 else None

    def problem(self) -> Problem:
        constraints = [self._margin(axis, side).named(SIDES[side]) for axis, side in enumerate(SIDES)]
        constraints += [symmetric().named("symmetry")] * self.flags["symmetric"]
        constraints += [(diagonal() == 0).named("zero diagonal")] * self.flags["zero_diagonal"]
        sd = self._sd("prior", self.prior)
        with option_syntax("--", blank="prior-blank"):  # --blank would also fill the unknown totals
            return Problem(constraints, prior=self.prior, prior_sd=sd, **self.command.chosen(ProblemOptions))

    def _margin(self, axis: int, side: str) -> Constraint:
        totals, trust = self._totals(side), self.flags["trust"]
        sums = margin(axis) if self.is_oriented else (row_sum(), col_sum())[axis]
        sums = margin(self.segment, axis + (self.segment == 0)) if self.segmented else sums
        sd = self._sd(side, totals)
        if sd is None and trust in (None, side):
            return sums == totals
        if trust == side:
            raise ModelError(f"--trust {side} makes those totals exact, and --{side}-sd does not. Drop one.")
        if sd is None and any(self.flags[f"{name}_sd"] for name in ("prior", *SIDES)):
            raise ModelError(f"With other sds given, totals that may move need one too. Add --{side}-sd.")
        return sums.near(totals, sd)

    def _sd(self, name: str, of: Data | None) -> Any:
        if isinstance(given := self.flags[f"{name}_sd"], Path):
            return (self._table if name == "prior" else self._totals)(f"{name}-sd")
        if given is None:
            return None
        size, is_percentage = given
        return replace(of, values=np.abs(of.values) * (size / 100)) if of and is_percentage else size

    def _totals(self, name: str) -> Data:
        rows, cols, file = (self.command.input(x, without=("square", "transpose")) for x in (*SIDES, name))
        data = _read(file, name, 2 if self.segmented else 1)
        if self.is_oriented or (name.startswith("cols") and rows == cols):
            data = replace(data, names=(None,) * len(data.names))  # one file for both sides is by both
        return _by_segment(data, name, self.segmented, self.segment) if self.segmented else data

    def _table(self, name: str) -> Data:
        file = self.command.input(name)
        parts = file.options.get("matrix") or file.options.get("sheet") or ()
        ndim = 3 if "*" in parts or len(parts) > 1 else max(len(file.options.get("keys", ())), 2)
        data = _read(file, name, ndim)
        if len(data.shape) == 2:
            return data
        if len(data.shape) != 3:
            raise ModelError(
                f"{data.source} was read with {len(data.shape)} axes, and fit takes two, or three with the "
                f"segments first. Check --{name}-layout and --{name}-keys, or write a scenario."
            )
        ending, (segment, rows, cols) = Path(self.flags["output"] or "").suffix.lower(), data.names
        zones = (rows or "row", cols or "col") if rows or cols else DIRECTIONS
        named = replace(data, names=(_SEGMENT_NAMES.get(ending, segment or "segment"), *zones))
        return transposed(named, (1, 2, 0)) if self.segment else named


def _read(file: DataFile, name: str, ndim: int) -> Data:
    with option_syntax(f"--{name}-"):
        return read_data(str(file.path), ndim=ndim, **file.options)


def _by_segment(totals: Data, name: str, prior: Data, position: int) -> Data:
    """Totals by segment and then zone. Their segments are told by their labels, whatever their heading."""
    if len(totals.shape) > 2:
        keys = listing(map(repr, totals.names))
        raise ModelError(f"{totals.source} is by {keys}. Name the segment and the zone after --{name}-keys.")
    segments = prior.labels[position] or ()
    found = [Axis("", labels or ()).find(segments) >= 0 for labels in totals.labels]
    d = max(range(len(found)), key=lambda d: (found[d].sum(), -totals.shape[d]))
    if len(found) != 2 or not (segments and found[d].all()):
        missing = listing(map(repr, compress(segments, ~found[d])))
        raise ModelError(
            f"{totals.source} has no totals by zone for {missing or 'each segment'} of the prior. Give it a "
            "column for each segment, or name the segments to fit after --prior-matrix or --prior-sheet."
        )
    own = totals.labels[d] or ()
    if spare := [*map(str, compress(own, Axis("", segments).find(own) < 0))]:
        raise ModelError(
            f"{totals.source} has totals for {listing(map(repr, spare))}, but the prior's segments are "
            f"{listing(map(repr, segments))}. To leave them out, add --{name}-exclude {shlex.join(spare)}"
        )
    totals = transposed(totals, (d, 1 - d))
    return replace(totals, names=(prior.names[position], totals.names[1]))
