"""Messages name options as Python spells them. These respell them for a scenario or the command line."""

from __future__ import annotations

import re
from dataclasses import fields

from maxent_cvx.files.options import ReadOptions

_READING = "|".join(option.name for option in fields(ReadOptions))
_SOLVING = "signed|integer|method|solver|tol|time_limit|cross_check|objective|match"
# A label in a message is in quotes, and so stays as it is, even if it looks like method=1.
_SETTING = re.compile(
    r"""(?<![\w=])(?:'[^'\n]*'|"[^"\n]*")|"""
    rf"""\b({_SOLVING}|{_READING})=('[^'\n]*'|"[^"\n]*"|True|False|\d(?:[\d.e+-]*\d)?)"""
)
_MENTION = re.compile(rf"(?<=\boption)s? (?:{_READING})\b(?:(?:,| and| or) (?:{_READING})\b)*(?!=)")
_AXES = re.compile(r"(axes=\(rows, columns\) or )?axes=\{name: labels(, \.\.\.)?\}")


def in_scenario(message: str) -> str:
    def entry(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        value = {"True": "true", "False": "false"}.get(found[2]) or _bare(found[2])
        return f"'{found[1]}: {value}'"

    return _AXES.sub("'axes:' with the labels of each axis", _SETTING.sub(entry, message))


def as_flags(message: str, prefix: str = "--") -> str:
    """`prefix` begins each flag, as --prior- does those of one input."""

    def flag(name: str) -> str:
        return prefix + name.replace("_", "-")

    def setting(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        switches = {"True": flag(found[1]), "False": flag(f"no-{found[1]}")}
        return switches.get(found[2], f"{flag(found[1])} {_bare(found[2])}")

    def mention(found: re.Match[str]) -> str:
        return re.sub(_READING, lambda name: flag(name[0]), found[0])

    return _SETTING.sub(setting, _MENTION.sub(mention, message))


def _bare(value: str) -> str:
    """A word or a number with no quotes, and other text in double ones, which YAML and all shells take."""
    if value[0] not in "'\"":
        return value
    return value[1:-1] if value[1:-1].isidentifier() else f'"{value[1:-1]}"'
