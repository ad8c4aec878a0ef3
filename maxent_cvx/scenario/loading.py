"""From a scenario file to a `Scenario`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from maxent_cvx import files
from maxent_cvx.errors import ModelError
from maxent_cvx.scenario.arrays import Arrays
from maxent_cvx.scenario.document import Node, read_document
from maxent_cvx.scenario.expectations import Expectations
from maxent_cvx.scenario.format import SCENARIO
from maxent_cvx.scenario.forms import INTEGER, Fields
from maxent_cvx.scenario.grammar import VERSION
from maxent_cvx.scenario.jobs import Destination, Job, Question
from maxent_cvx.scenario.scenario import Scenario
from maxent_cvx.scenario.table_reader import read_table_job


def load_scenario(path: str | os.PathLike[str]) -> Scenario:
    """Read a scenario and the files that it names. A mistake is a `ModelError` with its file and line."""
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"A scenario is given by its path, not by {type(path).__name__}.")
    path = Path(os.path.expanduser(path))
    document = read_document(path)
    _require_known_version(document)
    given: Fields = SCENARIO.read(document, "A scenario")
    nothing, arrays = Fields(document, {}), Arrays(path.parent)
    expectations = Expectations(given.get("expect", nothing), arrays)
    questions = {name: _question(asked, path.parent) for name, asked in given.get("questions", {}).items()}
    job: Job | ModelError
    try:
        job = _job(given, questions, arrays)
    except ModelError as error:
        if expectations.given.get("error") != "invalid":
            raise
        job = error
    output = given.get("output", nothing)
    table, report = _destination(output, path.parent), _output_path(output, "report", path.parent)
    return Scenario(path, given.get("name") or path.stem, job, expectations, table, report)


def _require_known_version(document: Node) -> None:
    """This comes first, as a later format may have keys that would be refused as mistakes."""
    node = document.value.get("version") if isinstance(document.value, dict) else None
    if node and (version := INTEGER.read(node, "'version'")) != VERSION:
        remedy = "Upgrade maxent-cvx." if version > VERSION else f"Write 'version: {VERSION}'."
        raise node.error(
            f"This scenario is in format {version}, and this release reads format {VERSION}. {remedy}"
        )


def _job(given: Fields, questions: Mapping[str, Question], arrays: Arrays) -> Job:
    if "joint" not in given:
        return read_table_job(given, questions, arrays)
    from maxent_cvx.scenario.joint_job import read_joint_job  # scipy.stats is slow to import

    return read_joint_job(given["joint"], questions, arrays)


def _question(given: Fields, folder: Path) -> Question:
    [kind] = given.keys() - {"output"}
    output = _destination(given["output"], folder) if "output" in given else Destination()
    return Question(kind, given[kind], output, given.node)


def _destination(given: Fields, folder: Path) -> Destination:
    options = {key: value for key, value in given.items() if key not in ("file", "report")}
    path = _output_path(given, "file", folder)
    with given.node.blamed():
        files.check_writable(path, **options)
    return Destination(path, options)


def _output_path(given: Fields, key: str, folder: Path) -> Path | None:
    """A scenario may come from anyone, so it writes only within its own folder."""
    if key not in given:
        return None
    path: Path = folder / given[key].replace("\\", "/")
    if "\0" in given[key] or not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise given.at(key).error(
            f"{given[key]!r} is outside the scenario's folder. To write there, give it on the command line."
        )
    if key == "report" and path.suffix.lower() not in (".html", ".htm"):
        raise given.at(key).error(f"A report is a web page. Give {given[key]!r} the extension .html.")
    return path
