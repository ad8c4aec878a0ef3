"""`maxent-cvx synthesize`."""

from __future__ import annotations

from argparse import Namespace

from maxent_cvx import files
from maxent_cvx.cli.delivery import delivering, explaining
from maxent_cvx.cli.flags import chosen
from maxent_cvx.cli.paths import input_file, read_records, require_safe_outputs
from maxent_cvx.file_options import DataFile
from maxent_cvx.options import Options, RoundingOptions
from maxent_cvx.records import synthesize


def run(arguments: Namespace) -> None:
    with explaining(arguments, f"A population from {arguments.records.name}"):
        inputs = {name: input_file(arguments, name) for name in ("records", "zones", "members")}
        sheets = [input_file(arguments, "controls", path) for path in arguments.controls]
        outputs, page = _outputs(arguments), DataFile(arguments.report)
        paths = require_safe_outputs([*outputs.values(), page], [*inputs.values(), *sheets])
        for file in outputs.values():
            files.check_writable(file.path, **file.options)
        records, zones, members = (read_records(file, name) for name, file in inputs.items())
        controls = [read_records(file, "controls") for file in sheets]
        options = {name: vars(arguments)[name] for name in ("id", "total", "weight", "sampling_area", "cap")}
        options |= chosen(arguments, Options) | chosen(arguments, RoundingOptions)
        made = synthesize(records, zones, controls, members=members, **options)
        with delivering(arguments, made, paths):
            for name, file in outputs.items():
                # Rows that keep the index of their originals are written as those were.
                frame, like = getattr(made, name), {"households": records, "members": members}.get(name)
                if like is not None:
                    frame = frame.set_axis(made.record_rows if like is records else made.member_rows)
                files.write_records(str(file.path), frame, like=like, **file.options)


def _outputs(arguments: Namespace) -> dict[str, DataFile]:
    """Where each part of the population goes. The options of writing go with files of the households' format."""
    paths = {"households": arguments.output, "members": arguments.members_output, "fit": arguments.fit_output}
    if not arguments.members:
        del paths["members"]
    elif arguments.output and not paths["members"]:
        stem, dot, endings = arguments.output.name.partition(".")
        paths["members"] = arguments.output.with_name(f"{stem}_members{dot}{endings}")
    options = chosen(arguments, files.WriteOptions, "output-")
    ending = arguments.output and arguments.output.suffix
    return {
        name: DataFile(path, options if path.suffix == ending else {}) for name, path in paths.items() if path
    }
