"""`maxent-cvx rake`."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any

from maxent_cvx import files
from maxent_cvx.cli.delivery import explaining
from maxent_cvx.cli.paths import input_file, read_records
from maxent_cvx.cli.solve import run_job
from maxent_cvx.errors import ModelError
from maxent_cvx.records import raking_problem
from maxent_cvx.scenario.table_job import TableJob, TableResult


def run(arguments: Namespace) -> None:
    columns = [arguments.name, *(f"raked_{name}" for name in arguments.replicates or ())]

    def save(result: TableResult, path: Path, **options: Any) -> None:
        weights = zip(columns, result.solution.values.reshape(-1, len(columns)).T, strict=True)
        files.write_records(path, records.assign(**dict(weights)), like=records, **options)

    with explaining(arguments, f"{arguments.records.name} raked to {arguments.targets.name}"):
        inputs = {name: input_file(arguments, name) for name in ("records", "targets", "members")}
        records, targets, members = (read_records(file, name) for name, file in inputs.items())
        for name in (name for name in columns if name in records.columns):
            advice = "Name another with --name" if name == arguments.name else "Rename it"
            raise ModelError(f"{arguments.records} already has a column {name!r}. {advice}.", label=name)
        stated = {name: vars(arguments)[name] for name in ("id", "weight", "by", "bounds", "replicates")}
        problem = raking_problem(records, targets, members=members, **stated)
        run_job(arguments, TableJob(problem), inputs.values(), save)
