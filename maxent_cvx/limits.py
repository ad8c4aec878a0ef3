"""The stated limits on a table, checked before anything of that size is allocated."""

from __future__ import annotations

from maxent_cvx.errors import ModelError

MAX_AXES = 24
MAX_LABELS = 100_000_000
MAX_STORED_CELLS = 400_000_000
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
