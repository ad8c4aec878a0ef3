"""From the user's prior, its sd and the objective to a program with no constraints."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import FullLayout, Layout, ListLayout
from maxent_cvx.core.priors import LinearPrior, LogPrior, Prior, UniformPrior
from maxent_cvx.core.priors.survey import survey
from maxent_cvx.core.program import Program
from maxent_cvx.core.tolerances import ROUNDING
from maxent_cvx.errors import ModelError, number
from maxent_cvx.limits import MAX_FIGURE, require_storable
from maxent_cvx.model.align import align, arranged, entries, in_order, label_positions
from maxent_cvx.model.axes import Axis
from maxent_cvx.model.constraints import Relation
from maxent_cvx.model.data import Data, Grid, as_data, as_numbers, entry_name, flat_values, is_lazy
from maxent_cvx.model.expressions import cells
from maxent_cvx.model.rows import PaddedLayout, RowLabels
from maxent_cvx.model.statement import PriorFacts
from maxent_cvx.options import ProblemOptions, setting

BORROWED_FROM = 250_000  # cells; a smaller prior is copied
LONG_AS_FULL_UP_TO = 25_000_000  # cells; a larger table with a long prior is kept sparse
PADDED_FROM, PADDED_BELOW = 1_000_000, 0.05  # cells, and the share of them that a long prior fills
FIXED_CELLS = "the cells whose prior_sd is 0"


class GivenPrior(NamedTuple):
    """The checked options of a problem, apart from its axes. With no prior, `data` is the number 1."""

    data: Data
    kind: str  # "none", "mask", "prior" or "log_prior"
    sd: Data | None
    objective: str
    signed: bool

    @property
    def option(self) -> str:
        return "log_prior" if self.kind == "log_prior" else "prior"


def given_prior(options: ProblemOptions) -> GivenPrior:
    kind, value = ("prior", options.prior) if options.log_prior is None else ("log_prior", options.log_prior)
    if kind == "log_prior" and options.prior is not None:
        raise ModelError(f"Give either {setting('prior')} or {setting(kind)}, not both.", option=kind)
    data = as_data(True if value is None else value, "the prior", lazy=True)
    size, code = data.values.size, data.values.dtype.kind
    is_mask = code == "b" or (code == "O" and all(isinstance(x, bool | np.bool_) for x in data.values.flat))
    # A large array of numbers is read as it is, in its own type and order.
    if size < BORROWED_FROM or code not in ("fiub" if kind == "prior" else "f"):
        data = as_numbers(data, f"the {kind}", lazy=True)
    kind = "none" if value is None else "mask" if is_mask and kind == "prior" else kind
    if options.prior_sd is not None and kind in ("none", "mask"):
        raise ModelError(
            f"{setting('prior_sd')} says how far the prior may be off, so it needs a {setting('prior')} of numbers.",
            option="prior_sd",
        )
    sd = None if options.prior_sd is None else as_numbers(options.prior_sd, "prior_sd", lazy=True)
    return GivenPrior(data, kind, sd, options.objective, options.signed)


def objective_of(given: GivenPrior) -> str:
    objective, has_prior = given.objective, given.kind in ("prior", "log_prior")
    if objective == "auto":
        return "relative_entropy" if has_prior else "G"
    if objective.startswith("relative") != has_prior:
        cause = "would ignore the prior" if has_prior else "needs a prior of numbers"
        advice = "Leave the objective out to have it chosen."
        raise ModelError(f"The objective {objective!r} {cause}. {advice}", option="objective")
    return objective


def unconstrained(given: GivenPrior, axes: Sequence[Axis], like: Any) -> tuple[Program, PriorFacts]:
    """`like` is a Dask array with a value for each cell, if the problem has one. The table is then on Dask too."""
    layout: Layout = FullLayout(tuple(map(len, axes)))
    objective = objective_of(given)
    signs = None
    facts = PriorFacts("none")
    is_log = given.kind == "log_prior"
    if given.signed and given.kind != "prior":
        raise ModelError(
            f"{setting('signed', True)} needs a prior of numbers: each cell keeps the sign that it has there."
        )
    values = given.data.values
    prior: Prior = UniformPrior()
    if given.kind != "none":
        layout, values, absent = _stored(given, axes, layout, may_pad=like is None)
        prior = (LogPrior if is_log else LinearPrior)(values)
    if like is not None and isinstance(layout, FullLayout):
        layout, prior = _on_dask(values, layout, like, is_log)
    if given.signed:
        layout.require_in_memory(setting("signed", True))
    if given.kind != "none":
        seen = survey(layout, prior)
        if not seen.is_finite or (seen.has_negative and not given.signed):
            raise _refusal(given)
        is_large = like is None and not seen.has_negative and given.data.values.size >= BORROWED_FROM
        is_borrowed = is_large and np.may_share_memory(values, given.data.values)
        zeros = seen.zeros - absent * isinstance(layout, FullLayout)
        facts = PriorFacts(given.kind, seen.total, zeros, absent, is_borrowed, seen.fingerprint)
        if seen.has_negative:
            signs = prior.linear(layout.size) + 0.0  # which turns −0 into 0
            prior = LinearPrior(np.abs(signs))
            np.copysign(1.0, signs, out=signs)
    if objective == "entropy":  # −Σ x ln x = −Σ (x ln(x/q) − x) with q = 1/e
        prior = prior.scaled(-1.0)
    if objective == "relative_shape":
        log_totals = prior.map(layout, _log_total) if is_log else [math.log(facts.total or 1)]
        log_total = np.logaddexp.reduce(log_totals)
        prior = prior.scaled(-float(log_total) if np.isfinite(log_total) else 0.0)
    return Program(layout, prior, (), homogeneous=objective in ("G", "relative_shape"), signs=signs), facts


def _stored(given: GivenPrior, axes: Sequence[Axis], full: Layout, may_pad: bool) -> tuple[Layout, Any, int]:
    """The cells to store, the prior's values there, and how many cells a long or sparse prior leaves out."""
    what = f"the {given.option}"
    data = arranged(given.data, axes, what) if given.data.shape else given.data
    if is_lazy(data.values):
        return full, align(data, axes, what, absent=None), 0
    if isinstance(data, Grid):
        require_storable(full.size, f"As a full table, {what}")
        return full, in_order(data, axes, what, None), 0
    for d, axis in enumerate(axes):
        label_positions(data, d, axis, what, needs_all=True)
    absent = full.size - data.values.size
    if data.sparse_shape and not any(data.labels):
        return ListLayout(full.shape, data.codes), data.values, absent
    is_sparse = data.sparse_shape or full.size > max(LONG_AS_FULL_UP_TO, 4 * data.values.size)
    if is_sparse or (may_pad and full.size > max(PADDED_FROM, data.values.size / PADDED_BELOW)):
        places, values = entries(data, axes, what)
        kind = ListLayout if is_sparse else PaddedLayout
        return kind(full.shape, np.unravel_index(places, full.shape)), values, absent
    return full, align(data, axes, what, absent=-np.inf if given.kind == "log_prior" else 0), absent


def _on_dask(values: Any, layout: Layout, like: Any, is_log: bool) -> tuple[Layout, Prior]:
    import dask.array as da

    from maxent_cvx.core.lazy import LazyCells
    from maxent_cvx.core.priors.lazy import LazyPrior

    if not isinstance(values, LazyCells):
        array = da.ones(layout.shape, chunks=like.chunks if like.shape == layout.shape else "auto")
        values = LazyCells.of(array * (np.array(values).reshape(layout.shape) if values.ndim else 1))
    return values.layout, LazyPrior(values, is_log=is_log)


def _log_total(layout: Layout, prior: Prior) -> float:
    return float(np.logaddexp.reduce(prior.log(layout.size), initial=-np.inf))


def _refusal(given: GivenPrior) -> ModelError:
    values, is_log = flat_values(given.data), given.kind == "log_prior"
    what = f"the {given.option}"
    bad = np.isnan(values) | (values == np.inf if is_log else np.isinf(values))
    if bad.any():
        blank = f", and the reading option {setting('blank', -np.inf if is_log else 0)} takes every blank so"
        return ModelError(
            f"In {what}, the value{entry_name(given.data, int(bad.argmax()))} is missing or infinite "
            f"({np.count_nonzero(bad):,} in all). Give each a number. {'−inf' if is_log else '0'} makes a cell "
            f"impossible{blank * bool(given.data.source)}.",
            option="blank" if given.data.source else None,
        )
    first = int((values < 0).argmax())
    if not values[first] < 0 or math.isinf(float(np.abs(values).max()) * values.size):
        return ModelError(f"The sum of {what} overflows. Use a larger unit.")
    return ModelError(
        f"The prior is negative{entry_name(given.data, first)}: {number(values[first])}. If cells may be negative, "
        f"as in an input-output table, use {setting('signed', True)}: negative cells then shrink as positive ones "
        "grow. For negative survey weights, such as some replicate weights, that is another estimator than raking: "
        "set them to 0, or use replicates that are never negative."
    )


def dispersion(sd: Data, axes: tuple[Axis, ...], program: Program) -> tuple[Floats, list[Relation]]:
    """φ = sd² / q for each stored cell, and the constraint that fixes the cells whose sd is 0, if there are any."""
    layout, name = program.layout, setting("prior_sd")
    if program.homogeneous:
        raise ModelError(f"{name} is in the prior's units, which 'relative_shape' ignores. Leave one out.")
    given = flat_values(sd)
    if not 0 <= given.min(initial=0) <= given.max(initial=0) < np.inf:
        first = int((~((given >= 0) & (given < np.inf))).argmax())
        raise ModelError(
            f"{name} is {number(given[first])}{entry_name(sd, first)}. Give each cell a number, 0 or more, "
            "such as 0.3 times the size of its prior. 0 fixes the cell."
        )
    rows = RowLabels.of_cells(axes, layout)
    prior, spread = program.prior.linear(layout.size), rows.align(sd, name, np.nan)
    with np.errstate(all="ignore"):
        found = spread / prior
        found *= spread
    fixed: list[Relation] = []
    if not 1 / MAX_FIGURE < found.min(initial=1) <= found.max(initial=1) < MAX_FIGURE:
        is_free = (found > 1 / MAX_FIGURE) & (found < MAX_FIGURE)
        is_fixed = (spread == 0) & (prior > 0)
        wrong = ~is_free & ~is_fixed & program.prior.possible(layout.size)
        remedy = "Give a number for each cell that the prior allows"
        rows.refuse(wrong & np.isnan(found), f"{name} is missing", remedy)
        rows.refuse(wrong, f"{name} is out of all proportion to the prior", remedy)
        found[~is_free] = found[is_free.argmax()] if is_free.any() else 1.0
        if (held := np.flatnonzero(is_fixed)).size:
            mask = RowLabels(axes, layout.coords(held)).labelled(np.ones(held.size))
            values = as_data(prior[held] * (1 if program.signs is None else program.signs[held]))
            fixed.append(Relation(cells(mask), "equals", values, name=FIXED_CELLS, text="cells(where)"))
    is_same = found.size and found.max() <= found.min() * (1 + ROUNDING)
    return np.array(found[0]) if is_same else found, fixed
