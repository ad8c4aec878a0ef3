"""Each module here is a closed form, found by being here. It has a `RANK`, and the lowest is tried first.

Its `attempts(facts)` yields tables that may be the answer, or the reason for giving up on one.
"""

from importlib import import_module
from pkgutil import iter_modules

FORMS = sorted((import_module(f"{__name__}.{m.name}") for m in iter_modules(__path__)), key=lambda m: m.RANK)
