"""Labelled numbers that a run produces, and how they are compared with what was expected."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxent_cvx.errors import ModelError, number
from maxent_cvx.files.multipliers import data_to_dict
from maxent_cvx.model.align import arranged, cell_name, entries
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.binding import RowLabels
from maxent_cvx.model.data import Data, as_data, as_numbers

WORST_SHOWN = 5
BOUND = Axis("bound", ("low", "high"))


@dataclass(frozen=True, eq=False)
class Figure:
    """A value for each of `rows`. `unit` is the size of an ordinary value, which a 0 is judged against."""

    rows: RowLabels
    values: Any
    unit: float = 1.0

    @classmethod
    def of(cls, rows: RowLabels, shaped: Any, unit: float = 1.0) -> Figure:
        """From a float or an array, as the Python API gives it."""
        if rows.listed is None or rows.masked:
            return cls(rows, np.ravel(shaped), unit)
        labelled = replace(as_data(shaped), labels=tuple(axis.labels for axis in rows.axes))
        return cls(rows, rows.align(labelled, "the answer", 0), unit)

    @classmethod
    def of_range(cls, low: Figure, high: Figure) -> Figure:
        """Both ends, along one more axis."""
        listed = low.rows.listed
        if listed is not None:
            listed = (*(np.repeat(codes, 2) for codes in listed), np.tile([0, 1], low.rows.count))
        rows = RowLabels((*low.rows.axes, BOUND), listed, low.rows.masked)
        return cls(rows, np.column_stack([low.values, high.values]).ravel(), low.unit)

    @property
    def data(self) -> Data:
        return self.rows.labelled(self.values)

    def to_dict(self) -> dict[str, Any]:
        return data_to_dict(self.data)


def differences(title: str, figure: Figure, expected: Data, rtol: float, atol: float) -> list[str]:
    """Nothing if the figure is as expected, otherwise one message with its worst entries by label."""
    what, rows = f"the expected {title}", figure.rows
    expected = as_numbers(expected, what)
    if rows.axes[-1:] == (BOUND,) and expected.shape and not any(expected.names):
        expected = replace(expected, names=(BOUND.name, *expected.names[1:]))  # written as {low:, high:}
    wanted = np.broadcast_to(rows.align(expected, what, np.nan), rows.count)
    missing = _expected_where_nothing_is_stored(rows, expected, what)
    stated = ~np.isnan(wanted)
    if not (stated.any() or missing):
        raise ModelError(f"In {what}, no number is given, so nothing would be checked. Give at least one.")
    # A 0 has no size of its own, so it borrows the smallest that is at hand.
    sizes = np.abs(np.where(np.isfinite(wanted), wanted, 0.0))
    sizes[sizes == 0] = sizes.min(where=sizes > 0, initial=figure.unit)
    with np.errstate(all="ignore"):
        gaps = np.abs(figure.values - wanted)
        excess = np.nan_to_num(gaps / sizes, nan=np.inf)
        wrong = stated & (figure.values != wanted) & ~(gaps <= rtol * sizes + atol)
    count = np.count_nonzero(wrong) + len(missing)
    if not count:
        return []
    worst = np.flatnonzero(wrong)[np.argsort(-excess[wrong], kind="stable")[:WORST_SHOWN]]
    lines = missing + [_line(rows.name(k), wanted[k], figure.values[k]) for k in worst.tolist()]
    if not rows.axes:
        return [f"{title}: {lines[0]}"]
    heading = f"{title}: {count:,} of {np.count_nonzero(stated) + len(missing):,} differ"
    return ["\n  ".join([heading + (". The worst:" if count > 1 else ":"), *lines[:WORST_SHOWN]])]


def _line(label: str, wanted: float, found: float) -> str:
    wanted, found = float(wanted), float(found)
    relative = f", {(found - wanted) / abs(wanted):+.2g} relative" if wanted else ""
    change = f"{found - wanted:+.3g}{relative}"
    return f"{label}{': ' * bool(label)}expected {number(wanted)}, got {number(found)} ({change})"


def _expected_where_nothing_is_stored(rows: RowLabels, expected: Data, what: str) -> list[str]:
    if rows.listed is None or rows.masked or not expected.shape:
        return []
    places, values = entries(arranged(expected, rows.axes, what), rows.axes, what)
    lost = (np.abs(values) > 0) & ~np.isin(places, np.ravel_multi_index(rows.listed, rows.shape))
    cells = zip(*np.unravel_index(places[lost], rows.shape), strict=True)
    return [_line(cell_name(rows.axes, at), value, 0) for at, value in zip(cells, values[lost], strict=True)]
