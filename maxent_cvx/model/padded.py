"""A table that is stored as a list of cells for speed, though its users see it in full."""

from __future__ import annotations

from typing import Any

import numpy as np

from maxent_cvx.core.layout import ListLayout


class PaddedLayout(ListLayout):
    """The cells that are not stored are shown as zeros."""

    def export(self, cells: Any) -> Any:
        table = np.zeros(self.shape, cells.dtype)
        table[self.stored] = cells
        table.flags.writeable = cells.flags.writeable
        return table
