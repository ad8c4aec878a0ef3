"""Handing over what a command gives: files, the summary or JSON, and the page."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from maxent_cvx import files, report
from maxent_cvx.errors import MaxEntError, ModelError, amount
from maxent_cvx.options import option_syntax
from maxent_cvx.report.text import WIDTH, printable
from maxent_cvx.scenario.figures import BOUND, Figure
from maxent_cvx.scenario.table_job import TableResult

STDOUT = Path("-")
ROWS_SHOWN, CELLS_SHOWN = 30, 360


@contextmanager
def explaining(arguments: Namespace, title: str) -> Iterator[None]:
    """An error goes where the answer would have gone: into the JSON and, for valid input, the page."""
    arguments.title = title
    try:
        yield
    except MaxEntError as error:
        if arguments.json:
            conflict = getattr(error, "conflict", None)
            details = {"message": str(error), "conflict": conflict and conflict.to_dict()}
            culprit = {name: getattr(error, name) for name in ("constraint", "label", "option")}
            print(_json(error.status, arguments, details | culprit))
        if arguments.report and not isinstance(error, ModelError):
            files.write_text(arguments.report, report.error_page(error, arguments.title))
        raise


@contextmanager
def delivering(arguments: Namespace, result: Any, paths: Sequence[Path]) -> Iterator[None]:
    """The page appears together with the files that the block writes, and then the account is printed."""
    answers, text = getattr(result, "answers", {}), ""
    if arguments.json:
        figures = {"answers": {name: figure.to_dict() for name, figure in answers.items()}}
        text = _json("solved", arguments, result.to_dict() | figures | {"written": paths})
    elif not arguments.quiet:
        text = "\n\n".join(filter(None, _paragraphs(arguments, result, answers, paths)))
    with files.written_together(), option_syntax("--output-"):
        if arguments.report:
            result.report(arguments.report, arguments.title)
        yield
    if text:
        print(text, file=sys.stderr if arguments.output == STDOUT else sys.stdout)


def _json(status: str, arguments: Namespace, details: dict[str, Any]) -> str:
    return json.dumps(report.as_json_types({"status": status, "name": arguments.title, **details}))


def _paragraphs(
    arguments: Namespace, result: Any, answers: Mapping[str, Figure], paths: Any
) -> Iterator[str]:
    yield from (printable(arguments.title), result.summary())
    if not arguments.output:
        is_small = isinstance(result, TableResult) and result.size <= CELLS_SHOWN
        yield _figure_text(result.table) if is_small else "To write the answer, add -o FILE."
    for name, figure in answers.items():
        text = _figure_text(figure)
        yield printable(name) + (":\n" if "\n" in text else ": ") + text
    yield "\n".join(f"Wrote {path}" for path in paths)


def _figure_text(figure: Figure) -> str:
    if figure.rows.axes in ((), (BOUND,)):
        return " to ".join(map(amount, figure.values))
    table = files.to_pandas(figure.data)
    if table.ndim == 1:
        table = table.unstack(sort=False) if figure.rows.axes[-1] is BOUND else table.to_frame("value")
    text = table.to_string(float_format=amount, max_rows=ROWS_SHOWN, max_cols=12, line_width=WIDTH)
    return "\n".join(map(printable, text.splitlines()))
