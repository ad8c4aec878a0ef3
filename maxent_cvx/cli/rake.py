"""`maxent-cvx rake`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from maxent_cvx import files
from maxent_cvx.cli import delivery, flags
from maxent_cvx.errors import ModelError
from maxent_cvx.options import Options, option_syntax
from maxent_cvx.scenario.jobs import DataFile
from maxent_cvx.scenario.table_job import TableJob, TableResult

_INPUTS = ("records", "targets", "members")
_OF_TABLES = {*files.ReadOptions.declared()} - {*files.RECORD_OPTIONS}


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s --records R --targets T [--weight COLUMN] [--by COLUMN] [--bounds LOW HIGH] -o OUT"
    )
    add = add_records(parser, needs_id=False)
    add(
        "--targets",
        type=Path,
        required=True,
        metavar="T",
        help="a file with the columns variable, level, and count, percent or share",
    )
    add("--by", metavar="COLUMN", help="rake each group of this column separately")
    add(
        "--bounds",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="limits on a weight, as multiples of its design weight",
    )
    add("--replicates", nargs="+", metavar="COLUMN", help="replicate weights, each of which is raked too")
    add(
        "--name",
        default="raked_weight",
        metavar="COLUMN",
        help="the heading of the new weights; by default, raked_weight",
    )
    add_shared(parser, _INPUTS)


def add_records(parser: ArgumentParser, *, needs_id: bool) -> Any:
    """The flags that name the records and their members. Gives the function that adds another beside them."""
    add = parser.add_argument_group("what is known").add_argument
    add("--records", type=Path, required=True, metavar="R", help="a file with a row for each record")
    add("--weight", metavar="COLUMN", help="the records' weights; by default, 1")
    add(
        "--id",
        required=needs_id,
        metavar="COLUMN",
        help="the records' ids, by which their members refer to them",
    )
    add(
        "--members",
        type=Path,
        metavar="M",
        help="a file with a row for each person; its variables count persons",
    )
    return add


def add_shared(parser: ArgumentParser, inputs: tuple[str, ...]) -> None:
    delivery.add_outputs(parser)
    flags.add_options(parser.add_argument_group("solving"), Options, without=["integer"])
    flags.add_reading(parser, inputs, without=_OF_TABLES)


def read(file: DataFile, name: str) -> Any:
    with option_syntax(f"--{name}-"):
        return files.read_records(file.path, **file.options) if file.path else None


def run(arguments: Namespace) -> int:
    from maxent_cvx.records import raking_problem

    title = f"{arguments.records.name} raked to {arguments.targets.name}"
    raking = delivery.Delivery(arguments, title, arguments.report)
    with raking.explaining():
        inputs = {name: flags.input_file(arguments, name) for name in _INPUTS}
        records, targets, members = (read(file, name) for name, file in inputs.items())
        columns = [arguments.name, *(f"raked_{name}" for name in arguments.replicates or ())]
        for name in (name for name in columns if name in records.columns):
            advice = "Name another with --name" if name == arguments.name else "Rename it"
            raise ModelError(f"{arguments.records} already has a column {name!r}. {advice}.", label=name)
        stated = {name: vars(arguments)[name] for name in ("id", "weight", "by", "bounds", "replicates")}
        problem = raking_problem(records, targets, members=members, **stated)
        raking.deliver(RakingJob(problem, records=records, columns=tuple(columns)), inputs.values())
    return 0


@dataclass(frozen=True, eq=False)
class RakingJob(TableJob):
    records: Any = None
    columns: tuple[str, ...] = ()  # the headings of the new weights

    def run(self, **overrides: Any) -> RakedRecords:
        return RakedRecords(**vars(super().run(**overrides)))


class RakedRecords(TableResult):
    job: RakingJob

    def save(self, path: Path, options: Mapping[str, Any]) -> None:
        records, weights = self.job.records, self.solution.values.reshape(-1, len(self.job.columns))
        raked = records.assign(**dict(zip(self.job.columns, weights.T, strict=True)))
        files.write_records(path, raked, like=records, **options)
