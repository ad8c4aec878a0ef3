"""An expression as a pandas object: its value, or its values before and after."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from maxent_cvx.arrays import Floats
from maxent_cvx.errors import ModelError
from maxent_cvx.extras import Deferred
from maxent_cvx.model.binding import Binder
from maxent_cvx.model.data import Data, Long
from maxent_cvx.model.expressions import Expression
from maxent_cvx.model.rows import RowLabels
from maxent_cvx.model.violations import table_cells
from maxent_cvx.report.account import Account

frames = Deferred("maxent_cvx.files.frames")  # a summary needs no file formats


def compare(account: Account, expression: Expression, other: Data | None) -> Any:
    import pandas as pd

    if other is not None:
        account.statement.program.layout.require_in_memory("A comparison with another table")
        rows, before, after = _against(account, expression, other)
    elif account.prior is not None:
        rows, (before, after) = account.statement.bind(expression).rows, account.change(expression)
    else:
        raise ModelError(f"{account.why_no_prior} Pass a table or a solution as other.", option="other")
    columns = {"before": before, "after": after, "change": after - before}
    index = frames.to_series(rows.labelled(after), copy=False).index if rows.axes else [expression.text]
    return pd.DataFrame({name: np.ravel(rows.labelled(x).values) for name, x in columns.items()}, index)


def labelled_value(account: Account, expression: Expression) -> Any:
    """In the form that `to_pandas` gives a table, but for one number, and for the cells that a mask picks."""
    rows, values = account.statement.bind(expression).rows, account.value(expression)
    if not rows.axes:
        return float(values[0])
    data = rows.labelled(values)
    if rows.masked:
        return frames.to_series(data)
    return frames.to_pandas(replace(data, sparse_shape=rows.shape) if isinstance(data, Long) else data)


def _against(account: Account, expression: Expression, other: Data) -> tuple[RowLabels, Floats, Floats]:
    """Sparse tables are compared on the cells that either stores."""
    own, (after, _) = account.statement.program.layout, account.cells(None)
    layout, before = table_cells(account.statement, other)
    if not np.isfinite(before).all():
        raise ModelError(
            "The other table has a missing or infinite cell. Give a number for each.", option="other"
        )
    if layout is not own:
        after = np.append(after, 0)[own.locate(layout.coords(np.arange(layout.size)))]
    axes, title = account.statement.axes, getattr(expression, "text", "")
    bound = Binder(axes, layout, lambda: (before == 0) & (after == 0), title).bind(expression)
    return bound.rows, bound(before), bound(after)
