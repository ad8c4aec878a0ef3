"""`maxent-cvx fit`."""

from __future__ import annotations

from argparse import Namespace

from maxent_cvx.cli.delivery import explaining
from maxent_cvx.cli.fit_inputs import FitInputs
from maxent_cvx.cli.flags import chosen, run_options
from maxent_cvx.cli.parser import SIDES
from maxent_cvx.cli.solve import run_job
from maxent_cvx.errors import InfeasibleError, MaxEntError, ModelError
from maxent_cvx.model.constraints import symmetric
from maxent_cvx.model.expressions import diagonal
from maxent_cvx.options import ProblemOptions, option_syntax
from maxent_cvx.problem import Problem
from maxent_cvx.scenario.table_job import TableJob

_TRANSPOSE = "Add --transpose to turn the prior round, or --no-transpose if it is right as it lies."
_TRUST = "To let totals move as little as they must, add --trust rows, --trust cols or --trust neither."


def run(arguments: Namespace) -> None:
    options = run_options(arguments)
    names = dict.fromkeys((arguments.rows.name, arguments.cols.name))
    with explaining(arguments, f"Fit to {' and '.join(names)}"):
        inputs = FitInputs(arguments)
        try:
            run_job(arguments, TableJob(_problem(arguments, inputs)), inputs.files.values())
        except MaxEntError as error:
            is_whole = options.get("integer") or options.get("rounded")
            is_exact = not (arguments.trust or arguments.rows_sd or arguments.cols_sd or is_whole)
            if error.option == "transpose" or (isinstance(error, InfeasibleError) and is_exact):
                error.args = (f"{error}\n{_TRANSPOSE if error.option == 'transpose' else _TRUST}",)
            raise


def _problem(arguments: Namespace, inputs: FitInputs) -> Problem:
    prior, constraints = inputs.prior, []
    has_sds = any(vars(arguments)[f"{name}_sd"] is not None for name in ("prior", *SIDES))
    for axis, (side, name) in enumerate(SIDES.items()):
        totals, sums = inputs.totals(side), inputs.sums(axis)
        sd = inputs.sd(side, totals)
        if sd is not None and arguments.trust == side:
            raise ModelError(f"--trust {side} makes those totals exact, and --{side}-sd does not. Drop one.")
        is_exact = sd is None and arguments.trust in (None, side)
        if sd is None and not is_exact and has_sds:
            raise ModelError(f"With other sds given, totals that may move need one too. Add --{side}-sd.")
        constraints.append((sums == totals if is_exact else sums.near(totals, sd)).named(name))
    if arguments.symmetric:
        constraints.append(symmetric().named("symmetry"))
    if arguments.zero_diagonal:
        constraints.append((diagonal() == 0).named("zero diagonal"))
    sd = inputs.sd("prior", prior)
    with option_syntax("--", blank="prior-blank"):  # --blank would also fill the totals that are not known
        return Problem(constraints, prior=prior, prior_sd=sd, **chosen(arguments, ProblemOptions))
