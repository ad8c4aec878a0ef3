"""`maxent-cvx solve`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from maxent_cvx.cli import delivery, flags
from maxent_cvx.options import SamplingOptions, option_syntax
from maxent_cvx.scenario import load_scenario
from maxent_cvx.scenario.jobs import DataFile


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s SCENARIO [-o OUT] [--json] [--report PAGE.html] [options]"
    parser.add_argument(
        "scenario", type=Path, metavar="SCENARIO", help="a YAML file; flags replace its options"
    )
    delivery.add_outputs(parser)
    delivery.add_solving(parser)
    about = "For a scenario with 'joint:', -o writes samples, and --method takes the methods of a joint."
    flags.add_options(parser.add_argument_group("joint distributions", about), SamplingOptions)


def run(arguments: Namespace) -> int:
    solve = delivery.Delivery(arguments, arguments.scenario.stem, arguments.report)
    with solve.explaining(), option_syntax("yaml"):
        scenario = load_scenario(arguments.scenario)
        solve.title, solve.report = scenario.name, arguments.report or scenario.report
        inputs = [DataFile(scenario.path), *scenario.expectations.arrays.inputs]
        solve.deliver(scenario.job, inputs, scenario.output, **flags.chosen(arguments, SamplingOptions))
    return 0
