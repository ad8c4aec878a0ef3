"""Every error that the library raises on purpose, and how all messages write numbers and lists."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from itertools import islice
from typing import Any, SupportsIndex


class MaxEntError(Exception):
    """The base of all the library's errors. The fields say what is at fault, where one thing is.

    `constraint` is its name as messages show it, `label` is a label or the name of an axis or variable, and
    `option` is the name of a Python argument. Each is None where it does not apply.
    """

    status = "not solved"  # what a command's JSON and a scenario's `expect` call this outcome

    def __init__(
        self,
        message: str = "",
        *,
        constraint: str | None = None,
        label: Any = None,
        option: str | None = None,
    ) -> None:
        super().__init__(message)
        self.constraint, self.label, self.option = constraint, label, option


class ModelError(MaxEntError):
    """A statement or a file is wrong, or is past a stated limit."""

    status = "invalid"


class InfeasibleError(MaxEntError):
    """It is proved that nothing satisfies the information. `conflict` holds the proof as data."""

    status = "infeasible"

    def __init__(self, message: str, conflict: Any = None, **fields: Any) -> None:
        super().__init__(message, **fields)
        self.conflict = conflict


class UnboundedError(MaxEntError):
    """Nothing limits the total, so no table is the most likely."""

    status = "unbounded"


class ConvergenceError(MaxEntError):
    """No certified answer was found, and neither was a proof that none exists."""


class CrossCheckError(MaxEntError):
    """A conic solver found a feasible table that is better than the answer."""


def number(value: float, digits: int = 10) -> str:
    """A number to so many digits, though never with its whole part rounded. Messages use all ten."""
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"  # adding 0.0 turns -0 into 0


def amount(value: float) -> str:
    """A number as a summary or a table shows it."""
    return number(value, 6)


def signed(value: float, digits: int = 4) -> str:
    """A change, with its sign."""
    return "+" * bool(value > 0) + number(value, digits)


def error_size(value: float) -> str:
    """A residual or a tolerance: 3.2e-11, 1e-09 or 0."""
    return f"{value:.1e}".replace(".0e", "e") if value else "0"


def counted(count: SupportsIndex, noun: str, plural: str = "") -> str:
    """'1 cell' or '1,200 cells'."""
    return f"{int(count):,} {noun if count == 1 else plural or noun + 's'}"


def listing(items: Iterable[object], count: int | None = None, shown: int = 5) -> str:
    """'a, b and c'. Past `shown` items the rest are counted; `count` spares a long iterable."""
    words = [str(item) for item in (items if count is None else islice(items, shown))]
    hidden = (len(words) if count is None else count) - shown
    if hidden > 0:
        words = [*words[:shown], f"{hidden:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def suggestion(word: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice, or lists the first few."""
    by_text = {str(choice).casefold(): choice for choice in islice(choices, 20_000)}
    nearest = difflib.get_close_matches(str(word).casefold(), by_text, n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean {by_text[nearest[0]]!r}?"
    return f"The choices are {listing(map(repr, by_text.values()), shown=8) or 'none'}."
