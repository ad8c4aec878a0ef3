"""The sections that every scenario may have, whether it states a table or a joint distribution."""

from __future__ import annotations

import os
from pathlib import Path

from maxent_cvx import files
from maxent_cvx.errors import ModelError
from maxent_cvx.file_options import DataFile
from maxent_cvx.scenario.arrays import ARRAY
from maxent_cvx.scenario.figures import Question
from maxent_cvx.scenario.forms import Either, Fields, Form, Keys, MapOf, Record
from maxent_cvx.scenario.scalars import ANYTHING, INTEGER, NULL, NUMBER, TEXT, TEXTS, option_keys, word

VERSION = 1
TEXT_OR_NULL = Either([NULL, TEXT], wanted="text")


def output_path(*extensions: str) -> Form:
    """A scenario may come from anyone, so it writes only within its own folder."""

    def build(text: str, folder: Path) -> Path:
        path = folder / text.replace("\\", "/")
        if "\0" in text or not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
            raise ModelError(f"{text!r} is outside the scenario's folder. Give it on the command line.")
        if extensions and path.suffix.lower() not in extensions:
            raise ModelError(f"Give {text!r} the extension {extensions[0]}.")
        return path

    return TEXT.built(build)


def destination(given: Fields, folder: Path) -> DataFile:
    options = {key: value for key, value in given.items() if key in files.WriteOptions.declared()}
    path = given["file"](folder) if "file" in given else None
    with given.node.blamed():
        files.check_writable(path, **options)
    return DataFile(path, options)


def _question(given: Fields, folder: Path) -> Question:
    [kind] = given.keys() - {"output"}
    output = destination(given["output"], folder) if "output" in given else DataFile()
    return Question(kind, given[kind], output, given.node)


def sections(own: Keys, questions: Keys, output: Keys, expect: Keys) -> Keys:
    """The keys of one kind of scenario, from those that only it has."""
    write: Keys = {"file": (output_path(), "the path, within the scenario's folder")}
    write |= option_keys(files.WriteOptions)
    page: Keys = {"report": (output_path(".html", ".htm"), "the page to write, within the scenario's folder")}
    asked = questions | {"output": (Record(write, ["file"]), "where to write the answer")}
    named = MapOf(Record(asked, one_of=[*questions], build=_question), wanted="a mapping of named questions")
    expected: Keys = {
        "answers": (MapOf(ARRAY), "the answer to each question, by its name; {low: …, high: …} for a range"),
        "method": (TEXT, "the route taken"),
        "error": (word("infeasible", "unbounded", "invalid"), "the error that solving must end in"),
        "message": (TEXTS, "text that the error's message, or else the summary, must hold"),
        "rtol": (NUMBER, "the relative tolerance of each number; 1e-6 unless given"),
        "atol": (NUMBER, "an absolute tolerance, added to the relative one"),
    }
    return {
        "version": (INTEGER, f"the version of the scenario format, which is {VERSION}"),
        "name": (TEXT_OR_NULL, "the title of the summary and the report"),
        "description": (TEXT_OR_NULL, "any text, for the reader"),
        "define": (ANYTHING, "a place for values marked &name, to be used below as *name"),
        **own,
        "questions": (named, "what else to work out, under names of your own"),
        "output": (Record(write | page | output), "what the solve command writes"),
        "expect": (Record(expect | expected), "what makes the scenario a regression test"),
    }
