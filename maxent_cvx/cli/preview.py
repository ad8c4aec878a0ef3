"""A result as text for the terminal: the summary, a small table, and the answer to each question."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from maxent_cvx.errors import amount
from maxent_cvx.report.text import WIDTH, aligned, printable
from maxent_cvx.scenario.figures import BOUND, Figure
from maxent_cvx.scenario.jobs import Result
from maxent_cvx.scenario.table_job import TableResult

ROWS_SHOWN, COLUMNS_SHOWN = 30, 12


def result_text(title: str, summary: str, result: Result, written: Sequence[str], *, show_table: bool) -> str:
    parts = [printable(title), summary]
    if show_table and not isinstance(result, TableResult):
        parts.append("To write samples, add -o FILE.")
    elif show_table and isinstance(result, TableResult):
        small = result.size <= ROWS_SHOWN * COLUMNS_SHOWN
        parts.append(_figure_text(result.table) if small else "To write the table, add -o FILE.")
    for name, figure in result.answers.items():
        text = _figure_text(figure)
        parts.append(printable(name) + (":\n" if "\n" in text else ": ") + text)
    parts += ["\n".join(f"Wrote {path}" for path in written)] * bool(written)
    return "\n\n".join(parts)


def _figure_text(figure: Figure) -> str:
    rows = figure.rows
    if rows.axes in ((), (BOUND,)):
        return " to ".join(map(_number, figure.values))
    is_range = rows.axes[-1] is BOUND
    if is_range or (len(rows.axes) == 2 and rows.listed is None and rows.shape[1] <= COLUMNS_SHOWN):
        wide = _lines(figure, list(map(str, rows.axes[-1].labels)), len(rows.axes) - 1)
        if is_range or len(wide[0]) <= WIDTH:
            return "\n".join(wide)
    return "\n".join(_lines(figure, ["value"], len(rows.axes)))


def _lines(figure: Figure, headings: list[str], keys: int) -> list[str]:
    """A line for each combination of the first `keys` axes."""
    values = figure.values.reshape(-1, len(headings))
    body = [
        [*map(str, figure.rows.labels(k * len(headings))[:keys]), *map(_number, row)]
        for k, row in enumerate(values[:ROWS_SHOWN])
    ]
    lines = aligned([[*(axis.name for axis in figure.rows.axes[:keys]), *headings], *body], numbers_from=keys)
    hidden = len(values) - ROWS_SHOWN
    return lines + [f"and {hidden:,} more rows; write them to a file to see all"] * (hidden > 0)


def _number(value: float) -> str:
    return "nan" if np.isnan(value) else amount(float(value))
