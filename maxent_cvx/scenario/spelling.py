"""Messages name options as Python spells them. These respell them for a scenario or the command line."""

from __future__ import annotations

import re

_OPTION = re.compile(
    r"\b(signed|integer|method|solver|tol|time_limit|cross_check|objective|match|blank|totals|layout|repeated)"
    r"=(?:'(\w+)'|\"(\w+)\"|([\w.+-]*\w))"
)
_AXES = re.compile(r"(axes=\(rows, columns\) or )?axes=\{name: labels(, \.\.\.)?\}")


def in_scenario(message: str) -> str:
    def entry(found: re.Match[str]) -> str:
        value = found[2] or found[3] or found[4]
        return f"'{found[1]}: {value.lower() if value in ('True', 'False') else value}'"

    return _AXES.sub("'axes:' with the labels of each axis", _OPTION.sub(entry, message))


def as_flags(message: str) -> str:
    def flag(found: re.Match[str]) -> str:
        name, value = found[1].replace("_", "-"), found[2] or found[3] or found[4]
        return {"True": f"--{name}", "False": f"--no-{name}"}.get(value, f"--{name} {value}")

    return _OPTION.sub(flag, message)
