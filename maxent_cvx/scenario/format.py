"""The scenario format, stated once: the loader reads by it, and the JSON Schema is written from it."""

from __future__ import annotations

import dataclasses

from maxent_cvx.files import WriteOptions
from maxent_cvx.model.priors import OBJECTIVES
from maxent_cvx.options import METHODS
from maxent_cvx.scenario.forms import (
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Anything,
    Either,
    Form,
    ListOf,
    MapOf,
    Record,
    Schema,
    word,
)
from maxent_cvx.scenario.grammar import (
    ADVICE,
    ARRAY,
    CONSTRAINTS,
    EXPRESSION,
    FILE,
    LABELS,
    NAME,
    RELATIONS,
    TEXT_OR_NULL,
    TEXTS,
    Keys,
    file_options,
)

VERSION = 1

# What both kinds of scenario have

_HEADING: Keys = {
    "version": (INTEGER, f"the version of the scenario format, which is {VERSION}"),
    "name": (TEXT_OR_NULL, "the title of the summary and the report"),
    "description": (TEXT_OR_NULL, "any text, for the reader"),
    "define": (Anything(), "a place for values marked &name, to be used below as *name"),
}
_WRITE: Keys = {
    "file": (TEXT, "the file to write, within the scenario's folder"),
    **file_options(WriteOptions),
}
_OUTPUT = Record(_WRITE | {"report": (TEXT, "the HTML page to write, within the scenario's folder")})
_EXPECT: Keys = {
    "answers": (MapOf(ARRAY), "the answer to each question, by its name; {low: …, high: …} for a range"),
    "method": (TEXT, "the route taken"),
    "error": (word("infeasible", "unbounded", "invalid"), "the error that solving must end in"),
    "message": (TEXTS, "text that the error's message, or else the summary, must hold"),
    "rtol": (NUMBER, "the relative tolerance of each number; 1e-6 unless given"),
    "atol": (NUMBER, "an absolute tolerance, added to the relative one"),
}


def _questions(kinds: Keys) -> tuple[Form, str]:
    question = Record(
        kinds | {"output": (Record(_WRITE, ["file"]), "where to write the answer")}, one_of=list(kinds)
    )
    return MapOf(
        question, "a mapping from names to questions"
    ), "what else to work out, under names of your own"


# A table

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
    _HEADING
    | {
        "axes": (_AXES, "the labels of each axis, a shape, or names for the prior's axes"),
        "prior": (ARRAY, "an earlier or guessed table; a 0 is an impossible cell"),
        "log_prior": (ARRAY, "the logarithm of the prior"),
        "objective": (word(*OBJECTIVES), "what most likely means"),
        "signed": (FLAG, "whether cells may be negative, each with its sign in the prior"),
        "constraints": (CONSTRAINTS, "the list of what is known"),
        "solve": (Record(_SOLVE), "how to solve"),
        "questions": _questions(
            {
                "value": (EXPRESSION, "an expression at the answer"),
                "range": (EXPRESSION, "the least and greatest value that the information allows"),
                "std": (EXPRESSION, "the standard deviation around the answer, for counts"),
                "multiplier": (TEXT, "the multiplier of the constraint with this name"),
            }
        ),
        "output": (_OUTPUT, "what the solve command writes"),
        "expect": (Record(_EXPECT_TABLE | _EXPECT), "what makes the scenario a regression test"),
    },
    ["constraints"],
    advice=dict.fromkeys(_SOLVE, "It belongs under 'solve:'."),
)

# A joint distribution

_PARAMETERS = Either("the parameters, by name or in a list", [MapOf(NUMBER), ListOf(NUMBER), NUMBER])
_MARGINAL = Either(
    "a SciPy distribution, such as norm or {gamma: {a: 2}}",
    [
        TEXT,
        Record(
            {"observations": (ARRAY, "a sample")}, ["observations"], meant=lambda keys: "observations" in keys
        ),
        Record(
            {"values": (ARRAY, "the possible values"), "probabilities": (ARRAY, "the probability of each")},
            ["values", "probabilities"],
            meant=lambda keys: "values" in keys or "probabilities" in keys,
        ),
        MapOf(_PARAMETERS),
    ],
)
_POWERS: Keys = {"powers": (MapOf(INTEGER), "the power of each variable in a product")}
MOMENT_RELATIONS: Keys = {
    **{key: (NUMBER, RELATIONS[key][1]) for key in ("equals", "at_most", "at_least")},
    "between": (ListOf(NUMBER, "[low, high]", 2), "both bounds"),
}
_MEAN = Record(_POWERS | MOMENT_RELATIONS | NAME, ["powers"], list(MOMENT_RELATIONS), advice=ADVICE)
_PAIRS = "a number for two variables, otherwise a matrix or a mapping by pair, with null for not known"
_JOINT: Keys = {
    "marginals": (
        Either("a mapping by name, or a list", [MapOf(_MARGINAL), ListOf(_MARGINAL)]),
        "each variable's distribution",
    ),
    **dict.fromkeys(("covariance", "correlation", "rank_correlation"), (ARRAY, _PAIRS)),
    "moments": (
        ListOf(Record({"expectation": (_MEAN, "the mean of a product")}, ["expectation"])),
        "other known means",
    ),
    "match": (word("moments", "pairs"), "pairs makes each two-variable marginal maximum-entropy"),
    "method": (word("auto", "analytic", "perturbation", "numeric"), "the route"),
    "tol": (NUMBER, "the greatest error estimate to accept"),
    "conditional": (MapOf(NUMBER), "values of some variables, given which the others are sampled"),
    "samples": (INTEGER, "how many samples to write"),
    "random_state": (INTEGER, "the seed of the samples"),
}
_POINT = ListOf(NUMBER, "a list with a value for each variable")
EXPECT_JOINT: Keys = {
    **dict.fromkeys(("multipliers", "covariance", "correlation", "rank_correlation"), (ARRAY, _PAIRS)),
    "mutual_information": (NUMBER, "in nats"),
}
JOINT = Record(
    _HEADING
    | {
        "joint": (Record(_JOINT, ["marginals"]), "a joint distribution, in place of a table"),
        "questions": _questions(
            {
                "pdf": (_POINT, "the density at a point"),
                "cdf": (_POINT, "the probability that no variable is above a point"),
                "expectation": (Record(_POWERS, ["powers"]), "the mean of a product"),
                "correlation_range": (
                    ListOf(TEXT, "two variables", 2),
                    "the correlations that a pair can have",
                ),
            }
        ),
        "output": (_OUTPUT, "what the solve command writes"),
        "expect": (Record(EXPECT_JOINT | _EXPECT), "what makes the scenario a regression test"),
    },
    ["joint"],
    meant=lambda keys: "joint" in keys or "marginals" in keys,
    advice=dict.fromkeys(TABLE.fields, "A scenario has a table or 'joint:', not both.")
    | dict.fromkeys(_JOINT, "It belongs under 'joint:'."),
)

SCENARIO = Either("a mapping with 'constraints:' or 'joint:'", [JOINT, TABLE])


def json_schema() -> Schema:
    definitions: Schema = {}
    body = SCENARIO.schema(definitions)
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "maxent-cvx scenario"}
    return {**heading, "type": "object", **body, "$defs": definitions}
