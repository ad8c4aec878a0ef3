"""Every error that the library raises on purpose, and the wording that their messages share."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from itertools import islice
from typing import Any


class MaxEntError(Exception):
    """The base of all the library's errors."""


class ModelError(MaxEntError):
    """A statement or a file is wrong, or is past a stated limit."""


class InfeasibleError(MaxEntError):
    """It is proved that nothing satisfies the information. `conflict` holds the proof as data."""

    def __init__(self, message: str, conflict: Any = None) -> None:
        super().__init__(message)
        self.conflict = conflict


class UnboundedError(MaxEntError):
    """Nothing limits the total, so no table is the most likely."""


class ConvergenceError(MaxEntError):
    """No certified answer was found, and neither was a proof that none exists."""


class CrossCheckError(MaxEntError):
    """A conic solver found a feasible table that is better than the answer."""


def number(value: float) -> str:
    """A number as a message shows it: whole where it is whole, otherwise to 10 digits."""
    if abs(value) < 1e15 and value == round(value):
        return f"{int(value):,}"
    return f"{value:,.10g}"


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
