"""Running a job and handing over what it gives: files, the summary or JSON, and the page."""

from __future__ import annotations

import json
import os
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from maxent_cvx import files, report
from maxent_cvx.cli import flags
from maxent_cvx.cli.preview import result_text
from maxent_cvx.errors import MaxEntError, ModelError
from maxent_cvx.model.data import Grid
from maxent_cvx.scenario.expectations import error_kind
from maxent_cvx.scenario.figures import Figure
from maxent_cvx.scenario.jobs import Destination, Job, Result

STDOUT = Path("-")


@dataclass
class Delivery:
    """`spell` rewords a message's Python options as the user would have to write them."""

    arguments: Namespace
    title: str
    report: Path | None
    spell: Callable[[str], str]

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """An error goes where the answer would have gone: into the JSON and, for valid input, the page."""
        try:
            yield
        except MaxEntError as error:
            error.args = (self.spell(str(error)), *error.args[1:])
            if self.arguments.json:
                conflict = getattr(error, "conflict", None)
                details = {
                    "message": str(error),
                    "conflict": None if conflict is None else conflict.to_dict(),
                }
                self._print_json(error_kind(error), details)
            if self.report and not isinstance(error, ModelError):
                _write_page(self.report, report.error_page(error, self.title))
            raise

    def deliver(self, job: Job, output: Destination, inputs: Iterable[Path]) -> None:
        asked = {name: question.output for name, question in job.questions.items() if question.output.path}
        self._require_writable(output, [*asked.values()], inputs)
        result = job.run(**flags.solving(self.arguments))
        answers = result.answers  # all is worked out before anything is written
        page = result.page(self.title) if self.report else ""
        with files.written_together():
            for name, destination in asked.items():
                _save_answer(name, answers[name], destination)
            if self.report:
                _write_page(self.report, page)
            if output.path and output.path != STDOUT:
                result.save(output.path, output.options)
        if output.path == STDOUT:
            _save_to_stdout(result, output)
        paths = (output.path, *(destination.path for destination in asked.values()), self.report)
        written = [str(path) for path in paths if path not in (None, STDOUT)]
        if self.arguments.json:
            figures = {name: figure.to_dict() for name, figure in answers.items()}
            self._print_json("solved", result.to_dict() | {"answers": figures, "written": written})
        elif not self.arguments.quiet:
            text = result_text(
                self.title, self.spell(result.summary()), result, written, show_table=not output.path
            )
            print(text, file=sys.stderr if output.path == STDOUT else sys.stdout)

    def _require_writable(
        self, output: Destination, others: list[Destination], inputs: Iterable[Path]
    ) -> None:
        if output.path == STDOUT and self.arguments.json:
            raise ModelError("-o - and --json would both print. Write the table to a file, or drop one.")
        tables = [replace(output, path=None) if output.path == STDOUT else output, *others]
        for table in tables:
            files.check_writable(table.path, **table.options)
        require_safe_outputs([*(table.path for table in tables), self.report], inputs)

    def _print_json(self, status: str, details: dict[str, Any]) -> None:
        print(json.dumps({"status": status, "name": self.title, **details}, default=str, allow_nan=False))


def require_safe_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before the work, a file that has no folder or would replace an input or another output."""
    taken = {_real(path): "is an input" for path in inputs}
    for path in filter(None, outputs):
        if _real(path) in taken:
            raise ModelError(f"Cannot write {path}: it {taken[_real(path)]}. Choose another name.")
        if not os.path.isdir(_real(path).parent):
            raise ModelError(
                f"Cannot write {path}: the folder {path.parent} does not exist. Create it first."
            )
        if os.path.isdir(_real(path)):
            raise ModelError(f"Cannot write {path}: it is a folder. Give the name of a file.")
        taken[_real(path)] = "is given for two outputs"


def _real(path: Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _save_to_stdout(result: Result, output: Destination) -> None:
    with tempfile.TemporaryDirectory() as folder:
        result.save(path := Path(folder, "table.csv"), output.options)
        with path.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)


def _save_answer(name: str, figure: Figure, destination: Destination) -> None:
    data = figure.data if figure.rows.axes else Grid(figure.values, ((name,),), ("question",))
    files.write_table(str(destination.path), data, **destination.options)


def _write_page(path: Path, page: str) -> None:
    with files.atomic_write(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="backslashreplace")
