"""A result as text for the terminal: the summary, a small table, and the answer to each question."""

from __future__ import annotations

from maxent_cvx import files
from maxent_cvx.errors import amount
from maxent_cvx.report.text import WIDTH, printable
from maxent_cvx.scenario.figures import BOUND, Figure
from maxent_cvx.scenario.jobs import Result
from maxent_cvx.scenario.table_job import TableResult

ROWS_SHOWN, CELLS_SHOWN = 30, 360


def result_text(title: str, result: Result, *, show_table: bool) -> str:
    parts = [printable(title), result.summary()]
    if show_table and isinstance(result, TableResult) and result.size <= CELLS_SHOWN:
        parts.append(_figure_text(result.table))
    elif show_table:
        parts.append("To write the answer, add -o FILE.")
    for name, figure in result.answers.items():
        text = _figure_text(figure)
        parts.append(printable(name) + (":\n" if "\n" in text else ": ") + text)
    return "\n\n".join(parts)


def _figure_text(figure: Figure) -> str:
    if figure.rows.axes in ((), (BOUND,)):
        return " to ".join(map(amount, figure.values))
    table = files.to_pandas(figure.data)
    if table.ndim == 1:
        table = table.unstack(sort=False) if figure.rows.axes[-1] is BOUND else table.to_frame("value")
    text = table.to_string(float_format=amount, max_rows=ROWS_SHOWN, max_cols=12, line_width=WIDTH)
    return "\n".join(map(printable, text.splitlines()))
