"""The flags that `solve` and `fit` share, and flags made from the options of reading and writing."""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Collection
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from maxent_cvx.errors import ModelError
from maxent_cvx.files import WriteOptions
from maxent_cvx.options import Options
from maxent_cvx.scenario.arrays import Arrays
from maxent_cvx.scenario.document import parse_document
from maxent_cvx.scenario.grammar import EXPRESSION
from maxent_cvx.scenario.jobs import Destination, Question
from maxent_cvx.scenario.statements import Statements
from maxent_cvx.scenario.table_job import TableJob

_KINDS: dict[str, dict[str, Any]] = {
    "text": {"metavar": "TEXT"},
    "texts": {"metavar": "TEXT", "action": "extend", "nargs": "+"},
    "number": {"metavar": "X", "type": float},
    "integer": {"metavar": "N", "type": int},
    "flag": {"action": BooleanOptionalAction},
}
_QUESTIONS = {
    "value": "an expression at the answer",
    "range": "the least and greatest values that the information allows",
    "std": "the standard deviation around the answer, for counts",
}
_SOLVING = [*(option.name for option in fields(Options)), "rounded", "random_state", "samples"]


def add_file_options(
    group: Any, options: Any, prefix: str = "", *, hidden: bool = False, without: Collection[str] = ()
) -> None:
    for option in (option for option in fields(options) if option.name not in without):
        about = option.metadata
        choices = f": {' '.join(map(repr, about['choices']))}" * bool(about["choices"])
        text = SUPPRESS if hidden else about["help"] + choices
        flag = f"--{prefix}{option.name}".replace("_", "-")
        group.add_argument(flag, dest=f"file_{prefix}{option.name}", help=text, **_KINDS[about["kind"]])


def file_options(arguments: Namespace, options: Any, prefix: str = "") -> dict[str, Any]:
    given = {option.name: vars(arguments).get(f"file_{prefix}{option.name}") for option in fields(options)}
    return {name: value for name, value in given.items() if value is not None}


def add_shared(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    formats = ".csv .tsv .xlsx .parquet .omx .npy .npz .mtx"
    add(
        "-o", "--output", type=Path, metavar="OUT", help=f"write the table: {formats}, or - for CSV on stdout"
    )
    add("--report", type=Path, metavar="PAGE.html", help="write a page about the answer, or the conflict")
    add("--json", action="store_true", help="print the result, or the error, as JSON")
    add("-q", "--quiet", action="store_true", help="print no summary")

    add = parser.add_argument_group("solving").add_argument
    add("--method", help="auto, analytic, dual or conic")
    add("--solver", metavar="NAME", help="the conic solver, such as CLARABEL, ECOS or SCS")
    add("--tol", type=float, metavar="X", help="what the certificate must reach (1e-9)")
    add("--time-limit", type=float, metavar="SECONDS", help="give up after this long")
    add("--cross-check", action=BooleanOptionalAction, help="compare the answer with CVXPY's")
    add("--progress", action=BooleanOptionalAction, help="show a progress bar")
    add("--integer", action=BooleanOptionalAction, help="find the likeliest table of whole numbers")
    add("--rounded", action=BooleanOptionalAction, help="round to whole numbers that keep the margins")
    add(
        "--seed",
        "--random-state",
        dest="random_state",
        type=count,
        metavar="N",
        help="of rounding or samples (0)",
    )

    about = (
        "EXPR is as in a scenario, such as row_sum or '{cell: {at: [Oslo, Alta]}}'. Left out, it is cells."
    )
    add = parser.add_argument_group("questions", about).add_argument
    for kind, text in _QUESTIONS.items():
        add(f"--{kind}", nargs="?", const="cells", metavar="EXPR", help=text)
        add(f"--{kind}-output", type=Path, metavar="FILE", help="write that to a file")
    add_file_options(parser.add_argument_group("writing"), WriteOptions, "output_")


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def solving(arguments: Namespace) -> dict[str, Any]:
    return {name: value for name in _SOLVING if (value := vars(arguments).get(name)) is not None}


def destination(arguments: Namespace, stated: Destination) -> Destination:
    """A scenario's writing options go with its own file, and with any other of the same format."""
    path = arguments.output or stated.path
    same_format = not (stated.path and arguments.output) or stated.path.suffix == arguments.output.suffix
    options = {**(stated.options if same_format else {}), **file_options(arguments, WriteOptions, "output_")}
    return Destination(path, options)


def has_questions(arguments: Namespace) -> bool:
    return any(vars(arguments)[kind] or vars(arguments)[f"{kind}_output"] for kind in _QUESTIONS)


def with_flags(job: TableJob, arguments: Namespace) -> TableJob:
    """The job with the questions and options on the command line."""
    if "samples" in solving(arguments):
        raise ModelError("--samples is for a joint distribution, and this scenario is of a table.")
    statements = Statements(Arrays(Path(), tuple(job.problem.axes)), len(job.problem.shape))
    questions = dict(job.questions)
    for kind in _QUESTIONS:
        text, output = vars(arguments)[kind], vars(arguments)[f"{kind}_output"]
        if text or output:
            node = parse_document((text or "cells").encode(errors="replace").decode(), f"--{kind}")
            expression = statements.expression(EXPRESSION.read(node, "This"))
            questions[f"{kind} of {expression.text}"] = Question(kind, expression, Destination(output), node)
    # An error in solving may now be a flag's, so it is not laid to the scenario's line.
    return replace(job, questions=questions, node=None if solving(arguments) else job.node)
