"""`maxent-cvx fit`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from maxent_cvx.cli import flags
from maxent_cvx.cli.delivery import Delivery
from maxent_cvx.cli.matching import labelled_like, require_same_way_round, with_gaps_noted
from maxent_cvx.errors import InfeasibleError, ModelError
from maxent_cvx.files import ReadOptions, read_data
from maxent_cvx.files.formats import FORMATS, format_of
from maxent_cvx.model.constraints import Constraint, symmetric
from maxent_cvx.model.data import Data
from maxent_cvx.model.expressions import col_sum, diagonal, row_sum
from maxent_cvx.problem import Problem
from maxent_cvx.scenario.jobs import Destination
from maxent_cvx.scenario.spelling import as_flags
from maxent_cvx.scenario.table_job import TableJob

_INPUTS = ("rows", "cols", "prior")
_OF_SOME_FORMATS = {option for form in FORMATS.values() for option in form.options}
_READING = (
    "Each applies to every input that can take it. For one input, write --rows-OPTION, --cols-OPTION or "
    "--prior-OPTION, as in --rows-column trips. A block of cells is always given so: --prior-range B3:K12."
)
_TRUST = "To let totals move as little as they must, add --trust rows, --trust cols or --trust neither."


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s --rows R --cols C [--prior P] [-o OUT] [options]"
    add = parser.add_argument_group("what is known").add_argument
    add("--rows", type=Path, required=True, metavar="R", help="a file with the total of each row")
    add("--cols", type=Path, required=True, metavar="C", help="a file with the total of each column")
    add("--prior", type=Path, metavar="P", help="an earlier or guessed table; a 0 is an impossible cell")
    add("--trust", choices=("rows", "cols", "neither"), help="if the totals disagree: which must not move")
    add("--signed", action="store_true", help="let cells be negative, each with its sign in the prior")
    add("--symmetric", action="store_true", help="the table equals its transpose")
    add("--zero-diagonal", action="store_true", help="nothing goes from a label to itself")
    flags.add_shared(parser)
    reading = parser.add_argument_group("reading", _READING)
    flags.add_file_options(reading, ReadOptions, without=["range"])
    for name in _INPUTS:
        flags.add_file_options(reading, ReadOptions, f"{name}_", hidden=True)


def run(arguments: Namespace) -> int:
    title = f"Fit to {arguments.rows.name} and {arguments.cols.name}"
    delivery = Delivery(arguments, title, arguments.report, as_flags)
    with delivery.explaining():
        job = flags.with_flags(TableJob(_problem(arguments)), arguments)
        inputs = [path for name in _INPUTS if (path := vars(arguments)[name])]
        try:
            delivery.deliver(job, flags.destination(arguments, Destination()), inputs)
        except InfeasibleError as error:
            if arguments.trust or arguments.integer or arguments.rounded:
                raise
            raise InfeasibleError(f"{error}\n{_TRUST}", error.conflict) from error
    return 0


def _problem(arguments: Namespace) -> Problem:
    rows, cols = _read(arguments, "rows", 1), _read(arguments, "cols", 1)
    prior = labelled_like(_read(arguments, "prior", 2), rows, cols) if arguments.prior else None
    if prior is not None:
        stated_way = {"keys", "transpose"} & set(_options(arguments, "prior", 2))
        require_same_way_round(prior, rows, cols, by_headings=not stated_way)
        rows = with_gaps_noted(rows, prior.labels[0], "row")
        cols = with_gaps_noted(cols, prior.labels[1], "column")
    constraints: list[Constraint] = []
    for side, margin, totals in (("rows", row_sum(), rows), ("cols", col_sum(), cols)):
        stated = margin == totals if arguments.trust in (None, side) else margin.near(totals)
        constraints.append(stated.named("row margin" if side == "rows" else "column margin"))
    if arguments.symmetric:
        constraints.append(symmetric().named("symmetry"))
    if arguments.zero_diagonal:
        constraints.append((diagonal() == 0).named("zero diagonal"))
    return Problem(constraints, prior=prior, signed=arguments.signed)


def _read(arguments: Namespace, name: str, ndim: int) -> Data:
    try:
        return read_data(vars(arguments)[name], ndim=ndim, **_options(arguments, name, ndim))
    except ModelError as error:
        raise ModelError(as_flags(str(error), f"--{name}-")) from error


def _options(arguments: Namespace, name: str, ndim: int) -> dict[str, Any]:
    """One input's own flags, over those for all inputs that suit it."""
    options: dict[str, Any] = flags.file_options(arguments, ReadOptions)
    if options:
        foreign = _OF_SOME_FORMATS - set(format_of(vars(arguments)[name], {}).options)
        foreign |= {"square", "transpose"} if ndim == 1 else set()
        options = {option: value for option, value in options.items() if option not in foreign}
    return options | flags.file_options(arguments, ReadOptions, f"{name}_")
