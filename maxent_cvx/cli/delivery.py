"""Running a job and handing over what it gives: files, the summary or JSON, and the page."""

from __future__ import annotations

import json
import shlex
import shutil
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from maxent_cvx import files, report
from maxent_cvx.cli import flags
from maxent_cvx.cli.preview import result_text
from maxent_cvx.errors import ConvergenceError, MaxEntError, ModelError
from maxent_cvx.files.writing import require_streamed
from maxent_cvx.model.data import Grid
from maxent_cvx.options import Options, ReportOptions, RoundingOptions, option_syntax
from maxent_cvx.scenario.arrays import Arrays
from maxent_cvx.scenario.document import parse_document
from maxent_cvx.scenario.expectations import error_kind
from maxent_cvx.scenario.format import EXPRESSION_QUESTIONS, JOINT_KEYS
from maxent_cvx.scenario.grammar import EXPRESSION
from maxent_cvx.scenario.jobs import DataFile, Job, Question, Result
from maxent_cvx.scenario.statements import Statements
from maxent_cvx.scenario.table_job import TableJob

STDOUT, NO_FILE = Path("-"), DataFile()


def add_outputs(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    add, about = group.add_argument, "the file to write, in the format of its extension; - for CSV on stdout"
    add("-o", "--output", type=Path, metavar="OUT", help=about)
    add("--report", type=Path, metavar="PAGE.html", help="write a page about the answer, or the conflict")
    add("--json", action="store_true", help="print the result, or the error, as JSON")
    add("-q", "--quiet", action="store_true", help="print no summary")
    flags.add_options(group, ReportOptions)
    flags.add_options(group, files.WriteOptions, "output-")


def add_solving(parser: ArgumentParser) -> None:
    """The options of solving and rounding, and the questions."""
    group = parser.add_argument_group("solving")
    flags.add_options(group, Options)
    flags.add_options(group, RoundingOptions)
    add, about = (
        group.add_argument,
        "save the multipliers; those of a stopped solve go to FILE.unfinished.json",
    )
    add("--save-multipliers", type=Path, metavar="FILE.json", help=about)
    add("--start", type=Path, metavar="FILE.json", help="start from saved multipliers")
    add("--scheduler", metavar="ADDRESS", help="the Dask cluster for a table larger than memory")
    about = "EXPR is as in a scenario, such as row_sum or '{cell: {at: [Oslo, Alta]}}'. By default, cells."
    add = parser.add_argument_group("questions", about).add_argument
    for kind, text in EXPRESSION_QUESTIONS.items():
        add(f"--{kind}", nargs="?", const="cells", metavar="EXPR", help=text)
        add(f"--{kind}-output", type=Path, metavar="FILE", help="write that to a file")


@dataclass
class Delivery:
    """What a command hands over. `arguments` has the flags of `add_outputs`, and perhaps of `add_solving`."""

    arguments: Namespace
    title: str
    report: Path | None

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """An error goes where the answer would have gone: into the JSON and, for valid input, the page."""
        try:
            yield
        except MaxEntError as error:
            if self.arguments.json:
                conflict = getattr(error, "conflict", None)
                details = {"message": str(error), "conflict": conflict and conflict.to_dict()}
                culprit = {name: getattr(error, name) for name in ("constraint", "label", "option")}
                self._print_json(error_kind(error), details | culprit)
            if self.report and not isinstance(error, ModelError):
                files.write_text(self.report, report.error_page(error, self.title))
            raise

    def deliver(self, job: Job, inputs: Iterable[DataFile], stated: DataFile = NO_FILE, **more: Any) -> None:
        """Run the job with the flags and `more` options. `stated` is the output that a scenario names."""
        job, output = self._with_questions(job), self._destination(stated)
        asked = {name: question.output for name, question in job.questions.items() if question.output.path}
        tables = [table for table in (output, *asked.values()) if table.path != STDOUT]
        saved, start = map(vars(self.arguments).get, ("save_multipliers", "start"))
        if saved and saved.suffix.lower() != ".json":
            raise ModelError(f"Multipliers are saved as JSON. Give {saved} the extension .json.")
        is_stack = (
            isinstance(job, TableJob) and len(job.problem.shape) > 2
        )  # it may replace any matrix or sheet
        outputs = [DataFile(table.path) if is_stack else table for table in tables]
        paths = require_safe_outputs([*outputs, DataFile(self.report), DataFile(saved)], inputs)
        with option_syntax("--output-"):
            for table in tables:
                files.check_writable(table.path, **table.options)
        if output.path and isinstance(job, TableJob) and not job.problem._statement.program.layout.in_memory:
            require_streamed(output.path, job.problem._statement.program.layout.size)
        options = {"start": start} if start else {}
        for declared in (Options, RoundingOptions, ReportOptions):
            options |= flags.chosen(self.arguments, declared)
        if not isinstance(job, TableJob):
            for name in sorted(options.keys() - JOINT_KEYS) + ["save_multipliers"] * bool(saved):
                raise _only_for_a_table(name)
        with _resumable(saved):
            result = job.run(**options, **more)
        answers = result.answers  # all is worked out before anything is written
        page = result.page(self.title) if self.report else ""
        if self.arguments.json:
            figures = {name: figure.to_dict() for name, figure in answers.items()}
            details = result.to_dict() | {"answers": figures, "written": list(map(str, paths))}
        elif not self.arguments.quiet:
            text = result_text(self.title, result, show_table=not output.path)
        with files.written_together():
            for name, table in asked.items():
                figure = answers[name]
                data = figure.data if figure.rows.axes else Grid(figure.values, ((name,),), ("question",))
                files.write_table(str(table.path), data, **table.options)
            if saved:
                result.solution.multipliers.save(saved)
            if self.report:
                files.write_text(self.report, page)
            if output.path and output.path != STDOUT:
                with option_syntax("--output-"):
                    result.save(output.path, output.options)
        if output.path == STDOUT:
            _save_to_stdout(result, output)
        if self.arguments.json:
            self._print_json("solved", details)
        elif not self.arguments.quiet:
            text += "\n" * bool(paths) + "".join(f"\nWrote {path}" for path in paths)
            print(text, file=sys.stderr if output.path == STDOUT else sys.stdout)

    def _destination(self, stated: DataFile) -> DataFile:
        """A scenario's writing options go with its own file, and with any other of the same format."""
        path = self.arguments.output or stated.path
        if path == STDOUT and self.arguments.json:
            raise ModelError("-o - and --json would both print. Write the table to a file, or drop one.")
        kept = {} if stated.path and path and stated.path.suffix != path.suffix else stated.options
        kept = flags.suited(kept, Path("table.csv") if path == STDOUT else path)
        return DataFile(path, {**kept, **flags.chosen(self.arguments, files.WriteOptions, "output-")})

    def _with_questions(self, job: Job) -> Job:
        for kind in EXPRESSION_QUESTIONS:
            text, output = (vars(self.arguments).get(name) for name in (kind, f"{kind}_output"))
            if not (text or output):
                continue
            if not isinstance(job, TableJob):
                raise _only_for_a_table(kind)
            node = parse_document(text or "cells", f"--{kind}")
            statements = Statements(Arrays(Path(), tuple(job.problem.axes)), len(job.problem.shape))
            expression = statements.expression(EXPRESSION.read(node, "This"))
            question = Question(kind, expression, DataFile(output), node)
            job = replace(job, questions={**job.questions, f"{kind} of {expression.text}": question})
        return job

    def _print_json(self, status: str, details: dict[str, Any]) -> None:
        print(json.dumps({"status": status, "name": self.title, **details}, default=str, allow_nan=False))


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


def _only_for_a_table(name: str) -> ModelError:
    return ModelError(f"--{name.replace('_', '-')} works only with a table, not with a joint distribution.")


def require_safe_outputs(outputs: Iterable[DataFile], inputs: Iterable[DataFile]) -> list[Path]:
    """Refuse, before the work, a file that cannot be written or would replace an input or another output."""
    read = [(file.path.expanduser().resolve(), _part(file)) for file in inputs if file.path]
    written: dict[Path, Path] = {}
    for path, part in ((file.path, _part(file)) for file in outputs if file.path):
        if (real := files.writable_path(path)) in written:
            raise ModelError(f"Cannot write {path}: it is given for two outputs. Choose another name.")
        if any(real == other and (its in (part, None) or not part) for other, its in read):
            can_add = path.suffix.lower() in (".omx", ".xlsx")
            advice = " To add a matrix or a sheet to it, name both the one to read and another to write."
            raise ModelError(f"Cannot write {path}: it is an input. Choose another name.{advice * can_add}")
        written[real] = path
    return list(written.values())


def _part(file: DataFile) -> str | None:
    """The one matrix or sheet that is named, if any."""
    given = file.options.get("matrix") or file.options.get("sheet") or "*"
    name, *more = [given] if isinstance(given, str) else given
    return None if more or name == "*" else str(name).casefold()


def _save_to_stdout(result: Result, output: DataFile) -> None:
    with tempfile.TemporaryDirectory() as folder:
        result.save(path := Path(folder, "table.csv"), output.options)
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
