"""The command line. Only the command that is asked for is imported, so that --help starts at once."""

from __future__ import annotations

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from typing import Any, NoReturn

from maxent_cvx import __version__
from maxent_cvx.errors import InfeasibleError, MaxEntError, ModelError, UnboundedError, suggestion
from maxent_cvx.extras import require
from maxent_cvx.limits import memory_refusal
from maxent_cvx.options import option_syntax

# Each is a module here, with add_arguments(parser) and run(arguments).
COMMANDS = {
    "solve": "solve a scenario, print its summary and write its table",
    "fit": "fit a table to row and column totals, with no scenario file",
    "rake": "weight records to known totals or shares",
    "synthesize": "fill zones with whole households that fit their controls",
    "test": "run scenarios as a regression suite",
    "schema": "print the JSON Schema of scenario files",
}
_EXIT_CODES: dict[type, int] = {KeyboardInterrupt: 130, BrokenPipeError: 141}  # as a shell has them
_EXIT_CODES |= {OSError: 2, ModelError: 2, InfeasibleError: 3, UnboundedError: 3, MaxEntError: 4}
_CLOSING = """\
examples:
  maxent-cvx fit --rows origins.csv --cols destinations.csv --prior old.csv -o new.csv
  maxent-cvx solve scenario.yaml -o table.xlsx --report page.html

exit codes:
  0 done, 1 an expectation failed, 2 invalid input, 3 infeasible or unbounded, 4 not solved"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may be beyond the terminal's encoding
    try:
        with memory_refusal(), option_syntax("--"), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(message)
            arguments = _parse(list(sys.argv[1:] if argv is None else argv))
            with _cluster(vars(arguments).get("scheduler")):
                code: int = arguments.run(arguments)
        sys.stdout.flush()
        return code
    except SystemExit as stop:
        return int(stop.code or 0)
    except (MaxEntError, OSError, KeyboardInterrupt) as error:
        if not isinstance(error, BrokenPipeError):
            _say(str(error) or "interrupted")
        return next(code for kind, code in _EXIT_CODES.items() if isinstance(error, kind))
    finally:
        try:
            sys.stdout.flush()
        except OSError:  # drop what cannot be written, or Python would try again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _cluster(address: str | None) -> Any:
    """A context in which Dask's work goes to that scheduler."""
    try:
        return require("distributed", "dask", "--scheduler").Client(address) if address else nullcontext()
    except (OSError, ValueError) as error:
        raise ModelError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, or leave out "
            "--scheduler to work on this machine."
        ) from error


def _say(message: object) -> None:
    print(f"maxent-cvx: {message}", file=sys.stderr)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nFor the options, run: {self.prog} --help\n")


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="maxent-cvx",
        description="State what you know about a table, and get the most likely one, with a certificate.",
        epilog=_CLOSING,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"maxent-cvx {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    chosen: argparse.ArgumentParser = parser
    for name, purpose in COMMANDS.items():
        sentence = f"{purpose[0].upper()}{purpose[1:]}."
        command = commands.add_parser(name, help=purpose, description=sentence, allow_abbrev=False)
        if argv[:1] == [name]:
            module, chosen = import_module(f"{__name__}.{name}"), command
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    if not argv:
        parser.exit(2, parser.format_help())
    if chosen is parser and not argv[0].startswith("-"):
        parser.error(f"There is no command {argv[0]!r}. {suggestion(argv[0], COMMANDS)}")
    arguments, unknown = parser.parse_known_args(argv)
    if unknown and unknown[0].startswith("-"):
        flag = unknown[0].partition("=")[0]
        chosen.error(f"There is no option {flag}. {suggestion(flag, chosen._option_string_actions)}")
    if unknown:
        chosen.error(f"{unknown[0]!r} is one argument too many.")
    return arguments
