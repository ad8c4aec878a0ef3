"""Flags made from the declared options, and the types of other flags' values."""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from maxent_cvx.file_options import ReadOptions
from maxent_cvx.options import Options, OptionSet, ReportOptions, RoundingOptions, SamplingOptions, described


class Share(float):
    """A standard deviation that is a share of its value."""


def spread(text: str) -> float | Path:
    try:
        return Share(float(text[:-1]) / 100) if text.endswith("%") else float(text)
    except ValueError:
        if not Path(text).suffix:
            raise ArgumentTypeError(f"write 2.5, 5% or the name of a file, not {text!r}") from None
        return Path(text)


def assignment(text: str) -> tuple[str, str]:
    name, _, value = map(str.strip, text.partition("="))
    if not (name and value):
        raise ArgumentTypeError(f"write NAME=VALUE, as in year=2030, not {text!r}")
    return name, value


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


_KINDS: dict[str, tuple[str, dict[str, Any]]] = {
    "text": ("TEXT", {}),
    "texts": ("TEXT", {"action": "extend", "nargs": "+"}),
    "number": ("X", {"type": float}),
    "integer": ("N", {"type": count}),
    "flag": ("", {"action": BooleanOptionalAction}),
}


def add_options(
    add: Callable[..., None], options: type[OptionSet], prefix: str = "", without: Collection[str] = ()
) -> None:
    """A flag for each option that is not an array. `prefix` begins each, as "output-" does --output-sheet."""
    for name, about in options.declared().items():
        if about["kind"] in _KINDS and name not in without:
            flag = "--seed " * (name == "random_state") + f"--{prefix}{name}".replace("_", "-")
            text = SUPPRESS if prefix and options is ReadOptions else described(about)  # they would repeat
            value, more = _KINDS[about["kind"]]
            add(f"[{flag} {value}]", text, dest=f"{options.__name__} {prefix}{name}", **more)


def chosen(arguments: Namespace, options: type[OptionSet], prefix: str = "") -> dict[str, Any]:
    """The options that were given."""
    values = {name: vars(arguments).get(f"{options.__name__} {prefix}{name}") for name in options.declared()}
    return {name: value for name, value in values.items() if value is not None}


def run_options(arguments: Namespace) -> dict[str, Any]:
    """Those given that say how to run a job."""
    sets = (Options, RoundingOptions, ReportOptions, SamplingOptions)
    return {name: value for options in sets for name, value in chosen(arguments, options).items()}
