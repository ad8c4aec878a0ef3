"""`maxent-cvx schema`."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace

from maxent_cvx.scenario.format import json_schema


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Editors use it to complete and check a scenario as it is typed."


def run(arguments: Namespace) -> int:
    print(json.dumps(json_schema(), indent=2))
    return 0
