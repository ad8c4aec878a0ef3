"""What the commands that solve share: their options, their files, and how they hand over a result or an error."""

from __future__ import annotations

import json
import shlex
import sys
import tempfile
from argparse import Namespace
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from maxent_cvx import files, report
from maxent_cvx.errors import MaxEntError, ModelError, amount
from maxent_cvx.file_options import DataFile, ReadOptions, WriteOptions
from maxent_cvx.files.formats import FORMATS, format_of
from maxent_cvx.files.writing import require_streamed
from maxent_cvx.job import BOUND, Figure, Question, TableJob, TableResult
from maxent_cvx.model.data import Grid
from maxent_cvx.options import (
    QUESTIONS,
    Options,
    OptionSet,
    ReportOptions,
    RoundingOptions,
    SamplingOptions,
    option_syntax,
)
from maxent_cvx.report.document import WIDTH, printable

STDOUT = Path("-")
ROWS_SHOWN, CELLS_SHOWN = 30, 360


class Command:
    """Within its block, an error goes where the answer would have: into the JSON and, for valid input, the page."""

    def __init__(self, arguments: Namespace, title: str) -> None:
        self.flags, self.title = vars(arguments), title
        self.inputs: list[DataFile] = []
        self.outputs: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: Any, __: object) -> None:
        if (last := getattr(error, "start", None)) and "save_multipliers" in self.flags:
            advice = "To be able to resume, add --save-multipliers FILE.json."
            if saved := self.flags["save_multipliers"]:  # under a name that cannot be taken for a calibration
                last.save(path := saved.with_suffix(".unfinished.json"))
                advice = f"To resume, add --start {shlex.quote(str(path))}"
            error.args = (f"{str(error) or 'Interrupted.'} {advice}",)
        if isinstance(error, MaxEntError) and self.flags["json"]:
            conflict = getattr(error, "conflict", None)
            culprit = {name: getattr(error, name) for name in ("constraint", "label", "option")}
            print(
                self._json(
                    error.status, message=str(error), conflict=conflict and conflict.to_dict(), **culprit
                )
            )
        if isinstance(error, MaxEntError) and self.flags["report"] and error.status != "invalid":
            files.write_text(self.flags["report"], report.error_page(error, self.title))

    def chosen(self, *sets: type[OptionSet], prefix: str = "") -> dict[str, Any]:
        """The options that were given."""
        values = {name: self.flags.get(f"{x.__name__} {prefix}{name}") for x in sets for name in x.declared()}
        return {name: value for name, value in values.items() if value is not None}

    def input(self, name: str, path: Path | None = None, without: Collection[str] = ()) -> DataFile:
        """One input, with its own flags over those for all inputs that suit it. Its path is None if not given."""
        path = path or self.flags[name.replace("-", "_")]
        shared = {key: value for key, value in self.chosen(ReadOptions).items() if key not in without}
        self.inputs.append(DataFile(path, suited(shared, path) | self.chosen(ReadOptions, prefix=f"{name}-")))
        return self.inputs[-1]

    def reserve(self, tables: Sequence[DataFile], *, is_stack: bool = False) -> None:
        """Refuse, before the work, a file that cannot be written. A stack may replace any matrix or sheet."""
        if (saved := self.flags.get("save_multipliers")) and saved.suffix.lower() != ".json":
            raise ModelError(f"Multipliers are saved as JSON. Give {saved} the extension .json.")
        outputs = [DataFile(table.path) if is_stack else table for table in tables]
        self.outputs = safe_paths([*outputs, DataFile(self.flags["report"]), DataFile(saved)], self.inputs)
        with option_syntax("--output-"):
            for table in tables:
                files.check_writable(table.path, **table.options)

    def run(self, job: Any, save: Any = None, **kept: Any) -> None:
        """`save(result, path, **options)` writes the output, if the result's own way will not do."""
        path = self.flags["output"]
        writing = kept | self.chosen(WriteOptions, prefix="output-")
        if path == STDOUT and self.flags["json"]:
            raise ModelError("-o - and --json would both print. Write the table to a file, or drop one.")
        output, layout = DataFile(None if path == STDOUT else path, writing), None
        if isinstance(job, TableJob):
            job = replace(job, questions={**job.questions, **dict(self._questions(job))})
            layout = job.problem._statement.program.layout
        answers = {name: one.output for name, one in job.questions.items() if one.output.path}
        self.reserve([output, *answers.values()], is_stack=bool(layout and len(layout.shape) > 2))
        if output.path and layout and not layout.in_memory:
            require_streamed(output.path, layout.size)
        result = job.run(**self.chosen(Options, RoundingOptions, ReportOptions, SamplingOptions))
        save = save or type(result).save
        with self.delivering(result):
            for name, file in answers.items():
                figure = result.answers[name]
                data = figure.data if figure.rows.axes else Grid(figure.values, ((name,),), ("question",))
                files.write_table(file.path, data, **file.options)
            if saved := self.flags.get("save_multipliers"):
                result.solution.multipliers.save(saved)
            if output.path:
                save(result, output.path, **writing)
        if path == STDOUT:
            with tempfile.TemporaryDirectory() as folder:
                save(result, path := Path(folder, "table.csv"), **writing)
                with path.open("rb") as text:
                    sys.stdout.buffer.writelines(text)

    @contextmanager
    def delivering(self, result: Any) -> Iterator[None]:
        """The page appears together with the files that the block writes, and then the account is printed."""
        answers, text = getattr(result, "answers", {}), ""
        if self.flags["json"]:
            figures = {name: figure.to_dict() for name, figure in answers.items()}
            text = self._json("solved", **result.to_dict(), answers=figures, written=self.outputs)
        elif not self.flags["quiet"]:
            text = "\n\n".join(filter(None, self._paragraphs(result, answers)))
        with files.written_together(), option_syntax("--output-"):
            if self.flags["report"]:
                result.report(self.flags["report"], self.title)
            yield
        if text:
            print(text, file=sys.stderr if self.flags["output"] == STDOUT else sys.stdout)

    def _questions(self, job: TableJob) -> Iterator[tuple[str, Question]]:
        for kind in (kind for kind in QUESTIONS if self.flags.get(kind) or self.flags.get(f"{kind}_output")):
            from maxent_cvx.scenario import arrays, document, expressions  # a plain fit needs no YAML

            node = document.parse_document(self.flags[kind] or "cells", f"--{kind}")
            scope = arrays.Scope(Path(), tuple(job.problem.axes), len(job.problem.shape), inputs=self.inputs)
            subject = expressions.EXPRESSION.read(node, "This")(scope)
            output = self.flags[f"{kind}_output"]
            yield f"{kind} of {subject.text}", Question(kind, subject, DataFile(output), node.blamed)

    def _json(self, status: str, **details: Any) -> str:
        return json.dumps(report.as_json_types({"status": status, "name": self.title, **details}))

    def _paragraphs(self, result: Any, answers: Mapping[str, Figure]) -> Iterator[str]:
        yield from (printable(self.title), result.summary())
        if not self.flags["output"]:
            is_small = isinstance(result, TableResult) and result.size <= CELLS_SHOWN
            yield _figure_text(result.table) if is_small else "To write the answer, add -o FILE."
        for name, figure in answers.items():
            text = _figure_text(figure)
            yield printable(name) + (":\n" if "\n" in text else ": ") + text
        yield "\n".join(f"Wrote {path}" for path in self.outputs)


def suited(options: Mapping[str, Any], path: Path | None) -> dict[str, Any]:
    """Without those that only other formats take."""
    own = format_of(path, {}).options if path else ()
    foreign = {option for form in FORMATS.values() for option in form.options}.difference(own)
    return {key: value for key, value in options.items() if key not in foreign}


def safe_paths(outputs: Iterable[DataFile], inputs: Iterable[DataFile]) -> list[Path]:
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


def _figure_text(figure: Figure) -> str:
    if figure.rows.axes in ((), (BOUND,)):
        return " to ".join(map(amount, figure.values))
    table = files.to_pandas(figure.data)
    if table.ndim == 1:
        table = table.unstack(sort=False) if figure.rows.axes[-1] is BOUND else table.to_frame("value")
    text = table.to_string(float_format=amount, max_rows=ROWS_SHOWN, max_cols=12, line_width=WIDTH)
    return "\n".join(map(printable, text.splitlines()))
