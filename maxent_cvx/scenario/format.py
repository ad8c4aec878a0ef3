"""The scenario format, stated once: the loader reads by it, and the JSON Schema is written from it."""

from __future__ import annotations

import dataclasses

from maxent_cvx.options import METHODS, OBJECTIVES
from maxent_cvx.scenario.forms import (
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Either,
    ListOf,
    MapOf,
    Record,
    Schema,
    word,
)
from maxent_cvx.scenario.grammar import (
    ARRAY,
    CONSTRAINTS,
    EXPECT,
    EXPRESSION,
    FILE,
    HEADING,
    LABELS,
    OUTPUT,
    TEXT_OR_NULL,
    Keys,
    questions,
)
from maxent_cvx.scenario.joint_format import JOINT

_RUN = Record({"from": (INTEGER, "the first label"), "to": (INTEGER, "the last label")}, ["from", "to"])
_AXIS = Either(
    "a list of labels, their number, {from: 1, to: 9} or {file: path}",
    [
        INTEGER,
        ListOf(TEXT),
        dataclasses.replace(_RUN, meant=lambda keys: "to" in keys),
        Record(FILE, ["file"]),
    ],
)
_AXES = Either(
    "a mapping from names to labels, or a shape",
    [MapOf(_AXIS), ListOf(Either("a size or a name", [INTEGER, TEXT]))],
)
_SOLVE: Keys = {
    "method": (word(*METHODS), "the engine"),
    "solver": (TEXT, "the conic solver, such as CLARABEL, ECOS or SCS"),
    "tol": (NUMBER, "what the certificate must reach"),
    "cross_check": (Either("true, false or auto", [FLAG, word("auto")]), "whether to compare with CVXPY"),
    "time_limit": (NUMBER, "in seconds"),
    "start": (MapOf(ARRAY), "multipliers to start from, by the constraint's name"),
    "progress": (FLAG, "whether to show a progress bar"),
    "integer": (FLAG, "find the table of whole numbers that has the most realisations"),
    "rounded": (FLAG, "round the answer to whole numbers that keep its margins"),
    "random_state": (INTEGER, "the seed of the rounding"),
}
_CELL = Record({"at": (LABELS, "the cell's labels"), "value": (NUMBER, "its value")}, ["at", "value"])
_EXPECT_TABLE: Keys = {
    "values": (ARRAY, "the table; null where any value will do"),
    "cells": (ListOf(_CELL), "single cells"),
    "multipliers": (MapOf(ARRAY), "multipliers, by the constraint's name"),
    "rule": (TEXT_OR_NULL, "the closed form, or null for none"),
    "integer": (FLAG, "whether every cell is a whole number"),
}
TABLE = Record(
    HEADING
    | {
        "axes": (_AXES, "the labels of each axis, a shape, or names for the prior's axes"),
        "prior": (ARRAY, "an earlier or guessed table; a 0 is an impossible cell"),
        "log_prior": (ARRAY, "the logarithm of the prior"),
        "objective": (word(*OBJECTIVES), "what most likely means"),
        "signed": (FLAG, "whether cells may be negative, each with its sign in the prior"),
        "constraints": (CONSTRAINTS, "the list of what is known"),
        "solve": (Record(_SOLVE), "how to solve"),
        "questions": questions(
            {
                "value": (EXPRESSION, "an expression at the answer"),
                "range": (EXPRESSION, "the least and greatest value that the information allows"),
                "std": (EXPRESSION, "the standard deviation around the answer, for counts"),
                "multiplier": (TEXT, "the multiplier of the constraint with this name"),
            }
        ),
        "output": (OUTPUT, "what the solve command writes"),
        "expect": (Record(_EXPECT_TABLE | EXPECT), "what makes the scenario a regression test"),
    },
    ["constraints"],
    advice=dict.fromkeys(_SOLVE, "It belongs under 'solve:'."),
)

SCENARIO = Either("a mapping with 'constraints:' or 'joint:'", [JOINT, TABLE])


def json_schema() -> Schema:
    definitions: Schema = {}
    body = SCENARIO.schema(definitions)
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "maxent-cvx scenario"}
    return {**heading, "type": "object", **body, "$defs": definitions}
