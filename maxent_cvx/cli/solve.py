"""`maxent-cvx solve`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from maxent_cvx.cli import flags
from maxent_cvx.cli.delivery import Delivery
from maxent_cvx.errors import ModelError, listing
from maxent_cvx.scenario import load_scenario
from maxent_cvx.scenario.spelling import in_scenario
from maxent_cvx.scenario.table_job import TableJob


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s SCENARIO [-o OUT] [--json] [--report PAGE.html] [options]"
    parser.add_argument(
        "scenario", type=Path, metavar="SCENARIO", help="a YAML file; flags replace its options"
    )
    flags.add_shared(parser)
    about = (
        "For a scenario with 'joint:', -o writes samples, and --method is analytic, perturbation or numeric."
    )
    add = parser.add_argument_group("joint distributions", about).add_argument
    add("--samples", type=flags.count, metavar="N", help="how many to write (10,000)")


def run(arguments: Namespace) -> int:
    delivery = Delivery(arguments, arguments.scenario.stem, arguments.report, in_scenario)
    with delivery.explaining():
        scenario = load_scenario(arguments.scenario)
        delivery.title, delivery.report = scenario.name, arguments.report or scenario.report
        job = scenario.job
        if isinstance(job, TableJob):
            job = flags.with_flags(job, arguments)
        else:
            _refuse_table_flags(arguments)
        inputs = [scenario.path, *scenario.expectations.arrays.inputs]
        delivery.deliver(job, flags.destination(arguments, scenario.output), inputs)
    return 0


def _refuse_table_flags(arguments: Namespace) -> None:
    misplaced = sorted(flags.solving(arguments).keys() - {"method", "tol", "samples", "random_state"})
    names = [f"--{name.replace('_', '-')}" for name in misplaced]
    if names or flags.has_questions(arguments):
        raise ModelError(
            f"This scenario is a joint distribution, and {listing(names) or '--value, --range and --std'} "
            "can be used only with a table."
        )
