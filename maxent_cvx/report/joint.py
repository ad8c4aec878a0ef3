"""The page for a joint distribution."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from itertools import combinations
from typing import Any, Protocol

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import listing
from maxent_cvx.report import scales, wording
from maxent_cvx.report.charts import Chart
from maxent_cvx.report.markup import badge, document, paragraphs, section, table, tag
from maxent_cvx.report.svg import charts_html
from maxent_cvx.report.views import Side

PAIRS_DRAWN, PAIRS_LISTED = 6, 200
DENSITY_POINTS = 80  # along each side


class Joint(Protocol):
    """What the page asks of a distribution."""

    @property
    def names(self) -> Sequence[Any]: ...

    @property
    def multipliers(self) -> Floats: ...

    def summary(self) -> str: ...

    def corr(self) -> Floats: ...

    def pair_density(self, i: int, j: int, size: int) -> tuple[Floats, Floats, Floats]:
        """Points x of variable i and y of variable j, and the density with a row for each x."""


def joint_page(joint: Joint, title: str | None = None) -> str:
    """One self-contained page."""
    names, correlations, multipliers = tuple(map(_name, joint.names)), joint.corr(), joint.multipliers
    strength = np.nan_to_num(np.abs(correlations))
    pairs = list(combinations(range(len(names)), 2))
    strongest = heapq.nlargest(PAIRS_LISTED, pairs, key=lambda pair: strength[pair])
    rows = [
        (names[i], names[j], _figure(correlations[i, j]), _figure(multipliers[i, j]))
        for i, j in sorted(strongest)
    ]
    return document(
        title or "The most likely joint distribution",
        badge("Solved", "good"),
        f"{wording.counted(len(names), 'variable')}: {listing(names, shown=12)}",
        section(
            "The answer",
            charts_html([_density(joint, names, *pair) for pair in sorted(strongest[:PAIRS_DRAWN])]),
            paragraphs(_left_out(len(pairs), PAIRS_DRAWN), kind="aside"),
        ),
        section(
            "Dependence",
            charts_html([_correlations(names, correlations)] if len(names) > 2 else []),
            table(("Variable", "With", "Correlation", "Multiplier"), rows, numbers=(2, 3)),
            paragraphs(_left_out(len(pairs), PAIRS_LISTED), kind="aside"),
        ),
        section("What was known, and how it was solved", tag("pre", joint.summary())),
    )


def _name(name: Any) -> str:
    return f"variable {name}" if isinstance(name, int) else str(name)


def _figure(value: float) -> str:
    return "–" if np.isnan(value) else wording.amount(value)


def _left_out(count: int, shown: int) -> str:
    return f"These are the {shown} most correlated of {count:,} pairs." if count > shown else ""


def _correlations(names: tuple[str, ...], correlations: Floats) -> Chart:
    scale = scales.Scale(-1.0, 1.0, scales.TWO_WAY, write=lambda value: f"{round(value, 2) + 0.0:g}")
    return Chart("Correlations", (Side("", names),) * 2, correlations, scale, empty="undefined")


def _density(joint: Joint, names: tuple[str, ...], i: int, j: int) -> Chart:
    """The first variable runs to the right, and the second upwards."""
    x, y, density = joint.pair_density(i, j, DENSITY_POINTS)
    sides = Side(names[j], tuple(map(scales.brief, y[::-1]))), Side(names[i], tuple(map(scales.brief, x)))
    values = density.T[::-1]
    return Chart(
        f"Density of {names[i]} and {names[j]}", sides, values, scales.for_amounts(values, plain=True)
    )
