"""A progress bar that appears only once the work has proved long."""

from __future__ import annotations

import sys
import time
from typing import Any, Self

QUIET_SECONDS = 1.0


class Progress:
    """`wanted` is True for a bar at once, False for none, None for one on long work in a terminal or notebook."""

    def __init__(self, title: str, wanted: bool | None) -> None:
        self._title, self._wanted = title, wanted
        self._bar: Any = None
        self._due = time.monotonic() + (0 if wanted else QUIET_SECONDS)

    def is_due(self) -> bool:
        return self._wanted is not False and time.monotonic() >= self._due

    def show(self, share: float, detail: str = "") -> None:
        """Report that this share of the work is done."""
        if not self.is_due():
            return
        if self._bar is None:
            if not (self._wanted or "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
                self._wanted = False
                return
            from tqdm.auto import tqdm

            shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
            self._bar = tqdm(total=1.0, desc=self._title, bar_format=shape, leave=False)
        self._bar.set_postfix_str(detail, refresh=False)
        self._bar.update(min(max(share, self._bar.n), 1.0) - self._bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
