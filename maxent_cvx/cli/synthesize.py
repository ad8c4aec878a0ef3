"""`maxent-cvx synthesize`."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from maxent_cvx import files
from maxent_cvx.cli import delivery, flags
from maxent_cvx.cli.rake import add_records, add_shared, read
from maxent_cvx.options import Options, RoundingOptions, option_syntax
from maxent_cvx.scenario.jobs import DataFile


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s --records R --id COLUMN [--weight COLUMN] --zones Z --total COLUMN\n"
        "       --controls C [--controls C2 ...] [--members M] [--seed N] -o OUT"
    )
    add = add_records(parser, needs_id=True)
    add(
        "--zones",
        type=Path,
        required=True,
        metavar="Z",
        help="a file with each zone, its larger areas and its total",
    )
    add("--total", required=True, metavar="COLUMN", help="the zones' exact numbers of households")
    add(
        "--controls",
        type=Path,
        required=True,
        action="extend",
        nargs="+",
        metavar="C",
        help="a file with a level of geography, then variable, level, count and optionally sd",
    )
    add(
        "--sampling-area",
        metavar="COLUMN",
        help="a column of the zones and the records; a zone draws only on its own",
    )
    add("--cap", type=float, metavar="X", help="the most copies of a record, as a multiple of its weight")
    add(
        "--members-output",
        type=Path,
        metavar="FILE",
        help="where the persons go; by default, OUT with _members in its name",
    )
    add("--fit-output", type=Path, metavar="FILE", help="write each control with its target and its value")
    flags.add_options(parser, RoundingOptions, without=["rounded"])
    add_shared(parser, ("records", "zones", "controls", "members"))


def run(arguments: Namespace) -> int:
    from maxent_cvx.records import synthesize

    title, outputs = f"A population from {arguments.records.name}", _outputs(arguments)
    with delivery.Delivery(arguments, title, arguments.report).explaining():
        inputs = {name: flags.input_file(arguments, name) for name in ("records", "zones", "members")}
        each_alone = (Namespace(**vars(arguments) | {"controls": path}) for path in arguments.controls)
        sheets = [flags.input_file(one, "controls") for one in each_alone]
        wanted = [*outputs.values(), DataFile(arguments.report)]
        written = delivery.require_safe_outputs(wanted, [*inputs.values(), *sheets])
        for file in outputs.values():
            files.check_writable(file.path, **file.options)
        records, zones, members = (read(file, name) for name, file in inputs.items())
        options = {name: vars(arguments)[name] for name in ("id", "total", "weight", "sampling_area", "cap")}
        options |= flags.chosen(arguments, Options) | flags.chosen(arguments, RoundingOptions)
        made = synthesize(
            records, zones, [read(file, "controls") for file in sheets], members=members, **options
        )
        with files.written_together(), option_syntax("--output-"):
            for name, file in outputs.items():
                # Rows that keep the index of their originals are written as those were.
                frame, like = getattr(made, name), {"households": records, "members": members}.get(name)
                if like is not None:
                    frame = frame.set_axis(made.record_rows if like is records else made.member_rows)
                files.write_records(str(file.path), frame, like=like, **file.options)
            if arguments.report:
                made.report(arguments.report, title)
    if arguments.json:
        print(
            json.dumps({"status": "solved", "name": title, **made.to_dict(), "written": [*map(str, written)]})
        )
    elif not arguments.quiet:
        ending = "\n".join(f"Wrote {path}" for path in written) or "To write the households, add -o FILE."
        print(title, made.summary(), ending, sep="\n\n")
    return 0


def _outputs(arguments: Namespace) -> dict[str, DataFile]:
    """Where each part of the population goes. The options of writing go with files of the households' format."""
    paths = {"households": arguments.output, "members": arguments.members_output, "fit": arguments.fit_output}
    if not arguments.members:
        del paths["members"]
    elif arguments.output and not paths["members"]:
        stem, dot, endings = arguments.output.name.partition(".")
        paths["members"] = arguments.output.with_name(f"{stem}_members{dot}{endings}")
    options = flags.chosen(arguments, files.WriteOptions, "output-")
    ending = arguments.output and arguments.output.suffix
    return {
        name: DataFile(path, options if path.suffix == ending else {}) for name, path in paths.items() if path
    }
