"""`maxent-cvx schema`."""

import json

from maxent_cvx.scenario.scenario import json_schema


def run(_: object) -> None:
    print(json.dumps(json_schema(), indent=2))
