"""Each module here is a closed form, found by being here. It has a `RANK`, and the lowest is tried first.

Its `attempts(facts)` yields each `Answer(table, facts.multipliers(…), rule)` that may be right, or `Declined(reason)`.
`analytic.solve` checks each against the constraints. It asks no form where the structure alone rules them all out.
"""

from importlib import import_module
from pkgutil import iter_modules

FORMS = sorted((import_module(f"{__name__}.{m.name}") for m in iter_modules(__path__)), key=lambda m: m.RANK)
