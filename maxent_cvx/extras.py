"""Imports of the libraries that only some jobs need."""

from __future__ import annotations

import importlib
from typing import Any

from maxent_cvx.errors import ModelError


class Deferred:
    """A module that is imported when one of its names is first read."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(importlib.import_module(self._module), name))


def require(module: str, extra: str | None, job: str = "This") -> Any:
    """Import a module, or say how to install it. `extra` is None for a core dependency."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        library = module.partition(".")[0]
        by_extra = (
            f', or the {extra} extra: pip install ".[{extra}]" in a clone of maxent-cvx' if extra else ""
        )
        raise ModelError(
            f"{job} needs {library}, which is not installed. Install it with pip install {library}{by_extra}."
        ) from error
