"""From the user's prior and objective to the program's layout and q."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import FullLayout, Layout, ListLayout
from maxent_cvx.core.priors import LinearPrior, LogPrior, Prior, UniformPrior
from maxent_cvx.core.priors.survey import survey
from maxent_cvx.errors import ModelError, number
from maxent_cvx.limits import require_storable
from maxent_cvx.model.align import align, arranged, entries, require_every_label
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.data import Data, Grid, as_data, as_numbers, entry_name, flat_values, is_lazy
from maxent_cvx.model.statement import PriorFacts
from maxent_cvx.options import ProblemOptions, setting

BORROWED_FROM = 250_000  # cells; a smaller prior is copied
LONG_AS_FULL_UP_TO = 25_000_000  # cells; a larger table with a long prior is kept sparse


@dataclass(frozen=True, eq=False)
class GivenPrior:
    data: Data
    kind: str  # "mask", "prior" or "log_prior"
    sd: Data | None = None

    @property
    def what(self) -> str:
        return "the log_prior" if self.kind == "log_prior" else "the prior"


class LoweredPrior(NamedTuple):
    layout: Layout
    prior: Prior
    signs: Floats | None
    facts: PriorFacts


def given_prior(options: ProblemOptions) -> GivenPrior | None:
    is_log = options.log_prior is not None
    if is_log and options.prior is not None:
        raise ModelError(
            f"Give either {setting('prior')} or {setting('log_prior')}, not both.", option="log_prior"
        )
    given = None
    if is_log or options.prior is not None:
        data = as_data(options.log_prior if is_log else options.prior, "the prior", lazy=True)
        values = data.values
        is_mask = values.dtype == bool or (
            values.dtype == object and all(isinstance(v, bool | np.bool_) for v in values.flat)
        )
        given = GivenPrior(data, "log_prior" if is_log else "mask" if is_mask else "prior")
        # A large array of numbers is read as it is, in its own type and order.
        if values.size < BORROWED_FROM or values.dtype.kind not in ("f" if is_log else "fiub"):
            given = replace(given, data=as_numbers(data, given.what, lazy=True))
    if options.prior_sd is None:
        return given
    if given is None or given.kind == "mask":
        raise ModelError(
            f"{setting('prior_sd')} says how far the prior may be off, so it needs a {setting('prior')} of numbers.",
            option="prior_sd",
        )
    return replace(given, sd=as_numbers(options.prior_sd, "prior_sd", lazy=True))


def lower_prior(
    given: GivenPrior | None, axes: Sequence[Axis], signed: bool, like: Any = None
) -> LoweredPrior:
    """`like` is a Dask array with a value for each cell, if the problem has one. The table is then on Dask too."""
    layout: Layout = FullLayout(tuple(map(len, axes)))
    if signed and (given is None or given.kind != "prior"):
        raise ModelError(
            f"{setting('signed', True)} needs a prior of numbers: each cell keeps the sign that it has there."
        )
    if given is None:
        layout, prior = (
            (layout, UniformPrior()) if like is None else _on_dask(np.ones(()), layout, like, False)
        )
        return LoweredPrior(layout, prior, None, PriorFacts("none"))
    is_log, absent = given.kind == "log_prior", 0
    data = arranged(given.data, axes, given.what) if given.data.shape else given.data
    values = data.values
    if isinstance(data, Grid) and not is_lazy(values) and _is_in_order(data, axes):
        require_storable(layout.size, f"As a full table, {given.what}")
        values = values if values.shape == layout.shape else np.broadcast_to(values, layout.shape)
    elif isinstance(data, Grid):
        values = align(data, axes, given.what, absent=None)
    else:
        require_every_label(data, axes, given.what)
        absent = layout.size - values.size
        if data.sparse_shape and not any(data.labels):
            layout = ListLayout(layout.shape, data.codes)
        elif data.sparse_shape or layout.size > max(LONG_AS_FULL_UP_TO, 4 * values.size):
            places, values = entries(data, axes, given.what)
            layout = ListLayout(layout.shape, np.unravel_index(places, layout.shape))
        else:
            values = align(data, axes, given.what, absent=-np.inf if is_log else 0)
    prior = (LogPrior if is_log else LinearPrior)(values)
    if like is not None and isinstance(layout, FullLayout):
        layout, prior = _on_dask(values, layout, like, is_log)
    if signed:
        layout.require_in_memory(setting("signed", True))
    seen = survey(layout, prior)
    if not seen.is_finite or (seen.has_negative and not signed):
        raise _refusal(given)
    zeros = seen.zeros - absent * isinstance(layout, FullLayout)
    facts = PriorFacts(given.kind, seen.total, zeros, absent, fingerprint=seen.fingerprint)
    if seen.has_negative:
        stored = prior.linear(layout.size)
        return LoweredPrior(layout, LinearPrior(np.abs(stored)), 1.0 - 2 * (stored < 0), facts)
    is_large = like is None and given.data.values.size >= BORROWED_FROM
    is_borrowed = is_large and np.may_share_memory(values, given.data.values)
    return LoweredPrior(layout, prior, None, replace(facts, borrowed=is_borrowed))


def _on_dask(values: Any, layout: Layout, like: Any, is_log: bool) -> tuple[Layout, Prior]:
    import dask.array as da

    from maxent_cvx.core.lazy import LazyCells
    from maxent_cvx.core.priors.lazy import LazyPrior

    if not isinstance(values, LazyCells):
        chunks = like.chunks if like.shape == layout.shape else "auto"
        array = da.ones(layout.shape, chunks=chunks)
        values = LazyCells.of(array * (np.array(values).reshape(layout.shape) if values.ndim else 1))
    return values.layout, LazyPrior(values, is_log=is_log)


def choose_objective(
    objective: str, layout: Layout, prior: Prior, facts: PriorFacts
) -> tuple[str, Prior, bool]:
    """The objective's name, its q, and whether q is scaled by the answer's own total."""
    has_prior = facts.kind in ("prior", "log_prior")
    if objective == "auto":
        objective = "relative_entropy" if has_prior else "G"
    if objective.startswith("relative") != has_prior:
        cause = "would ignore the prior" if has_prior else "needs a prior of numbers"
        raise ModelError(f"The objective {objective!r} {cause}. Leave the objective out to have it chosen.")
    if objective == "entropy":  # −Σ x ln x = −Σ (x ln(x/q) − x) with q = 1/e
        prior = prior.scaled(-1.0)
    if objective == "relative_shape":
        log_total = (
            np.logaddexp.reduce(prior.map(layout, _log_total)) if prior.is_log else math.log(facts.total or 1)
        )
        prior = prior.scaled(-float(log_total) if np.isfinite(log_total) else 0.0)
    return objective, prior, objective in ("G", "relative_shape")


def _log_total(layout: Layout, prior: Prior) -> float:
    return float(np.logaddexp.reduce(prior.log(layout.size), initial=-np.inf))


def _is_in_order(data: Grid, axes: Sequence[Axis]) -> bool:
    """Whether each dimension is its axis as it stands, or one entry that holds all along it."""
    return all(
        labels == axis.labels
        or (labels is None and (size == 1 or (size == len(axis) and not axis.reordered)))
        for axis, labels, size in zip(axes, data.labels, data.shape, strict=False)
    )


def _refusal(given: GivenPrior) -> ModelError:
    values, is_log = flat_values(given.data), given.kind == "log_prior"
    bad = np.isnan(values) | (values == np.inf if is_log else np.isinf(values))
    if bad.any():
        blank = (
            f", and the reading option {setting('blank', -math.inf if is_log else 0)} takes every blank so"
        )
        return ModelError(
            f"In {given.what}, the value{entry_name(given.data, int(bad.argmax()))} is missing or infinite "
            f"({np.count_nonzero(bad):,} in all). Give each a number. {'−inf' if is_log else '0'} makes a cell "
            f"impossible{blank * bool(given.data.source)}.",
            option="blank" if given.data.source else None,
        )
    first = int((values < 0).argmax())
    if not values[first] < 0 or math.isinf(float(np.abs(values).max()) * values.size):
        return ModelError(f"The sum of {given.what} overflows. Use a larger unit.")
    return ModelError(
        f"The prior is negative{entry_name(given.data, first)}: {number(values[first])}. If cells may be negative, "
        f"as in an input-output table, use {setting('signed', True)}: negative cells then shrink as positive ones "
        "grow. For negative survey weights, such as some replicate weights, that is another estimator than raking: "
        "set them to 0, or use replicates that are never negative."
    )
