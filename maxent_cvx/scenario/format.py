"""The scenario format, stated once: the loader reads by it, and the JSON Schema is written from it."""

from __future__ import annotations

from typing import cast

from maxent_cvx.options import Options, ProblemOptions, ReportOptions, RoundingOptions
from maxent_cvx.scenario import grammar
from maxent_cvx.scenario.forms import FLAG, INTEGER, NUMBER, TEXT, Either, ListOf, MapOf, Record, Schema
from maxent_cvx.scenario.grammar import ARRAY, EXPRESSION, FILE, LABELS, TEXT_OR_NULL, Keys, option_keys
from maxent_cvx.scenario.joint_format import JOINT

_ENDS: Keys = {"from": (INTEGER, "the first label"), "to": (INTEGER, "the last label")}
_RUN = Record(_ENDS, list(_ENDS), meant=lambda keys: "to" in keys)
_AXIS = Either(
    "a list of labels, their number, {from: 1, to: 9} or {file: path}",
    [INTEGER, ListOf(TEXT), _RUN, Record(FILE, ["file"])],
)
_AXES = Either(
    "a mapping from names to labels, or a shape",
    [MapOf(_AXIS), ListOf(Either("a size or a name", [INTEGER, TEXT]))],
)
_START = Either("multipliers by name, or {file: saved.json}", [grammar.SAVED, MapOf(ARRAY)])
_SOLVE = option_keys(Options, start=_START) | option_keys(RoundingOptions)
EXPRESSION_QUESTIONS = {
    "value": "an expression at the answer",
    "range": "the least and greatest value that the information allows",
    "std": "the standard deviation around the answer",
}
_QUESTIONS: Keys = {kind: (EXPRESSION, text) for kind, text in EXPRESSION_QUESTIONS.items()}
_QUESTIONS["multiplier"] = (TEXT, "the multiplier of the constraint with this name")
_OUTPUT = option_keys(ReportOptions) | {"multipliers": (TEXT, "the JSON file to save the multipliers in")}
_CELL = Record({"at": (LABELS, "the cell's labels"), "value": (NUMBER, "its value")}, ["at", "value"])
_EXPECT_TABLE: Keys = {
    "values": (ARRAY, "the table; null where any value will do"),
    "cells": (ListOf(_CELL), "single cells"),
    "multipliers": (MapOf(ARRAY), "multipliers, by the constraint's name"),
    "rule": (TEXT_OR_NULL, "the closed form, or null for none"),
    "integer": (FLAG, "whether every cell is a whole number"),
}
TABLE = Record(
    {
        **grammar.HEADING,
        **option_keys(ProblemOptions, axes=_AXES),
        "constraints": (grammar.CONSTRAINTS, "the list of what is known"),
        "solve": (Record(_SOLVE), "how to solve"),
        "questions": grammar.questions(_QUESTIONS),
        "output": (Record({**grammar.OUTPUT.fields, **_OUTPUT}), "what the solve command writes"),
        "expect": (Record(_EXPECT_TABLE | grammar.EXPECT), "what makes the scenario a regression test"),
    },
    ["constraints"],
    advice=dict.fromkeys(_SOLVE, "It belongs under 'solve:'."),
)

JOINT_KEYS = cast(Record, JOINT.fields["joint"][0]).fields.keys()
SCENARIO = Either("a mapping with 'constraints:' or 'joint:'", [JOINT, TABLE])


def json_schema() -> Schema:
    definitions: Schema = {}
    body = SCENARIO.schema(definitions)
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "maxent-cvx scenario"}
    return {**heading, "type": "object", **body, "$defs": definitions}
