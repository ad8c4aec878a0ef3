"""A function for each command, which adds its flags. This imports no library, so that --help starts at once."""

from __future__ import annotations

import argparse
from argparse import ArgumentParser
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NoReturn

from maxent_cvx import options
from maxent_cvx.file_options import RECORD_OPTIONS, ReadOptions, WriteOptions
from maxent_cvx.options import OptionSet

SIDES = {"rows": "row margin", "cols": "column margin"}
FIT_INPUTS = ("rows", "cols", "prior", "rows-sd", "cols-sd", "prior-sd")
_KINDS: dict[str, tuple[str, dict[str, Any]]] = {
    "text": ("TEXT", {}),
    "texts": ("TEXT", {"action": "extend", "nargs": "+"}),
    "number": ("X", {"type": float}),
    "integer": ("N", {"type": lambda x: int(x) if x.isdecimal() else _refuse("a whole number from 0", x)}),
    "flag": ("", {"action": argparse.BooleanOptionalAction}),
}


class _Heading:
    """The flags under one heading of the help."""

    def __init__(self, parser: ArgumentParser, title: str, about: str | None = None) -> None:
        self._group = parser.add_argument_group(title, about)

    def __call__(self, usage: str, help: str, type: Any = str, **more: Any) -> None:
        """Add a flag, given as its usage shows it: "--rows R", or "[--prior P]" if it is optional."""
        words = usage.strip("[]").split()
        flags, value = [x for x in words if x[0] == "-"], " ".join(x for x in words if x[0] != "-")
        more = {"metavar": value, "type": type, **more} if value else more or {"action": "store_true"}
        self._group.add_argument(*flags, help=help, required=usage[0] != "[", **more)

    def options(self, declared: type[OptionSet], prefix: str = "", without: Collection[str] = ()) -> None:
        """Add a flag for each option that is not an array. `prefix` begins each, as in --output-sheet."""
        for name, about in declared.declared().items():
            if about["kind"] in _KINDS and name not in without:
                flag = "--seed " * (name == "random_state") + f"--{prefix}{name}".replace("_", "-")
                is_repeat = prefix and declared is ReadOptions
                text = argparse.SUPPRESS if is_repeat else options.described(about)
                value, more = _KINDS[about["kind"]]
                self(f"[{flag} {value}]", text, dest=f"{declared.__name__} {prefix}{name}", **more)


def _refuse(wanted: str, text: str) -> NoReturn:
    raise argparse.ArgumentTypeError(f"write {wanted}, not {text!r}")


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = map(str.strip, text.partition("="))
    return (name, value) if name and value else _refuse("NAME=VALUE, as in year=2030", text)


def _sd(text: str) -> tuple[float, bool] | Path:
    """A number and whether it is a percentage, or a file."""
    try:
        return float(text.removesuffix("%")), text.endswith("%")
    except ValueError:
        return Path(text) if Path(text).suffix else _refuse("2.5, 5% or the name of a file", text)


def _outputs(parser: ArgumentParser) -> None:
    add = _Heading(parser, "output")
    add("[-o --output OUT]", "the file to write, in the format of its extension; - for CSV on stdout", Path)
    add("[--report PAGE.html]", "write a page about the answer, or the conflict", Path)
    add("[--json]", "print the result, or the error, as JSON")
    add("[-q --quiet]", "print no summary")
    add.options(options.ReportOptions)
    add.options(WriteOptions, "output-")


def _solving(parser: ArgumentParser) -> None:
    _outputs(parser)
    add = _Heading(parser, "solving")
    add.options(options.Options)
    add.options(options.RoundingOptions)
    add("[--save-multipliers FILE.json]", "save them; a stopped solve's go to FILE.unfinished.json", Path)
    add("[--start FILE.json]", "start from saved multipliers", Path, dest="Options start")
    add("[--scheduler ADDRESS]", "the Dask cluster for a table larger than memory")
    about = "EXPR is as in a scenario, such as row_sum or '{cell: {at: [Oslo, Alta]}}'. By default, cells."
    add = _Heading(parser, "questions", about)
    for kind, text in options.QUESTIONS.items():
        add(f"[--{kind} EXPR]", text, nargs="?", const="cells")
        add(f"[--{kind}-output FILE]", "write that to a file", Path)


def solve(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s SCENARIO [-o OUT] [--json] [--report PAGE.html] [options]"
    parser.add_argument("scenario", type=Path, metavar="SCENARIO", help="a YAML file, which flags override")
    about = "replace the value of NAME under 'define'; VALUE is YAML. It may be repeated"
    parser.add_argument("--set", type=_assignment, action="append", metavar="NAME=VALUE", help=about)
    _solving(parser)
    about = "For a scenario with 'joint:', -o writes samples, and --method takes the methods of a joint."
    _Heading(parser, "joint distributions", about).options(options.SamplingOptions)


def fit(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s --rows R --cols C [--prior P] [-o OUT] [options]"
    add = _Heading(parser, "what is known", "An SD is a number, a share of each value such as 5%, or a file.")
    add("--rows R", "a file with the total of each row", Path)
    add("--cols C", "a file with the total of each column", Path)
    add("[--prior P]", options.ProblemOptions.declared()["prior"]["help"], Path)
    add("[--trust SIDE]", "which totals must not move: %(choices)s", choices=(*SIDES, "neither"))
    add("[--prior-sd SD]", "how far each cell of the prior may be off", _sd)
    for side, name in SIDES.items():
        add(f"[--{side}-sd SD]", f"take the {name} as measured, with this standard deviation", _sd)
    add("[--symmetric]", "the table equals its transpose")
    add("[--zero-diagonal]", "nothing goes from a label to itself")
    add.options(options.ProblemOptions)
    _solving(parser)
    _reading(parser, FIT_INPUTS)


def rake(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s --records R --targets T [--weight COLUMN] [--by COLUMN] -o OUT [options]"
    add = _records(parser, ["targets"], "[--id COLUMN]")
    add("--targets T", "a file with the columns variable, level, and count, percent or share", Path)
    add("[--by COLUMN]", "rake each group of this column separately")
    about = "limits on a weight, as multiples of its design weight"
    add("[--bounds X]", about, float, nargs=2, metavar=("LOW", "HIGH"))
    add("[--replicates COLUMN]", "replicate weights, each of which is raked too", nargs="+")
    add("[--name COLUMN]", "the heading of the new weights; by default, %(default)s", default="raked_weight")


def synthesize(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s --records R --id COLUMN --zones Z --total COLUMN --controls C -o OUT"
    add = _records(parser, ["zones", "controls"], "--id COLUMN")
    add("--zones Z", "a file with each zone, its larger areas and its total", Path)
    add("--total COLUMN", "the zones' exact numbers of households")
    about = "files, each with a level of geography, then variable, level, count and optionally sd"
    add("--controls C", about, Path, action="extend", nargs="+")
    add("[--sampling-area COLUMN]", "a column of the zones and the records; a zone draws only on its own")
    add("[--cap X]", "the most copies of a record, as a multiple of its weight", float)
    add("[--members-output FILE]", "where the persons go; by default, OUT with _members in its name", Path)
    add("[--fit-output FILE]", "write each control with its target and its value", Path)
    add.options(options.RoundingOptions, without=["rounded"])


def _records(parser: ArgumentParser, inputs: list[str], id_usage: str) -> _Heading:
    """The flags of both commands on records. Gives the group of what is known."""
    add = _Heading(parser, "what is known")
    add("--records R", "a file with a row for each record", Path)
    add("[--weight COLUMN]", "the records' weights; by default, 1")
    add(id_usage, "the records' ids, by which their members refer to them")
    add("[--members M]", "a file with a row for each person; its variables count persons", Path)
    _outputs(parser)
    _Heading(parser, "solving").options(options.Options, without=["integer"])
    _reading(parser, ["records", *inputs, "members"], [*ReadOptions.declared().keys() - RECORD_OPTIONS])
    return add


def _reading(parser: ArgumentParser, inputs: Sequence[str], without: Sequence[str] = ()) -> None:
    about = (
        f"Each applies to every input that can take it. For one input, put its name first: --{inputs[0]}-sheet. "
        f"A block of cells is always given so: --{inputs[0]}-range B3:K12."
    )
    add = _Heading(parser, "reading", about)
    add.options(ReadOptions, without=["range", *without])
    for name in inputs:
        add.options(ReadOptions, f"{name}-", without)


def test(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a scenario, or a folder of them")
    add = _Heading(parser, "testing")
    add("[--all-engines]", "run every engine that applies, and compare their answers")
    add("[--record]", "keep each answer as the baseline that later runs must match")
    add("[--junit --junit-xml FILE.xml]", "write the results as JUnit XML", Path)
    add("[-q --quiet]", "list only the scenarios that do not pass")


def schema(parser: ArgumentParser) -> None:
    """It has none."""
