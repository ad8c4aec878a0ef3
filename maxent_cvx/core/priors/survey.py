"""What one pass over a prior shows."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.priors.base import Prior

PERIOD = 1021  # a prime, so that cells which trade places with rows or columns seldom keep their remainder
_WEIGHTS = np.sqrt(np.arange(1, PERIOD + 1))


class PriorSurvey(NamedTuple):
    total: float  # Σ |q|
    zeros: int
    has_negative: bool
    is_finite: bool
    fingerprint: float  # it changes with the values, and with their order


def survey(layout: Layout, prior: Prior) -> PriorSurvey:
    with np.errstate(all="ignore"):
        chunks = prior.scaled(-prior.log_factor).map(layout, _survey)
    totals, zeros, negative, finite, prints = zip(*chunks, strict=True)
    total = sum(totals)
    fingerprint = sum(math.cos(k) * own for k, own in enumerate(prints))
    return PriorSurvey(
        total, sum(zeros), any(negative), all(finite) and (prior.is_log or total < math.inf), fingerprint
    )


def _survey(layout: Layout, prior: Prior) -> PriorSurvey:
    values = prior.log(layout.size) if prior.is_log else np.asarray(prior.shaped(layout), float).ravel("K")
    least, impossible = values.min(initial=np.inf), -np.inf if prior.is_log else 0.0
    zeros = int(np.count_nonzero(values == impossible)) if least <= impossible else 0
    marks = _folded(np.maximum(values, -1e9) if prior.is_log else values)
    sizes = np.exp(values) if prior.is_log else np.abs(values) if least < 0 else marks
    is_finite = bool(values.max(initial=0) < np.inf) if prior.is_log else True
    has_negative = bool(least < 0 and not prior.is_log)
    return PriorSurvey(float(sizes.sum()), zeros, has_negative, is_finite, float(np.dot(marks, _WEIGHTS)))


def _folded(values: Floats) -> Floats:
    """The sums by position modulo `PERIOD`. They give both the total and the fingerprint, from one pass."""
    count, rest = divmod(len(values), PERIOD)
    sums: Floats = np.dot(np.ones(count), values[: count * PERIOD].reshape(count, PERIOD))
    sums[:rest] += values[count * PERIOD :]
    return sums
