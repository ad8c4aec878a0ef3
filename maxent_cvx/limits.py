"""The stated limits on a table, checked before anything of that size is allocated."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, wraps
from inspect import isfunction
from typing import Any, TypeVar

from maxent_cvx.errors import ModelError

MAX_AXES = 24
MAX_LABELS = 100_000_000
MAX_STORED_CELLS = 400_000_000
MAX_LAZY_CELLS = 10**11  # of a stored table that is read a block at a time
MAX_GATHERED = 25_000_000  # numbers of a Dask array that are brought into memory
MAX_TABLE_CELLS = 2**62  # a cell's position is a 64-bit integer
MAX_NESTING = 100
MAX_FIGURE = 1e302  # of a target, so that sums and x ln x stay within a float
MAX_WEIGHT = 1e140  # of a weight or factor, which is squared


def require_in_range(largest: float, limit: float, what: str) -> None:
    """Refuse numbers of which the largest is above the limit, or is below its inverse and not 0."""
    if largest > limit or 0 < largest < 1 / limit:
        raise ModelError(
            f"The largest of {what} is {largest:.3g}, and it must be from {1 / limit:g} to {limit:g}. "
            "Use another unit."
        )


def require_storable(count: int, what: str, remedy: str = "") -> None:
    """Refuse an array of more numbers than the limit, giving the memory that it would need."""
    if count > MAX_STORED_CELLS:
        raise ModelError(
            f"{what} would hold {count:,} numbers ({8 * count / 1e9:,.1f} GB), and the limit is "
            f"{MAX_STORED_CELLS:,}. {remedy or 'Use a sparse prior, or fewer labels.'}"
        )


def require_gatherable(count: int, what: str, remedy: str = "") -> None:
    if count > MAX_GATHERED:
        raise ModelError(
            f"{what} would bring {count:,} numbers from Dask into memory, and the limit is {MAX_GATHERED:,}. {remedy}"
        )


@contextmanager
def memory_refusal() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise ModelError(f"There is not enough memory for this problem. {error}".strip()) from error


Class = TypeVar("Class", bound=type)


def within_memory(cls: Class) -> Class:
    """Make each method and property of a class raise ModelError where it would raise MemoryError."""

    def guarded(method: Callable[..., Any]) -> Any:
        @wraps(method)
        def call(*arguments: Any, **keywords: Any) -> Any:
            try:
                return method(*arguments, **keywords)
            except MemoryError:
                with memory_refusal():  # entered only now, as a small fit would notice its cost
                    raise

        return call

    for name, member in vars(cls).items():
        if isinstance(member, cached_property):
            member.func = guarded(member.func)
        elif isinstance(member, property) and member.fget:
            setattr(cls, name, member.getter(guarded(member.fget)))
        elif isfunction(member):
            setattr(cls, name, guarded(member))
    return cls
