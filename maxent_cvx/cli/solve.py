"""`maxent-cvx solve`, whose way of running a job the other commands share."""

from __future__ import annotations

import shlex
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from maxent_cvx import files
from maxent_cvx.cli.delivery import STDOUT, delivering, explaining
from maxent_cvx.cli.flags import chosen, run_options
from maxent_cvx.cli.paths import require_safe_outputs, suited
from maxent_cvx.errors import ConvergenceError, ModelError
from maxent_cvx.file_options import DataFile, WriteOptions
from maxent_cvx.files.writing import require_streamed
from maxent_cvx.model.data import Grid
from maxent_cvx.options import QUESTIONS, JointOptions, option_syntax
from maxent_cvx.scenario.arrays import Scope
from maxent_cvx.scenario.document import parse_document
from maxent_cvx.scenario.expressions import EXPRESSION
from maxent_cvx.scenario.figures import Question
from maxent_cvx.scenario.scenario import load_scenario
from maxent_cvx.scenario.table_job import TableJob

_OF_A_JOINT = {*JointOptions.declared(), "samples", "random_state"}


def run(arguments: Namespace) -> None:
    with explaining(arguments, arguments.scenario.stem), option_syntax("yaml"):
        scenario = load_scenario(arguments.scenario, dict(arguments.set or ()))
        arguments.title, arguments.report = (
            scenario.name,
            arguments.report or scenario.other_outputs.get("report"),
        )
        arguments.save_multipliers = arguments.save_multipliers or scenario.other_outputs.get("multipliers")
        own, path = scenario.output, arguments.output or scenario.output.path
        # A scenario's options of writing go with its own file, and with any other of the same format.
        kept = {} if own.path and path and own.path.suffix != path.suffix else own.options
        arguments.output, kept = path, suited(kept, Path("table.csv") if path == STDOUT else path)
        inputs = [DataFile(scenario.path), *scenario.expectations.scope.inputs]
        run_job(arguments, scenario.job, inputs, **kept)


def run_job(
    arguments: Namespace, job: Any, inputs: Iterable[DataFile], save: Any = None, **kept: Any
) -> None:
    """`save(result, path, **options)` writes the output, if the result's own way will not do."""
    output = DataFile(arguments.output, kept | chosen(arguments, WriteOptions, "output-"))
    if output.path == STDOUT and arguments.json:
        raise ModelError("-o - and --json would both print. Write the table to a file, or drop one.")
    flags = {name: value for name, value in vars(arguments).items() if value}
    options, saved = {"start": flags["start"]} if "start" in flags else {}, flags.get("save_multipliers")
    options |= run_options(arguments)
    kinds = [kind for kind in QUESTIONS if flags.keys() & {kind, f"{kind}_output"}]
    if isinstance(job, TableJob):
        job = replace(job, questions={**job.questions, **dict(_question(job, x, flags) for x in kinds)})
    elif wrong := [*kinds, *sorted(options.keys() - _OF_A_JOINT), *["save-multipliers"] * bool(saved)]:
        flag = wrong[0].replace("_", "-")
        raise ModelError(f"--{flag} works only with a table, not with a joint distribution.")
    paths = _checked_paths(job, output, arguments.report, saved, inputs)
    with _resumable(saved):
        result = job.run(**options)
    with delivering(arguments, result, paths):
        for name, figure in result.answers.items():
            if (file := job.questions[name].output).path:
                data = figure.data if figure.rows.axes else Grid(figure.values, ((name,),), ("question",))
                files.write_table(file.path, data, **file.options)
        if saved:
            result.solution.multipliers.save(saved)
        save = save or type(result).save
        if output.path and output.path != STDOUT:
            save(result, output.path, **output.options)
    if output.path == STDOUT:
        with tempfile.TemporaryDirectory() as folder:
            save(result, path := Path(folder, "table.csv"), **output.options)
            with path.open("rb") as text:
                sys.stdout.buffer.writelines(text)


def _question(job: TableJob, kind: str, flags: dict[str, Any]) -> tuple[str, Question]:
    node = parse_document(flags.get(kind, "cells"), f"--{kind}")
    subject = EXPRESSION.read(node, "This")(Scope(Path(), tuple(job.problem.axes), len(job.problem.shape)))
    return f"{kind} of {subject.text}", Question(kind, subject, DataFile(flags.get(f"{kind}_output")), node)


def _checked_paths(
    job: Any, output: DataFile, page: Any, saved: Any, inputs: Iterable[DataFile]
) -> list[Path]:
    """The files to write. One that cannot be written is refused now, before the work."""
    if saved and saved.suffix.lower() != ".json":
        raise ModelError(f"Multipliers are saved as JSON. Give {saved} the extension .json.")
    tables = [x for x in (output, *(one.output for one in job.questions.values())) if x.path != STDOUT]
    layout = job.problem._statement.program.layout if isinstance(job, TableJob) else None
    is_stack = layout and len(layout.shape) > 2  # it may replace any matrix or sheet
    outputs = [DataFile(table.path) if is_stack else table for table in tables]
    paths = require_safe_outputs([*outputs, DataFile(page), DataFile(saved)], inputs)
    with option_syntax("--output-"):
        for table in tables:
            files.check_writable(table.path, **table.options)
    if output.path and layout and not layout.in_memory:
        require_streamed(output.path, layout.size)
    return paths


@contextmanager
def _resumable(saved: Path | None) -> Iterator[None]:
    """A solve that stops keeps its last multipliers, in a file that cannot be taken for a calibration."""
    try:
        yield
    except (ConvergenceError, KeyboardInterrupt) as error:
        if last := getattr(error, "start", None):
            advice = "To be able to resume, add --save-multipliers FILE.json."
            if saved:
                last.save(path := saved.with_suffix(".unfinished.json"))
                advice = f"To resume, add --start {shlex.quote(str(path))}"
            error.args = (f"{str(error) or 'Interrupted.'} {advice}",)
        raise
