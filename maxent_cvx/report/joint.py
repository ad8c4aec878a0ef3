"""The page and the figure of a joint distribution. That is a layer above, so its type is not named."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from maxent_cvx.errors import counted, error_size, listing, number
from maxent_cvx.report import charts
from maxent_cvx.report.charts import Scale
from maxent_cvx.report.document import Chart, Listing, Section, as_html

PAIRS_DRAWN, PAIRS_LISTED = 6, 200
DENSITY_POINTS = 100  # along each side


def joint_page(
    joint: Any, title: str | None = None, answers: Sequence[Sequence[str]] = (), given: Any = None
) -> str:
    """Each of `answers` has a question's name, what it asks and its answer, `given` some variables' values."""
    names, digits = _names(joint), 3 if joint.method == "sampled" else 6
    matrices = {"Correlation": joint.corr(), "Rank correlation": joint.rank_corr()}
    pairs = list(combinations(range(len(names)), 2))
    strength = np.nan_to_num(np.abs(matrices["Correlation"]))
    strongest = heapq.nlargest(PAIRS_LISTED, pairs, key=lambda pair: strength[pair])
    densities = [
        Chart(f"Density of {names[i]} and {names[j]}", partial(_draw, joint=joint, shown=(i, j)))
        for i, j in sorted(strongest[:PAIRS_DRAWN])
    ]
    scale = Scale(-1.0, 1.0, write=lambda value: number(round(value, 2)))
    draw = partial(charts.heat_map, sides=[("", names)] * 2, scale=scale)
    maps = [Chart(name, partial(draw, values=values)) for name, values in matrices.items() if len(names) > 2]
    columns = [*matrices.values(), joint.multipliers]
    rows = [
        (names[i], names[j], *("–" if np.isnan(x[i, j]) else number(x[i, j], digits) for x in columns))
        for i, j in sorted(strongest)
    ]
    table = Listing(("Variable", "With", *matrices, "Multiplier"), rows, len(columns))
    values = listing(f"{name} = {number(x)}" for name, x in (given or {}).items())
    condition = f"These answers, other than ranges, are given {values}." if values and answers else ""
    return as_html(
        [
            Section("Questions", Listing(("Name", "Question", "Answer"), answers, 1), condition),
            Section("The answer", densities, _left_out(len(pairs), PAIRS_DRAWN)),
            Section("Dependence", maps, table, _left_out(len(pairs), PAIRS_LISTED)),
            Section("What was known, and how it was solved", joint.summary()),
        ],
        title=title or "The most likely joint distribution",
        verdict="Solved",
        lead=f"{counted(len(names), 'variable')}: {listing(names, shown=12)}",
        cards=[("Method", joint.method), ("Error estimate", error_size(joint.error_estimate))],
        cautions=joint._cautions,
    )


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
