"""The user's frames: their columns as numbers or as classes, and long sheets of targets."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.errors import ModelError, listing, suggestion
from maxent_cvx.model.data import as_labels, from_arrow, label_key
from maxent_cvx.model.groupings import encode

CROSSED = ":"  # joins the variables of a cross-classification, and their levels
NO_HEADING = ("", "Unnamed: 0")  # as a file has it, and as pandas reads that
UNHEADED = "the first column has no heading. Give it one or, if it only numbers the rows, delete it."


def text_key(label: Any) -> str:
    """What levels, ids and areas are compared by, so that a sheet's text matches a column's numbers."""
    return CROSSED.join(map(text_key, label)) if isinstance(label, tuple) else str(label_key(label)).strip()


def first(wrong: Any) -> list[int]:
    """The position of the first true entry, if there is one."""
    return [int(k) for k in np.flatnonzero(wrong)[:1]]


@dataclass(frozen=True, eq=False)
class Classes:
    """A column as codes into its distinct labels. A blank has the code −1."""

    codes: Ints
    labels: list[str]
    numeric: bool = False

    @staticmethod
    def of(column: Any) -> Classes:
        is_whole = isinstance(column.dtype, np.dtype) and column.dtype.kind == "i"
        codes, distinct = encode(column.to_numpy()) if is_whole else column.factorize()
        keys = [text_key(label) or None for label in as_labels(distinct)]
        merged, labels = pd.Series(keys, dtype=object).factorize()
        codes = codes if len(labels) == len(keys) else np.append(merged, -1)[codes]
        return Classes(codes, labels.tolist(), column.dtype.kind in "fiu")

    @cached_property
    def _index(self) -> Any:
        return pd.Index(self.labels, dtype=object)

    def find(self, labels: Sequence[str]) -> Ints:
        """The code of each label, or −1. A column of numbers takes 1.0 for 1."""
        found: Ints = self._index.get_indexer(labels)
        for k in np.flatnonzero(found < 0).tolist() if self.numeric else ():
            with suppress(ValueError, KeyError):
                found[k] = self._index.get_loc(text_key(float(labels[k])))
        return found

    def crossed(self, other: Classes) -> Classes:
        pairs = np.where(
            (self.codes < 0) | (other.codes < 0), np.nan, self.codes * len(other.labels) + other.codes
        )
        codes, distinct = pd.factorize(pairs)
        parts = (divmod(int(pair), len(other.labels)) for pair in distinct)
        return Classes(codes, [self.labels[j] + CROSSED + other.labels[k] for j, k in parts])


class Sheet:
    """A frame that messages call `what`."""

    def __init__(self, given: Any, what: str) -> None:
        self.frame = from_arrow(given)
        if not isinstance(self.frame, pd.DataFrame):
            raise ModelError(f"Give {what} as a frame, not as {type(given).__name__}.")
        source = self.frame.attrs.get("source")
        self.what = f"{what} ({source})" if source else what
        self.notes = tuple(self.frame.attrs.get("notes", ()))
        self._headings: dict[str, list[Hashable]] = {}
        for column in self.frame.columns.tolist():
            self._headings.setdefault(text_key(column).casefold(), []).append(column)
        if not len(self.frame):
            raise self.error("there are no rows.")

    def error(self, message: str, label: Any = None) -> ModelError:
        return ModelError(f"In {self.what}, {message}", label=label)

    def heading(self, name: Hashable) -> Hashable | None:
        """The column that is called so, if need be in another case."""
        alike = self._headings.get(text_key(name).casefold(), [])
        found = [column for column in alike if text_key(column) == text_key(name)] or alike
        if len(found) > 1:
            raise self.error(f"{len(found)} columns are headed {name!r}. Rename all but one.", name)
        return found[0] if found else None

    def first_heading(self) -> Hashable:
        """The heading of the first column, not counting the row numbers that pandas and R write before it."""
        headings = self.frame.columns
        if text_key(headings[0]) not in NO_HEADING:
            return headings[0]  # type: ignore[no-any-return]
        numbers = pd.to_numeric(self.frame.iloc[:, 0], errors="coerce")
        if len(headings) < 3 or numbers.isna().any():
            raise self.error(UNHEADED)
        return headings[1]  # type: ignore[no-any-return]

    def column(self, name: Hashable) -> Any:
        if (heading := self.heading(name)) is not None:
            return self.frame[heading]
        if name == self.frame.index.name:
            return self.frame.index.to_series()
        raise self.error(f"there is no column {name!r}. {suggestion(name, self.frame.columns)}", name)

    def classes(self, name: Hashable, *, required: bool = True) -> Classes:
        classes = Classes.of(self.column(name))
        if required and classes.codes.min() < 0:
            raise self.error(
                f"data row {classes.codes.argmin() + 1:,} has no {name}. Every row needs one.", name
            )
        return classes

    def ids(self, name: Hashable) -> Classes:
        """A column in which each row has a label of its own. A row's code is its position."""
        ids = self.classes(name)
        if len(ids.labels) < len(ids.codes):
            repeated = [ids.labels[k] for k in np.flatnonzero(np.bincount(ids.codes) > 1).tolist()]
            raise self.error(
                f"the {name} {listing(map(repr, repeated))} is repeated. Give each once.", repeated[0]
            )
        return Classes(np.arange(len(ids.codes)), [ids.labels[k] for k in ids.codes.tolist()], ids.numeric)

    def amounts(self, name: Hashable, *, required: bool = True, advice: str = "") -> Floats:
        """A column of numbers that are 0 or more, with NaN for a blank."""
        given = column = self.column(name)
        if column.dtype.kind not in "fiub":
            given = column.astype("string").str.strip().replace("", None)
            column = pd.to_numeric(given.str.removesuffix("%"), errors="coerce")
        values: Floats = column.to_numpy(float, na_value=np.nan)
        if not 0 <= values.min() <= values.max() < np.inf:
            blank = given.isna().to_numpy()
            for k in first(~((values >= 0) & (values < np.inf)) & (required | ~blank)):
                shown = "blank" if blank[k] else given.iloc[k]
                remedy = advice if advice and values[k] < 0 else "It must be a number, 0 or more."
                raise self.error(f"the {name} in data row {k + 1:,} is {shown}. {remedy}", name)
        return values


@dataclass(frozen=True, eq=False)
class Targets:
    """What a sheet gives for one variable: a row for each area and a column for each level."""

    variable: str
    levels: list[str]
    listed: Any  # whether the sheet has the entry, even with a blank
    values: Floats  # NaN if not known
    sd: Floats  # NaN if not given


def long_sheet(targets: Mapping[Any, Any]) -> Any:
    """{variable: {level: number}} as a long frame of counts."""
    rows = []
    for variable, levels in targets.items():
        if not hasattr(levels, "items"):
            raise ModelError(f"Give the targets of {variable!r} as {{level: number}}.", label=variable)
        rows += [(text_key(variable), text_key(level), value) for level, value in levels.items()]
    return pd.DataFrame(rows, columns=["variable", "level", "count"])


def read_targets(
    sheet: Sheet, column: str, area: Hashable | None, areas: Classes, of: str
) -> Iterator[Targets]:
    """Each variable's targets. The column `area` has labels of `areas`, which come from `of`."""
    variables, levels = sheet.classes("variable"), sheet.classes("level")
    values = sheet.amounts(column, required=False)
    sd = np.full(len(values), np.nan) if sheet.heading("sd") is None else sheet.amounts("sd", required=False)
    places: Ints = np.zeros(len(values), np.intp)
    if area is not None:
        own = sheet.classes(area)
        places = areas.find(own.labels)[own.codes]
        if places.min() < 0:
            unknown = own.labels[own.codes[places.argmin()]]
            raise sheet.error(
                f"the {area} {unknown!r} is not in {of}. {suggestion(unknown, areas.labels)}", unknown
            )
    for code, variable in enumerate(variables.labels):
        rows = np.flatnonzero(variables.codes == code)
        columns, used = pd.factorize(levels.codes[rows])
        at, shape = (places[rows], columns), (1 if area is None else len(areas.labels), len(used))
        times, tables = np.zeros(shape, int), np.full((2, *shape), np.nan)
        np.add.at(times, at, 1)
        tables[0][at], tables[1][at] = values[rows], sd[rows]
        names = [levels.labels[k] for k in used.tolist()]
        for j, k in np.argwhere(times > 1):
            where = "" if area is None else f" in the {area} {areas.labels[j]!r}"
            raise sheet.error(
                f"the level {names[k]!r} of {variable!r}{where} is repeated. Give it once.", names[k]
            )
        yield Targets(variable, names, times > 0, tables[0], tables[1])
