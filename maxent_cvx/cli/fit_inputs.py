"""The files of `fit`. A prior with three axes holds a matrix for each segment, such as a trip purpose."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from maxent_cvx.cli.flags import Share
from maxent_cvx.cli.parser import FIT_INPUTS
from maxent_cvx.cli.paths import input_file
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.files import read_data
from maxent_cvx.model.axes import DIRECTIONS, Axis
from maxent_cvx.model.data import Data, Grid
from maxent_cvx.model.expressions import Expression, col_sum, margin, row_sum
from maxent_cvx.options import option_syntax

_SEGMENT_NAMES = {".omx": "matrix", ".xlsx": "sheet"}  # the axis that such a file is split on


class FitInputs:
    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        unsuited = {name: () if name.startswith("prior") else ("square", "transpose") for name in FIT_INPUTS}
        self.files = {name: input_file(arguments, name, without=unsuited[name]) for name in FIT_INPUTS}
        # Where the user has said which way round the prior lies, no heading has a say.
        self._is_oriented = arguments.prior and self.files["prior"].options.keys() & {"keys", "transpose"}
        self._segment = 2 * (arguments.symmetric or arguments.zero_diagonal)  # these take the first two axes
        self.prior = self._table("prior") if arguments.prior else None
        self._segmented = self.prior if self.prior and len(self.prior.shape) == 3 else None

    def sums(self, side: int) -> Expression:
        if self._segmented:
            return margin(self._segment, side + (self._segment == 0))
        return margin(side) if self._is_oriented else (row_sum(), col_sum())[side]

    def totals(self, name: str) -> Data:
        data = self._read(name, 2 if self._segmented else 1)
        if self._is_oriented or (self.files["rows"] == self.files["cols"] and name.startswith("cols")):
            data = replace(data, names=(None,) * len(data.names))  # one file for both sides is by both
        return _by_segment(data, self._segmented, self._segment) if self._segmented else data

    def sd(self, name: str, of: Data | None) -> Any:
        given = vars(self._arguments)[f"{name}_sd"]
        if isinstance(given, Path):
            return (self._table if name == "prior" else self.totals)(f"{name}-sd")
        return replace(of, values=np.abs(of.values) * given) if of and isinstance(given, Share) else given

    def _table(self, name: str) -> Data:
        options = self.files[name].options
        parts = options.get("matrix") or options.get("sheet") or ()
        data = self._read(name, 3 if "*" in parts or len(parts) > 1 else max(len(options.get("keys", ())), 2))
        if len(data.shape) not in (2, 3):
            raise ModelError(
                f"{data.source} was read with {len(data.shape)} axes, and fit takes two, or three with the "
                f"segments first. Check --{name}-layout and --{name}-keys, or write a scenario."
            )
        if len(data.shape) == 2:
            return data
        ending, (segment, rows, cols) = Path(self._arguments.output or "").suffix.lower(), data.names
        zones = (rows or "row", cols or "col") if rows or cols else DIRECTIONS
        named = replace(data, names=(_SEGMENT_NAMES.get(ending, segment or "segment"), *zones))
        return _reordered(named, (1, 2, 0)) if self._segment else named

    def _read(self, name: str, ndim: int) -> Data:
        with option_syntax(f"--{name}-"):
            return read_data(str(self.files[name].path), ndim=ndim, **self.files[name].options)


def _by_segment(totals: Data, prior: Data, position: int) -> Data:
    """Totals by segment and then zone. Their segments are told by their labels, whatever their heading."""
    segments = prior.labels[position] or ()
    found = [Axis("", labels or ()).find(segments) >= 0 for labels in totals.labels]
    d = max(range(len(found)), key=lambda d: (found[d].sum(), -totals.shape[d]))
    if len(found) != 2 or not (segments and found[d].all()):
        missing = listing(repr(label) for label, has in zip(segments, found[d], strict=True) if not has)
        raise ModelError(
            f"{totals.source} has no totals by zone for {missing or 'each segment'} of the prior. Give it a "
            "column for each segment, or name the segments to fit after --prior-matrix or --prior-sheet."
        )
    totals = _reordered(totals, (d, 1 - d))
    return replace(totals, names=(prior.names[position], totals.names[1]))


def _reordered(data: Data, order: tuple[int, ...]) -> Data:
    pick = itemgetter(*order)
    data = replace(data, labels=pick(data.labels), names=pick(data.names))
    if isinstance(data, Grid):
        return replace(data, values=np.transpose(data.values, order))
    return replace(data, codes=pick(data.codes))
