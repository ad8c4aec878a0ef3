"""The questions asked of a run, and the labelled numbers that it produces."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from maxent_cvx.file_options import DataFile
from maxent_cvx.files.multipliers import data_to_dict
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.binding import RowLabels
from maxent_cvx.model.data import Data, as_data

if TYPE_CHECKING:
    from maxent_cvx.scenario.document import Node

BOUND = Axis("bound", ("low", "high"))


@dataclass(frozen=True, eq=False)
class Question:
    """`kind`, such as range, is asked of `subject`, such as an expression."""

    kind: str
    subject: Any
    output: DataFile
    node: Node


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
