"""From the user's prior and objective to the program's layout and q."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import FullLayout, Layout, ListLayout
from maxent_cvx.core.parallel import in_slabs
from maxent_cvx.core.program import Prior
from maxent_cvx.errors import ModelError, number, suggestion
from maxent_cvx.model.align import align, arranged, entries, require_every_label
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.data import Data, Grid, as_data, as_numbers, entry_name
from maxent_cvx.model.statement import PriorFacts

OBJECTIVES = ("auto", "entropy", "G", "relative_entropy", "relative_shape")
BORROWED_FROM = 250_000  # cells; a smaller prior is copied
LONG_AS_FULL_UP_TO = 25_000_000  # cells; a larger table with a long prior is kept sparse


@dataclass(frozen=True, eq=False)
class GivenPrior:
    data: Data
    kind: str  # "mask", "prior" or "log_prior"

    @property
    def what(self) -> str:
        return "the log_prior" if self.kind == "log_prior" else "the prior"


def given_prior(prior: Any, log_prior: Any) -> GivenPrior | None:
    if prior is not None and log_prior is not None:
        raise ModelError("Give either prior or log_prior, not both.")
    if log_prior is not None:
        return GivenPrior(as_numbers(log_prior, "the log_prior", borrow_from=BORROWED_FROM), "log_prior")
    if prior is None:
        return None
    data = as_data(prior)
    values = data.values
    is_mask = values.dtype == bool or (
        values.dtype == object and all(isinstance(v, bool | np.bool_) for v in values.flat)
    )
    return GivenPrior(
        as_numbers(data, "the prior", borrow_from=BORROWED_FROM), "mask" if is_mask else "prior"
    )


def lower_prior(
    given: GivenPrior | None, axes: Sequence[Axis], signed: bool
) -> tuple[Layout, Prior, Floats | None, PriorFacts]:
    """The layout, q, the signs of a signed table, and the facts for the summary."""
    layout: Layout = FullLayout(tuple(map(len, axes)))
    if signed and (given is None or given.kind != "prior"):
        raise ModelError("signed=True needs a prior of numbers: each cell keeps the sign that it has there.")
    if given is None:
        return layout, Prior(), None, PriorFacts("none")
    is_log = given.kind == "log_prior"
    facts = _inspect(given, signed)
    data = arranged(given.data, axes, given.what) if given.data.shape else given.data
    values = data.values
    if not data.shape:
        layout.require_storable()
        values = np.full(layout.size, values)
        facts = replace(facts, total=facts.total * layout.size, zeros=facts.zeros * layout.size)
    elif isinstance(data, Grid):
        values = align(data, axes, given.what, absent=None)
    else:
        require_every_label(data, axes, given.what)
        facts = replace(facts, absent=layout.size - values.size)
        if data.sparse_shape and not any(data.labels):
            layout = ListLayout(layout.shape, data.codes)
        elif data.sparse_shape or layout.size > max(LONG_AS_FULL_UP_TO, 4 * values.size):
            places, values = entries(data, axes, given.what)
            layout = ListLayout(layout.shape, np.unravel_index(places, layout.shape))
        else:
            values = align(data, axes, given.what, absent=-np.inf if is_log else 0)
    if signed and values.min(initial=0) < 0:
        return layout, Prior(np.abs(values)), np.where(values < 0, -1.0, 1.0), facts
    borrowed = values.size >= BORROWED_FROM and np.may_share_memory(values, given.data.values)
    return layout, Prior(values, is_log), None, replace(facts, borrowed=borrowed)


def choose_objective(objective: str, prior: Prior, facts: PriorFacts) -> tuple[str, Prior, bool]:
    """The objective's name, its q, and whether q is scaled by the answer's own total."""
    if objective not in OBJECTIVES:
        raise ModelError(f"There is no objective {objective!r}. {suggestion(objective, OBJECTIVES)}")
    has_prior = facts.kind in ("prior", "log_prior")
    if objective == "auto":
        objective = "relative_entropy" if has_prior else "G"
    if objective.startswith("relative") != has_prior:
        cause = "would ignore the prior" if has_prior else "needs a prior of numbers"
        raise ModelError(f"The objective {objective!r} {cause}. Leave the objective out to have it chosen.")
    if objective == "entropy":  # −Σ x ln x = −Σ (x ln(x/q) − x) with q = 1/e
        prior = replace(prior, log_factor=-1.0)
    if objective == "relative_shape" and prior.values is not None:
        log_total = np.logaddexp.reduce(prior.values) if prior.is_log else math.log(facts.total or 1)
        prior = replace(prior, log_factor=-float(log_total) if np.isfinite(log_total) else 0.0)
    return objective, prior, objective in ("G", "relative_shape")


def _inspect(given: GivenPrior, signed: bool) -> PriorFacts:
    """Refuse values that a prior cannot have, in one pass over a clean one."""
    values, is_log = given.data.values.ravel(), given.kind == "log_prior"
    impossible = -np.inf if is_log else 0.0

    def scan(slab: slice) -> tuple[float, float, int]:
        part = values[slab]
        least = part.min(initial=np.inf)
        size = (np.exp(part) if is_log else np.abs(part) if least < 0 else part).sum()
        return least, size, int(np.count_nonzero(part == impossible)) if least <= impossible else 0

    with np.errstate(over="ignore", invalid="ignore"):
        leasts, sizes, zeros = zip(*in_slabs(scan, values.shape), strict=True)
        total = float(sum(sizes))
    if not math.isfinite(total) and not (is_log and values.max() < np.inf):
        bad = np.isnan(values) | (values == np.inf if is_log else np.isinf(values))
        if not bad.any():
            raise ModelError(f"The sum of {given.what} overflows. Use a larger unit.")
        raise ModelError(
            f"In {given.what}, the value{entry_name(given.data, int(bad.argmax()))} is missing or infinite "
            f"({np.count_nonzero(bad):,} in all). Give each a number; {'−inf' if is_log else '0'} makes a cell "
            f"impossible{', and the reading option blank=0 takes every blank so' * bool(given.data.source)}."
        )
    if not (is_log or signed) and min(leasts) < 0:
        first = int((values < 0).argmax())
        raise ModelError(
            f"The prior is negative{entry_name(given.data, first)}: {number(values[first])}. If cells may be "
            "negative, as in an input-output table, use signed=True."
        )
    return PriorFacts(given.kind, total, sum(zeros))
