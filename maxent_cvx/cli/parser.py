"""Every command's flags. This imports no library, so that --help starts at once."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from maxent_cvx import __version__, options
from maxent_cvx.cli.flags import add_options, assignment, spread
from maxent_cvx.errors import suggestion
from maxent_cvx.file_options import RECORD_OPTIONS, ReadOptions, WriteOptions

SIDES = {"rows": "row margin", "cols": "column margin"}
FIT_INPUTS = ("rows", "cols", "prior", "rows-sd", "cols-sd", "prior-sd")
_CLOSING = """\
examples:
  maxent-cvx fit --rows origins.csv --cols destinations.csv --prior old.csv -o new.csv
  maxent-cvx solve scenario.yaml -o table.xlsx --report page.html

exit codes:
  0 done, 1 an expectation failed, 2 invalid input, 3 infeasible or unbounded, 4 not solved"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nFor the options, run: {self.prog} --help\n")


def parse(argv: list[str]) -> argparse.Namespace:
    about = "State what you know about a table, and get the most likely one, with a certificate."
    layout = argparse.RawDescriptionHelpFormatter
    parser = _Parser(prog="maxent-cvx", description=about, epilog=_CLOSING, formatter_class=layout)
    parser.add_argument("--version", action="version", version=f"maxent-cvx {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command", required=True)
    for name, (purpose, add_flags) in _COMMANDS.items():
        sentence = f"{purpose[0].upper()}{purpose[1:]}."
        add_flags(commands.add_parser(name, help=purpose, description=sentence, allow_abbrev=False))
    if not argv:
        parser.exit(2, parser.format_help())
    if argv[0] not in _COMMANDS and not argv[0].startswith("-"):
        parser.error(f"There is no command {argv[0]!r}. {suggestion(argv[0], _COMMANDS)}")
    (arguments, unknown), chosen = parser.parse_known_args(argv), commands.choices.get(argv[0], parser)
    if unknown and unknown[0].startswith("-"):
        flag = unknown[0].partition("=")[0]
        chosen.error(f"There is no option {flag}. {suggestion(flag, chosen._option_string_actions)}")
    if unknown:
        chosen.error(f"{unknown[0]!r} is one argument too many.")
    return arguments


def _group(parser: _Parser, title: str, about: str | None = None) -> Callable[..., None]:
    """A function that adds a flag, given as its usage shows it: "--rows R", or "[--prior P]" if optional."""
    group = parser.add_argument_group(title, about)

    def add(usage: str, help: str, type: Any = str, **more: Any) -> None:
        words = usage.strip("[]").split()
        flags, value = [x for x in words if x[0] == "-"], " ".join(x for x in words if x[0] != "-")
        more = {"metavar": value, "type": type, **more} if value else more or {"action": "store_true"}
        group.add_argument(*flags, help=help, required=usage[0] != "[", **more)

    return add


def _outputs(parser: _Parser) -> None:
    add = _group(parser, "output")
    add("[-o --output OUT]", "the file to write, in the format of its extension; - for CSV on stdout", Path)
    add("[--report PAGE.html]", "write a page about the answer, or the conflict", Path)
    add("[--json]", "print the result, or the error, as JSON")
    add("[-q --quiet]", "print no summary")
    add_options(add, options.ReportOptions)
    add_options(add, WriteOptions, "output-")


def _solving(parser: _Parser) -> None:
    _outputs(parser)
    add = _group(parser, "solving")
    add_options(add, options.Options)
    add_options(add, options.RoundingOptions)
    add("[--save-multipliers FILE.json]", "save them; a stopped solve's go to FILE.unfinished.json", Path)
    add("[--start FILE.json]", "start from saved multipliers", Path)
    add("[--scheduler ADDRESS]", "the Dask cluster for a table larger than memory")
    about = "EXPR is as in a scenario, such as row_sum or '{cell: {at: [Oslo, Alta]}}'. By default, cells."
    add = _group(parser, "questions", about)
    for kind, text in options.QUESTIONS.items():
        add(f"[--{kind} EXPR]", text, nargs="?", const="cells")
        add(f"[--{kind}-output FILE]", "write that to a file", Path)


def _solve(parser: _Parser) -> None:
    parser.usage = "%(prog)s SCENARIO [-o OUT] [--json] [--report PAGE.html] [options]"
    parser.add_argument("scenario", type=Path, metavar="SCENARIO", help="a YAML file, which flags override")
    about = "replace the value of NAME under 'define'; VALUE is YAML. It may be repeated"
    parser.add_argument("--set", type=assignment, action="append", metavar="NAME=VALUE", help=about)
    _solving(parser)
    about = "For a scenario with 'joint:', -o writes samples, and --method takes the methods of a joint."
    add_options(_group(parser, "joint distributions", about), options.SamplingOptions)


def _fit(parser: _Parser) -> None:
    parser.usage = "%(prog)s --rows R --cols C [--prior P] [-o OUT] [options]"
    add = _group(parser, "what is known", "An SD is a number, a share of each value such as 5%, or a file.")
    add("--rows R", "a file with the total of each row", Path)
    add("--cols C", "a file with the total of each column", Path)
    add("[--prior P]", options.ProblemOptions.declared()["prior"]["help"], Path)
    add("[--trust SIDE]", "which totals must not move: %(choices)s", choices=(*SIDES, "neither"))
    add("[--prior-sd SD]", "how far each cell of the prior may be off", spread)
    for side, name in SIDES.items():
        add(f"[--{side}-sd SD]", f"take the {name} as measured, with this standard deviation", spread)
    add("[--symmetric]", "the table equals its transpose")
    add("[--zero-diagonal]", "nothing goes from a label to itself")
    add_options(add, options.ProblemOptions)
    _solving(parser)
    _reading(parser, FIT_INPUTS)


def _rake(parser: _Parser) -> None:
    parser.usage = "%(prog)s --records R --targets T [--weight COLUMN] [--by COLUMN] -o OUT [options]"
    add = _records(parser, ["targets"], "[--id COLUMN]")
    add("--targets T", "a file with the columns variable, level, and count, percent or share", Path)
    add("[--by COLUMN]", "rake each group of this column separately")
    about = "limits on a weight, as multiples of its design weight"
    add("[--bounds X]", about, float, nargs=2, metavar=("LOW", "HIGH"))
    add("[--replicates COLUMN]", "replicate weights, each of which is raked too", nargs="+")
    add("[--name COLUMN]", "the heading of the new weights; by default, %(default)s", default="raked_weight")


def _synthesize(parser: _Parser) -> None:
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
    add_options(add, options.RoundingOptions, without=["rounded"])


def _records(parser: _Parser, inputs: list[str], id_usage: str) -> Callable[..., None]:
    """The flags of both commands on records. Gives the function that adds another to what is known."""
    add = _group(parser, "what is known")
    add("--records R", "a file with a row for each record", Path)
    add("[--weight COLUMN]", "the records' weights; by default, 1")
    add(id_usage, "the records' ids, by which their members refer to them")
    add("[--members M]", "a file with a row for each person; its variables count persons", Path)
    _outputs(parser)
    add_options(_group(parser, "solving"), options.Options, without=["integer"])
    _reading(parser, ["records", *inputs, "members"], [*ReadOptions.declared().keys() - RECORD_OPTIONS])
    return add


def _reading(parser: _Parser, inputs: Sequence[str], without: Sequence[str] = ()) -> None:
    about = (
        f"Each applies to every input that can take it. For one input, put its name first: --{inputs[0]}-sheet. "
        f"A block of cells is always given so: --{inputs[0]}-range B3:K12."
    )
    add = _group(parser, "reading", about)
    add_options(add, ReadOptions, without=["range", *without])
    for name in inputs:
        add_options(add, ReadOptions, f"{name}-", without)


def _test(parser: _Parser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a scenario, or a folder of them")
    add = _group(parser, "testing")
    add("[--all-engines]", "run every engine that applies, and compare their answers")
    add("[--record]", "keep each answer as the baseline that later runs must match")
    add("[--junit --junit-xml FILE.xml]", "write the results as JUnit XML", Path)
    add("[-q --quiet]", "list only the scenarios that do not pass")


# Each is also a module here, whose run(arguments) gives the exit code, or None for 0.
_COMMANDS: dict[str, tuple[str, Callable[[_Parser], None]]] = {
    "solve": ("solve a scenario, print its summary and write its table", _solve),
    "fit": ("fit a table to row and column totals, with no scenario file", _fit),
    "rake": ("weight records to known totals or shares", _rake),
    "synthesize": ("fill zones with whole households that fit their controls", _synthesize),
    "test": ("run scenarios as a regression suite", _test),
    "schema": ("print the JSON Schema of scenario files, for completion in an editor", lambda _: None),
}
