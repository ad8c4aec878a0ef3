"""`maxent-cvx solve`."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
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
    about = "replace the value of NAME under 'define'; VALUE is YAML. It may be repeated"
    parser.add_argument("--set", type=_assignment, action="append", metavar="NAME=VALUE", help=about)
    delivery.add_outputs(parser)
    delivery.add_solving(parser)
    about = "For a scenario with 'joint:', -o writes samples, and --method takes the methods of a joint."
    flags.add_options(parser.add_argument_group("joint distributions", about), SamplingOptions)


def run(arguments: Namespace) -> int:
    solve = delivery.Delivery(arguments, arguments.scenario.stem, arguments.report)
    with solve.explaining(), option_syntax("yaml"):
        scenario = load_scenario(arguments.scenario, dict(arguments.set or ()))
        solve.title, solve.report = scenario.name, arguments.report or scenario.report
        arguments.save_multipliers = arguments.save_multipliers or scenario.multipliers
        inputs = [DataFile(scenario.path), *scenario.expectations.arrays.inputs]
        solve.deliver(scenario.job, inputs, scenario.output, **flags.chosen(arguments, SamplingOptions))
    return 0


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = map(str.strip, text.partition("="))
    if not (name and value):
        raise ArgumentTypeError(f"write NAME=VALUE, as in year=2030, not {text!r}")
    return name, value
