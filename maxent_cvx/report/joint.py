"""The page and the figure of a joint distribution. That is a layer above, so its type is not named."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from maxent_cvx.errors import amount, counted, listing
from maxent_cvx.report import charts
from maxent_cvx.report.document import Chart, Listing, Section
from maxent_cvx.report.markup import as_html
from maxent_cvx.report.scales import Scale

PAIRS_DRAWN, PAIRS_LISTED = 6, 200
DENSITY_POINTS = 100  # along each side


def joint_page(joint: Any, title: str | None = None) -> str:
    names, correlations = _names(joint), joint.corr()
    columns = {
        "Correlation": correlations,
        "Rank correlation": joint.rank_corr(),
        "Multiplier": joint.multipliers,
    }
    pairs, strength = list(combinations(range(len(names)), 2)), np.nan_to_num(np.abs(correlations))
    strongest = heapq.nlargest(PAIRS_LISTED, pairs, key=lambda pair: strength[pair])
    densities = [
        Chart(f"Density of {names[i]} and {names[j]}", partial(_draw, joint=joint, shown=(i, j)))
        for i, j in sorted(strongest[:PAIRS_DRAWN])
    ]
    scale = Scale(-1.0, 1.0, write=lambda value: amount(round(value, 2)))
    matrix = Chart(
        "Correlations", partial(charts.heat_map, sides=[("", names)] * 2, values=correlations, scale=scale)
    )
    rows = [
        (names[i], names[j], *("–" if np.isnan(x[i, j]) else amount(x[i, j]) for x in columns.values()))
        for i, j in sorted(strongest)
    ]
    table = Listing(("Variable", "With", *columns), rows, len(columns))
    sections = [
        Section("The answer", densities, _left_out(len(pairs), PAIRS_DRAWN)),
        Section("Dependence", [matrix] * (len(names) > 2), table, _left_out(len(pairs), PAIRS_LISTED)),
        Section("What was known, and how it was solved", joint.summary()),
    ]
    lead = f"{counted(len(names), 'variable')}: {listing(names, shown=12)}"
    title = title or "The most likely joint distribution"
    return as_html(sections, title=title, verdict="Solved", lead=lead, cautions=joint._cautions)


def joint_figure(joint: Any, shown: Sequence[int]) -> Any:
    figure = charts.new_figure(*[max(6.0, 2.2 * len(shown))] * 2)
    _draw(figure, joint, shown)
    return figure


def _draw(figure: Any, joint: Any, shown: Sequence[int]) -> None:
    strips = [joint._strip(k, DENSITY_POINTS) for k in shown]
    charts.corner(
        figure,
        [_names(joint)[k] for k in shown],
        [(strip.centres, strip.density, strip.is_mass) for strip in strips],
        lambda a, b: joint.pair_density(joint.names[shown[a]], joint.names[shown[b]], DENSITY_POINTS),
    )


def _names(joint: Any) -> list[str]:
    return [f"variable {name}" if isinstance(name, int) else str(name) for name in joint.names]


def _left_out(count: int, shown: int) -> str:
    return f"These are the {shown} most correlated of {count:,} pairs." if count > shown else ""
