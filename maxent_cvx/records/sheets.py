"""The user's frames: their columns as numbers or as classes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from maxent_cvx.arrays import Floats, Ints
from maxent_cvx.errors import ModelError, listing, suggestion
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.data import as_data, factorize, from_arrow, label_key, label_keys
from maxent_cvx.model.groupings import Grouping, encode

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
        codes, distinct = encode(column)
        is_text = label_keys(distinct) is distinct
        keys = [*map(str.strip, cast("list[str]", distinct))] if is_text else [*map(text_key, distinct)]
        if all(keys) and (keys == distinct or column.dtype.kind in "iu"):  # none is blank, and no two merge
            return Classes(codes, keys, column.dtype.kind in "fiu")
        merged, labels = factorize([key or None for key in keys])
        codes = codes if len(labels) == len(distinct) else np.append(merged, -1)[codes]
        return Classes(codes, list(map(str, labels)), column.dtype.kind in "fiu")

    def find(self, labels: Sequence[str]) -> Ints:
        """The code of each label, or −1. A column of numbers takes 1.0 for 1."""
        code_of = {label: code for code, label in enumerate(self.labels)}
        found = np.array([code_of.get(label, -1) for label in labels], np.intp)
        for k in np.flatnonzero(found < 0).tolist() if self.numeric else ():
            with suppress(ValueError):
                found[k] = code_of.get(text_key(float(labels[k])), -1)
        return found

    def crossed(self, other: Classes) -> Classes:
        is_blank, width = np.minimum(self.codes, other.codes) < 0, len(other.labels)
        codes, distinct = pd.factorize(np.where(is_blank, np.nan, self.codes * width + other.codes))
        parts = (divmod(int(pair), width) for pair in distinct)
        return Classes(codes, [self.labels[j] + CROSSED + other.labels[k] for j, k in parts])

    def grouping(self, name: str) -> Grouping:
        return Grouping(as_data(self.codes), Axis(name, tuple(self.labels), observed=True))


class Sheet:
    """A frame that messages call `what`."""

    def __init__(self, given: Any, what: str) -> None:
        self.frame = from_arrow(given)
        if not isinstance(self.frame, pd.DataFrame):
            raise ModelError(f"Give {what} as a frame, not as {type(given).__name__}.")
        source = self.frame.attrs.get("source")
        self.what = f"{what} ({source})" if source else what
        self.notes = tuple(self.frame.attrs.get("notes", ()))
        self._headings = [(text_key(column), column) for column in self.frame.columns.tolist()]
        if not len(self.frame):
            raise self.error("there are no rows.")

    def error(self, message: str, label: Any = None) -> ModelError:
        return ModelError(f"In {self.what}, {message}", label=label)

    def heading(self, name: Hashable) -> Any:
        """The column that is called so, if need be in another case."""
        wanted = text_key(name)
        found = [column for key, column in self._headings if key == wanted]
        found = found or [column for key, column in self._headings if key.casefold() == wanted.casefold()]
        if len(found) > 1:
            raise self.error(f"{len(found)} columns are headed {name!r}. Rename all but one.", name)
        return found[0] if found else None

    def first_heading(self) -> Any:
        """The heading of the first column, not counting the row numbers that pandas and R write before it."""
        (key, heading), *others = self._headings
        if key not in NO_HEADING:
            return heading
        if len(others) < 2 or pd.to_numeric(self.frame.iloc[:, 0], errors="coerce").hasnans:
            raise self.error(UNHEADED)
        return others[0][1]

    def column(self, name: Hashable) -> Any:
        if (heading := self.heading(name)) is not None:
            return self.frame[heading]
        if name == self.frame.index.name:
            return self.frame.index.to_series()
        raise self.error(f"there is no column {name!r}. {suggestion(name, self.frame.columns)}", name)

    def classes(self, name: Hashable, *, required: bool = True) -> Classes:
        classes = Classes.of(self.column(name))
        for k in first(classes.codes < 0) if required else ():
            raise self.error(f"data row {k + 1:,} has no {name}. Every row needs one.", name)
        return classes

    def ids(self, name: Hashable) -> Classes:
        """A column in which each row has a label of its own. A row's code is its position."""
        ids = self.classes(name)
        if twice := [ids.labels[k] for k in np.flatnonzero(np.bincount(ids.codes) > 1).tolist()]:
            raise self.error(f"the {name} {listing(map(repr, twice))} is repeated. Give each once.", twice[0])
        return Classes(np.arange(len(ids.codes)), [ids.labels[k] for k in ids.codes.tolist()], ids.numeric)

    def amounts(
        self, name: Hashable, *, required: bool = True, advice: str = "", per_cent: float = 1
    ) -> Floats:
        """A column of numbers that are 0 or more, with NaN for a blank. `per_cent` is what 1% stands for."""
        given = column = self.column(name)
        if column.dtype.kind not in "fiub":
            given = column.astype("string").str.strip().replace("", None)
            column = pd.to_numeric(given.str.removesuffix("%"), errors="coerce")
            column = column * np.where(given.str.endswith("%", na=False), per_cent, 1)
        values: Floats = column.to_numpy(float, na_value=np.nan)
        if not 0 <= values.min() <= values.max() < np.inf:
            blank = given.isna().to_numpy()
            for k in first(~((values >= 0) & (values < np.inf)) & (required | ~blank)):
                shown = "blank" if blank[k] else given.iloc[k]
                remedy = advice if advice and values[k] < 0 else "It must be a number, 0 or more."
                raise self.error(f"the {name} in data row {k + 1:,} is {shown}. {remedy}", name)
        return values
