"""`maxent-cvx test`."""

from __future__ import annotations

import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path

from maxent_cvx.cli.delivery import require_safe_outputs
from maxent_cvx.scenario import suite
from maxent_cvx.scenario.jobs import DataFile
from maxent_cvx.scenario.junit import write_junit

_MARKS = {"passed": "ok", "failed": "FAILED", "invalid": "INVALID"}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a scenario, or a folder to search for them")
    add("--all-engines", action="store_true", help="run every engine that applies, and compare their answers")
    add("--record", action="store_true", help="keep each answer as the baseline that later runs must match")
    add("--junit", "--junit-xml", type=Path, metavar="FILE.xml", help="write the results as JUnit XML")
    add("-q", "--quiet", action="store_true", help="list only the scenarios that do not pass")


def run(arguments: Namespace) -> int:
    paths, verdicts = suite.collect(arguments.paths), []
    require_safe_outputs([DataFile(arguments.junit)], map(DataFile, paths))
    for path in paths:
        verdict = suite.run(path, all_engines=arguments.all_engines, record=arguments.record)
        verdicts.append(verdict)
        if verdict.status != "passed" or not arguments.quiet:
            notes = "; ".join(filter(None, [", ".join(verdict.engines), *verdict.notes]))
            print(f"{_MARKS[verdict.status]:8}{path}" + f" ({notes})" * bool(notes), flush=True)
            for message in verdict.messages:
                print(textwrap.indent(message, " " * 8))
    statuses = [verdict.status for verdict in verdicts]
    print(", ".join(f"{statuses.count(status)} {status}" for status in _MARKS if status in statuses))
    if arguments.junit:
        write_junit(arguments.junit, verdicts)
    return 2 if "invalid" in statuses else 1 if "failed" in statuses else 0
