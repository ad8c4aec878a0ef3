"""General moments: `expectation(f) == value`, and how a user's function is called."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.tolerances import GRID_AIM
from maxent_cvx.errors import ModelError, listing, number, suggestion


@dataclass(frozen=True, eq=False)
class Expectation:
    """The mean of a function of the variables. Compare it with a number to state a moment."""

    function: Callable[..., Any]
    variables: tuple[Hashable, ...]

    __array_ufunc__ = None  # so that a NumPy number on the left defers to these comparisons

    def __eq__(self, value: float) -> Moment:  # type: ignore[override]
        return self.between(value, value)

    def __le__(self, value: float) -> Moment:
        return self.between(-np.inf, value)

    def __ge__(self, value: float) -> Moment:
        return self.between(value, np.inf)

    def between(self, low: float, high: float) -> Moment:
        for bound in (low, high):
            if not isinstance(bound, Real) or np.isnan(bound):
                raise ModelError(f"An expectation is compared with one number, not with {bound!r:.60}.")
        if low > high or low == np.inf or high == -np.inf:
            raise ModelError(f"No expectation lies between {low} and {high}. Check the bounds.")
        return Moment(self, float(low), float(high))


@dataclass(frozen=True, eq=False)
class Moment:
    """What is known of an expectation."""

    expectation: Expectation
    low: float
    high: float
    name: str = ""

    def named(self, name: str) -> Moment:
        return replace(self, name=name)

    def __bool__(self) -> bool:
        raise ModelError("A moment is not true or false. For two bounds, use expectation(f).between(a, b).")


def expectation(function: Callable[..., Any], *variables: Hashable) -> Expectation:
    """The mean of `function`, for `moments=[expectation(f) == 0.3]`.

    The function takes an array for each of `variables` (names or positions). Without them, it takes the
    variables that its parameters are named after, or else all of them in order.
    """
    if not callable(function):
        raise ModelError(
            f"An expectation needs a function, such as lambda x, y: x * y, not {function!r:.60}."
        )
    return Expectation(function, variables)


def index_of(which: Hashable, names: Sequence[Hashable]) -> int:
    """The position of a variable given by name or position."""
    if which in names:
        return names.index(which)
    if isinstance(which, Integral) and -len(names) <= int(which) < len(names):
        return int(which) % len(names)
    raise ModelError(f"There is no variable {which!r}. {suggestion(which, names)}", label=which)


def indices_of(which: Sequence[Hashable], names: Sequence[Hashable]) -> tuple[int, ...]:
    indices = tuple(index_of(item, names) for item in which)
    if len(set(indices)) < len(indices):
        raise ModelError(f"A variable is given twice in {listing(map(repr, which))}. Give each once.")
    return indices


class UserFunction:
    """A user's function of the variables in `scope`, callable on arrays that broadcast together."""

    def __init__(self, mean: Expectation, names: Sequence[Hashable]) -> None:
        wanted = _required_parameters(mean.function)
        by_name = wanted if wanted and all(name in names for name in wanted) else names
        self.scope = indices_of(mean.variables or by_name, names)
        self._call, self._takes_points = mean.function, len(wanted) == 1 < len(self.scope)
        if wanted and len(wanted) not in (1, len(self.scope)):
            raise ModelError(
                f"The function takes {len(wanted)} arguments ({listing(wanted)}), but there are {len(self.scope)} "
                "variables. Name its parameters after variables, or list the variables after the function."
            )

    def __call__(self, *values: Floats) -> Floats:
        spread = np.broadcast_arrays(*values)
        columns = [value.flatten() for value in spread]
        try:
            with np.errstate(all="ignore"):
                result = self._call(*[np.column_stack(columns)] if self._takes_points else columns)
            result = np.asarray(result, dtype=float)
            if result.shape not in ((), columns[0].shape):
                raise ValueError(f"{columns[0].size:,} points gave a result of shape {result.shape}")
        except (TypeError, ValueError, IndexError) as error:
            raise ModelError(
                f"The function failed on arrays: {error}. It must take an array for each variable and give "
                "a number for each point. Use NumPy's functions, such as np.maximum and np.where."
            ) from error
        result = result if result.shape else np.full(columns[0].shape, result)
        if not np.isfinite(result).all():
            bad = np.isfinite(result).argmin()
            point = ", ".join(number(column[bad]) for column in columns)
            raise ModelError(f"The function is {result[bad]} at ({point}). It must be finite everywhere.")
        return np.asarray(result.reshape(spread[0].shape))

    def absolute(self) -> UserFunction:
        other = copy(self)
        other._call = lambda *columns: np.abs(self._call(*columns))
        return other


class StatedMoment(UserFunction):
    """A moment of one distribution's variables."""

    def __init__(self, moment: Any, place: int, names: Sequence[Hashable]) -> None:
        if not isinstance(moment, Moment):
            raise ModelError(
                f"Moment {place} is {moment!r:.60}. State it as expectation(f) == value, or a bound."
            )
        super().__init__(moment.expectation, names)
        self.name = moment.name or f"moment {place}"
        self.low = moment.low
        self.high = moment.high

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.name} = {number(self.low)}"
        bounds = {"≥": self.low, "≤": self.high}
        return f"{self.name} " + " and ".join(f"{s} {number(b)}" for s, b in bounds.items() if np.isfinite(b))


def typical_deviation(values: Floats, masses: Floats | float) -> float:
    """The unit of a moment's error: the standard deviation, unless rare values have blown that up."""
    deviations = np.abs(values - (masses * values).sum())
    spread = min(np.sqrt((masses * deviations**2).sum()), 5 * (masses * deviations).sum())
    return float(spread + GRID_AIM * (masses * np.abs(values)).sum()) or 1.0


def _required_parameters(function: Callable[..., Any]) -> list[str]:
    """Empty where any number may do."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    if any(p.kind is p.VAR_POSITIONAL for p in parameters):
        return []
    return [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
