"""`maxent-cvx fit`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from maxent_cvx.cli import delivery, flags
from maxent_cvx.cli.fit_inputs import INPUTS, FitInputs, spread
from maxent_cvx.errors import InfeasibleError, MaxEntError, ModelError
from maxent_cvx.model.constraints import symmetric
from maxent_cvx.model.expressions import diagonal
from maxent_cvx.options import Options, ProblemOptions, RoundingOptions, option_syntax
from maxent_cvx.problem import Problem
from maxent_cvx.scenario.table_job import TableJob

_SIDES = {"rows": "row margin", "cols": "column margin"}
_SDS = {"prior": "how far each cell of the prior may be off"}
_SDS |= {side: f"take the {name} as measured, with this standard deviation" for side, name in _SIDES.items()}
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
    for name, about in _SDS.items():
        add(
            f"--{name}-sd",
            type=spread,
            metavar="SD",
            help=f"{about}: a number, a share as in 5%%, or a file",
        )
    add("--symmetric", action="store_true", help="the table equals its transpose")
    add("--zero-diagonal", action="store_true", help="nothing goes from a label to itself")
    flags.add_options(group, ProblemOptions)
    delivery.add_outputs(parser)
    delivery.add_solving(parser)
    flags.add_reading(parser, INPUTS)


def run(arguments: Namespace) -> int:
    title = f"Fit to {arguments.rows.name} and {arguments.cols.name}"
    fit = delivery.Delivery(arguments, title, arguments.report)
    options = flags.chosen(arguments, Options) | flags.chosen(arguments, RoundingOptions)
    with fit.explaining():
        inputs = FitInputs(arguments)
        try:
            fit.deliver(TableJob(_problem(arguments, inputs)), inputs.files.values())
        except MaxEntError as error:
            is_whole = options.get("integer") or options.get("rounded")
            is_exact = not (arguments.trust or arguments.rows_sd or arguments.cols_sd or is_whole)
            if error.option == "transpose" or (isinstance(error, InfeasibleError) and is_exact):
                error.args = (f"{error}\n{_TRANSPOSE if error.option == 'transpose' else _TRUST}",)
            raise
    return 0


def _problem(arguments: Namespace, inputs: FitInputs) -> Problem:
    prior, constraints = inputs.prior, []
    for axis, (side, name) in enumerate(_SIDES.items()):
        totals, sums = inputs.totals(side), inputs.sums(axis)
        sd = inputs.sd(side, totals)
        if sd is not None and arguments.trust == side:
            raise ModelError(f"--trust {side} makes those totals exact, and --{side}-sd does not. Drop one.")
        is_exact = sd is None and arguments.trust in (None, side)
        if sd is None and not is_exact and any(vars(arguments)[f"{x}_sd"] is not None for x in _SDS):
            raise ModelError(f"With other sds given, totals that may move need one too. Add --{side}-sd.")
        constraints.append((sums == totals if is_exact else sums.near(totals, sd)).named(name))
    if arguments.symmetric:
        constraints.append(symmetric().named("symmetry"))
    if arguments.zero_diagonal:
        constraints.append((diagonal() == 0).named("zero diagonal"))
    sd = inputs.sd("prior", prior)
    with option_syntax("--", blank="prior-blank"):  # --blank would also fill the totals that are not known
        return Problem(constraints, prior=prior, prior_sd=sd, **flags.chosen(arguments, ProblemOptions))
