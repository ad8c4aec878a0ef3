"""The commands on records: `rake` and `synthesize`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from maxent_cvx import files, records
from maxent_cvx.cli.command import Command
from maxent_cvx.errors import ModelError
from maxent_cvx.file_options import DataFile, WriteOptions
from maxent_cvx.job import TableJob, TableResult
from maxent_cvx.options import Options, RoundingOptions, option_syntax


def rake(arguments: Namespace) -> None:
    columns = [arguments.name, *(f"raked_{name}" for name in arguments.replicates or ())]

    def save(result: TableResult, path: Path, **options: Any) -> None:
        weights = zip(columns, result.solution.values.reshape(-1, len(columns)).T, strict=True)
        files.write_records(path, sample.assign(**dict(weights)), like=sample, **options)

    with Command(arguments, f"{arguments.records.name} raked to {arguments.targets.name}") as command:
        is_label = _among(arguments.id, arguments.by)
        sample, targets, members = (
            _read(command, name, is_label) for name in ("records", "targets", "members")
        )
        for name in (name for name in columns if name in sample.columns):
            advice = "Name another with --name" if name == arguments.name else "Rename it"
            raise ModelError(f"{arguments.records} already has a column {name!r}. {advice}.", label=name)
        stated = {name: command.flags[name] for name in ("id", "weight", "by", "bounds", "replicates")}
        command.run(TableJob(records.raking_problem(sample, targets, members=members, **stated)), save)


def synthesize(arguments: Namespace) -> None:
    with Command(arguments, f"A population from {arguments.records.name}") as command:
        is_label = _among(arguments.id, arguments.sampling_area)
        sample, members = (_read(command, name, is_label) for name in ("records", "members"))
        is_figure = _among(arguments.total, "level", "count", "sd")
        zones = _read(command, "zones", lambda name: not is_figure(name))
        controls = [
            _read(command, "controls", lambda name: not is_figure(name), path) for path in arguments.controls
        ]
        outputs = _outputs(arguments, command.chosen(WriteOptions, prefix="output-"))
        command.reserve(list(outputs.values()))
        options = {name: command.flags[name] for name in ("id", "total", "weight", "sampling_area", "cap")}
        options |= command.chosen(Options, RoundingOptions)
        made = records.synthesize(sample, zones, controls, members=members, **options)
        with command.delivering(made):
            for name, file in outputs.items():
                # Rows that keep the index of their originals are written as those were.
                frame = getattr(made, name)
                like = {"households": sample, "members": members}.get(name)
                if like is not None:
                    frame = frame.set_axis(made.record_rows if like is sample else made.member_rows)
                files.write_records(str(file.path), frame, like=like, **file.options)


def _among(*names: str | None) -> Callable[[str], bool]:
    return lambda heading: heading.casefold() in {name.casefold() for name in names if name}


def _read(command: Command, name: str, is_label: Callable[[str], bool], path: Path | None = None) -> Any:
    """As numbers, the label 4001.10 would lose its last digit, and an sd of 5% its sign."""
    file = command.input(name, path)
    if not file.path:
        return None
    read = partial(files.read_records, file.path, **file.options)
    with option_syntax(f"--{name}-"):
        frame = read()
        decimals = list(frame.select_dtypes("floating"))
        text = list(filter(is_label, decimals))
        figures = list(filter(_among("percent", "sd"), decimals)) if name in ("targets", "controls") else []
        typed = read(text=text + figures) if text or figures else frame
        for heading in figures:
            percent = (frame[heading] * 100).round(12).astype(str) + "%"
            has_sign = typed[heading].astype(str).str.contains("%")
            typed[heading] = frame[heading].astype(object).mask(has_sign, percent)
        return typed


def _outputs(arguments: Namespace, options: dict[str, Any]) -> dict[str, DataFile]:
    """Where each part of the population goes. The options of writing go with files of the households' format."""
    households, members = arguments.output, arguments.members and arguments.members_output
    if households and arguments.members and not members:
        stem, dot, endings = households.name.partition(".")
        members = households.with_name(f"{stem}_members{dot}{endings}")
    paths = {"households": households, "members": members, "fit": arguments.fit_output}
    ending = households and households.suffix
    return {name: DataFile(x, options if x.suffix == ending else {}) for name, x in paths.items() if x}
