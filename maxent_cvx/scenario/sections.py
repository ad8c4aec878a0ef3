"""The sections that every scenario may have, whether it states a table or a joint distribution."""

from __future__ import annotations

import os
from pathlib import Path

from maxent_cvx import files
from maxent_cvx.errors import ModelError
from maxent_cvx.file_options import DataFile
from maxent_cvx.job import Question
from maxent_cvx.scenario import forms
from maxent_cvx.scenario.arrays import ARRAY, Scope
from maxent_cvx.scenario.forms import NUMBER, TEXT, TEXT_OR_NULL, Fields, Form, Keys, map_of, record

VERSION = 1


def output_path(*extensions: str) -> Form:
    """A scenario may come from anyone, so it writes only within its own folder."""

    def build(text: str, scope: Scope) -> Path:
        path = scope.folder / text.replace("\\", "/")
        if "\0" in text or not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(scope.folder)):
            raise ModelError(f"{text!r} is outside the scenario's folder. Give it on the command line.")
        if extensions and path.suffix.lower() not in extensions:
            raise ModelError(f"Give {text!r} the extension {extensions[0]}.")
        return path

    return TEXT.built(build)


def destination(output: Fields) -> DataFile:
    options = {key: value for key, value in output.items() if key in files.WriteOptions.declared()}
    with output.node.blamed():
        files.check_writable(output.get("file"), **options)
    return DataFile(output.get("file"), options)


def _question(given: Fields, scope: Scope) -> Question:
    [kind] = given.keys() - {"output"}
    output = destination(given.section("output").made(scope))
    return Question(kind, given.made(scope)[kind], output, given.node.blamed)


def sections(own: Keys, questions: Keys, output: Keys, expect: Keys) -> Keys:
    """The keys of one kind of scenario, from those that only it has."""
    write: Keys = {"file": (output_path(), "the path, within the scenario's folder")}
    write |= forms.option_keys(files.WriteOptions)
    page: Keys = {"report": (output_path(".html", ".htm"), "the page to write, within the scenario's folder")}
    asked = questions | {"output": (record(write, ["file"]), "where to write the answer")}
    named = map_of(record(asked, one_of=[*questions]).built(_question), "a mapping of named questions")
    expected: Keys = {
        "answers": (map_of(ARRAY), "the answer to each question, by its name; {low: …, high: …} for a range"),
        "method": (TEXT, "the route taken"),
        "error": (forms.word("infeasible", "unbounded", "invalid"), "the error that solving must end in"),
        "message": (forms.TEXTS, "text that the error's message, or else the summary, must hold"),
        "rtol": (NUMBER, "the relative tolerance of each number; 1e-6 unless given"),
        "atol": (NUMBER, "an absolute tolerance, added to the relative one"),
    }
    return {
        "version": (forms.INTEGER, f"the version of the scenario format, which is {VERSION}"),
        "name": (TEXT_OR_NULL, "the title of the summary and the report"),
        "description": (TEXT_OR_NULL, "any text, for the reader"),
        "define": (forms.ANYTHING, "a place for values marked &name, to be used below as *name"),
        **own,
        "questions": (named, "what else to work out, under names of your own"),
        "output": (record(write | page | output), "what the solve command writes"),
        "expect": (record(expect | expected), "what makes the scenario a regression test"),
    }
