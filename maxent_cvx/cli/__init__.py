"""The command line. Only the command that is asked for is imported."""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from typing import Any

from maxent_cvx.cli.parser import COMMANDS, parse
from maxent_cvx.errors import InfeasibleError, MaxEntError, ModelError, UnboundedError
from maxent_cvx.extras import require

_EXIT_CODES: dict[type, int] = {KeyboardInterrupt: 130, BrokenPipeError: 141}  # as a shell has them
_EXIT_CODES |= {OSError: 2, ModelError: 2, InfeasibleError: 3, UnboundedError: 3, MaxEntError: 4}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may be beyond the terminal's encoding
    try:
        code = _run(parse(list(sys.argv[1:] if argv is None else argv)))
        sys.stdout.flush()
        return int(code or 0)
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


def _run(arguments: Any) -> Any:
    from maxent_cvx.limits import memory_refusal  # these two would nearly double the time of --help
    from maxent_cvx.options import option_syntax

    with memory_refusal(), option_syntax("--"), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _say(message)
        with _cluster(vars(arguments).get("scheduler")):
            module = import_module(f"{__name__}.{COMMANDS[arguments.command][0]}")
            return getattr(module, arguments.command)(arguments)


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
