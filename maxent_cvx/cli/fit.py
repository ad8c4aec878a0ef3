"""`maxent-cvx fit`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from maxent_cvx.cli import delivery, flags
from maxent_cvx.errors import InfeasibleError, MaxEntError, ModelError
from maxent_cvx.files import read_data
from maxent_cvx.model.constraints import Constraint, symmetric
from maxent_cvx.model.data import Data
from maxent_cvx.model.expressions import col_sum, diagonal, margin, row_sum
from maxent_cvx.options import Options, ProblemOptions, RoundingOptions, option_syntax
from maxent_cvx.problem import Problem
from maxent_cvx.scenario.jobs import DataFile
from maxent_cvx.scenario.table_job import TableJob

_SIDES = {"rows": "row margin", "cols": "column margin"}
_TRANSPOSE = "Add --transpose to turn the prior round, or --no-transpose if it is right as it lies."
_TRUST = "To let totals move as little as they must, add --trust rows, --trust cols or --trust neither."


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s --rows R --cols C [--prior P] [-o OUT] [options]"
    group = parser.add_argument_group("what is known")
    add = group.add_argument
    add("--rows", type=Path, required=True, metavar="R", help="a file with the total of each row")
    add("--cols", type=Path, required=True, metavar="C", help="a file with the total of each column")
    add("--prior", type=Path, metavar="P", help=ProblemOptions.declared()["prior"]["help"])
    add("--trust", choices=("rows", "cols", "neither"), help="if the totals disagree: which must not move")
    add("--symmetric", action="store_true", help="the table equals its transpose")
    add("--zero-diagonal", action="store_true", help="nothing goes from a label to itself")
    flags.add_options(group, ProblemOptions)
    delivery.add_outputs(parser)
    delivery.add_solving(parser)
    flags.add_reading(parser, [*_SIDES, "prior"])


def run(arguments: Namespace) -> int:
    title = f"Fit to {arguments.rows.name} and {arguments.cols.name}"
    fit = delivery.Delivery(arguments, title, arguments.report)
    options = flags.chosen(arguments, Options) | flags.chosen(arguments, RoundingOptions)
    with fit.explaining():
        inputs = {side: flags.input_file(arguments, side, ["square", "transpose"]) for side in _SIDES}
        inputs["prior"] = flags.input_file(arguments, "prior")
        try:
            fit.deliver(TableJob(_problem(arguments, inputs)), inputs.values())
        except MaxEntError as error:
            is_exact = not (arguments.trust or options.get("integer") or options.get("rounded"))
            if error.option == "transpose" or (isinstance(error, InfeasibleError) and is_exact):
                error.args = (f"{error}\n{_TRANSPOSE if error.option == 'transpose' else _TRUST}",)
            raise
    return 0


def _problem(arguments: Namespace, inputs: Mapping[str, DataFile]) -> Problem:
    def read(name: str, ndim: int) -> Data:
        with option_syntax(f"--{name}-"):
            return read_data(str(inputs[name].path), ndim=ndim, **inputs[name].options)

    prior = read("prior", 2) if arguments.prior else None
    if prior and len(prior.shape) != 2:
        raise ModelError(
            f"The prior in {prior.source} was read with {len(prior.shape)} axes, and fit takes two. "
            "Check --prior-layout and --prior-keys, or write a scenario for more axes."
        )
    is_oriented = inputs["prior"].options.keys() & {"keys", "transpose"}  # then the headings have no say
    constraints: list[Constraint] = []
    for axis, (side, name) in enumerate(_SIDES.items()):
        totals = read(side, 1)
        sums = margin(axis) if is_oriented else (row_sum(), col_sum())[axis]
        if is_oriented and prior:
            totals = replace(totals, names=(None,) * len(totals.names))
        stated = sums == totals if arguments.trust in (None, side) else sums.near(totals)
        constraints.append(stated.named(name))
    if arguments.symmetric:
        constraints.append(symmetric().named("symmetry"))
    if arguments.zero_diagonal:
        constraints.append((diagonal() == 0).named("zero diagonal"))
    with option_syntax("--", blank="prior-blank"):  # --blank would also fill the totals that are not known
        return Problem(constraints, prior=prior, **flags.chosen(arguments, ProblemOptions))
