"""What one pass over a prior shows."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.core.layout import Layout
from maxent_cvx.core.priors.base import Prior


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
    values = layout.view(prior.log(layout.size)) if prior.is_log else np.asarray(prior.shaped(layout), float)
    values = values.reshape(math.prod(values.shape[:-1]), values.shape[-1])
    least, impossible = values.min(initial=np.inf), -np.inf if prior.is_log else 0.0
    zeros = int(np.count_nonzero(values == impossible)) if least <= impossible else 0
    sizes = np.exp(values) if prior.is_log else np.abs(values) if least < 0 else values
    marked = np.maximum(values, -1e9) if prior.is_log else values
    (ones, across), down = _weights(values.shape[1]), _weights(len(values))[1]
    total, fingerprint = np.dot(sizes, ones), down @ np.dot(marked, across)
    is_finite = bool(values.max(initial=0) < np.inf) if prior.is_log else True
    return PriorSurvey(
        float(total.sum()), zeros, bool(least < 0 and not prior.is_log), is_finite, float(fingerprint)
    )


@lru_cache(maxsize=4)
def _weights(count: int) -> tuple[Floats, Floats]:
    return np.ones(count), np.linspace(1, 2, count)
