"""Whether the three files of `fit` belong together: the same labels, and the same way round."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from maxent_cvx.errors import ModelError, listing
from maxent_cvx.files.words import DESTINATION, ORIGIN
from maxent_cvx.model.data import Data, Labels


def labelled_like(prior: Data, rows: Data, cols: Data) -> Data:
    """A prior without labels, such as a NumPy array, is in the totals' order and takes their labels."""
    if len(prior.shape) != 2:
        raise ModelError(
            f"The prior in {prior.source} was read with {len(prior.shape)} axes, and fit takes two. "
            "Check --prior-layout and --prior-keys, or write a scenario for more axes."
        )
    sides = zip(prior.labels, prior.shape, (rows, cols), strict=True)
    labels = (
        totals.labels[0] if own is None and totals.shape == (size,) else own for own, size, totals in sides
    )
    return replace(prior, labels=tuple(labels))


def require_same_way_round(prior: Data, rows: Data, cols: Data, *, by_headings: bool) -> None:
    """Where both axes have the same labels, only the headings can show that the prior lies on its side."""
    down, across, in_rows, in_cols = (
        set(map(str, labels or ())) for labels in (*prior.labels, rows.labels[0], cols.labels[0])
    )
    if in_rows <= across and in_cols <= down and not (in_rows <= down and in_cols <= across):
        raise ModelError(
            f"The labels in {rows.source} are those of the prior's columns, and the labels in {cols.source} "
            "are those of its rows. Swap --rows and --cols, or add --transpose."
        )
    first, second, of_rows, of_cols = (
        (name or "").casefold() for name in (*prior.names, *rows.names, *cols.names)
    )
    is_reversed = (of_rows, of_cols) == (second, first) or (
        DESTINATION.fullmatch(first) and ORIGIN.fullmatch(second)
    )
    if by_headings and down == across and first and second and is_reversed and of_rows != first:
        raise ModelError(
            f"The rows of the prior in {prior.source} are by {prior.names[0]!r}. Add --transpose if the totals in "
            f"{rows.source} are by {prior.names[1]!r}, or --no-transpose if they are by {prior.names[0]!r}."
        )


def with_gaps_noted(totals: Data, labels: Labels | None, kind: str) -> Data:
    """A label of the prior with no total is often an oversight, such as a row that is no zone."""
    stated = set(map(str, totals.labels[0] or labels or ()))
    free = [label for label in map(str, labels or ()) if label not in stated]
    if not free:
        return totals
    spellings = {_spelling(label): label for label in stated & set(map(str, labels or ()))}
    for label in free:
        if twin := spellings.get(_spelling(label)):
            raise ModelError(
                f"The prior has both {label!r} and {twin!r} as {kind}s, and {totals.source} has only {twin!r}. "
                f"Correct the spelling or, if they differ, list {label!r} there too, with a blank if it is not known."
            )
    named = f"{kind}{'s' * (len(free) > 1)} {listing(map(repr, free))}"
    note = f"{Path(str(totals.source)).name}: The prior's {named} got no total, and may add up to anything."
    return replace(totals, notes=(*totals.notes, note))


def _spelling(label: str) -> str:
    return re.sub(r"\s+", " ", label).casefold().rstrip(".*")
