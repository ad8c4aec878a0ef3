"""The parts of the scenario format: arrays, expressions, constraints, and the sections of every scenario."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

from maxent_cvx.files import ReadOptions, WriteOptions
from maxent_cvx.options import OptionSet
from maxent_cvx.scenario import forms
from maxent_cvx.scenario.document import Node
from maxent_cvx.scenario.forms import FLAG, NULL, NUMBER, TEXT, Either, Form, ListOf, MapOf, Record, word

VERSION = 1
Keys = dict[str, tuple[Form, str]]

TEXT_OR_NULL = Either("text", [NULL, TEXT])
TEXTS = Either("text or a list", [TEXT, ListOf(TEXT)])


def option_keys(options: type[OptionSet], **data: Form) -> Keys:
    """A key for each declared option. An array takes the form given under its name, or else `ARRAY`."""
    kinds = {"text": TEXT, "texts": TEXTS, "number": NUMBER, "integer": forms.INTEGER, "flag": FLAG}
    keys = {}
    for name, about in options.declared().items():
        form = kinds.get(about["kind"]) or data.get(name) or ARRAY
        if about["choices"] and form is FLAG:
            form = Either(f"true, false or {about['choices'][0]}", [FLAG, word(*about["choices"])])
        elif about["choices"]:
            form = word(*about["choices"])
        keys[name] = (form, about["help"])
    return keys


# Arrays

NUMBERS = Either("a number", name="numbers")
NUMBERS.forms = [NUMBER, NULL, FLAG, ListOf(NUMBERS), MapOf(NUMBERS, paths=True)]


def _points_to(marker: str) -> Callable[[dict[Any, Node]], bool]:
    """Labelled numbers hold no text, so text under a key like the marker shows the form, even if misspelt."""
    return lambda entries: any(
        not NUMBERS.fits(node) and get_close_matches(str(key).lower(), [marker], cutoff=0.7)
        for key, node in entries.items()
    )


def _wraps(entries: dict[Any, Node]) -> bool:
    return "values" in entries and not isinstance(entries["values"].value, str)


def _is_binned(entries: dict[Any, Node]) -> bool:
    return "bins" in entries and not entries.keys().isdisjoint({"file", "values", "of"})


FILE: Keys = {"file": (TEXT, "the path, from the scenario's folder"), **option_keys(ReadOptions)}
ARRAY = Either("a number, a list, a mapping by label or {file: path}", name="array")
_ADJUST: Keys = {
    "axes": (ListOf(TEXT), "the name of the axis that each dimension runs along"),
    "log": (FLAG, "take the natural logarithm"),
    "times": (ARRAY, "then multiply by this"),
    "plus": (ARRAY, "then add this"),
    "mask": (FLAG, "then take each value as true or false: false where it is 0"),
}
_INLINE: Keys = {"values": (NUMBERS, "the numbers"), "sparse": (FLAG, "store only the cells that are not 0")}
_AGAIN: Keys = {"of": (word("prior", "log_prior"), "the array to use again")}
_ARRAYS: list[Form] = [
    Record(FILE | _ADJUST, ["file"], meant=_points_to("file")),
    Record(_AGAIN | _ADJUST, ["of"], meant=_points_to("of")),
    Record(_INLINE | _ADJUST, ["values"], meant=_wraps),
    ListOf(NUMBERS),
    MapOf(NUMBERS, paths=True),
]
ARRAY.forms = [NUMBER, *_ARRAYS]
SAVED = Record(
    {"file": (TEXT, "a file of saved multipliers"), "of": (TEXT, "their constraint, if it had another name")},
    ["file"],
    meant=lambda entries: "file" in entries and str(entries["file"].value).lower().endswith(".json"),
)

CLASSES = Either("the name of a group", name="classes")
CLASSES.forms = [TEXT, ListOf(CLASSES), MapOf(CLASSES, paths=True)]
GROUPING = Either("the group of each label, as a mapping, a list or {file: path}", name="grouping")
_COLUMN = Either("a group, or a column of them", [TEXT, GROUPING])
_COLUMNS: Keys = {"column": (TEXTS, "the column of groups, or several that cross-classify")}
_BINS: Keys = {"bins": (ListOf(NUMBER), "the lower edge of each band, which is also its label")}
GROUPING.forms = [
    Record(FILE | _INLINE | _AGAIN | _ADJUST | _BINS, ["bins"], ["file", "values", "of"], meant=_is_binned),
    Record(FILE | _COLUMNS, ["file"], meant=lambda entries: "file" in entries),
    Record({"values": (CLASSES, "the groups")}, ["values"], meant=_wraps),
    ListOf(_COLUMN),
    MapOf(_COLUMN, paths=True),
]

# Expressions and constraints

EXPRESSION = Either("an expression, such as row_sum or {cell: {at: [a, b]}}", name="expression")
OPERAND = Either("a number, a list, a mapping by label, {file: path} or an expression", name="operand")
LABELS = ListOf(TEXT, "a list with a label for each axis")
_BLOCK = ListOf(Either("labels, or null", [NULL, TEXTS]), "a list with labels for each axis, or null for all")

# Each expression's help and arguments. Unless it may stand bare, it needs one of them.
_KINDS: dict[str, tuple[str, Keys]] = {
    "total": ("the sum of all cells", {}),
    "row_sum": ("the margin on the first axis", {}),
    "col_sum": ("the margin on the second axis", {}),
    "margin": ("the margin that keeps some axes", {"axes": (TEXTS, "their names or positions")}),
    "cells": ("every cell, or those of a mask", {"where": (ARRAY, "true for each cell to take")}),
    "cell": ("one cell", dict.fromkeys(("at", "labels"), (LABELS, LABELS.wanted))),
    "diagonal": ("the cells with the same label on the first two axes", {}),
    "block_sum": ("the sum of a block", dict.fromkeys(("labels", "at"), (_BLOCK, _BLOCK.wanted))),
    "dot": ("the sum of weight × cell", {"weights": (ARRAY, "a weight for each cell")}),
    "linear": ("several weighted sums", {"matrix": (ARRAY, "the weight of each cell in each sum")}),
    "sum": ("a sum of expressions", {"terms": (ListOf(EXPRESSION), "the expressions to add")}),
}
_BARE = ("total", "row_sum", "col_sum", "cells", "diagonal")
_NAMES = forms.Names("names of axes", TEXTS.forms)
_MODIFIERS: Keys = {
    "sel": (MapOf(TEXTS), "pick entries: a label, which drops the axis, or a list, under each axis's name"),
    "grouped": (MapOf(GROUPING), "then sum within groups: a grouping under each axis's name, or under by"),
    "sum": (TEXTS, "then sum these axes away"),
    "times": (ARRAY, "then multiply by this"),
    "over": (
        Either(ARRAY.wanted, [_NAMES, ARRAY]),
        "then divide by this; or the axes that dot or linear sums",
    ),
    "plus": (OPERAND, "then add this"),
    "minus": (OPERAND, "then subtract this"),
}
RELATIONS: Keys = {
    "equals": (OPERAND, "the known value; null where it is not known"),
    "at_most": (OPERAND, "an upper bound"),
    "at_least": (OPERAND, "a lower bound"),
    "between": (ListOf(Either(OPERAND.wanted, [NULL, OPERAND]), "[low, high]", 2), "both bounds"),
    "proportional_to": (ARRAY, "the shares, whatever their sum"),
    "near": (OPERAND, "a measurement, which moves as little as it must"),
    "multiplier": (Either(ARRAY.wanted, [SAVED, ARRAY]), "a multiplier to hold, from an earlier calibration"),
}
NAME: Keys = {"name": (TEXT, "what messages and reports call it")}
_STATEMENT = RELATIONS | NAME | {"sd": (ARRAY, "the standard deviation of near")}
_STATEMENT["within"] = (TEXTS, "the axes inside each entry of which the shares of proportional_to hold")
_SYNONYMS = {"equals": "= == eq is value", "at_most": "< <= le max upper", "at_least": "> >= ge min lower"}
ADVICE = {other: f"Did you mean {key!r}?" for key, others in _SYNONYMS.items() for other in others.split()}


def _expression_keys(statement: Keys) -> Keys:
    keys: Keys = {}
    for name, (text, arguments) in _KINDS.items():
        needed, advice = () if name in _BARE else list(arguments), ADVICE if statement else {}
        keys[name] = (Record(arguments | statement | _MODIFIERS, one_of=needed, advice=advice), text)
    return keys


def _is_expression(entries: dict[Any, Node]) -> bool:
    return len(entries) == 1 and all(key in _KINDS and node.keys is not None for key, node in entries.items())


_EXPRESSION = Record(_expression_keys({}), one_of=list(_KINDS))
EXPRESSION.forms = [word(*_BARE), _EXPRESSION]
OPERAND.forms = [NUMBER, word(*_BARE), dataclasses.replace(_EXPRESSION, meant=_is_expression), *_ARRAYS]

CONSTRAINT = Either("a constraint, such as 'row_sum: {equals: [1, 2]}' or 'symmetric'", name="constraint")
CONSTRAINTS = ListOf(CONSTRAINT, "a list of constraints")
_CONSTRAINT_KEYS = _expression_keys(_STATEMENT) | {
    "symmetric": (Either("true, or {name: text}", [NULL, FLAG, Record(NAME)]), "it equals its transpose"),
    "all_of": (Record({"constraints": (CONSTRAINTS, "its members")} | NAME, ["constraints"]), "a group"),
}
_MISPLACED = dict.fromkeys(_STATEMENT | _MODIFIERS, "It belongs to the expression: indent it further.")
_MISPLACED["custom"] = "A scenario runs no code. In Python, use scenario.problem.given(mx.custom(...))."
CONSTRAINT.forms = [
    word("symmetric"),
    Record(_CONSTRAINT_KEYS, one_of=list(_CONSTRAINT_KEYS), advice=_MISPLACED),
    CONSTRAINTS,
]

# What both kinds of scenario have

HEADING: Keys = {
    "version": (forms.INTEGER, f"the version of the scenario format, which is {VERSION}"),
    "name": (TEXT_OR_NULL, "the title of the summary and the report"),
    "description": (TEXT_OR_NULL, "any text, for the reader"),
    "define": (forms.ANYTHING, "a place for values marked &name, to be used below as *name"),
}
_WRITE: Keys = {"file": (TEXT, "the path, within the scenario's folder"), **option_keys(WriteOptions)}
_PAGE: Keys = {"report": (TEXT, "the HTML page to write, within the scenario's folder")}
OUTPUT = Record(_WRITE | _PAGE)
EXPECT: Keys = {
    "answers": (MapOf(ARRAY), "the answer to each question, by its name; {low: …, high: …} for a range"),
    "method": (TEXT, "the route taken"),
    "error": (word("infeasible", "unbounded", "invalid"), "the error that solving must end in"),
    "message": (TEXTS, "text that the error's message, or else the summary, must hold"),
    "rtol": (NUMBER, "the relative tolerance of each number; 1e-6 unless given"),
    "atol": (NUMBER, "an absolute tolerance, added to the relative one"),
}


def questions(kinds: Keys) -> tuple[Form, str]:
    keys = kinds | {"output": (Record(_WRITE, ["file"]), "where to write the answer")}
    named = MapOf(Record(keys, one_of=list(kinds)), "a mapping from names to questions")
    return named, "what else to work out, under names of your own"
