"""Flags made from the declared options, and the input files that they apply to."""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from maxent_cvx.files import ReadOptions
from maxent_cvx.files.formats import FORMATS, format_of
from maxent_cvx.options import OptionSet, described
from maxent_cvx.scenario.jobs import DataFile


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


_KINDS: dict[str, dict[str, Any]] = {
    "text": {"metavar": "TEXT"},
    "texts": {"metavar": "TEXT", "action": "extend", "nargs": "+"},
    "number": {"metavar": "X", "type": float},
    "integer": {"metavar": "N", "type": count},
    "flag": {"action": BooleanOptionalAction},
}
_ALIASES = {"--random-state": ["--seed"]}
_OF_SOME_FORMATS = {option for form in FORMATS.values() for option in form.options}


def add_options(
    group: Any, options: type[OptionSet], prefix: str = "", without: Collection[str] = ()
) -> None:
    """A flag for each option that is not an array. `prefix` begins each, as "output-" does --output-sheet."""
    for name, about in options.declared().items():
        if about["kind"] in _KINDS and name not in without:
            flag = f"--{prefix}{name}".replace("_", "-")
            text = SUPPRESS if prefix and options is ReadOptions else described(about)  # see add_reading
            dest = f"{options.__name__} {prefix}{name}"
            group.add_argument(*_ALIASES.get(flag, ()), flag, dest=dest, help=text, **_KINDS[about["kind"]])


def chosen(arguments: Namespace, options: type[OptionSet], prefix: str = "") -> dict[str, Any]:
    """The options that were given."""
    values = {name: vars(arguments).get(f"{options.__name__} {prefix}{name}") for name in options.declared()}
    return {name: value for name, value in values.items() if value is not None}


def add_reading(parser: ArgumentParser, inputs: Sequence[str], without: Collection[str] = ()) -> None:
    """The options of reading: for all of the named inputs, and for each one."""
    about = (
        f"Each applies to every input that can take it. For one input, put its name first: --{inputs[0]}-sheet. "
        f"A block of cells is always given so: --{inputs[0]}-range B3:K12."
    )
    group = parser.add_argument_group("reading", about)
    add_options(group, ReadOptions, without=["range", *without])
    for name in inputs:
        add_options(group, ReadOptions, f"{name}-", without=without)


def input_file(arguments: Namespace, name: str, without: Collection[str] = ()) -> DataFile:
    """One input, with its own flags over those for all inputs that suit it. Its path may be None."""
    path = vars(arguments)[name.replace("-", "_")]
    path = path if isinstance(path, Path) else None
    shared = {key: value for key, value in chosen(arguments, ReadOptions).items() if key not in without}
    return DataFile(path, suited(shared, path) | chosen(arguments, ReadOptions, f"{name}-"))


def suited(options: Mapping[str, Any], path: Path | None) -> dict[str, Any]:
    """Without those that only other formats take."""
    foreign = _OF_SOME_FORMATS.difference(format_of(path, {}).options if path else ())
    return {key: value for key, value in options.items() if key not in foreign}
