"""The commands, and the parser of their arguments. Only a command that is named gets its flags."""

from __future__ import annotations

import argparse
from importlib import import_module
from typing import NoReturn

from maxent_cvx import __version__
from maxent_cvx.errors import suggestion

# Each is a function in a module here, which takes the arguments and gives the exit code, or None for 0.
COMMANDS: dict[str, tuple[str, str]] = {
    "solve": ("scenarios", "solve a scenario, print its summary and write its table"),
    "fit": ("fit", "fit a table to row and column totals, with no scenario file"),
    "rake": ("records", "weight records to known totals or shares"),
    "synthesize": ("records", "fill zones with whole households that fit their controls"),
    "test": ("scenarios", "run scenarios as a regression suite"),
    "schema": ("scenarios", "print the JSON Schema of scenario files, for completion in an editor"),
}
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
    for name, (_, purpose) in COMMANDS.items():
        sentence = f"{purpose[0].upper()}{purpose[1:]}."
        command = commands.add_parser(name, help=purpose, description=sentence, allow_abbrev=False)
        if name in argv:  # there are hundreds of flags in all
            getattr(import_module(f"{__package__}.flags"), name)(command)
    if not argv:
        parser.exit(2, parser.format_help())
    if argv[0] not in COMMANDS and not argv[0].startswith("-"):
        parser.error(f"There is no command {argv[0]!r}. {suggestion(argv[0], COMMANDS)}")
    arguments, unknown = parser.parse_known_args(argv)
    chosen = commands.choices.get(argv[0], parser)
    if unknown and unknown[0].startswith("-"):
        flag = unknown[0].partition("=")[0]
        chosen.error(f"There is no option {flag}. {suggestion(flag, chosen._option_string_actions)}")
    if unknown:
        chosen.error(f"{unknown[0]!r} is one argument too many.")
    return arguments
